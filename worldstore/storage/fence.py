"""The disk as a region's writer has it: another may take the folder over at any moment, and then all of this fails."""

import errno
import os
from pathlib import Path

from worldstore.storage.files import Files

MARKER = "fence"
"""An empty file beside the data folder. A takeover renames the folder that both are in, and nothing makes it again."""


class Fenced(OSError):
    def __init__(self) -> None:
        super().__init__(errno.ESTALE, "another writer has taken the region over")


class FencedFiles(Files):
    """What was synced before a check that passed was there before the takeover began, so the new writer has it.

    Within the folder, the rename is what stops a stale copy. The checks before a change are for places outside it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.region, self.epoch = int(folder.parents[1].name), int(folder.parent.name)
        self._marker = str(folder.parent / MARKER)

    def check_fence(self) -> None:
        try:
            os.stat(self._marker)  # noqa: PTH116 (each read and commit pays for this)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ESTALE):
                raise Fenced from None
            raise

    def names(self, folder: Path) -> list[str]:
        found = super().names(folder)
        self.check_fence()  # A folder that has been taken must not pass for an empty one.
        return found

    def make_folder(self, folder: Path) -> None:
        if self.folder.is_relative_to(folder):
            raise Fenced
        self.check_fence()
        super().make_folder(folder)

    def open(self, path: Path, mode: int = 0o666) -> int:
        self.check_fence()
        return super().open(path, mode)

    def sync(self, handle: int) -> None:
        super().sync(handle)
        self.check_fence()

    def rename(self, source: Path, target: Path) -> None:
        self.check_fence()
        super().rename(source, target)

    def remove(self, path: Path) -> None:
        self.check_fence()
        super().remove(path)

    def sync_folder(self, folder: Path) -> None:
        super().sync_folder(folder)
        self.check_fence()


def fence_for_child(files: Files) -> bytes | None:
    return os.fsencode(files.folder) if isinstance(files, FencedFiles) else None


def files_in_child(fence: bytes | None) -> Files:
    return Files() if fence is None else FencedFiles(Path(os.fsdecode(fence)))
