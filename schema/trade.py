"""Trades between two characters, which only their players see."""

from datetime import datetime
from typing import Annotated

import worldstore as ws
from schema.items import Stack


class Trade(ws.Table, visible_to=("opener", "partner")):
    opener: ws.Identity
    partner: ws.Identity
    expires_at: datetime
    revision: int = 0
    """Every change to an offer adds one."""
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Offer(ws.Table, primary_key=("trade", "character"), visible_to=("offered_by", "offered_to")):
    """One side of a trade. Its goods are in escrow: they have left the character's inventory."""

    trade: ws.u64
    character: Annotated[ws.Entity, ws.OnDelete.RESTRICT]
    offered_by: ws.Identity
    offered_to: ws.Identity
    items: list[Stack] = []
    copper: int = 0
    accepted: bool = False
