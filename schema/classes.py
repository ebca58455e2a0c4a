"""The character classes of the SRD 5.1. See static_data/CREDITS.md."""

from typing import Annotated

import worldstore as ws
from schema.rules import Ability, Skill


class CharacterClass(ws.StaticTable, source="classes.csv", public=True):
    """A class and its proficiencies. A new character chooses `skill_count` of the `skills`."""

    key: str
    name: str
    hit_die: int
    saving_throws: list[ws.Ref[Ability]]
    spellcasting_ability: ws.Ref[Ability] | None
    armor: list[str]  # light, medium, heavy, shield
    weapons: list[str]  # simple, martial, or keys of Equipment
    skill_count: int
    skills: list[ws.Ref[Skill]]


class ClassLevel(ws.StaticTable, source="class_levels.csv", public=True):
    """What a class has at one level, under a key such as `wizard-3`."""

    key: str
    character_class: Annotated[ws.Ref[CharacterClass], ws.Index]
    level: int
    cantrips_known: int
    spells_known: int | None  # None for a class that prepares its spells, or has none
    slots: list[int]  # nine counts, for spell levels 1 to 9
    extra_attacks: int
