"""Random operations, each done to a transaction and to the model."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import worldstore as ws
from tests.engine.model import ARCHETYPES, COMPONENTS, KEYS, Badge, Deed, Ghost, Grudge, Health, Position, Realm

OWNERS = (None, None, "a" * 64, "b" * 64)
NUMERIC = ("x", "z", "level", "current", "number", "shine", "parent")


@dataclass
class Loan:
    """What one `tx.columns` gave for one component."""

    cls: type
    entities: list
    columns: ws.Columns
    attached: set
    """The entities whose rows these columns still are."""
    arrays: dict = field(default_factory=dict)
    stale: bool = False


class Writer:
    """One for each run of a reducer. `committed` is the model as it was before the transaction."""

    def __init__(self, tx, model, committed):
        self.tx, self.model, self.committed = tx, model, committed
        self.loans = []

    def do(self, operation, random):
        self.random = random
        getattr(self, operation if self.model.archetypes else "spawn")()
        for loan in self.loans:
            loan.attached &= self.model.rows[loan.cls].keys()

    def entity(self):
        return self.random.choice(list(self.model.archetypes))

    def value(self, name):
        random = self.random
        if name in ("parent", "holder", "target", "leader", "keeper", "king"):
            if name in ("leader", "keeper", "king") and random.random() < 0.3:
                return None
            dangling = not self.model.archetypes or random.random() < 0.02
            return self.model.last_entity + 1000 if dangling else self.entity()
        if name in ("x", "z", "shine", "weight"):
            return random.randint(-20, 20) / 2
        choices = {
            "level": [0, 0, 1],
            "mood": [None, "calm", "wild"],
            "items": [[], ["rope"], ["rope", "torch"]],
            "number": range(-60, 60),
            "title": [None, None, *"abcdefgh"],
            "id": [0, 0, 0, 1, 2, 3, self.model.last_deed + 3],
        }
        return random.choice(choices.get(name, range(4)))

    def row(self, cls):
        return cls(**{name: self.value(name) for name in cls.__struct_fields__})

    def fields(self, cls, *, key=()):
        names = [name for name in cls.__struct_fields__ if name not in key]
        return {name: self.value(name) for name in names if self.random.random() < 0.6}

    def spawn(self):
        archetype, owner = self.random.choice(list(ARCHETYPES)), self.random.choice(OWNERS)
        rows = [self.row(cls) for cls in self.random.sample(COMPONENTS, self.random.randint(0, 3))]
        if {Ghost, Badge} <= set(map(type, rows)):
            self.refused("forbidden_component", self.tx.spawn, archetype, *rows)
        else:
            assert self.tx.spawn(archetype, *rows, owner=owner) == self.model.spawn(archetype, rows, owner)

    def spawn_many(self):
        archetype, owner = self.random.choice(list(ARCHETYPES)), self.random.choice(OWNERS)
        count, cls = self.random.randint(0, 9), self.random.choice(COMPONENTS[1:])
        points = [(self.value("x"), self.value("z")) for _ in range(count)]
        shared = self.row(cls)
        names = [name for name in self.fields(cls) if name != "items"] if cls is not Badge else ["number"]
        varying = {name: [self.value(name) for _ in range(count)] for name in names}
        parts = shared, ws.patch(cls, **varying)
        entities = self.tx.spawn_many(archetype, count, *parts, at=np.array(points), owner=owner)
        assert len(entities) == count
        for at, (x, z) in enumerate(points):
            row = ws.replace(shared, **{name: values[at] for name, values in varying.items()})
            assert self.model.spawn(archetype, [row], owner) == int(entities[at])
            self.model.rows[Position].setdefault(int(entities[at]), Position())
            self.model.patch(Position, int(entities[at]), x=x, z=z)

    def set(self):
        entity, row = self.entity(), self.row(self.random.choice(COMPONENTS))
        self.tx.set(entity, row)
        self.model.set(entity, row)

    def patch(self):
        cls = self.random.choice(COMPONENTS)
        entity, fields = self.random.choice([*self.model.rows[cls], self.entity()]), self.fields(cls)
        if entity in self.model.rows[cls]:
            self.tx.patch(entity, cls, **fields)
            self.model.patch(cls, entity, **fields)
        else:
            self.refused("missing_component", self.tx.patch, entity, cls, **fields)

    def remove(self):
        entity, cls = self.entity(), self.random.choice(COMPONENTS)
        assert self.tx.remove(entity, cls) == (self.model.rows[cls].pop(entity, None) is not None)

    def set_owner(self):
        entity = self.entity()
        self.model.owners[entity] = self.random.choice(OWNERS)
        self.tx.set_owner(entity, self.model.owners[entity])

    def despawn(self):
        entity = self.entity()
        self.tx.despawn(entity)
        self.model.despawn(entity)

    def despawn_many(self):
        entities = [self.entity() for _ in range(self.random.randint(0, len(self.model.archetypes)))]
        self.tx.despawn_many(self.random.choice([entities, np.array(entities, np.uint64)]))
        for entity in entities:
            self.model.despawn(entity)

    def put_back(self):
        """Give a row its committed value again: no net change, though the rows around it may have changed."""
        changed = [
            (cls, key, row)
            for cls, rows in self.committed.rows.items()
            for key, row in rows.items()
            if self.model.rows[cls].get(key) != row and (cls in KEYS or key in self.model.archetypes)
        ]
        for cls, key, row in self.random.sample(changed, min(2, len(changed))):
            if cls in KEYS:
                self.model.rows[cls][key] = self.tx.table(cls).upsert(row)
            else:
                self.tx.set(key, row)
                self.model.set(key, row)

    def put_row(self):
        cls, insert = self.random.choice(list(KEYS)), self.random.random() < 0.5
        table, row = self.tx.table(cls), self.row(cls)
        stored = ws.replace(row, id=self.model.last_deed + 1) if cls is Deed and not row.id else row
        if insert and KEYS[cls](stored) in self.model.rows[cls]:
            self.refused("duplicate_key", table.insert, row)
            return
        assert (table.insert if insert else table.upsert)(row) == stored
        self.model.rows[cls][KEYS[cls](stored)] = stored
        self.model.last_deed = max(self.model.last_deed, getattr(stored, "id", 0))

    def change_row(self):
        cls = self.random.choice([cls for cls in KEYS if self.model.rows[cls]])
        key = self.random.choice(list(self.model.rows[cls]))
        if cls is Realm or self.random.random() < 0.5:
            fields = self.fields(cls, key=("id", "holder", "target"))
            self.model.patch(cls, key, **fields)
            assert self.tx.table(cls).patch(key, **fields) == self.model.rows[cls][key]
        else:
            assert self.tx.table(cls).delete(self.random.choice([key, self.model.rows[cls].pop(key)]))
            assert not self.tx.table(cls).delete(key)

    def borrow(self):
        components = self.random.sample(COMPONENTS, self.random.choice([1, 1, 2]))
        without = self.random.sample(COMPONENTS, self.random.choice([0, 0, 1]))
        entities, *lent = self.tx.columns(*components, without=without)
        entities = entities.tolist()
        assert entities == self.model.having(*components, without=without)
        for cls, columns in zip(components, lent, strict=True) if entities else ():
            for loan in self.loans:
                same = loan.entities == entities and len(loan.attached) == len(entities)
                loan.stale |= loan.cls is cls and not same and not loan.attached.isdisjoint(entities)
            self.loans.append(Loan(cls, entities, columns, set(entities)))

    def write_column(self):
        if not self.loans or self.random.random() < 0.3:
            self.borrow()
        for loan in self.random.sample(self.loans, min(2, len(self.loans))):
            for name in self.fields(loan.cls):
                if loan.stale:
                    self.refused("stale_columns", loan.columns.__getitem__, name)
                    assert not any(array.flags.writeable for array in loan.arrays.values())
                else:
                    self.write_field(loan, name)

    def write_field(self, loan, name):
        rows = self.model.rows[loan.cls]
        values = []
        for entity in loan.entities:
            row = self.random.choice([rows, rows, rows, self.committed.rows[loan.cls], {}]).get(entity)
            values.append(self.value(name) if row is None else getattr(row, name))
        if name in NUMERIC and self.random.random() < 0.5:
            # Through an array that was fetched earlier, so the engine is not told of the change.
            if name not in loan.arrays:
                loan.arrays[name] = loan.columns[name]
            loan.arrays[name][:] = values
        else:
            setattr(loan.columns, name, values)
        for entity, value in zip(loan.entities, values, strict=True):
            if entity in loan.attached:
                self.model.patch(loan.cls, entity, **{name: value})

    def fail(self):
        """An operation that fails, as late in its work as it can, and must leave no trace."""
        tx, entity, absent = self.tx, self.entity(), self.model.last_entity + 1
        points = np.zeros((6, 2))
        points[-1] = np.nan
        failures = [
            ("invalid_value", tx.spawn, "test:wolf", Badge(), Health(mood=3)),
            ("invalid_identity", lambda: tx.spawn("test:sheep", owner="nobody")),
            ("invalid_coordinate", lambda: tx.spawn_many("test:wolf", 6, at=points)),
            ("out_of_range", tx.spawn_many, "test:sheep", 6, ws.patch(Badge, number=np.arange(6) * 10_000)),
            ("out_of_range", tx.set, entity, Health(2**31)),
            ("unknown_entity", tx.set, absent, Health()),
            ("unknown_entity", tx.despawn_many, [*self.model.archetypes, absent]),
            ("invalid_value", tx.table(Deed).insert, Deed(0, entity, b"title")),
            ("out_of_range", tx.table(Grudge).upsert, Grudge(entity, entity, np.nan)),
            ("invalid_value", lambda: tx.table(Realm).patch(turn=5, king="me")),
        ]
        for loan in self.loans:
            if loan.cls is Health and not loan.stale:
                failures.append(
                    ("invalid_value", loan.columns.__setitem__, "current", [*[7] * len(loan.entities[1:]), ""])
                )
        self.refused(*self.random.choice(failures))

    def refused(self, code, function, /, *arguments, **keywords):
        with pytest.raises(ws.Error) as caught:
            function(*arguments, **keywords)
        assert caught.value.code == code


OPERATIONS = (
    *("spawn", "spawn_many", "set", "patch", "write_column", "put_row") * 2,
    *("remove", "set_owner", "despawn", "despawn_many", "put_back", "change_row", "borrow", "fail"),
)
