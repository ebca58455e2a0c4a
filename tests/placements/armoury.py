"""A knight and a sword, simple enough to pose by hand.

The knight's `root` is at (0, 1, 0), its `shoulder` 1 further along x, and its `hand` 2 further still.
"""

import math
from typing import Annotated

import pytest

import worldstore as ws
from tests.models.glb_builder import Glb, write_model

HALF = math.sqrt(0.5)
UPRIGHT = (0, 0, 0, 1)

KNIGHT_RECIPE = """(
    clip_aliases: {"swing": "Swing", "idle": "Idle"},
    sockets: {
        "hand_r": (node: "hand"),
        "tip": (node: "hand", translation: (0.0, 0.0, -1.0), rotation: (1.0, 0.0, 0.0, 1.0)),
    },
    events: [
        (clip: "swing", time: 0.0, event: "start"),
        (clip: "swing", time: 0.5, event: "hit", payload: {"edge": "left"}, kind: Gameplay),
        (clip: "swing", time: 2.0, event: "end"),
        (clip: "Hop", time: 0.25, event: "step"),
    ],
    animation_graph: Some((
        initial: "idle",
        states: {
            "idle": (clip: "idle", transitions: [
                (to: "attack", conditions: [Trigger(parameter: "attack"), Bool(parameter: "armed", value: true)]),
                (to: "walk", conditions: [FloatGreater(parameter: "speed", value: 0.1)]),
            ]),
            "walk": (clip: "Hop", speed: 2.0, transitions: [
                (to: "idle", conditions: [FloatLess(parameter: "speed", value: 0.1)]),
            ]),
            "attack": (clip: "swing", looping: false, transitions: [(to: "idle", conditions: [Finished])]),
            "tick": (clip: "Hop", transitions: [(to: "tock", conditions: [Finished])]),
            "tock": (clip: "swing", transitions: [(to: "tick", conditions: [Finished])]),
        },
    )),
)"""


def about_y(degrees):
    return 0, math.sin(math.radians(degrees / 2)), 0, math.cos(math.radians(degrees / 2))


def knight():
    glb = Glb().node("root", translation=[0, 1, 0]).node("shoulder", "root", translation=[1, 0, 0])
    glb.node("hand", "shoulder", translation=[2, 0, 0])
    glb.clip("Idle", ("root", "translation", [0, 1], [(0, 1, 0), (0, 1, 0)]))
    # The second key has the other sign, so the long way round would be wrong.
    glb.clip("Swing", ("shoulder", "rotation", [0, 2], [UPRIGHT, (0, -HALF, 0, -HALF)]))
    glb.clip("Hop", ("root", "translation", [0.25, 0.5, 1], [(0, 2, 0), (0, 5, 0), (0, 9, 0)], "STEP"))
    keys = [(9, 9, 9), (0, 0, 0), (0, 3, 0), (0, 1, 0), (0, 4, 0), (9, 9, 9)]
    glb.clip("Glide", ("root", "translation", [0, 2], keys, "CUBICSPLINE"))
    return glb.clip("Grow", ("shoulder", "scale", [0, 1], [(1, 1, 1), (3, 1, 1)]))


def sword():
    """At its recipe's scale of 0.5, the grip is at (0, 0, 1), the pommel at (0, 0, 2) and the point at (0, 0, -2)."""
    glb = (
        Glb().node("blade").node("grip", "blade", translation=[0, 0, 2]).node("point", "blade", translation=[0, 0, -4])
    )
    return glb.node("pommel", "blade", translation=[0, 0, 4], rotation=about_y(90))


def write_armoury(static_data):
    write_model(static_data, "game:knight", knight(), KNIGHT_RECIPE)
    write_model(static_data, "game:sword", sword(), '(scale: 0.5, item: Some((grip: "grip")))')
    return static_data


class Position(ws.Component, public=True, spatial=("x", "z"), space="level"):
    x: float = 0.0
    z: float = 0.0
    level: ws.u16 = 0


class Look(ws.Component):
    model: ws.ModelId
    yaw: Annotated[float, ws.Bind.YAW] = 0.0
    scale: Annotated[float, ws.Bind.SCALE] = 1.0


def module(static_data):
    return ws.Module(Position, Look, static_data=static_data)


def near(*numbers):
    return pytest.approx(numbers, abs=1e-5)


def refused(code, function, *arguments, **options):
    with pytest.raises(ws.Error) as caught:
        function(*arguments, **options)
    assert caught.value.code == code, caught.value
    return str(caught.value)


class Stage:
    """Each method of `tx.models` as a transaction of its own."""

    def __init__(self, world, clock):
        self.world, self.clock = world, clock

    def __getattr__(self, name):
        return lambda *arguments, **options: self.do(lambda tx: getattr(tx.models, name)(*arguments, **options))

    def do(self, function):
        with self.world.transaction() as tx:
            return function(tx)

    def hand(self, entity):
        return self.socket(entity, "hand_r").position

    def playing(self, entity):
        status = self.status(entity)
        return status.playback.state, status.playback.clip, round(status.clip_time, 6)
