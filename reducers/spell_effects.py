"""What a spell does to those whom it reaches. Nothing here refuses, as the dice have begun to roll."""

from dataclasses import dataclass

import worldstore as ws
from reducers.attack_rolls import is_hit, roll_attack
from reducers.checks import demand_save
from reducers.chronicle import record_deed
from reducers.conditions import end_condition, is_living, leave_mark
from reducers.dice import roll
from reducers.health import Damage, grant_temporary_hit_points, hurt, make_stable, regain
from reducers.sheets import proficiency_bonus, spellcasting_modifier, stat_block
from schema.combat import Outcome
from schema.events import Deed
from schema.spell_effects import Effect, SpellEffect
from schema.spells import Spell, SpellScaling

BASE_DC = 8


@dataclass(frozen=True)
class Casting:
    caster: ws.Entity
    spell: Spell
    effect: SpellEffect
    level: int
    """Of the slot, or for a cantrip, of the caster."""


def resolve(tx: ws.Transaction, casting: Casting, targets: list[ws.Entity]) -> list[Outcome]:
    targets = [each for each in targets if not _is_spared(tx, casting, each)]
    if casting.effect.effect is Effect.stabilise:
        make_stable(tx, targets[0])
        record_deed(tx, Deed.healed, casting.caster, targets[0])
        return [Outcome(targets[0])]
    if casting.effect.effect is Effect.ward:
        return [Outcome(targets[0], grant_temporary_hit_points(tx, targets[0], roll(tx, _dice(tx, casting))))]
    if casting.effect.effect is Effect.heal:
        amount = roll(tx, _dice(tx, casting))
        return [_mend(tx, casting, each, amount) for each in targets]
    for target in dict.fromkeys(targets):
        if target != casting.caster:
            record_deed(tx, Deed.attacked, casting.caster, target)
    if casting.spell.attack_type:
        return [_attack(tx, casting, each) for each in targets if is_living(tx, each)]
    parts = _damage(tx, casting)
    return [_afflict(tx, casting, each, parts) for each in targets if is_living(tx, each)]


def _is_spared(tx: ws.Transaction, casting: Casting, target: ws.Entity) -> bool:
    monster = stat_block(tx, target)
    return monster is not None and monster.type in casting.effect.spares


def _dice(tx: ws.Transaction, casting: Casting) -> str:
    rows = [each for each in tx.table(SpellScaling).where(spell=casting.spell.key) if each.level <= casting.level]
    dice = casting.effect.dice or max(rows, key=lambda each: each.level).dice
    return dice.replace("+MOD", f"{spellcasting_modifier(tx, casting.caster):+}")


def _damage(tx: ws.Transaction, casting: Casting, critical: bool = False) -> list[Damage]:
    spell, dice = casting.spell, _dice(tx, casting)
    if spell.damage2_type is None:
        return [(roll(tx, dice, critical), spell.damage_type)]
    first, second = dice.split("+")
    return [(roll(tx, first, critical), spell.damage_type), (roll(tx, second, critical), spell.damage2_type)]


def _attack_bonus(tx: ws.Transaction, caster: ws.Entity) -> int:
    return proficiency_bonus(tx, caster) + spellcasting_modifier(tx, caster)


def _attack(tx: ws.Transaction, casting: Casting, target: ws.Entity) -> Outcome:
    caster = casting.caster
    outcome = roll_attack(tx, caster, target, _attack_bonus(tx, caster), ranged=casting.spell.attack_type == "ranged")
    if not is_hit(outcome):
        return outcome
    _mark(tx, casting, target)
    amount = hurt(tx, target, _damage(tx, casting, outcome.critical), caster, critical=outcome.critical)
    return ws.replace(outcome, amount=amount)


def _afflict(tx: ws.Transaction, casting: Casting, target: ws.Entity, parts: list[Damage]) -> Outcome:
    """All share one roll of the damage, and each has a saving throw of their own, if the spell allows one."""
    ability, dc = casting.spell.save_ability, BASE_DC + _attack_bonus(tx, casting.caster)
    save = demand_save(tx, target, ability, dc, magical=True) if ability else None
    if save and save.success:
        parts = [(amount // 2, kind) for amount, kind in parts if casting.spell.on_success == "half"]
    else:
        _mark(tx, casting, target)
    return Outcome(target, hurt(tx, target, parts, casting.caster), save=save)


def _mark(tx: ws.Transaction, casting: Casting, target: ws.Entity) -> None:
    if casting.effect.mark:
        leave_mark(tx, target, casting.effect.mark)


def _mend(tx: ws.Transaction, casting: Casting, target: ws.Entity, amount: int) -> Outcome:
    gained = regain(tx, target, amount)
    for condition in casting.effect.ends:
        end_condition(tx, target, condition)
    if gained and target != casting.caster:
        record_deed(tx, Deed.healed, casting.caster, target)
    return Outcome(target, gained)
