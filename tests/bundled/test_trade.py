"""Trade through escrow."""

import pytest

from tests.bundled.belongings import deeds, held, kill, lying, outfit, pile
from tests.bundled.stage import rejected

SELLER, BUYER = {"longsword": 1, "arrow": 20}, {"copper": 2000}


@pytest.fixture
def ann(stage):
    return stage.player(inventory_state=outfit(**SELLER))


@pytest.fixture
def bob(stage):
    return stage.player(x=5, inventory_state=outfit(**BUYER))


@pytest.fixture
def trade(ann, bob):
    """A longsword for 1,500 copper, at revision 2."""
    trade = ann.call("open_trade", partner=bob.entity)
    assert ann.call("put_in_trade", trade=trade, item="longsword") == 1
    assert bob.call("put_in_trade", trade=trade, copper=1500) == 2
    return trade


def is_gone(world, trade):
    rows = f"select 1 from trade where id = {trade} union all select 1 from offer where trade = {trade}"
    return not world.sql(f"{rows} union all select 1 from schedules where key = 'trade:{trade}'").num_rows


def test_the_second_acceptance_swaps_the_offers_once(stage, world, ann, bob, trade):
    assert [ann.call("accept_trade", trade=trade, revision=2) for _ in range(2)] == [False, False]
    assert (held(stage, ann.entity), held(stage, bob.entity)) == ({"arrow": 20}, {"copper": 500})
    assert bob.call("accept_trade", trade=trade, revision=2)
    with rejected("unknown_trade"):
        bob.call("accept_trade", trade=trade, revision=2)
    assert held(stage, ann.entity) == {"arrow": 20, "copper": 1500}
    assert held(stage, bob.entity) == {"longsword": 1, "copper": 500}
    assert is_gone(world, trade) and deeds(stage, bob.entity) == ["traded"]


def test_nobody_is_switched_at_the_last_moment(ann, bob, trade):
    ann.call("accept_trade", trade=trade, revision=2)
    assert bob.call("take_from_trade", trade=trade, copper=1499) == 3
    assert not bob.call("accept_trade", trade=trade, revision=3)
    with rejected("trade_changed"):
        ann.call("accept_trade", trade=trade, revision=2)


def test_only_ones_own_offer_can_be_taken_from(ann, bob, trade):
    for player, goods in [(ann, {"copper": 1}), (bob, {"item": "longsword"}), (bob, {"copper": 1501})]:
        with rejected("not_enough"):
            player.call("take_from_trade", trade=trade, **goods)
    for reducer in ("put_in_trade", "take_from_trade"):
        with rejected("invalid_amount"):
            bob.call(reducer, trade=trade, copper=-1)


def test_accepting_needs_reach_and_cancelling_does_not(stage, world, ann, bob, trade):
    stage.patch(bob.entity, location_state={"x": 6})
    with rejected("out_of_reach"):
        ann.call("accept_trade", trade=trade, revision=2)
    bob.call("cancel_trade", trade=trade)
    assert (held(stage, ann.entity), held(stage, bob.entity), is_gone(world, trade)) == (SELLER, BUYER, True)


def test_a_time_out_refunds_the_full_the_away_and_the_archived(stage, world, ann, bob, trade):
    stage.patch(ann.entity, ability_score_state={"strength": 0})
    stage.close()
    with world.transaction() as tx:
        tx.archive(bob.entity)
    world.advance(299)
    assert not is_gone(world, trade)
    world.advance(1)
    assert (held(stage, ann.entity), held(stage, bob.entity), is_gone(world, trade)) == (SELLER, BUYER, True)


@pytest.mark.parametrize("is_despawned", [False, True])
def test_a_traders_end_refunds_the_partner_and_fills_the_remains(stage, world, ann, bob, trade, is_despawned):
    world.call("world.despawn", entity=ann.entity) if is_despawned else kill(stage, ann.entity)
    [remains] = lying(stage, "loot")
    assert (held(stage, remains), held(stage, bob.entity), is_gone(world, trade)) == (SELLER, BUYER, True)


def test_escrow_is_no_bag(stage, ann, bob, trade):
    ann.call("pick_up", pile=pile(stage, "torch", 146))  # With the sword's 3 pounds and the arrows' 1, that is 150.
    with rejected("cannot_carry"):
        ann.call("pick_up", pile=pile(stage, "torch"))


def test_a_trade_completes_only_if_both_have_room(stage, ann, bob, trade):
    assert not bob.call("accept_trade", trade=trade, revision=2)
    bob.call("pick_up", pile=pile(stage, "torch", 148))
    assert not ann.call("accept_trade", trade=trade, revision=2)
    with rejected("cannot_carry"):
        bob.call("accept_trade", trade=trade, revision=2)
    bob.call("drop", item="torch")
    assert bob.call("accept_trade", trade=trade, revision=2)


def test_who_may_open_a_trade(stage, ann, bob, trade):
    for partner in (ann.entity, stage.monster("wolf")):
        with rejected("invalid_target"):
            ann.call("open_trade", partner=partner)
    with rejected("already_trading"):
        bob.call("open_trade", partner=ann.entity)
    others = [stage.player() for _ in range(3)]
    empty = [ann.call("open_trade", partner=other.entity) for other in others[:2]]
    with rejected("too_many_trades"):
        ann.call("open_trade", partner=others[2].entity)
    others[2].call("open_trade", partner=ann.entity)
    with rejected("empty_trade"):
        ann.call("accept_trade", trade=empty[0], revision=0)


def test_a_trade_does_not_exist_for_anyone_else(stage, ann, bob, trade):
    eve = stage.player(inventory_state=outfit(1))
    seen = [[each.sql(f"from {table}").num_rows for table in ("trade", "offer")] for each in (ann, bob, eve)]
    assert seen == [[1, 2], [1, 2], [0, 0]]
    calls = {"put_in_trade": {"copper": 1}, "take_from_trade": {"copper": 1}, "accept_trade": {"revision": 2}}
    for reducer, arguments in (calls | {"cancel_trade": {}}).items():
        for number in (trade, 2**64 - 1):
            with rejected("unknown_trade"):
                eve.call(reducer, trade=number, **arguments)
    with rejected("forbidden"):
        eve.call("refund_trade", trade=trade)
