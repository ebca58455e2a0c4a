"""Seeded random histories, compared with a model that keeps every entity in one dict."""

import copy
import json
import random
from dataclasses import dataclass

import pytest

from tests.archetypes.zoo import Health, Links, Position
from tests.cold.calls import BOAR
from tests.history.village import kill

pytestmark = pytest.mark.slow


@dataclass
class Being:
    health: int
    chunk: int
    parent: int | None
    friend: int | None
    archived: bool = False
    took: tuple[int, ...] = ()
    """The children that were archived with it."""


class Model(dict):
    def pick(self, rng, archived):
        return rng.choice([entity for entity, being in self.items() if being.archived == archived] or [None])

    def live_children(self, entity):
        return [child for child, being in self.items() if being.parent == entity and not being.archived]

    def cold_children(self, entity):
        took = self[entity].took if self[entity].archived else ()
        return [child for child in took if child in self and self[child].archived]

    def in_chunk(self, chunk, archived):
        return [entity for entity, being in self.items() if (being.chunk, being.archived) == (chunk, archived)]

    def archive(self, entities):
        for entity in entities:
            if not self[entity].archived:
                self[entity].archived, self[entity].took = True, tuple(self.live_children(entity))
                self.archive(self[entity].took)

    def revive(self, entities):
        for entity in entities:
            if entity in self and self[entity].archived:
                if self[entity].parent not in (None, *self):
                    self.despawn(entity)
                    continue
                children = self.cold_children(entity)
                self[entity].archived = False
                self.revive(children)

    def despawn(self, entity):
        for child in [*self.live_children(entity), *self.cold_children(entity)]:
            self.despawn(child)
        del self[entity]


def step(rng, tx, model):
    live, cold, chunk = model.pick(rng, False), model.pick(rng, True), rng.randrange(4)
    match rng.choice(["spawn", "spawn", "spawn", "hurt", "archive", "revive", "despawn", "unload", "load"]):
        case "spawn":
            being = Being(5, chunk, rng.choice([None, live]), rng.choice([None, live, cold]))
            model[tx.spawn("game:boar", Links(being.friend), at=(chunk * 32, 0, 0), parent=being.parent)] = being
        case "hurt" if live:
            model[live].health = rng.randrange(9)
            tx.patch(live, Health, current=model[live].health)
        case "archive" if live:
            tx.archive(live)
            model.archive([live])
        case "revive" if cold:
            model.revive([cold])
            assert tx.revive(cold) == (cold in model)
        case "despawn" if victim := rng.choice([live, cold]):
            tx.despawn(victim)
            model.despawn(victim)
        case "unload":
            tx.unload_chunk(Position, (chunk, 0))
            model.archive(model.in_chunk(chunk, False))
        case "load":
            tx.load_chunk(Position, (chunk, 0))
            model.revive(model.in_chunk(chunk, True))


def compare(world, model):
    cold = world.sql("select entity_id, components from archived_entities").to_pydict().values()
    assert {entity: json.loads(text)["health"]["current"] for entity, text in zip(*cold, strict=True)} == {
        entity: being.health for entity, being in model.items() if being.archived
    }
    with world.transaction() as tx:
        live = {e: (health.current, tx.parent(e), links.friend) for e, health, links in tx.query(Health, Links)}
    assert live == {
        entity: (being.health, being.parent, being.friend if being.friend in model else None)
        for entity, being in model.items()
        if not being.archived
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_random_history(zoo, seed):
    rng, model, saved = random.Random(seed), Model(), {}
    world = zoo.open(BOAR)
    try:
        for turn in range(60):
            with world.transaction() as tx:
                for _ in range(rng.randint(1, 8)):
                    step(rng, tx, model)
            match rng.choice(["reopen", "kill", "snapshot", "restore", *[None] * 12]):
                case "reopen" | "kill" as how:
                    kill(world) if how == "kill" else world.close()
                    world = zoo.open(BOAR)
                case "snapshot":
                    saved[world.snapshots.create(f"turn-{turn}").name] = copy.deepcopy(model)
                case "restore" if saved:
                    world.restore(name := rng.choice(sorted(saved)))
                    model = copy.deepcopy(saved[name])
            compare(world, model)
        assert world.verify() == []
    finally:
        kill(world)
