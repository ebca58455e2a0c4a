"""Stat blocks, and their saving throw and skill bonuses."""

import re
from collections.abc import Iterator

from tools.srd.cells import Row, dice, keys, slug
from tools.srd.source import Record

SPEEDS = ("walk", "fly", "swim", "climb", "burrow")
ABILITIES = ("strength", "dexterity", "constitution", "intelligence", "wisdom", "charisma")
SENSES = ("darkvision", "blindsight", "tremorsense", "truesight")

NONMAGICAL = re.compile(r"(?P<types>.+) from nonmagical weapons(?: that aren't (?P<bypass>\w+))?")
SPECIAL_DEFENSES = {
    "damage from spells": "resistant-to-spell-damage",
    "bludgeoning, piercing, and slashing from nonmagical attacks (from stoneskin)": (
        "nonmagical-resistance-from-stoneskin"
    ),
    "piercing from magic weapons wielded by good creatures": "vulnerable-to-good-magic-piercing",
}


def monster_rows(monster: Record) -> Iterator[Row]:
    swarm = re.fullmatch(r"swarm of \w+ (\w+)s", monster["type"])
    yield {
        "key": monster["index"],
        "name": monster["name"],
        "size": monster["size"].lower(),
        "type": swarm[1] if swarm else monster["type"],
        "subtype": slug(monster.get("subtype", "")),
        "swarm": swarm is not None,
        "alignment": slug(re.sub(r"\(\d+%\)", "", monster["alignment"])),
        "armor_class": standing_armor_class(monster["armor_class"]),
        "hit_points": monster["hit_points"],
        "hit_dice": dice(monster["hit_points_roll"]),
        **{f"speed_{mode}": feet(monster["speed"].get(mode)) for mode in SPEEDS},
        "hover": monster["speed"].get("hover", False),
        **{ability: monster[ability] for ability in ABILITIES},
        "challenge_rating": monster["challenge_rating"],
        "xp": monster["xp"],
        "proficiency_bonus": monster["proficiency_bonus"],
        **defenses(monster),
        "condition_immunities": list(dict.fromkeys(keys(monster["condition_immunities"]))),
        **{sense: feet(monster["senses"].get(sense)) for sense in SENSES},
        "passive_perception": monster["senses"]["passive_perception"],
        "magic_resistance": has_trait(monster, "advantage on saving throws against spells"),
    }


def proficiency_rows(monster: Record) -> Iterator[Row]:
    for entry in monster["proficiencies"]:
        kind, target = entry["proficiency"]["index"].replace("saving-throw", "save").split("-", 1)
        key = f"{monster['index']}-{kind}-{target}"
        yield {"key": key, "monster": monster["index"], "kind": kind, "target": target, "bonus": entry["value"]}


def has_trait(monster: Record, phrase: str) -> bool:
    return any(phrase in trait["desc"] for trait in monster.get("special_abilities", []))


def defenses(monster: Record) -> Row:
    """The source lists plain damage types and whole phrases together. Here each sort has its columns."""
    row: Row = {"damage_vulnerabilities": [], "damage_resistances": [], "damage_immunities": []}
    for kind in ("resistances", "immunities"):
        row |= {f"nonmagical_{kind}": [], f"nonmagical_{kind}_bypass": None}
    row["special_defenses"] = []
    for kind in ("vulnerabilities", "resistances", "immunities"):
        for entry in monster[f"damage_{kind}"]:
            if entry.isalpha():
                row[f"damage_{kind}"].append(entry)
            elif nonmagical := NONMAGICAL.fullmatch(entry):
                row[f"nonmagical_{kind}"] += re.split(r",? and |, ", nonmagical["types"])
                row[f"nonmagical_{kind}_bypass"] = nonmagical["bypass"]
            else:
                row["special_defenses"].append(SPECIAL_DEFENSES[entry])
    return row


def standing_armor_class(entries: list[Record]) -> int:
    """With a shield, and without a spell or a condition such as being prone."""
    return max(int(entry["value"]) for entry in entries if entry["type"] not in ("spell", "condition"))


def feet(distance: str | None) -> int | None:
    """60, for `60 ft. (blind beyond this radius)`."""
    return None if distance is None else int(distance.partition(" ft.")[0])
