"""The realm as it is founded, and as it lives with nobody online."""

import pytest

import worldstore as ws
from schema.upkeep import GenerateEnemyCamps, GenerateRewards
from tests.bundled.sources import realm

FROM_TOWNS = """
    select m.challenge_rating, min(sqrt((p.x - t.x) ** 2 + (p.z - t.z) ** 2)) as feet
    from enemy_state e join herd_state h on h.entity_id = e.herd join monster m on m.key = h.monster
    join location_state p on p.entity_id = e.entity_id and p.space = 0, place t
    where t.archetype = 'srd:town' group by e.entity_id, m.challenge_rating
"""


@ws.on_event(GenerateRewards)
def mod(tx: ws.Transaction, event: GenerateRewards) -> None:
    tx.spawn("srd:wild-boar#tusker", at=(0, 0, 0), space=999)


@pytest.fixture(scope="module")
def world():
    """The tests that move its clock come last."""
    with ws.World.memory(realm(mod), clock=ws.ManualClock()) as world:
        yield world


def column(world, query):
    return world.sql(query).column(0).to_pylist()


def count(world, source):
    return column(world, f"select count(*) from {source}")[0]


def test_the_wild_has_every_monster_and_the_weak_are_commonest(world):
    kinds = world.sql("""
        select any_value(challenge_rating) as rating, count(*) as number
        from creature c join enemy_state e using (entity_id) join monster m on m.key = c.monster
        join herd_state h on h.entity_id = e.herd and h.monster = c.monster
        join location_state home on home.entity_id = e.herd
        where (home.space, home.x, home.z) not in (select (space, x, z) from place) group by m.key
    """).to_pylist()
    assert (len(kinds), sum(kind["number"] for kind in kinds)) == (334, 10_000)
    weak, strong = ([k["number"] for k in kinds if low <= k["rating"] < high] for low, high in ((0, 1), (10, 99)))
    assert sum(weak) / len(weak) > 10 * sum(strong) / len(strong)


def test_no_herd_is_near_a_town_and_the_dangerous_are_far(world):
    assert column(world, f"select min(feet) from ({FROM_TOWNS})")[0] > 400
    assert column(world, f"select min(feet) from ({FROM_TOWNS}) where challenge_rating >= 10")[0] > 2900


def test_each_row_of_the_atlas_is_spawned(world):
    assert count(world, "faction_state") == count(world, "charter") == 4
    assert count(world, "faction_relationship_state") == count(world, "standing")
    assert count(world, "npc_state join person using (name)") == count(world, "person")
    assert count(world, "npc_state join enemy_state using (entity_id)") == 0
    assert count(world, "faction_membership_state where role = 'leader'") == 4
    assert count(world, "location_description_state join place using (name)") == count(world, "place")
    assert count(world, "location_ownership_state where faction is not null") == count(
        world, "place where faction > ''"
    )
    spaces = column(world, "select space from place where archetype = 'srd:room'")
    assert len(set(spaces) - {0}) == len(spaces)


def test_each_exit_is_inside_its_place_and_each_room_has_a_way_in_and_out(world):
    assert count(world, "exit") == count(world, "passage")
    assert count(world, "passage e join place p on p.key = e.place where e.x ** 2 + e.z ** 2 >= radius ** 2") == 0
    ways = [(way["place"], way["destination"]) for way in world.sql("from passage").to_pylist()]
    for edges in (ways, [way[::-1] for way in ways]):
        reached = set(column(world, "select key from place where space = 0"))
        for _ in edges:
            reached |= {end for start, end in edges if start in reached}
        assert len(reached) == count(world, "place")


def test_boars_come_in_variants(world):
    variants = column(world, "select distinct variant from entities where archetype = 'srd:wild-boar'")
    assert {"piglet", "tusker", "common"} <= set(variants)


def test_founding_again_adds_nothing(world):
    before = [count(world, table) for table in ("entities", "exit", "events", "schedules")]
    world.call("found_realm")
    assert [count(world, table) for table in ("entities", "exit", "events", "schedules")] == before


def test_named_events_fill_up_camps_and_rewards_and_a_mod_hears_them(world):
    assert count(world, "location_state where space = 999") == 1
    for _ in range(5):
        with world.transaction() as tx:
            tx.emit(GenerateEnemyCamps())
            tx.emit(GenerateRewards())
    assert count(world, "location_state where space = 999") == 6
    assert count(world, "reward_state") == count(world, "place where treasure > 0")
    camps = column(world, "select entity_id from location_description_state where kind = 'camp'")
    assert len(camps) == 6
    with world.transaction() as tx:
        assert tx.get(tx.child(camps[0], "chief"), "enemy_state").herd == camps[0]
        assert tx.has(tx.child(camps[0], "chest"), "loot_state")


def test_creatures_die_and_people_take_note_within_a_minute(world):
    world.advance(60)
    assert count(world, "events where kind = 'died'") > 0
    assert count(world, "memory_state") > 0 and count(world, "relationship_state") > 0
    assert count(world, "schedules where failures > 0") == 0
    assert column(world, "select sum(len(npcs)) from location_population_state")[0] >= 20


def test_nothing_stirs_while_agents_are_off(world):
    agents = column(world, "select reducer from schedules")
    world.call("enable_agents", enabled=False)
    assert count(world, "schedules") == 0
    world.advance(3 * 86_400)
    tables = ("location_state", "npc_state", "herd_state", "expiry", "region", "location_population_state", "events")
    before = [world.sql(f"from {table}") for table in tables]
    for agent in agents:
        world.call(agent)
    assert [world.sql(f"from {table}") for table in tables] == before


def test_an_older_save_is_founded_around_its_monsters():
    module = realm()
    module.init_hooks.clear()
    with ws.World.memory(module) as world:
        dragon = world.call("spawn", monster="adult-red-dragon", x=10.0, z=10.0)
        world.call("found_realm")
        assert count(world, "npc_state") > 0
        assert column(world, f"select abs(x) + abs(z) from location_state where entity_id = {dragon}")[0] > 2000
