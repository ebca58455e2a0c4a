"""The importer, on a small database of made-up records."""

import csv
import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tools.srd.__main__ import FILES, main

ROOT = Path(__file__).resolve().parents[2]


def ref(key):
    return {"index": key}


def damage(dice, kind):
    return {"damage_dice": dice, "damage_type": ref(kind)}


def options(*choices):
    return {"from": {"options": list(choices)}}


STING = {
    "name": "Sting",
    "desc": "Melee or Ranged Weapon Attack: +4 to hit, reach 5 ft. or range 20/60 ft., one target. Hit: 5 (1d6 + 2) "
    "piercing damage, or 6 (1d8 + 2) piercing damage if used with two hands, and the target must make a DC 11 "
    "Constitution saving throw, taking 7 (2d6) poison damage on a failed save, or half as much damage on a success.",
    "attack_bonus": 4,
    "damage": [options(damage("1d6+2", "piercing"), damage("1d8+2", "piercing"))],
}
DUSTS = {
    "name": "Dusts",
    "desc": "One of these.\nHot Dust. Make a DC 12 Dexterity saving throw, taking 9 (2d8) fire damage on a failed "
    "save, or half as much damage on a success.\nDull Dust. Succeed on a DC 13 Wisdom saving throw or sleep.",
    "usage": {"type": "recharge on roll", "min_value": 5},
    "options": options({"name": "Hot Dust", "damage": [damage("2d8", "fire")]}, {"name": "Dull Dust"}),
}
MULTIATTACK = {
    "name": "Multiattack",
    "desc": "Prose.",
    "action_options": options(
        {"items": [{"action_name": "Dusts", "count": 1}, {"action_name": "Stings (Dusk Only)", "count": 2}]},
        {"action_name": "Sting", "count": 3},
    ),
}
MOTHS = {
    "index": "moths",
    "name": "Moths, Dusk",
    "desc": "Prose.",
    "size": "Medium",
    "type": "swarm of Tiny beasts",
    "alignment": "neutral good (50%) or neutral evil (50%)",
    "armor_class": [{"type": "dex", "value": 12}, {"type": "armor", "value": 14}, {"type": "spell", "value": 15}],
    "hit_points": 11,
    "hit_points_roll": "2d8+2",
    "speed": {"walk": "0 ft.", "fly": "30 ft.", "hover": True},
    "strength": 1,
    "dexterity": 2,
    "constitution": 3,
    "intelligence": 4,
    "wisdom": 5,
    "charisma": 6,
    "challenge_rating": 0.125,
    "xp": 25,
    "proficiency_bonus": 2,
    "proficiencies": [
        {"proficiency": ref("saving-throw-dex"), "value": 3},
        {"proficiency": ref("skill-sleight-of-hand"), "value": 4},
    ],
    "damage_vulnerabilities": ["fire"],
    "damage_resistances": ["damage from spells", "piercing and slashing from nonmagical weapons that aren't silvered"],
    "damage_immunities": [],
    "condition_immunities": [ref("prone")],
    "senses": {"blindsight": "10 ft. (blind beyond this radius)", "passive_perception": 8},
    "special_abilities": [
        {"desc": "Their weapon attacks are magical."},
        {"desc": "They have advantage on saving throws against spells."},
    ],
    "actions": [MULTIATTACK, STING, DUSTS],
}
SPARK = {
    "index": "spark",
    "name": "Spark",
    "higher_level": ["Prose, and the damage increases by 2d6 for each slot level above 8th."],
    "level": 8,
    "school": ref("evocation"),
    "casting_time": "1 action",
    "range": "1 mile",
    "duration": "Instantaneous",
    "concentration": False,
    "ritual": True,
    "components": ["V", "S"],
    "classes": [ref("fighter")],
    "dc": {"dc_type": ref("dex"), "dc_success": "half"},
    "damage": {"damage_type": ref("fire"), "damage_at_slot_level": {"8": "3d6 + 1"}},
    "area_of_effect": {"type": "cone", "size": 15},
}
PIN = {
    "index": "pin",
    "name": "Pin",
    "equipment_category": ref("weapon"),
    "category_range": "Simple Melee",
    "cost": {"quantity": 3, "unit": "sp"},
    "weight": 2.0,
    "damage": damage("1d4", "piercing"),
    "range": {"normal": 5},
    "throw_range": {"normal": 20, "long": 60},
    "properties": [ref("light"), ref("thrown")],
}
FIGHTER = {
    "index": "fighter",
    "name": "Fighter",
    "hit_die": 10,
    "saving_throws": [ref("dex")],
    "proficiencies": [ref(key) for key in ("all-armor", "pins", "hand-crossbows", "thieves-tools", "saving-throw-dex")],
    "proficiency_choices": [{"choose": 1, **options({"item": ref("skill-stealth")})}],
}
LEVEL = {
    "index": "fighter-5",
    "class": ref("fighter"),
    "level": 5,
    "prof_bonus": 3,
    "class_specific": {"extra_attacks": 1},
    "spellcasting": {"spell_slots_level_2": 3},
}
SOURCE = {
    "ability_scores": [{"index": "dex", "name": "DEX", "full_name": "Dexterity"}],
    "skills": [{"index": "stealth", "name": "Stealth", "ability_score": ref("dex")}],
    "damage_types": [{"index": "fire", "name": "Fire", "desc": ["Prose."]}],
    "conditions": [{"index": "prone", "name": "Prone", "desc": ["Prose."]}],
    "levels": [LEVEL, LEVEL | {"index": "champion-5", "subclass": ref("champion")}],
    "monsters": [MOTHS],
    "spells": [SPARK],
    "equipment": [PIN],
    "classes": [FIGHTER],
}
EXPECTED = {
    "abilities.csv": ["dex,Dexterity"],
    "skills.csv": ["stealth,Stealth,dex"],
    "damage_types.csv": ["fire,Fire"],
    "conditions.csv": ["prone,Prone"],
    "proficiency.csv": ["level-5,5,3"],
    "monsters.csv": [
        'moths,"Moths, Dusk",medium,beast,,true,neutral-good-or-neutral-evil,14,11,2d8+2,0,30,,,,true,1,2,3,4,5,6,'
        "0.125,25,2,fire,,,piercing|slashing,silvered,,,resistant-to-spell-damage,prone,,10,,,8,true"
    ],
    "monster_proficiencies.csv": [
        "moths-save-dex,moths,save,dex,3",
        "moths-skill-sleight-of-hand,moths,skill,sleight-of-hand,4",
    ],
    "monster_actions.csv": [
        "moths-multiattack,moths,Multiattack,other,,,,,,,,,,,,,,,,,false,moths-sting|moths-sting,false",
        "moths-sting,moths,Sting,attack,,4,5,20,60,1d6+2,piercing,2d6,poison,1d8+2,con,11,half,second,,,false,,true",
        "moths-hot-dust,moths,Hot Dust,save,dusts,,,,,2d8,fire,,,,dex,12,half,first,5,,false,,false",
        "moths-dull-dust,moths,Dull Dust,save,dusts,,,,,,,,,,wis,13,none,,5,,false,,false",
    ],
    "spells.csv": [
        "spark,Spark,8,evocation,1 action,1 mile,5280,instantaneous,false,true,v|s,fighter,,dex,half,fire,,cone,15"
    ],
    "spell_scaling.csv": ["spark-slot-8,spark,slot,8,damage,3d6+1", "spark-slot-9,spark,slot,9,damage,5d6+1"],
    "equipment.csv": ["pin,Pin,weapon,simple-melee,30,2,1,1d4,piercing,,20,60,light|thrown,,,,,"],
    "classes.csv": ["fighter,Fighter,10,dex,,light|medium|heavy,pin|crossbow-hand,1,stealth"],
    "class_levels.csv": ["fighter-5,fighter,5,0,,0|3|0|0|0|0|0|0|0,1"],
}


