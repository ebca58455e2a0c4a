"""Bringing monsters into the world."""

from collections import Counter

import numpy as np

import worldstore as ws
from schema.monsters import Monster

POPULATION = 10_000
MAP_EDGE = 1000.0
"""The first monsters stand at most this far from the origin, along x and along z."""


@ws.reducer(public=True)
def spawn(tx: ws.Transaction, monster: ws.Ref[Monster], x: float = 0.0, y: float = 0.0, z: float = 0.0) -> ws.Entity:
    """Spawn one monster, such as "goblin", at a point. Returns its entity."""
    return tx.spawn(tx.table(Monster).get(monster).archetype, at=(x, y, z))


@ws.on_init
def populate(tx: ws.Transaction) -> None:
    """Scatter one of every monster over the map, and then more, of which the weak are the commonest."""
    monsters = list(tx.table(Monster))
    weights = [1 / (1 + monster.challenge_rating) for monster in monsters]
    chosen = monsters + tx.random.choices(monsters, weights, k=POPULATION - len(monsters))
    for archetype, count in Counter(monster.archetype for monster in chosen).items():
        tx.spawn_many(archetype, count, at=np.array([random_point(tx) for _ in range(count)]))


def random_point(tx: ws.Transaction) -> tuple[float, float, float]:
    return tx.random.uniform(-MAP_EDGE, MAP_EDGE), 0.0, tx.random.uniform(-MAP_EDGE, MAP_EDGE)
