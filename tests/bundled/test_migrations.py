"""The bundled world's own migrations."""

import worldstore as ws
from tests.bundled.stage import ROOT


class Position(ws.Component, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Health(ws.Component):
    current: ws.i32 = 1
    maximum: ws.i32 = 1


class Creature(ws.Component):
    monster: str


class Brain(ws.Component):
    herd: ws.Entity | None = None


def test_a_save_from_before_deaths_were_counted_or_marked_opens_whole(tmp_path):
    kinds = [ws.Archetype(f"srd:{key}", Position(), Health(7, 7), Creature(key), Brain()) for key in ("goblin", "wolf")]
    with ws.World.open(ws.Module(Position, Health, Creature, Brain, kinds, namespace="srd"), tmp_path) as world:
        for key, left in (("goblin", 0), ("goblin", 0), ("wolf", 0), ("goblin", 3)):
            world.call("world.spawn", archetype=f"srd:{key}", at=(left, 0, 9), patch={"health": {"current": left}})
    with ws.World.open(ROOT, tmp_path) as world:
        lives = world.sql(
            "select life, x, z from health_state join location_state using (entity_id) order by entity_id"
        )
        assert [tuple(row.values()) for row in lives.to_pylist()] == [("dead", 0, 9)] * 3 + [("conscious", 3, 9)]
        assert world.call("damage", target=4, amount=3) == 0
        tolls = world.sql("from death_toll").to_pylist()
        assert ({toll["monster"]: toll["deaths"] for toll in tolls}, world.verify()) == ({"goblin": 3, "wolf": 1}, [])
