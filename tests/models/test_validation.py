import copy
import os
import random
import struct
from pathlib import Path

import pytest

from tests.models.glb_builder import Glb, write_model
from worldstore.catalog.models import library, package
from worldstore.catalog.models.findings import Code
from worldstore.catalog.models.library import Library

STILL = [(0, 0, 0, 1)] * 2


def robot():
    glb = Glb().node("root").node("arm", "root", box=((0, 0, 0), (1, 1, 1))).skin("skin", "arm")
    return glb.clip("Walk", ("arm", "rotation", [0, 1], STILL))


def edited(path, value):
    glb = robot()
    *above, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    place = glb.document
    for step in above:
        place = place[step]
    place[last] = value
    return glb


def problems(folder, glb, recipe=None):
    write_model(folder, "game:robot", glb, recipe)
    loaded = Library(folder)
    assert all(found.repair and found.message.endswith(".") for found in loaded.diagnostics)
    assert ("game:robot" in loaded.packages) == all(found.severity == "warning" for found in loaded.diagnostics)
    return loaded.diagnostics


BAD_GLBS = [
    (b"PK\3\4 and so on and on", "MODEL001", None),
    (b'{"asset": {"version": "2.0"}}', "MODEL001", None),
    (b"glTF" + struct.pack("<II", 1, 12), "MODEL001", None),
    (b"", "MODEL002", None),
    (robot().bytes()[:-1], "MODEL002", None),
    (edited("bufferViews.0.byteLength", 9999), "MODEL002", None),
    (robot().bytes().replace(b'{"buffers"', b'["buffers"'), "MODEL003", None),
    (edited("nodes.1.children", [0]), "MODEL003", "node/arm"),
    (edited("nodes.0.children", [-1]), "MODEL003", "node/root"),
    (edited("nodes.0.translation", [0, float("nan"), 0]), "MODEL003", "node/root"),
    (edited("nodes.0.matrix", [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]), "MODEL003", "node/root"),
    (edited("skins.0.joints", [7]), "MODEL003", "skin/skin"),
    (edited("accessors.2.count", 3), "MODEL003", "clip/Walk/node/arm"),
    (edited("buffers", [{"uri": "robot.bin", "byteLength": 4}]), "MODEL004", "buffer/robot.bin"),
    (edited("images", [{"uri": "skin.png", "name": "skin"}]), "MODEL004", "image/skin"),
    (edited("meshes.0.primitives.0.targets", [{"POSITION": 0}]), "MODEL005", "mesh/arm"),
    (edited("animations.0.channels.0.target.path", "weights"), "MODEL005", "clip/Walk/node/arm"),
    (edited("extensionsRequired", ["KHR_draco_mesh_compression"]), "MODEL006", "extension/KHR_draco_mesh_compression"),
    (edited("nodes", [{}] * 1025), "MODEL007", "nodes"),
    (edited("accessors.0", {"componentType": 5126, "type": "VEC3", "count": 1 << 40}), "MODEL008", "bounds"),
    (robot().clip("Run", ("arm", "rotation", [1, 1], STILL)), "MODEL009", "clip/Run/node/arm"),
    (robot().clip("Run", ("arm", "rotation", [0, 1], STILL, "CUBICSPLINE")), "MODEL009", "clip/Run/node/arm"),
    (robot().node("arm"), "MODEL017", "node/arm"),
    (robot().clip("Walk"), "MODEL017", "clip/Walk"),
]


@pytest.mark.parametrize(("glb", "code", "object"), BAD_GLBS, ids=[case[1] for case in BAD_GLBS])
def test_a_bad_glb(tmp_path, glb, code, object):
    [found] = problems(tmp_path, glb)
    assert (found.severity, found.code, found.object, Path(found.file).name) == ("error", code, object, "robot.glb")


def test_as_many_nodes_as_the_limit_in_one_chain(tmp_path):
    assert problems(tmp_path, edited("nodes", [{"children": [at + 1]} for at in range(1023)] + [{"mesh": 0}])) == []


GRAPH = 'animation_graph: Some((initial: "a", states: {"a": (clip: "Walk", transitions: [%s])}))'
TWO_TYPES = '(to: "a", conditions: [Trigger(parameter: "p"), Bool(parameter: "p", value: true)])'


