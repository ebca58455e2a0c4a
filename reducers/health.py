"""Damage, healing, dying and death."""

from collections.abc import Iterable
from datetime import timedelta

import worldstore as ws
from reducers.acting import ROUND, able_character, check_amount, check_reach, conditions, take_turn
from reducers.checks import demand_check
from reducers.chronicle import record_deed
from reducers.conditions import check_living, has_mark
from reducers.dice import d20, roll
from reducers.sheets import stat_block
from schema.characters import CharacterState, HealthState, Life
from schema.combat import Check, Mark
from schema.events import Deed, Died, Hurt
from schema.rules import DamageType

DEATH_SAVES = 3
DEATH_SAVE_DC = 10
FIRST_AID_DC = 10

Damage = tuple[int, str | None]
"""An amount, and its type."""


@ws.reducer
def damage(
    tx: ws.Transaction,
    target: ws.Entity,
    amount: ws.i32,
    damage_type: ws.Ref[DamageType] | None = None,
    nonmagical_weapon: bool = False,
) -> int:
    """Hurt a creature, through its defenses against that type. Returns the hit points that it has left."""
    check_amount(amount)
    check_living(tx, target)
    hurt(tx, target, [(amount, damage_type)], nonmagical_weapon=nonmagical_weapon)
    return tx.get(target, HealthState).current


@ws.reducer
def heal(tx: ws.Transaction, target: ws.Entity, amount: ws.i32) -> int:
    """Heal a creature that is not dead, up to its maximum. Returns its hit points."""
    check_amount(amount)
    check_living(tx, target)
    regain(tx, target, amount)
    return tx.get(target, HealthState).current


@ws.reducer
def grant_temporary_hit_points(tx: ws.Transaction, target: ws.Entity, amount: ws.i32) -> int:
    """They do not add up: the creature keeps the larger amount, which is returned."""
    check_amount(amount)
    check_living(tx, target)
    temporary = max(amount, tx.get(target, HealthState).temporary)
    tx.patch(target, HealthState, temporary=temporary)
    return temporary


@ws.reducer(public=True)
def stabilise(tx: ws.Transaction, target: ws.Entity) -> Check:
    """Spend your action on first aid for a dying character within 5 feet: a DC 10 Wisdom (Medicine) check."""
    character = able_character(tx)
    check_reach(tx, character, target)
    check_dying(tx, target)
    take_turn(tx, character)
    check = demand_check(tx, character, "wis", FIRST_AID_DC, "medicine")
    if check.success:
        make_stable(tx, target)
        record_deed(tx, Deed.healed, character, target)
    return check


@ws.reducer
def death_save(tx: ws.Transaction, character: ws.Entity, attacker: ws.Entity | None = None) -> None:
    """Scheduled each round for a dying character."""
    health = tx.find(character, HealthState)
    if health is None or health.life is not Life.dying:
        tx.cancel(_timer(character))
        return
    die = d20(tx)
    if die == 20 and regain(tx, character, 1):
        return
    if die < DEATH_SAVE_DC:
        _fail_death_saves(tx, character, 2 if die == 1 else 1, attacker)
    elif health.death_save_successes + 1 < DEATH_SAVES:
        tx.patch(character, HealthState, death_save_successes=health.death_save_successes + 1)
    else:
        make_stable(tx, character)


@ws.reducer
def come_round(tx: ws.Transaction, character: ws.Entity) -> None:
    """Scheduled for a stable character, who regains 1 hit point."""
    if (health := tx.find(character, HealthState)) and health.life is Life.stable:
        regain(tx, character, 1)


