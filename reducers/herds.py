"""Herds wake when a player nears or a member is attacked, think for their members, and go back to sleep."""

import math
from datetime import timedelta

import worldstore as ws
from reducers.acting import ROUND, distance
from reducers.conditions import is_living
from reducers.enemies import fall_asleep, response_to_threat, think
from reducers.geography import living_near, online_characters
from reducers.wilds import HERD_SPREAD, note_vacancy
from schema.config import Config
from schema.creatures import Creature, EnemyState, EnemyStatus, HerdState
from schema.events import Deed, Died, Hurt, WorldEventLog
from schema.locations import LocationState

WAKING_DISTANCE = 120.0
SLEEPING_DISTANCE = WAKING_DISTANCE + 2 * HERD_SPREAD
STIRRED_PACE = timedelta(seconds=2)
MAX_HERDS_PER_RUN = 50
MAX_WOKEN_PER_PLAYER = 50
MAX_HERD_SIZE = 50
BAND = "srd:band"


@ws.reducer
def run_herds(tx: ws.Transaction) -> None:
    """Wake the herds that are near players, and run those that have waited longest."""
    if not tx.table(Config).get().agents_enabled:
        return
    for character in online_characters(tx):
        near = living_near(tx, character, WAKING_DISTANCE, "monster")
        for monster in [each for each in near if _is_asleep(tx, each)][:MAX_WOKEN_PER_PLAYER]:
            wake(tx, _herd_of(tx, monster))
    for herd, _ in tx.table(HerdState).range("next_action_at", until=tx.now, limit=MAX_HERDS_PER_RUN):
        _run_herd(tx, herd)


def _is_asleep(tx: ws.Transaction, monster: ws.Entity) -> bool:
    state = tx.find(monster, EnemyState)
    return state is not None and (state.status is EnemyStatus.inactive or state.herd is None)


def _herd_of(tx: ws.Transaction, monster: ws.Entity) -> ws.Entity:
    """A stray, such as one that the game master spawned, becomes a band of one."""
    herd = tx.get(monster, EnemyState).herd
    if herd is None or not tx.exists(herd):
        herd = tx.spawn(BAND, tx.get(monster, LocationState))
        tx.patch(monster, EnemyState, herd=herd)
    return herd


def wake(tx: ws.Transaction, herd: ws.Entity) -> None:
    tx.patch(herd, HerdState, next_action_at=tx.now)


def members_of(tx: ws.Transaction, herd: ws.Entity) -> list[ws.Entity]:
    members = tx.table(EnemyState).where(herd=herd)[:MAX_HERD_SIZE]
    return [monster for monster, _ in members if is_living(tx, monster) and tx.has(monster, Creature)]


def _run_herd(tx: ws.Transaction, herd: ws.Entity) -> None:
    for monster in members_of(tx, herd):
        if math.isinf(distance(tx, monster, herd)):  # It was put in another space, and has no way home.
            tx.set(monster, EnemyState())
    members = members_of(tx, herd)
    if {think(tx, monster, herd) for monster in members} - {EnemyStatus.idle}:
        tx.patch(herd, HerdState, next_action_at=tx.now + STIRRED_PACE)
    elif members and living_near(tx, herd, SLEEPING_DISTANCE, "player"):
        tx.patch(herd, HerdState, next_action_at=tx.now + ROUND)
    else:
        for monster in members:
            fall_asleep(tx, monster)
        tx.patch(herd, HerdState, next_action_at=None)
        if tx.archetype(herd) == BAND:
            tx.despawn(herd)


@ws.on_event(Hurt)
def answer_a_wound(tx: ws.Transaction, event: Hurt) -> None:
    _provoke(tx, event.victim, event.attacker)


@ws.on_event(WorldEventLog)
def answer_an_attack(tx: ws.Transaction, event: WorldEventLog) -> None:
    """A miss provokes too."""
    if event.deed is Deed.attacked and event.target is not None:
        _provoke(tx, event.target, event.actor)


def _provoke(tx: ws.Transaction, victim: ws.Entity, attacker: ws.Entity | None) -> None:
    if attacker is None or not tx.table(Config).get().agents_enabled:
        return
    if tx.exists(victim) and tx.exists(attacker) and tx.has(victim, EnemyState) and tx.has(victim, LocationState):
        set_upon(tx, _herd_of(tx, victim), attacker)


def set_upon(tx: ws.Transaction, herd: ws.Entity, foe: ws.Entity) -> None:
    """Each member that is not yet fighting turns on the foe, or runs from it."""
    for monster in members_of(tx, herd):
        if monster != foe and tx.get(monster, EnemyState).status is not EnemyStatus.fighting:
            tx.patch(monster, EnemyState, status=response_to_threat(tx, monster), target=foe)
    wake(tx, herd)


@ws.on_event(Died)
def leave_the_herd(tx: ws.Transaction, event: Died) -> None:
    state = tx.find(event.victim, EnemyState) if tx.exists(event.victim) else None
    if state is not None:
        tx.set(event.victim, EnemyState())
        if state.herd is not None and tx.exists(state.herd):
            note_vacancy(tx, state.herd)
