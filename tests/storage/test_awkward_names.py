"""Paths, tables and columns with names that mean something to DuckDB."""

import os
import sys

import duckdb
import pytest

import worldstore as ws
from tests.storage.bank import checkpoints, killed, open_world, pay_and_close, payments

NAMES = ['it\'s a "save" md:1 [*]#%20é', "who?x=1", "back\\slash"]
if sys.platform == "linux":
    NAMES.append(os.fsdecode(b"latin\xe9"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses these names")
@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_data_path_takes_checkpoints(tmp_path, name):
    pay_and_close(tmp_path / name, 2)
    assert [path.suffix for path in checkpoints(tmp_path / name)] == [".duckdb"]
    with killed(tmp_path / name) as world:
        assert (payments(world), world.warnings) == (2, [])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_names_that_are_sql_keywords_or_not_ascii_reach_plain_duckdb_and_come_back(tmp_path):
    class Größe(ws.Component):
        höhe: int
        名前: str

    class Join(ws.Record):
        order: int

    class Select(ws.Table, primary_key="where"):
        where: str
        rowid: int
        Group: Join
        select: bool

    class Main(ws.Singleton):
        main: int = 4

    module, row = ws.Module(Größe, Select, Main), Select("w", 9, Join(3), True)
    with open_world(tmp_path, module=module) as world, world.transaction() as tx:
        tx.spawn(Größe(2, "竜"))
        tx.table(Select).insert(row)
    with duckdb.connect(checkpoints(tmp_path)[0], read_only=True) as database:
        assert database.sql('select entity_id, höhe, 名前 from "größe"').fetchall() == [(1, 2, "竜")]
        assert database.sql('from "select"').fetchall() == [("w", 9, {"order": 3}, True)]
        assert database.sql("from duckdb_indexes()").fetchall() == []
    with killed(tmp_path, module=module) as world, world.transaction() as tx:
        assert (tx.get(1, Größe), list(tx.table(Select)), list(tx.table(Main))) == (Größe(2, "竜"), [row], [Main()])
