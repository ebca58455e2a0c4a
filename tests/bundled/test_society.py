"""Factions, and what deeds do to memories, relationships and reputation."""

import importlib
from datetime import timedelta

from tests.bundled.stage import rejected


def make(stage, **components):
    (entity,) = stage.world.call("world.spawn", patch=components)
    return entity


def faction(stage, name):
    return make(stage, faction_state={"name": f"{name} of {stage.space}"})


def hall(stage, owner=None):
    with stage.world.transaction() as tx:
        return tx.spawn("srd:room", *owned_by(owner), at=(0, 0, 0), space=stage.space)


def owned_by(owner):
    locations = importlib.import_module("schema.locations")
    return [locations.LocationDescriptionState("the hall", radius=50), locations.LocationOwnershipState(owner)]


def put(stage, table, *cells):
    row = getattr(importlib.import_module("schema.society"), table)
    with stage.world.transaction() as tx:
        tx.table(row).upsert(row(*cells))


def do(stage, deed, actor, target, times=1):
    record, deeds = importlib.import_module("reducers.chronicle").record_deed, importlib.import_module("schema.events")
    with stage.world.transaction() as tx:
        for _ in range(times):
            record(tx, deeds.Deed[deed], actor, target)


def rows(stage, query, *params):
    return [tuple(row.values()) for row in stage.world.sql(query, list(params)).to_pylist()]


def feelings(stage, other):
    return rows(stage, "select character, bond, affinity from relationship_state where other = ? order by 1", other)


def reputation(stage, character):
    return dict(rows(stage, "select faction, score from reputation_state where character = ?", character))


def run_agent(stage, name):
    calls = [("enable_agents", {"enabled": True}), (name, {}), ("enable_agents", {"enabled": False})]
    stage.world.call_many(calls, atomic=True)


def wait_a_round(stage, *players):
    for player in players:
        stage.patch(player.entity, turn_state=None)


def test_joining_needs_the_faction_near_a_fair_name_and_no_rival(stage):
    ann, member = stage.player(), stage.player(x=31)
    guild, rivals = faction(stage, "Guild"), faction(stage, "Rivals")
    put(stage, "FactionMembershipState", member.entity, guild)
    with rejected("out_of_reach"):
        ann.call("join_faction", faction=guild)
    stage.patch(member.entity, location_state={"x": 30})
    put(stage, "ReputationState", ann.entity, guild, -10)
    with rejected("bad_reputation"):
        ann.call("join_faction", faction=guild)
    put(stage, "ReputationState", ann.entity, guild, -9)
    ann.call("join_faction", faction=guild)
    with rejected("already_member"):
        ann.call("join_faction", faction=guild)

    hall(stage, rivals)
    put(stage, "FactionRelationshipState", guild, rivals, -50)
    wait_a_round(stage, ann)
    with rejected("rival_faction"):
        ann.call("join_faction", faction=rivals)
    ann.call("leave_faction", faction=guild)
    ann.call("join_faction", faction=rivals)
    assert rows(stage, "select faction from faction_membership_state where character = ?", ann.entity) == [(rivals,)]
    for reducer, code in (("leave_faction", "not_member"), ("join_faction", "missing_component")):
        with rejected(code):
            ann.call(reducer, faction=ann.entity)


def test_a_location_is_claimed_from_inside_once_nobody_defends_it(stage):
    ann, guard, rat = stage.player(x=51), stage.player(x=-50), stage.monster("rat", x=10)
    ours, theirs = faction(stage, "Ours"), faction(stage, "Theirs")
    claim = {"location": hall(stage, theirs), "faction": ours}
    put(stage, "FactionMembershipState", guard.entity, theirs)
    for code, remedy in (
        ("not_member", lambda: put(stage, "FactionMembershipState", ann.entity, ours)),
        ("out_of_reach", lambda: stage.patch(ann.entity, location_state={"x": 50})),
        ("defended", lambda: stage.patch(rat, health_state={"current": 0, "life": "dead"})),
        ("defended", lambda: stage.patch(guard.entity, location_state={"x": -51})),
    ):
        with rejected(code):
            ann.call("claim_location", **claim)
        remedy()
    ann.call("claim_location", **claim)
    assert stage.get(claim["location"], "location_ownership_state").faction == ours
    assert reputation(stage, ann.entity) == {ours: 10, theirs: -20}
    assert rows(stage, "select other, standing from faction_relationship_state where faction = ?", theirs) == [
        (ours, -40)
    ]
    (event,) = stage.world.events(tag=f"location:{claim['location']}")["events"]
    assert event["payload"]["text"] == f"Hero {ann.entity} claimed the hall."
    with rejected("already_owned"):
        ann.call("claim_location", **claim)


