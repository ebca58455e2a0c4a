import itertools
import shutil

import pytest

import worldstore as ws
from tests.history.village import Disk, ForgetfulDisk, kill, no_space, open_village, pay, settle, state

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A snapshot of transaction 9, and its state."""
    with open_village(tmp_path_factory.mktemp("later"), files=Disk()) as world:
        world.call_many([(settle, {})] * 8)
        return world.snapshots.create("one").path, state(world)


def reopened(data):
    """The transaction and the state found. The world must be sound, and keep a further call."""
    world = open_village(data, files=Disk())
    found = world.tx, state(world)
    world.call(settle)
    kill(world)
    world = open_village(data, files=Disk())
    try:
        assert (world.tx, world.verify()) == (found[0] + 1, [])
        assert found[0] < 4 or "before-restore-3" in [snapshot.name for snapshot in world.snapshots.list()]
    finally:
        kill(world)
    return found


@pytest.mark.parametrize("jump", [False, True])
def test_a_power_cut_at_any_step_leaves_the_old_world_or_the_new(data, tmp_path, later, jump):
    disk, images = ForgetfulDisk(), []

    def cut(*step):
        for names_survive in (False, True):
            if (image := disk.after_power_cut(data, names_survive=names_survive)) not in images:
                images.append(image)

    world = open_village(data, files=disk)
    ann = world.call(settle)
    new = (10, later[1]) if jump else (4, state(world))
    world.call(pay, who=ann)
    old = (3, state(world))
    disk.before = cut
    world.restore(later[0]) if jump else world.restore(to=2)
    cut()
    acknowledged = disk.after_power_cut(data, names_survive=False)
    kill(world)
    assert len(images) > 10
    for number, image in enumerate(images):
        for path, content in image.items():
            copy = tmp_path / str(number) / path.relative_to(data)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        assert reopened(tmp_path / str(number)) in ([new] if image == acknowledged else [old, new])


def test_a_full_disk_at_any_step_leaves_the_old_world_or_the_new(tmp_path, later):
    world = open_village(tmp_path / "start", files=Disk())
    world.call(pay, who=world.call(settle))
    old, new, outcomes = (3, state(world)), (10, later[1]), {}
    kill(world)
    for allowed in itertools.count():
        data, disk, steps = shutil.copytree(tmp_path / "start", tmp_path / str(allowed)), Disk(), itertools.count()
        world = open_village(data, files=disk)
        disk.before = lambda *step, steps=steps, allowed=allowed: next(steps) < allowed or no_space(*step)
        try:
            world.restore(later[0])
        except ws.StorageFailed:
            assert (world.tx, state(world)) == old
        else:
            break
        finally:
            kill(world)
        # Many steps leave the same files, but for the hash in a name.
        left = frozenset((path.parent.name, path.name[:21]) for path in data.glob("*/*"))
        left |= {(path.name, path.stat().st_size) for path in (*data.glob("log/*"), *data.glob("manifest*"))}
        if left not in outcomes:
            outcomes[left] = reopened(data)
            assert outcomes[left] in (old, new)
    assert ({tx for tx, _ in outcomes.values()}, reopened(data)) == ({3, 10}, new)


def test_a_world_goes_on_past_the_number_of_a_restore_that_failed(world, disk, data):
    world.call(settle)
    disk.before = lambda *step: step == ("sync_folder", data / "bases") and no_space(*step)
    with pytest.raises(ws.StorageFailed):
        world.restore(to=1)
    world.call(settle)
    before = state(world)
    with world.as_of(3) as past:
        assert state(past) == before
    kill(world)
    assert reopened(data) == (3, before)


@pytest.mark.parametrize("jump", [False, True])
def test_a_restore_after_a_crash_that_left_an_empty_segment(data, disk, later, jump):
    with open_village(data, files=disk) as world:
        first = state(world)
        world.call_many([(settle, {})] * 2)
        third = state(world)
    with open_village(data, files=disk) as world:
        disk.before = lambda operation, path: operation == "write" and path.suffix == ".log" and no_space(0, 0)
        with pytest.raises(ws.StorageFailed):
            world.call(settle)
    assert len(list((data / "log").iterdir())) == 2
    world = open_village(data)
    assert world.verify() == []
    world.restore(later[0]) if jump else world.restore(to=1)
    with world.as_of(3) as past:
        assert state(past) == third
    kill(world)
    assert reopened(data) == ((10, later[1]) if jump else (4, first))
