"""Checks every checksum on disk, and every index and reference in memory. Each check yields what it finds wrong."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise

import numpy as np

from worldstore.engine.engine import Engine
from worldstore.engine.references import is_despawned
from worldstore.engine.static_references import check_static_references
from worldstore.engine.write_set import WriteSet
from worldstore.errors import DamagedData, Error
from worldstore.history.progress import Progress, stepping
from worldstore.history.snapshots import Snapshots
from worldstore.storage import checkpoint, manifest, segment
from worldstore.storage.data_folder import DataFolder
from worldstore.storage.log_reader import LogReader
from worldstore.tables import grid
from worldstore.tables.index import Span
from worldstore.tables.table import Table

MAX_PROBLEMS_PER_CHECK = 20

Check = Callable[[], Iterator[str]]


def verify(engine: Engine, snapshots: Snapshots | None, progress: Progress) -> list[str]:
    """Calls wait while each table is checked, and go on between tables and while files are read."""
    with engine.reading() as state:
        names = list(state.by_name)
    checks: list[Check] = [partial(_check_table, engine, name) for name in names]
    checks.append(partial(_check_static_references, engine))
    if snapshots is not None:
        checks += [partial(_check_log, engine), partial(_check_checkpoints, engine.stored)]
        checks += [partial(_check_snapshot, snapshots, snapshot.name) for snapshot in snapshots.list()]
    problems: list[str] = []
    for check in stepping(progress, "Verifying", checks, lambda check: 1):
        try:
            problems += islice(check(), MAX_PROBLEMS_PER_CHECK)
        except DamagedData as error:
            problems.append(error.message)
    return problems


def _check_log(engine: Engine) -> Iterator[str]:
    folder, reader = engine.stored, LogReader(engine.stored, engine.codec)
    manifest.read_manifest(folder.files, folder.path)
    spans = reader.spans(engine.log.durable_tx)
    if not spans or spans[0][0] != 1:
        yield f"{segment.segment_path(folder.path, 1)} is missing."
    for start, end in spans:
        try:
            reader.frames(start, end)
        except DamagedData as error:
            yield f"{error.message} Transactions up to {end} should be there, unless a later segment is missing."


def _check_checkpoints(folder: DataFolder) -> Iterator[str]:
    files, problems = folder.files, []
    with folder.keeping_checkpoints():
        bases = checkpoint.list_checkpoints(files, folder.path / checkpoint.BASES_FOLDER)
        for found in (*checkpoint.list_checkpoints(files, folder.path / checkpoint.FOLDER), *bases):
            if files.sha256(found.path) != found.sha256:
                problems.append(f"{found.path} does not match its hash.")
    for start in segment.list_segments(files, folder.path):
        base = segment.read_header(files, folder.path, start).base
        if base is not None and not (folder.path / checkpoint.BASES_FOLDER / f"{start:020}-{base}.duckdb").exists():
            problems.append(f"The state that transaction {start} restored is missing from {checkpoint.BASES_FOLDER}/.")
    return iter(problems)


def _check_snapshot(snapshots: Snapshots, name: str) -> Iterator[str]:
    try:
        snapshots.verify(name)
    except Error as error:
        if error.code != "unknown_snapshot":  # Retention may have deleted it meanwhile.
            yield error.message


def _check_static_references(engine: Engine) -> Iterator[str]:
    with engine.viewing() as work:
        try:
            check_static_references(work)
        except Error as error:
            return iter(error.message.splitlines())
    return iter(())


def _check_table(engine: Engine, name: str) -> Iterator[str]:
    with engine.viewing() as work:
        table = work.state.by_name[name]
        found = [*islice(_check_keys(table), MAX_PROBLEMS_PER_CHECK)]
        for check in (_check_indexes(table), _check_chunks(table), _check_references(work, table)) if not found else ():
            found += islice(check, MAX_PROBLEMS_PER_CHECK)
    return (f"{name}: {problem}." for problem in found)


def _keys(table: Table) -> list[object]:
    """In the order of the rows."""
    rows = range(len(table))
    if table.first_field:
        return list(table.pages.gather(rows, [0])[0].tolist())
    parts = [column.tolist() for column in table.gather(rows, table.schema.primary_key)]
    return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)) or [()] * len(rows)


def _check_keys(table: Table) -> Iterator[str]:
    if table.first_field:
        (entities,) = table.pages.gather(range(len(table)), [0])
        sound = np.array_equal(table.row_map.get_many(entities), np.arange(len(table)))
        sound = sound and len(table.row_map.entities()) == len(table)
    else:
        sound = table.rows == {key: row for row, key in enumerate(_keys(table))} and len(set(_keys(table))) == len(
            table
        )
    if not sound:
        yield "the map from key to row does not match the rows"
    if table.schema.kind == "singleton" and len(table) != 1:
        yield f"the singleton has {len(table)} rows"


def _check_indexes(table: Table) -> Iterator[str]:
    for index in table.indexes:
        entries = list(index.scan(Span.of(())))
        if entries != sorted(filter(None, (index.entry(key, table.read(key)) for key in _keys(table)))):
            yield f"the index {index.schema.name} does not match the rows"
        for one, other in pairwise(entries) if index.schema.unique else ():
            if one[:-1] == other[:-1] and all(
                (table.read(one[-1]) or ())[at] is not None for at in index.schema.columns
            ):
                yield f"the rows {one[-1]!r} and {other[-1]!r} share a value of {index.schema.name}, which is unique"


def _check_chunks(table: Table) -> Iterator[str]:
    if table.chunks is None or not len(table):
        return
    tree, rows = table.chunks, range(len(table))
    axes, chunks = table.place_many(lambda field: table.gather(rows, [field])[0])
    entities, stored = table.pages.gather(rows, [0, len(table.schema.columns) - 1])
    listed = tree.rows_between(0, (1 << grid.SPACE_SHIFT + 16) - 1)
    own = [(stored, chunks), (tree.chunks, chunks), (tree.entities, entities), (tree.points, np.stack(axes, axis=1))]
    sound = all(np.array_equal(kept[: len(table)], true) for kept, true in own)
    sound = sound and np.array_equal(np.sort(listed), np.arange(len(table)))
    if (
        not sound
        or not np.array_equal(tree.rows_in_chunks(np.unique(chunks).tolist()), listed)
        or (chunks[listed][1:] < chunks[listed][:-1]).any()
    ):
        yield "the chunk index does not match the rows"


def _check_references(work: WriteSet, table: Table) -> Iterator[str]:
    if table in (work.owners, work.parents, *work.rules.components):
        entities = table.entities()
        for entity in entities[~work.contains_many(work.entities, entities)].tolist():
            yield f"entity {entity} has a row, and is not live"
        for one, other, required in work.rules.shape.get(table, ()):
            for entity in entities[work.contains_many(other, entities) != required].tolist() if one is table else ():
                yield f"entity {entity} {'lacks' if required else 'also has'} {other.schema.name}"
    if table is work.entities:
        for kind in np.unique(table.gather(range(len(table)), [0])[0]).tolist():
            cells = work.kinds.read(kind)
            if cells is None or (cells[3] is not None and work.templates.read(cells[3]) is None):
                yield f"the kind {kind}, or its template, is missing"
    for field in table.schema.delete_policies:
        for entity in set(table.gather(range(len(table)), [field])[0].tolist()) - {None}:
            if is_despawned(work, entity):
                yield f"{table.schema.fields[field].name} names entity {entity}, which was despawned"
