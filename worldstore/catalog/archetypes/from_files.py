"""Layers from the RON files under `static_data/archetypes/`."""

import os
import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from worldstore import ron
from worldstore.catalog.archetypes import layers
from worldstore.catalog.archetypes.layers import ChildSpec, Edits, Layer, Setting, VariantSpec
from worldstore.catalog.archetypes.report import Abandoned, CodePlace, Report, Wrong
from worldstore.catalog.archetypes.ron_conditions import ConditionReader, as_list
from worldstore.catalog.archetypes.ron_values import ValueReader, is_none, name_of, unwrapped
from worldstore.catalog.composition import Composer
from worldstore.declare import types as t
from worldstore.declare.archetypes import PERSISTENCES
from worldstore.declare.module import Module
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import StaticKeys
from worldstore.errors import quote, suggest

FOLDER = "archetypes"
MAX_FILES = 100_000
STAGES = (".ron", ".update.ron", ".final.ron")

_TEXT = t.StrType()
_SETTINGS: dict[str, t.Type] = {
    "parent": t.OptionalType(_TEXT),
    "abstract": t.BoolType(),
    "copyable": t.BoolType(),
    "persistence": t.EnumType(Enum("Persistence", PERSISTENCES)),  # type: ignore[arg-type]
    "spatial_layers": t.ListType(_TEXT),
    "bounds_radius": t.FloatType(64),
    "tags": t.ListType(_TEXT),
}
_FIELDS = ("id", *_SETTINGS, "components", "optional", "remove", "variants", "children")
_VARIANT = ("id", "when", "priority", "patch")


def list_files(static_data: Path | None, report: Report) -> list[list[Path]]:
    """The files of each of `STAGES`, in order of path. Hidden ones, such as an editor's, are left out."""
    found: list[Path] = []
    visited = set()

    def unreadable(error: OSError) -> None:
        """Passing over a folder would quietly undo its updates, and take its entities offline."""
        if not isinstance(error, FileNotFoundError):
            message = f"The folder cannot be read: {error.strerror}."
            report.add(CodePlace(error.filename, None), "unreadable_file", message, "Make it a readable folder.")

    walk = os.walk(static_data / FOLDER, onerror=unreadable, followlinks=True) if static_data else ()
    for folder, folders, names in walk:
        real = os.path.realpath(folder)  # A mod may be linked in, and a link may lead back.
        folders[:] = [] if real in visited else sorted(name for name in folders if not name.startswith("."))
        if real not in visited:
            found += [
                Path(folder, name).absolute() for name in names if name.lower().endswith(".ron") and name[0] != "."
            ]
        visited.add(real)
        if len(found) > MAX_FILES:
            report.add(
                CodePlace(folder, None), "too_large", f"There are over {MAX_FILES} files.", "Put several in one."
            )
            return [[] for _ in STAGES]
    stages: list[list[Path]] = [[] for _ in STAGES]
    for path in sorted(found, key=lambda path: path.parts):
        stages[max(stage for stage, suffix in enumerate(STAGES) if path.name.lower().endswith(suffix))].append(path)
    return stages


