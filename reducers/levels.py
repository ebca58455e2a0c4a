"""Experience, levels, and the spells that a level allows."""

from bisect import bisect_right

import worldstore as ws
from reducers.acting import able_character, check_amount
from reducers.conditions import check_living, is_living
from reducers.sheets import class_level, class_of, modifier, spellcasting_modifier, stat_block
from schema.advancement import AdvancementState
from schema.characters import CharacterState, HealthState, Life, SpellSlotState
from schema.creatures import PetState
from schema.events import Died
from schema.spells import Spell

# fmt: off
EXPERIENCE_FOR_LEVELS = (
    0, 300, 900, 2_700, 6_500, 14_000, 23_000, 34_000, 48_000, 64_000,
    85_000, 100_000, 120_000, 140_000, 165_000, 195_000, 225_000, 265_000, 305_000, 355_000,
)
# fmt: on
MAX_SPELLS = 40


@ws.on_event(Died)
def reward_killer(tx: ws.Transaction, event: Died) -> None:
    """A pet is worth nothing, or else experience could be bought at the kennels."""
    monster, killer = stat_block(tx, event.victim), event.killer
    if (
        monster
        and not tx.has(event.victim, PetState)
        and killer
        and tx.has(killer, CharacterState)
        and is_living(tx, killer)
    ):
        award_experience(tx, killer, monster.xp)


@ws.reducer
def award_experience(tx: ws.Transaction, character: ws.Entity, amount: ws.i32) -> int:
    """Give a character experience, and the levels that it earns. Returns their level."""
    check_amount(amount)
    check_living(tx, character)
    experience = tx.get(character, CharacterState).experience + amount
    tx.patch(character, CharacterState, experience=experience)
    while tx.get(character, CharacterState).level < bisect_right(EXPERIENCE_FOR_LEVELS, experience):
        _gain_level(tx, character)
    return tx.get(character, CharacterState).level


@ws.reducer(public=True)
def choose_spells(tx: ws.Transaction, spells: list[ws.Ref[Spell]]) -> None:
    """Set all the cantrips and spells that you have ready, at most 40. To give one up takes a long rest or a level."""
    character = able_character(tx)
    before = (tx.find(character, SpellSlotState) or SpellSlotState()).spells
    set_spells(tx, character, spells)
    dropped = [tx.table(Spell).get(each) for each in before if each not in spells]
    advancement = tx.find(character, AdvancementState) or AdvancementState()
    if any(each.level == 0 for each in dropped) or len(dropped) > advancement.spell_swaps:
        raise ws.Rejected("invalid_spells", f"You may give up {advancement.spell_swaps} spells now, and no cantrip.")
    if dropped:
        left = 0 if prepares_spells(tx, character) else advancement.spell_swaps - len(dropped)
        tx.set(character, ws.replace(advancement, spell_swaps=left))


def set_spells(tx: ws.Transaction, character: ws.Entity, keys: list[str]) -> None:
    if len(keys) > MAX_SPELLS or len(set(keys)) < len(keys):
        raise ws.Rejected("invalid_spells", f"Name at most {MAX_SPELLS} spells, and each only once.")
    spells, row = [tx.table(Spell).get(key) for key in keys], class_level(tx, character)
    highest = _highest_slot(row.slots)
    for spell in spells:
        if row.character_class not in spell.classes or spell.level > highest:
            raise ws.Rejected("invalid_spells", f"{spell.name} is not for a level {row.level} {row.character_class}.")
    cantrips, most = sum(each.level == 0 for each in spells), _most_spells(tx, character)
    if cantrips > row.cantrips_known or len(spells) - cantrips > most:
        raise ws.Rejected("invalid_spells", f"You may have {row.cantrips_known} cantrips and {most} other spells.")
    tx.set(character, ws.replace(tx.find(character, SpellSlotState) or SpellSlotState(), spells=keys))


def prepares_spells(tx: ws.Transaction, character: ws.Entity) -> bool:
    return class_level(tx, character).spells_known is None


def _highest_slot(slots: list[int]) -> int:
    return max((level for level, count in enumerate(slots, start=1) if count), default=0)


def _most_spells(tx: ws.Transaction, character: ws.Entity) -> int:
    row = class_level(tx, character)
    if row.spells_known is not None or not any(row.slots):
        return row.spells_known or 0
    level = row.level // 2 if row.character_class == "paladin" else row.level
    return max(1, level + spellcasting_modifier(tx, character))


def _gain_level(tx: ws.Transaction, character: ws.Entity) -> None:
    sheet, health = tx.get(character, CharacterState), tx.get(character, HealthState)
    before, magic = class_level(tx, character).slots, tx.find(character, SpellSlotState) or SpellSlotState()
    tx.patch(character, CharacterState, level=sheet.level + 1, hit_dice=sheet.hit_dice + 1)
    gain = max(1, class_of(tx, character).hit_die // 2 + 1 + modifier(tx, character, "con"))
    current = health.current + gain if health.life is Life.conscious else 0
    tx.patch(character, HealthState, current=current, maximum=health.maximum + gain)
    tx.set(character, ws.replace(magic, slots=_grown_slots(magic.slots, before, class_level(tx, character).slots)))
    if not prepares_spells(tx, character):
        advancement = tx.find(character, AdvancementState) or AdvancementState()
        tx.set(character, ws.replace(advancement, spell_swaps=advancement.spell_swaps + 1))


def _grown_slots(left: list[int], before: list[int], after: list[int]) -> list[int]:
    """New slots come unspent, and spent ones stay so, also when a warlock's all move up a level."""
    spent = [max(0, full - (left[index] if index < len(left) else 0)) for index, full in enumerate(before)]
    if any(was and not now for was, now in zip(before, after, strict=True)):
        return [max(0, full - sum(spent)) for full in after]
    return [max(0, full - gone) for full, gone in zip(after, spent, strict=True)]
