"""Moving, and each agent by itself."""

import contextlib
import math
import shutil
from datetime import timedelta

import pytest

import worldstore as ws
from reducers.chronicle import record_deed
from reducers.health import hurt
from reducers.travel import place_newcomer
from schema.events import Deed
from tests.bundled.sources import realm
from tests.bundled.stage import Stage, rejected

CLOCK = ws.ManualClock()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("life") / "data"


@pytest.fixture(scope="module")
def world(data):
    """Its agents are on, but only `step` has a schedule: `live` calls the others."""
    with ws.World.open(realm(history={"compact_seconds": 10**9}), data, clock=CLOCK, seed=1) as world:
        for schedule in world.sql("select id from schedules where reducer != 'step'").to_pylist():
            world.call("world.cancel_schedule", **schedule)
        yield world


@pytest.fixture
def outdoors(world):
    with contextlib.closing(Stage(world, 0)) as stage:
        yield stage


def live(world, seconds, *agents):
    for _ in range(seconds):
        CLOCK.advance(seconds=1)
        world.run_schedules()
        for agent in agents:
            world.call(agent)


def skip(world, agent, **span):
    CLOCK.advance(timedelta(**span))
    world.call(agent)


def where(stage, entity):
    place = stage.get(entity, "location_state")
    return round(place.x, 6), round(place.z, 6)


def named(world, key):
    return world.sql("select entity from founded where key = ?", [key]).to_pylist()[0]["entity"]


def status(stage, monster):
    return stage.get(monster, "enemy_state").status.name


def wound(world, victim, amount, attacker=None):
    with world.transaction() as tx:
        hurt(tx, victim, [(amount, None)], attacker)


def spawn(stage, archetype, x=0.0, z=0.0):
    return stage.world.call("world.spawn", archetype=archetype, at=[x, 0, z], space=stage.space)[0]


def state_of(world, entity):
    with world.transaction() as tx:
        return "live" if tx.exists(entity) else "archived" if tx.is_archived(entity) else "gone"


@pytest.mark.slow
def test_a_walker_covers_thirty_feet_in_a_round_and_stops_there(world, stage):
    ann = stage.player()
    assert ann.call("move", x=24.0, z=32.0) == 40
    assert where(stage, ann.entity) == (0, 0)
    world.advance(6)
    assert where(stage, ann.entity) == (18, 24)
    world.advance(3)
    assert where(stage, ann.entity) == (24, 32) and not stage.get(ann.entity, "mobile_entity_state").is_walking


def test_a_stall_teleports_nobody(world, stage):
    ann = stage.player()
    ann.call("move", x=1000.0, z=0.0)
    CLOCK.advance(hours=1)
    world.run_schedules()
    assert 0 < where(stage, ann.entity)[0] < 10


@pytest.mark.parametrize("x", [6145.0, -1e308, math.inf, math.nan])
def test_nobody_walks_off_the_map(stage, x):
    with rejected("out_of_bounds"):
        stage.player().call("move", x=x, z=0.0)


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"condition_state": {"conditions": [{"condition": "grappled"}]}}, "held"),
        ({"condition_state": {"conditions": [{"condition": "restrained"}]}}, "held"),
        ({"condition_state": {"conditions": [{"condition": "stunned"}]}}, "incapacitated"),
        ({"health_state": {"current": 0, "life": "dead"}}, "incapacitated"),
    ],
)
def test_the_hindered_stop_and_cannot_start(world, stage, patch, code):
    ann = stage.player()
    ann.call("move", x=100.0, z=0.0)
    stage.patch(ann.entity, **patch)
    live(world, 1)
    assert where(stage, ann.entity) == (0, 0)
    with rejected(code):
        ann.call("move", x=100.0, z=0.0)


def test_the_dead_and_the_away_do_not_walk(world, stage):
    ann, wolf = stage.player(), stage.monster("wolf")
    ann.call("move", x=100.0, z=0.0)
    stage.patch(wolf, mobile_entity_state={"destination_x": 100, "is_walking": True})
    wound(world, wolf, 99)
    stage.close()
    live(world, 2)
    assert where(stage, ann.entity) == where(stage, wolf) == (0, 0)
    with rejected("away"):
        world.as_caller(ann.identity).call("move", x=1.0, z=0.0)
    with rejected("no_character"):
        world.call("travel", exit="inn")


