"""Chests and corpses, and what becomes of the belongings of the dead."""

import worldstore as ws
from reducers.acting import able_character, check_reach
from reducers.chronicle import record_deed
from reducers.conditions import is_living
from reducers.inventory import add_items, remove_items, room_for, too_much_to_carry
from reducers.sheets import stat_block
from reducers.trade import cancel_trades_of
from schema.characters import CharacterState, HealthState
from schema.creatures import PetState
from schema.events import Deed, Died
from schema.items import Goods, InventoryState, LootState, Stack
from schema.locations import LocationState

COPPER_PER_CHALLENGE = (50, 150)
LEAST_CHALLENGE = 0.05


@ws.reducer(public=True)
def loot(tx: ws.Transaction, source: ws.Entity) -> Goods:
    """Take the copper, and all the items that you can carry, from a chest or a corpse within 5 feet. Returns them."""
    character = able_character(tx)
    check_reach(tx, character, source)
    if not tx.has(source, LootState) or is_living(tx, source):
        raise ws.Rejected("invalid_target", "That is neither a chest nor a corpse.")
    taken = take_what_fits(tx, character, source)
    is_emptied = not tx.get(source, InventoryState).items
    if taken != Goods():
        record_deed(tx, Deed.looted, character, source)
    elif not is_emptied:
        raise too_much_to_carry()
    if is_emptied and not tx.has(source, HealthState):
        tx.despawn(source)
    return taken


def take_what_fits(tx: ws.Transaction, character: ws.Entity, source: ws.Entity) -> Goods:
    contents = tx.get(source, InventoryState)
    taken = []
    for stack in contents.items:
        if quantity := room_for(tx, character, stack):
            taken.append(Stack(stack.item, quantity))
            add_items(tx, character, taken[-1:])
    add_items(tx, character, [], contents.copper)
    remove_items(tx, source, taken, contents.copper)
    return Goods(taken, contents.copper)


@ws.on_event(Died)
def make_lootable(tx: ws.Transaction, event: Died) -> None:
    victim = event.victim
    if tx.has(victim, CharacterState):
        leave_remains(tx, victim)
    elif tx.has(victim, LocationState) and not tx.has(victim, LootState):
        add_items(tx, victim, [], roll_copper(tx, victim))
        tx.set(victim, LootState())


def roll_copper(tx: ws.Transaction, victim: ws.Entity) -> int:
    if (monster := stat_block(tx, victim)) is None or tx.has(victim, PetState):
        return 0
    challenge = max(monster.challenge_rating, LEAST_CHALLENGE)
    return round(challenge * tx.random.randint(*COPPER_PER_CHALLENGE))


@ws.on_remove(CharacterState)
def leave_remains(tx: ws.Transaction, character: ws.Entity) -> None:
    """The belongings get an entity of their own, as the player's may log out or become a new character."""
    cancel_trades_of(tx, character)
    inventory, place = tx.find(character, InventoryState), tx.find(character, LocationState)
    if place and inventory and (inventory.items or inventory.copper):
        remains = tx.spawn("srd:remains", at=(place.x, place.y, place.z), space=place.space)
        remove_items(tx, character, inventory.items, inventory.copper)
        add_items(tx, remains, inventory.items, inventory.copper)
