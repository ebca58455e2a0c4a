import base64
import math
import re
from pathlib import Path

import numpy as np
import pytest

import worldstore as ws
from tests.models.glb_builder import Glb, write_model
from tools import boar_model
from worldstore.catalog.catalog import Catalog
from worldstore.catalog.models.model import Condition, Socket, State, Transform, Transition

ROOT = Path(__file__).parents[2]
REAL_MODELS = ROOT.parent / "shared" / "models"
HALF = math.sqrt(0.5)


def load(folder, glb, recipe=None):
    write_model(folder, "game:it", glb, recipe)
    catalog = Catalog(ws.Module(static_data=folder))
    assert catalog.warnings == []
    return catalog.models["game:it"]


def corners(model):
    return [*model.bounds.low, *model.bounds.high]


def test_bounds_follow_the_hierarchy_and_the_recipes_scale(tmp_path):
    glb = Glb().node("root", translation=[10, 0, 0], rotation=[0, HALF, 0, HALF])
    glb.node("box", "root", box=((0, 0, 0), (1, 2, 3)), scale=[2, 1, 1])
    # A quarter turn about Y takes (2, 2, 3) to (3, 2, -2).
    assert corners(load(tmp_path, glb, "(scale: 0.5)")) == pytest.approx([5, 0, -1, 6.5, 1, 0], abs=1e-12)


def test_a_skinned_mesh_is_bounded_by_its_joints_and_not_by_its_node(tmp_path):
    glb = Glb().node("a", translation=[0, 4, 0]).node("b", translation=[0, 0, 8]).skin("skin", "a", "b")
    glb.node("mesh", box=((0, 0, 0), (1, 1, 1)), skin=0, translation=[100, 0, 0])
    down_by_two = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, -2, 0, 1]
    glb.document["skins"][0]["inverseBindMatrices"] = glb.accessor([down_by_two, np.eye(4).ravel()])
    glb.document["meshes"][0]["primitives"][0]["attributes"] |= {
        "JOINTS_0": glb.accessor([(0, 1, 0, 0)] * 3, "uint8"),
        "WEIGHTS_0": glb.accessor([(0.5, 0.5, 0, 0)] * 3),
    }
    assert corners(load(tmp_path, glb)) == [0, 1, 4, 1, 2, 5]


@pytest.mark.parametrize(
    ("columns", "rotation", "scale"),
    [
        ([(0, 0, -2), (0, 3, 0), (4, 0, 0)], (0, HALF, 0, HALF), (2, 3, 4)),
        ([(0, 1, 0), (0, 0, 1), (1, 0, 0)], (0.5, 0.5, 0.5, 0.5), (1, 1, 1)),
        ([(1, 0, 0), (0, -1, 0), (0, 0, -1)], (1, 0, 0, 0), (1, 1, 1)),
        ([(-1, 0, 0), (0, 1, 0), (0, 0, 1)], (0, 0, 0, 1), (-1, 1, 1)),
        ([(0, 1, 0), (-1, 0, 0), (0, 0, 0)], (0, 0, HALF, HALF), (1, 1, 0)),
    ],
)
def test_a_matrix_becomes_a_transform(tmp_path, columns, rotation, scale):
    matrix = [value for column in columns for value in (*column, 0)] + [5, 6, 7, 1]
    rest = load(tmp_path, Glb().node("a", matrix=matrix)).nodes[0].rest
    assert (rest.translation, rest.scale) == ((5, 6, 7), scale)
    assert abs(np.dot(rest.rotation, rotation)) == pytest.approx(1)


def test_cubic_quantized_strided_and_sparse_keys(tmp_path):
    rows = [(at, at, at) for at in range(6)]
    glb = Glb().node("a").clip("c", ("a", "translation", [0, 2], rows, "CUBICSPLINE"))
    glb.clip("quantized", ("a", "rotation", [0], [(0, 0, 0, 1)], "STEP"))
    glb.clip("strided", ("a", "scale", [0, 1, 2], rows)).clip("sparse", ("a", "scale", [0, 1], rows))
    accessors, views = glb.document["accessors"], glb.document["bufferViews"]
    _, quantized, strided, sparse = (animation["samplers"][0] for animation in glb.document["animations"])
    quantized["output"] = glb.accessor([(0, -32768, 0, 32767)], "int16", normalized=True)
    accessors[strided["output"]] |= {"count": 3, "byteOffset": 12}
    views[strided["output"]]["byteStride"] = 24
    indices = {"bufferView": glb.accessor([1], "uint8"), "componentType": 5121}
    changes = {"count": 1, "indices": indices, "values": {"bufferView": glb.accessor([(7, 8, 9)])}}
    accessors[sparse["output"]] = {"componentType": 5126, "count": 2, "type": "VEC3", "sparse": changes}

    cubic, quantized, strided, sparse = (clip.channels[0] for clip in load(tmp_path, glb).clips.values())
    parts = (cubic.in_tangents, cubic.values, cubic.out_tangents)
    assert [part[:, 0].tolist() for part in parts] == [[0, 3], [1, 4], [2, 5]]
    assert (quantized.interpolation, quantized.values[0].tolist()) == ("STEP", pytest.approx([0, -HALF, 0, HALF]))
    assert strided.values[:, 0].tolist() == [1, 3, 5]
    assert sparse.values.tolist() == [[0, 0, 0], [7, 8, 9]]


