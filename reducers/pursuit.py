"""What monsters and guards have in common when they fight."""

import worldstore as ws
from reducers.acting import ROUND, distance, is_able, is_present
from reducers.attacks import monster_attack, threat_range
from reducers.conditions import is_living
from reducers.movement import approach, halt
from schema.characters import HealthState, Life, TurnState

MARGIN = 2.0
"""A pursuer aims this far inside its range."""


def is_foe_within(tx: ws.Transaction, creature: ws.Entity, foe: ws.Entity, feet: float) -> bool:
    """Nobody goes after the fallen, or a player who is away."""
    standing = is_living(tx, foe) and tx.get(foe, HealthState).life is Life.conscious
    return standing and distance(tx, creature, foe) <= feet and is_present(tx, foe)


def press_attack(tx: ws.Transaction, attacker: ws.Entity, foe: ws.Entity) -> None:
    """Close in, or attack if it is near enough and has not acted in this round."""
    feet = threat_range(tx, attacker)
    if distance(tx, attacker, foe) > feet:
        approach(tx, attacker, foe, max(0.0, feet - MARGIN))
        return
    halt(tx, attacker)
    turn = tx.find(attacker, TurnState)
    if is_able(tx, attacker) and (turn is None or turn.ready_at <= tx.now):
        tx.set(attacker, TurnState(tx.now + ROUND))
        monster_attack(tx, attacker, foe)
