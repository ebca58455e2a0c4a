"""Casting: whether a spell may be cast, with which slot, and on whom. What it then does is in spell_effects.py."""

import math

import worldstore as ws
from reducers.acting import TOUCH, able_character, take_turn
from reducers.areas import ahead, around, position
from reducers.conditions import check_target, is_living
from reducers.health import check_dying
from reducers.sheets import is_hampered
from reducers.spell_effects import Casting, resolve
from schema.characters import CharacterState, SpellSlotState
from schema.combat import Outcome
from schema.locations import LocationState
from schema.spell_effects import Effect, Point, SpellEffect
from schema.spells import Spell

CANTRIP_STEPS = (5, 11, 17)
MAX_AIM_FEET = 5280.0


@ws.reducer(public=True)
def cast(
    tx: ws.Transaction,
    spell: ws.Ref[Spell],
    targets: list[ws.Entity] | None = None,
    point: Point | None = None,
    slot_level: ws.u8 | None = None,
) -> list[Outcome]:
    """Spend your action on a spell from the table `spell_effect`, by default with the lowest slot that will do.

    An area is aimed at a `point` or at one target. Rays and darts take one target for all, or one for each.
    """
    caster, known = able_character(tx), tx.table(Spell).get(spell)
    if (effect := tx.table(SpellEffect).find(spell)) is None:
        hint = "The table spell_effect has those that can be cast."
        raise ws.Rejected("spell_not_modelled", f"{known.name} is not modelled, so it cannot be cast.", hint)
    if spell not in (tx.find(caster, SpellSlotState) or SpellSlotState()).spells:
        raise ws.Rejected("unknown_spell", f"You do not have {known.name} ready.")
    if is_hampered(tx, caster):
        raise ws.Rejected("hampered", "You cannot cast in armor that you are not proficient with.")
    level = _spend_slot(tx, caster, known, slot_level) if known.level else tx.get(caster, CharacterState).level
    casting = Casting(caster, known, effect, level)
    if effect.effect is Effect.blast:
        affected = _in_area(tx, casting, targets or [], point)
    elif point is None:
        affected = _chosen(tx, casting, targets or [])
    else:
        raise ws.Rejected("invalid_target", f"{known.name} takes targets, and no point.")
    take_turn(tx, caster)
    return resolve(tx, casting, affected)


def _spend_slot(tx: ws.Transaction, caster: ws.Entity, spell: Spell, wanted: int | None) -> int:
    slots = tx.get(caster, SpellSlotState).slots
    for level, left in enumerate(slots, start=1):
        if left and level >= spell.level and wanted in (None, level):
            slots[level - 1] -= 1
            tx.patch(caster, SpellSlotState, slots=slots)
            return level
    raise ws.Rejected(
        "no_slot", f"{spell.name} needs a slot of level {spell.level} or more, and you have no such slot."
    )


def _range(casting: Casting) -> float:
    return casting.effect.range_ft or casting.spell.range_ft or (TOUCH if casting.spell.range == "touch" else 0)


def _chosen(tx: ws.Transaction, casting: Casting, targets: list[ws.Entity]) -> list[ws.Entity]:
    caster, spell, effect = casting.caster, casting.spell, casting.effect
    if effect.effect is Effect.ward:
        if targets not in ([], [caster]):
            raise ws.Rejected("invalid_target", f"{spell.name} is for yourself alone.")
        return [caster]
    steps = casting.level - spell.level if spell.level else sum(casting.level >= step for step in CANTRIP_STEPS)
    most = effect.targets + effect.more_targets * steps
    if effect.effect in (Effect.rays, Effect.darts):
        if len(targets) not in (1, most):
            raise ws.Rejected("invalid_target", f"{spell.name} strikes {most} times: name one target, or one for each.")
        targets = targets * (most // len(targets))
    elif not 1 <= len(targets) <= most or len(set(targets)) < len(targets):
        raise ws.Rejected("invalid_target", f"{spell.name} takes from 1 to {most} different targets.")
    for target in targets:
        _check_choice(tx, casting, target, targets[0])
    return targets


def _check_choice(tx: ws.Transaction, casting: Casting, target: ws.Entity, first: ws.Entity) -> None:
    effect = casting.effect
    if target != first and effect.spread_ft:
        check_target(tx, first, target, effect.spread_ft)
    if target == first or not effect.leaps:
        check_target(tx, casting.caster, target, _range(casting))
    if effect.effect is Effect.stabilise:
        check_dying(tx, target)
    elif effect.effect is not Effect.heal and target == casting.caster:
        raise ws.Rejected("invalid_target", "You cannot attack yourself.")


def _in_area(tx: ws.Transaction, casting: Casting, targets: list[ws.Entity], point: Point | None) -> list[ws.Entity]:
    caster, spell = casting.caster, casting.spell
    origin, space = position(tx, caster), tx.get(caster, LocationState).space
    size = casting.effect.area_size_ft or spell.area_size_ft or 0
    if len(targets) + (point is not None) != 1:
        raise ws.Rejected("invalid_target", f"Aim {spell.name} at a point, or at one target.")
    feet = _range(casting) or MAX_AIM_FEET
    if point is None:
        check_target(tx, caster, targets[0], feet)
    aim = (point.x, point.y, point.z) if point else position(tx, targets[0])
    if not math.dist(origin, aim) <= feet:  # and not `>`, which would let NaN through
        raise ws.Rejected("out_of_reach", f"That point is not within {feet:g} feet.")
    if spell.range != "self":
        found = around(tx, space, aim, size, casting.effect.height_ft)
    elif aim == origin and targets in ([], [caster]):
        raise ws.Rejected("invalid_target", f"Aim {spell.name} away from yourself.")
    else:
        found = [each for each in ahead(tx, space, origin, aim, spell.area_shape or "", size) if each != caster]
    return [each for each in found if is_living(tx, each)]