@pytest.mark.parametrize(
    ("fields", "code", "object", "repair"),
    [
        ("scale: 1 2", "MODEL015", None, ""),
        ("scale: 0", "MODEL015", "scale", "above 0"),
        ("scale: NaN", "MODEL015", "scale", "finite"),
        ('sockets: {"s": (node: "arm", translation: [0, 0, 1])}', "MODEL015", "socket/s", "(x, y, z)"),
        ('sockets: {"s": (node: "arm", rotation: (0, 0, 0, 0))}', "MODEL015", "socket/s", "quaternion"),
        ('sockets: {"s": ()}', "MODEL015", "socket/s", "Add it"),
        ('sockets: {"grip": (node: "arn")}, item: Some(())', "MODEL018", "socket/grip", "'arm'"),
        ("item: Some(())", "MODEL018", "item/grip", "root, arm"),
        ('clip_aliases: {"w": "walk"}, events: [(clip: "w", time: 9, event: "e")]', "MODEL019", "alias/w", "'Walk'"),
        ('events: [(clip: "Run", time: 0, event: "e")]', "MODEL019", "clip/Run/event/e", "Walk"),
        (GRAPH.replace("Walk", "Wlak") % "", "MODEL019", "state/a", "'Walk'"),
        (GRAPH % '(to: "b")', "MODEL020", "state/a/transition/b", "Valid names: a"),
        (GRAPH.replace('l: "a"', 'l: "z"') % "", "MODEL020", "animation_graph", "Valid names: a"),
        (GRAPH % '(to: "a", conditions: [FloatLes])', "MODEL020", "state/a/transition/a", "'FloatLess'"),
        (GRAPH % TWO_TYPES, "MODEL020", "state/a/transition/a", "Rename"),
        ('events: [(clip: "Walk", time: 1.1, event: "e", kind: Gameplay)]', "MODEL026", "clip/Walk/event/e", "Move"),
    ],
)
def test_a_bad_recipe_is_reported_once_at_its_line(tmp_path, fields, code, object, repair):
    [found] = problems(tmp_path, robot(), f"// A robot.\n(\n{fields}\n)")
    assert (found.severity, found.code, found.object, found.line) == ("error", code, object, 3)
    assert repair in found.repair
    assert found.file.endswith("robot.model.ron")


def test_warnings_leave_the_model_loaded(tmp_path):
    folder = write_model(tmp_path, "game:other", robot()).parent
    for name in ("lost.model.ron", "robot.ron", "text.gltf", "robot.blend", "robot.glb.tmp", "._robot.glb"):
        (folder / name).write_text("()")
    found = problems(tmp_path, robot(), '(socket: {}, events: [(clip: "Walk", time: 1.1, event: "e")])')
    assert [each.code for each in found] == ["MODEL012"] * 3 + ["MODEL016", "MODEL026"]
    assert Library(tmp_path).packages["game:robot"].model.events == ()


def test_the_faults_of_both_files_are_listed_together(tmp_path):
    recipe = '(scale: "big", sockets: {"a": (node: "x"), "b": (node: "y")})'
    codes = [found.code for found in problems(tmp_path, robot().node("arm"), recipe)]
    assert codes == ["MODEL017", "MODEL015", "MODEL018", "MODEL018"]
    assert [found.code for found in problems(tmp_path, b"", recipe)] == ["MODEL002", "MODEL015"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_odd_names_links_and_pipes(tmp_path):
    folder = write_model(tmp_path, "game:my robot", robot()).parent
    write_model(tmp_path, "game:mobs/robot.v2", robot(), "(scale: 2)")
    (folder / "loop").symlink_to(folder)
    (folder / "gone.glb").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.glb")
    loaded = Library(tmp_path)
    assert [found.code for found in loaded.diagnostics] == ["MODEL011", "MODEL010", "MODEL010"]
    assert {id: each.model.scale for id, each in loaded.packages.items()} == {"game:mobs/robot.v2": 2}


@pytest.mark.parametrize(
    ("module", "limit"), [(package, "MAX_GLB_BYTES"), (library, "MAX_MODELS"), (library, "MAX_TOTAL_BYTES")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    assert [found.code for found in problems(tmp_path, robot())] == ["MODEL008"]


def test_a_wrong_value_anywhere_in_the_document_is_a_diagnostic_or_harmless(tmp_path):
    def paths(value, above):
        yield above
        members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        for key, member in members:
            yield from paths(member, (*above, str(key)))

    chance, refused = random.Random(1), 0
    for path in list(paths(robot().document, ()))[1:]:
        for value in chance.sample([None, -1, 99, 1.5, 10**400, "x", "\ud800", True, [], [None], {}, [[1]]], 3):
            refused += bool(problems(tmp_path, edited(".".join(path), copy.deepcopy(value))))
    assert refused > 100


def test_every_code_is_documented():
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    assert [code for code in Code if f"| `{code}` |" not in page] == []
