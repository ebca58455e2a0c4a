"""Making a character."""

import re

import worldstore as ws
from reducers.conditions import is_living
from reducers.inventory import add_items
from reducers.levels import set_spells
from reducers.sheets import class_level, modifier
from reducers.travel import place_newcomer
from schema.advancement import AdvancementState
from schema.atlas import Person
from schema.characters import AbilityScoreState, CharacterState, HealthState, SpellSlotState
from schema.classes import CharacterClass
from schema.items import InventoryState, Stack
from schema.rules import Skill
from schema.spells import Spell

MAX_NAME_LENGTH = 40
NAME = re.compile(r"\w+(?:[ '-]\w+)*")
POINTS = 27
POINT_COSTS = {8: 0, 9: 1, 10: 2, 11: 3, 12: 4, 13: 5, 14: 7, 15: 9}
STARTING_COPPER = 1_000

Kit = tuple[str, str | None, str | None]
"""A weapon, armor and a shield."""

KITS: dict[str, Kit] = {
    "barbarian": ("greataxe", None, None),
    "bard": ("rapier", "leather-armor", None),
    "cleric": ("mace", "scale-mail", "shield"),
    "druid": ("scimitar", "leather-armor", "shield"),
    "fighter": ("longsword", "chain-mail", "shield"),
    "monk": ("shortsword", None, None),
    "paladin": ("longsword", "chain-mail", "shield"),
    "ranger": ("longbow", "leather-armor", None),
    "rogue": ("rapier", "leather-armor", None),
    "sorcerer": ("dagger", None, None),
    "warlock": ("dagger", "leather-armor", None),
    "wizard": ("quarterstaff", None, None),
}
SPARES = {"ranger": [Stack("arrow", 20), Stack("shortsword")]}
PLAIN_KIT: Kit = ("quarterstaff", None, None)


class Scores(ws.Record):
    """Each is from 8 to 15. The standard array of 15, 14, 13, 12, 10 and 8 costs all of the 27 points."""

    strength: ws.i8
    dexterity: ws.i8
    constitution: ws.i8
    intelligence: ws.i8
    wisdom: ws.i8
    charisma: ws.i8


@ws.reducer(public=True)
def create_character(
    tx: ws.Transaction,
    name: str,
    character_class: ws.Ref[CharacterClass],
    scores: Scores,
    skills: list[ws.Ref[Skill]] | None = None,
    spells: list[ws.Ref[Spell]] | None = None,
) -> ws.Entity:
    """Make your character, or replace one who has died. The name has up to 40 characters. Returns its entity."""
    if tx.caller == ws.ADMIN:
        raise ws.Rejected("not_a_player", "The admin has no character.", "Call this with a player's token.")
    character, chosen = tx.player(tx.caller), tx.table(CharacterClass).get(character_class)
    is_successor = tx.has(character, CharacterState)
    if is_successor:
        if is_living(tx, character):
            raise ws.Rejected("character_exists", "You have a character who is alive.")
        tx.despawn(character)  # and with it go its memories, its factions and its name
        character = tx.player(tx.caller)
    _check_name(tx, name)
    _check_skills(chosen, skills or [])
    tx.set(character, _bought(scores))
    tx.set(character, CharacterState(name, character_class, skills=skills or []))
    hit_points = chosen.hit_die + modifier(tx, character, "con")
    tx.set(character, HealthState(hit_points, hit_points))
    tx.set(character, AdvancementState())
    tx.set(character, SpellSlotState(class_level(tx, character).slots))
    set_spells(tx, character, spells or [])
    _outfit(tx, character, character_class, is_successor)
    place_newcomer(tx, character)
    return character


def _check_name(tx: ws.Transaction, name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not NAME.fullmatch(name):
        rule = f"A name has up to {MAX_NAME_LENGTH} characters: words, joined by a space, a hyphen or an apostrophe."
        raise ws.Rejected("invalid_name", rule)
    if tx.table(CharacterState).where(name=name) or any(each.name == name for each in tx.table(Person)):
        raise ws.Rejected("name_taken", f"There is already a {name}.")


def _check_skills(chosen: CharacterClass, skills: list[str]) -> None:
    if len(skills) > chosen.skill_count or len(set(skills) & set(chosen.skills)) < len(skills):
        rule = f"A {chosen.key} has up to {chosen.skill_count} of these: {', '.join(chosen.skills)}."
        raise ws.Rejected("invalid_skills", rule)


def _bought(scores: Scores) -> AbilityScoreState:
    six = (scores.strength, scores.dexterity, scores.constitution, scores.intelligence, scores.wisdom, scores.charisma)
    if any(score not in POINT_COSTS for score in six) or sum(POINT_COSTS[score] for score in six) > POINTS:
        hint = "The standard array, of 15, 14, 13, 12, 10 and 8 in any order, will do."
        raise ws.Rejected("invalid_scores", f"Scores are from 8 to 15, and cost at most {POINTS} points.", hint)
    return AbilityScoreState(*six)


def _outfit(tx: ws.Transaction, character: ws.Entity, character_class: str, is_successor: bool) -> None:
    """A successor gets only a staff, or else dying would pay."""
    weapon, armor, shield = kit = PLAIN_KIT if is_successor else KITS.get(character_class, PLAIN_KIT)
    add_items(tx, character, [Stack(item) for item in kit if item])
    if not is_successor:
        add_items(tx, character, SPARES.get(character_class, []), STARTING_COPPER)
    tx.patch(character, InventoryState, weapon=weapon, armor=armor, shield=shield)
