from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

import worldstore as ws
from tests.archetypes.zoo import Anim, Health, Label, Model, Position, column, spawn
from worldstore.engine.variants import _mix


def holds(zoo, when, *more, **options):
    zoo.define("boar", f'components: {{"position": ()}}, variants: [(id: "yes", when: {when}), (id: "no")]')
    world = zoo.memory(*more)
    with world.transaction() as tx:
        chosen = {tx.variant(e) for e in (tx.spawn("game:boar", **options), *tx.spawn_many("game:boar", 2, **options))}
    (variant,) = chosen
    return variant == "yes"


@pytest.mark.parametrize(
    ("when", "options", "expected"),
    [
        ("Chance(1)", {}, True),
        ("Some(Chance(0.0))", {}, False),
        ("All([Chance(1), Not(Chance(0))])", {}, True),
        ("All(Chance(1), Chance(0))", {}, False),
        ("Any(Chance(0), Chance(1))", {}, True),
        ("Any([])", {}, False),
        ("Above(5)", {"at": (0, 6, 0)}, True),
        ("Above(y: 5)", {"at": (9, 5, 9)}, False),
        ("Below(5)", {}, False),
        ("InBox((0, 0, 0), (1, 1, 1))", {"at": (1, 1, 0)}, True),
        ("InBox((0, 0, 0), (1, 1, 1))", {"at": (1, 2, 0)}, False),
        ("InBox(low: (0, 0), high: (1, 1))", {"at": (1, 2, 0)}, True),
        ("Within(center: (0, 0, 0), radius: 5)", {"at": (3, 0, 4)}, True),
        ("Within((0, 0, 0), 5)", {"at": (3, 1, 4)}, False),
        ("Within((0, 0), 5)", {}, False),
        ("InSpace(2)", {"space": 2}, True),
        ('Biome("forest", "swamp")', {"facts": {"biome": "swamp"}}, True),
        ('Biome("forest")', {}, False),
        ('Fact("raining", true)', {"facts": {"raining": True}}, True),
        ("Light(max: 7)", {"facts": {"light": 7}}, True),
        ("Light(max: 7)", {"facts": {"light": "dim"}}, False),
        ('FactBetween("depth", 1, 3)', {"facts": {"depth": 4}}, False),
    ],
)
def test_conditions(zoo, when, options, expected):
    assert holds(zoo, when, **options) == expected


@ws.fact
def biome(spawn):
    return "forest" if spawn.at[0] > 0 else "plain"


@ws.condition
def far_east(spawn, beyond: float = 100.0):
    return spawn.at[0] > beyond


@ws.condition
def lonely(spawn):
    return not spawn.tx.within(Position, spawn.at, 10)


def test_the_world_supplies_facts_unless_the_spawner_does(zoo):
    assert holds(zoo, 'Biome("forest")', biome, at=(1, 0, 0))
    assert not holds(zoo, 'Biome("forest")', biome, at=(-1, 0, 0))
    assert not holds(zoo, 'Biome("forest")', biome, at=(1, 0, 0), facts={"biome": "desert"})


def test_registered_conditions_take_checked_arguments(zoo):
    assert holds(zoo, "FarEast(beyond: 3)", far_east, at=(4, 0, 0))
    assert not holds(zoo, "far_east", far_east, at=(4, 0, 0))
    with pytest.raises(ws.InvalidWorld, match="beyond"):
        holds(zoo, "FarEast(beyon: 3)", far_east)


def test_a_condition_cannot_spawn(zoo):
    @ws.condition
    def greedy(spawn):
        return spawn.tx.spawn()

    with pytest.raises(ws.UsageError, match="only read"):
        holds(zoo, "Greedy", greedy)


def test_priority_then_written_order(zoo):
    variants = [("low", 1), ("first", 5), ("second", 5)]
    listed = ", ".join(f'(id: "{id}", when: Chance(1), priority: {priority})' for id, priority in variants)
    zoo.define("boar", f'variants: [(id: "fallback"), {listed}]')
    world = zoo.memory()
    assert [world.entity(spawn(world, name))["variant"] for name in ("game:boar", "game:boar#low")] == ["first", "low"]
    with pytest.raises(ws.NotFound, match="'second'"):
        spawn(world, "game:boar#secnd")


CHANCES = 'variants: [(id: "a", when: Chance(0.2)), (id: "b", when: All(Chance(0.5), Chance(0.5))), (id: "c")]'


def test_chances_are_fair_and_independent(zoo):
    zoo.define("boar", CHANCES)
    world = zoo.memory()
    world.call("world.spawn", archetype="game:boar", count=40_000)
    shares = {name: count / 40_000 for name, count in Counter(column(world, "select variant from entities")).items()}
    assert shares == pytest.approx({"a": 0.2, "b": 0.2, "c": 0.6}, abs=0.01)


