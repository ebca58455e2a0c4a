import json
import math
import struct

import numpy as np
import pytest

import worldstore as ws
from tests.cli.running import ROOT
from tests.models.glb_builder import write_model
from tests.placements.armoury import HALF, Look, Position, Stage, about_y, near, refused

FOX = ROOT.parent / "shared/models/fox.glb"


def test_linear_keys_turn_at_an_even_rate_the_short_way(stage):
    knight = stage.spawn("game:knight", clip="swing")
    for degrees in (0, 22.5, 45, 67.5, 0, 22.5):
        angle, socket = math.radians(degrees), stage.socket(knight, "hand_r")
        assert socket.position == near(1 + 2 * math.cos(angle), 1, -2 * math.sin(angle))
        assert socket.rotation == near(*about_y(degrees))
        stage.clock.advance(0.5)


@pytest.mark.parametrize(
    ("clip", "seconds", "height"),
    [
        *[("Hop", 0, 2), ("Hop", 0.49, 2), ("Hop", 0.5, 5), ("Hop", 0.99, 5), ("Hop", 1, 9)],
        # The cubic with y(0) = 0, y'(0) = 3, y(2) = 4 and y'(2) = 1 is 3t - t²/2.
        *[("Glide", 0, 0), ("Glide", 0.5, 1.375), ("Glide", 1, 2.5), ("Glide", 1.5, 3.375), ("Glide", 2, 4)],
    ],
)
def test_step_and_cubic_keys(stage, clip, seconds, height):
    knight = stage.spawn("game:knight", clip=clip)
    stage.seek(knight, seconds)
    assert stage.hand(knight) == near(3, height, 0)


def test_a_joints_scale_stretches_what_is_below_it(stage):
    knight = stage.spawn("game:knight", clip="Grow")
    stage.clock.advance(0.5)
    socket = stage.socket(knight, "hand")
    assert (socket.position, socket.scale) == (near(5, 1, 0), near(2, 1, 1))


def test_the_root_then_the_joint_then_the_offset(stage):
    knight = stage.spawn("game:knight", (10, 20, 30), yaw=math.pi / 2, scale=2, space=7, clip="swing")
    stage.seek(knight, 2)
    # The hand is at (1, 1, -2) and the tip at (0, 1, -2). The yaw takes (x, z) to (z, -x).
    tip = stage.socket(knight, "tip")
    assert (tip.position, tip.scale, tip.space) == (near(6, 22, 30), near(2, 2, 2), 7)
    # Half a turn about y, after a quarter about x.
    assert tuple(abs(part) for part in tip.rotation) == near(0, HALF, HALF, 0)
    assert tip.rotation[1] * tip.rotation[2] < 0


def test_yaw_comes_after_rotation(stage):
    knight = stage.spawn("game:knight", yaw=math.pi / 2)
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlacement, rotation=(0, 0, HALF, HALF)))
    assert stage.hand(knight) == near(0, 3, 1)  # (3, 1, 0), then (-1, 3, 0)


def test_an_entity_that_names_a_model_stands_by_its_own_components(stage):
    guard = stage.do(lambda tx: tx.spawn(Look("game:knight"), at=(5, 6), space=2, yaw=math.pi / 2, scale=2))
    assert (stage.hand(guard), stage.transform(guard).space) == (near(5, 2, 0), 2)
    stage.play(guard, "Hop")
    stage.do(lambda tx: tx.patch(guard, Position, x=8))
    assert stage.hand(guard) == near(8, 4, 0)


def test_what_has_no_socket_is_named(stage):
    knight, rock = stage.spawn("game:knight"), stage.do(lambda tx: tx.spawn())
    assert "Did you mean 'hand_r'?" in refused("unknown_socket", stage.socket, knight, "hand_rr")
    refused("no_model", stage.socket, rock, "hand_r")
    refused("unknown_entity", stage.socket, 99, "hand_r")
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlacement, scale=math.inf))
    refused("invalid_transform", stage.socket, knight, "hand_r")
    assert stage.status(knight).transform is None
    guard = stage.do(lambda tx: tx.spawn(Look("game:knight", yaw=math.inf)))
    refused("invalid_transform", stage.transform, guard)


def fox_joint(name, clip, seconds):
    """Read from the file with no library, and carried up the skeleton as a point, with no matrix."""
    data = FOX.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    document, binary = json.loads(data[20 : 20 + length]), data[28 + length :]

    def keys(index):
        accessor = document["accessors"][index]
        start = document["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        return np.frombuffer(binary, "<f4", accessor["count"] * width, start).reshape(-1, width).astype(float)

    nodes, animation = document["nodes"], next(each for each in document["animations"] if each["name"] == clip)
    for channel in animation["channels"]:
        sampler, path = animation["samplers"][channel["sampler"]], channel["target"]["path"]
        times, values = keys(sampler["input"])[:, 0], keys(sampler["output"])
        at = np.flatnonzero(times <= seconds)[-1]
        share, (a, b) = (seconds - times[at]) / (times[at + 1] - times[at]), values[at : at + 2]
        if path == "rotation":
            a, b = a / np.linalg.norm(a), b / np.linalg.norm(b) * np.sign(a @ b)
            for _ in range(40):  # Halving the arc is spherical interpolation, with no trigonometry.
                middle = (a + b) / np.linalg.norm(a + b)
                a, b, share = (a, middle, 2 * share) if share < 0.5 else (middle, b, 2 * share - 1)
        nodes[channel["target"]["node"]][path] = a + share * (b - a)
    point, at = np.zeros(3), [node["name"] for node in nodes].index(name)
    while at is not None:
        *axis, w = nodes[at].get("rotation", (0, 0, 0, 1))
        point = point * nodes[at].get("scale", 1)
        point = point + 2 * np.cross(axis, np.cross(axis, point) + w * point) + nodes[at].get("translation", 0)
        at = next((above for above, node in enumerate(nodes) if at in node.get("children", ())), None)
    return point


@pytest.mark.skipif(not FOX.exists(), reason="The sample models are not beside the repository.")
def test_the_fox(tmp_path):
    write_model(tmp_path, "zoo:fox", FOX.read_bytes(), '(scale: 0.01, sockets: {"mouth": (node: "b_Head_05")})')
    clock = ws.ManualClock()
    with ws.World.memory(ws.Module(static_data=tmp_path), clock=clock) as world:
        stage = Stage(world, clock)
        fox = stage.spawn("zoo:fox", (1, 2, 3))
        assert stage.playing(fox) == (None, "Survey", 0)
        for clip, seconds in [("Survey", 1.93), ("Walk", 0.31), ("Run", 0.77)]:
            stage.play(fox, clip)
            clock.advance(seconds)
            for socket, node in [("mouth", "b_Head_05"), ("b_LeftFoot02_018",) * 2, ("b_Tail03_014",) * 2]:
                assert stage.socket(fox, socket).position == near(*(fox_joint(node, clip, seconds) / 100 + (1, 2, 3)))
