"""What the server takes from a GLB: nodes, skins, clips and bounds. Images are never decoded."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldstore.catalog.models.findings import Code, Fault, Findings
from worldstore.catalog.models.glb_file import GlbFile, invalid, pick
from worldstore.catalog.models.model import Channel, Clip, Floats, Node, Skin, Transform
from worldstore.catalog.models.rest_pose import mesh_extent, rest_transform
from worldstore.errors import printable, quote

MAX_NODES = 1024

_MATERIALS = "anisotropy clearcoat dispersion emissive_strength ior iridescence sheen specular transmission unlit"
KNOWN_EXTENSIONS = frozenset(
    [f"KHR_materials_{name}" for name in (*_MATERIALS.split(), "variants", "volume", "pbrSpecularGlossiness")]
    + [
        "KHR_texture_transform",
        "KHR_texture_basisu",
        "EXT_texture_webp",
        "KHR_lights_punctual",
        "KHR_mesh_quantization",
    ]
)
"""None of them changes how nodes, keys or positions are read."""


@dataclass(frozen=True, eq=False)
class Rig:
    nodes: tuple[Node, ...]
    skins: tuple[Skin, ...]
    clips: Mapping[str, Clip]
    extent: Floats | None


def read_rig(data: bytes, findings: Findings) -> Rig | None:
    """With errors in `findings` it may still give a rig, which is only good for checking the recipe's names."""
    with findings.about(None), np.errstate(all="ignore"):
        try:
            return _read(GlbFile(data), findings)
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            # pygltflib lets a value of any JSON type through, in any field.
            raise invalid(f"A field of the glTF document has the wrong type: {quote(str(error))}.") from None
    return None


def _read(file: GlbFile, findings: Findings) -> Rig | None:
    document = file.document
    if not _check_support(document, findings):
        return None
    for at in range(len(document.bufferViews or ())):
        file.view(at)
    nodes = _nodes(document.nodes or (), findings)
    skins = []
    for at, skin in enumerate(document.skins or ()):
        with findings.about(f"skin/{_label(skin, at)}"):
            for joint in skin.joints or [None]:
                pick(nodes, joint, "node")
            skins.append(Skin(_name(skin), tuple(skin.joints)))
    named = [(_name(each) or f"animation_{at}", each) for at, each in enumerate(document.animations or ())]
    _check_distinct("clip", (name for name, _ in named), findings)
    clips = {name: _clip(file, name, animation, findings) for name, animation in named}
    extent = None
    with findings.about("bounds"):
        extent = None if findings.errors else mesh_extent(file, nodes)
    return Rig(nodes, tuple(skins), clips, extent)


def _check_support(document: Any, findings: Findings) -> bool:
    """Whether the rest can be read."""
    for name in document.extensionsRequired or ():
        if name not in KNOWN_EXTENSIONS:
            message = f"The file requires the extension {quote(name)}, which is not supported."
            repair = "Export it without that extension, and with compression off."
            findings.add(Fault(Code.UNKNOWN_EXTENSION, message, repair), f"extension/{name}")
    if (count := len(document.nodes or ())) > MAX_NODES:
        message = f"The model has {count:,} nodes, and the limit is {MAX_NODES:,}."
        findings.add(Fault(Code.TOO_MANY_NODES, message, "Join its static parts, or split it into models."), "nodes")
    _check_embedded("buffer", document.buffers, findings)
    readable = not findings.errors
    _check_embedded("image", document.images, findings)
    for at, mesh in enumerate(document.meshes or ()):
        if any(primitive.targets for primitive in mesh.primitives):
            repair = "Remove the shape keys, or export without them, and animate with bones."
            findings.add(Fault(Code.MORPH_TARGETS, "The mesh has morph targets.", repair), f"mesh/{_label(mesh, at)}")
    return readable


def _check_embedded(kind: str, entries: Sequence[Any] | None, findings: Findings) -> None:
    for entry in entries or ():
        if entry.uri is not None and not entry.uri.startswith("data:"):
            message = f"The {kind} is in another file, {quote(entry.uri)}, which clients would not get."
            fault = Fault(Code.EXTERNAL_DATA, message, "Export one .glb, with its buffers and images embedded.")
            findings.add(fault, f"{kind}/{_name(entry) or entry.uri[:80]}")


