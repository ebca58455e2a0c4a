"""The only code that changes what an inventory holds, and the rule for how much it may hold."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

import worldstore as ws
from reducers.acting import check_amount
from schema.characters import AbilityScoreState
from schema.equipment import Equipment
from schema.items import Goods, InventoryState, Stack
from schema.trade import Offer

POUNDS_PER_STRENGTH = 15
MAX_STACKS = 40
MAX_QUANTITY = 10_000
ROUNDING_POUNDS = 1e-6


def add_items(tx: ws.Transaction, holder: ws.Entity, stacks: Iterable[Stack], copper: int = 0) -> None:
    """It applies no limit, so that a reward or a refund is never lost. Ask `can_carry` first where one is due."""
    inventory = tx.find(holder, InventoryState) or InventoryState()
    tx.set(holder, ws.replace(inventory, items=merged(inventory.items, stacks), copper=inventory.copper + copper))


def remove_items(tx: ws.Transaction, holder: ws.Entity, stacks: Iterable[Stack], copper: int = 0) -> None:
    """The last of an item is unequipped as it goes."""
    inventory = tx.find(holder, InventoryState) or InventoryState()
    left = subtracted(Goods(inventory.items, inventory.copper), stacks, copper)
    kept = count(left.items)
    equipped = (inventory.weapon, inventory.armor, inventory.shield)
    weapon, armor, shield = (item if item in kept else None for item in equipped)
    tx.set(holder, InventoryState(left.copper, left.items, weapon, armor, shield))


def named_goods(item: str | None, quantity: int, copper: int = 0) -> Goods:
    """What a caller's arguments stand for, which is never nothing."""
    check_amount(quantity, least=1)
    check_amount(copper, least=0 if item else 1)
    if quantity > MAX_QUANTITY:
        raise ws.Rejected("invalid_amount", f"The quantity must be {MAX_QUANTITY} or less, not {quantity}.")
    return Goods([Stack(item, quantity)] if item else [], copper)


def count(stacks: Iterable[Stack]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for stack in stacks:
        counts[stack.item] += stack.quantity
    return counts


def merged(stacks: Iterable[Stack], more: Iterable[Stack]) -> list[Stack]:
    """One stack for each item."""
    return [Stack(item, quantity) for item, quantity in (count(stacks) + count(more)).items()]


def subtracted(goods: Goods, stacks: Iterable[Stack], copper: int) -> Goods:
    held, wanted = count(goods.items), count(stacks)
    if copper > goods.copper:
        raise ws.Rejected("not_enough", f"There is only {goods.copper} copper.")
    for item in wanted - held:
        raise ws.Rejected("not_enough", f"That takes {wanted[item]} of {item}, and there are {held[item]}.")
    return Goods([Stack(item, quantity) for item, quantity in (held - wanted).items()], goods.copper - copper)


def carried(tx: ws.Transaction, holder: ws.Entity) -> Counter[str]:
    """What is in escrow counts, or else a trade would be a bag without weight."""
    inventory = tx.find(holder, InventoryState) or InventoryState()
    offered = [stack for offer in tx.table(Offer).where(character=holder) for stack in offer.items]
    return count(inventory.items + offered)


def pounds_each(tx: ws.Transaction, item: str) -> float:
    equipment = tx.table(Equipment).get(item)
    return (equipment.weight_lb or 0) / equipment.quantity


def spare_pounds(tx: ws.Transaction, holder: ws.Entity, load: Counter[str]) -> float:
    strength = (tx.find(holder, AbilityScoreState) or AbilityScoreState()).strength
    weight = sum(pounds_each(tx, item) * quantity for item, quantity in load.items())
    return strength * POUNDS_PER_STRENGTH - weight + ROUNDING_POUNDS


def can_carry(tx: ws.Transaction, holder: ws.Entity, gained: list[Stack], lost: Iterable[Stack] = ()) -> bool:
    """Whoever is over a limit may still gain copper, but no item."""
    load = carried(tx, holder) + count(gained) - count(lost)
    is_tidy = len(load) <= MAX_STACKS and all(load[stack.item] <= MAX_QUANTITY for stack in gained)
    return not gained or (is_tidy and spare_pounds(tx, holder, load) >= 0)


def room_for(tx: ws.Transaction, holder: ws.Entity, stack: Stack) -> int:
    """How many of the stack `can_carry` allows."""
    return bisect_left(
        range(1, stack.quantity + 1), True, key=lambda number: not can_carry(tx, holder, [Stack(stack.item, number)])
    )


def too_much_to_carry() -> ws.Rejected:
    limits = f"{POUNDS_PER_STRENGTH} pounds for each point of Strength, in {MAX_STACKS} stacks of up to {MAX_QUANTITY}"
    return ws.Rejected("cannot_carry", "You cannot carry that.", f"The limit is {limits}.")