def hurt(
    tx: ws.Transaction,
    victim: ws.Entity,
    parts: Iterable[Damage],
    attacker: ws.Entity | None = None,
    *,
    nonmagical_weapon: bool = False,
    critical: bool = False,
) -> int:
    """One blow to a living creature. Returns the damage that its defenses let through."""
    amount = sum(_after_defenses(tx, victim, part, nonmagical_weapon) for part in parts)
    if amount > 0:
        tx.emit(Hurt(victim, attacker, amount))
        temporary = tx.get(victim, HealthState).temporary
        tx.patch(victim, HealthState, temporary=max(0, temporary - amount))
        if amount > temporary:
            _lose(tx, victim, amount - temporary, attacker, critical)
    return amount


def regain(tx: ws.Transaction, creature: ws.Entity, amount: int) -> int:
    """Returns how many hit points it gained."""
    health = tx.get(creature, HealthState)
    gained = min(amount, health.maximum - health.current)
    if gained <= 0 or health.life is Life.dead or has_mark(tx, creature, Mark.chilled):
        return 0
    tx.patch(creature, HealthState, current=health.current + gained)
    if health.life is not Life.conscious:
        _become(tx, creature, Life.conscious)
    return gained


def check_dying(tx: ws.Transaction, target: ws.Entity) -> None:
    check_living(tx, target)
    if tx.get(target, HealthState).life is not Life.dying:
        raise ws.Rejected("not_dying", "That creature is not dying.")


def make_stable(tx: ws.Transaction, character: ws.Entity) -> None:
    _become(tx, character, Life.stable)
    tx.schedule(come_round, {"character": character}, after=timedelta(hours=roll(tx, "1d4")), key=_timer(character))


def _after_defenses(tx: ws.Transaction, victim: ws.Entity, part: Damage, nonmagical_weapon: bool) -> int:
    amount, kind = max(0, part[0]), part[1]
    petrified = "petrified" in conditions(tx, victim)
    immune, resistant, vulnerable = petrified and kind == "poison", petrified, False
    if monster := stat_block(tx, victim):
        immune |= kind in monster.damage_immunities or (nonmagical_weapon and kind in monster.nonmagical_immunities)
        resistant |= kind in monster.damage_resistances
        resistant |= nonmagical_weapon and kind in monster.nonmagical_resistances
        vulnerable = kind in monster.damage_vulnerabilities
    return 0 if immune else amount // (2 if resistant else 1) * (2 if vulnerable else 1)


def _lose(tx: ws.Transaction, victim: ws.Entity, amount: int, attacker: ws.Entity | None, critical: bool) -> None:
    health = tx.get(victim, HealthState)
    tx.patch(victim, HealthState, current=max(0, health.current - amount))
    if amount < health.current:
        return
    if not tx.has(victim, CharacterState) or amount - health.current >= health.maximum:
        _die(tx, victim, attacker)
        return
    if health.life is not Life.dying:
        _become(tx, victim, Life.dying)
    tx.schedule(death_save, {"character": victim, "attacker": attacker}, every=ROUND, key=_timer(victim))
    if health.life is not Life.conscious:
        _fail_death_saves(tx, victim, 2 if critical else 1, attacker)


def _fail_death_saves(tx: ws.Transaction, character: ws.Entity, count: int, attacker: ws.Entity | None) -> None:
    failures = tx.get(character, HealthState).death_save_failures + count
    tx.patch(character, HealthState, death_save_failures=failures)
    if failures >= DEATH_SAVES:
        _die(tx, character, attacker if attacker and tx.exists(attacker) else None)


def _die(tx: ws.Transaction, victim: ws.Entity, killer: ws.Entity | None) -> None:
    _become(tx, victim, Life.dead)
    if killer is not None and killer != victim:
        record_deed(tx, Deed.killed, killer, victim)
    tx.emit(Died(victim, killer))


def _become(tx: ws.Transaction, creature: ws.Entity, life: Life) -> None:
    tx.patch(creature, HealthState, life=life, death_save_successes=0, death_save_failures=0)
    tx.cancel(_timer(creature))


def _timer(character: ws.Entity) -> str:
    """The key of its death saves, or of its coming round: it never has both."""
    return f"down:{character}"
