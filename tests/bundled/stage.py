"""Puts characters and monsters where a test wants them."""

import contextlib
from pathlib import Path

import pytest

import worldstore as ws

ROOT = Path(__file__).resolve().parents[2]


class Player:
    def __init__(self, client, identity, entity):
        self.call, self.sql, self.identity, self.entity = client.call, client.sql, identity, entity


class Stage:
    def __init__(self, world, space):
        self.world, self.space, self._connections = world, space, contextlib.ExitStack()

    def close(self):
        self._connections.close()

    def patch(self, entity, **components):
        """By table name, as in `patch(ann.entity, health_state={"current": 1})`."""
        self.world.call("world.patch", entity=entity, patch=components)

    def get(self, entity, table):
        with self.world.transaction() as tx:
            return tx.find(entity, table)

    def monster(self, key, x=0.0, z=0.0):
        return self.world.call("spawn", monster=key, x=x, z=z, space=self.space)

    def player(self, x=0.0, z=0.0, character_class="fighter", **components):
        """Connected, with scores of 10, 20 hit points and nothing to carry, unless `components` say otherwise."""
        identity = ws.Identity.generate()
        client = self._connections.enter_context(self.world.connect(identity))
        with self.world.transaction() as tx:
            entity = tx.player(identity)
        self.patch(
            entity,
            character_state={"name": f"Hero {entity}", "character_class": character_class},
            health_state={"current": 20, "maximum": 20},
            location_state={"x": x, "z": z, "space": self.space},
            mobile_entity_state={},
        )
        self.patch(entity, **components)
        return Player(client, identity, entity)


@contextlib.contextmanager
def rejected(code):
    with pytest.raises(ws.Error) as caught:
        yield
    assert caught.value.code == code, caught.value
