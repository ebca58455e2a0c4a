"""A folder that files are sent to: a local one, or any that `pyarrow.fs` has a URI for. Failures are `OSError`s."""

import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from worldstore.errors import InvalidArguments, printable, quote
from worldstore.storage.fence import FencedFiles
from worldstore.storage.files import CHUNK_BYTES, SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file

if TYPE_CHECKING:
    import pyarrow.fs

_OBJECT_STORES = ("s3", "gcs", "abfs")
"""An object appears whole, when its upload ends."""


class Store(ABC):
    """Names are relative, with `/` between their parts."""

    location: str
    """Without credentials or options, so it can be shown."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Sorted, and none if the folder is not there."""

    @abstractmethod
    def chunks(self, name: str) -> Iterator[bytes]: ...

    @abstractmethod
    def put(self, name: str, chunks: Iterable[bytes]) -> None:
        """Durably. Nobody ever sees a part of the file."""

    @abstractmethod
    def remove(self, name: str) -> None: ...

    @abstractmethod
    def make_durable(self, folder: str) -> None:
        """Before its names are relied on. A `put` that was cut short may have left one that would not last."""

    def read(self, name: str) -> bytes | None:
        try:
            return b"".join(self.chunks(name))
        except FileNotFoundError:
            return None


def is_uri(target: object) -> bool:
    return isinstance(target, str) and "://" in target


def open_store(target: str | os.PathLike[str], files: Files, base: Path | None = None) -> Store:
    """A relative path is under `base`, by default the working folder."""
    if not isinstance(target, str | os.PathLike) or not (text := os.fspath(target)) or "\0" in text:
        raise InvalidArguments("invalid_path", f"{quote(target)} is neither a folder nor a URI.")
    if not is_uri(target):
        return _local(files, ((base or Path()) / os.path.expanduser(text)).absolute())  # noqa: PTH111 (Path raises)
    import pyarrow.fs

    scheme, _, rest = text.partition("://")
    # A secret that should have been percent-encoded may hold any character, so this does not go by a URI's syntax.
    location = printable(f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}".rstrip("/"))
    try:
        system, root = pyarrow.fs.FileSystem.from_uri(text)
    except (ValueError, ImportError, NotImplementedError) as error:
        if "@" in rest or "?" in rest:  # The library's message would quote them.
            hint = "Check its scheme and options, and percent-encode any / @ ? or : in a key."
            raise InvalidArguments("invalid_path", f"The URI of {location} cannot be used.", hint) from None
        raise InvalidArguments("invalid_path", f"{location} cannot be used: {str(error).rstrip('.')}.") from None
    return (
        _local(files, Path(root)) if system.type_name == "local" else _Remote(files, system, root.rstrip("/"), location)
    )


def below(target: str, name: str) -> str:
    """A folder or URI under `target`."""
    path, mark, options = target.partition("?") if is_uri(target) else (target, "", "")
    return f"{path.rstrip('/')}/{name}{mark}{options}"


def region_part(region: int) -> str:
    """Each region's own place under a target that all share. Readers of Hive's layout take it for a column."""
    return f"region={region}"


def _local(files: Files, root: Path) -> Store:
    return _Fenced(files, root) if isinstance(files, FencedFiles) else _Local(files, root)


class _Local(Store):
    def __init__(self, files: Files, root: Path) -> None:
        self._files, self._root = files, root
        self._durable: set[Path] = set()
        self.location = str(root)

    def names(self, folder: str) -> list[str]:
        return self._files.names(self._root / folder)

    def chunks(self, name: str) -> Iterator[bytes]:
        return self._files.chunks(self._root / name)

    def put(self, name: str, chunks: Iterable[bytes]) -> None:
        path = self._root / name
        for folder in (self._root / parent for parent in reversed(Path(name).parents)):
            if folder not in self._durable or not folder.is_dir():
                make_durable_folder(self._files, folder)
                self._durable.add(folder)
        self._replace(path, chunks)

    def _replace(self, path: Path, chunks: Iterable[bytes]) -> None:
        scratch = path.with_name(_scratch_name(self._files, path.name))
        try:
            self._files.remove(scratch)
            sync_file(self._files, scratch, chunks)
            publish(self._files, scratch, path)
        except BaseException:
            with suppress(OSError):
                self._files.remove(scratch)
            raise

    def remove(self, name: str) -> None:
        if (path := self._root / name).parent.is_dir():
            self._files.remove(path)
            self._files.sync_folder(path.parent)

    def make_durable(self, folder: str) -> None:
        if (path := self._root / folder).is_dir():
            self._files.sync_folder(path)


