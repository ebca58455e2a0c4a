"""Losing and regaining hit points."""

import worldstore as ws
from schema.creatures import Creature, DeathToll, Died, Health


@ws.reducer(public=True)
def damage(tx: ws.Transaction, target: ws.Entity, amount: int) -> int:
    """Take hit points from a living creature. Returns how many it has left."""
    check_amount(amount)
    health = living_health(tx, target)
    left = max(0, health.current - amount)
    tx.patch(target, Health, current=left)
    if left == 0:
        tx.emit(Died(victim=target))
    return left


@ws.reducer(public=True)
def heal(tx: ws.Transaction, target: ws.Entity, amount: int) -> int:
    """Give hit points to a living creature, up to its maximum. Returns how many it has now."""
    check_amount(amount)
    health = living_health(tx, target)
    current = min(health.maximum, health.current + amount)
    tx.patch(target, Health, current=current)
    return current


@ws.on_event(Died)
def count_death(tx: ws.Transaction, event: Died) -> None:
    if creature := tx.find(event.victim, Creature):
        toll = tx.table(DeathToll).find(creature.monster) or DeathToll(creature.monster)
        tx.table(DeathToll).upsert(DeathToll(toll.monster, toll.deaths + 1))


def check_amount(amount: int) -> None:
    if amount < 0:
        raise ws.Rejected("negative_amount", f"The amount must be 0 or more, not {amount}.")


def living_health(tx: ws.Transaction, target: ws.Entity) -> Health:
    health = tx.get(target, Health)
    if health.current <= 0:
        raise ws.Rejected("already_dead", "The target is already dead.")
    return health
