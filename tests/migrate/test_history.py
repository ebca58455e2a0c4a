"""Moments and snapshots from before a migration."""

from typing import Annotated

import pytest

import worldstore as ws
from tests.migrate.saves import SERIAL, Save, component, query, table, was
from worldstore import migrate
from worldstore.catalog.catalog import Catalog

pytestmark = pytest.mark.slow

First = component("Box", a=int)


def test_the_past_is_read_and_restored_after_the_marks_have_gone(save):
    save.spawn(First(5))
    with save.edit(second := component("Box", b=was(int, "a"), extra=(int, 1))) as tx:
        tx.set(1, second(6, 2))
    save.write("0001_tenfold", 'm.set("crate", "c", "c * 10")')
    save.rows(component("Crate", {"renamed_from": "Box"}, c=was(int, "b"), extra=(int, 7)))
    crate = component("Crate", c=int, extra=(int, 8))
    with save.open(crate) as world:
        for tx, expected in ((2, crate(50, 1)), (4, crate(60, 2)), (5, crate(60, 2))):
            with world.as_of(tx) as past:
                assert past.get(1, crate) == expected
        world.restore("before-migrate-2")
        assert world.get(1, crate) == crate(50, 1)
    with save.open(crate) as world:
        assert (world.get(1, crate), world.warnings) == (crate(50, 1), [])
        world.restore_entity(1, 4)
        assert world.get(1, crate) == crate(60, 2)
        assert [row.renames for row in map(world._engine.state.by_name["_migrations"].fetch, (1, 2))] == [
            {"box.b": "box.a"},
            {"crate": "box", "crate.c": "box.b"},
        ]


def test_a_file_that_was_edited_to_suit_a_later_mark(save):
    save.spawn(First(5))
    save.write("0001_double", 'm.set("box", "a", "a * 2")')
    save.rows(First)
    save.write("0001_double", 'm.set("box", "b", "b * 2")')
    with save.open(box := component("Box", b=was(int, "a"))) as world, world.as_of(2) as past:
        assert past.get(1, box) == world.get(1, box) == box(10)


def test_a_snapshot_of_another_world_goes_by_marks_and_files(save, tmp_path):
    other = Save(tmp_path / "other")
    other.spawn(First(5))
    with other.open(First, component("Mod")) as world:
        path = world.snapshots.create("old").path
    save.write("0001_double", 'm.set("box", "b", "b * 2")')
    with save.open(component("Box", b=int)) as world, pytest.raises(ws.MigrationFailed):
        world.restore(path)
    with save.open(box := component("Box", b=was(int, "a"))) as world:
        world.restore(path)
        newer = world.snapshots.create("new").path
    assert save.rows(box) == [box(10)]
    with other.open(First) as world, pytest.raises(ws.SchemaChanged, match="0001_double"):
        world.restore(newer)


def test_a_restore_across_a_migration_uses_no_id_again(save):
    with save.edit(letter := table("Letter", id=SERIAL)) as tx:
        tx.table(letter).insert(letter())
    with save.open(letter, component("Earlier")) as world:
        with world.transaction() as tx:
            tx.table(letter).insert(letter())
        world.restore(to=2)
        with world.transaction() as tx:
            assert tx.table(letter).insert(letter()).id == 3


def test_a_moment_from_before_a_mod_went_and_came_back(save):
    save.spawn(First(5))
    save.rows(component("Other"))
    with save.open(First) as world:
        for tx in (2, 3):
            with world.as_of(tx) as past:
                assert query(past, "from box") == [(1, 5)]


def test_a_moment_that_breaks_a_later_constraint_cannot_be_restored(save):
    save.spawn(First(5), First(5))
    with save.edit(First) as tx:
        tx.despawn(2)
    with save.open(component("Box", a=Annotated[int, ws.Unique])) as world:
        with pytest.raises(ws.SchemaChanged, match="unique"):
            world.restore(to=2)
        read = migrate.bring_forward(
            world._engine, world._engine.stored.load(2, world._engine.empty_state), "then", strict=False
        )
        assert len(read.by_name["box"]) == 2


def test_a_live_state_is_migrated_for_a_reload(save):
    def reloaded(*classes):
        catalog = Catalog(module := save.module(*classes))
        return migrate.migrate_without_files(state, module, catalog, catalog.static_data.cells, state.time)

    save.spawn(First(5))
    with save.open(First) as world, world._engine.reading() as state:
        box = component("Box", b=was(int, "a"), c=(str, "new"))
        assert (reloaded(First), reloaded(box).state.by_name["box"].fetch(1)) == (None, box(5, "new"))
        assert state.by_name["box"].fetch(1) == First(5)
        with pytest.raises(ws.SchemaChanged, match="was i64"):
            reloaded(component("Box", a=str))
        save.write("0001_any", "pass")
        with pytest.raises(ws.SchemaChanged, match="running world"):
            reloaded(First)
