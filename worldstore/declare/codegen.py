"""Functions specialised for one table or reducer. They run several times faster than a loop over its fields."""

import linecache
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

_sources: WeakKeyDictionary[object, dict[Hashable, str]] = WeakKeyDictionary()


def source_of(schema: object, variant: Hashable, write: Callable[[], str]) -> str:
    """What `write` gives, kept while `schema` lives. It may depend only on `schema` and `variant`."""
    sources = _sources.setdefault(schema, {})
    if variant not in sources:
        sources[variant] = write()
    return sources[variant]


def compile_functions(label: str, source: str, scope: dict[str, Any]) -> dict[str, Any]:
    """Run `source` with `scope` as its globals, and return them. Only checked identifiers go into `source`."""
    filename = f"<worldstore {label}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(_own_copy(_compile(source, filename)), scope)
    return scope


@lru_cache(maxsize=1024)
def _compile(source: str, filename: str) -> CodeType:
    """Compiling is most of the cost of opening a small world, which a test suite does over and over."""
    return compile(source, filename, "exec")


def _own_copy(code: CodeType) -> CodeType:
    """The interpreter tunes a code object to the globals that it runs with, so two worlds must not share one."""
    if CodeType not in map(type, code.co_consts):
        return code.replace()
    return code.replace(co_consts=tuple(_own_copy(c) if isinstance(c, CodeType) else c for c in code.co_consts))


def tuple_of(items: Iterable[str]) -> str:
    """A tuple display, which also serves as the target of an assignment."""
    return "(" + "".join(f"{item}, " for item in items) + ")"