def test_an_exit_within_reach_leads_into_a_room_with_walls(world, outdoors):
    ann, inn, town = outdoors.player(), named(world, "alderford-inn"), named(world, "alderford")
    with world.transaction() as tx:
        place_newcomer(tx, ann.entity)
    for name in ("inn", "out", "", "x" * 100_000):
        with rejected("no_such_exit"):
            ann.call("travel", exit=name)
    ann.call("move", x=20.0, z=10.0)
    live(world, 5)
    assert ann.call("travel", exit="inn") == inn
    assert outdoors.get(inn, "location_population_state").players == [ann.entity]
    assert outdoors.get(town, "location_population_state").players == []
    with rejected("too_soon"):
        ann.call("travel", exit="out")
    with rejected("out_of_bounds"):
        ann.call("move", x=26.0, z=0.0)
    live(world, 1)
    assert ann.call("travel", exit="out") == town
    assert where(outdoors, ann.entity) == (20, 10)
    deeds = world.sql("select text from memory_state where character = ? order by id", [ann.entity])["text"].to_pylist()
    assert deeds == [f"Hero {ann.entity} arrived at {name}." for name in ("The Wet Boot", "Alderford")]


def test_a_crash_leaves_players_in_the_room_that_they_had_reached(world, data, outdoors):
    stayed = outdoors.player(20, 10)
    with contextlib.closing(Stage(world, 0)) as briefly:
        left = briefly.player(-350, -450)
        world.checkpoint()
        left.call("travel", exit="barrow")
    stayed.call("travel", exit="inn")
    crashed = shutil.copytree(data, data.with_name("crashed"), ignore=shutil.ignore_patterns("lock"))
    with ws.World.open(realm(), crashed, clock=CLOCK) as reopened:
        places = [reopened.get(player.entity, "location_state") for player in (stayed, left)]
    assert [(place.space, place.x, place.z) for place in places] == [(1, 0, -20), (10, 0, 20)]


def test_the_census_follows_a_player_who_walks_into_town(world, outdoors):
    ann, town = outdoors.player(153, 0, whereabouts_state={}), named(world, "alderford")
    world.call("take_census")
    assert outdoors.get(town, "location_population_state").players == []
    ann.call("move", x=140.0, z=0.0)
    live(world, 2, "take_census")
    assert outdoors.get(town, "location_population_state").players == [ann.entity]
    assert len(world.sql("from memory_state where character = ? and deed = 'arrived'", [ann.entity])) == 1


def test_a_monster_wakes_investigates_fights_retreats_goes_home_and_sleeps(world, stage):
    ann, orc = stage.player(100, health_state={"current": 999, "maximum": 999}), stage.monster("orc")
    seen = [status(stage, orc)]

    def watch(seconds):
        for _ in range(seconds):
            live(world, 1, "run_herds")
            seen.extend({status(stage, orc)} - {seen[-1]})

    watch(1)
    stage.patch(ann.entity, location_state={"x": 45})
    watch(40)
    assert stage.get(ann.entity, "health_state").current < 999
    assert len(world.sql("from memory_state where character = ? and deed = 'attacked'", [ann.entity])) <= 40 / 6
    wound(world, orc, 12, ann.entity)
    watch(2)
    stage.close()
    watch(20)
    assert seen[:6] == ["inactive", "idle", "investigating", "fighting", "retreating", "returning_to_idle"]
    assert seen[-1] == "inactive" and math.hypot(*where(stage, orc)) <= 15
    assert stage.get(orc, "health_state").current == 15 and stage.get(orc, "enemy_state").herd is None


def test_a_monster_cannot_be_worn_down_from_beyond_its_leash(world, stage):
    ann, ogre = stage.player(185), stage.monster("ogre")
    wound(world, ogre, 20, ann.entity)
    stage.patch(ogre, location_state={"x": 151})
    live(world, 1, "run_herds")
    assert (status(stage, ogre), stage.get(ogre, "health_state").current) == ("returning_to_idle", 59)


def test_a_harmless_monster_runs(world, stage):
    stage.player(20)
    deer = stage.monster("deer")
    live(world, 3, "run_herds")
    assert status(stage, deer) == "evasive" and where(stage, deer)[0] < -10


def test_a_herd_answers_a_wound_together_and_replaces_its_dead(world, stage):
    with world.transaction() as tx:
        herd = tx.spawn("srd:herd", ws.patch("herd_state", monster="wolf"), at=(0, 0, 0), space=stage.space)
    ann, wolves = stage.player(300), [stage.monster("wolf") for _ in range(3)]
    for wolf in wolves:
        stage.patch(wolf, enemy_state={"herd": herd})
    wound(world, wolves[0], 99, ann.entity)
    assert [status(stage, wolf) for wolf in wolves] == ["inactive", "fighting", "fighting"]
    live(world, 28, "run_herds")
    assert status(stage, wolves[1]) == "returning_to_idle"
    for minutes, members in ((25, 2), (5, 3), (60, 3)):
        skip(world, "refill_herds", minutes=minutes)
        assert len(world.sql("from enemy_state where herd = ?", [herd])) == members


