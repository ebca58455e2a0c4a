"""A character's attack, with the weapon in hand or with none."""

import worldstore as ws
from reducers.acting import TOUCH, able_character, distance, take_turn
from reducers.attack_rolls import is_hit, roll_attack
from reducers.chronicle import record_deed
from reducers.conditions import check_target, is_living
from reducers.dice import roll
from reducers.health import hurt
from reducers.inventory import count, remove_items
from reducers.items import put_down
from reducers.sheets import class_level, class_of, is_hampered, modifier, proficiency_bonus
from schema.combat import Outcome
from schema.equipment import Equipment
from schema.events import Deed
from schema.items import InventoryState, Stack

LONG_REACH = 10.0
AMMUNITION = {
    "blowgun": "blowgun-needle",
    "crossbow-hand": "crossbow-bolt",
    "crossbow-heavy": "crossbow-bolt",
    "crossbow-light": "crossbow-bolt",
    "longbow": "arrow",
    "shortbow": "arrow",
    "sling": "sling-bullet",
}


@ws.reducer(public=True)
def attack(tx: ws.Transaction, target: ws.Entity) -> list[Outcome]:
    """Spend your action attacking a creature. What you shoot or throw lands at its feet. Returns each attack."""
    character = able_character(tx)
    weapon = _wielded(tx, character)
    check_target(tx, character, target, max(_reach(weapon), weapon.long_range_ft or 0) if weapon else TOUCH)
    if target == character:
        raise ws.Rejected("invalid_target", "You cannot attack yourself.")
    missile = _missile(weapon, distance(tx, character, target)) if weapon else None
    attacks = 1 if weapon and "loading" in weapon.properties else 1 + class_level(tx, character).extra_attacks
    if missile:
        attacks = min(attacks, count(tx.get(character, InventoryState).items)[missile])
        if attacks == 0:
            raise ws.Rejected("no_ammunition", f"You have no {missile}.")
    take_turn(tx, character)
    record_deed(tx, Deed.attacked, character, target)
    outcomes: list[Outcome] = []
    while len(outcomes) < attacks and is_living(tx, target):
        outcomes.append(_strike(tx, character, target, weapon, ranged=missile is not None))
    if missile:
        remove_items(tx, character, [Stack(missile, len(outcomes))])
        put_down(tx, target, Stack(missile, len(outcomes)))
    return outcomes


def _wielded(tx: ws.Transaction, character: ws.Entity) -> Equipment | None:
    inventory = tx.get(character, InventoryState)
    weapon = tx.table(Equipment).find(inventory.weapon or "")
    if weapon and not weapon.damage_dice:
        raise ws.Rejected("weapon_not_modelled", f"{weapon.name} is not modelled as a weapon.")
    return weapon


def _reach(weapon: Equipment) -> float:
    return LONG_REACH if "reach" in weapon.properties else TOUCH


def _is_ranged(weapon: Equipment) -> bool:
    return weapon.subcategory.endswith("ranged")


def _missile(weapon: Equipment, feet: float) -> str | None:
    """The item that each attack sends flying, or `None` in melee."""
    return AMMUNITION.get(weapon.key, weapon.key) if _is_ranged(weapon) or feet > _reach(weapon) else None


def _strike(
    tx: ws.Transaction, character: ws.Entity, target: ws.Entity, weapon: Equipment | None, ranged: bool
) -> Outcome:
    ability = _ability_modifier(tx, character, weapon)
    bonus = ability + (proficiency_bonus(tx, character) if _is_proficient(tx, character, weapon) else 0)
    awkward = is_hampered(tx, character) or _is_awkward(weapon, distance(tx, character, target), ranged)
    outcome = roll_attack(tx, character, target, bonus, ranged=ranged, awkward=awkward)
    if not is_hit(outcome):
        return outcome
    dice, kind = "1", "bludgeoning"
    if weapon:
        both_hands = not ranged and tx.get(character, InventoryState).shield is None
        dice, kind = (both_hands and weapon.two_handed_dice) or weapon.damage_dice or dice, weapon.damage_type or kind
    parts = [(roll(tx, dice, outcome.critical) + ability, kind)]
    amount = hurt(tx, target, parts, character, nonmagical_weapon=True, critical=outcome.critical)
    return ws.replace(outcome, amount=amount)


def _ability_modifier(tx: ws.Transaction, character: ws.Entity, weapon: Equipment | None) -> int:
    strength, dexterity = modifier(tx, character, "str"), modifier(tx, character, "dex")
    if weapon and "finesse" in weapon.properties:
        return max(strength, dexterity)
    return dexterity if weapon and _is_ranged(weapon) else strength


def _is_proficient(tx: ws.Transaction, character: ws.Entity, weapon: Equipment | None) -> bool:
    trained = class_of(tx, character).weapons
    return weapon is None or weapon.key in trained or weapon.subcategory.partition("-")[0] in trained


def _is_awkward(weapon: Equipment | None, feet: float, ranged: bool) -> bool:
    if weapon is None:
        return False
    return feet > (weapon.range_ft or 0) if ranged else weapon.key == "lance" and feet <= TOUCH
