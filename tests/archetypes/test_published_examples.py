"""Two archetypes written for another engine load as they are, given components under their keys."""

import re
from enum import Enum
from pathlib import Path

import pytest

import worldstore as ws
from tests.archetypes.zoo import spawn

DOCUMENTS = sorted((Path(__file__).parents[3] / "shared" / "reference").glob("00[01]_*"))
Mode = Enum("Mode", ["EAGER", "LAZY"])
Despawn = Enum("Despawn", ["AT_ONCE", "AFTER_CORPSE"])


class Linger(ws.Record):
    ticks: int


class Vanish(ws.Record):
    pass


class Death(ws.Record):
    corpse: Linger | Vanish = Vanish()
    despawn: Despawn = Despawn.AT_ONCE


FIELDS = {
    "manifold-model:model": {"asset": (str, ""), "scale": (float, 1.0)},
    "manifold-anim:anim-setup": {"bindings": (str, "")},
    "manifold-anim:hit-eval": {"mode": (Mode, Mode.EAGER)},
    "manifold-model:event-cues": {
        **dict.fromkeys(["events", "sounds", "effects"], (list[str], [])),
        "threshold": (ws.f32, 0.0),
    },
    "manifold-nav:locomotion": {"profile": (str, "")},
    "manifold-gameplay:stats": {"base": (dict[str, float], {})},
    "manifold-gameplay:damage-receiver": {"death": (Death, Death())},
    "manifold-gameplay:faction": {"inherit_owner_faction": (bool, False)},
    "manifold-ai:brain": {"def": (str, "")},
    "manifold-ai:ai-presentation": {},
    "manifold:world-label": {},
    **{f"manifold-sim:{name}": {} for name in ("position", "velocity", "yaw", "pitch", "motion-mode")},
}


def component(key, fields):
    body = {name: default for name, (_, default) in fields.items()}
    body["__annotations__"] = {name: kind for name, (kind, _) in fields.items()}
    return type(ws.Component)(key.partition(":")[2].title().replace("-", ""), (ws.Component,), body, key=key)


@pytest.mark.skipif(len(DOCUMENTS) < 2, reason="the folder of reference documents is absent")
def test_the_boar_and_the_pet(zoo):
    for number, document in enumerate(DOCUMENTS):
        zoo.write(f"{number}.ron", re.search(r"^Archetype\(\n.*?^\)", document.read_text(), re.M | re.S)[0])
    zoo.write(
        "parent.ron", '(id: "flagship-game:quadruped", abstract: true, components: {"manifold-sim:position": ()})'
    )
    world = ws.World.memory(ws.Module([component(*item) for item in FIELDS.items()], static_data=zoo.static))

    tusker = world.entity(spawn(world, "flagship-game:boar#tusker"))
    assert tusker["persistence"] == "Session"
    assert tusker["components"]["model"] == {"asset": "flagship:creatures/boar", "scale": 1.3}
    assert tusker["components"]["hit_eval"] == {"mode": "LAZY"}

    pet = world.entity(spawn(world, "flagship-game:pet"))["components"]
    assert len(pet) == 15
    assert pet["damage_receiver"] == {"death": {"corpse": {"Linger": {"ticks": 40}}, "despawn": "AFTER_CORPSE"}}
    assert (pet["brain"], pet["stats"]) == ({"def": "flagship-game:pet"}, {"base": {"manifold:max_health": 16.0}})