def _name(entry: Any) -> str | None:
    return printable(entry.name) if getattr(entry, "name", None) else None


def _label(entry: Any, at: int) -> str:
    return _name(entry) or f"#{at}"


def _check_distinct(kind: str, names: Iterable[str | None], findings: Findings) -> None:
    for name, count in Counter(names).items():
        if name is not None and count > 1:
            repair = f"Give each {kind} a name of its own in the modelling tool."
            fault = Fault(Code.DUPLICATE_NAME, f"{count} {kind}s are named {quote(name)}.", repair)
            findings.add(fault, f"{kind}/{name}")


def _nodes(entries: Sequence[Any], findings: Findings) -> tuple[Node, ...]:
    _check_distinct("node", map(_name, entries), findings)
    parents: dict[int, int] = {}
    rests = [Transform()] * len(entries)
    for at, entry in enumerate(entries):
        with findings.about(f"node/{_label(entry, at)}"):
            for child in entry.children or ():
                name = _label(pick(entries, child, "node"), child)
                if child in parents:
                    raise invalid(f"Its child {quote(name)} already has a parent.")
                above = at
                while above != child and above in parents:
                    above = parents[above]
                if above == child:
                    raise invalid(f"Its child {quote(name)} is also its ancestor, or itself.")
                parents[child] = at
            rests[at] = rest_transform(entry)
    return tuple(Node(_name(entry), parents.get(at), rests[at]) for at, entry in enumerate(entries))


def _clip(file: GlbFile, name: str, animation: Any, findings: Findings) -> Clip:
    channels: dict[tuple[int, str], Channel] = {}
    duration = 0.0
    for entry in animation.channels or ():
        with findings.about(f"clip/{name}"):
            sampler, node, path = (
                pick(animation.samplers, entry.sampler, "sampler"),
                entry.target.node,
                entry.target.path,
            )
            below = "" if node is None else f"/node/{_label(pick(file.document.nodes, node, 'node'), node)}"
            with findings.about(f"clip/{name}{below}"):
                times = file.read(sampler.input, "SCALAR")[:, 0]
                duration = max(duration, float(times.max()))
                if node is None:  # The target is an extension's.
                    continue
                if (node, path) in channels:
                    raise Fault(Code.INVALID_CLIP, f"Two channels animate the node's {path}.")
                channels[node, path] = _channel(file, node, path, sampler, times)
    return Clip(name, duration, tuple(channels.values()))


def _channel(file: GlbFile, node: int, path: Any, sampler: Any, times: Floats) -> Channel:
    interpolation: Any = sampler.interpolation or "LINEAR"
    if path == "weights":
        raise Fault(Code.MORPH_TARGETS, "The clip animates morph targets.", "Remove the shape keys' animation.")
    if path not in ("translation", "rotation", "scale") or interpolation not in ("LINEAR", "STEP", "CUBICSPLINE"):
        raise Fault(Code.INVALID_CLIP, f"glTF has no {quote(interpolation)} channel of {quote(path)}.")
    if times[0] < 0 or (np.diff(times) <= 0).any():
        repair = "Move the keys to time 0 or later, remove doubled ones, and export again."
        raise Fault(Code.INVALID_CLIP, f"The times of the {path} keys do not rise from 0 or later.", repair)
    values, cubic = file.read(sampler.output, "VEC4" if path == "rotation" else "VEC3"), interpolation == "CUBICSPLINE"
    if len(values) != len(times) * (3 if cubic else 1):
        raise Fault(Code.INVALID_CLIP, f"The {path} has {len(values)} values for {len(times)} {interpolation} keys.")
    if path == "rotation":
        lengths = np.linalg.norm(values[1::3] if cubic else values, axis=1, keepdims=True)
        if lengths.min() < 1e-9:
            raise Fault(Code.INVALID_CLIP, "A rotation key has length 0.")
        values = values if cubic else values / lengths
    times.flags.writeable = values.flags.writeable = False
    if cubic:
        return Channel(node, path, interpolation, times, values[1::3], values[0::3], values[2::3])
    return Channel(node, path, interpolation, times, values)
