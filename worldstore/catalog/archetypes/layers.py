"""One statement about an archetype: its definition, or an update to it. Every value in it has been checked."""

from dataclasses import dataclass, field
from typing import Any

from worldstore.catalog.archetypes.conditions import Condition
from worldstore.catalog.archetypes.edits import Merge
from worldstore.catalog.archetypes.report import Place, Wrong
from worldstore.catalog.names import check_names
from worldstore.declare.archetypes import PERSISTENCES
from worldstore.declare.schema import TableSchema
from worldstore.declare.table_builder import KEY_PATTERN
from worldstore.errors import InvalidArguments, quote

MAX_VARIANTS = 256

Edits = list[tuple[TableSchema, Merge, Place]]
"""In order: a component, its edit, and where the component is named."""


@dataclass(frozen=True)
class Setting:
    value: Any
    place: Place | None
    """`None` for a default."""


@dataclass(frozen=True)
class VariantSpec:
    id: str
    when: Condition | None
    when_text: str | None
    priority: int
    edits: Edits
    place: Place


@dataclass(frozen=True)
class ChildSpec:
    """`archetype` and `offset` are `None` where they are left as inherited."""

    archetype: Setting | None
    offset: tuple[float, ...] | None
    edits: Edits
    place: Place


@dataclass
class Layer:
    id: str
    place: Place
    settings: dict[str, Setting] = field(default_factory=dict)
    """Those that replace: parent, abstract, copyable, persistence, spatial_layers, bounds_radius, tags, variants."""
    edits: Edits = field(default_factory=list)
    optional: list[TableSchema] = field(default_factory=list)
    remove: list[tuple[TableSchema, Place]] = field(default_factory=list)
    children: dict[str, ChildSpec | None] = field(default_factory=dict)
    """`None` drops an inherited child."""
    sound: bool = True
    """False if something in it was wrong and left out, so that what follows from that is not reported too."""

    def set(self, name: str, value: Any, place: Place) -> None:
        """The checks that do not depend on how the value was written."""
        if name == "bounds_radius" and not 0 <= value <= 1e9:
            raise Wrong(place, "out_of_range", f"bounds_radius is {value}.", "Write a number from 0 to 1e9.")
        if name == "persistence" and value not in PERSISTENCES:
            raise Wrong(
                place, "unknown_member", f"There is no persistence {quote(value)}.", "Use Saved, External or Session."
            )
        if name in ("tags", "spatial_layers"):
            try:
                value = check_names(name, value)
            except InvalidArguments as error:
                raise Wrong(place, error.code, error.message, "Change the list.") from None
        if name == "variants":
            _check_variants(value, place)
        self.settings[name] = Setting(value, place)


def check_id(id: object, place: Place) -> str:
    if not isinstance(id, str) or not KEY_PATTERN.fullmatch(id) or len(id) > 200:
        repair = 'Write it as "namespace:name", in letters, digits and _.-/'
        raise Wrong(place, "invalid_id", f"{quote(id)} is not an archetype id.", repair)
    return id


def check_label(noun: str, label: object, place: Place) -> str:
    """A variant's id, or a child's name."""
    if not isinstance(label, str) or not 0 < len(label) <= 100 or "#" in label or not label.isprintable():
        raise Wrong(place, "invalid_id", f"{quote(label)} cannot name a {noun}.", "Use 1 to 100 characters, and no #.")
    return label


def check_offset(offset: tuple[float, ...], place: Place) -> tuple[float, ...]:
    if len(offset) not in (2, 3) or not all(abs(coordinate) <= 1e15 for coordinate in offset):
        raise Wrong(place, "wrong_type", "An offset is two or three finite numbers.", "Write (x, y, z) or (x, z).")
    return offset


def _check_variants(variants: list[VariantSpec], place: Place) -> None:
    if len(variants) > MAX_VARIANTS:
        raise Wrong(place, "too_large", f"An archetype has at most {MAX_VARIANTS} variants.", "Split it.")
    seen = set()
    for variant in variants:
        if variant.id in seen:
            raise Wrong(
                variant.place, "duplicate_variant", f"The variant {variant.id!r} is given twice.", "Rename one."
            )
        seen.add(variant.id)
    fallbacks = [variant for variant in variants if variant.when is None]
    if variants and not fallbacks:
        repair = 'Add a fallback, a variant without `when`: (id: "common").'
        raise Wrong(place, "no_fallback", "Every variant has a `when`, so a spawn might find none.", repair)
    if len(fallbacks) > 1:
        message = f"Both {fallbacks[0].id!r} and {fallbacks[1].id!r} have no `when`, and only one may be the fallback."
        raise Wrong(fallbacks[1].place, "two_fallbacks", message, "Give one of them a `when`.")
