"""History stays readable through renames, retypes and drops."""

from typing import Annotated

import duckdb
import pytest

import worldstore as ws
from tests.declare.building import declare
from tests.storage.bank import killed

pytestmark = pytest.mark.slow

DROP_AND_RETYPE = """
def migrate(m):
    m.set("vigour", "mood", "[mood]")
    m.drop("vigour", "scars")
    m.drop_table("ticket")
"""


class Ticket(ws.Table, primary_key="id"):
    id: Annotated[int, ws.AutoIncrement] = 0


@pytest.mark.parametrize("compacting", [False, True])
def test_changes_line_up_under_todays_names(tmp_path, compacting):
    data, folder, out = tmp_path / "data", tmp_path / "migrations", tmp_path / "out"
    folder.mkdir()

    def live(cls, row, *more):
        with killed(data, module=ws.Module(cls, *more, migrations=folder)) as world:
            with world.transaction() as tx:
                tx.set(1, row) if tx.exists(1) else (tx.spawn(row), tx.table(Ticket).insert(Ticket()))
            if compacting:
                world.compact()
            world.export(out)

    first = declare("Health", ws.Component, {"hp": ws.i16, "mood": int, "scars": int})
    live(first, first(1, 1, 1), Ticket)
    renamed = {"points": Annotated[int, ws.RenamedFrom("hp")], "mood": int, "scars": int}
    second = declare("Vigour", ws.Component, renamed, renamed_from="Health")
    live(second, second(2**40, 2, 2), Ticket)
    (folder / "0001_moods.py").write_text(DROP_AND_RETYPE)
    third = declare("Vigour", ws.Component, {"points": int, "mood": list[int]})
    live(third, third(3, [3]))

    query = "select before.points as was, after.points, after.mood::text, after.scars from vigour_changes order by tx"
    expected = [(None, 1, "1", 1), (1, 2**40, "2", 2), (2**40, 3, "[3]", None)]
    with killed(data, module=ws.Module(third, migrations=folder)) as world:
        assert [tuple(row.values()) for row in world.sql(query, history=True).to_pylist()] == expected
        assert len(world.sql("from ticket_changes", history=True)) == 1
        assert [entry["changed"] for entry in world.log(after=1, limit=2)["transactions"]] == [
            {"health": 1, "ticket": 1},
            {},
        ]
        with world.as_of(2) as past:
            assert past.get(1, third) == third(1, [1])
        world.restore(to=4)
        assert (world.get(1, third), world.verify()) == (third(2**40, [2]), [])
    with duckdb.connect(out / "views.duckdb", read_only=True) as views:
        assert views.sql(query).fetchall() == expected
    assert sorted(path.stem for path in out.glob("state/[hvt]*")) == ["vigour"]


def test_no_id_comes_back_after_a_despawn_a_migration_a_compaction_and_a_restart(tmp_path):
    with killed(tmp_path, module=ws.Module(Ticket)) as world, world.transaction() as tx:
        tx.despawn([tx.spawn() for _ in range(3)][-1])
        tx.table(Ticket).delete(tx.table(Ticket).insert(Ticket()).id)
    module = ws.Module(Ticket, declare("Armor", ws.Component, {}), history={"keep_seconds": 0})
    with killed(tmp_path, module=module) as world:
        assert world.compact().segments_deleted == 2
    with killed(tmp_path, module=module) as world, world.transaction() as tx:
        assert (tx.spawn(), tx.table(Ticket).insert(Ticket()).id) == (4, 2)
