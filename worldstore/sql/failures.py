"""From DuckDB's errors to ours. They are told apart by text: one met in mid-stream arrives as a bare `OSError`."""

import re
from collections.abc import Mapping, Sequence

from worldstore.declare.config import Limits
from worldstore.errors import Error, QueryError, printable, quote, suggest
from worldstore.sql.parsing import too_deep
from worldstore.sql.plans import unknown_table
from worldstore.sql.relations import Relation

MAX_MESSAGE_CHARACTERS = 1000

_KIND = re.compile(r"([A-Za-z ]+) Error: (.*)", re.DOTALL)
_NO_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_NO_FUNCTION = re.compile(r'Function with name "?(.+?)"? (?:does not exist|is not in the catalog)')
_NO_COLUMN = re.compile(
    r'Referenced column "?(.+?)"? (?:was )?not found|does not have a column named "(.+?)"|Column "(.+?)" does not exist'
)


def timed_out(limits: Limits) -> QueryError:
    message = f"The query ran for more than {limits.sql_seconds:g} seconds."
    return QueryError("query_timeout", message, "Narrow it, or raise limits.sql_seconds.")


def translate(error: Exception, limits: Limits, relations: Mapping[str, Relation], read: Sequence[Relation]) -> Error:
    """`relations` are all that the caller sees, and `read` those that the query names."""
    found = _KIND.match(str(error))
    kind, text = found.groups() if found else ("", str(error))
    if kind == "INTERRUPT":
        return timed_out(limits)
    if kind == "Out of Memory" or isinstance(error, MemoryError):
        message = f"The running queries need more than {limits.sql_memory_bytes} bytes of memory."
        return QueryError("query_out_of_memory", message, "Narrow the query, or raise limits.sql_memory_bytes.")
    if "Max expression depth" in text and kind in ("Parser", "Binder"):
        return too_deep()
    if kind == "Catalog" and (found := _NO_TABLE.match(text)):
        return unknown_table(found[1], relations)
    if kind == "Catalog" and (found := _NO_FUNCTION.search(text)):
        near = re.search(r'Did you mean "(.+?)"', text)
        hint = near and f"Did you mean {near[1]!r}?"
        return QueryError("unknown_function", f"There is no function {quote(found[1])}.", hint)
    if kind == "Binder" and (found := _NO_COLUMN.search(text)):
        return _unknown_column(found[1] or found[2] or found[3], text, read)
    codes = {"Parser": "invalid_sql", "Syntax": "invalid_sql", "Binder": "invalid_query", "Catalog": "invalid_query"}
    return QueryError(codes.get(kind, "query_failed"), printable(text[:MAX_MESSAGE_CHARACTERS].strip()))


def _unknown_column(name: str, text: str, read: Sequence[Relation]) -> QueryError:
    """DuckDB was given only the columns that the query names, so its own candidates are not enough."""
    _, _, candidates = text.partition("Candidate bindings:")
    valid = [column for relation in read for column in relation.columns]
    valid += [path.rpartition(".")[2] for path in re.findall(r'"(.+?)"', candidates.partition("\n")[0])]
    hint = suggest(name, (column for column in valid if column.lower() != name.lower()))
    return QueryError("unknown_column", f"There is no column {quote(name)} at that place in the query.", hint)
