"""Changes that are refused, and the migrations that the refusals print."""

import enum
import math
from datetime import timedelta
from typing import Annotated

import pytest

import worldstore as ws
from tests.declare import samples
from tests.migrate.saves import component, record, table, was
from tests.storage.bank import killed

Mood, Calm = enum.Enum("Mood", "CALM ANGRY"), enum.Enum("Mood", "CALM")
Point, Flat = record("Point", x=float, y=float), record("Point", x=ws.f32)
Idle, Hunting, Fleeing = record("Idle"), record("Hunting", prey=int), record("Fleeing", speed=int)


@pytest.mark.parametrize(
    ("old", "value", "new", "words", "expected"),
    [
        (int, 7, ws.u8, "box.value was i64 and is now u8", 7),
        (int, 7, float, "was i64 and is now f64", 7.0),
        (ws.u64, 1, ws.Entity, "was u64 and is now entity", 1),
        (float, 0.1, ws.f32, "was f64 and is now f32", 0.10000000149011612),
        (int, 7, str, "was i64 and is now str", "7"),
        (str, "7", int, "was str and is now i64", 7),
        (str, "ANGRY", Mood, "was str", Mood.ANGRY),
        (int, 7, timedelta, "is now timedelta", timedelta(0)),
        (int, 7, list[int], "is now list[i64]", [7]),
        (int | None, None, int, "was i64 | None", 0),
        (Mood, Mood.ANGRY, Calm, "box.value no longer has the member ANGRY", Calm.CALM),
        (list[Point], [Point(0.5, 2.0)], list[Flat], "box.value.y is no longer declared", [Flat(0.5)]),
        (dict[str, Flat | None], {"a": Flat(1), "b": None}, dict[str, Point | None], "box.value.y is new",
         {"a": Point(1.0, 0.0), "b": None}),
        (list[Idle | Hunting], [Idle(), Hunting(3)], list[Hunting | Fleeing], "no longer has the case Idle",
         [Fleeing(0), Hunting(3)]),
        (tuple[int, int], (1, 2), tuple[int, str, bool], "was tuple[i64, i64]", (1, "2", False)),
        (tuple[int, str], (1, "a"), tuple[ws.u8], "was tuple[i64, str]", (1,)),
    ],
)  # fmt: skip
def test_a_retype_is_refused_and_its_printed_migration_runs(save, old, value, new, words, expected):
    save.spawn(component("Box", value=old)(value))
    error = save.refusal(box := component("Box", value=new))
    assert (error.code, len(error.differences), words in error.differences[0]) == ("schema_changed", 1, True)
    save.accept(error)
    assert repr(save.rows(box)) == repr([box(expected)])


def test_the_printed_migration_fills_a_new_column_of_any_type(save):
    save.spawn(component("Box")())
    kinds = [kind for kind in samples.LEAVES | samples.NESTED if kind != ws.Ref[samples.Monster]]
    box = component("Box", **{f"c{at}": kind for at, kind in enumerate(kinds)})
    error = save.refusal(box)
    assert len(error.differences) == len(kinds)
    save.accept(error)
    assert len(save.rows(box)) == 1


def test_the_printed_migration_puts_any_default_in_place_of_none(save):
    columns = [(kind, v) for kind, values in (samples.LEAVES | samples.NESTED).items() for v in values]
    fields = {f"c{at}": column for at, column in enumerate(columns) if column[0] != ws.Ref[samples.Monster]}
    save.spawn(component("Box", **{name: (kind | None, None) for name, (kind, _) in fields.items()})())
    save.accept(save.refusal(box := component("Box", **fields)))
    assert repr(save.rows(box)) == repr([box()])


def test_a_rename_without_its_mark_is_not_guessed(save):
    save.spawn(component("Health", hp=int)(7))
    error = save.refusal(component("Health", current=(int, 1)))
    assert error.differences == ("column health.hp is no longer declared",)
    assert 'If hp is now current, mark that ws.RenamedFrom("hp")' in error.starter
    assert save.rows(component("Health", current=was(int, "hp")))[0].current == 7


def test_a_name_that_changes_only_in_case(save):
    save.spawn(component("Health", hp=int)(7))
    save.accept(save.refusal(health := component("Health", HP=(int, 1))))
    assert save.rows(health) == [health(1)]


