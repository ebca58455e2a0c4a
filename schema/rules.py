"""The terms of the SRD 5.1 that other tables refer to. See static_data/CREDITS.md."""

from typing import Annotated

import worldstore as ws


class Ability(ws.StaticTable, source="abilities.csv", public=True):
    """The keys are `str`, `dex`, `con`, `int`, `wis` and `cha`."""

    key: str
    name: str


class Skill(ws.StaticTable, source="skills.csv", public=True):
    key: str
    name: str
    ability: ws.Ref[Ability]


class DamageType(ws.StaticTable, source="damage_types.csv", public=True):
    key: str
    name: str


class Condition(ws.StaticTable, source="conditions.csv", public=True):
    key: str
    name: str


class Proficiency(ws.StaticTable, source="proficiency.csv", public=True):
    """The proficiency bonus at a character level, under a key such as `level-5`."""

    key: str
    level: Annotated[int, ws.Unique]
    bonus: int
