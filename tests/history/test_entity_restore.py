import pytest

import worldstore as ws
from tests.history.village import (
    Friend,
    Paid,
    Place,
    Purse,
    Receipt,
    Servant,
    Title,
    banish,
    kill,
    open_village,
    pay,
    settle,
    state,
)


@pytest.fixture
def pair(world):
    """Ann, who has much to lose, and Bob, as of transaction 2."""
    with world.transaction() as tx:
        bob = tx.spawn("game:villager")
        ann = tx.spawn("game:villager", Purse(gold=9), Title(text="mayor"), Friend(other=bob), at=(70, 0), parent=bob)
        tx.set_tags(ann, ["elder"])
        tx.set_owner(ann, "ab" * 32)
    return ann, bob


def test_a_despawned_entity_returns_and_nobody_else_is_rewound(world, data, pair):
    ann, bob = pair
    was = world.entity(ann)
    world.call(banish, who=ann)
    world.call(pay, who=bob, gold=4)
    done = world.restore_entity(ann, 2)
    assert (done["tx"], done["source_tx"], done["revived"]) == (5, 2, True)
    assert done["changes"]["purse"] == {"before": None, "after": {"gold": 9}}
    assert world.entity(ann) == was | {"tx": 5}
    assert (world.get(bob, Purse).gold, world.call(settle), world.verify()) == (4, ann + 1, [])
    final = state(world)
    kill(world)
    with open_village(data) as reopened:
        assert state(reopened) == final


def test_a_live_entity_is_put_back_in_part_or_whole(world, pair):
    ann, bob = pair
    was = world.entity(ann)
    with world.transaction() as tx:
        tx.set(ann, Purse(gold=0))
        tx.set(ann, Place(x=1))
        tx.set(ann, Servant(master=bob))
        tx.remove(ann, Title)
        tx.detach(ann)
        tx.set_owner(ann, None)
    assert set(world.restore_entity(ann, 2, components=[Purse, "servant"])["changes"]) == {"purse", "servant"}
    assert (world.get(ann, Purse).gold, world.get(ann, Place).x, world.find(ann, Servant)) == (9, 1, None)
    world.restore_entity(ann, 2)
    assert (world.entity(ann), world.verify()) == (was | {"tx": 5}, [])


def test_a_dry_run_tells_what_the_restore_does_and_changes_nothing(world, pair):
    ann, _ = pair
    world.call(banish, who=ann)
    before, dry = state(world), world.restore_entity(ann, 2, dry_run=True)
    assert (dry["tx"], world.tx, state(world)) == (3, 3, before)
    assert world.restore_entity(ann, 2) == dry | {"tx": 4, "dry_run": False}


def test_links_to_entities_that_have_gone_are_cleared(world, pair):
    ann, bob = pair
    world.call(banish, who=bob)
    world.restore_entity(ann, 2)
    assert (world.get(ann, Friend).other, state(world)["_parents"], world.verify()) == (None, [], [])


@pytest.mark.parametrize("dry_run", [False, True])
def test_what_would_break_a_rule_is_refused(world, pair, dry_run):
    ann, bob = pair
    with world.transaction() as tx:
        servant = tx.spawn(Servant(master=ann))
    with world.transaction() as tx:
        tx.despawn(ann)
        tx.set(bob, Title(text="mayor"))
    before = state(world)
    for entity, to, components, code in [
        (ann, 3, None, "unique_violation"),
        (servant, 3, None, "dangling_reference"),
        (ann, 3, [Purse], "unknown_entity"),
        (bob, 1, None, "unknown_entity"),
        (bob, 3, ["hat"], "unknown_component"),
    ]:
        with pytest.raises(ws.Error) as raised:
            world.restore_entity(entity, to, components=components, dry_run=dry_run)
        assert raised.value.code == code
    assert (world.tx, state(world)) == (4, before)


def test_a_dry_run_hears_the_event_hooks(data):
    @ws.on_add(Title)
    def reward(tx, entity, title):
        tx.emit(Paid(gold=1))

    @ws.on_event(Paid)
    def only_once(tx, event):
        if tx.table("receipt").find(1):
            raise ws.Rejected("paid_before", "The reward has been paid.")
        tx.table("receipt").insert(Receipt())

    with open_village(data, reward, only_once) as world:
        with world.transaction() as tx:
            ann = tx.spawn(Title(text="mayor"))
        world.call(banish, who=ann)
        with pytest.raises(ws.Rejected):
            world.restore_entity(ann, 2, dry_run=True)


def test_it_follows_todays_archetype_even_after_a_restore_took_its_template(data):
    with open_village(data) as world:
        ann = world.call(settle)
        world.restore(to=1)
    with open_village(data, gold=None) as world, pytest.raises(ws.NotFound, match="no longer defined"):
        world.restore_entity(ann, 2)
    with open_village(data, gold=10) as world:
        world.restore_entity(ann, 2)
        assert (world.get(ann, Purse).gold, world.verify()) == (10, [])
