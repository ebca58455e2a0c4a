"""Refuses a tree that writes, or that calls a function which its caller may not."""

import math
import re
from collections.abc import Callable, Sequence, Set

from worldstore.errors import QueryError, quote, suggest
from worldstore.sql import functions
from worldstore.sql.parsing import READ_ONLY_HINT
from worldstore.sql.tree import Node, Place, arguments, fold, literal

MAX_WIDTH = 999
MAX_GROWTH = 1000

_READING_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_WIDE_FORMAT = re.compile(r"%[^a-zA-Z%]*(\*|\d{4})|\{[^}]*(\{|\d{4})")


def check_read_only(places: Sequence[Place]) -> None:
    """`WITH x AS (INSERT ...) SELECT ...` is a SELECT at its root."""
    for node, _, _ in places:
        kind = node.get("type")
        if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _READING_NODES:
            raise QueryError("not_read_only", f"The query contains {kind.split('_')[0]}.", READ_ONLY_HINT)


def check_functions(places: Sequence[Place], existing: Callable[[], Set[str]], *, admin: bool) -> None:
    """`existing` gives all of DuckDB's function names, to tell a misspelling from a refusal."""
    in_from = {id(node["function"]) for node, _, _ in places if node.get("type") == "TABLE_FUNCTION"}
    growth = 1
    for node, _, _ in places:
        if "function_name" not in node:
            continue
        name = fold(node["function_name"])
        allows = _allows_table_function if id(node) in in_from else _allows_function
        if not allows(name, admin):
            if name not in existing():
                hint = suggest(name, sorted(filter(lambda other: allows(other, admin), existing())))
                raise QueryError("unknown_function", f"There is no function {quote(name)}.", hint)
            who = "only for the admin" if allows(name, True) else "not available: SQL only reads the world's tables"
            raise QueryError("function_not_allowed", f"The function {name!r} is {who}.")
        if not admin:
            _check_width(name, node)
            growth *= _growth(name, node)
            if growth > MAX_GROWTH:
                raise _needs(name, f"replacements that together grow the text at most {MAX_GROWTH} times")


def _allows_function(name: str, admin: bool) -> bool:
    return name not in functions.FOR_NOBODY if admin else name in functions.FOR_EVERYONE


def _allows_table_function(name: str, admin: bool) -> bool:
    if name in functions.ROW_SOURCES | functions.CATALOG:
        return True
    for_admin = functions.READ_ANY_TABLE | functions.ADMIN_ROW_SOURCES
    return admin and (name in for_admin or name.startswith(functions.ADMIN_CATALOG_PREFIXES))


def _check_width(name: str, call: Node) -> None:
    if name in ("lpad", "rpad"):
        width = _literal_argument(call, -2)
        if not isinstance(width, int) or width > MAX_WIDTH:
            raise _needs(name, f"a literal width of at most {MAX_WIDTH}")
    elif name in ("printf", "format"):
        template = None if _is_method(call) else _literal_argument(call, 0)
        if not isinstance(template, str) or _WIDE_FORMAT.search(template):
            raise _needs(name, f"a literal format with widths of at most {MAX_WIDTH}")


def _growth(name: str, call: Node) -> int:
    """How many times longer a call can make its text. Nested calls multiply."""
    if name not in ("replace", "regexp_replace"):
        return 1
    first = 0 if _is_method(call) else 1
    old, new = _literal_argument(call, first), _literal_argument(call, first + 1)
    if not isinstance(new, str):
        raise _needs(name, "a literal replacement")
    if name == "replace":
        return max(1, math.ceil(len(new) / (len(old) if old and isinstance(old, str) else 1)))
    # A pattern can match between every two characters.
    return len(new) + 1


def _is_method(call: Node) -> bool:
    """Whether it may be `text.f(...)`, whose first argument is not among its arguments."""
    return len(call["qualified_name"]["path"]) > 1


def _literal_argument(call: Node, position: int) -> object:
    given = arguments(call)
    by_position = all(argument.keys() == {"expression"} for argument in call.get("arguments", ()))
    return literal(given[position]) if by_position and -len(given) <= position < len(given) else None


def _needs(name: str, what: str) -> QueryError:
    return QueryError("function_not_allowed", f"For a caller who is not the admin, {name} needs {what}.")
