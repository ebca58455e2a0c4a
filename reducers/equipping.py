"""Taking up a weapon, armor or a shield. Each stays among the inventory's items."""

import worldstore as ws
from reducers.acting import able_character, take_turn
from reducers.inventory import count
from schema.equipment import Equipment
from schema.items import InventoryState


@ws.reducer(public=True)
def equip(tx: ws.Transaction, item: ws.Ref[Equipment]) -> None:
    """Use a weapon, armor or a shield that you carry, in place of the last. Armor or a shield takes your action."""
    character = able_character(tx)
    if item not in count(tx.get(character, InventoryState).items):
        raise ws.Rejected("not_enough", f"You have no {item}.")
    slot = slot_of(tx.table(Equipment).get(item))
    if slot is None:
        raise ws.Rejected("not_equippable", "That is not a weapon, armor or a shield.")
    tx.patch(character, InventoryState, **{slot: item})
    check_hands(tx, tx.get(character, InventoryState))
    if slot != "weapon":
        take_turn(tx, character)


@ws.reducer(public=True)
def unequip(tx: ws.Transaction, item: ws.Ref[Equipment]) -> None:
    """Stop using a weapon, armor or a shield. You still carry it."""
    character = able_character(tx)
    slot = slot_of(tx.table(Equipment).get(item))
    if slot is None or getattr(tx.get(character, InventoryState), slot) != item:
        raise ws.Rejected("not_equipped", f"You have no {item} equipped.")
    tx.patch(character, InventoryState, **{slot: None})


def slot_of(equipment: Equipment) -> str | None:
    """The field of `InventoryState` that it goes in."""
    if equipment.subcategory == "shield":
        return "shield"
    return equipment.category if equipment.category in ("weapon", "armor") else None


def check_hands(tx: ws.Transaction, inventory: InventoryState) -> None:
    if inventory.shield and inventory.weapon and needs_both_hands(tx.table(Equipment).get(inventory.weapon)):
        raise ws.Rejected("hands_full", "That weapon leaves no hand for a shield.", "Unequip the other first.")


def needs_both_hands(weapon: Equipment) -> bool:
    """Loading takes a free hand, and so does a lance on foot."""
    return "two-handed" in weapon.properties or "ammunition" in weapon.properties or weapon.key == "lance"
