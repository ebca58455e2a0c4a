"""What a spawn is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from worldstore.catalog.composition import Edited
from worldstore.declare.archetypes import PERSISTENCES, Part, Persistence
from worldstore.declare.identity import Identity
from worldstore.engine.column_checks import as_entity
from worldstore.errors import InvalidArguments, UsageError, quote, suggest


class SpawnOptions(TypedDict, total=False):
    at: ArrayLike | None
    space: int | None
    yaw: ArrayLike | None
    """In radians, about the axis that is up."""
    scale: ArrayLike | None
    facts: Mapping[str, Any] | None
    """For the conditions of variants."""
    owner: str | None
    parent: int | None
    relations: Iterable[Part]
    """Parts that come after the others, and give an archetype's relations their targets."""
    extras: Iterable[Part]
    """Parts that come last, and that a restart takes away."""
    persistence: Persistence | None


@dataclass(slots=True)
class Request:
    archetype: str | None
    parts: Sequence[Part | Edited]
    """With the relations and the extras, in the order in which they apply."""
    at: Any = None
    space: Any = None
    yaw: Any = None
    scale: Any = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    owner: str | None = None
    parent: int | None = None
    name: str | None = None
    """Among its parent's children."""
    extra_count: int = 0
    persistence: str | None = None

    @classmethod
    def of(cls, archetype: Any, parts: Sequence[Part], options: SpawnOptions) -> "Request":
        """`archetype` may be the first part."""
        named = archetype is None or isinstance(archetype, str)
        request = cls(archetype if named else None, parts if named else (archetype, *parts), options.get("at"))
        if len(options) > ("at" in options):
            request._read(options)
        return request

    def _read(self, options: SpawnOptions) -> None:
        for name in options.keys() - SpawnOptions.__optional_keys__:
            hint = suggest(name, SpawnOptions.__annotations__)
            raise UsageError("unknown_argument", f"A spawn has no option {quote(name)}.", hint)
        relations, extras = _parts("relations", options.get("relations")), _parts("extras", options.get("extras"))
        self.parts, self.extra_count = (*self.parts, *relations, *extras), len(extras)
        self.space, self.yaw, self.scale = options.get("space"), options.get("yaw"), options.get("scale")
        self.facts, self.persistence = options.get("facts") or {}, options.get("persistence")
        if (owner := options.get("owner")) is not None:
            self.owner = str.__str__(Identity(owner))
        if (parent := options.get("parent")) is not None:
            self.parent = as_entity(parent)
        if self.persistence not in (None, *PERSISTENCES):
            message = f"There is no persistence {quote(self.persistence)}."
            raise InvalidArguments("wrong_type", message, suggest(self.persistence, PERSISTENCES))
        if not isinstance(self.facts, Mapping):
            raise InvalidArguments("wrong_type", f"facts must be a dict, not {quote(self.facts)}.")
        if self.space is not None and (isinstance(self.space, bool) or not isinstance(self.space, int | np.integer)):
            raise InvalidArguments("wrong_type", f"space must be a whole number, not {quote(self.space)}.")

    def bindings(self, point: Sequence[Any] | None, seed: Any) -> dict[str, Sequence[Any]]:
        given = {"space": self.space, "yaw": self.yaw, "scale": self.scale, "seed": seed}
        bindings: dict[str, Sequence[Any]] = {name: (value,) for name, value in given.items() if value is not None}
        return bindings if point is None else {"position": point, **bindings}


def _parts(option: str, given: Iterable[Part] | None) -> tuple[Part, ...]:
    if given is not None and not isinstance(given, Iterable):
        raise UsageError("invalid_part", f"{option} is a list of parts, not {quote(given)}.", "Put it in a list.")
    return tuple(given or ())
