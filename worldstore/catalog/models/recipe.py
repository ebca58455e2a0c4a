"""A recipe and its rig, checked against each other and made into a model."""

import dataclasses
import math
from collections.abc import Iterable

from worldstore import ron
from worldstore.catalog.models.findings import Code, Fault, Findings
from worldstore.catalog.models.model import Bounds, ClipEvent, Item, Model, Socket, Transform
from worldstore.catalog.models.recipe_graph import GraphReader
from worldstore.catalog.models.recipe_values import Fields, entries, flag, items, number, numbers, text, wrong
from worldstore.catalog.models.rig import Rig
from worldstore.errors import quote, suggest

LOCATOR_PREFIX = "socket_"
END_TOLERANCE_SECONDS = 0.001
"""Key times are 32-bit and people round, so an event this near to its clip's end is at the end."""

_FIELDS = ("scale", "clip_aliases", "sockets", "socket_locators", "events", "item", "animation_graph")


class RecipeReader:
    """Without a rig, names are taken on trust, so that the recipe's own faults are still listed."""

    def __init__(self, rig: Rig | None, findings: Findings) -> None:
        self._rig = rig
        self._findings = findings
        self._nodes = {node.name: at for at, node in enumerate(rig.nodes if rig else ()) if node.name}
        self._aliases: dict[str, str] = {}
        self._sockets: dict[str, Socket] = {}
        self._events: list[ClipEvent] = []
        self._failed_sockets: set[str] = set()

    def model(self, id: str, hash: str, recipe: ron.Node | None) -> Model | None:
        """`None` if there is any error."""
        about, rig = self._findings.about, self._rig
        fields = Fields(recipe or ron.Tuple(None, []), _FIELDS, self._findings)
        scale, item, graph = 1.0, None, None
        with about("scale"):
            scale = _positive(node) if (node := fields.get("scale")) else 1.0
        with about("clip_aliases"):
            self._read_aliases(entries(fields.get("clip_aliases")))
        with about("socket_locators"):
            if (node := fields.get("socket_locators")) and flag(node):
                self._add_locators()
        with about("sockets"):
            for name, value in entries(fields.get("sockets")).items():
                with about(f"socket/{name}"):
                    self._failed_sockets.add(name)
                    self._sockets[name] = self._socket(name, value)
                    self._failed_sockets.remove(name)
        with about("events"):
            for value in items(fields.get("events")):
                with about("events"):
                    self._read_event(value)
        with about("item"):
            item = self._item(node) if (node := fields.get("item")) else None
        with about("animation_graph"):
            if node := fields.get("animation_graph"):
                graph = GraphReader(self._clip, self._findings).read(node)
        if rig is None or self._findings.errors:
            return None
        events = tuple(sorted(self._events, key=lambda event: event.time))
        parts = (self._aliases, self._sockets, events, item, graph)
        return Model(id, hash, rig.nodes, rig.skins, rig.clips, _bounds(rig, scale), scale, *parts)

    def _read_aliases(self, written: dict[str, ron.Node]) -> None:
        for alias, value in written.items():
            self._aliases[alias] = ""  # A wrong alias is reported once, and not at each use.
            with self._findings.about(f"alias/{alias}"):
                if self._rig and text(value) not in self._rig.clips:
                    raise _missing(Code.MISSING_CLIP, "clip", value, self._rig.clips)
                self._aliases[alias] = text(value)

    def _clip(self, node: ron.Node) -> str:
        name = text(node)
        if self._rig and name not in self._aliases and name not in self._rig.clips:
            raise _missing(Code.MISSING_CLIP, "clip", node, [*self._rig.clips, *self._aliases])
        return self._aliases.get(name, name)

    def _add_locators(self) -> None:
        for node, at in self._nodes.items():
            if node.startswith(LOCATOR_PREFIX) and (name := node.removeprefix(LOCATOR_PREFIX)):
                self._sockets[name] = Socket(name, at)

    def _socket(self, name: str, node: ron.Node) -> Socket:
        fields = Fields(node, ("node", "translation", "rotation", "scale"), self._findings)
        offset = Transform()
        if value := fields.get("translation"):
            x, y, z = numbers(value, "xyz")
            offset = dataclasses.replace(offset, translation=(x, y, z))
        if value := fields.get("rotation"):
            x, y, z, w = numbers(value, "xyzw")
            if (length := math.hypot(x, y, z, w)) < 1e-9:
                raise wrong(value, "a quaternion whose length is not 0, such as (0.0, 0.0, 0.0, 1.0)")
            offset = dataclasses.replace(offset, rotation=(x / length, y / length, z / length, w / length))
        if value := fields.get("scale"):
            x, y, z = numbers(value, "xyz")
            if not (x and y and z):
                raise wrong(value, "a scale with no 0 in it")
            offset = dataclasses.replace(offset, scale=(x, y, z))
        if (target := text(fields["node"])) not in self._nodes and self._rig:
            raise _missing(Code.MISSING_NODE, "node", fields["node"], self._nodes)
        return Socket(name, self._nodes.get(target, 0), offset)

    def _read_event(self, node: ron.Node) -> None:
        fields = Fields(node, ("clip", "time", "event", "payload", "kind"), self._findings)
        name, kind = text(fields["event"]), fields.get("kind")
        with self._findings.about(f"clip/{text(fields['clip'])}/event/{name}"):
            if kind is not None and kind not in (ron.Name("Gameplay"), ron.Name("Cosmetic")):
                raise wrong(kind, "Gameplay or Cosmetic")
            gameplay, time, clip = kind == ron.Name("Gameplay"), number(fields["time"]), self._clip(fields["clip"])
            payload = {key: text(value, may_be_empty=True) for key, value in entries(fields.get("payload")).items()}
            if self._rig is None or clip not in self._rig.clips:
                return
            end = self._rig.clips[clip].duration
            if 0 <= time <= end + END_TOLERANCE_SECONDS:
                self._events.append(ClipEvent(clip, min(time, end), name, payload, gameplay))
                return
            message = f"The event is at {time:g} s, and {quote(clip)} runs from 0 to {end:g} s, so it would never fire."
            fault = Fault(Code.EVENT_OUTSIDE_CLIP, message, "Move it into the clip, or lengthen that.", fields["time"])
            self._findings.add(fault, severity="error" if gameplay else "warning")

    def _item(self, node: ron.Node) -> Item:
        fields = Fields(node, ("grip", "support", "category"), self._findings)
        default = ron.Scalar("grip", source=node.source, start=node.start, end=node.end)
        support, category = fields.get("support"), fields.get("category")
        grip = self._grip("grip", fields.get("grip") or default)
        return Item(grip, self._grip("support", support) if support else None, text(category) if category else None)

    def _grip(self, field: str, node: ron.Node) -> Socket:
        name = text(node)
        if self._rig and name not in (known := [*self._sockets, *self._failed_sockets, *self._nodes]):
            self._findings.add(_missing(Code.MISSING_NODE, "socket or node", node, known), f"item/{field}")
        return self._sockets.get(name) or Socket(name, self._nodes.get(name, 0))


def _positive(node: ron.Node) -> float:
    if (value := number(node)) <= 0:
        raise wrong(node, "a number above 0")
    return value


def _missing(code: Code, what: str, node: ron.Node, known: Iterable[str]) -> Fault:
    repair = suggest(text(node), known) or f"Name a {what} of the GLB, or export it with this one."
    return Fault(code, f"The model has no {what} {quote(text(node))}.", repair, node)


def _bounds(rig: Rig, scale: float) -> Bounds | None:
    if rig.extent is None:
        return None
    low, high = (tuple(value * scale for value in corner) for corner in rig.extent.tolist())
    if not all(map(math.isfinite, low + high)):
        raise Fault(Code.INVALID_GLTF, "The nodes' scales make the model infinitely large.")
    return Bounds(low, high)
