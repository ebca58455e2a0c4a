"""Carrying, giving, equipping and looting. Weights are the SRD's."""

from datetime import timedelta

import pytest

from tests.bundled.belongings import deeds, held, kill, lying, outfit, pile, place
from tests.bundled.stage import rejected


def equipped(stage, player):
    inventory = stage.get(player.entity, "inventory_state")
    return inventory.weapon, inventory.armor, inventory.shield


def test_what_is_dropped_makes_one_pile_that_another_picks_up(stage):
    ann, bob = stage.player(inventory_state=outfit(arrow=20)), stage.player(x=5)
    arrows = ann.call("drop", item="arrow", quantity=4)
    assert ann.call("drop", item="arrow") == arrows
    bob.call("pick_up", pile=arrows, quantity=2)
    with rejected("not_enough"):
        bob.call("pick_up", pile=arrows, quantity=4)
    bob.call("pick_up", pile=arrows)
    assert (held(stage, ann.entity), held(stage, bob.entity), lying(stage, "item")) == ({"arrow": 15}, {"arrow": 5}, [])
    with rejected("out_of_reach"):
        ann.call("pick_up", pile=arrows)


def test_a_pile_lasts_from_its_latest_addition(stage, world):
    ann = stage.player(inventory_state=outfit(arrow=2))
    arrows = ann.call("drop", item="arrow")
    world.advance(6)
    ann.call("drop", item="arrow")
    with world.transaction() as tx:
        assert tx.table("expiry").get(arrows).due == tx.now + timedelta(days=1)


@pytest.mark.parametrize(
    ("strength", "item", "most"),
    [
        (10, "chain-mail", 2),
        (11, "chain-mail", 3),
        (10, "arrow", 3000),
        (3, "crossbow-bolt", 600),
        (1, "candle", 10_000),
    ],
)
def test_a_character_carries_fifteen_pounds_for_each_point_of_strength(stage, strength, item, most):
    ann = stage.player(ability_score_state={"strength": strength})
    heap = pile(stage, item, most + 1)
    ann.call("pick_up", pile=heap, quantity=most)
    with rejected("cannot_carry"):
        ann.call("pick_up", pile=heap)


def test_a_character_carries_forty_stacks(stage, world):
    keys = world.sql("select key from equipment where weight_lb <= 1 order by key limit 41")["key"].to_pylist()
    ann = stage.player(inventory_state=outfit(**dict.fromkeys(keys[:39], 1)))
    ann.call("pick_up", pile=pile(stage, keys[39]))
    ann.call("pick_up", pile=pile(stage, keys[0]))
    with rejected("cannot_carry"):
        ann.call("pick_up", pile=pile(stage, keys[40]))


def test_a_gift_changes_hands_and_is_a_deed(stage):
    ann, bob = stage.player(inventory_state=outfit(10, torch=3)), stage.player(x=5)
    ann.call("give", recipient=bob.entity, item="torch", quantity=2)
    ann.call("give", recipient=bob.entity, copper=7)
    assert (held(stage, ann.entity), held(stage, bob.entity)) == ({"torch": 1, "copper": 3}, {"torch": 2, "copper": 7})
    assert deeds(stage, ann.entity) == ["gave", "gave"]


def test_an_npc_takes_a_gift_and_leaves_it_on_its_corpse(stage):
    ann, miller = stage.player(inventory_state=outfit(torch=1)), stage.monster("commoner")
    stage.patch(miller, npc_state={"name": "The miller"})
    ann.call("give", recipient=miller, item="torch")
    kill(stage, miller)
    ann.call("loot", source=miller)
    assert held(stage, ann.entity)["torch"] == 1


def test_a_gift_that_is_too_heavy_falls_to_the_ground(stage):
    ann = stage.player(inventory_state=outfit(1, chain_mail=1))
    bob = stage.player(ability_score_state={"strength": 3})
    ann.call("give", recipient=bob.entity, item="chain-mail", copper=1)
    assert (held(stage, ann.entity), held(stage, bob.entity)) == ({}, {"copper": 1})
    assert [stage.get(each, "item_state").item for each in lying(stage, "item")] == ["chain-mail"]


def test_bad_arguments_are_refused_and_change_nothing(stage, world):
    ann, bob, far = stage.player(inventory_state=outfit(10, torch=3)), stage.player(), stage.player(x=5.1)
    wolf, torches, dead = stage.monster("wolf"), pile(stage, "torch"), stage.player()
    kill(stage, dead.entity)
    for code, reducer, arguments in [
        ("invalid_amount", "give", {"recipient": bob.entity}),
        ("invalid_amount", "give", {"recipient": bob.entity, "item": "torch", "copper": -1}),
        ("invalid_amount", "give", {"recipient": bob.entity, "item": "torch", "quantity": -1}),
        ("invalid_amount", "drop", {"item": "torch", "quantity": 0}),
        ("invalid_amount", "drop", {"item": "torch", "quantity": 2**63 - 1}),
        ("invalid_amount", "pick_up", {"pile": torches, "quantity": -1}),
        ("not_enough", "give", {"recipient": bob.entity, "item": "torch", "copper": 2**63 - 1}),
        ("not_enough", "drop", {"item": "torch", "quantity": 4}),
        ("not_enough", "equip", {"item": "dagger"}),
        ("unknown_key", "drop", {"item": "moon"}),
        ("unknown_key", "give", {"recipient": bob.entity, "item": "", "copper": 1}),
        ("not_equippable", "equip", {"item": "torch"}),
        ("not_equipped", "unequip", {"item": "torch"}),
        *[
            ("invalid_target", "give", {"recipient": to, "copper": 1})
            for to in (ann.entity, wolf, torches, dead.entity)
        ],
        *[("out_of_reach", "give", {"recipient": to, "copper": 1}) for to in (far.entity, 0, 2**64 - 1)],
        *[("invalid_target", "loot", {"source": source}) for source in (ann.entity, bob.entity, wolf, torches)],
        ("invalid_target", "pick_up", {"pile": wolf}),
        ("out_of_reach", "pick_up", {"pile": pile(stage, "torch", x=6)}),
        ("out_of_reach", "loot", {"source": place(stage, "srd:loot", x=6)}),
    ]:
        with rejected(code):
            ann.call(reducer, **arguments)
    assert held(stage, ann.entity) == {"copper": 10, "torch": 3}
    with rejected("incapacitated"):
        dead.call("pick_up", pile=torches)
    with rejected("no_character"):
        world.call("pick_up", pile=torches)