def test_guards_fight_what_attacks_and_villagers_run(world, stage):
    ann = stage.player(health_state={"current": 999, "maximum": 999})
    villager, captain = spawn(stage, "srd:villager", 4), spawn(stage, "srd:watch-captain", -10)
    with world.transaction() as tx:
        record_deed(tx, Deed.attacked, ann.entity, villager)
    live(world, 20, "run_npcs")
    assert where(stage, villager)[0] > 50 and stage.get(captain, "npc_state").foe == ann.entity
    assert stage.get(ann.entity, "health_state").current < 999


def test_a_merchant_goes_round_the_towns_and_remembers_them(world, outdoors):
    merchant = named(world, "corvin-pell")
    outdoors.patch(merchant, mobile_entity_state={"speed": 100_000})
    towns = {named(world, key) for key in ("alderford", "stonewick", "reedmere")}
    for _ in range(300):
        outdoors.patch(merchant, npc_state={"next_action_at": "2000-01-01T00:00:00Z"})
        live(world, 1, "run_npcs")
        if set(outdoors.get(merchant, "npc_state").previous_locations) == towns:
            break
    else:
        pytest.fail("He never got round.")
    assert len(world.sql("from memory_state where character = $1 and actor = $1 and deed = 'arrived'", [merchant])) >= 2


def test_a_pet_is_bought_once_and_follows_through_doors(world, outdoors):
    ann, keeper = outdoors.player(0, 10, inventory_state={"copper": 199}), spawn(outdoors, "srd:kennel-keeper", -15, 10)
    with rejected("invalid_target"):
        ann.call("buy_pet", keeper=ann.entity)
    with rejected("out_of_reach"):
        ann.call("buy_pet", keeper=2**63)
    with rejected("not_enough"):
        ann.call("buy_pet", keeper=keeper)
    outdoors.patch(ann.entity, inventory_state={"copper": 400})
    pet = ann.call("buy_pet", keeper=keeper)
    with rejected("has_pet"):
        ann.call("buy_pet", keeper=keeper)
    ann.call("move", x=20.0, z=10.0)
    live(world, 6, "run_pets")
    assert math.dist(where(outdoors, pet), (20, 10)) <= 10
    ann.call("travel", exit="inn")
    assert outdoors.get(pet, "location_state").space == 1
    wound(world, pet, 99)
    assert outdoors.get(pet, "pet_state").master is None


def test_corpses_and_dropped_items_expire_but_a_player_never_does(world, stage):
    ann = stage.player(inventory_state={"items": [{"item": "torch", "quantity": 2}]})
    pile, wolf, miller = ann.call("drop", item="torch"), stage.monster("wolf"), named(world, "wyn-the-miller")
    for victim in (wolf, miller, ann.entity):
        wound(world, victim, 99)
    for span, expected in [
        ({"minutes": 29}, ["live", "live"]),
        ({"minutes": 1}, ["archived", "live"]),
        ({"days": 1}, ["archived", "gone"]),
        ({"days": 2}, ["gone", "gone"]),
    ]:
        skip(world, "clear_expired", **span)
        assert [state_of(world, each) for each in (wolf, pile, ann.entity)] == [*expected, "live"]
    assert stage.get(named(world, "wyn-the-miller"), "health_state").current == 4
    for days, remains in ((0, 1), (4, 0)):
        skip(world, "clear_expired", days=days)
        assert len(world.sql("from entities where archetype = 'srd:remains'")) == remains


def test_a_forgotten_region_is_archived_and_comes_back_without_its_corpses(world, outdoors):
    corner = "from location_state where space = 0 and x < -5120 and z < -5120"
    corpse = outdoors.monster("wolf", -5500, -5500)
    wound(world, corpse, 99)
    before = set(world.sql(corner)["entity_id"].to_pylist())
    skip(world, "clear_expired", days=1)
    world.call("archive_regions")
    assert len(before) > 10 and len(world.sql(corner)) == 0
    outdoors.player(-4500, -5600)
    world.call("visit_regions")
    assert set(world.sql(corner)["entity_id"].to_pylist()) == before - {corpse}


@pytest.mark.slow
def test_near_the_memory_ceiling_the_wild_is_archived_early(world):
    (size,) = world.sql("select sum(bytes)::bigint from table_memory").column(0).to_pylist()
    with ws.World.memory(realm(limits={"memory_bytes": int(size * 1.1)}), clock=ws.ManualClock()) as tight:
        tight.call("world.spawn", archetype="srd:rat", count=1000)
        tight.call("take_census")
        assert len(tight.sql("from region where visited_at is null")) > 0
        assert len(tight.sql("from npc_state")) == len(tight.sql("from person"))
