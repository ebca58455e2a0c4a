"""DuckDB rounds a fraction that an UPDATE or an INSERT puts in an integer column, and says nothing.

So such a statement is first tried on a temporary stand-in, which hides the table and can hold the fractions.
"""

import re
from typing import TYPE_CHECKING, Any

from worldstore.errors import UsageError
from worldstore.migrate import statements
from worldstore.migrate.sql_text import quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")


def refuse_rounding(database: "DuckDBPyConnection", statement: str, parameters: Any, tables: list[str]) -> None:
    import duckdb

    inserted = statements.target(statements.INSERT, statement, tables)
    table = inserted or statements.target(statements.UPDATE, statement, tables)
    if table is None:
        return
    real, stand_in = f'"memory"."main".{quoted(table)}', f'"temp"."main".{quoted(table)}'
    try:
        rows = database.sql(f"from {real}")
        integers = [name for name, kind in zip(rows.columns, rows.types, strict=True) if _INTEGER.fullmatch(str(kind))]
        holders, query, trial = (_for_insert if inserted else _for_update)(statement, integers, real)
        if not holders:
            return
        database.execute(f"create temp table {quoted(table)} as {query}")
    except duckdb.Error:
        return  # The statement itself will say what is wrong.
    try:
        database.execute(trial, parameters)
        fractions = ", ".join(f"any_value({held}) filter ({held} != trunc({held}))" for held in holders.values())
        found = database.execute(f"select {fractions} from {stand_in}").fetchall()[0]
    except duckdb.Error:
        return
    finally:
        database.execute(f"drop table {stand_in}")
    for name, value in zip(holders, found, strict=True):
        if value is not None:
            message = f"{table}.{name} holds integers here, and the statement would round {value}."
            raise UsageError("would_round", message, "Use round() or //, or m.set to change the column's type.")


def _for_insert(statement: str, integers: list[str], real: str) -> tuple[dict[str, str], str, str]:
    """Gives the stand-in's column for each integer one, the query that makes it, and the statement to try."""
    holders = {name: quoted(name) for name in integers}
    doubles = ", ".join(f"{name}::double as {name}" for name in holders.values())
    return holders, f"select * replace ({doubles}) from {real} limit 0", statement


def _for_update(statement: str, integers: list[str], real: str) -> tuple[dict[str, str], str, str]:
    """The expressions must still see integers, so the results go to further columns."""
    named = statements.assigned_columns(statement)
    holders = {name.lower(): quoted(f"{name} unrounded") for name in integers if name.lower() in named}
    trial = statements.reassigned(statement, holders.get)
    return holders, f"select *, {', '.join(f'null::double as {held}' for held in holders.values())} from {real}", trial
