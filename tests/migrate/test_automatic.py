"""Changes that need no file."""

import enum
from typing import Annotated

import pytest

import worldstore as ws
from tests.declare.building import declare
from tests.migrate.saves import SERIAL, component, query, record, singleton, table, was

Mood = enum.Enum("Mood", "CALM ANGRY")
MoreMoods = enum.Enum("Mood", "SAD CALM ANGRY")


def test_new_tables_columns_and_indexes_and_another_order(save):
    save.spawn(component("Health", current=int, mood=Mood)(7, Mood.ANGRY))
    health = component("Health", mood=MoreMoods, current=Annotated[int, ws.Index], tags=(list[str], ["new"]))
    armor, weather = component("Armor"), singleton("Weather", rain=(float, 0.5))
    with save.open(health, armor, weather) as world:
        with world.transaction() as tx:
            assert list(tx.table(health).where(current=7)) == [(1, health(MoreMoods.ANGRY, 7, ["new"]))]
            assert (tx.table(weather).get(), list(tx.query(armor))) == (weather(0.5), [])
        assert [(snapshot.name, snapshot.tx) for snapshot in world.snapshots.list()] == [("before-migrate-2", 2)]
        assert (world.tx, world.log()["transactions"][-1]["reducer"]) == (3, "world.migrate")
        assert "column health.tags is new" in world.warnings[0]
    with save.open(health, armor, weather) as world:
        assert (world.tx, world.warnings) == (3, [])


@pytest.mark.parametrize(
    ("old", "value", "new", "expected"),
    [
        (ws.u8, 255, ws.i16, 255),
        (ws.u32, 2**32 - 1, ws.u64 | None, 2**32 - 1),
        (ws.i32, -(2**31), float, -2147483648.0),
        (ws.i16, 3, ws.f32 | None, 3.0),
        (ws.f32, -0.0, float, -0.0),
        (ws.u64, 2**64 - 1, ws.u64 | None, 2**64 - 1),
        (ws.i8 | None, 4, float | None, 4.0),
        (list[ws.i8], [1], list[float | None], [1.0]),
        (dict[str, tuple[ws.u8, str]], {"a": (1, "b")}, dict[str, tuple[float, str | None]], {"a": (1.0, "b")}),
    ],
)
def test_a_type_widens(save, old, value, new, expected):
    save.spawn(component("Box", value=old)(value))
    assert repr(save.rows(component("Box", value=new))[0].value) == repr(expected)


def test_records_and_unions_change_inside(save):
    sword, fist = record("Sword", edge=ws.u8, name=str), record("Fist")
    save.spawn(component("Gear", held=list[sword | fist])([sword(3, "Sting"), fist()]))
    sword, fist = record("Sword", title=was(str, "name"), edge=float, runes=(int, 2)), record("Fist", bare=(bool, True))
    gear = component("Gear", held=list[sword | fist | record("Bow", range=int)])
    assert repr(save.rows(gear)) == repr([gear([sword("Sting", 3.0, 2), fist(True)])])


def test_a_name_can_pass_to_another_field(save):
    save.spawn(component("Box", a=int, b=int)(1, 2))
    box = component("Box", c=was(int, "b"), b=was(int, "a"), a=(int, 9))
    assert save.rows(box) == [box(c=2, b=1, a=9)]
    assert save.rows(box, component("Other")) == [box(c=2, b=1, a=9)]


def test_a_mark_with_several_names_serves_a_save_that_missed_a_rename(save):
    save.spawn(component("Box", first=int)(5))
    crate = component("Crate", {"renamed_from": ("Chest", "Box")}, third=was(int, "second", "first"))
    assert save.rows(crate) == [crate(5)]


def test_a_new_chunk_size_moves_entities_to_other_chunks(save):
    place = component("Place", {"spatial": ("x", "z")}, x=float, z=float)
    save.spawn(place(40.0, 0.0))
    with save.edit(place, chunk_size=8) as tx:
        assert (tx.in_chunk(place, (5, 0)), tx.within(place, (39, 0), 2)) == ([1], [1])


def test_no_id_is_used_again(save):
    box, letter = component("Box"), table("Letter", id=SERIAL, text=(str, ""))
    with save.edit(box, letter) as tx:
        tx.despawn([tx.spawn(box()) for _ in range(3)][-1])
        tx.table(letter).delete([tx.table(letter).insert(letter()) for _ in range(3)][-1].id)
    serial = Annotated[int, ws.AutoIncrement, ws.RenamedFrom("id")]
    note = table("Note", {"renamed_from": "Letter"}, text=(str, ""), number=(serial, 0))
    earlier = table("Aardvark", id=SERIAL)
    save.rows(box, note, earlier)
    with save.edit(box, note, earlier) as tx:
        assert (tx.spawn(), tx.table(note).insert(note()).number, tx.table(earlier).insert(earlier()).id) == (4, 4, 1)


def test_a_new_auto_increment_column_numbers_the_rows(save):
    with save.edit(guest := table("Guest", {"primary_key": "name"}, name=str)) as tx:
        for name in "cab":
            tx.table(guest).insert(guest(name))
    guest = table("Guest", name=str, id=SERIAL)
    with save.edit(guest) as tx:
        tx.table(guest).insert(guest("d"))
    assert {row.name: row.id for row in save.rows(guest)} == {"a": 1, "b": 2, "c": 3, "d": 4}


def test_a_column_that_starts_to_count_goes_on_from_its_highest(save):
    with save.edit(guest := table("Guest", {"primary_key": "id"}, id=int)) as tx:
        tx.table(guest).insert(guest(0))
        tx.table(guest).insert(guest(7))
    with save.edit(guest := table("Guest", id=SERIAL)) as tx:
        tx.table(guest).insert(guest())
    assert save.rows(guest) == [guest(0), guest(7), guest(8)]


def test_a_new_delete_policy_acts(save):
    pet = component("Pet", owner=ws.Entity | None)
    save.spawn(pet(None), pet(1))
    with save.edit(pet := component("Pet", owner=Annotated[ws.Entity | None, ws.OnDelete.CASCADE])) as tx:
        tx.despawn(1)
    assert save.rows(pet) == []


def test_what_is_not_stored_needs_no_migration(save):
    save.spawn(component("Health", mood=Mood)(Mood.ANGRY))
    reordered = enum.Enum("Temper", "ANGRY CALM")
    health = component("Health", {"public": True, "key": "mod:health"}, mood=(reordered, reordered.CALM))
    with save.open(health, declare("Rested", ws.Event, {}), name="renamed", namespace="mod") as world:
        assert (world.tx, world.snapshots.list(), query(world, "from health")) == (2, [], [(1, "ANGRY")])