def test_friends_cannot_take_a_place_from_each_other_in_turn(stage, clock):
    ann, bob, location = stage.player(), stage.player(x=51), hall(stage)
    ours, theirs = faction(stage, "Ours"), faction(stage, "Theirs")
    put(stage, "FactionMembershipState", ann.entity, ours)
    put(stage, "FactionMembershipState", bob.entity, theirs)
    ann.call("claim_location", location=location, faction=ours)
    stage.patch(ann.entity, location_state={"x": 51})
    stage.patch(bob.entity, location_state={"x": 0})
    with rejected("newly_claimed"):
        bob.call("claim_location", location=location, faction=theirs)
    clock.advance(timedelta(days=1))
    bob.call("claim_location", location=location, faction=theirs)


def test_a_deed_reaches_those_who_saw_it_and_each_memory_only_its_owner(stage):
    ann, bob, near, far, blind = (stage.player(x=x) for x in (0, 5, 60, 61, 10))
    stage.patch(blind.entity, condition_state={"conditions": [{"condition": "blinded"}]})
    put(stage, "FactionMembershipState", bob.entity, guild := faction(stage, "Guild"))
    do(stage, "attacked", ann.entity, bob.entity, times=2)
    assert feelings(stage, ann.entity) == [(bob.entity, "enemy", -40), (near.entity, "acquaintance", -20)]
    assert reputation(stage, ann.entity) == {guild: -20}
    seen = [
        each.sql("select character from memory_state").column(0).to_pylist() for each in (ann, bob, near, far, blind)
    ]
    assert seen == [[ann.entity] * 2, [bob.entity] * 2, [near.entity] * 2, [], []]


def test_a_killing_that_nobody_sees_costs_no_reputation(stage):
    ann, bob = stage.player(), stage.player(health_state={"current": 0, "life": "dead"})
    put(stage, "FactionMembershipState", bob.entity, guild := faction(stage, "Guild"))
    do(stage, "killed", ann.entity, bob.entity)
    assert reputation(stage, ann.entity) == {}
    stage.player()
    do(stage, "killed", ann.entity, bob.entity)
    assert reputation(stage, ann.entity) == {guild: -40}


def test_slaying_a_monster_pleases_the_owners_of_the_place(stage):
    ann, bob = stage.player(), stage.player()
    hall(stage, guild := faction(stage, "Guild"))
    do(stage, "killed", ann.entity, stage.monster("rat"))
    assert (reputation(stage, ann.entity), feelings(stage, ann.entity)) == (
        {guild: 2},
        [(bob.entity, "acquaintance", 2)],
    )


def test_gifts_make_a_debtor_but_no_ally(stage):
    ann, bob = stage.player(), stage.player()
    do(stage, "gave", ann.entity, bob.entity, times=30)
    assert feelings(stage, ann.entity) == [(bob.entity, "debtor", 20)]
    do(stage, "healed", ann.entity, bob.entity)
    do(stage, "gave", ann.entity, bob.entity)
    assert feelings(stage, ann.entity) == [(bob.entity, "ally", 30)]


def test_gifts_and_trades_buy_no_pardon(stage):
    ann, bob = stage.player(), stage.player()
    put(stage, "FactionMembershipState", bob.entity, guild := faction(stage, "Guild"))
    for deed in ("attacked", "gave", "traded"):
        do(stage, deed, ann.entity, bob.entity)
    assert feelings(stage, ann.entity) == [(bob.entity, "acquaintance", -20)]
    assert reputation(stage, ann.entity) == {guild: -10}


def test_weak_relationships_fade_and_end_and_strong_ones_stay(stage, clock):
    ann, bob, _ = (stage.player() for _ in range(3))
    do(stage, "healed", ann.entity, bob.entity, times=3)
    history = []
    for hours in (23, 1, 24, 24):
        clock.advance(timedelta(hours=hours))
        stage.world.call("fade_relationships")  # with the agents off
        run_agent(stage, "fade_relationships")
        history.append([affinity for *_, affinity in feelings(stage, ann.entity)])
    assert history == [[30, 15], [30, 10], [30, 5], [30]]


def test_old_memories_become_fewer_and_none_is_forgotten(stage):
    ann, rats = stage.player(), [stage.monster("rat") for _ in range(30)]
    do(stage, "killed", rats[0], ann.entity)
    for rat in rats:
        do(stage, "attacked", rat, ann.entity, times=3)
    run_agent(stage, "summarise_memories")
    kept = ann.sql("from memory_state order by id").to_pylist()
    assert [each["count"] for each in kept[11:]] == [1] * 20
    assert (len(kept), sum(each["count"] for each in kept)) == (31, 91)
    assert [(each["text"], each["count"]) for each in (kept[0], kept[1], kept[10])] == [
        (f"The rat killed Hero {ann.entity}.", 1),
        (f"More than once: The rat attacked Hero {ann.entity}.", 3),
        (f"Among others: The rat attacked Hero {ann.entity}.", 43),
    ]


def test_a_flood_of_memories_is_bounded_without_the_agent_by_a_rule_that_can_be_replaced(stage, monkeypatch):
    ann, rat = stage.player(), stage.monster("rat")
    monkeypatch.setattr(importlib.import_module("reducers.memories"), "rule", lambda old, limit: old[:1])
    do(stage, "attacked", rat, ann.entity, times=200)
    assert ann.sql("select count from memory_state").column(0).to_pylist() == [1] * 21
