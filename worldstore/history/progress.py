"""How long work tells of itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

Progress: TypeAlias = Callable[[str, float], None]
"""Hears the stage, and how much of the whole is done, from 0 to 1."""


def unwatched(stage: str, done: float) -> None:
    pass


def part(progress: Progress, start: float, end: float) -> Progress:
    return lambda stage, done: progress(stage, start + (end - start) * done)


def stepping(progress: Progress, stage: str, items: Sequence[Item], weight: Callable[[Item], int]) -> Iterator[Item]:
    total, done = sum(map(weight, items)) or 1, 0
    for item in items:
        progress(stage, done / total)
        yield item
        done += weight(item)
