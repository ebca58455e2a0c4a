"""Checks a task's signature and options, and describes it as a `TaskSchema`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from worldstore.declare.problems import Problems
from worldstore.declare.signatures import ReducerSchema, describe_function
from worldstore.errors import quote, suggest

_RANGES: dict[str, tuple[type, float, float]] = {
    "timeout_seconds": (float, 0.001, 86_400),
    "retries": (int, 0, 10**6),
    "backoff_seconds": (float, 0, 3600),
    "concurrency": (int, 1, 10_000),
}
_AS_FOR_A_REDUCER = ("name", "history")


@dataclass(frozen=True, eq=False)
class TaskSchema:
    call: ReducerSchema
    timeout_seconds: float = 30
    retries: int = 3
    backoff_seconds: float = 1
    concurrency: int = 4


def build_task(
    function: Callable[..., Any], options: Mapping[str, Any], classes: Mapping[str, type], problems: Problems
) -> TaskSchema:
    if not inspect.iscoroutinefunction(function):
        problems.add(function, "invalid_function", "A task runs on an event loop.", "Write `async def`.")
    own = {}
    for option, value in options.items():
        if option in _RANGES:
            kind, low, high = _RANGES[option]
            if type(value) in (kind, int) and low <= value <= high:
                own[option] = value
            else:
                noun = "a whole number" if kind is int else "a number"
                problems.add(
                    function, "invalid_option", f"{option} is {noun} from {low} to {high}, not {quote(value)}."
                )
        elif option not in _AS_FOR_A_REDUCER:
            repair = suggest(option, [*_RANGES, *_AS_FOR_A_REDUCER])
            problems.add(function, "unknown_option", f"A task has no option {option!r}.", repair)
    shared = {option: options[option] for option in _AS_FOR_A_REDUCER if option in options}
    return TaskSchema(describe_function(function, shared, classes, problems, ("task's context", "ctx")), **own)
