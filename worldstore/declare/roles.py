"""The roles of service tokens, and the grants that `allow=` and `read_by=` make to them."""

import re
from collections.abc import Callable
from typing import Any

from worldstore.errors import quote

BACKUP, ANALYTICS = BUILTIN_ROLES = ("backup", "analytics")
ROLE_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_.:-]{0,63}")


def granted(option: str, given: Any, public: bool, report: Callable[[str, str, str | None], None]) -> frozenset[str]:
    """The roles that an option names. `report` takes a code, a message and a repair."""
    names = list(given) if isinstance(given, tuple | list | set | frozenset) else [given]
    wrong = [name for name in names if not (isinstance(name, str) and ROLE_PATTERN.fullmatch(name))]
    if wrong or not names:
        message = f"{option} takes a role's name, or a tuple of them, not {quote(wrong[0] if wrong else given)}."
        report("invalid_option", message, "A name is a letter, and up to 63 more letters, digits and _.:-")
    elif "admin" in map(str.lower, names):
        report("invalid_option", "The admin is no role, and needs no grant.", f"Take it out of {option}.")
    elif public:
        report("invalid_option", f"With public=True, {option} would keep no player out.", "Remove one of them.")
    else:
        return frozenset(names)
    return frozenset()
