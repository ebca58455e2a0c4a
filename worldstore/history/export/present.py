"""The tables of an export's `state/`."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from worldstore.history.change_views import BUILT_IN, is_shown
from worldstore.history.export.ledger import STATE
from worldstore.storage.state import State


def state_file(name: str) -> str:
    return f"{STATE}/{quote(name, safe='')}.parquet"


def state_tables(state: State, omitted: Set[str]) -> dict[str, str]:
    """The stored table of each that is exported."""
    shown = (table.name for table in state.schema.tables if is_shown(table) and table.name not in omitted)
    return {BUILT_IN.get(name, name): name for name in shown}


@contextmanager
def state_rows(state: State, name: str, *, empty: bool = False) -> Iterator[pa.Table]:
    pinned = state.by_name[name].pin(range(0) if empty else None)
    try:
        rows = pinned.to_arrow()
        if name in ("_entities", "_archived"):
            rows = _with_kinds(state, rows)
        yield rows.drop_columns(["placed_by", "chunk"]) if name == "_archived" else rows
    finally:
        pinned.release()


def _with_kinds(state: State, rows: pa.Table) -> pa.Table:
    table = state.by_name["_kinds"]
    kinds = table.pin(range(len(table))).to_arrow()
    places = pc.index_in(rows["kind"], kinds["id"].combine_chunks())
    for at, name in enumerate(("archetype", "variant", "persistence", "tags"), 1):
        rows = rows.add_column(at, name, kinds[name].take(places))
    return rows.drop_columns("kind")
