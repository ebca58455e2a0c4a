import errno
import shutil
from pathlib import Path

import numpy as np
import pytest

import worldstore as ws
from tests.history.village import Disk, Friend, Title, flip, kill, open_village, pay, settle


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """A data folder with three segments, a checkpoint, a base and a snapshot."""
    data = tmp_path_factory.mktemp("aged")
    with open_village(data, files=Disk()) as world:
        with world.transaction() as tx:
            tx.spawn("game:villager", Title(text="mayor"), at=(70, 0))
            tx.spawn("game:villager", Title(text="smith"), Friend(other=1))
        world.call(pay, who=1)
        world.restore(to=2)
    world = open_village(data, files=Disk())
    world.call(pay, who=2)
    world.checkpoint()
    kill(world)
    return data


@pytest.fixture
def world(aged, data, disk):
    world = open_village(shutil.copytree(aged, data), files=disk)
    assert world.verify() == []
    yield world
    kill(world)


FILES = ["manifest", "log/*1.log", "log/*4.log", "log/*5.log", "checkpoints/*", "bases/*", "snapshots/*"]


def test_a_flipped_bit_in_any_file(world, data):
    for pattern in FILES:
        (path,) = data.glob(pattern)
        # The newest segment ends with a mark that holds no transaction, and may be in the writing.
        for offset in (0, 30, -50) if pattern == "log/*5.log" else (0, 30, -50, -1):
            flip(path, offset)
            (problem,) = world.verify()
            assert path.name in problem
            flip(path, offset)


def test_each_damaged_file_is_named(world, data):
    paths = [path for pattern in FILES for path in data.glob(pattern)]
    for path in paths:
        flip(path, 30)
    problems = world.verify()
    assert [sum(str(path) in problem for problem in problems) for path in paths] == [1] * len(FILES)


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        ("manifest", "manifest is missing"),
        ("log/*1.log", "are neither in the archive nor in the log"),
        ("log/*4.log", "the log before it ends at 3"),
        ("log/*5.log", "The log ends at transaction 4"),
        ("bases/*", "transaction 4 restored is missing"),
    ],
)
def test_a_missing_file(world, data, pattern, problem):
    next(data.glob(pattern)).unlink()
    assert problem in "\n".join(world.verify())


def test_files_of_another_world(world, data, tmp_path):
    with open_village(tmp_path / "other") as other:
        other.call(settle)
    shutil.copytree(tmp_path / "other", data, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lock"))
    assert ["another world" in problem for problem in world.verify()] == [True] * 3


def test_files_that_cannot_be_read(world, disk, monkeypatch):
    def bad_sector(path, *arguments):
        raise OSError(errno.EIO, "Input/output error", str(path))

    monkeypatch.setattr(disk, "read", bad_sector)
    monkeypatch.setattr(disk, "chunks", bad_sector)
    assert ["Input/output error" in problem for problem in world.verify()] == [True] * len(FILES)


def shift_chunk(tables):
    tables["place"].chunks.points[0] += 1


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda tables: tables["purse"].indexes[0].replace(1, (0,), (5,)), "purse: the index gold"),
        (lambda tables: tables["title"].put(2, ("mayor",)), "which is unique"),
        (lambda tables: tables["friend"].put(2, (77,)), "names entity 77"),
        (lambda tables: tables["purse"].put(77, (0,)), "entity 77 has a row"),
        (lambda tables: tables["_entities"].put(1, (77,)), "the kind 77"),
        (lambda tables: tables["receipt"].rows.clear(), "receipt: the map from key to row"),
        (lambda tables: tables["mint"].put((), None), "the singleton has 0 rows"),
        (shift_chunk, "place: the chunk index"),
    ],
)
def test_damage_in_memory(world, damage, problem):
    damage(world._engine.state.by_name)
    (found,) = world.verify()
    assert problem in found


def test_a_crowd_that_moves_and_leaves_is_sound(world):
    rng = np.random.default_rng(1)
    with world.transaction() as tx:
        crowd = tx.spawn_many("game:villager", 5000, at=rng.uniform(-900, 900, (5000, 2)))
    with world.transaction() as tx:
        _, places = tx.columns("place")
        places.x[:] = rng.uniform(-900, 900, len(places.x))
    assert world.verify() == []
    with world.transaction() as tx:
        tx.despawn_many(crowd[::3])
    with world.transaction() as tx:
        tx.patch(crowd[1], "place", x=5000.0)
        tx.despawn(crowd[2])
    assert world.verify() == []


@pytest.mark.slow
def test_the_bundled_world_is_sound_after_a_restore(data):
    with ws.World.open(Path(__file__).parents[2], data) as world:
        assert world.restore(to=1).tx == 2
        assert world.verify() == []
