"""The spells of the SRD 5.1. See static_data/CREDITS.md."""

from typing import Annotated

import worldstore as ws
from schema.classes import CharacterClass
from schema.rules import Ability, DamageType


class Spell(ws.StaticTable, source="spells.csv", public=True):
    """How a spell is cast and resisted. A cantrip has level 0."""

    key: str
    name: str
    level: int
    school: str
    casting_time: str
    range: str  # self, touch, sight, special, unlimited, or a distance
    range_ft: int | None
    duration: str
    concentration: bool
    ritual: bool
    components: list[str]  # v, s, m
    classes: list[ws.Ref[CharacterClass]]
    attack_type: str | None  # melee or ranged
    save_ability: ws.Ref[Ability] | None
    on_success: str | None  # the damage after a save: none, half or other
    damage_type: ws.Ref[DamageType] | None
    damage2_type: ws.Ref[DamageType] | None
    area_shape: str | None  # cone, cube, cylinder, line or sphere
    area_size_ft: int | None


class SpellScaling(ws.StaticTable, source="spell_scaling.csv", public=True):
    """A spell's dice from `level` up, until its next row.

    In `1d8+MOD`, `MOD` is the spellcasting modifier. `2d8+4d6` is the spell's `damage_type`, then its `damage2_type`.
    """

    key: str
    spell: Annotated[ws.Ref[Spell], ws.Index]
    by: str  # slot or character_level
    level: int
    effect: str  # damage or heal
    dice: str
