"""Saving throws and ability checks."""

import worldstore as ws
from reducers.acting import able_character, conditions, own_character, take_turn
from reducers.conditions import check_living
from reducers.dice import d20
from reducers.sheets import class_of, is_hampered, modifier, proficiency_bonus, stat_block, worn
from schema.characters import CharacterState
from schema.combat import Check
from schema.monsters import MonsterProficiency
from schema.rules import Ability, Skill

PHYSICAL = {"str", "dex"}
HELPLESS = {"paralyzed", "petrified", "stunned", "unconscious"}
DISTRACTING = {"exhaustion", "frightened", "poisoned"}


@ws.reducer(public=True)
def saving_throw(tx: ws.Transaction, ability: ws.Ref[Ability], dc: ws.u8) -> Check:
    """Roll a saving throw, such as "dex", for your character. It takes no action, and changes nothing."""
    return demand_save(tx, own_character(tx), ability, dc)


@ws.reducer(public=True)
def ability_check(tx: ws.Transaction, ability: ws.Ref[Ability], dc: ws.u8, skill: ws.Ref[Skill] | None = None) -> Check:
    """Spend your action on an ability check, such as "dex" with the skill "stealth"."""
    character = able_character(tx)
    take_turn(tx, character)
    return demand_check(tx, character, ability, dc, skill)


@ws.reducer
def demand_save(
    tx: ws.Transaction, target: ws.Entity, ability: ws.Ref[Ability], dc: ws.u8, magical: bool = False
) -> Check:
    """Have any creature roll a saving throw. Magic resistance counts if it is `magical`."""
    check_living(tx, target)
    suffered, monster = conditions(tx, target), stat_block(tx, target)
    if ability in PHYSICAL and suffered & HELPLESS:
        return Check(0, 0, success=False)
    die = d20(
        tx,
        advantage=magical and monster is not None and monster.magic_resistance,
        disadvantage=(ability == "dex" and "restrained" in suffered)
        or (ability in PHYSICAL and is_hampered(tx, target)),
    )
    total = die + _save_bonus(tx, target, ability)
    return Check(die, total, total >= dc)


@ws.reducer
def demand_check(
    tx: ws.Transaction, target: ws.Entity, ability: ws.Ref[Ability], dc: ws.u8, skill: ws.Ref[Skill] | None = None
) -> Check:
    """Have any creature roll an ability check."""
    check_living(tx, target)
    armor, _ = worn(tx, target)
    clanks = skill == "stealth" and armor is not None and bool(armor.stealth_disadvantage)
    hampered = ability in PHYSICAL and is_hampered(tx, target)
    die = d20(tx, disadvantage=clanks or hampered or bool(conditions(tx, target) & DISTRACTING))
    total = die + modifier(tx, target, ability) + (_training(tx, target, skill) if skill else 0)
    return Check(die, total, total >= dc)


def _save_bonus(tx: ws.Transaction, creature: ws.Entity, ability: str) -> int:
    monster = stat_block(tx, creature)
    if monster and (listed := tx.table(MonsterProficiency).find(f"{monster.key}-save-{ability}")):
        return listed.bonus
    proficient = tx.has(creature, CharacterState) and ability in class_of(tx, creature).saving_throws
    return modifier(tx, creature, ability) + (proficiency_bonus(tx, creature) if proficient else 0)


def _training(tx: ws.Transaction, creature: ws.Entity, skill: str) -> int:
    """What a skill adds to the ability's modifier. A stat block lists the two as one number."""
    monster = stat_block(tx, creature)
    if monster and (listed := tx.table(MonsterProficiency).find(f"{monster.key}-skill-{skill}")):
        return listed.bonus - modifier(tx, creature, tx.table(Skill).get(skill).ability)
    sheet = tx.find(creature, CharacterState)
    return proficiency_bonus(tx, creature) if sheet and skill in sheet.skills else 0