def test_a_component_becomes_a_table(save):
    save.spawn(component("Score", points=int)(7))
    score = table("Score", {"primary_key": "player"}, player=was(ws.Entity, "entity_id"), points=int)
    error = save.refusal(score)
    assert error.differences == ("table score was a component and is now a table",)
    save.accept(error)
    assert save.rows(score) == [score(1, 7)]


def test_another_region_is_refused(save):
    save.spawn(box := component("Box")())
    error = save.refusal(type(box), region=3)
    assert (error.differences, error.starter) == (("region was 0 and is now 3",), None)


FIELDS = {"n": int, "x": float, "z": float, "friend": ws.Entity, "kind": str}


@pytest.mark.parametrize(
    ("options", "fields", "words"),
    [
        ({"unique": ["n"]}, {}, "box.n is unique, and entity 1 and entity 2 both have 5"),
        ({"indexes": ["x"]}, {}, "box.x of entity 2 is NaN"),
        ({"spatial": ("n", "z")}, {}, "box.z of entity 1 is 1e+30"),
        ({"spatial": ("n", "x")}, {}, "box.x of entity 2 is nan"),
        ({"requires": ["Tag"]}, {}, "box requires tag, which entity 2 lacks"),
        ({"forbids": ["Tag"]}, {}, "box forbids tag, and entity 1 has both"),
        ({}, {"friend": Annotated[ws.Entity, ws.OnDelete.CASCADE]}, "box.friend of entity 2 names entity 99"),
        ({}, {"kind": ws.Ref[samples.Monster]}, "box.kind of entity 2: monster has no key 'elf'"),
    ],
)
def test_a_new_constraint_is_checked_against_the_rows(save, tmp_path, options, fields, words):
    box, tag = component("Box", **FIELDS), component("Tag")
    with killed(save.data, module=save.module(box, tag)) as world, world.transaction() as tx:
        tx.spawn(box(5, 0.0, 1e30, 2, "ogre"), tag())
        tx.spawn(box(5, math.nan, 0.0, 99, "elf"))
    samples.write_static_data(tmp_path)
    error = save.refusal(component("Box", options, **FIELDS | fields), tag, samples.Monster, static_data=tmp_path)
    assert (error.code, words in error.message) == ("rows_do_not_fit", True)


def test_a_new_primary_key_is_checked_against_the_rows(save):
    with save.edit(pair := table("Pair", {"primary_key": ("a", "b")}, a=int, b=int)) as tx:
        tx.table(pair).insert(pair(1, 1))
        tx.table(pair).insert(pair(1, 2))
    assert save.refusal(table("Pair", {"primary_key": "a"}, a=int, b=int)).differences == ("pair has the row 1 twice",)
    assert len(save.rows(table("Pair", {"primary_key": "b"}, a=int, b=int))) == 2


def test_the_printed_migration_adds_a_required_component(save):
    save.spawn(component("Box")())
    weight = component("Weight", kilos=(float, 2.0))
    save.accept(save.refusal(box := component("Box", {"requires": [weight]}), weight))
    assert save.rows(weight, box) == [weight(2.0)]


@pytest.mark.parametrize(
    ("declarations", "words"),
    [
        (lambda: [component("Box", a=was(int, "a"))], "its own name"),
        (lambda: [component("Box", a=was(int, "c"), b=was(int, "c"))], "a is also marked"),
        (lambda: [component("Box", a=record("In", a=was(int, "c"), b=was(int, "c")))], "In In.b: a is also marked"),
        (lambda: [component("Box", a=Annotated[int, ws.RenamedFrom])], "needs the old name"),
        (lambda: [component("Box", a=was(int, 3))], "needs the old name"),
        (lambda: [component("Box", a=list[was(int, "b")])], "inside a nested type"),
        (lambda: [component("Box", {"renamed_from": "Box"})], "its own name"),
        (lambda: [component("Box", {"renamed_from": "_entities"})], "takes class or table names"),
        (lambda: [component(name, {"renamed_from": "Old"}) for name in "AB"], "A is also renamed"),
    ],
)
def test_a_wrong_mark_fails_at_load(declarations, words):
    with pytest.raises(ws.InvalidWorld, match=words):
        ws.Module(declarations())
