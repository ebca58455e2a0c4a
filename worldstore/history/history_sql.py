"""SQL over all of a world's history, archive and live log together, beside its present tables."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from worldstore.declare import types as t
from worldstore.declare.reflection import reflected_table
from worldstore.declare.roles import ANALYTICS
from worldstore.engine.caller import ADMIN_CALLER, ANONYMOUS, Caller
from worldstore.engine.engine import Engine
from worldstore.history import change_views
from worldstore.history.archive import event_files, forgetting, parquet_files
from worldstore.history.archive.chapter import TRANSACTIONS, Heading, changes_schema, key_column
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.stored_archive import TRANSACTIONS as TRANSACTIONS_FILE
from worldstore.history.archive.timeline import Timeline
from worldstore.history.archive.transcriber import Transcriber
from worldstore.history.change_views import Era, identifier, literal
from worldstore.history.moments import timeline_of
from worldstore.sql import QueryResult, SqlEngine
from worldstore.sql.bounds import Filter
from worldstore.sql.queries import Params
from worldstore.sql.relations import Events, Pinned, Pins, Relation
from worldstore.sql.tree import fold
from worldstore.sql.visibility import any_token
from worldstore.tables.table import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

IDLE_SECONDS = 300
"""Without a query for this long, the live log's rows and the replica that gave them leave memory."""
JOIN_BELOW_BYTES = 128 << 10
"""A query adds what is new in the log to a chapter this small, so that polling does not leave one each time."""

_FORMAT = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)
_TEXT: t.Type = t.StrType()


class _FromFiles(Relation):
    """Its rows do not come from the state."""

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        return Pinned(self.empty)


class _AllEvents(Events):
    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        pinned = pins.add(tables["_events"])
        return Pinned(lambda: event_files.as_arrow(pinned))


@dataclass(frozen=True)
class _Files:
    """One chapter's Parquet, by table: paths in the archive, or bytes made of the live log."""

    migrated_tx: int
    by_table: dict[str, Path | pa.Buffer]


