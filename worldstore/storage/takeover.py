"""Where a region's data folder is, and how a new writer takes it from one that may still be running.

It is `<data>/regions/<id>/<epoch>/data-<epoch>`. A takeover has three steps, and the next one repairs a crash in any:

1. Rename `<epoch>` to the next number. Of two contenders one wins, and every path of the stale copy is dead.
2. Build the new `data-<epoch>` under a scratch name, and rename it. The stale copy may have handles, and requests that
   are on their way to a file server, so every folder is new and so is the segment that it appended to. The other files
   never change, and are linked.
3. Delete all else.

Only the folder with the fence's marker counts. A stale copy that takes a file lock can make an empty one under its old
number, since the library makes a lock's folder, and the next takeover deletes that.
"""

import errno
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from worldstore.errors import DamagedData, FolderLocked, UsageError
from worldstore.storage import lock, segment
from worldstore.storage.data_folder import SCRATCH_FOLDER, as_storage_error
from worldstore.storage.fence import MARKER, FencedFiles
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file

REGIONS = "regions"
ADOPTED = "save"
"""A one-machine save that has been put in a region's place under this name becomes that region."""
MAX_LOOKS = 5
"""A listing that is made during a rename may have neither name."""

_NUMBER = "(0|[1-9][0-9]*)"
_DATA = re.compile(f"data-{_NUMBER}")
_REGION_FOLDER = re.compile(f"/{REGIONS}/{_NUMBER}/(?:{_NUMBER}/data-{_NUMBER}|{ADOPTED})$")
_LEFT_BEHIND = re.compile(rf".*{re.escape(SCRATCH_SUFFIX)}(\.wal)?|\.nfs[0-9a-f]+|spill-\w+")
_OTHER_LOCKS = ("locks", "access.lock")
"""Those of exports, and of the tokens. The stale copy may hold them for ever."""
_SHARED = ("admin.token", "signing.key", "access.registry", "access.folder")
"""All regions use those in the cluster's folder."""
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EMLINK)


def current_folder(data: Path, region: int) -> Path | None:
    """It may be renamed at any moment. To write there, go through `claiming`, which may give another."""
    with as_storage_error(f"find region {region} in {data}"):
        files, home = Files(), _home(data, region)
        for _ in range(MAX_LOOKS):
            if (epoch := _find_epoch(files, home)) is not None:
                found = _newest_data(files, epoch)
                if (epoch / MARKER).exists():
                    return _own_data(epoch) if found == epoch else found
        return home / ADOPTED if (home / ADOPTED).is_dir() else None


def region_of(folder: Path) -> tuple[Path, int] | None:
    """The cluster's data folder and the region's number, if `folder` is, was or is about to be a region's."""
    if (found := _REGION_FOLDER.search(folder.as_posix())) is None:
        return None
    return folder.parents[found[0].count("/") - 1], int(found[1])


def files_of(folder: Path) -> Files:
    """For work beside the writer that changes files elsewhere, as an export does."""
    return FencedFiles(folder) if region_of(folder) and _DATA.fullmatch(folder.name) else Files()


def stored_regions(data: Path) -> list[int]:
    with as_storage_error(f"open the data folder {data}"):
        names = Files().names(data / REGIONS)
    return sorted(int(name) for name in names if re.fullmatch(_NUMBER, name))


def refuse_unlisted(data: Path, listed: Collection[int]) -> None:
    """The others would leave its entities out of every answer, and take those that were spawned there for despawned."""
    for region in (region for region in stored_regions(data) if region not in listed):
        hint = f"List it under [[regions]], if only with no areas. To give it up, move {_home(data, region)} away."
        raise UsageError("unlisted_region", f"{data} holds region {region}, which world.toml does not list.", hint)


def refuse_cluster_data(data: Path) -> None:
    """Or any folder on the way from there to a region's."""
    inner = re.search(f"/{REGIONS}(/{_NUMBER}){{0,2}}$", data.as_posix())
    root = data.parents[inner[0].count("/") - 1] if inner else data
    if (known := stored_regions(root)) and not (data / segment.FOLDER).is_dir():
        hint = f"Give {root} to `worldstore cluster up` or ws.Regions.open, or to another command with --region N."
        raise UsageError("cluster_data", f"{root} holds the regions {known} of a cluster, and not one world.", hint)


def refuse_single_save(data: Path, region: int) -> None:
    """Also one under the region's number, which would otherwise be passed over for a new, empty region."""
    for folder in (data, data / str(region), _home(data, region)):
        if (folder / segment.FOLDER).is_dir():
            hint = (
                "Use another data folder. To adopt this save as a region, stop its server, make the folder "
                f"NEW/{REGIONS}/<its region>, move the save there under the name {ADOPTED}, move its "
                f"{', '.join(_SHARED)} up into NEW, and use NEW."
            )
            raise UsageError("single_world_data", f"{folder} holds a world of one machine, and not regions.", hint)


@contextmanager
def claiming(files: Files, data: Path, region: int, *, take_over: bool) -> Iterator[FencedFiles]:
    """Gives the files of the region's `folder`, which the body locks."""
    home = _home(data, region)
    with ExitStack() as held:
        with as_storage_error(f"open region {region} in {data}"):
            refuse_single_save(data, region)
            epoch = _find_epoch(files, home) or _first_epoch(files, home)
            if not take_over and not _note_takeover(home, int(epoch.name), None):
                raise _contended(home)
            if take_over or not _own_data(epoch).is_dir():
                _note_takeover(home, int(epoch.name) + 1, held)
                epoch = _take(files, epoch)
            else:  # Whoever made these names may have been killed before syncing them.
                make_durable_folder(files, epoch)
                files.sync_folder(epoch)
        yield FencedFiles(_own_data(epoch))