def test_the_choice_follows_seed_entity_and_transaction_but_not_the_clock(zoo):
    zoo.define("boar", CHANCES)

    def choices(seed=1, year=2000, earlier=0):
        world = ws.World.memory(
            zoo.module(seed=seed), clock=ws.ManualClock(datetime(year, 1, 1, tzinfo=UTC)), seed=year
        )
        marker = spawn(world, Health())
        for n in range(earlier):
            world.call("world.patch", entity=marker, patch={"health": {"current": n + 5}})
        world.call("world.spawn", archetype="game:boar", count=60)
        return column(world, "select variant from entities order by entity_id")

    assert choices() == choices(year=2050)
    assert choices() != choices(seed=2)
    assert choices() != choices(earlier=1)


def test_the_mixer_is_splitmix64():
    assert _mix(0) == int(_mix(np.zeros(1, np.uint64))[0]) == 0xE220A8397B1DCDAF


@ws.on_add(Label)
def leave_a_mark(tx, entity):
    tx.spawn(Health(entity % 10_000))


@pytest.mark.parametrize("count", [5, 400])
@pytest.mark.parametrize(
    ("when", "more"),
    [
        ("Any(Chance(0.3), Above(40))", ""),
        ('All(Biome("forest"), FarEast(10), Light(min: 3))', ""),
        ("Lonely", ""),
        ("Chance(0.5)", 'children: {"cub": (archetype: "game:cub", offset: (1, 0, 0))}'),
        ("Chance(0.5)", 'parent: "game:marked"'),
    ],
)
def test_spawn_many_gives_exactly_what_single_spawns_do(zoo, count, when, more):
    zoo.define("cub", f'components: {{"position": (), "anim": ()}}, {CHANCES}')
    zoo.define("marked", 'components: {"label": ()}')
    big = '{"model": (asset: "big"), "health": (maximum: 9), "brain": (route: [(1, 2)])}'
    variants = f'variants: [(id: "big", when: {when}, patch: {big}), (id: "rare", when: Chance(0.3)), (id: "small")]'
    zoo.define("boar", f'components: {{"position": (), "model": (), "anim": (), "health": ()}}, {variants}, {more}')
    random = np.random.default_rng(1)
    at, yaw, light = random.uniform(-50, 50, (count, 3)), random.random(count), random.integers(0, 9, count)
    one, many = (zoo.memory(biome, far_east, lonely, leave_a_mark, region=200) for _ in range(2))
    options = {"scale": 2, "space": 3, "owner": "ab" * 32}
    with one.transaction() as tx:
        singles = [
            tx.spawn(
                "game:boar",
                ws.patch(Health, current=light[n]),
                at=at[n],
                yaw=yaw[n],
                facts={"light": light[n]},
                **options,
            )
            for n in range(count)
        ]
    with many.transaction() as tx:
        ids = tx.spawn_many(
            "game:boar", count, ws.patch(Health, current=light), at=at, yaw=yaw, facts={"light": light}, **options
        )
    assert ids.tolist() == singles
    for table in ("entities", "entity_parents", "position", "model", "anim", "health", "brain", "label"):
        query = f'from "{table}" order by entity_id'
        assert many.sql(query).to_pylist() == one.sql(query).to_pylist()
    with one.transaction() as a, many.transaction() as b:
        assert [a.record(e) for e in singles] == [b.record(e) for e in singles]
        assert count < 100 or len({a.variant(e) for e in singles}) == 3 or when == "Lonely"


def test_layers_the_later_winning(zoo):
    zoo.define("boar", 'components: {"position": (y: 1, z: 1), "model": (asset: "boar", yaw: 1, scale: 3), "anim": ()}')
    world = zoo.memory()
    with world.transaction() as tx:
        plain = tx.spawn("game:boar")
        bound = tx.spawn("game:boar", at=(5, 6, 7), yaw=2, space=4)
        parts = [ws.patch(Position, y=60), ws.patch(Model, yaw=9, asset="patch")]
        later = {"relations": [ws.patch(Model, asset="relation", scale=8)], "extras": [ws.patch(Model, asset="extra")]}
        patched = tx.spawn("game:boar", *parts, at=(5, 6, 7), yaw=2, **later)
        rows = [(tx.get(e, Position), tx.get(e, Model)) for e in (plain, bound, patched)]
        assert len({tx.get(e, Anim).seed for e in (plain, bound, patched)}) == 3
    assert rows == [
        (Position(0, 1, 1), Model("boar", 1, 3)),
        (Position(5, 6, 7, 4), Model("boar", 2, 3)),
        (Position(5, 60, 7), Model("extra", 9, 8)),
    ]


@pytest.mark.parametrize("name", ["_entities", "entities", "entity_parents", "_owners"])
def test_no_file_or_patch_can_name_the_bookkeeping(zoo, name):
    with pytest.raises(ws.NotFound):
        zoo.memory().call("world.spawn", patch={name: {}})
    zoo.define("boar", f'components: {{"{name}": ()}}')
    assert [found.code for found in zoo.problems()] == ["unknown_component"]
