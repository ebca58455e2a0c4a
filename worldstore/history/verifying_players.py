"""Checks that each identity has at most one entity, and that the right entities are away."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from worldstore.engine.engine import Engine
from worldstore.engine.players import online
from worldstore.engine.references import despawned_among
from worldstore.engine.write_set import WriteSet


def check_players(engine: Engine) -> Iterator[str]:
    with engine.viewing() as work:
        return iter([*_check_dangling(work)] or [*_check_identities(work), *_check_followers(work)])


def _check_dangling(work: WriteSet) -> Iterator[str]:
    for table in (work.players, work.away):
        for entity in despawned_among(work, table.entities()).tolist():
            yield f"{table.schema.name}: entity {entity} has a row, and was despawned."


def _check_identities(work: WriteSet) -> Iterator[str]:
    entities, identities = (column.tolist() for column in work.players.pages.gather(range(len(work.players)), [0, 1]))
    for identity, count in Counter(identities).items():
        if count > 1:
            yield f"_players: the identity {identity} has {count} entities."
    connected = set(online(work))
    for entity, identity in zip(entities, identities, strict=True):
        if work.away.has(entity) == (identity in connected):
            mark = "is away, and its player is" if identity in connected else "is not away, and its player is not"
            yield f"_away: entity {entity} {mark} connected."


def _check_followers(work: WriteSet) -> Iterator[str]:
    """Of the live entities that are not players. An absent one catches up when it returns."""
    children, parents = work.parents.pages.gather(range(len(work.parents)), [0, 1])
    wrong = np.setxor1d(children[work.contains_many(work.away, parents)], work.away.entities())
    for entity in wrong[work.contains_many(work.entities, wrong) & ~work.contains_many(work.players, wrong)].tolist():
        mark = "is away, and is not" if work.away.has(entity) else "is not away, and is"
        yield f"_away: entity {entity} {mark} the child of one that is."
