"""From text to the syntax tree of one read.

DuckDB's own parser does this, because a second parser could read the text differently from the one that runs it,
and privacy, the allow-list and the index look-ups all rest on the tree.
"""

import json
from typing import TYPE_CHECKING

from worldstore.errors import QueryError
from worldstore.sql.rewrites import with_fixed_pivots, without_explain
from worldstore.sql.tree import Node, depth

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SERIALIZE = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
# An operator or a subquery takes three levels. Python 3.11 cannot decode much deeper JSON, so this holds everywhere.
MAX_TREE_DEPTH = 900
READ_ONLY_HINT = "SQL only reads. Change the world with a reducer or a transaction."


def check_text(sql: object, max_characters: int) -> None:
    if not isinstance(sql, str):
        raise QueryError("invalid_sql", f"A query is a string, not a {type(sql).__name__}.")
    if len(sql) > max_characters:
        message = f"The query is longer than {max_characters} characters."
        raise QueryError("sql_too_long", message, "Pass values as parameters, or raise limits.sql_characters.")
    try:
        if b"\0" in sql.encode():
            raise QueryError("invalid_sql", "The query contains a NUL character.")
    except UnicodeEncodeError as error:
        raise QueryError("invalid_sql", f"Character {error.start} of the query is a lone surrogate.") from None


def too_deep() -> QueryError:
    return QueryError("sql_too_deep", "The query is nested too deeply.")


def _decode(serialized: str) -> Node:
    try:
        parsed: Node = json.loads(serialized)
    except RecursionError:
        raise too_deep() from None
    if depth(parsed) > MAX_TREE_DEPTH:
        raise too_deep()
    return parsed


def parse(cursor: "DuckDBPyConnection", sql: str) -> tuple[Node, bool]:
    """The tree of the query, and whether it is that of `sql` as written: not under EXPLAIN, and not rewritten."""
    statements = cursor.extract_statements(sql)
    if not statements:
        raise QueryError("invalid_sql", "The query is empty.")
    if len(statements) > 1:
        raise QueryError("multiple_statements", f"A query is one statement, not {len(statements)}.")
    kind = statements[0].type.name
    if kind in ("SELECT", "EXPLAIN", "MULTI"):
        text = sql if kind == "SELECT" else with_fixed_pivots(without_explain(sql))
        parsed = _decode(cursor.sql(_SERIALIZE, params=[text]).fetchall()[0][0])
        # DuckDB serializes nothing but a SELECT.
        if not parsed["error"] and len(parsed["statements"]) == 1:
            return parsed["statements"][0]["node"], kind == "SELECT"
    raise QueryError("not_read_only", "The statement is not a query.", READ_ONLY_HINT)
