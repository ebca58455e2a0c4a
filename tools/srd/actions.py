"""The actions of monsters. The source's fields leave out reach, range and many saves, so those come from its text."""

import re
from collections.abc import Iterator

from tools.srd.cells import Row, dice, slug
from tools.srd.monsters import has_trait
from tools.srd.source import Record

REACH = re.compile(r"reach (\d+) ?ft")
RANGE = re.compile(r"ranged? (\d+)(?: ft\.)?(?:/(\d+))? ?ft")
SAVE = re.compile(r"DC (?P<dc>\d+) (?P<ability>Str|Dex|Con|Int|Wis|Cha)\w+ saving throw")
DAMAGE = re.compile(r"\((?P<dice>\d+d\d+(?: ?[+-] ?\d+)?)\) (?P<type>\w+) damage")
TWO_HANDED = re.compile(r"\(([^()]+)\) \w+ damage (?:if|when) (?:used|wielded) with two hands")
HALVED = re.compile(r"half as much damage|half the \w+ damage")

# Where the source counts attacks in words or dice: a hydra starts with five heads, and 1d4 averages 2, rounded down.
ATTACK_COUNTS = {"Number of Heads": 5, "1d4": 2}

CORRECTIONS: dict[str, Row] = {
    # The acid comes from the disease, minutes later, and not from the hit.
    "aboleth-tentacle": {"damage2_dice": None, "damage2_type": None},
    # The source's fields miss these, or disagree with its text.
    "veteran-multiattack": {"attacks": ["veteran-longsword", "veteran-longsword", "veteran-shortsword"]},
    "pit-fiend-mace": {"damage2_dice": "6d6", "damage2_type": "fire"},
    "gelatinous-cube-engulf": {"save_damage": "first"},
}

# The save in these texts is not a target's answer to the action: it is the monster's own, a bystander's, one for an
# object, or one on later turns.
INCIDENTAL_SAVES = {
    "behir-swallow",
    "ice-devil-wall-of-ice",
    "kraken-fling",
    "remorhaz-swallow",
    "rust-monster-antennae",
    "shambling-mound-engulf",
    "tarrasque-swallow",
}

Damage = tuple[str, str]


def action_rows(monster: Record) -> Iterator[Row]:
    magical = has_trait(monster, "weapon attacks are magical")
    for action in monster.get("actions", []):
        choices = action["options"]["from"]["options"] if "options" in action else action.get("attacks")
        for choice in choices or [action]:
            text = choice_text(action["desc"], choice["name"]) if choices else action["desc"]
            key = action_key(monster, choice["name"])
            row = {
                "key": key,
                "monster": monster["index"],
                "name": choice["name"],
                "kind": None,
                "group": slug(action["name"]) if choices else None,
                **attack(choice, text),
                **damage_and_save(choice, "" if key in INCIDENTAL_SAVES else text),
                **limits(action.get("usage", {})),
                "attacks": routine(monster, action),
                "magical": magical and "Weapon Attack" in text,
            } | CORRECTIONS.get(key, {})
            row["kind"] = "attack" if row["attack_bonus"] is not None else "save" if row["save_dc"] else "other"
            yield row


def action_key(monster: Record, name: str) -> str:
    return f"{monster['index']}-{slug(name)}"


def choice_text(text: str, name: str) -> str:
    """The paragraph about one of several breaths or roars."""
    return text.partition(f"{name}.")[2].partition("\n")[0]


def attack(action: Record, text: str) -> Row:
    opening = text.partition("Hit:")[0] if "to hit" in text else ""
    reach, distance = REACH.search(opening), RANGE.search(opening)
    return {
        "attack_bonus": action.get("attack_bonus") if opening else None,
        "reach_ft": reach and reach[1],
        "range_ft": distance and distance[1],
        "long_range_ft": distance and distance[2],
    }


def damage_and_save(action: Record, text: str) -> Row:
    damages = listed_damage(action)
    ability = dc = on_success = save_damage = None
    if save := SAVE.search(text):
        ability, dc = save["ability"].lower(), save["dc"]
        on_success = "half" if HALVED.search(text, save.end()) else "none"
        if governed := damage_of_save(text[save.end() :]):
            if governed not in damages:
                damages.append(governed)
            save_damage = ("first", "second")[damages.index(governed)]
    two_handed = TWO_HANDED.search(text)
    first, second = [*damages, (None, None), (None, None)][:2]
    return {
        "damage_dice": first[0],
        "damage_type": first[1],
        "damage2_dice": second[0],
        "damage2_type": second[1],
        "two_handed_dice": two_handed and dice(two_handed[1]),
        "save_ability": ability,
        "save_dc": dc,
        "on_success": on_success,
        "save_damage": save_damage,
    }


def listed_damage(action: Record) -> list[Damage]:
    """Of a choice, such as one hand or two, this takes the first."""
    entries = [entry["from"]["options"][0] if "from" in entry else entry for entry in action.get("damage", [])]
    return [(dice(entry["damage_dice"]), entry["damage_type"]["index"]) for entry in entries]


def damage_of_save(text: str) -> Damage | None:
    """The damage of failing a save, given the text that follows `saving throw`."""
    outcome = re.match(r"[^.]*(\. On a fail[^.]*)?", text)
    found = outcome and DAMAGE.search(outcome[0])
    return (dice(found["dice"]), found["type"]) if found else None


def limits(usage: Record) -> Row:
    return {
        "recharge_min": usage.get("min_value"),
        "uses_per_day": usage.get("times"),
        "recharge_on_rest": usage.get("type") == "recharge after rest",
    }


def routine(monster: Record, action: Record) -> list[str]:
    """The attacks of a Multiattack's first routine, without steps that make no attack roll (Frightful Presence)."""
    steps = action.get("actions", [])
    if "action_options" in action:
        first = action["action_options"]["from"]["options"][0]
        steps = first.get("items", [first])
    by_name = {bare_name(other["name"]): other for other in monster["actions"]}
    attacks = []
    for step in steps:
        made = by_name[bare_name(step["action_name"])]
        if "to hit" in made["desc"]:
            attacks += [action_key(monster, made["name"])] * int(ATTACK_COUNTS.get(step["count"], step["count"]))
    return attacks


def bare_name(name: str) -> str:
    """`Claw`, for `Claws (Hag Form Only)`: a routine does not always spell an action as the action does."""
    return name.partition(" (")[0].removesuffix("s")
