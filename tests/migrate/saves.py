"""A data folder that is opened by one version of a world after another."""

import contextlib
import textwrap
from typing import Annotated

import worldstore as ws
from tests.declare.building import declare
from tests.storage.bank import open_world, refusal


def declared(base, name, options, fields):
    """A field is a type, or a pair of a type and a default."""
    kinds = {field: kind[0] if isinstance(kind, tuple) else kind for field, kind in fields.items()}
    defaults = {field: kind[1] for field, kind in fields.items() if isinstance(kind, tuple)}
    return declare(name, base, kinds, defaults, **(options or {}))


def component(name, options=None, /, **fields):
    return declared(ws.Component, name, options, fields)


def table(name, options=None, /, **fields):
    return declared(ws.Table, name, options, fields)


def singleton(name, /, **fields):
    return declared(ws.Singleton, name, None, fields)


def record(name, /, **fields):
    return declared(ws.Record, name, None, fields)


def was(kind, *names):
    return Annotated[kind, ws.RenamedFrom(*names)]


SERIAL = (Annotated[int, ws.AutoIncrement], 0)


class Save:
    def __init__(self, root):
        self.data, self.migrations = root / "data", root / "migrations"
        self.migrations.mkdir(parents=True)

    def module(self, *declarations, **settings):
        return ws.Module(*declarations, migrations=self.migrations, **settings)

    @contextlib.contextmanager
    def open(self, *declarations, **settings):
        with open_world(self.data, module=self.module(*declarations, **settings)) as world:
            yield world
            assert world.verify() == []

    @contextlib.contextmanager
    def edit(self, *declarations, **settings):
        with self.open(*declarations, **settings) as world, world.transaction() as tx:
            yield tx

    def spawn(self, *rows):
        """An entity for each row, numbered from 1."""
        with self.edit(*{type(row) for row in rows}) as tx:
            for row in rows:
                tx.spawn(row)

    def rows(self, cls, *others, **settings):
        with self.edit(cls, *others, **settings) as tx:
            return [row for _, row in tx.query(cls)] if issubclass(cls, ws.Component) else list(tx.table(cls))

    def refusal(self, *declarations, **settings):
        """It also checks that no file has changed."""
        return refusal(self.data, ws.SchemaChanged, self.module(*declarations, **settings))

    def write(self, name, *lines):
        body = textwrap.indent("\n".join(lines), "    ")
        (self.migrations / f"{name}.py").write_text(f"def migrate(m):\n{body}\n")

    def accept(self, error):
        """Add the printed migration, under the name that it gives."""
        assert str(error).endswith(error.starter)
        (self.migrations.parent / error.starter.splitlines()[0].removeprefix("# ")).write_text(error.starter)


def query(world, text):
    return [tuple(row.values()) for row in world.sql(text).to_pylist()]
