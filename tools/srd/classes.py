"""Character classes, and what each has at each level."""

from collections.abc import Iterator

from tools.srd.cells import Row, keys
from tools.srd.source import Record

ARMOR = {
    "light-armor": ["light"],
    "medium-armor": ["medium"],
    "heavy-armor": ["heavy"],
    "all-armor": ["light", "medium", "heavy"],
    "shields": ["shield"],
}
# Any other weapon proficiency is the plural of the weapon's key.
WEAPONS = {
    "simple-weapons": "simple",
    "martial-weapons": "martial",
    "crossbows-light": "crossbow-light",
    "hand-crossbows": "crossbow-hand",
}
TOOLS = ("herbalism-kit", "thieves-tools")

# The source counts extra attacks for the fighter alone. These classes gain one, and no more.
EXTRA_ATTACK_LEVEL = {"barbarian": 5, "monk": 5, "paladin": 5, "ranger": 5}


def class_rows(character_class: Record) -> Iterator[Row]:
    proficiencies = [key for key in keys(character_class["proficiencies"]) if not key.startswith("saving-throw-")]
    weapons = [key for key in proficiencies if key not in ARMOR and key not in TOOLS]
    skills, casting = character_class["proficiency_choices"][0], character_class.get("spellcasting")
    yield {
        "key": character_class["index"],
        "name": character_class["name"],
        "hit_die": character_class["hit_die"],
        "saving_throws": keys(character_class["saving_throws"]),
        "spellcasting_ability": casting and casting["spellcasting_ability"]["index"],
        "armor": [kind for key in proficiencies for kind in ARMOR.get(key, [])],
        "weapons": [WEAPONS.get(key, key.removesuffix("s")) for key in weapons],
        "skill_count": skills["choose"],
        "skills": [option["item"]["index"].removeprefix("skill-") for option in skills["from"]["options"]],
    }


def level_rows(level: Record) -> Iterator[Row]:
    if "subclass" in level:
        return
    casting = level.get("spellcasting", {})
    yield {
        "key": level["index"],
        "character_class": level["class"]["index"],
        "level": level["level"],
        "cantrips_known": casting.get("cantrips_known", 0),
        "spells_known": casting.get("spells_known"),
        "slots": [casting.get(f"spell_slots_level_{slot}", 0) for slot in range(1, 10)],
        "extra_attacks": extra_attacks(level),
    }


def extra_attacks(level: Record) -> int:
    if gained_at := EXTRA_ATTACK_LEVEL.get(level["class"]["index"]):
        return 1 if level["level"] >= gained_at else 0
    return int(level.get("class_specific", {}).get("extra_attacks", 0))
