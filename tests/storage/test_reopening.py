import os
import subprocess
import sys
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated

import duckdb
import pytest

import worldstore as ws
from tests.storage.ledger import Entry, abandon, contents, entries, open_ledger, segments
from worldstore.storage.files import Files
from worldstore.storage.segment import Segment

stop = pytest.mark.parametrize("stop", [ws.World.close, abandon], ids=["clean", "crash"])


class Heat(ws.Component, durability="checkpoint", spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


@stop
def test_ids_and_auto_increments_are_never_handed_out_again(data, stop):
    world = open_ledger(data, region=7)
    with world.transaction() as tx:
        *_, last = [tx.spawn() for _ in range(3)]
        tx.despawn(last)
    with world.transaction() as tx:
        tx.table(Entry).delete(tx.table(Entry).insert(Entry()))
    stop(world)
    with open_ledger(data, region=7) as world, world.transaction() as tx:
        assert (last, tx.spawn(), tx.table(Entry).insert(Entry()).id) == (7 << 56 | 3, last + 1, 2)


@stop
@pytest.mark.parametrize("count", [2, 300])
def test_checkpoint_durability_loses_only_updates_and_only_in_a_crash(data, stop, count):
    world = open_ledger(data, None, Heat)

    def step():
        with world.transaction() as tx:
            tx.columns(Heat)[1].x += 100

    old = world.call("world.spawn", patch={"heat": {}}, count=count)
    step()
    world.checkpoint()
    world.call("world.despawn", entity=old[0])
    (new,) = world.call("world.spawn", patch={"heat": {"x": 1}})
    size = segments(data)[0].stat().st_size
    step()
    world.call("world.patch", entity=new, patch={"heat": {"z": 5}})
    assert segments(data)[0].stat().st_size - size < 400
    tx = world.tx
    stop(world)
    with open_ledger(data, None, Heat) as world:
        expected = [None, Heat(100), Heat(1)] if stop is abandon else [None, Heat(200), Heat(101, 5)]
        assert ([world.find(entity, Heat) for entity in (old[0], old[1], new)], world.tx) == (expected, tx)
        assert len(world.near((expected[1].x, 0), 0, limit=1000)["entities"]) == count - 1


@stop
def test_commit_times_never_decrease_and_each_writer_has_a_higher_epoch(data, stop):
    for year in (2030, 2020):
        world = open_ledger(data, clock=ws.ManualClock(datetime(year, 1, 1, tzinfo=UTC)))
        world.call("record")
        times = {entry["time"] for entry in world.log()["transactions"]}
        stop(world)
    assert times == {"2030-01-01T00:00:00Z"}
    assert [Segment(Files(), data, first).header.epoch for first in (1, 3)] == [1, 2]


def test_reading_writes_nothing(data):
    with open_ledger(data) as world:
        world.call("record")
    before = contents(data)
    with open_ledger(data) as world:
        assert entries(world) == 1
    assert contents(data) == before


def test_the_log_holds_who_called_what(data):
    @ws.reducer(public=True, history=False)
    def whisper(tx, secret: str) -> None:
        tx.table(Entry).insert(Entry(note=str(tx.random.random())))

    someone = ws.Identity.generate()
    for _ in range(2):
        with open_ledger(data, None, whisper) as world:
            world.call("record", note="a")
            world.as_caller(someone).call(whisper, secret="swordfish")
            hidden, plain = world.log(after=2, limit=2)["transactions"] if world.tx > 3 else (None, None)
    assert (hidden["tx"], hidden["caller"], hidden["arguments"], len(hidden["seed"])) == (3, someone, None, 32)
    assert (plain["reducer"], plain["arguments"], plain["changed"]) == (
        "record",
        {"note": "a"},
        {"total": 1, "entry": 1},
    )
    assert not any(b"swordfish" in content for content in contents(data).values())


def test_a_second_opener_is_told_who_holds_the_folder(data):
    script = "import sys; from tests.storage.ledger import open_ledger; open_ledger(sys.argv[1])"
    with open_ledger(data):
        with pytest.raises(ws.FolderLocked, match=f"process {os.getpid()}"):
            open_ledger(data)
        other = subprocess.run([sys.executable, "-c", script, data], capture_output=True, text=True)
    assert f"held by process {os.getpid()}" in other.stderr
    open_ledger(data).close()


def test_importing_the_package_touches_no_file_in_a_world_folder(tmp_path):
    (tmp_path / "world.toml").write_text("")
    watch = "import sys, os; sys.addaudithook(lambda e, a: e == 'open' and print(os.path.abspath(str(a[0]))))"
    command = [sys.executable, "-I", "-B", "-c", f"{watch}; import worldstore"]
    opened = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "worldstore" in opened
    assert [line for line in opened.splitlines() if str(tmp_path) in line] == []
    assert [path.name for path in tmp_path.iterdir()] == ["world.toml"]


@pytest.mark.parametrize("name", ['it\'s a "world"', "a?b=c", "md:x", ":memory:", "100% é#*"])
def test_any_folder_name_and_any_table_name(tmp_path, monkeypatch, name):
    class Select(ws.Component):
        order: int = 1
        größe: str = "é"

    monkeypatch.chdir(tmp_path)
    with ws.World.open(ws.Module(Select), name) as world:
        (entity,) = world.call("world.spawn", patch={"select": {}})
    with ws.World.open(ws.Module(Select), name) as world:
        assert (world.get(entity, Select), world._engine.folder.checkpoint_tx) == (Select(), 2)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_checkpoint_pins_duckdbs_storage_version(data):
    open_ledger(data).close()
    with duckdb.connect(next(data.glob("checkpoints/*")), read_only=True) as database:
        assert database.sql(
            "select tags['storage_version'] from duckdb_databases() where path is not null"
        ).fetchall() == [("v1.4.0+",)]


def crate(fields, **options):
    return type(ws.Component)("Crate", (ws.Component,), {"__annotations__": fields}, **options)


WOOD = Enum("Wood", ["OAK", "ASH"])
FIELDS = {"size": ws.i32, "wood": WOOD}


@pytest.mark.parametrize(
    ("declarations", "settings", "difference"),
    [
        ([], {}, "table crate is no longer declared"),
        ([crate(FIELDS), Heat], {}, "table heat is new"),
        ([crate({**FIELDS, "lid": bool})], {}, "column crate.lid is new"),
        ([crate({**FIELDS, "size": int})], {}, "column crate.size had type 'i32' and now has 'i64'"),
        ([crate({**FIELDS, "wood": Enum("Wood", ["OAK"])})], {}, "column crate.wood had type"),
        ([crate({**FIELDS, "size": Annotated[ws.i32, ws.Unique]})], {}, "had unique"),
        ([crate(dict(reversed(FIELDS.items())))], {}, "another order"),
        ([crate(FIELDS)], {"region": 1}, "region was 0"),
    ],
)
def test_a_changed_schema_is_refused_with_the_difference(data, declarations, settings, difference):
    abandon(open_ledger(data, None, crate(FIELDS)))
    before = contents(data)
    with pytest.raises(ws.SchemaChanged, match=difference):
        open_ledger(data, None, declarations, **settings)
    assert contents(data) == before


def test_what_is_not_stored_may_change(data):
    class Rang(ws.Event):
        loudly: bool

    with open_ledger(data, None, crate(FIELDS)) as world:
        (entity,) = world.call("world.spawn", patch={"crate": {"size": 1, "wood": "ASH"}})
    with open_ledger(data, None, crate({**FIELDS, "wood": Enum("Timber", ["ASH", "OAK"])}, public=True), Rang) as world:
        assert world.as_caller(None).entity(entity)["components"] == {"crate": {"size": 1, "wood": "ASH"}}
