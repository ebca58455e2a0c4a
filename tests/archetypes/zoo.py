"""A small schema, and a folder of archetype files that a test can edit."""

from datetime import datetime, timedelta
from enum import Enum
from typing import Annotated

import pytest

import worldstore as ws


class Food(ws.StaticTable, source="food.csv"):
    key: str
    energy: int


class Position(ws.Component, public=True, spatial=("x", "y", "z"), space="level"):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    level: ws.u16 = 0


class Health(ws.Component, public=True):
    current: ws.i32 = 1
    maximum: ws.i32 = 1


class Model(ws.Component):
    asset: str = "none"
    yaw: Annotated[float, ws.Bind.YAW] = 0.0
    scale: Annotated[ws.f32, ws.Bind.SCALE] = 1.0


class Anim(ws.Component):
    clip: str = "idle"
    seed: Annotated[ws.u32, ws.Bind.SEED] = 0


class Mood(Enum):
    CALM = 1
    VERY_ANGRY = 2


class Senses(ws.Record):
    sight: int = 10
    smell: int = 0


class Flee(ws.Record):
    below: int
    speed: float = 1.0


class Fight(ws.Record):
    pass


class Brain(ws.Component, requires=(Position,)):
    mood: Mood = Mood.CALM
    senses: Senses = Senses(sight=20)
    plan: Flee | Fight | None = None
    skills: dict[str, Senses] = ws.field(default_factory=dict)
    route: list[tuple[int, int]] = ws.field(default_factory=list)


class Ghost(ws.Component, forbids=(Health,)):
    pass


class Diet(ws.Component):
    food: ws.Ref[Food]


class Sundries(ws.Component):
    born: datetime | None = None
    nap: timedelta = timedelta(0)
    mark: bytes = b""
    luck: float = 0.0
    def_: str = ""


class Label(ws.Component):
    text: Annotated[str | None, ws.Unique] = None


class Links(ws.Component):
    friend: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    host: Annotated[ws.Entity | None, ws.OnDelete.CASCADE] = None
    anchor: Annotated[ws.Entity | None, ws.OnDelete.RESTRICT] = None
    seen: list[ws.Entity] = ws.field(default_factory=list)
    roles: dict[str, ws.Entity] = ws.field(default_factory=dict)


class OwnedBy(ws.Component):
    master: ws.Entity


class Heat(ws.Component, durability="checkpoint"):
    degrees: float = 0.0


SCHEMA = [Food, Position, Health, Model, Anim, Brain, Ghost, Diet, Sundries, Label, Links, OwnedBy, Heat]


class Zoo:
    def __init__(self, folder):
        self.folder = folder
        self.static = folder / "static_data"
        (self.static / "archetypes").mkdir(parents=True)
        (self.static / "food.csv").write_text("key,energy\nacorn,1\ntruffle,9\n")

    def write(self, name, text):
        path = self.static / "archetypes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def define(self, name, body="", suffix=".ron"):
        self.write(name + suffix, f'Archetype(id: "game:{name}",\n{body}\n)')

    def delete(self, name):
        (self.static / "archetypes" / f"{name}.ron").unlink()

    def module(self, *more, **settings):
        return ws.Module(SCHEMA, *more, static_data=self.static, **settings)

    def memory(self, *more, **settings):
        return ws.World.memory(self.module(*more, **settings))

    def open(self, *more, **settings):
        return ws.World.open(self.module(*more, **settings), data=self.folder / "data")

    def components(self, name, *more):
        return self.memory(*more).explain(f"game:{name}")["components"]

    def problems(self, *more):
        with pytest.raises(ws.InvalidWorld) as raised:
            self.memory(*more)
        return raised.value.diagnostics


def spawn(world, *arguments, **options):
    with world.transaction() as tx:
        return tx.spawn(*arguments, **options)


def column(world, query):
    return world.sql(query).column(0).to_pylist()
