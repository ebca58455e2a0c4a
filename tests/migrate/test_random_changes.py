"""Random changes of schema, against a model in plain Python. Marks last for one version only."""

import copy
import itertools
import random
from dataclasses import dataclass, field

import pytest

import worldstore as ws
from tests.migrate.saves import component, was

VALUES = {
    ws.u8: [0, 255],
    ws.i32: [-(2**31), 9],
    int: [2**53 + 1, -1],
    float: [-0.0, float("nan"), 0.1],
    str: ["", "竜"],
    str | None: [None, "a"],
    list[ws.u8]: [[], [1, 2]],
    list[float]: [[0.5]],
}
WIDER = {
    ws.u8: (ws.i32, int),
    ws.i32: (float, float),
    str: (str | None, str),
    list[ws.u8]: (list[float], lambda v: [*map(float, v)]),
}


@dataclass
class Shape:
    fields: dict
    """The type of each, by name."""
    marks: dict = field(default_factory=dict)
    renamed_from: tuple = ()


class Model:
    """`states` has the rows, as `{table: {entity: {field: value}}}`, at each past transaction and under `None` now."""

    def __init__(self, seed, save):
        self.random, self.save, self.numbers = random.Random(seed), save, itertools.count(1)
        self.shapes, self.dormant, self.states = {}, {}, {None: {}}
        self.defaults, self.archived = {}, set()

    def name(self):
        return f"n{next(self.numbers)}"

    def rows(self, table):
        return [row for state in self.states.values() for row in state.get(table, {}).values()]

    def classes(self):
        return {name: self.declare(name, shape) for name, shape in self.shapes.items()}

    def declare(self, name, shape):
        kinds = {f: was(kind, shape.marks[f]) if f in shape.marks else kind for f, kind in shape.fields.items()}
        fields = {f: (kind, self.defaults[f]) if f in self.defaults else kind for f, kind in kinds.items()}
        return component(name, {"renamed_from": shape.renamed_from}, **fields)

    def change(self):
        self.shapes = {name: Shape(shape.fields) for name, shape in self.shapes.items()}
        self.defaults = {}
        for name in list(self.shapes):
            steps = [self.add_field, self.rename_field, self.widen, self.rewrite, self.drop_field, self.shuffle]
            step = self.random.choice([*steps, self.rename_table, self.uninstall])
            step(name, self.shapes[name], self.random.choice(list(self.shapes[name].fields)))
        if self.dormant and self.random.random() < 0.5:
            self.shapes.update([self.dormant.popitem()])
        if len(self.shapes) < 3:
            self.shapes[self.name()] = Shape({self.name(): self.random.choice(list(VALUES)) for _ in range(2)})

    def add_field(self, table, shape, _):
        name, kind = self.name(), self.random.choice(list(VALUES))
        shape.fields[name], self.defaults[name] = kind, self.random.choice(VALUES[kind])
        for row in self.rows(table):
            row[name] = self.defaults[name]

    def rename_field(self, table, shape, old):
        new = self.name()
        shape.fields[new], shape.marks[new] = shape.fields.pop(old), old
        for row in self.rows(table):
            row[new] = row.pop(old)

    def widen(self, table, shape, name):
        if shape.fields[name] in WIDER:
            shape.fields[name], convert = WIDER[shape.fields[name]]
            for row in self.rows(table):
                row[name] = convert(row[name])

    def rewrite(self, table, shape, name):
        lines = [
            f'm.set("{table}", "{name}", "entity_id * 2")',
            f'm.map_rows("{table}", lambda row: {{"{name}": row["entity_id"] * 2}})',
        ]
        self.save.write(f"{next(self.numbers)}_rewrite", self.random.choice(lines))
        shape.fields[name] = int
        for state in self.states.values():
            for entity, row in state.get(table, {}).items():
                row[name] = entity * 2

    def drop_field(self, table, shape, name):
        if len(shape.fields) > 1:
            self.save.write(f"{next(self.numbers)}_drop", f'm.drop("{table}", "{name}")')
            for row in (shape.fields, *self.rows(table)):
                del row[name]

    def shuffle(self, table, shape, _):
        shape.fields = dict(self.random.sample(list(shape.fields.items()), len(shape.fields)))

    def rename_table(self, old, shape, _):
        new, shape.renamed_from = self.name(), (old,)
        self.shapes[new] = self.shapes.pop(old)
        for state in self.states.values():
            state[new] = state.pop(old, {})

    def uninstall(self, table, shape, _):
        self.dormant[table] = self.shapes.pop(table)

    def play(self, tx, classes):
        now = self.states[None]
        tx.revive_many(self.archived)
        self.check(now, classes, tx)
        entities = [tx.spawn() for _ in range(3)]
        for (name, shape), entity in itertools.product(self.shapes.items(), entities):
            row = {f: self.random.choice(VALUES[kind]) for f, kind in shape.fields.items()}
            now.setdefault(name, {})[entity] = row
            tx.set(entity, classes[name](**row))
        if older := sorted({entity for rows in now.values() for entity in rows} - {*entities}):
            tx.despawn(doomed := self.random.choice(older))
            for rows in now.values():
                rows.pop(doomed, None)

    def check(self, state, classes, tx):
        for name, cls in classes.items():
            expected = [(entity, cls(**row)) for entity, row in sorted(state.get(name, {}).items())]
            assert repr(list(tx.query(cls))) == repr(expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_present_and_the_past_match_the_model(save, seed):
    model = Model(seed, save)
    for _ in range(7):
        model.change()
        classes = model.classes()
        with save.open(*classes.values()) as world:
            with world.transaction() as tx:
                model.play(tx, classes)
            model.states[world.tx] = copy.deepcopy(model.states[None])
            with world.transaction() as tx:
                model.archived = {entity for rows in model.states[None].values() for entity in rows if entity % 2}
                tx.archive_many(model.archived)
    with save.open(*classes.values()) as world:
        for moment in model.random.sample(list(model.states)[1:], 3):
            world.restore(to=moment)
            with world.transaction() as tx:
                model.check(model.states[moment], classes, tx)
