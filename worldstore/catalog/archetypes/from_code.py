"""Layers from `ws.Archetype` objects, and from the functions that yield them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from worldstore import ron
from worldstore.catalog.archetypes import layers
from worldstore.catalog.archetypes.edits import Assign, Edit, Merge
from worldstore.catalog.archetypes.layers import ChildSpec, Edits, Layer, Setting, VariantSpec
from worldstore.catalog.archetypes.report import Abandoned, CodePlace, Report, Wrong
from worldstore.catalog.archetypes.ron_conditions import ConditionReader
from worldstore.catalog.archetypes.ron_values import ValueReader
from worldstore.catalog.composition import Composer, component_of
from worldstore.catalog.static_data import StaticData
from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.archetypes import Archetype, Child, Part, Patch, Variant
from worldstore.declare.loader import diagnose_exception
from worldstore.declare.module import Module
from worldstore.declare.problems import place_of
from worldstore.errors import Error, quote

_SETTINGS: dict[str, t.Type] = {
    "parent": t.StrType(),
    "abstract": t.BoolType(),
    "copyable": t.BoolType(),
    "persistence": t.StrType(),
    "spatial_layers": t.ListType(t.StrType()),
    "bounds_radius": t.FloatType(64),
    "tags": t.ListType(t.StrType()),
}


class CodeReader:
    def __init__(self, module: Module, composer: Composer, data: StaticData, report: Report) -> None:
        self._module = module
        self._composer = composer
        self._data = data
        self._report = report
        self._place = CodePlace(None, None)

    def read(self) -> Iterator[Layer]:
        for source in self._module.archetype_sources:
            for archetype in self._archetypes_of(source):
                self._place, self._report.subject = CodePlace(archetype.file, archetype.line), str(archetype.id)
                with self._report:
                    yield self._layer(archetype)

    def _archetypes_of(self, source: Any) -> Iterator[Archetype]:
        try:
            found = source if isinstance(source, Archetype) else source(self._data)
            for item in [found] if isinstance(found, Archetype) else found:
                if not isinstance(item, Archetype):
                    raise TypeError(f"{source.__name__} gave {quote(item)}, which is not a ws.Archetype")
                yield item
        except Exception as error:
            for problem in diagnose_exception(error, "archetypes_failed", None, Path(place_of(source, None)[0] or "")):
                self._report.include(problem)

    def _layer(self, archetype: Archetype) -> Layer:
        errors, place = self._report.errors, self._place
        layer = Layer(layers.check_id(archetype.id, place), place, edits=self._edits(archetype.parts))
        for name, kind in _SETTINGS.items():
            with self._report:
                if (value := getattr(archetype, name)) is not None:
                    layer.set(name, self._cell(name, kind, value), place)
        with self._report:
            layer.optional = [self._checked(self._composer.schema, name) for name in archetype.optional]
            layer.remove = [(self._checked(self._composer.schema, name), place) for name in archetype.remove]
        with self._report:
            if archetype.variants is not None:
                layer.set("variants", [self._variant(variant) for variant in archetype.variants], place)
        for name, child in archetype.children.items():
            with self._report:
                layer.children[layers.check_label("child", name, place)] = None if child is None else self._child(child)
        layer.sound = self._report.errors == errors
        return layer

    def _cell(self, name: str, kind: t.Type, value: Any) -> t.Cell:
        try:
            return values.packer(kind, {})(value)
        except values.Mismatch as mismatch:
            raise Wrong(self._place, mismatch.code, mismatch.describe(name), mismatch.hint) from None

    def _checked(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Error as error:
            raise Wrong(self._place, error.code, error.message, error.hint) from None

    def _edits(self, parts: Iterable[Part]) -> Edits:
        edits: Edits = []
        for part in parts:
            with self._report:
                schema = self._checked(self._composer.schema, self._checked(component_of, part))
                codec = self._composer.codecs[schema]
                if isinstance(part, Patch):
                    cells, names = self._checked(codec.patch, self._composer.defaults(schema), part.fields), part.fields
                else:
                    cells, names = self._checked(codec.pack, part), schema.positions
                members: dict[str, Edit] = {name: Assign(cells[schema.positions[name]], self._place) for name in names}
                edits.append((schema, Merge(members, self._place), self._place))
        return edits

    def _variant(self, variant: Variant) -> VariantSpec:
        if not isinstance(variant, Variant):
            raise Wrong(self._place, "wrong_type", f"Expected a ws.Variant, got {quote(variant)}.", None)
        id = layers.check_label("variant", variant.id, self._place)
        priority = self._cell("priority", t.IntType(32, signed=True), variant.priority)
        condition = None if variant.when is None else self._condition(id, self._cell("when", t.StrType(), variant.when))
        return VariantSpec(id, condition, variant.when, priority, self._edits(variant.parts), self._place)

    def _condition(self, variant: str, text: str) -> Any:
        """The text has no file, so its faults are moved to the line of code."""
        inner = Report()
        try:
            with inner:
                node = ron.parse(text)
                return ConditionReader(ValueReader(self._data.cells, inner), self._module.conditions, variant).read(
                    node
                )
        except ron.RonError as error:
            inner.include(error.diagnostic)
        for found in inner.found.values():
            self._report.add(self._place, found.code, f"In when={text!r}: {found.message}", found.repair)
        raise Abandoned

    def _child(self, child: Child) -> ChildSpec:
        if not isinstance(child, Child):
            raise Wrong(self._place, "wrong_type", f"Expected a ws.Child, got {quote(child)}.", None)
        archetype = Setting(self._cell("archetype", t.StrType(), child.archetype), self._place)
        offset = layers.check_offset(self._cell("offset", t.ListType(t.FloatType(64)), child.offset), self._place)
        return ChildSpec(archetype, offset, self._edits(child.parts), self._place)
