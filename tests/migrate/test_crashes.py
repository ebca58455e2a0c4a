"""A migration is atomic, and what is acknowledged after it lasts."""

import contextlib
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import worldstore as ws
from tests.migrate.saves import Save, component, query
from tests.storage.bank import contents, killed, restore
from tests.storage.disks import Disk, Fault, VolatileDisk

pytestmark = pytest.mark.slow

Old, New = component("Box", n=int), component("Box", n=str)


def old_save(root, disk=None):
    """Gives the save, the module that wrote it, and the one that migrates it."""
    save = Save(root)
    old = save.module(Old)
    with killed(save.data, disk, old) as world, world.transaction() as tx:
        tx.spawn(Old(7))
    save.write("0001_text", """m.set("box", "n", "n || '!'")""")
    return save, old, save.module(New)


def outcome(data, old, new):
    """Which world the folder holds. Either way, the new code must get the new one, with the file run once."""
    try:
        with killed(data, module=old) as world:
            assert (world.tx, world.get(1, Old)) == (2, Old(7))
        found = "old"
    except ws.SchemaChanged:
        assert (data / "snapshots/before-migrate-2.duckdb").exists()
        found = "new"
    with killed(data, module=new) as world:
        assert (world.tx, world.get(1, New), world.verify()) == (3, New("7!"), [])
    return found


def test_a_power_cut_at_any_step_leaves_the_old_world_or_the_new(tmp_path):
    disk, images = VolatileDisk(tmp_path / "live"), set()
    save, old, new = old_save(tmp_path / "live", disk)
    disk.before = lambda *step: images.update(disk.survivors())
    with killed(save.data, disk, new):
        opened = disk.survivors()
    outcomes = {}
    for image in images | {*opened}:
        restore(tmp_path / "copy", dict(image))
        outcomes[image] = outcome(tmp_path / "copy/data", old, new)
    assert ({*outcomes.values()}, {outcomes[image] for image in opened}) == ({"old", "new"}, {"new"})


def test_a_disk_that_fails_at_any_step_leaves_the_old_world_or_the_new(tmp_path):
    save, old, new = old_save(tmp_path)
    start, outcomes = contents(save.data), {}
    for number in itertools.count():
        restore(save.data, start)
        fault = Fault(number, lasting=True)
        with contextlib.suppress(ws.StorageFailed), killed(save.data, Disk(fault), new):
            pass
        if not fault.struck:
            break
        # Many steps leave the same files, but for the hash in a name.
        left = frozenset((path.parent, path.name[:21], path.suffix) for path in contents(save.data))
        if left not in outcomes:
            outcomes[left] = outcome(save.data, old, new)
    assert {*outcomes.values()} == {"old", "new"}


def test_a_world_that_never_committed_is_new_under_any_schema(tmp_path):
    save, moon = Save(tmp_path), type("Moon", (ws.Singleton,), {"__annotations__": {"phase": int}, "phase": 3})

    def fail_the_first_frame(operation, path):
        if (operation, path.suffix) == ("write", ".log"):
            raise OSError("The disk is full")

    with contextlib.suppress(ws.StorageFailed), killed(save.data, Disk(fail_the_first_frame), save.module(Old)):
        raise AssertionError("The world opened.")
    module = save.module(moon, ws.on_init(lambda tx: tx.spawn()))
    for _ in range(2):
        with killed(save.data, module=module) as world:
            assert (world.tx, query(world, "select entity_id, phase from entities, moon")) == (1, [(1, 3)])


WRITER = """
import sys
import worldstore as ws

class Box(ws.Component):
    n: str

world = ws.World.open(ws.Module(Box, migrations=sys.argv[2]), sys.argv[1])
while True:
    print(world.call("world.spawn", patch={"box": {"n": "later"}})[0], flush=True)
"""


def test_writes_after_a_migration_survive_kill_9(tmp_path):
    save, _, _ = old_save(tmp_path)
    command = [sys.executable, "-c", WRITER, save.data, save.migrations]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as writer:
        try:
            acknowledged = [int(writer.stdout.readline()) for _ in range(30)]
        finally:
            writer.kill()
    shutil.rmtree(save.data / "snapshots")  # Recovery must not need it.
    with save.open(New) as world:
        assert [world.get(entity, New).n for entity in (1, *acknowledged)] == ["7!", *["later"] * 30]
