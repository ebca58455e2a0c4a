"""The bundled SRD tables: known facts, and a comparison with an independent extraction."""

import csv
from pathlib import Path

import pytest

import worldstore as ws

ROOT = Path(__file__).resolve().parents[2]
INDEPENDENT = ROOT.parent / "shared" / "srd"

COUNTS = {
    "abilities": 6,
    "skills": 18,
    "damage_types": 13,
    "conditions": 15,
    "proficiency": 20,
    "monsters": 334,
    "monster_proficiencies": 714,
    "monster_actions": 863,
    "spells": 319,
    "spell_scaling": 334,
    "equipment": 237,
    "classes": 12,
    "class_levels": 240,
}

# Everything in which the bundled files differ from the independent extraction.
ADDED_FILES = {"classes", "class_levels"}
ADDED_COLUMNS = {"monsters": ["magic_resistance"], "monster_actions": ["attacks", "magical"]}
ADDED_ROWS = {
    # These spells' descriptions give their damage in higher slots, and the source's fields do not.
    "spell_scaling": {
        f"{spell}-slot-{slot}"
        for spell, level in {"disintegrate": 6, "freezing-sphere": 6, "phantasmal-killer": 4, "wall-of-fire": 4}.items()
        for slot in range(level + 1, 10)
    },
}
CHANGED_CELLS = {
    "monster_actions": {
        # Its description gives damage for two hands, and the source's fields do not.
        ("azer-warhammer", "two_handed_dice"): "1d10+3",
    },
    "spells": {
        # The source's 40 feet is the cylinder's height, and not its radius.
        ("flame-strike", "area_size_ft"): "10",
        # The ray has one target. The source's cube is how much of a huge object it destroys.
        ("disintegrate", "area_shape"): "",
        ("disintegrate", "area_size_ft"): "",
    },
}


def read(table, folder=ROOT / "static_data"):
    with (folder / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        return {row["key"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("table", sorted(COUNTS.keys() - ADDED_FILES))
def test_every_cell_agrees_with_an_independent_extraction(table):
    if not INDEPENDENT.is_dir():
        pytest.skip("the independent SRD extraction is not beside the repository")
    ours, theirs = read(table), read(table, INDEPENDENT)
    assert ours.keys() - theirs.keys() == ADDED_ROWS.get(table, set())
    changed = {}
    for key, row in theirs.items():
        assert list(ours[key]) == [*row, *ADDED_COLUMNS.get(table, [])]
        changed |= {(key, column): ours[key][column] for column in row if ours[key][column] != row[column]}
    assert changed == CHANGED_CELLS.get(table, {})


def test_the_files_are_complete():
    assert {table: len(read(table)) for table in COUNTS} == COUNTS


@pytest.mark.parametrize(
    ("table", "key", "expected"),
    [
        ("skills", "stealth", {"ability": "dex"}),
        ("proficiency", "level-17", {"bonus": "6"}),
        ("monsters", "goblin", {"armor_class": "15", "hit_points": "7", "magic_resistance": "false"}),
        ("monsters", "werewolf-wolf", {"nonmagical_immunities_bypass": "silvered", "damage_immunities": ""}),
        ("monsters", "balor", {"magic_resistance": "true"}),
        ("monster_proficiencies", "goblin-skill-stealth", {"bonus": "6"}),
        ("monster_actions", "goblin-shortbow", {"attack_bonus": "4", "range_ft": "80", "long_range_ft": "320"}),
        ("monster_actions", "adult-red-dragon-fire-breath", {"damage_dice": "18d6", "on_success": "half"}),
        ("monster_actions", "brown-bear-multiattack", {"attacks": "brown-bear-bite|brown-bear-claws"}),
        ("monster_actions", "pit-fiend-mace", {"damage2_dice": "6d6", "magical": "true"}),
        ("monster_actions", "aboleth-tentacle", {"damage2_dice": "", "magical": "false"}),
        ("spells", "fireball", {"level": "3", "range_ft": "150", "save_ability": "dex", "area_size_ft": "20"}),
        ("spell_scaling", "fire-bolt-character-level-11", {"dice": "3d10"}),
        ("spell_scaling", "disintegrate-slot-7", {"dice": "13d6+40"}),
        ("equipment", "longsword", {"cost_cp": "1500", "damage_dice": "1d8", "two_handed_dice": "1d10"}),
        ("equipment", "shield", {"subcategory": "shield", "armor_base_ac": "2"}),
        ("classes", "fighter", {"hit_die": "10", "armor": "light|medium|heavy|shield", "weapons": "simple|martial"}),
        ("class_levels", "wizard-3", {"cantrips_known": "3", "spells_known": "", "slots": "4|2|0|0|0|0|0|0|0"}),
        ("class_levels", "warlock-11", {"spells_known": "11", "slots": "0|0|0|0|3|0|0|0|0"}),
        ("class_levels", "monk-4", {"extra_attacks": "0"}),
        ("class_levels", "monk-5", {"extra_attacks": "1"}),
        ("class_levels", "fighter-20", {"extra_attacks": "3"}),
    ],
)
def test_known_facts(table, key, expected):
    row = read(table)[key]
    assert {column: row[column] for column in expected} == expected


def test_a_multiattack_is_made_of_its_own_monsters_attacks():
    actions = read("monster_actions")
    for action in actions.values():
        assert bool(action["attacks"]) == (action["name"] == "Multiattack")
        for key in filter(None, action["attacks"].split("|")):
            assert (actions[key]["monster"], actions[key]["kind"]) == (action["monster"], "attack")


def test_keys_that_may_name_one_of_two_things_name_something():
    weapons = {key for key, item in read("equipment").items() if item["category"] == "weapon"}
    for character_class in read("classes").values():
        assert set(character_class["weapons"].split("|")) <= weapons | {"simple", "martial"}
    targets = {"save": read("abilities"), "skill": read("skills")}
    assert all(row["target"] in targets[row["kind"]] for row in read("monster_proficiencies").values())


def test_the_world_loads_the_tables_and_joins_them():
    with ws.World.memory(ROOT, clock=ws.ManualClock()) as world:
        rows = world.sql(
            "select a.key from monster_action a join monster m on m.key = a.monster where m.name = 'Goblin' order by 1"
        )
        assert rows["key"].to_pylist() == ["goblin-scimitar", "goblin-shortbow"]
