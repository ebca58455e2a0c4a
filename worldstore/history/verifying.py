"""Checks every checksum on disk, and every index and reference in memory. Each check yields what it finds wrong."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise

import numpy as np

from worldstore.engine.engine import Engine
from worldstore.engine.references import is_despawned
from worldstore.engine.static_references import check_static_references
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, UsageError
from worldstore.history.progress import Progress, stepping
from worldstore.history.shipping import last_shipped
from worldstore.history.snapshots import Snapshots
from worldstore.history.verifying_archive import archive_checks
from worldstore.history.verifying_archived import check_archived
from worldstore.history.verifying_players import check_players
from worldstore.storage import checkpoint, manifest, segment
from worldstore.storage.data_folder import DataFolder, as_storage_error
from worldstore.storage.failure_files import FailureFiles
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
    checks += [
        partial(_check_static_references, engine),
        partial(check_archived, engine),
        partial(check_players, engine),
    ]
    if snapshots is not None:
        checks += [*_file_checks(engine.stored, snapshots), *archive_checks(engine)]
    problems: list[str] = []
    for check in stepping(progress, "Verifying", checks, lambda check: 1):
        try:
            for problem in islice(check(), MAX_PROBLEMS_PER_CHECK):
                problems.append(problem)
        except UsageError:
            raise
        except Error as error:
            problems.append(error.message)
        except OSError as error:
            problems.append(f"A file cannot be read: {error}.")
    return problems


def _file_checks(folder: DataFolder, snapshots: Snapshots) -> list[Check]:
    """One for each file, so that a damaged one hides no other."""
    files = folder.files
    with as_storage_error("list the data folder"):
        kept = [folder.path / checkpoint.FOLDER, folder.path / checkpoint.BASES_FOLDER]
        checkpoints = [found for place in kept for found in checkpoint.list_checkpoints(files, place)]
        failures = FailureFiles(files, folder.path)
        failure_ids = failures.ids()
    return [
        partial(_check_manifest, folder),
        partial(_check_shipping_mark, folder),
        partial(_check_log, folder),
        *(partial(_check_checkpoint, folder, found) for found in checkpoints),
        *(partial(_check_snapshot, snapshots, snapshot.name) for snapshot in snapshots.list()),
        *(partial(_check_failure, failures, id) for id in failure_ids),
    ]


def _check_failure(failures: FailureFiles, id: str) -> Iterator[str]:
    with suppress(FileNotFoundError):  # It has just made room for another.
        failures.read(id)
    return iter(())


def _check_manifest(folder: DataFolder) -> Iterator[str]:
    found = manifest.read_manifest(folder.files, folder.path)
    if found is None:
        yield f"{folder.path / manifest.NAME} is missing."
    elif found.world_id != folder.log.world_id:
        yield f"{folder.path / manifest.NAME} belongs to another world."
    elif found.newest_segment > max(segment.list_segments(folder.files, folder.path), default=0):
        yield f"{segment.segment_path(folder.path, found.newest_segment)} is missing."


def _check_shipping_mark(folder: DataFolder) -> Iterator[str]:
    last_shipped(folder.files, folder.path)
    return iter(())


def _check_log(folder: DataFolder) -> Iterator[str]:
    with folder.keeping_files():
        durable_tx = folder.log.durable_tx
        found = _check_segments(folder, segment.list_segments(folder.files, folder.path), durable_tx)
        return iter(list(islice(found, MAX_PROBLEMS_PER_CHECK)))


def _check_segments(folder: DataFolder, starts: list[int], durable_tx: int) -> Iterator[str]:
    """Only the newest may be growing meanwhile."""
    last_tx: int | None = None if starts else 0
    for start in starts:
        path, before, last_tx = segment.segment_path(folder.path, start), last_tx, None
        try:
            with as_storage_error(f"read {path}"):
                found = segment.Segment(folder.files, folder.path, start)
        except Error as error:
            yield error.message
            continue
        header = found.header
        if header.world_id != folder.log.world_id:
            yield f"{path} belongs to another world."
            continue
        if before not in (None, header.previous_tx):
            yield f"{path} follows transaction {header.previous_tx}, and the log before it ends at {before}."
        bases = checkpoint.list_checkpoints(folder.files, folder.path / checkpoint.BASES_FOLDER) if header.base else []
        if header.base and not any((base.tx, base.sha256) == (start, header.base) for base in bases):
            yield f"The state that transaction {start} restored is missing from {checkpoint.BASES_FOLDER}/."
        reached, end = header.previous_tx, found.start
        for frame in found.frames():
            reached, end = frame.last_tx, frame.end
        if end < len(found.data) and (start != starts[-1] or reached < durable_tx):
            yield f"{path}, offset {end}: a frame is damaged."
        else:
            last_tx = reached
    if last_tx is not None and last_tx < durable_tx:
        yield f"The log ends at transaction {last_tx}, and those up to {durable_tx} were durable."


def _check_checkpoint(folder: DataFolder, found: checkpoint.Checkpoint) -> Iterator[str]:
    with folder.keeping_files(), as_storage_error(f"read {found.path}"):
        if found not in checkpoint.list_checkpoints(folder.files, found.path.parent):  # A newer one took its place.
            return iter(())
        if folder.files.sha256(found.path) != found.sha256:
            return iter([f"{found.path} does not match its hash."])
        info = checkpoint.read_info(found.path)
    own = (info.world_id, info.tx) == (folder.log.world_id, found.tx)
    return iter(() if own else [f"{found.path} is of another world or another transaction."])


def _check_snapshot(snapshots: Snapshots, name: str) -> Iterator[str]:
    try:
        snapshots.verify(name)
    except Error as error:
        if name in snapshots._names():  # Retention may have deleted it meanwhile.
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
        rows = {key: row for row, key in enumerate(_keys(table))}
        sound = table.rows == rows and len(rows) == len(table)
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
