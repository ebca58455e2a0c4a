"""Abilities, skills, damage types, conditions and the proficiency bonus."""

from collections.abc import Iterator

from tools.srd.cells import Row
from tools.srd.source import Record


def name_rows(record: Record) -> Iterator[Row]:
    yield {"key": record["index"], "name": record["name"]}


def ability_rows(ability: Record) -> Iterator[Row]:
    yield {"key": ability["index"], "name": ability["full_name"]}


def skill_rows(skill: Record) -> Iterator[Row]:
    yield {"key": skill["index"], "name": skill["name"], "ability": skill["ability_score"]["index"]}


def proficiency_rows(level: Record) -> Iterator[Row]:
    # The source repeats the same bonuses for every class.
    if level["class"]["index"] == "fighter" and "subclass" not in level:
        yield {"key": f"level-{level['level']}", "level": level["level"], "bonus": level["prof_bonus"]}
