"""The monsters of the SRD 5.1. See static_data/CREDITS.md."""

from enum import Enum, auto

import worldstore as ws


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
    swarm: bool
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
    darkvision: int | None
    blindsight: int | None
    tremorsense: int | None
    truesight: int | None
    passive_perception: int

    @property
    def archetype(self) -> str:
        return f"srd:{self.key}"
