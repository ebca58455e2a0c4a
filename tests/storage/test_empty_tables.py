"""A checkpoint takes a quicker way for a table with no rows, and must come out the same."""

from datetime import datetime, timedelta

import duckdb

import worldstore as ws
from worldstore.storage.checkpoint import load_checkpoint
from worldstore.storage.state import State


class Part(ws.Record):
    order: ws.u8
    Größe: list[ws.f32]
    select: tuple[int, str]


class Nothing(ws.Record):
    pass


class Empty(ws.Component):
    group: datetime | None = None
    nap: timedelta | None = None
    mark: bytes = b""
    part: Part | Nothing | None = None
    parts: dict[str, Part] | None = None
    pair: tuple[bool, bool] | None = None


class Filled(ws.Component):
    n: int = 0


def test_its_columns_have_the_types_of_a_table_with_rows(tmp_path):
    def columns(snapshot):
        with duckdb.connect(snapshot.path, read_only=True) as database:
            return database.execute("describe empty").fetchall()

    with ws.World.open(ws.Module(Empty), tmp_path) as world:
        without = [columns(world.snapshots.create(name)) for name in ("first", "second")]
        with world.transaction() as tx:
            tx.spawn(Empty())
        assert without == [columns(world.snapshots.create("filled"))] * 2


def test_only_built_in_tables_are_left_out(tmp_path):
    def tables(snapshot):
        with duckdb.connect(snapshot.path, read_only=True) as database:
            return {name for (name,) in database.execute("show tables").fetchall()}

    with ws.World.open(ws.Module(Empty, Filled), tmp_path) as world:
        bare = tables(world.snapshots.create("bare"))
        with world.transaction() as tx:
            tx.spawn(Filled())
        assert {"empty", "filled"} <= bare and "_entities" not in bare
        assert "_entities" in tables(world.snapshots.create("filled"))
        world.restore("bare")
        assert world.sql("from entities").num_rows == 0


def test_a_table_is_read_if_it_has_any_row(tmp_path):
    with ws.World.open(ws.Module(Filled), tmp_path) as world:
        path = world.snapshots.create("edited").path
    path.chmod(0o600)
    with duckdb.connect(path) as database:
        database.execute("insert into filled values (1, 1), (2, 2); delete from filled where n = 1")
    assert len(load_checkpoint(path, lambda info: State.plain(info.schema)).by_name["filled"]) == 1
