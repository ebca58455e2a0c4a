"""One monster's status machine. docs/realm-life.md has it as a table."""

from functools import partial

import worldstore as ws
from reducers.acting import distance
from reducers.attacks import threat_range
from reducers.geography import living_near, point_near, point_of
from reducers.movement import approach, flee, halt, is_walking, walk_to
from reducers.pursuit import is_foe_within, press_attack
from reducers.wilds import HERD_SPREAD
from schema.characters import HealthState, TurnState
from schema.combat import SpentBreathState
from schema.creatures import Creature, EnemyState, EnemyStatus
from schema.monsters import Monster

SIGHT = 60.0
TOO_CLOSE = 30.0
LEASH = 150.0
"""It turns back this far from its herd's home."""
LONGEST_SHOT = 600.0
BADLY_HURT = 0.25
WANDER_CHANCE = 0.3

Decision = tuple[EnemyStatus, ws.Entity | None]
"""A status, and its target."""


def think(tx: ws.Transaction, monster: ws.Entity, herd: ws.Entity) -> EnemyStatus:
    status, target = _decide(tx, monster, herd)
    if tx.get(monster, EnemyState).status is EnemyStatus.fighting and distance(tx, monster, herd) > LEASH:
        _recover(tx, monster)  # Or else anyone could kill anything, by shooting from just beyond its leash.
    if (state := EnemyState(herd, status, target)) != tx.get(monster, EnemyState):
        tx.set(monster, state)
    _act(tx, monster, herd, status, target)
    return status


def _decide(tx: ws.Transaction, monster: ws.Entity, herd: ws.Entity) -> Decision:
    state, from_home = tx.get(monster, EnemyState), distance(tx, monster, herd)
    if state.status in (EnemyStatus.inactive, EnemyStatus.idle):
        return _look_around(tx, monster)
    if state.status is EnemyStatus.returning_to_idle and from_home <= HERD_SPREAD:
        return EnemyStatus.idle, None
    interest = LONGEST_SHOT if state.status is EnemyStatus.fighting else SIGHT
    if state.target is None or from_home > LEASH or not is_foe_within(tx, monster, state.target, interest):
        return EnemyStatus.returning_to_idle, None
    provoked = state.status is EnemyStatus.investigating and distance(tx, monster, state.target) <= TOO_CLOSE
    if provoked or state.status is EnemyStatus.fighting:
        return response_to_threat(tx, monster), state.target
    return state.status, state.target


def _look_around(tx: ws.Transaction, monster: ws.Entity) -> Decision:
    people = living_near(tx, monster, SIGHT, "player") + living_near(tx, monster, SIGHT, "npc")
    seen = [person for person in people if is_foe_within(tx, monster, person, SIGHT)]
    if not seen:
        return EnemyStatus.idle, None
    bold = response_to_threat(tx, monster) is EnemyStatus.fighting
    return EnemyStatus.investigating if bold else EnemyStatus.evasive, min(seen, key=partial(distance, tx, monster))


def response_to_threat(tx: ws.Transaction, monster: ws.Entity) -> EnemyStatus:
    health = tx.get(monster, HealthState)
    if health.current <= health.maximum * BADLY_HURT:
        return EnemyStatus.retreating
    harmless = tx.table(Monster).get(tx.get(monster, Creature).monster).challenge_rating == 0
    return EnemyStatus.evasive if harmless or not threat_range(tx, monster) else EnemyStatus.fighting


def _act(
    tx: ws.Transaction, monster: ws.Entity, herd: ws.Entity, status: EnemyStatus, target: ws.Entity | None
) -> None:
    if status is EnemyStatus.returning_to_idle:
        walk_to(tx, monster, point_near(tx, point_of(tx, herd), HERD_SPREAD - 1))
    elif target is None:
        if not is_walking(tx, monster) and tx.random.random() < WANDER_CHANCE:
            walk_to(tx, monster, point_near(tx, point_of(tx, herd), HERD_SPREAD))
    elif status is EnemyStatus.investigating:
        approach(tx, monster, target, TOO_CLOSE / 2)
    elif status is EnemyStatus.fighting:
        press_attack(tx, monster, target)
    else:
        flee(tx, monster, target)


def fall_asleep(tx: ws.Transaction, monster: ws.Entity) -> None:
    """It has its hit points and its breath back by the time that it wakes."""
    halt(tx, monster)
    tx.patch(monster, EnemyState, status=EnemyStatus.inactive, target=None)
    _recover(tx, monster)
    tx.remove(monster, SpentBreathState)
    tx.remove(monster, TurnState)


def _recover(tx: ws.Transaction, monster: ws.Entity) -> None:
    tx.patch(monster, HealthState, current=tx.get(monster, HealthState).maximum)
