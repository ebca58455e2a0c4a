"""What is left lying about does not stay for ever."""

from datetime import timedelta

import worldstore as ws
from reducers.conditions import is_living
from reducers.loaders import load_people
from schema.config import Config
from schema.events import Died
from schema.items import ItemState, LootState
from schema.upkeep import Expiry, Fate

CORPSE_LIFETIME = timedelta(minutes=30)
ARCHIVED_CORPSE_LIFETIME = timedelta(days=3)
GROUND_ITEM_LIFETIME = timedelta(days=1)
REMAINS_LIFETIME = timedelta(days=7)
MAX_EXPIRED_PER_RUN = 1000


def discard_after(tx: ws.Transaction, entity: ws.Entity, lifetime: timedelta) -> None:
    tx.table(Expiry).upsert(Expiry(entity, Fate.discard, tx.now + lifetime))


@ws.on_event(Died)
def leave_a_corpse(tx: ws.Transaction, event: Died) -> None:
    if tx.exists(event.victim) and not _is_player(tx, event.victim):
        tx.table(Expiry).upsert(Expiry(event.victim, Fate.archive, tx.now + CORPSE_LIFETIME))
        # Or else it would go with its camp, or be away with its master.
        if tx.parent(event.victim) is not None:
            tx.detach(event.victim)


@ws.on_add(ItemState)
def weather_a_pile(tx: ws.Transaction, pile: ws.Entity) -> None:
    discard_after(tx, pile, GROUND_ITEM_LIFETIME)


@ws.on_add(LootState)
def weather_remains(tx: ws.Transaction, container: ws.Entity) -> None:
    if tx.archetype(container) == "srd:remains":
        discard_after(tx, container, REMAINS_LIFETIME)


@ws.reducer
def clear_expired(tx: ws.Transaction) -> None:
    """Archive corpses, discard what has had its time, and fill the posts of the townspeople who are gone."""
    if not tx.table(Config).get().agents_enabled:
        return
    for expiry in tx.table(Expiry).range("due", until=tx.now, limit=MAX_EXPIRED_PER_RUN):
        if tx.table(Expiry).delete(expiry):  # Its parent may just have taken it along.
            _meet_fate(tx, expiry.entity, expiry.fate)
    load_people(tx)


def _meet_fate(tx: ws.Transaction, entity: ws.Entity, fate: Fate) -> None:
    if tx.exists(entity) and _is_player(tx, entity):
        return
    if fate is Fate.discard:
        tx.despawn(entity)
    elif not is_living(tx, entity):
        if tx.exists(entity):
            tx.archive(entity)
        discard_after(tx, entity, ARCHIVED_CORPSE_LIFETIME)


def _is_player(tx: ws.Transaction, entity: ws.Entity) -> bool:
    owner = tx.owner(entity)
    return owner is not None and tx.find_player(owner) == entity