def _home(data: Path, region: int) -> Path:
    return data / REGIONS / str(region)


def _own_data(epoch: Path) -> Path:
    return epoch / f"data-{epoch.name}"


def _newest_data(files: Files, epoch: Path) -> Path:
    """An adopted save is the epoch's folder itself, until its first takeover."""
    numbers = [int(found[1]) for found in map(_DATA.fullmatch, files.names(epoch)) if found]
    return epoch / f"data-{max(numbers)}" if numbers else epoch


def _find_epoch(files: Files, home: Path) -> Path | None:
    for _ in range(MAX_LOOKS):
        numbers = sorted((int(name) for name in files.names(home) if re.fullmatch(_NUMBER, name)), reverse=True)
        for epoch in (home / str(number) for number in numbers):
            if (epoch / MARKER).exists():
                return epoch
    return None


def _first_epoch(files: Files, home: Path) -> Path:
    """Each way ends in a rename that fails if the region has begun meanwhile, however long ago."""
    make_durable_folder(files, home.parent)
    if (save := home / ADOPTED).is_dir():
        _adopt(files, save)
    elif not files.names(home):
        scratch = home.with_name(f"{home.name}.{uuid.uuid4().hex}{SCRATCH_SUFFIX}")
        try:
            make_durable_folder(files, _own_data(scratch / "0"))
            sync_file(files, scratch / "0" / MARKER)
            files.sync_folder(scratch / "0")
            publish(files, scratch, home)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    if (epoch := _find_epoch(files, home)) is None:
        hint = "Restore all of it from a backup, or move it aside to start the region anew."
        raise DamagedData(home, 0, f"no numbered folder in it has the file {MARKER}", hint)
    return epoch


def _adopt(files: Files, save: Path) -> None:
    if not segment.list_segments(files, save):
        return
    lock.FolderLock(save).release()  # Its writer would know of no fence.
    if left := [name for name in _SHARED if (save / name).exists()]:
        message = f"{save} still has {', '.join(left)}, which a region would not use."
        hint = f"Move them into {save.parents[2]} to keep its players' tokens and its bans, or delete them."
        raise UsageError("unshared_secrets", message, hint)
    with suppress(FileNotFoundError):  # Another has adopted it.
        if segment.list_segments(files, save):
            sync_file(files, save / MARKER)
            files.sync_folder(save)
            make_durable_folder(files, save.parent)
            publish(files, save, save.with_name("0"))


def _note_takeover(home: Path, epoch: int, held: ExitStack | None) -> bool:
    """Whether nobody else is at it. This only keeps a command out of the way, so a contender goes on anyway."""
    path = home / f"{epoch}.lock"
    if held is None and not path.exists():
        return True
    note = filelock.FileLock(path, thread_local=False)
    try:
        note.acquire(blocking=False)
    except filelock.Timeout:
        return False
    if held is None:
        note.release()
    else:
        held.callback(path.unlink, missing_ok=True)
        held.callback(note.release)
    return True


def _contended(home: Path) -> FolderLocked:
    return FolderLocked("folder_locked", f"Another process is taking over the region in {home}.", "Try again.")


def _take(files: Files, old: Path) -> Path:
    epoch = old.with_name(str(int(old.name) + 1))
    try:
        publish(files, old, epoch)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST):
            raise _contended(old.parent) from None
        raise
    scratch = epoch / f"data-{epoch.name}{SCRATCH_SUFFIX}"
    try:
        FencedFiles(_own_data(epoch)).check_fence()
        source = _newest_data(files, epoch)
        _rebuild(files, source, scratch, top=True)
        publish(files, scratch, _own_data(epoch))
        for name in set(files.names(epoch)) - {MARKER, _own_data(epoch).name}:
            _discard(epoch / name)
    except OSError:
        if not (epoch / MARKER).exists():
            raise _contended(old.parent) from None
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    for name in files.names(old.parent):
        if re.fullmatch(_NUMBER, number := name.removesuffix(".lock")) and int(number) < int(epoch.name):
            _discard(old.parent / name)
    return epoch


def _discard(path: Path) -> None:
    """What will not go, as an open file on NFS does not, is tried again by the next takeover."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _rebuild(files: Files, source: Path, target: Path, *, top: bool = False, is_log: bool = False) -> None:
    files.make_folder(target)
    names = files.names(source)
    appended = max((name for name in names if name.endswith(".log")), default=None) if is_log else None
    for name in names:
        path = source / name
        if top and (name in (MARKER, SCRATCH_FOLDER, *lock.FILES, *_OTHER_LOCKS) or _DATA.match(name)):
            continue
        if path.is_dir():
            _rebuild(files, path, target / name, is_log=top and name == segment.FOLDER)
        elif name == appended:
            _copy(files, path, target / name)
        elif not _LEFT_BEHIND.fullmatch(name):
            with suppress(FileNotFoundError):  # The stale copy's last request was to delete it.
                _link(files, path, target / name)
    files.sync_folder(target)


def _link(files: Files, source: Path, target: Path) -> None:
    try:
        files.link(source, target)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        _copy(files, source, target)


def _copy(files: Files, source: Path, target: Path) -> None:
    sync_file(files, target, files.chunks(source), source.stat().st_mode & 0o777)