class _Fenced(_Local):
    """A region's. A stale copy may stall between its check of the fence and the change that follows.

    So each change is a rename into or out of a staging folder, which is made before the check. A new writer deletes
    the staging folders of earlier ones before it reads anything, and their renames then fail.
    """

    def __init__(self, files: FencedFiles, root: Path) -> None:
        super().__init__(files, root)
        self._prefix, self._epoch = f".staging-{files.region}-", files.epoch
        for name in files.names(root):
            found = re.fullmatch(rf"{re.escape(self._prefix)}([0-9]+)-[0-9a-f]+", name)
            if found and int(found[1]) < files.epoch:
                # One rename, so that the stale copy cannot add a file while it is being emptied.
                with suppress(FileNotFoundError):
                    files.rename(root / name, swept := self._staging_name(0))
                    shutil.rmtree(swept, ignore_errors=True)

    def _staging_name(self, epoch: int) -> Path:
        return self._root / f"{self._prefix}{epoch}-{uuid.uuid4().hex}"

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        self._files.make_folder(folder := self._staging_name(self._epoch))
        try:
            yield folder / f".file{SCRATCH_SUFFIX}"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _replace(self, path: Path, chunks: Iterable[bytes]) -> None:
        with self._staging() as scratch:
            sync_file(self._files, scratch, chunks)
            publish(self._files, scratch, path)

    def remove(self, name: str) -> None:
        if (path := self._root / name).exists():
            with self._staging() as scratch:
                self._files.rename(path, scratch)
        self.make_durable(str(Path(name).parent))


class _Remote(Store):
    def __init__(self, files: Files, system: "pyarrow.fs.FileSystem", root: str, location: str) -> None:
        self._files, self._system, self._root = files, system, root
        self.location = location

    def names(self, folder: str) -> list[str]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        return sorted(info.base_name for info in self._system.get_file_info(selector))

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._system.open_input_stream(f"{self._root}/{name}", compression=None) as stream:
            while chunk := stream.read(16 * CHUNK_BYTES):
                yield chunk

    def put(self, name: str, chunks: Iterable[bytes]) -> None:
        self._files.check_fence()
        path = f"{self._root}/{name}"
        folder, _, last = path.rpartition("/")
        if self._system.type_name in _OBJECT_STORES:
            self._write(path, chunks)
        else:
            self._system.create_dir(folder)
            self._write(scratch := f"{folder}/{_scratch_name(self._files, last)}", chunks)
            self._files.check_fence()
            self._system.move(scratch, path)

    def _write(self, path: str, chunks: Iterable[bytes]) -> None:
        stream = self._system.open_output_stream(path, compression=None)
        try:
            for chunk in chunks:
                stream.write(chunk)
        except BaseException:
            # An upload cannot be called off, and closing publishes it. A list, which is all in hand, may be taking
            # the place of a file, and that must not go.
            with suppress(OSError):
                stream.close()
                if not isinstance(chunks, list):
                    self._system.delete_file(path)
            raise
        stream.close()

    def remove(self, name: str) -> None:
        self._files.check_fence()
        with suppress(FileNotFoundError):
            self._system.delete_file(f"{self._root}/{name}")

    def make_durable(self, folder: str) -> None:
        """What a remote store lists, it has stored."""


def _scratch_name(files: Files, name: str) -> str:
    """Readers of Hive's layout skip a name that starts with a dot."""
    writer = f".{files.epoch}" if isinstance(files, FencedFiles) else ""
    return f".{name}{writer}{SCRATCH_SUFFIX}"
