"""Reads a variant's `when`."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

from worldstore import ron
from worldstore.catalog.archetypes import conditions as c
from worldstore.catalog.archetypes.report import Abandoned, Wrong
from worldstore.catalog.archetypes.ron_values import ValueReader, choose, loose, name_of
from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.signatures import ReducerSchema

_NUMBER = t.FloatType(64)
_RANGE = (t.Field("min", _NUMBER, lambda: -math.inf), t.Field("max", _NUMBER, lambda: math.inf))
_POINT = t.ListType(_NUMBER)
_PARAMETERS: dict[str, tuple[t.Field, ...]] = {
    "Chance": (t.Field("p", _NUMBER),),
    "Above": (t.Field("y", _NUMBER),),
    "Below": (t.Field("y", _NUMBER),),
    "InBox": (t.Field("low", _POINT), t.Field("high", _POINT)),
    "Within": (t.Field("center", _POINT), t.Field("radius", _NUMBER)),
    "InSpace": (t.Field("space", t.IntType(16, signed=False)),),
    "FactBetween": (t.Field("name", t.StrType()), *_RANGE),
    "Light": _RANGE,
}
_LISTING = ("All", "Any", "Not", "Fact", "Biome")


class ConditionReader:
    """For one variant. A condition that the world registers comes before a built-in one of the same name."""

    def __init__(self, reader: ValueReader, registered: Mapping[str, ReducerSchema], variant: str) -> None:
        self._values = reader
        self._registered = registered
        self._variant = variant
        self._chances = 0

    def read(self, node: ron.Node) -> c.Condition:
        name = name_of(node)
        if name is None:
            raise Wrong(node, "wrong_type", "Expected a condition.", "Write one, such as Chance(0.1).")
        own = {loose(registered): schema for registered, schema in self._registered.items()}
        if loose(name) in own:
            return self._call(node, own[loose(name)])
        name = choose(
            node, name, [*_PARAMETERS, *_LISTING, *self._registered], "unknown_condition", "There is no condition"
        )
        return self._listing(node, name) if name in _LISTING else self._built_in(node, name)

    def _arguments(self, node: ron.Node, name: str, parameters: tuple[t.Field, ...]) -> tuple[t.RecordType, t.Cells]:
        kind = t.RecordType(type(name, (dict,), {}), parameters)
        return kind, self._values.cell(node, kind)

    def _call(self, node: ron.Node, schema: ReducerSchema) -> c.Condition:
        kind, cells = self._arguments(node, schema.name, schema.parameters)
        unpack = values.unpacker(kind)
        return c.Registered(schema.name, cells, lambda spawn: schema.function(spawn, **unpack(cells)))

    def _built_in(self, node: ron.Node, name: str) -> c.Condition:
        _, given = self._arguments(_with_list_points(node), name, _PARAMETERS[name])
        numbers = [n for cell in given for n in (cell if isinstance(cell, tuple) else (cell,)) if isinstance(n, float)]
        sizes = {len(cell) for cell in given if isinstance(cell, tuple)}
        if sizes not in (set(), {2}, {3}):
            raise Wrong(
                node, "wrong_type", "A point has two or three coordinates.", "Write (x, z) or (x, y, z) for each."
            )
        if any(map(math.isnan, numbers)):
            raise Wrong(node, "out_of_range", "NaN makes a condition that never holds.", "Write a number.")
        match name:
            case "Chance":
                return self._chance(node, given[0])
            case "Above" | "Below":
                return c.Height(given[0], above=name == "Above")
            case "Light":
                return c.FactBetween("light", *given)
        classes: dict[str, Any] = {
            "InBox": c.InBox,
            "Within": c.Within,
            "InSpace": c.InSpace,
            "FactBetween": c.FactBetween,
        }
        if name == "Within" and given[1] < 0:
            raise Wrong(node, "out_of_range", "The radius is negative.", "Write a radius from 0.")
        condition: c.Condition = classes[name](*given)
        return condition

    def _chance(self, node: ron.Node, probability: float) -> c.Condition:
        if not 0 <= probability <= 1:
            raise Wrong(node, "out_of_range", f"A chance is from 0 to 1, not {probability:g}.", "Write 10% as 0.1.")
        self._chances += 1
        digest = hashlib.sha256(f"{self._variant}#{self._chances}".encode()).digest()
        return c.Chance(probability, int.from_bytes(digest[:8], "little"))

    def _listing(self, node: ron.Node, name: str) -> c.Condition:
        """A condition over some values, which may stand in a list: `Any(a, b)` or `Any([a, b])`."""
        items = node.items if isinstance(node, ron.Tuple) else []
        fact = self._values.cell(items[0], t.StrType()) if name == "Fact" and items else "biome"
        items = items[1:] if name == "Fact" else items
        listed = False
        if len(items) == 1 and isinstance(items[0], ron.List):
            items, listed = items[0].items, True
        if (not items and not listed) or (name == "Not" and len(items) != 1):
            example = {"Fact": '"weather", "rain"', "Biome": '"forest"'}.get(name, "Chance(0.5)")
            raise Wrong(
                node, "wrong_type", f"{name} has the wrong number of values.", f"Write, say, {name}({example})."
            )
        if name in ("Fact", "Biome"):
            return c.FactIs(fact, tuple(map(_fact_value, items)))
        parts = []
        for item in items:
            with self._values.report:
                parts.append(self.read(item))
        if len(parts) < len(items):
            raise Abandoned
        return c.Not(parts[0]) if name == "Not" else c.AllOf(tuple(parts)) if name == "All" else c.any_of(parts)


def _fact_value(node: ron.Node) -> object:
    if isinstance(node, ron.Name):
        return node.name
    if not isinstance(node, ron.Scalar):
        raise Wrong(node, "wrong_type", "A fact is text, a number or a boolean.", 'Write, say, "forest".')
    return node.value


def _with_list_points(node: ron.Node) -> ron.Node:
    """A point is written as a tuple, but may have two coordinates or three, so it is read as a list."""
    if isinstance(node, ron.Struct):
        return ron.Struct(node.name, [(name, as_list(value)) for name, value in node.fields], **_place(node))
    return ron.Tuple(node.name, list(map(as_list, node.items)), **_place(node)) if isinstance(node, ron.Tuple) else node


def as_list(node: ron.Node) -> ron.Node:
    return ron.List(node.items, **_place(node)) if isinstance(node, ron.Tuple) and node.name is None else node


def _place(node: ron.Node) -> dict[str, Any]:
    return {"source": node.source, "start": node.start, "end": node.end}
