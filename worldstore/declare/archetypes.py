"""Archetypes declared in code, and patches over them."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from worldstore.declare.rows import Component

DEFAULT_BOUNDS_RADIUS = 0.5

Persistence: TypeAlias = Literal["Saved", "External", "Session"]
PERSISTENCES = ("Saved", "External", "Session")


@dataclass(frozen=True)
class Patch:
    """Some fields of a component. The others keep the archetype's values, or their defaults."""

    component: type[Component] | str
    fields: Mapping[str, Any]


def patch(component: type[Component] | str, /, **fields: Any) -> Patch:
    """A part for `tx.spawn` or an archetype that changes only `fields`."""
    return Patch(component, fields)


Part = Component | Patch


class Variant:
    """One form of an archetype. `when` is a condition as it is written in RON, and the fallback has none."""

    def __init__(self, id: str, *parts: Part, when: str | None = None, priority: int = 0) -> None:
        self.id = id
        self.parts = parts
        self.when = when
        self.priority = priority


class Child:
    """An entity that is spawned and despawned with each instance of an archetype."""

    def __init__(self, archetype: str, *parts: Part, offset: Sequence[float] = (0.0, 0.0, 0.0)) -> None:
        self.archetype = archetype
        self.parts = parts
        self.offset = offset


class Archetype:
    """A kind of entity: its id, `namespace:name`, and the components that every instance starts with.

    The keywords are the fields of an archetype file. One that is `None` is inherited, or has its default.
    """

    def __init__(
        self,
        id: str,
        *parts: Part,
        parent: str | None = None,
        abstract: bool | None = None,
        copyable: bool | None = None,
        persistence: Persistence | None = None,
        tags: Iterable[str] | None = None,
        spatial_layers: Iterable[str] | None = None,
        bounds_radius: float | None = None,
        optional: Iterable[type[Component] | str] = (),
        remove: Iterable[type[Component] | str] = (),
        variants: Iterable[Variant] | None = None,
        children: Mapping[str, Child | None] | None = None,
    ) -> None:
        self.id = id
        self.parts = parts
        self.parent = parent
        self.abstract = abstract
        self.copyable = copyable
        self.persistence = persistence
        self.tags = None if tags is None else as_names(tags)
        self.spatial_layers = None if spatial_layers is None else as_names(spatial_layers)
        self.bounds_radius = bounds_radius
        self.optional = as_names(optional)
        self.remove = as_names(remove)
        self.variants = None if variants is None else tuple(variants)
        self.children = dict(children or {})
        frame = sys._getframe(1)
        self.file, self.line = frame.f_code.co_filename, frame.f_lineno

    def __repr__(self) -> str:
        return f"Archetype({', '.join(map(repr, (self.id, *self.parts)))})"


def as_names(names: Any) -> tuple[Any, ...]:
    """One string is one name, not its letters."""
    return (names,) if isinstance(names, str | type) else tuple(names)
