"""Spells, and their dice at each level."""

from collections.abc import Iterator

from tools.srd.cells import Row, dice, keys, slug
from tools.srd.source import Record

FEET_PER_UNIT = {"feet": 1, "mile": 5280, "miles": 5280}

# What a spell's description says and its fields leave out.
CORRECTIONS: dict[str, Row] = {
    "call-lightning": {"save_ability": "dex", "on_success": "half"},
    "flaming-sphere": {"save_ability": "dex", "on_success": "half"},
    "flame-blade": {"attack_type": "melee"},
    "scorching-ray": {"attack_type": "ranged"},
    "flame-strike": {"damage2_type": "radiant"},
    "ice-storm": {"damage2_type": "cold"},
    "meteor-swarm": {"damage2_type": "bludgeoning"},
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
    damage = spell.get("damage", {})
    for effect, by, rolls in (
        ("damage", "slot", damage.get("damage_at_slot_level", {})),
        ("damage", "character_level", damage.get("damage_at_character_level", {})),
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