def build_database(folder, **tables):
    path = folder / "srd #1.sqlite3"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("pragma synchronous = off")
        for table, records in (SOURCE | tables).items():
            connection.execute(f'create table {table} ("index" text primary key, data text)')
            rows = [(record["index"], json.dumps(record)) for record in records]
            connection.executemany(f"insert into {table} values (?, ?)", rows)
    return path


def build_wheel(database, name):
    path = database.with_name("srd.whl")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(database, f"dnd5e_db/_data/{name}")
    return path


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("in_wheel", [False, True])
def test_the_command_writes_every_file_under_the_bundled_header(tmp_path, in_wheel):
    source = build_database(tmp_path)
    if in_wheel:
        source = build_wheel(source, "dnd5e-2014-en-v1.sqlite3")
    subprocess.run([sys.executable, "-m", "tools.srd", source, "--out", tmp_path / "out"], cwd=ROOT, check=True)
    assert {path.name: lines(path) for path in (tmp_path / "out").iterdir()} == {
        file: [lines(ROOT / "static_data" / file)[0], *rows] for file, rows in EXPECTED.items()
    }


def test_a_known_mistake_of_the_source_is_corrected(tmp_path):
    main([str(build_database(tmp_path, spells=[SPARK | {"index": "ice-storm"}])), "--out", str(tmp_path)])
    (spell,) = csv.DictReader(lines(tmp_path / "spells.csv"))
    assert spell["damage2_type"] == "cold"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda folder: folder / "absent.whl", "there is no file"),
        (lambda folder: folder / "skills.csv", "is not the SRD database"),
        (lambda folder: build_wheel(build_database(folder), "dnd5e-2024-en-v1.sqlite3"), "holds 0"),
        (lambda folder: build_database(folder, classes=[]), "has nothing for classes.csv"),
        (lambda folder: build_database(folder, monsters=[MOTHS | {"speed": {"walk": "9 m"}}]), "'moths' in monsters"),
        (lambda folder: build_database(folder, monsters=[MOTHS | {"damage_immunities": ["most of it"]}]), "most of it"),
        (lambda folder: build_database(folder, monsters=[MOTHS | {"actions": [MULTIATTACK]}]), "'moths' in monsters"),
        (lambda folder: build_database(folder, equipment=[PIN | {"damage": damage("lots", "fire")}]), "roll of dice"),
    ],
)
def test_a_wrong_source_is_explained_and_the_old_files_stay(tmp_path, build, cause):
    for file in FILES:
        (tmp_path / file).write_text("the old file")
    with pytest.raises(SystemExit, match=cause):
        main([str(build(tmp_path)), "--out", str(tmp_path)])
    assert {(tmp_path / file).read_text() for file in FILES} == {"the old file"}