class FileReader:
    def __init__(self, module: Module, composer: Composer, keys: StaticKeys, report: Report) -> None:
        self._module = module
        self._composer = composer
        self._report = report
        self._values = ValueReader(keys, report)

    def read(self, path: Path) -> Iterator[Layer]:
        """A file holds one archetype, or a list of them."""
        self._report.subject, source = None, None
        try:
            source = ron.Source.of_file(path)
            root = ron.parse(source)
        except ron.RonError as error:
            self._report.include(error.diagnostic)
            # Its ids still count as defined, or each of its children would be reported too.
            for id in re.findall(r'\bid\s*:\s*"([^"\n]+:[^"\n]+)"', source.text if source else ""):
                yield Layer(id, CodePlace(str(path), None), sound=False)
            return
        for node in root.items if isinstance(root, ron.List) else [root]:
            with self._report:
                yield self._layer(node)

    def _layer(self, node: ron.Node) -> Layer:
        errors, self._report.subject = self._report.errors, None
        if isinstance(node, ron.Struct):
            ids = [value for name, value in node.fields if name.name == "id" and isinstance(value, ron.Scalar)]
            self._report.subject = str(ids[0].value)[:200] if ids else None
        fields = self._fields(node, "Archetype", _FIELDS)
        layer = Layer("", node)
        for name, (label, value) in fields.items():
            with self._report:
                self._field(layer, name, label, value)
        if "id" not in fields:
            raise Wrong(node, "missing_field", "The archetype has no id.", 'Add id: "namespace:name".')
        if not layer.id:
            raise Abandoned
        layer.sound = self._report.errors == errors
        return layer

    def _field(self, layer: Layer, name: str, label: ron.Node, node: ron.Node) -> None:
        node = unwrapped(node, "Some") or node
        if name != "parent" and name != "id" and is_none(node):
            return
        if name == "id":
            layer.id, layer.place = layers.check_id(self._values.cell(node, _TEXT), node), label
        elif name in _SETTINGS:
            layer.set(name, self._values.cell(node, _SETTINGS[name]), label if name == "parent" else node)
        elif name == "components":
            layer.edits = self._edits(node)
        elif name == "optional":
            layer.optional = [schema for schema, _ in self._named_components(node)]
        elif name == "remove":
            layer.remove = [*self._named_components(node)]
        elif name == "variants":
            layer.set(name, self._variants(node), label)
        else:
            for key, value in self._entries(node):
                with self._report:
                    child = layers.check_label("child", self._values.cell(key, _TEXT), key)
                    layer.children[child] = (
                        None if is_none(value) else self._child(key, unwrapped(value, "Some") or value)
                    )

    def _fields(self, node: ron.Node, record: str, known: tuple[str, ...]) -> dict[str, tuple[ron.Node, ron.Node]]:
        """By name: where each field is named, and its value."""
        empty = isinstance(node, ron.Tuple) and not node.items
        if not (empty or isinstance(node, ron.Struct)) or name_of(node) not in (None, record):
            raise Wrong(
                node, "wrong_type", f"Expected {record}(...).", f"Write its fields by name: {record}({known[0]}: ...)."
            )
        fields: dict[str, tuple[ron.Node, ron.Node]] = {}
        for name, value in node.fields if isinstance(node, ron.Struct) else ():
            if name.name in known:
                fields[name.name] = name, value
            else:
                self._report.add(
                    name,
                    "unknown_field",
                    f"{record} has no field {quote(name.name)}.",
                    suggest(name.name, known) or "Remove it.",
                )
        return fields

    def _entries(self, node: ron.Node) -> list[tuple[ron.Node, ron.Node]]:
        if not isinstance(node, ron.Map):
            raise Wrong(node, "wrong_type", "Expected a map.", 'Write it in braces: {"key": value}.')
        return node.entries

    def _items(self, node: ron.Node) -> list[ron.Node]:
        if not isinstance(node, ron.List):
            raise Wrong(node, "wrong_type", "Expected a list.", "Write it in square brackets: [a, b].")
        return node.items

    def _component(self, node: ron.Node) -> TableSchema:
        name, known = self._values.cell(node, _TEXT), self._composer.by_name
        if name not in known:
            names = [other for other in known if isinstance(other, str) and (":" in other) == (":" in name)]
            repair = suggest(name, names) or suggest(name.rpartition(":")[2], names) or "Declare it in schema/."
            raise Wrong(node, "unknown_component", f"There is no component {quote(name)}.", repair)
        return known[name]

    def _named_components(self, node: ron.Node) -> list[tuple[TableSchema, ron.Node]]:
        found = []
        for item in self._items(node):
            with self._report:
                found.append((self._component(item), item))
        return found

    def _edits(self, node: ron.Node) -> Edits:
        edits: Edits = []
        for key, value in self._entries(node):
            with self._report:
                schema = self._component(key)
                if any(schema is earlier for earlier, _, _ in edits):
                    raise Wrong(key, "duplicate_key", f"{schema.key} is already given.", "Remove one of the two.")
                edits.append(
                    (schema, self._values.record(value, schema.record, self._composer.codecs[schema].packers), key)
                )
        return edits

    def _variants(self, node: ron.Node) -> list[VariantSpec]:
        variants = []
        for item in self._items(node):
            with self._report:
                variants.append(self._variant(item))
        if len(variants) < len(self._items(node)):
            raise Abandoned
        return variants

    def _variant(self, node: ron.Node) -> VariantSpec:
        errors = self._report.errors
        fields = {name: unwrapped(v, "Some") or v for name, (_, v) in self._fields(node, "Variant", _VARIANT).items()}
        fields = {name: value for name, value in fields.items() if not is_none(value)}
        misspelt = self._report.errors > errors
        edits = self._edits(fields["patch"]) if "patch" in fields else []
        if "id" not in fields:
            raise Wrong(node, "missing_field", "The variant has no id.", 'Add id: "name".')
        id = layers.check_label("variant", self._values.cell(fields["id"], _TEXT), fields["id"])
        priority = 0
        with self._report:
            priority = self._values.cell(fields["priority"], t.IntType(32, signed=True)) if "priority" in fields else 0
        if (when := fields.get("when")) is not None:
            condition = ConditionReader(self._values, self._module.conditions, id).read(when)
            return VariantSpec(id, condition, ron.write(when), priority, edits, node)
        if misspelt:  # It may have been meant to have a `when`, so do not count it as a fallback.
            raise Abandoned
        return VariantSpec(id, None, None, priority, edits, node)

    def _child(self, key: ron.Node, node: ron.Node) -> ChildSpec:
        fields = {
            name: value for name, (_, value) in self._fields(node, "Child", ("archetype", "offset", "patch")).items()
        }
        edits = self._edits(fields["patch"]) if "patch" in fields else []
        archetype = offset = None
        if place := fields.get("archetype"):
            archetype = Setting(self._values.cell(place, _TEXT), place)
        if place := fields.get("offset"):
            offset = layers.check_offset(self._values.cell(as_list(place), t.ListType(t.FloatType(64))), place)
        return ChildSpec(archetype, offset, edits, key)
