"""An export from the writer's process. It costs about as much as the calls did, so a large one gets its own."""

import os
from pathlib import Path

import msgspec

from worldstore.history.child_process import is_worth_a_process, run_apart
from worldstore.history.export.exporter import Exported, Exporter
from worldstore.history.progress import Progress
from worldstore.storage.data_folder import DataFolder
from worldstore.storage.fence import fence_for_child, files_in_child

_EXTRA_NICENESS = 5
"""Beyond that of any child. Unlike a compaction, an export need not keep up with the calls."""
_IN_THIS_PROCESS = "fsspec+"
"""Such a file system may be in memory, or be one that this program has registered."""


def export_beside_writer(
    exporter: Exporter, folder: DataFolder, target: str | os.PathLike[str], progress: Progress
) -> Exported:
    """`exporter` is of that folder and that target."""
    files, path = folder.files, folder.path
    with folder.keeping_files():
        last_tx = folder.log.durable_tx
        portable = not os.fspath(target).startswith(_IN_THIS_PROCESS)
        if portable and is_worth_a_process(files, folder.checkpoint_bytes + folder.log_bytes()):
            task = os.fsencode(path), os.fsencode(target), last_tx, fence_for_child(files)
            if (result := run_apart(_export, task, "Exporting the history", progress)) is not None:
                return msgspec.json.decode(result, type=Exported)
        # After a child that failed, going on from where it stopped either works, or raises the cause.
        return exporter.export(progress, last_tx)


def _export(task: bytes, progress: Progress) -> Exported:
    os.nice(_EXTRA_NICENESS)
    data, target, last_tx, fence = msgspec.json.decode(task, type=tuple[bytes, bytes, int, bytes | None])
    return Exporter(files_in_child(fence), Path(os.fsdecode(data)), os.fsdecode(target)).export(progress, last_tx)