def test_a_shield_and_a_two_handed_weapon_exclude_each_other(stage):
    ann = stage.player(inventory_state=outfit(greatsword=1, longsword=1, shield=1))
    ann.call("equip", item="greatsword")
    with rejected("hands_full"):
        ann.call("equip", item="shield")
    ann.call("equip", item="longsword")
    ann.call("equip", item="shield")
    with rejected("hands_full"):
        ann.call("equip", item="greatsword")
    assert equipped(stage, ann) == ("longsword", None, "shield")
    ann.call("unequip", item="shield")
    ann.call("equip", item="greatsword")
    assert equipped(stage, ann) == ("greatsword", None, None)


@pytest.mark.parametrize("weapon", ["sling", "lance"])
def test_loading_and_a_lance_take_the_shield_hand(stage, weapon):
    ann = stage.player(inventory_state=outfit(shield=1, **{weapon: 1}))
    ann.call("equip", item="shield")
    with rejected("hands_full"):
        ann.call("equip", item=weapon)


def test_putting_on_armor_or_a_shield_takes_the_action(stage, world):
    ann = stage.player(inventory_state=outfit(chain_mail=1, shield=1, dagger=1))
    ann.call("equip", item="chain-mail")
    ann.call("equip", item="dagger")
    with rejected("too_soon"):
        ann.call("equip", item="shield")
    world.advance(6)
    ann.call("equip", item="shield")
    assert equipped(stage, ann) == ("dagger", "chain-mail", "shield")


def test_the_last_of_an_item_is_unequipped_however_it_leaves(stage):
    worn = {"weapon": "dagger", "armor": "chain-mail", "shield": "shield"}
    ann, bob = stage.player(inventory_state=outfit(dagger=2, chain_mail=1, shield=1) | worn), stage.player()
    ann.call("drop", item="dagger")
    assert equipped(stage, ann) == ("dagger", "chain-mail", "shield")
    ann.call("drop", item="dagger")
    ann.call("give", recipient=bob.entity, item="chain-mail")
    ann.call("put_in_trade", trade=ann.call("open_trade", partner=bob.entity), item="shield")
    assert equipped(stage, ann) == (None, None, None)


def test_a_chest_stays_until_it_is_empty(stage):
    ann, bob = stage.player(), stage.player()
    chest = place(stage, "srd:loot", inventory_state=outfit(9, chain_mail=3, torch=1))
    taken = ann.call("loot", source=chest)
    assert ([(each.item, each.quantity) for each in taken.items], taken.copper) == (
        [("chain-mail", 2), ("torch", 1)],
        9,
    )
    with rejected("cannot_carry"):
        ann.call("loot", source=chest)
    bob.call("loot", source=chest)
    assert (held(stage, bob.entity), lying(stage, "loot")) == ({"chain_mail": 1}, [])
    assert deeds(stage, ann.entity) == ["looted"]


def test_chests_vary(stage, world):
    with world.transaction() as tx:
        chests = tx.spawn_many("srd:loot", 200, at=(0, 0, 0), space=stage.space)
        assert {tx.variant(chest) for chest in chests} == {"hoard", "armory", "hunter", "supplies"}


@pytest.mark.parametrize(("monster", "least", "most"), [("rat", 2, 8), ("goblin", 12, 38), ("troll", 250, 750)])
def test_a_corpse_has_copper_by_its_challenge_rating_once(stage, monster, least, most):
    ann, corpse = stage.player(), stage.monster(monster)
    kill(stage, corpse)
    assert least <= ann.call("loot", source=corpse).copper <= most
    assert ann.call("loot", source=corpse).copper == 0
    assert deeds(stage, ann.entity) == ["looted"]


def test_a_dead_character_leaves_its_belongings_in_remains(stage):
    ann, bob = stage.player(inventory_state=outfit(5, dagger=1) | {"weapon": "dagger"}), stage.player()
    kill(stage, ann.entity)
    assert (held(stage, ann.entity), equipped(stage, ann)) == ({}, (None, None, None))
    [remains] = lying(stage, "loot")
    bob.call("loot", source=remains)
    assert (held(stage, bob.entity), lying(stage, "loot")) == ({"copper": 5, "dagger": 1}, [])


def test_an_inventory_is_seen_by_its_player_alone(stage):
    ann, bob = stage.player(inventory_state=outfit(5)), stage.player(inventory_state=outfit(6))
    place(stage, "srd:loot")
    kill(stage, stage.player(inventory_state=outfit(7)).entity)
    assert [each.sql("from inventory_state")["copper"].to_pylist() for each in (ann, bob)] == [[5], [6]]
    assert "inventory" not in str(stage.world.as_caller(bob.identity).entity(ann.entity))
