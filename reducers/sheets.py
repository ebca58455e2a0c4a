"""The numbers that follow from a character's sheet, or from a monster's stat block."""

import worldstore as ws
from schema.characters import AbilityScoreState, CharacterState
from schema.classes import CharacterClass, ClassLevel
from schema.creatures import Creature
from schema.equipment import Equipment
from schema.items import InventoryState
from schema.monsters import Monster
from schema.rules import Ability, Proficiency

UNARMORED = 10


def stat_block(tx: ws.Transaction, creature: ws.Entity) -> Monster | None:
    found = tx.find(creature, Creature)
    return tx.table(Monster).get(found.monster) if found else None


def class_of(tx: ws.Transaction, character: ws.Entity) -> CharacterClass:
    return tx.table(CharacterClass).get(tx.get(character, CharacterState).character_class)


def class_level(tx: ws.Transaction, character: ws.Entity) -> ClassLevel:
    sheet = tx.get(character, CharacterState)
    return tx.table(ClassLevel).get(f"{sheet.character_class}-{sheet.level}")


def modifier(tx: ws.Transaction, creature: ws.Entity, ability: str) -> int:
    scores = tx.find(creature, AbilityScoreState) or AbilityScoreState()
    score: int = getattr(scores, tx.table(Ability).get(ability).name.lower())
    return (score - 10) // 2


def spellcasting_modifier(tx: ws.Transaction, character: ws.Entity) -> int:
    ability = class_of(tx, character).spellcasting_ability
    return modifier(tx, character, ability) if ability else 0


def proficiency_bonus(tx: ws.Transaction, character: ws.Entity) -> int:
    return tx.table(Proficiency).get(f"level-{tx.get(character, CharacterState).level}").bonus


def worn(tx: ws.Transaction, creature: ws.Entity) -> tuple[Equipment | None, Equipment | None]:
    """Its armor, and its shield."""
    inventory, equipment = tx.find(creature, InventoryState) or InventoryState(), tx.table(Equipment)
    return equipment.find(inventory.armor or ""), equipment.find(inventory.shield or "")


def is_hampered(tx: ws.Transaction, creature: ws.Entity) -> bool:
    """Whether it is a character in armor, or behind a shield, that its class is not proficient with."""
    if not tx.has(creature, CharacterState):
        return False
    return any(piece and piece.subcategory not in class_of(tx, creature).armor for piece in worn(tx, creature))


def armor_class(tx: ws.Transaction, creature: ws.Entity) -> int:
    if monster := stat_block(tx, creature):
        return monster.armor_class
    armor, shield = worn(tx, creature)
    dexterity = modifier(tx, creature, "dex")
    if armor is None:
        body = UNARMORED + dexterity + _unarmored_defense(tx, creature, shield is not None)
    elif armor.armor_dex_bonus:
        body = (armor.armor_base_ac or 0) + min(dexterity, armor.armor_max_dex_bonus or dexterity)
    else:
        body = armor.armor_base_ac or 0
    return body + (shield.armor_base_ac or 0 if shield else 0)


def _unarmored_defense(tx: ws.Transaction, creature: ws.Entity, has_shield: bool) -> int:
    sheet = tx.find(creature, CharacterState)
    if sheet and sheet.character_class == "barbarian":
        return max(0, modifier(tx, creature, "con"))
    if sheet and sheet.character_class == "monk" and not has_shield:
        return max(0, modifier(tx, creature, "wis"))
    return 0
