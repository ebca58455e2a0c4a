"""Finds the rows of a table with an audience that one caller sees. This runs under the writer's lock.

What is found, its order, and the way that it is found all depend on the query and on that caller's rows alone. So the
table's own indexes are not searched: a look-up that is given up as too large would tell of other people's rows.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import keys_seen_by, sees
from worldstore.engine.write_set import WriteSet
from worldstore.sql.bounds import Filter
from worldstore.sql.lookups import Found, u64_cells
from worldstore.sql.tree import fold
from worldstore.tables.table import Table

MAX_KEYS_TESTED = 64
"""Each test may look up the caller's memberships again. Beyond this, all of the caller's rows are found at once."""


def find_seen_rows(work: WriteSet, caller: Caller, table: Table, filters: Sequence[Filter]) -> Found:
    """At least those that pass any of `filters`, in order of key."""
    schema = table.schema
    columns = ["entity_id"] if table.first_field else [fold(schema.fields[at].name) for at in schema.primary_key]
    named = _named_keys(schema, columns, filters)
    if named is None:
        keys = keys_seen_by(work, table, caller.identity) if caller.identity else set()
    else:
        keys = {
            key for key in named if (cells := table.read(key)) is not None and sees(work, caller, schema, key, cells)
        }
    exact = named is not None and all(
        len(wanted) == len(columns) and all(bounds.exact for bounds in wanted.values()) for wanted in filters
    )
    return Found(np.fromiter(map(table.row_of, sorted(keys)), np.int32, len(keys)), exact and len(filters) == 1)


def _named_keys(schema: TableSchema, columns: list[str], filters: Sequence[Filter]) -> set[t.Cell] | None:
    """The keys that the filters list, if each lists some and they are few."""
    keys: set[t.Cell] = set()
    for wanted in filters:
        if any(column not in wanted or wanted[column].cells is None for column in columns):
            return None
        parts = [u64_cells(wanted[name]) if schema.kind == "component" else wanted[name].listed() for name in columns]
        if len(keys) + math.prod(map(len, parts)) > MAX_KEYS_TESTED:
            return None
        keys.update(parts[0] if len(parts) == 1 else product(*parts))
    return keys
