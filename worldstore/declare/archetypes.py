"""Archetypes declared in code, and patches over them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from worldstore.declare.rows import Component

DEFAULT_BOUNDS_RADIUS = 0.5


@dataclass(frozen=True)
class Patch:
    """Some fields of a component. The others keep the archetype's values, or their defaults."""

    component: type[Component] | str
    fields: Mapping[str, Any]


def patch(component: type[Component] | str, /, **fields: Any) -> Patch:
    """A part for `tx.spawn` that changes only `fields`."""
    return Patch(component, fields)


Part = Component | Patch


class Archetype:
    """A kind of entity: its id, `namespace:name`, and the components that every instance starts with."""

    def __init__(
        self,
        id: str,
        *parts: Part,
        tags: Iterable[str] = (),
        spatial_layers: Iterable[str] = (),
        bounds_radius: float = DEFAULT_BOUNDS_RADIUS,
    ) -> None:
        self.id = id
        self.parts = parts
        self.tags = as_names(tags)
        self.spatial_layers = as_names(spatial_layers)
        self.bounds_radius = bounds_radius

    def __repr__(self) -> str:
        return f"Archetype({', '.join(map(repr, (self.id, *self.parts)))})"


def as_names(names: Iterable[str]) -> tuple[str, ...]:
    """One string is one name, not its letters."""
    return (names,) if isinstance(names, str) else tuple(names)
