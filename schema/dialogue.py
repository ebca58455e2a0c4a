"""Talking to townspeople, and what the realm has asked of a language model."""

from datetime import datetime
from typing import Annotated

import worldstore as ws


class Exchange(ws.Table, visible_to="player"):
    """What a player said to an NPC, and its answer. Both are only ever shown: no rule reads them."""

    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    npc: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    player: ws.Identity
    time: datetime
    said: str
    answer: str | None = None
    """`None` while a model is being asked."""
    by_model: bool = False
    task: ws.u64 | None = None
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class ModelCall(ws.Table):
    """A task of the last hour, which counts against `Config.model_calls_per_hour`."""

    time: Annotated[datetime, ws.Index]
    player: Annotated[ws.Identity | None, ws.Index]
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class PendingSummary(ws.Component):
    """A model has been asked to summarise this NPC's old memories, which stay as they are meanwhile."""

    task: ws.u64


class Scene(ws.Record):
    """What a model is told of a meeting."""

    your_name: str
    your_occupation: str
    place: str
    visitor: str
    visitor_is_your: str


class Gist(ws.Record):
    """A model's words for some of the memories that it was shown, which it names by their places, from 1."""

    text: str
    memories: list[int]
