"""Spells, and their dice at each level."""

import re
from collections.abc import Iterator

from tools.srd.cells import Row, dice, keys, slug
from tools.srd.source import Record

FEET_PER_UNIT = {"feet": 1, "mile": 5280, "miles": 5280}
PER_SLOT = re.compile(r"the damage increases by (\d+)d\d+ for each slot level above")

# What a spell's description says and its fields leave out or get wrong.
CORRECTIONS: dict[str, Row] = {
    "call-lightning": {"save_ability": "dex", "on_success": "half"},
    "flaming-sphere": {"save_ability": "dex", "on_success": "half"},
    "flame-blade": {"attack_type": "melee"},
    "scorching-ray": {"attack_type": "ranged"},
    "ice-storm": {"damage2_type": "cold"},
    "meteor-swarm": {"damage2_type": "bludgeoning"},
    # The source gives this cylinder's height, and every other one's radius.
    "flame-strike": {"damage2_type": "radiant", "area_size_ft": 10},
    # The ray has one target. The source's cube is how much of a huge object it destroys.
    "disintegrate": {"area_shape": None, "area_size_ft": None},
}


def spell_rows(spell: Record) -> Iterator[Row]:
    save, area = spell.get("dc"), spell.get("area_of_effect")
    number, _, unit = spell["range"].partition(" ")
    yield {
        "key": spell["index"],
        "name": spell["name"],
        "level": spell["level"],
        "school": spell["school"]["index"],
        "casting_time": spell["casting_time"].lower(),
        "range": spell["range"].lower(),
        "range_ft": int(number) * FEET_PER_UNIT[unit] if unit else None,
        "duration": spell["duration"].lower(),
        "concentration": spell["concentration"],
        "ritual": spell["ritual"],
        "components": [component.lower() for component in spell["components"]],
        "classes": keys(spell["classes"]),
        "attack_type": spell.get("attack_type"),
        "save_ability": save and save["dc_type"]["index"],
        "on_success": save and save["dc_success"],
        "damage_type": spell.get("damage", {}).get("damage_type", {}).get("index"),
        "damage2_type": None,
        "area_shape": area and area["type"],
        "area_size_ft": area and area["size"],
    } | CORRECTIONS.get(spell["index"], {})


def scaling_rows(spell: Record) -> Iterator[Row]:
    for effect, by, rolls in (
        ("damage", "slot", damage_by_slot(spell)),
        ("damage", "character_level", spell.get("damage", {}).get("damage_at_character_level", {})),
        ("heal", "slot", spell.get("heal_at_slot_level", {})),
    ):
        for level in sorted(rolls, key=int):
            yield {
                "key": f"{spell['index']}-{slug(by)}-{level}",
                "spell": spell["index"],
                "by": by,
                "level": level,
                "effect": effect,
                "dice": dice(rolls[level]),
            }


def damage_by_slot(spell: Record) -> dict[str, str]:
    """Some spells list their lowest slot alone, and say only in their text how the damage grows."""
    rolls: dict[str, str] = spell.get("damage", {}).get("damage_at_slot_level", {})
    growth = PER_SLOT.search(" ".join(spell.get("higher_level", [])))
    if len(rolls) != 1 or not growth:
        return rolls
    lowest = spell["level"]
    count, die = rolls[str(lowest)].split("d")
    return {str(slot): f"{int(count) + (slot - lowest) * int(growth[1])}d{die}" for slot in range(lowest, 10)}
