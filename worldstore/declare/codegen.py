"""Functions specialised for one table or reducer. They run several times faster than a loop over its fields."""

import linecache
from collections.abc import Iterable
from typing import Any


def compile_functions(label: str, source: str, scope: dict[str, Any]) -> dict[str, Any]:
    """Run `source` with `scope` as its globals, and return them. Only checked identifiers go into `source`."""
    filename = f"<worldstore {label}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), scope)
    return scope


def tuple_of(items: Iterable[str]) -> str:
    """A tuple display, which also serves as the target of an assignment."""
    return "(" + "".join(f"{item}, " for item in items) + ")"
