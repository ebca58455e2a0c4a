"""Weapons, armor, gear, tools, mounts and vehicles."""

from collections.abc import Iterator

from tools.srd.cells import Row, dice, keys, slug
from tools.srd.source import Record

COPPER_PER_COIN = {"cp": 1, "sp": 10, "ep": 50, "gp": 100, "pp": 1000}
SUBCATEGORIES = ("category_range", "armor_category", "tool_category", "vehicle_category")


def equipment_rows(item: Record) -> Iterator[Row]:
    damage, two_handed, armor = item.get("damage"), item.get("two_handed_damage"), item.get("armor_class", {})
    # A melee weapon's `range` is 5 feet whatever its reach, so only a throw counts.
    distance = item["range"] if item.get("weapon_range") == "Ranged" else item.get("throw_range", {})
    yield {
        "key": item["index"],
        "name": item["name"],
        "category": item["equipment_category"]["index"],
        "subcategory": subcategory(item),
        "cost_cp": item["cost"]["quantity"] * COPPER_PER_COIN[item["cost"]["unit"]],
        "weight_lb": item.get("weight"),
        "quantity": item.get("quantity", 1),
        "damage_dice": damage and dice(damage["damage_dice"]),
        "damage_type": damage and damage["damage_type"]["index"],
        "two_handed_dice": two_handed and dice(two_handed["damage_dice"]),
        "range_ft": distance.get("normal"),
        "long_range_ft": distance.get("long"),
        "properties": keys(item.get("properties", [])),
        "armor_base_ac": armor.get("base"),
        "armor_dex_bonus": armor.get("dex_bonus"),
        "armor_max_dex_bonus": armor.get("max_bonus"),
        "strength_minimum": item.get("str_minimum") or None,
        "stealth_disadvantage": item.get("stealth_disadvantage"),
    }


def subcategory(item: Record) -> str:
    names = [item[field] for field in SUBCATEGORIES if field in item]
    return slug(names[0] if names else item["gear_category"]["index"])
