"""A small world with one of everything that a restore must care for, and disks that fail."""

import errno
from pathlib import Path
from typing import Annotated

import worldstore as ws
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime


class Place(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Purse(ws.Component):
    gold: Annotated[int, ws.Index] = 0


class Title(ws.Component):
    text: Annotated[str, ws.Unique]


class Friend(ws.Component):
    other: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class Servant(ws.Component):
    master: Annotated[ws.Entity, ws.OnDelete.CASCADE]


class Receipt(ws.Table, primary_key="id"):
    id: Annotated[int, ws.AutoIncrement] = 0
    gold: int = 0


class Mint(ws.Singleton):
    issued: int = 0


class Paid(ws.Event):
    gold: int


@ws.reducer
def settle(tx, x: float = 0.0) -> ws.Entity:
    return tx.spawn("game:villager", at=(x, 0.0))


@ws.reducer
def pay(tx, who: ws.Entity, gold: int = 1) -> int:
    """Four tables change together, so half a call would show."""
    tx.patch(who, Purse, gold=tx.get(who, Purse).gold + gold)
    tx.table(Mint).patch(issued=tx.table(Mint).get().issued + gold)
    tx.emit(Paid(gold=gold))
    return tx.table(Receipt).insert(Receipt(gold=gold)).id


@ws.reducer
def banish(tx, who: ws.Entity) -> None:
    tx.despawn(who)


DECLARATIONS = (Place, Purse, Title, Friend, Servant, Receipt, Mint, Paid, settle, pay, banish)


def open_village(data, *more, files=None, clock=None, gold=0, **settings):
    """`gold` is what a villager starts with. With `None`, there is no such archetype."""
    villager = [] if gold is None else [ws.Archetype("game:villager", Place(), Purse(gold=gold))]
    module = ws.Module(*DECLARATIONS, *villager, *more, **settings)
    return ws.World(Runtime(module, Path(data), clock, None, files or Files()), ADMIN_CALLER)


def state(world):
    """All that a restore rewinds, of a live world or a past one."""
    with world._engine.viewing() as work:
        tables = [table for table in work.state.stored.values() if table.schema.name not in ("_events", "_counters")]
        columns = {t.schema.name: [c.to_pylist() for c in t.pin(range(len(t))).to_arrow().columns] for t in tables}
        return {name: sorted(zip(*found, strict=True)) for name, found in columns.items()}


def payments(world):
    page = world.events(limit=1000)["events"]
    assert [event["sequence"] for event in page] == list(range(1, len(page) + 1))
    return [event["payload"]["gold"] for event in page]


def kill(world):
    """Let go of the folder with no checkpoint and no seal."""
    world._engine.log.stop(RuntimeError("killed"))
    world.close()


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


class Disk(Files):
    """Calls `before(operation, path)` ahead of each operation that changes the disk."""

    def __init__(self):
        self.paths = {}
        self.before = lambda operation, path: None

    def open(self, path, mode=0o666):
        self.before("open", path)
        handle = super().open(path, mode)
        self.paths[handle] = path
        return handle

    def write(self, handle, data):
        self.before("write", self.paths[handle])
        super().write(handle, data)

    def sync(self, handle):
        self.before("sync", self.paths[handle])

    def make_folder(self, folder):
        self.before("make_folder", folder)
        super().make_folder(folder)

    def rename(self, source, target):
        self.before("rename", target)
        super().rename(source, target)

    def sync_folder(self, folder):
        self.before("sync_folder", folder)


def no_space(operation, path):
    raise OSError(errno.ENOSPC, "No space left on device")


class ForgetfulDisk(Disk):
    """Knows what a power cut would leave: the synced bytes, under the names that their folder's sync saw."""

    def __init__(self):
        super().__init__()
        self.synced = {}
        self.listings = {}

    def sync(self, handle):
        super().sync(handle)
        self.synced.setdefault(self.paths[handle], [b""])[0] = self.paths[handle].read_bytes()

    def rename(self, source, target):
        super().rename(source, target)
        self.synced[target] = self.synced.pop(source, [b""])

    def sync_folder(self, folder):
        super().sync_folder(folder)
        self.listings[folder] = self._listing(folder)

    def _listing(self, folder):
        return {path: None if path.is_dir() else self.synced.setdefault(path, [b""]) for path in folder.iterdir()}

    def after_power_cut(self, folder, *, names_survive):
        """Each file's path and bytes. A file system may also write names early."""
        found = {}
        for path, content in (self._listing(folder) if names_survive else self.listings.get(folder, {})).items():
            found |= self.after_power_cut(path, names_survive=names_survive) if content is None else {path: content[0]}
        return found
