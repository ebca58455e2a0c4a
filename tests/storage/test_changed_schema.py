"""The world's code changes between two runs."""

import enum
from typing import Annotated

import pytest

import worldstore as ws
from tests.declare.building import declare
from tests.storage.bank import killed, refusal

Mood = enum.Enum("Mood", "CALM ANGRY")
FIELDS = {"current": ws.i32, "mood": Mood}


def health(fields=FIELDS, defaults=None, **options):
    return declare("Health", ws.Component, fields, defaults, **options)


@pytest.fixture
def data(tmp_path):
    with killed(tmp_path, module=ws.Module(first := health())) as world, world.transaction() as tx:
        tx.spawn(first(7, Mood.ANGRY))
    return tmp_path


@pytest.mark.parametrize(
    ("declarations", "words"),
    [
        ([], "table health is no longer declared"),
        ([health(), declare("Armor", ws.Component, {})], "table armor is new"),
        ([health(FIELDS | {"most": int})], "column health.most is new"),
        ([health({"mood": Mood})], "column health.current is no longer declared"),
        ([health({"mood": Mood, "current": ws.i32})], "column health.* are in another order"),
        ([health(FIELDS | {"current": ws.u8})], "column health.current had type 'i32' and now has 'u8'"),
        ([health(FIELDS | {"mood": enum.Enum("Mood", "CALM")})], "column health.mood had type"),
        ([health(FIELDS | {"current": Annotated[ws.i32, ws.Unique]})], "table health had unique []"),
        ([health(durability="checkpoint")], "had durability 'log' and now has 'checkpoint'"),
        ([declare("Health", ws.Table, FIELDS, primary_key="current")], "had kind 'component'"),
    ],
)
def test_a_changed_schema_is_refused_with_what_differs(data, declarations, words):
    assert words in refusal(data, ws.SchemaChanged, ws.Module(declarations)).message


def test_another_region_is_refused(data):
    assert "region was 0 and is now 3" in refusal(data, ws.SchemaChanged, ws.Module(health(), region=3)).message


def test_what_is_not_stored_may_change(data):
    @ws.reducer
    def rest(tx) -> None:
        tx.patch(1, "health", current=9)

    reordered = enum.Enum("Temper", "ANGRY CALM")
    changed = health(FIELDS | {"mood": reordered}, {"mood": reordered.CALM}, public=True, key="mod:health")
    module = ws.Module(changed, rest, declare("Rested", ws.Event, {}), name="renamed", namespace="mod")
    with killed(data, module=module) as world:
        assert world.get(1, changed) == changed(7, reordered.ANGRY)
        world.call(rest)
        assert world.get(1, changed).current == 9
