"""A stale copy wakes, and a takeover is cut short, at each file operation in turn."""

import errno
import hashlib
import itertools
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import worldstore as ws
from tests.regions.caravans import module, notes
from worldstore.history import child_process
from worldstore.history.export.exporter import Exporter
from worldstore.history.stores import open_store
from worldstore.storage import takeover
from worldstore.storage.fence import FencedFiles
from worldstore.storage.files import Files
from worldstore.world.gateway import Gateway
from worldstore.world.region_folders import is_fenced, open_region, region_folder

pytestmark = pytest.mark.slow

CHANGES = ("make_folder", "open", "write", "overwrite", "sync", "truncate", "rename", "link", "remove")
CHANGES += ("remove_folder", "sync_folder")
names = Files().names


def take(data, source=None):
    return open_region(source or module(), data, 0, take_over=True)


def contents(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


class Stall:
    """Runs `meanwhile` before this thread's operation number `at`, which has passed any check of the fence by then.

    If `late`, the operation's paths were resolved before the stall, as those of a request to a file server are.
    """

    def __init__(self, patch, at, meanwhile, late=False):
        self.left, self.meanwhile, self.late, self.thread = at, meanwhile, late, threading.get_ident()
        for name in CHANGES:
            patch.setattr(Files, name, self.wrap(getattr(Files, name)))

    def wrap(self, operation):
        def stalling(files, *arguments):
            if threading.get_ident() != self.thread:
                return operation(files, *arguments)
            self.left -= 1
            if self.left != -1:
                return operation(files, *arguments)
            paths = [each for each in arguments if self.late and isinstance(each, Path)]
            handles = {path: os.open(path.parent, os.O_RDONLY) for path in paths}
            try:
                self.meanwhile()
                resolved = {path: Path(f"/proc/self/fd/{handle}", path.name) for path, handle in handles.items()}
                return operation(files, *(resolved.get(e, e) if isinstance(e, Path) else e for e in arguments))
            finally:
                for handle in handles.values():
                    os.close(handle)

        return stalling


def test_a_stale_copy_neither_commits_nor_reads(tmp_path):
    assert region_folder(tmp_path, 0) is None
    with take(tmp_path) as old:
        old.call("note", text="kept")
        before = region_folder(tmp_path, 0)
        with pytest.raises(ws.FolderLocked):
            open_region(module(), tmp_path, 0, take_over=False)
        assert not is_fenced(old)
        with take(tmp_path) as new:
            for attempt in (lambda: old.call("note", text="lost"), lambda: old.sql("from note"), old.checkpoint):
                with pytest.raises(ws.StorageFailed) as raised:
                    attempt()
                assert raised.value.code == "region_fenced"
            old.close()
            assert (notes(new), is_fenced(old), is_fenced(new), before.exists()) == (["kept"], True, False, False)
    assert names(tmp_path / "regions/0") == ["2"]
    assert names(tmp_path / "regions/0/2") == ["data-2", "fence"]


@pytest.mark.parametrize("first", ["health", "sql", "entity"])
def test_an_idle_copy_learns_of_it_without_writing(tmp_path, first):
    with take(tmp_path) as old, take(tmp_path):
        if first == "health":
            assert not Gateway(old).health()["ok"]
        else:
            with pytest.raises(ws.StorageFailed, match="taken this region over"):
                old.sql("select 1") if first == "sql" else old.entity(1)


def test_a_folder_that_is_made_again_does_not_revive_the_stale_copy(tmp_path):
    with take(tmp_path) as old:
        old.call("note", text="kept")
        before = region_folder(tmp_path, 0)
        take(tmp_path).close()
        (before / "log").mkdir(parents=True)
        with pytest.raises(ws.StorageFailed):
            old.call("note", text="lost")
    with ws.World.open(module(), before) as world:
        assert notes(world) == ["kept"]


WORK = {
    "append": lambda world, say, out: (say("a"), say("b")),
    "checkpoint": lambda world, say, out: (say("a"), world.checkpoint()),
    "close": lambda world, say, out: (say("a"), world.close()),
    "compact": lambda world, say, out: world.compact(),
    "ship": lambda world, say, out: (say("a"), world.ship()),
    "snapshot": lambda world, say, out: world.snapshots.create("one"),
    "export": lambda world, say, out: world.export(out / "export"),
}


def wake_at(root, at, work, late):
    """Gives whether the work had that many operations."""
    data, out, acknowledged, new, seen = root / "data", root / "out", [], [], []
    source = module(history={"ship_to": str(out / "shipped")}) if work == "ship" else module()

    def say(text):
        old.call("note", text=text)
        acknowledged.append(text)

    def take_over():
        new.append(take(data, source))
        new[0].call("note", text="new")
        if work in ("ship", "export"):
            WORK[work](new[0], lambda text: None, out)
        seen.append(contents(region_folder(data, 0), out))

    with take(data, source) as old:
        for text in "xy" if work == "checkpoint" else "x":  # so that there is one to prune
            say(text)
            if work == "checkpoint":
                old.checkpoint()
        with pytest.MonkeyPatch.context() as patch, suppress(ws.StorageFailed):
            Stall(patch, at, take_over, late)
            WORK[work](old, say, out)
        if not new:
            return False
        with pytest.raises((ws.StorageFailed, ws.UsageError)):
            say("late")
    with new[0] as world:
        assert contents(region_folder(data, 0), out) == seen[0]
        assert names(data / "regions/0") == ["2"]
        found = notes(world)
        assert (found[: len(acknowledged)], found[-1]) == (acknowledged, "new")
        if work == "compact":
            world.compact()
        assert world.verify() == []
    return True


@pytest.mark.parametrize(
    ("work", "step"),
    [("append", 1), ("checkpoint", 1), ("close", 1), ("snapshot", 1), ("ship", 5), ("compact", 9), ("export", 23)],
)
def test_a_stale_copy_wakes_at_each_operation(tmp_path, work, step):
    """Long work is sampled, unless WORLDSTORE_EVERY_STEP is set."""
    step = 1 if os.environ.get("WORLDSTORE_EVERY_STEP") else step
    late = Path("/proc/self/fd").is_dir()
    stalls = itertools.takewhile(lambda at: wake_at(tmp_path / str(at), at, work, late), itertools.count(0, step))
    assert len(list(stalls)) >= 4


def test_a_stale_copy_that_truncates_its_segment_cuts_nothing_of_the_new_writer(tmp_path):
    with take(tmp_path) as old:
        old.call("note", text="kept")
        with next((region_folder(tmp_path, 0) / "log").iterdir()).open("ab") as handle:
            take(tmp_path).close()
            handle.truncate(0)
    with take(tmp_path) as world:
        assert (notes(world), world.verify()) == (["kept"], [])


@pytest.mark.parametrize("change", ["put", "remove"])
def test_a_stale_copy_changes_nothing_in_a_shared_folder(tmp_path, change):
    def store(data, take_over=True):
        with takeover.claiming(Files(), data, 0, take_over=take_over) as files:
            return open_store(data / "out", files)

    for at in itertools.count():
        data = tmp_path / str(at)
        (old := store(data)).put("a/file", [b"first"])
        with pytest.MonkeyPatch.context() as patch, suppress(OSError):
            stall = Stall(patch, at, lambda data=data: store(data).put("a/file", [b"new"]))
            old.put("a/file", [b"stale"]) if change == "put" else old.remove("a/file")
        if stall.left >= 0:
            break
        assert ((data / "out/a/file").read_bytes(), names(data / "out")) == (b"new", ["a"])
    assert at >= 3


class Crash(BaseException):
    pass


@pytest.mark.parametrize("event", ["crash", "contender"])
@pytest.mark.parametrize("start", ["new", "held", "adopted"])
def test_a_takeover_is_cut_short_at_each_operation(tmp_path, start, event):
    """No world is opened for each step, so its files stand for it."""
    with ws.World.open(module(), tmp_path / "save") as world:
        world.call("note", text="kept")
    saved = {path.relative_to(tmp_path / "save"): path.read_bytes() for path in contents(tmp_path / "save")}
    saved = {name: content for name, content in saved.items() if start != "new" and name.name != "lock"}

    def claim(data, take_over=True):
        with takeover.claiming(Files(), data, 0, take_over=take_over) as files:
            return files

    def interrupt():
        if event == "crash":
            raise Crash
        claims.append(claim(data))

    for at in itertools.count():
        data, claims = tmp_path / str(at), []
        for name, content in saved.items():
            (path := data / "regions/0/save" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        claims += [claim(data)] if start == "held" else []
        with pytest.MonkeyPatch.context() as patch, suppress(Crash, ws.FolderLocked):
            stall = Stall(patch, at, interrupt)
            claims.append(claim(data))
        if stall.left >= 0:
            break
        folder = claim(data, take_over=False).folder
        found = {path.relative_to(folder): path.read_bytes() for path in contents(folder)}
        assert (found, region_folder(data, 0)) == (saved, folder)
        writers = [files.folder for files in claims if (files.folder.parent / "fence").exists()]
        assert writers == [folder] if event == "contender" else writers in ([], [folder])
    assert at >= 6


def test_a_command_stays_out_of_a_takeover(tmp_path, monkeypatch):
    take(tmp_path).close()
    refused = []

    def command():
        with pytest.raises(ws.FolderLocked, match="taking over"):
            open_region(module(), tmp_path, 0, take_over=False)
        refused.append(True)

    Stall(monkeypatch, 2, command)
    take(tmp_path).close()
    assert refused


def test_a_following_export_ends_at_a_takeover(tmp_path):
    take(tmp_path / "data").close()
    folder = region_folder(tmp_path / "data", 0)
    exporter = Exporter(takeover.files_of(folder), folder, tmp_path / "out")
    with pytest.raises(ws.StorageFailed, match="taken the region over"):
        exporter.follow(threading.Event(), 0.01, lambda _: take(tmp_path / "data").close())


@pytest.mark.parametrize("place", ["0", "regions/0"])
def test_a_save_under_a_regions_number_is_not_passed_over(tmp_path, place):
    ws.World.open(module(), tmp_path / place).close()
    with pytest.raises(ws.UsageError, match="To adopt this save"):
        take(tmp_path)


def test_without_hard_links_the_files_are_copied(tmp_path, monkeypatch):
    def no_link(*_):
        raise OSError(errno.EPERM, "no links here")

    with take(tmp_path) as world:
        world.call("note", text="kept")
    monkeypatch.setattr(Files, "link", no_link)
    with take(tmp_path) as world:
        assert (notes(world), world.verify()) == (["kept"], [])


def test_a_region_that_has_lost_its_marker_is_not_started_anew(tmp_path):
    take(tmp_path).close()
    (tmp_path / "regions/0/1/fence").unlink()
    with pytest.raises(ws.DamagedData, match="has the file fence"):
        take(tmp_path)


def test_the_child_of_a_compaction_is_fenced_too(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(child_process, "MIN_BYTES_APART", 0)
    start, new = child_process.subprocess.Popen, []

    def start_late(*arguments, **options):
        new.append(take(tmp_path))
        new.append(contents(region_folder(tmp_path, 0)))
        return start(*arguments, **options)

    with take(tmp_path) as old:
        assert isinstance(Gateway(old).files, FencedFiles)
        old.call("note", text="kept")
        with monkeypatch.context() as patch, pytest.raises(ws.StorageFailed):
            patch.setattr(child_process.subprocess, "Popen", start_late)
            old.compact()
    with new[0] as world:
        assert "another writer has taken the region over" in caplog.text
        assert (contents(region_folder(tmp_path, 0)), names(tmp_path / "regions/0")) == (new[1], ["2"])
        world.compact()
        assert names(region_folder(tmp_path, 0) / "archive/parts")
        assert (notes(world), world.verify()) == (["kept"], [])
