"""When a variant applies.

A condition is asked about one spawn, and answers with a bool. Unless it calls Python, the same code takes a spawn whose
entity and coordinates are arrays, and answers with a mask.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


class Spawning(Protocol):
    @property
    def at(self) -> Sequence[Any] | None: ...
    @property
    def space(self) -> int: ...
    def fact(self, name: str) -> Any: ...
    def roll(self, salt: int) -> Any: ...


@dataclass(frozen=True)
class Condition:
    def holds(self, spawn: Spawning) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Condition"]:
        yield self


@dataclass(frozen=True)
class Chance(Condition):
    probability: float
    salt: int
    """Differs for each `Chance` of an archetype, so that they are independent."""

    def holds(self, spawn: Spawning) -> Any:
        return spawn.roll(self.salt) < self.probability


@dataclass(frozen=True)
class AllOf(Condition):
    parts: tuple[Condition, ...]

    def holds(self, spawn: Spawning) -> Any:
        result = True
        for part in self.parts:
            if (result := result & part.holds(spawn)) is False:
                break
        return result

    def walk(self) -> Iterator[Condition]:
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class Not(Condition):
    part: Condition

    def holds(self, spawn: Spawning) -> Any:
        return self.part.holds(spawn) ^ True

    def walk(self) -> Iterator[Condition]:
        return self.part.walk()


def any_of(parts: Sequence[Condition]) -> Condition:
    return Not(AllOf(tuple(map(Not, parts))))


@dataclass(frozen=True)
class Height(Condition):
    """Strictly above or below. A point with two axes has no height."""

    y: float
    above: bool

    def holds(self, spawn: Spawning) -> Any:
        if spawn.at is None or len(spawn.at) != 3:
            return False
        return spawn.at[1] > self.y if self.above else spawn.at[1] < self.y


@dataclass(frozen=True)
class InBox(Condition):
    low: tuple[float, ...]
    high: tuple[float, ...]

    def holds(self, spawn: Spawning) -> Any:
        inside = spawn.at is not None
        for coordinate, axis in _axes(spawn, self.low):
            inside = inside & (self.low[axis] <= coordinate) & (coordinate <= self.high[axis])
        return inside


@dataclass(frozen=True)
class Within(Condition):
    center: tuple[float, ...]
    radius: float

    def holds(self, spawn: Spawning) -> Any:
        squared: Any = 0.0
        for coordinate, axis in _axes(spawn, self.center):
            offset = coordinate - self.center[axis]
            squared = squared + offset * offset
        return spawn.at is not None and squared <= self.radius * self.radius


def _axes(spawn: Spawning, shape: tuple[float, ...]) -> list[tuple[Any, int]]:
    """The spawn's coordinates, each with its axis in `shape`. Height counts only if both have it."""
    if spawn.at is None:
        return []
    return [(spawn.at[axis], axis) for axis in ((0, 1, 2) if len(spawn.at) == len(shape) == 3 else (0, -1))]


@dataclass(frozen=True)
class InSpace(Condition):
    space: int

    def holds(self, spawn: Spawning) -> Any:
        return spawn.space == self.space


@dataclass(frozen=True)
class FactTest(Condition):
    name: str


@dataclass(frozen=True)
class FactIs(FactTest):
    choices: tuple[object, ...]

    def holds(self, spawn: Spawning) -> Any:
        return spawn.fact(self.name) in self.choices


@dataclass(frozen=True)
class FactBetween(FactTest):
    low: float
    high: float

    def holds(self, spawn: Spawning) -> Any:
        value = spawn.fact(self.name)
        return type(value) in (int, float) and self.low <= value <= self.high


@dataclass(frozen=True)
class Registered(Condition):
    """An `@ws.condition`. Its `repr`, like the others', goes into the data hash."""

    name: str
    cells: tuple[object, ...]
    test: Callable[[Spawning], object] = field(repr=False)

    def holds(self, spawn: Spawning) -> Any:
        return bool(self.test(spawn))
