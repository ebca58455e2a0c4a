"""How a monster attacks, by its stat block. A character's attack is in weapons.py."""

import worldstore as ws
from reducers.acting import TOUCH, distance, is_able, is_present
from reducers.attack_rolls import is_hit, roll_attack
from reducers.checks import demand_save
from reducers.chronicle import record_deed
from reducers.conditions import is_living
from reducers.dice import average, roll
from reducers.health import Damage, hurt
from schema.combat import SpentBreathState
from schema.creatures import Creature
from schema.events import Deed
from schema.monsters import MonsterAction

BREATH_FEET = 15.0
"""The data has no areas for monsters, and every breath weapon reaches at least this far."""


def threat_range(tx: ws.Transaction, attacker: ws.Entity) -> float:
    """The farthest that it can stand and still do its worst, or 0 if it has no attack that does damage."""
    actions = _actions(tx, attacker)
    limits = {float(feet) for each in filter(_is_attack, actions) for feet in (_reach(each), each.range_ft) if feet}
    return max(limits, key=lambda feet: (_worth(_best_plan(actions, feet), feet), feet), default=0.0)


@ws.reducer
def monster_attack(tx: ws.Transaction, attacker: ws.Entity, target: ws.Entity) -> None:
    """A creature's whole action: its breath, or else the attacks that do most damage from where it stands.

    It does nothing if it cannot attack. Keeping it to one action in a round is up to the caller.
    """
    can_act = is_living(tx, attacker) and is_able(tx, attacker)
    if not can_act or attacker == target or not is_living(tx, target) or not is_present(tx, target):
        return
    actions, feet = _actions(tx, attacker), distance(tx, attacker, target)
    breath = _ready_breath(tx, attacker, actions)
    if breath and feet <= BREATH_FEET:
        record_deed(tx, Deed.attacked, attacker, target)
        tx.set(attacker, SpentBreathState())
        hurt(tx, target, _damage(tx, breath, target, critical=False), attacker)
    elif plan := _best_plan(actions, feet):
        record_deed(tx, Deed.attacked, attacker, target)
        for action in plan:
            if is_living(tx, target):
                _strike(tx, attacker, target, action, feet)


def _actions(tx: ws.Transaction, attacker: ws.Entity) -> list[MonsterAction]:
    creature = tx.find(attacker, Creature)
    return tx.table(MonsterAction).where(monster=creature.monster) if creature else []


def _is_attack(action: MonsterAction) -> bool:
    limited = action.recharge_min or action.uses_per_day or action.recharge_on_rest
    return action.attack_bonus is not None and bool(action.damage_dice) and not limited


def _reach(action: MonsterAction) -> float:
    """A swarm's is 0, but creatures here are points, and do not share one."""
    return 0.0 if action.reach_ft is None else max(TOUCH, action.reach_ft)


def _is_melee(action: MonsterAction, feet: float) -> bool:
    return action.reach_ft is not None and feet <= _reach(action)


def _ready_breath(tx: ws.Transaction, attacker: ws.Entity, actions: list[MonsterAction]) -> MonsterAction | None:
    for action in actions:
        if action.name.endswith("Breath") and action.damage_dice and action.recharge_min:
            if tx.has(attacker, SpentBreathState) and roll(tx, "1d6") < action.recharge_min:
                return None
            tx.remove(attacker, SpentBreathState)
            return action
    return None


def _best_plan(actions: list[MonsterAction], feet: float) -> list[MonsterAction]:
    """One attack, or as much of a Multiattack as reaches. A weapon that can be thrown is thrown only once."""
    usable = {
        each.key: each
        for each in filter(_is_attack, actions)
        if feet <= max(_reach(each), each.long_range_ft or each.range_ft or 0)
    }
    repeatable = {key for key, each in usable.items() if each.reach_ft is None or _is_melee(each, feet)}
    plans = [[usable[key] for key in each.attacks if key in repeatable] for each in actions]
    plans += [[each] for each in usable.values()]
    return max(plans, key=lambda plan: _worth(plan, feet), default=[])


def _worth(plan: list[MonsterAction], feet: float) -> float:
    """Its average damage, with half for each shot that has disadvantage."""
    return sum(
        (average(each.damage_dice or "0") + average(each.damage2_dice or "0"))
        / (1 if _is_melee(each, feet) or TOUCH < feet <= (each.range_ft or 0) else 2)
        for each in plan
    )


def _strike(tx: ws.Transaction, attacker: ws.Entity, target: ws.Entity, action: MonsterAction, feet: float) -> None:
    ranged = not _is_melee(action, feet)
    far = ranged and feet > (action.range_ft or 0)
    outcome = roll_attack(tx, attacker, target, action.attack_bonus or 0, ranged=ranged, awkward=far)
    if is_hit(outcome):
        parts = _damage(tx, action, target, outcome.critical)
        hurt(tx, target, parts, attacker, nonmagical_weapon=not action.magical, critical=outcome.critical)


def _damage(tx: ws.Transaction, action: MonsterAction, target: ws.Entity, critical: bool) -> list[Damage]:
    """Damage that a saving throw governs is not the attack's own, so a critical hit does not double it."""
    parts: list[Damage] = []
    listed = {"first": (action.damage_dice, action.damage_type), "second": (action.damage2_dice, action.damage2_type)}
    for place, (dice, kind) in listed.items():
        if dice and place == action.save_damage and action.save_ability and action.save_dc:
            amount = roll(tx, dice)
            if demand_save(tx, target, action.save_ability, action.save_dc).success:
                amount = amount // 2 if action.on_success == "half" else 0
            parts.append((amount, kind))
        elif dice:
            parts.append((roll(tx, dice, critical), kind))
    return parts
