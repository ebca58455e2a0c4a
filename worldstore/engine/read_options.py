"""Checks of the options that reads share. A wrong one would otherwise just match nothing."""

from typing import Any

import numpy as np

from worldstore.errors import InvalidArguments, quote


def is_whole(given: Any) -> bool:
    return type(given) is int or isinstance(given, np.integer)


def check_count(name: str, given: Any) -> int:
    if not is_whole(given) or given < 0:
        raise InvalidArguments("out_of_range", f"{name} must be a whole number from 0, not {quote(given)}.")
    return int(given)


def check_label(name: str, given: Any) -> None:
    """A tag, a layer or a kind of event, if one is given."""
    if given is not None and not isinstance(given, str):
        raise InvalidArguments("wrong_type", f"{name} must be one name, as a string, not {quote(given)}.")
