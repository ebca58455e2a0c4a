"""Writes the bundled boar's GLB: boxes on bones, facing -Z. Run `python -m tools.boar_model`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pygltflib as gltf

TARGET = Path(__file__).parent.parent / "static_data/assets/srd/models/creatures/boar.glb"

COLOURS = {"hide": (0.16, 0.1, 0.06), "snout": (0.55, 0.3, 0.27), "ivory": (0.9, 0.86, 0.72)}
LEGS = {"leg_fl": (-0.15, -0.33), "leg_fr": (0.15, -0.33), "leg_bl": (-0.15, 0.35), "leg_br": (0.15, 0.35)}
BONES = {
    "root": (None, (0, 0, 0)),
    "body": ("root", (0, 0.55, 0)),
    "head": ("body", (0, 0.02, -0.5)),
    "tail": ("body", (0, 0.15, 0.5)),
    **{leg: ("body", (x, -0.2, z)) for leg, (x, z) in LEGS.items()},
}
"""Each one's parent, and its pivot from there, in metres."""
BOXES = {
    "body_mesh": ("body", (0, 0, 0), (0.5, 0.5, 1), "hide"),
    "head_mesh": ("head", (0, -0.03, -0.16), (0.36, 0.38, 0.36), "hide"),
    "snout": ("head", (0, -0.1, -0.42), (0.18, 0.16, 0.18), "snout"),
    "tusk_l": ("head", (-0.11, -0.05, -0.44), (0.03, 0.16, 0.03), "ivory"),
    "tusk_r": ("head", (0.11, -0.05, -0.44), (0.03, 0.16, 0.03), "ivory"),
    "tail_mesh": ("tail", (0, -0.1, 0.02), (0.04, 0.24, 0.04), "hide"),
    **{f"{leg}_mesh": (leg, (0, -0.15, 0), (0.12, 0.4, 0.12), "hide") for leg in LEGS},
}
"""Each one's bone, centre, size and colour."""


def gait(degrees: int) -> dict[str, tuple[str, list[int]]]:
    """Diagonal legs swing together."""
    swings = {leg: degrees if x * z > 0 else -degrees for leg, (x, z) in LEGS.items()}
    return {leg: ("x", [0, swing, 0, -swing, 0]) for leg, swing in swings.items()}


CLIPS = {
    "Idle": (2.0, {"head": ("x", [0, -6, 0]), "tail": ("z", [0, 20, 0, -20, 0])}),
    "Walk": (1.0, gait(22)),
    "Run": (0.5, gait(42) | {"head": ("x", [-10, -16, -10])}),
    "Gore": (0.75, {"head": ("x", [0, -25, 35, 0])}),
}
"""Each one's seconds and, for each bone, an axis and evenly spaced angles."""


class Builder:
    def __init__(self) -> None:
        self.document: Any = gltf.GLTF2(asset=gltf.Asset(generator="worldstore"), scene=0)
        self.binary = b""

    def accessor(self, values: Any, shape: str) -> int:
        rows = (np.round(values, 6) + 0.0).astype("<f4").reshape(len(values), -1)  # The same bytes on any platform.
        views, accessors = self.document.bufferViews, self.document.accessors
        views.append(gltf.BufferView(buffer=0, byteOffset=len(self.binary), byteLength=rows.nbytes))
        self.binary += rows.tobytes()
        layout = {"componentType": gltf.FLOAT, "count": len(rows), "type": shape}
        extent = {"min": rows.min(0).tolist(), "max": rows.max(0).tolist()}
        accessors.append(gltf.Accessor(bufferView=len(views) - 1, **layout, **extent))
        return len(accessors) - 1

    def node(self, name: str, parent: str | None, **fields: Any) -> None:
        if parent is not None:
            self.document.nodes[list(BONES).index(parent)].children.append(len(self.document.nodes))
        self.document.nodes.append(gltf.Node(name=name, **fields))

    def clip(self, name: str, seconds: float, turns: dict[str, tuple[str, list[int]]]) -> None:
        animation = gltf.Animation(name=name)
        for at, (bone, (axis, angles)) in enumerate(turns.items()):
            halves = [math.radians(angle) / 2 for angle in angles]
            keys = [[math.sin(half) * (each == axis) for each in "xyz"] + [math.cos(half)] for half in halves]
            times = self.accessor(np.linspace(0, seconds, len(keys)), "SCALAR")
            animation.samplers.append(gltf.AnimationSampler(input=times, output=self.accessor(keys, "VEC4")))
            target = gltf.AnimationChannelTarget(node=list(BONES).index(bone), path="rotation")
            animation.channels.append(gltf.AnimationChannel(sampler=at, target=target))
        self.document.animations.append(animation)


def unit_cube() -> list[Any]:
    """Twelve triangles, anticlockwise from outside. With no normals, glTF shades them flat."""
    square = [(-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)]
    return [np.roll((side, u * side, v), axis) / 2 for axis in range(3) for side in (1, -1) for u, v in square]


def build() -> bytes:
    builder = Builder()
    document, cube = builder.document, builder.accessor(unit_cube(), "VEC3")
    for at, (name, colour) in enumerate(COLOURS.items()):
        surface = gltf.PbrMetallicRoughness(baseColorFactor=[*colour, 1.0], metallicFactor=0.0)
        document.materials.append(gltf.Material(name=name, pbrMetallicRoughness=surface))
        primitive = gltf.Primitive(attributes=gltf.Attributes(POSITION=cube), material=at)
        document.meshes.append(gltf.Mesh(name=name, primitives=[primitive]))
    for name, (parent, pivot) in BONES.items():
        builder.node(name, parent, translation=list(pivot))
    for name, (bone, centre, size, material) in BOXES.items():
        builder.node(name, bone, translation=list(centre), scale=list(size), mesh=list(COLOURS).index(material))
    for name, (seconds, turns) in CLIPS.items():
        builder.clip(name, seconds, turns)
    document.scenes.append(gltf.Scene(nodes=[0]))
    document.buffers.append(gltf.Buffer(byteLength=len(builder.binary)))
    document.set_binary_blob(builder.binary)
    return b"".join(document.save_to_bytes())


if __name__ == "__main__":
    TARGET.write_bytes(build())
