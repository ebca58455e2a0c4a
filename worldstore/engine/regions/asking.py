"""Asking many regions at once, whatever carries the questions."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, TypeAlias

from worldstore.errors import Error


class Request:
    """A call of a method of a region's `DataDesk`. Its arguments and its result can be pickled."""

    def __init__(self, method: str, *arguments: Any) -> None:
        self.method = method
        self.arguments = arguments


Ask: TypeAlias = Callable[[Mapping[int, Request]], dict[int, Any]]
"""Gives each region's result, or its `Error`. A region that gave no answer may or may not have done the work."""


def ask_all(ask: Ask, requests: Mapping[int, Request]) -> dict[int, Any]:
    """Raises the first failure."""
    replies = ask(requests)
    for region, reply in replies.items():
        if isinstance(reply, Error):
            raise in_region(region, reply)
    return replies


def in_region(region: int, error: Error) -> Error:
    if f"egion {region} " not in error.message:
        error = copy(error)
        error.message = f"Region {region}: {error.message}"
    return error
