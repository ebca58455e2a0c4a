"""A world with every kind of table and of visibility."""

from contextlib import contextmanager
from typing import Annotated

import msgspec

import worldstore as ws
from worldstore.engine.caller import Caller
from worldstore.live.hub import Hub
from worldstore.sql import result_to_json
from worldstore.world.gateway import Gateway

PEOPLE = [ws.Identity(digit * 64) for digit in "abc"]


class Position(ws.Component, public=True, spatial=("x", "z"), space="floor"):
    x: float = 0.0
    z: float = 0.0
    floor: ws.u8 = 0


class Health(ws.Component, public=True):
    current: ws.i32 = 5
    herd: Annotated[int | None, ws.Index] = None


class Purse(ws.Component, public="owner"):
    gold: int = 0


class Brain(ws.Component):
    mood: int = 0


class Badge(ws.Component):
    """Its entity's owner is in the guild."""

    guild: int = 0


class Herd(ws.Table, primary_key="id", public=True):
    id: int
    wild: bool = False


class PartyMember(ws.Table, primary_key=("party", "who")):
    party: int
    who: ws.Identity


class Chat(ws.Table, primary_key="id", visible_to=("author", ws.Members(PartyMember, on="party"))):
    id: int
    party: int
    author: ws.Identity | None = None


class Hideout(ws.Component, spatial=("x", "z"), visible_to=ws.Members(Badge, on="guild")):
    x: float = 0.0
    z: float = 0.0
    guild: int = 0


class Weather(ws.Singleton, public=True):
    rain: int = 0


class Rang(ws.Event, public=True):
    pass


class Said(ws.Event, visible_to=ws.Members(PartyMember, on="party")):
    party: int


class Thought(ws.Event):
    pass


DECLARED = (Position, Health, Purse, Brain, Badge, Herd, PartyMember, Chat, Hideout, Weather, Rang, Said, Thought)


@contextmanager
def town(*more, data=None, **settings):
    module = ws.Module(DECLARED, more, ws.Archetype("game:hero", Position()), chunk_size=4, **settings)
    with ws.World.memory(module) if data is None else ws.World.open(module, data) as world:
        hub = Hub(world._engine, lambda subscriber: None)
        yield world, hub
        hub.close()


def fresh(world, identity, sql, *params):
    """A query's rows, in JSON form."""
    reply = msgspec.json.decode(result_to_json(Gateway(world).sql(Caller(identity), sql, params)))
    return [dict(zip((column["name"] for column in reply["columns"]), row, strict=True)) for row in reply["rows"]]
