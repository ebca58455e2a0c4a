"""A world's names as TypeScript has them."""

import re
from collections.abc import Callable, Iterable

from worldstore.errors import UsageError, quote

_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[_.:-]+([^\W_])")


def property_name(name: str) -> str:
    """`hit_points` is `hitPoints`. Underscores at either end stay."""
    return re.sub("[.:-]", "_", _BETWEEN_WORDS.sub(lambda found: found[1].upper(), name))


def type_name(name: str) -> str:
    """With a capital, it is no keyword, and no member of one of the SDK's objects."""
    return name[:1].upper() + name[1:]


def variant_name(name: str) -> str:
    """`very_small` and `VERY_SMALL` are `VerySmall`. The SDK gives `some`, `none`, `ok` and `err` other meanings."""
    return type_name(property_name(name.lower() if name.isupper() else name))


def spelled(names: Iterable[str], spell: Callable[[str], str], owner: str) -> dict[str, str]:
    """Each name with its spelling. The SDK compiles these into code, so quoting cannot save one that is wrong."""
    taken: dict[str, str] = {}
    for name in names:
        spelling = spell(name)
        if not spelling.isidentifier() or (spelling.startswith("__") and spelling.endswith("__")):
            raise UsageError("unusable_name", f"{owner}: {quote(name)} cannot be a name in the SDK.", "Rename it.")
        if spelling in taken:
            message = f"{owner}: {quote(taken[spelling])} and {quote(name)} would both be {spelling} in TypeScript."
            raise UsageError("unusable_name", message, "Rename one of them.")
        taken[spelling] = name
    return {name: spelling for spelling, name in taken.items()}


def unused(name: str, taken: set[str]) -> str:
    """`name`, with as many underscores after it as make it new. It is then taken."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