def test_a_data_uri_a_known_extension_and_a_broken_texture_are_accepted(tmp_path):
    glb = Glb().node("a", box=((0, 0, 0), (1, 2, 3)))
    uri = "data:application/octet-stream;base64," + base64.b64encode(glb.binary).decode()
    glb.document |= {"buffers": [{"uri": uri, "byteLength": 36}], "extensionsRequired": ["KHR_materials_unlit"]}
    glb.document |= {"images": [{"bufferView": 0, "mimeType": "image/png"}], "extensionsUsed": ["ACME_optional"]}
    glb.binary = b""
    assert corners(load(tmp_path, glb)) == [0, 0, 0, 1, 2, 3]


def test_the_manuals_recipe(tmp_path):
    recipe = re.search(r"```ron\n(\(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)[1]
    glb = Glb().node("hand").node("grip").node("socket_muzzle").node("socket_back")
    for name in ("Idle", "Walk"):
        glb.clip(name, ("hand", "scale", [0, 1], [(1, 1, 1)] * 2))
    model = load(tmp_path, glb, recipe)
    muzzle = Socket("muzzle", 0, Transform((0, 0, -0.1)))
    assert (model.scale, model.bounds, model.sockets) == (0.5, None, {"muzzle": muzzle, "back": Socket("back", 3)})
    assert [tuple(vars(event).values()) for event in model.events] == [
        ("Walk", 0.25, "footstep", {"foot": "left"}, True)
    ]
    assert vars(model.item) == {"grip": Socket("grip", 1), "support": muzzle, "category": "game:rifle"}
    assert (model.graph.initial, model.graph.parameters) == ("idle", {"speed": "float"})
    assert model.graph.states == {
        "idle": State("idle", "Idle", (Transition("walk", (Condition("greater", "speed", 0.1),)),)),
        "walk": State("walk", "Walk", (Transition("idle", (Condition("finished"),)),), 1.5, False),
    }
    assert load(tmp_path, glb, "(future: [1], skeleton: (keep_joints: []), item: None)").sockets == {}


def test_an_event_at_the_end_of_a_clip_survives_32_bit_key_times(tmp_path):
    glb = Glb().node("a").clip("c", ("a", "scale", [0, 0.7], [(1, 1, 1)] * 2))
    model = load(tmp_path, glb, '(events: [(clip: "c", time: 0.7, event: "end", kind: Gameplay)])')
    assert model.events[0].time == model.clips["c"].duration < 0.7


@pytest.mark.skipif(not REAL_MODELS.is_dir(), reason="needs ../shared/models")
def test_real_models(tmp_path):
    fox = load(tmp_path, (REAL_MODELS / "fox.glb").read_bytes())
    assert (len(fox.nodes), list(fox.clips), len(fox.skins[0].joints)) == (26, ["Survey", "Walk", "Run"], 24)
    assert fox.clips["Walk"].duration == pytest.approx(17 / 24)
    # It rests in its bind pose, so these are the extremes that its POSITION accessor declares.
    assert corners(fox) == pytest.approx([-12.593, -0.122, -88.095, 12.593, 78.907, 66.625], abs=1e-3)
    alien = load(tmp_path, (REAL_MODELS / "alien.glb").read_bytes())
    assert (len(alien.nodes), alien.clips, alien.bounds.low[1]) == (8, {}, 0)


def test_the_bundled_boar_is_what_its_generator_makes_and_stands_on_the_ground(tmp_path):
    assert boar_model.TARGET.read_bytes() == boar_model.build()
    boar = load(tmp_path, boar_model.build(), boar_model.TARGET.with_suffix(".model.ron").read_text())
    assert boar.bounds.low[1] == pytest.approx(0, abs=1e-6)
    assert boar.graph.parameters == {"attack": "trigger", "speed": "float"}
