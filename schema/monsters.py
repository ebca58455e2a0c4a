"""The monsters of the SRD 5.1. See static_data/CREDITS.md."""

from enum import Enum, auto
from typing import Annotated

import worldstore as ws
from schema.rules import Ability, Condition, DamageType


class Size(Enum):
    tiny = auto()
    small = auto()
    medium = auto()
    large = auto()
    huge = auto()
    gargantuan = auto()


class Monster(ws.StaticTable, source="monsters.csv", public=True):
    """A stat block. Distances are in feet, and `None` means that the monster has no such speed or sense."""

    key: str
    name: str
    size: Size
    type: str
    subtype: str | None
    swarm: bool
    alignment: str
    armor_class: int
    hit_points: int
    hit_dice: str
    speed_walk: int | None
    speed_fly: int | None
    speed_swim: int | None
    speed_climb: int | None
    speed_burrow: int | None
    hover: bool
    strength: int
    dexterity: int
    constitution: int
    intelligence: int
    wisdom: int
    charisma: int
    challenge_rating: float
    xp: int
    proficiency_bonus: int
    damage_vulnerabilities: list[ws.Ref[DamageType]]
    damage_resistances: list[ws.Ref[DamageType]]
    damage_immunities: list[ws.Ref[DamageType]]
    # These hold against nonmagical weapons, unless the weapon is what the bypass names: silvered or adamantine.
    nonmagical_resistances: list[ws.Ref[DamageType]]
    nonmagical_resistances_bypass: str | None
    nonmagical_immunities: list[ws.Ref[DamageType]]
    nonmagical_immunities_bypass: str | None
    special_defenses: list[str]
    condition_immunities: list[ws.Ref[Condition]]
    darkvision: int | None
    blindsight: int | None
    tremorsense: int | None
    truesight: int | None
    passive_perception: int
    magic_resistance: bool  # advantage on saving throws against magic

    @property
    def archetype(self) -> str:
        return f"srd:{self.key}"


class MonsterAction(ws.StaticTable, source="monster_actions.csv", public=True):
    """Something that a monster can do on its turn. An attack may call for a saving throw too."""

    key: str
    monster: Annotated[ws.Ref[Monster], ws.Index]
    name: str
    kind: str  # attack, save or other
    group: str | None  # a monster's actions in one group share their recharge or uses

    attack_bonus: int | None
    reach_ft: int | None
    range_ft: int | None
    long_range_ft: int | None

    damage_dice: str | None
    damage_type: ws.Ref[DamageType] | None
    damage2_dice: str | None
    damage2_type: ws.Ref[DamageType] | None
    two_handed_dice: str | None

    save_ability: ws.Ref[Ability] | None
    save_dc: int | None
    on_success: str | None  # the damage after a save: none or half
    save_damage: str | None  # which damage the save changes, if any: first or second

    recharge_min: int | None  # the lowest roll of a d6 that recharges it
    uses_per_day: int | None
    recharge_on_rest: bool

    attacks: list[ws.Ref["MonsterAction"]]  # of a Multiattack: each attack, as often as it is made
    magical: bool  # a weapon attack that a trait makes magical


class MonsterProficiency(ws.StaticTable, source="monster_proficiencies.csv", public=True):
    """A monster's whole bonus to a saving throw or a skill, under a key such as `goblin-skill-stealth`."""

    key: str
    monster: Annotated[ws.Ref[Monster], ws.Index]
    kind: str  # save or skill
    target: str  # a key of Ability or of Skill
    bonus: int
