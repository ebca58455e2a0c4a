"""At every file operation, the disk is rebuilt with only what had been synced."""

import pytest

from tests.storage.ledger import WatchedFiles, entries_on_opening, open_ledger

SMALL = {"storage": {"segment_bytes": 1}}


class PowerCuts(WatchedFiles):
    """A file's content lasts once it is synced, and its name once its folder is."""

    def __init__(self):
        super().__init__()
        self.acknowledged = 0
        self.synced = {}
        self.folders = {}
        self.disks = {}

    def before(self, operation, path):
        super().before(operation, path)
        lasting = (
            (name, self.synced.get(inode, b"")) for names in self.folders.values() for name, inode in names.items()
        )
        self.disks[tuple(lasting)] = self.acknowledged

    def open(self, path, mode=0o666):
        is_new = not path.exists()
        handle = super().open(path, mode)
        if is_new:  # A number may be used again once its file is gone.
            self.synced.pop(path.stat().st_ino, None)
        return handle

    def sync(self, handle):
        super().sync(handle)
        self.synced[self.paths[handle].stat().st_ino] = self.paths[handle].read_bytes()

    def sync_folder(self, folder):
        super().sync_folder(folder)
        self.folders[folder] = {path: path.stat().st_ino for path in folder.iterdir() if path.is_file()}


class NoSync(PowerCuts):
    def sync(self, handle):
        if self.paths[handle].suffix != ".log":
            super().sync(handle)


def lost_calls(files, data, tmp_path):
    for _ in range(2):
        with open_ledger(data, files, **SMALL) as world:
            for _ in range(2):
                files.acknowledged = world.call("record")
                files.before("acknowledge", data)
                world.checkpoint()
    lost = 0
    for number, (disk, acknowledged) in enumerate(files.disks.items()):
        rebuilt = tmp_path / str(number)
        for path, content in disk:
            if path.is_relative_to(data):
                (rebuilt / path.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
                (rebuilt / path.relative_to(data)).write_bytes(content)
        lost += max(0, acknowledged - entries_on_opening(rebuilt)[0])
    return lost


def test_no_acknowledged_call_is_lost(data, tmp_path):
    files = PowerCuts()
    assert lost_calls(files, data, tmp_path) == 0
    assert len(files.disks) > 15


def test_this_notices_a_missing_fsync(data, tmp_path):
    with pytest.raises(Exception, match=r"were durable|was next|^assert"):
        assert lost_calls(NoSync(), data, tmp_path) == 0


def test_a_new_file_is_synced_renamed_and_its_folder_synced_before_anything_relies_on_it(data):
    files = WatchedFiles()
    with open_ledger(data, files, **SMALL) as world:
        for _ in range(3):
            world.call("record")
            world.checkpoint()
    steps = files.steps
    renames = [at for at, (operation, _) in enumerate(steps) if operation == "rename"]
    assert {steps[at][1].suffix for at in renames} == {".log", ".duckdb", ""}
    for at in renames:
        assert (steps[at - 1][0], steps[at - 1][1].suffix) == ("sync", ".tmp")
        assert steps[at + 1] == ("sync_folder", steps[at][1].parent)
    (removal,) = [at for at, (operation, _) in enumerate(steps) if operation == "remove"]
    assert steps[removal - 1] == ("sync_folder", data / "checkpoints")
