"""Tags and spatial layers."""

from collections.abc import Iterable

from worldstore.declare import values
from worldstore.errors import InvalidArguments

MAX_NAMES = 64
MAX_NAME_CHARACTERS = 200


def check_names(what: str, names: Iterable[str]) -> tuple[str, ...]:
    """The names, checked, in their order and without repeats."""
    try:
        checked = tuple(dict.fromkeys(map(values.text, names)))
    except values.Mismatch as mismatch:
        raise InvalidArguments("wrong_type", mismatch.describe(what)) from None
    if len(checked) > MAX_NAMES or not all(0 < len(name) <= MAX_NAME_CHARACTERS for name in checked):
        message = f"{what} takes at most {MAX_NAMES} names, each of 1 to {MAX_NAME_CHARACTERS} characters."
        raise InvalidArguments("out_of_range", message)
    return checked
