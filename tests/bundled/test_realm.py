"""The bundled world, through the public API."""

import importlib
import math
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import worldstore as ws

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def world():
    """One world for all the tests, each of which changes only what it spawns."""
    with ws.World.memory(ROOT, clock=ws.ManualClock()) as world:
        yield world


@pytest.fixture(scope="module")
def schema(world):
    """The classes of the folder that was just loaded. Another test's world may have been `schema` before."""
    return SimpleNamespace(**vars(importlib.import_module("schema.creatures")))


@pytest.fixture(scope="module", autouse=True)
def first_creatures(world, schema):
    with world.transaction() as tx:
        return list(tx.query(schema.Creature, schema.Position, schema.Health, schema.Brain))


@pytest.fixture
def goblin(world):
    return world.call("spawn", monster="goblin", x=3.0, z=-4.0)


def rejection(world, reducer, **arguments):
    with pytest.raises(ws.Rejected) as caught:
        world.call(reducer, **arguments)
    return caught.value.code


def test_a_new_world_has_every_monster_and_the_weak_are_commonest(world, schema, first_creatures):
    counts = Counter(creature.monster for _, creature, *_ in first_creatures)
    with world.transaction() as tx:
        monsters = {monster.key: monster for monster in tx.table(schema.Monster)}
    assert counts.total() == 10_000
    assert counts.keys() == monsters.keys() and len(monsters) == 334
    weak = [counts[key] for key, monster in monsters.items() if monster.challenge_rating < 1]
    strong = [counts[key] for key, monster in monsters.items() if monster.challenge_rating >= 10]
    assert sum(weak) / len(weak) > 5 * sum(strong) / len(strong)
    for _, creature, _, health, _ in first_creatures:
        assert health.current == health.maximum == monsters[creature.monster].hit_points


def test_the_first_monsters_cover_the_map(first_creatures):
    points = [position for _, _, position, *_ in first_creatures]
    assert {point.y for point in points} == {0}
    squares = {(point.x // 200, point.z // 200) for point in points}
    assert squares == {(x, z) for x in range(-5, 5) for z in range(-5, 5)}


def test_spawn_places_the_archetype(world, schema, goblin):
    assert world.get(goblin, schema.Position) == schema.Position(3, 0, -4)
    assert world.get(goblin, schema.Health) == schema.Health(7, 7)
    assert world.get(goblin, schema.Creature).monster == "goblin"


def test_an_unknown_monster_names_the_nearest(world):
    with pytest.raises(ws.InvalidArguments, match="Did you mean 'goblin'"):
        world.call("spawn", monster="gobblin")


def test_a_creature_is_found_where_it_moved(world, schema, goblin):
    world.call("move", entity=goblin, x=5000, y=2, z=5000)
    with pytest.raises(ws.InvalidArguments):
        world.call("move", entity=goblin, x=math.nan, y=0, z=0)
    with world.transaction() as tx:
        assert list(tx.within(schema.Position, (5000, 2, 5000), 1)) == [goblin]


def test_damage_and_healing_stay_within_the_maximum(world, schema, goblin):
    assert world.call("damage", target=goblin, amount=5) == 2
    assert world.call("heal", target=goblin, amount=1) == 3
    assert world.call("heal", target=goblin, amount=2**62) == 7
    assert world.get(goblin, schema.Health) == schema.Health(7, 7)


@pytest.mark.parametrize("reducer", ["damage", "heal"])
def test_a_negative_amount_is_rejected(world, schema, goblin, reducer):
    assert rejection(world, reducer, target=goblin, amount=-1) == "negative_amount"
    assert world.get(goblin, schema.Health).current == 7


def test_the_dead_are_not_hurt_healed_or_moved(world, goblin):
    assert world.call("damage", target=goblin, amount=100) == 0
    assert rejection(world, "damage", target=goblin, amount=1) == "already_dead"
    assert rejection(world, "heal", target=goblin, amount=1) == "already_dead"
    assert rejection(world, "move", entity=goblin, x=0, y=0, z=0) == "already_dead"


def test_only_the_killing_blow_emits_died(schema):
    deaths = []

    @ws.on_event(schema.Died)
    def note(tx, event):
        deaths.append(event.victim)

    modules = [importlib.import_module(name) for name in ("schema.rules", "schema.creatures", "reducers.combat")]
    with ws.World.memory(ws.Module(modules, note, static_data=ROOT / "static_data")) as world:
        with world.transaction() as tx:
            goblin = tx.spawn("srd:goblin")
        world.call("damage", target=goblin, amount=6)
        assert deaths == []
        world.call("damage", target=goblin, amount=1)
        assert deaths == [goblin]
