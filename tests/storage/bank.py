"""A small world whose state shows how many calls it holds, and ways to open and kill it."""

import contextlib
import shutil
from typing import Annotated

import worldstore as ws
from tests.storage.disks import Disk
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.world.runtime import Runtime

ALICE, BOB = 1, 2


class Account(ws.Component):
    balance: int = 0


class Receipt(ws.Table):
    id: Annotated[ws.u32, ws.AutoIncrement] = 0
    note: str = ""


@ws.on_init
def open_accounts(tx):
    assert (tx.spawn(Account()), tx.spawn(Account())) == (ALICE, BOB)


@ws.reducer
def pay(tx) -> int:
    tx.patch(ALICE, Account, balance=tx.get(ALICE, Account).balance - 1)
    tx.patch(BOB, Account, balance=tx.get(BOB, Account).balance + 1)
    return tx.get(BOB, Account).balance


@ws.reducer
def refuse(tx) -> None:
    raise ws.Rejected("refused", str(tx.get(BOB, Account).balance))


def bank(*more, **storage):
    return ws.Module(Account, Receipt, open_accounts, pay, refuse, *more, storage=storage)


BANK = bank()


def open_world(data, disk=None, module=BANK, clock=None):
    return ws.World(Runtime(module, data, clock, None, disk or Disk()), ADMIN_CALLER)


@contextlib.contextmanager
def killed(data, disk=None, module=BANK, clock=None):
    """A world that ends as if by `kill -9`: with no checkpoint and no seal."""
    disk = disk or Disk()
    world = open_world(data, disk, module, clock)
    try:
        yield world
    finally:
        disk.dead = True
        with contextlib.suppress(ws.StorageFailed):
            world.close()
        disk.dead = False


def payments(world):
    """How many payments the world holds. Half of one fails the test."""
    paid = world.get(BOB, Account).balance
    assert world.get(ALICE, Account).balance == -paid
    return paid


def pay_and_die(data, count, module=BANK):
    with killed(data, module=module) as world:
        for _ in range(count):
            world.call(pay)


def pay_and_close(data, count, module=BANK):
    with open_world(data, module=module) as world:
        for _ in range(count):
            world.call(pay)


def segments(data):
    return sorted((data / "log").iterdir())


def checkpoints(data):
    return sorted((data / "checkpoints").iterdir())


def contents(data):
    """The bytes of each file but the lock."""
    return {
        path.relative_to(data): path.read_bytes() for path in data.rglob("*") if path.is_file() and path.name != "lock"
    }


def restore(data, files):
    shutil.rmtree(data, ignore_errors=True)
    for name, content in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)


def flip(path, offset):
    with path.open("r+b", buffering=0) as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1 << offset % 8]))


def refusal(data, error=ws.DamagedData, module=BANK):
    """The error that opening raises, which must leave every file as it was."""
    before = contents(data)
    try:
        open_world(data, module=module).close()
    except error as raised:
        assert contents(data) == before
        return raised
    raise AssertionError("The world opened.")