class HistorySql(SqlEngine):
    """For the admin and the analytics role."""

    _keeps_connections = False

    def __init__(self, engine: Engine, events: EventFiles) -> None:
        self._events = events
        self._lock = threading.Lock()
        self._parts: dict[tuple[int, int], _Files] = {}
        self._eras: dict[tuple[int, str], Era] = {}
        self._tail: tuple[int, Transcriber, list[_Files]] | None = None
        self._used_at = 0.0
        super().__init__(engine)

    def _find_relations(self) -> dict[Caller, dict[str, Relation]]:
        relations = super()._find_relations()
        past = self._history_relations()
        return relations | {role: relations[role] | past for role in (ADMIN_CALLER, any_token(ANALYTICS))}

    def _history_relations(self) -> dict[str, Relation]:
        with timeline_of(self._engine) as timeline:
            self._chapters(timeline, timeline.last_tx)  # A table that is no longer declared has changes too.
        relations: list[Relation] = [_AllEvents(with_audience=True)]
        head: dict[str, t.Type] = {"tx": t.U64, "time": t.TimeType()}
        relations.append(_FromFiles("transactions", dict.fromkeys([*TRANSACTIONS.names, "token"], _TEXT) | head))
        for name, groups in self._groups()[0].items():
            table = reflected_table(groups[0][0].table)
            known = dict(
                [*head.items(), ("before", table.record), ("after", table.record), *filter(None, [key_column(table)])]
            )
            columns = {column: known.get(column, _TEXT) for column in change_views.shown_columns(table)}
            relations.append(_FromFiles(name + change_views.SUFFIX, columns))
        return {fold(relation.name): relation for relation in relations}

    def query(self, sql: str, params: Params = None, *, caller: Caller = ANONYMOUS, admin: bool = False) -> QueryResult:
        with self._engine.stored.keeping_files():
            return super().query(sql, params, caller=caller, admin=admin)

    def free_if_idle(self) -> None:
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self._tail = None

    def _register(self, connection: "DuckDBPyConnection", relation: Relation, rows: pa.Table, tx: int) -> None:
        if isinstance(relation, _AllEvents):
            query = self._events_query(connection, rows)
        elif isinstance(relation, _FromFiles):
            with timeline_of(self._engine) as timeline:
                chapters = self._chapters(timeline, tx)
            query = f"from ({self._rows_query(connection, relation.name, chapters)})"
            query += f" where tx > {timeline.horizon.tx} and tx <= {tx}"
        else:
            return super()._register(connection, relation, rows, tx)
        connection.execute(f"create temp view {identifier(relation.name)} as {query}")
        return None

    def _events_query(self, connection: "DuckDBPyConnection", recent: pa.Table) -> str:
        connection.register("_recent_events", recent)
        connection.register("_old_events", _dataset([file.path for file in self._events.list()], event_files.EVENTS))
        old = f"from _old_events where sequence < {recent['sequence'][0].as_py() if len(recent) else 0}"
        with self._engine.reading() as state:
            forgotten = ", ".join(map(literal, forgetting.forgotten_events(state)))
        columns = "tx, time, kind, tags, payload::json as payload, sequence, audience"
        query = f"select {columns} from ({old} union all from _recent_events)"
        return f"{query} where kind not in ({forgotten})" if forgotten else query

    def _rows_query(self, connection: "DuckDBPyConnection", name: str, chapters: list[_Files]) -> str:
        if name == "transactions":
            files = [chapter.by_table[TRANSACTIONS_FILE] for chapter in chapters]
            connection.register("_transactions", _dataset(files, TRANSACTIONS))
            return change_views.transactions_query("_transactions")
        by_name, migrations = self._groups()
        sources = []
        for number, eras in enumerate(by_name[name.removesuffix(change_views.SUFFIX)]):
            tables = {era.migrated_tx: era.table.name for era in eras}
            found = (each.by_table.get(tables[each.migrated_tx]) for each in chapters if each.migrated_tx in tables)
            schema = changes_schema(reflected_table(eras[0].table))
            connection.register(f"_{name}_{number}", _dataset([file for file in found if file is not None], schema))
            sources.append((eras[0], identifier(f"_{name}_{number}")))
        return change_views.changes_query(sources, migrations)

    def _groups(self) -> tuple[dict[str, list[list[Era]]], change_views.Migrations]:
        with self._engine.reading() as state:
            today = change_views.Today.of(state)
        return change_views.by_todays_name(self._eras.copy().values(), today), today.migrations

    def _chapters(self, timeline: Timeline, last_tx: int) -> list[_Files]:
        """They reach at least `last_tx`. Only what the log has gained since the last query is read."""
        with self._lock:
            self._used_at = time.monotonic()
            timeline.check_whole(timeline.horizon.tx)
            kept = [each for each in timeline.ranges if each[1] > timeline.horizon.tx]
            self._parts = {each: self._parts.get(each) or self._archived(timeline, *each) for each in kept}
            tail, self._tail = self._tail, None
            if last_tx <= timeline.archived_tx:
                return list(self._parts.values())
            if tail is None or tail[0] != timeline.archived_tx:
                tail = timeline.archived_tx, Transcriber(timeline, timeline.archived_tx), []
            for chapter in tail[1].chapters(timeline, last_tx) if last_tx > tail[1].tx else ():
                tables = {TRANSACTIONS_FILE: chapter.transactions, **chapter.changes}
                if tail[2] and _is_small(tail[2][-1]) and tail[2][-1].migrated_tx == chapter.heading.migrated_tx:
                    tables = _joined(tail[2].pop(), tables)
                encoded = {name: pa.py_buffer(parquet_files.encode(rows)) for name, rows in tables.items()}
                tail[2].append(self._noted(chapter.heading, encoded))
            self._tail = tail
            return [*self._parts.values(), *tail[2]]

    def _archived(self, timeline: Timeline, first_tx: int, last_tx: int) -> _Files:
        part = timeline.archive.part(first_tx, last_tx)
        return self._noted(part.heading, {name: timeline.archive.path_of(part, name) for name in part.files})

    def _noted(self, heading: Heading, by_table: dict[str, Any]) -> _Files:
        for table in (table for table in heading.schema.tables if table.name in by_table):
            self._eras.setdefault((heading.migrated_tx, table.name), Era(table, heading.migrated_tx))
        return _Files(heading.migrated_tx, by_table)


def _is_small(files: _Files) -> bool:
    return sum(file.size for file in files.by_table.values() if not isinstance(file, Path)) < JOIN_BELOW_BYTES


def _joined(earlier: _Files, later: dict[str, pa.Table]) -> dict[str, pa.Table]:
    tables = {name: parquet_files.decode(file) for name, file in earlier.by_table.items() if not isinstance(file, Path)}
    for name, rows in later.items():
        tables[name] = pa.concat_tables([tables[name].cast(rows.schema), rows]) if name in tables else rows
    return tables


def _dataset(files: Sequence[Path | pa.Buffer], schema: pa.Schema) -> ds.Dataset:
    """Arrow reads the files, so DuckDB needs no access to any."""
    disk = pyarrow.fs.LocalFileSystem()
    fragments = [
        _FORMAT.make_fragment(str(file), disk) if isinstance(file, Path) else _FORMAT.make_fragment(file)
        for file in files
    ]
    return ds.FileSystemDataset(fragments, schema, _FORMAT, disk)
