"""Small GLB files, built in code and with no glTF library."""

import json
import struct

import numpy as np

COMPONENT_TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
SHAPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Glb:
    """Nodes are named by their names. `document` is the JSON, which a test may edit before it calls `bytes`."""

    def __init__(self):
        self.document = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": []}], "nodes": []}
        self.binary = b""

    def add(self, kind, entry):
        self.document.setdefault(kind, []).append(entry)
        return len(self.document[kind]) - 1

    def index(self, name):
        return [node.get("name") for node in self.document["nodes"]].index(name)

    def accessor(self, values, dtype="float32", **fields):
        array = np.array(values, dtype).reshape(len(values), -1)
        view = self.add("bufferViews", {"buffer": 0, "byteOffset": len(self.binary), "byteLength": array.nbytes})
        self.binary += array.tobytes() + bytes(-array.nbytes % 4)
        layout = {"componentType": COMPONENT_TYPES[dtype], "count": len(array), "type": SHAPES[array.shape[1]]}
        extent = {"min": array.min(0).tolist(), "max": array.max(0).tolist()} if np.isfinite(array).all() else {}
        return self.add("accessors", {"bufferView": view, **layout, **extent, **fields})

    def node(self, name, parent=None, box=None, **fields):
        """`fields` are glTF's: translation, rotation, scale or matrix. `box` is the two corners of a mesh."""
        if box:
            points = self.accessor([box[0], box[1], (*box[0][:2], box[1][2])])
            fields["mesh"] = self.add("meshes", {"name": name, "primitives": [{"attributes": {"POSITION": points}}]})
        at = self.add("nodes", {"name": name, **fields})
        if parent is None:
            self.document["scenes"][0]["nodes"].append(at)
        else:
            self.document["nodes"][self.index(parent)].setdefault("children", []).append(at)
        return self

    def skin(self, name, *joints):
        self.add("skins", {"name": name, "joints": [self.index(joint) for joint in joints]})
        return self

    def clip(self, name, *channels):
        """A channel is `(node, property, times, values)`, and then its interpolation unless that is LINEAR.

        CUBICSPLINE has three values for each time: the in-tangent, the value and the out-tangent.
        """
        animation = {"name": name, "channels": [], "samplers": []}
        for at, (node, path, times, values, *interpolation) in enumerate(channels):
            keys = {"input": self.accessor(times), "output": self.accessor(values)}
            animation["samplers"].append({**keys, "interpolation": interpolation[0] if interpolation else "LINEAR"})
            animation["channels"].append({"sampler": at, "target": {"node": self.index(node), "path": path}})
        self.add("animations", animation)
        return self

    def bytes(self):
        buffers = {"buffers": [{"byteLength": len(self.binary)}]} if self.binary else {}
        text = json.dumps(buffers | self.document).encode()
        chunks = [(b"JSON", text + b" " * (-len(text) % 4))] + [(b"BIN\0", self.binary)] * bool(self.binary)
        body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def write_model(static_data, id, glb, recipe=None):
    """Saves a `Glb` or bytes, and the text of a recipe, as the model `id`. Gives the GLB's path."""
    namespace, _, name = id.partition(":")
    path = static_data / "assets" / namespace / "models" / f"{name}.glb"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(glb if isinstance(glb, bytes) else glb.bytes())
    if recipe is not None:
        path.with_suffix(".model.ron").write_text(recipe, encoding="utf-8")
    return path
