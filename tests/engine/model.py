"""A world with every kind of rule, and what it should hold, in plain dicts."""

import copy
from typing import Annotated

import worldstore as ws

REGION = 200
CHUNK_SIZE = 4


class Position(ws.Component, spatial=("x", "z"), space="level"):
    x: float = 0.0
    z: ws.f32 = 0.0
    level: ws.u8 = 0


class Health(ws.Component, indexes=[("current", "mood"), ("mood",)]):
    current: ws.i32 = 1
    mood: str | None = None


class Badge(ws.Component):
    number: Annotated[ws.i16, ws.Unique] = 0
    shine: float = 0.0


class Child(ws.Component):
    parent: Annotated[ws.Entity, ws.OnDelete.CASCADE]


class Follower(ws.Component, requires=(Position,)):
    leader: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    items: list[str] = ws.field(default_factory=list)


class Ghost(ws.Component, forbids=(Badge,)):
    pass


class Grudge(ws.Table, primary_key=("holder", "target")):
    holder: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    target: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    weight: Annotated[float, ws.Index]


class Deed(ws.Table):
    id: Annotated[int, ws.AutoIncrement]
    keeper: Annotated[ws.Entity | None, ws.OnDelete.RESTRICT]
    title: Annotated[str | None, ws.Unique]


class Realm(ws.Singleton):
    king: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    turn: int = 0


COMPONENTS = (Position, Health, Badge, Child, Follower, Ghost)
KEYS = {Grudge: lambda row: (row.holder, row.target), Deed: lambda row: row.id, Realm: lambda row: ()}
ARCHETYPES = {None: (), "test:wolf": (Position(), Health(3)), "test:sheep": (Position(level=1), Follower())}
INDEXES = [
    (Health, ("current", "mood")),
    (Health, ("mood",)),
    (Badge, ("number",)),
    (Child, ("parent",)),
    (Follower, ("leader",)),
    (Grudge, ("holder", "target")),
    (Grudge, ("weight",)),
    (Deed, ("title",)),
]
REFERENCES = [
    (Child, "parent", "cascade"),
    (Follower, "leader", "clear"),
    (Grudge, "holder", "cascade"),
    (Grudge, "target", "cascade"),
    (Deed, "keeper", "restrict"),
    (Realm, "king", "clear"),
]


def module(*reducers):
    kinds = [ws.Archetype(id, *parts, tags=id, spatial_layers=id) for id, parts in ARCHETYPES.items() if id]
    return ws.Module(*COMPONENTS, *KEYS, kinds, *reducers, region=REGION, chunk_size=CHUNK_SIZE)


class Model:
    def __init__(self):
        self.rows = {cls: {} for cls in (*COMPONENTS, *KEYS)}
        self.rows[Realm][()] = Realm()
        self.archetypes = {}
        """By live entity."""
        self.owners = {}
        self.last_entity = REGION << 56
        self.last_deed = 0

    def copy(self):
        other = copy.copy(self)
        other.rows = {cls: dict(rows) for cls, rows in self.rows.items()}
        other.archetypes, other.owners = dict(self.archetypes), dict(self.owners)
        return other

    def spawn(self, archetype, rows, owner):
        entity = self.last_entity = self.last_entity + 1
        self.archetypes[entity], self.owners[entity] = archetype, owner
        for row in (*ARCHETYPES[archetype], *rows):
            self.set(entity, row)
        return entity

    def set(self, entity, row):
        if type(row) is Follower and entity not in self.rows[Follower]:
            self.rows[Position].setdefault(entity, Position())
        self.rows[type(row)][entity] = row

    def patch(self, cls, key, **fields):
        self.rows[cls][key] = ws.replace(self.rows[cls][key], **fields)

    def despawn(self, entity):
        if entity not in self.archetypes:
            return
        del self.archetypes[entity], self.owners[entity]
        for cls in COMPONENTS:
            self.rows[cls].pop(entity, None)
        for cls, field, policy in REFERENCES:
            for key in [key for key, row in self.rows[cls].items() if getattr(row, field) == entity]:
                if policy == "clear":
                    self.patch(cls, key, **{field: None})
                elif policy == "cascade" and cls in COMPONENTS:
                    self.despawn(key)
                elif policy == "cascade":
                    del self.rows[cls][key]

    def having(self, *components, without=()):
        wanted = [(cls, True) for cls in components] + [(cls, False) for cls in without]
        return [e for e in sorted(self.archetypes) if all((e in self.rows[cls]) == has for cls, has in wanted)]

    def violations(self):
        """The codes with which a commit of this state may be refused. It must be, if there are any."""
        codes = set()
        for cls, field in ((Badge, "number"), (Deed, "title")):
            values = [getattr(row, field) for row in self.rows[cls].values() if getattr(row, field) is not None]
            if len(set(values)) < len(values):
                codes.add("unique_violation")
        for cls, field, policy in REFERENCES:
            if any(getattr(row, field) not in (None, *self.archetypes) for row in self.rows[cls].values()):
                codes |= {"dangling_reference", "restricted"} if policy == "restrict" else {"dangling_reference"}
        if self.having(Follower, without=[Position]):
            codes.add("required_component")
        if self.having(Ghost, Badge):
            codes.add("forbidden_component")
        return codes
