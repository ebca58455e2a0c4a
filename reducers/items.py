"""Picking up, dropping and giving."""

import worldstore as ws
from reducers.acting import TOUCH, able_character, check_reach
from reducers.chronicle import record_deed
from reducers.conditions import is_living
from reducers.consequences import is_person
from reducers.expiry import weather_a_pile
from reducers.inventory import MAX_QUANTITY, add_items, can_carry, named_goods, remove_items, too_much_to_carry
from schema.equipment import Equipment
from schema.events import Deed
from schema.items import ItemState, Stack
from schema.locations import LocationState


@ws.reducer(public=True)
def pick_up(tx: ws.Transaction, pile: ws.Entity, quantity: int | None = None) -> None:
    """Take a stack from the ground within 5 feet: all of it, or `quantity`."""
    character = able_character(tx)
    check_reach(tx, character, pile)
    if (lying := tx.find(pile, ItemState)) is None:
        raise ws.Rejected("invalid_target", "That is not an item.")
    quantity = lying.quantity if quantity is None else quantity
    stacks = named_goods(lying.item, quantity).items
    if quantity > lying.quantity:
        raise ws.Rejected("not_enough", f"There are only {lying.quantity}.")
    if not can_carry(tx, character, stacks):
        raise too_much_to_carry()
    add_items(tx, character, stacks)
    if quantity == lying.quantity:
        tx.despawn(pile)
    else:
        tx.patch(pile, ItemState, quantity=lying.quantity - quantity)


@ws.reducer(public=True)
def drop(tx: ws.Transaction, item: ws.Ref[Equipment], quantity: int = 1) -> ws.Entity:
    """Put items on the ground. Returns the pile that they are in."""
    character = able_character(tx)
    [stack] = named_goods(item, quantity).items
    remove_items(tx, character, [stack])
    return put_down(tx, character, stack)


@ws.reducer(public=True)
def give(
    tx: ws.Transaction, recipient: ws.Entity, item: ws.Ref[Equipment] | None = None, quantity: int = 1, copper: int = 0
) -> None:
    """Hand items, copper or both to a character or an NPC within 5 feet. Items they cannot carry fall at their feet."""
    character = able_character(tx)
    gift = named_goods(item, quantity, copper)
    check_reach(tx, character, recipient)
    if recipient == character or not is_person(tx, recipient) or not is_living(tx, recipient):
        raise ws.Rejected("invalid_target", "A gift goes to another character, or an NPC, who is alive.")
    remove_items(tx, character, gift.items, gift.copper)
    add_items(tx, recipient, [], gift.copper)
    for stack in gift.items:
        # A refusal would let anyone weigh another's inventory, unseen and for free.
        if can_carry(tx, recipient, [stack]):
            add_items(tx, recipient, [stack])
        else:
            put_down(tx, recipient, stack)
    record_deed(tx, Deed.gave, character, recipient)


def put_down(tx: ws.Transaction, beside: ws.Entity, stack: Stack) -> ws.Entity:
    """It joins a pile of its kind within reach, so that arrows dropped one by one make one entity."""
    place = tx.get(beside, LocationState)
    point = (place.x, place.y, place.z)
    for pile in tx.within(LocationState, point, TOUCH, "item", space=place.space):
        lying = tx.get(pile, ItemState)
        if lying.item == stack.item and lying.quantity + stack.quantity <= MAX_QUANTITY:
            tx.patch(pile, ItemState, quantity=lying.quantity + stack.quantity)
            weather_a_pile(tx, pile)  # Or else what has just been dropped might go with an old pile.
            return pile
    return tx.spawn("srd:item", ItemState(stack.item, stack.quantity), at=point, space=place.space)
