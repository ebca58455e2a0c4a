"""Tasks at the memory ceiling, after a storage failure, and through a change of code."""

import errno
from contextlib import suppress

import pytest

import worldstore as ws
from tests.server.process import wait_until
from tests.tasks.post_office import Office, Reply, replies, rows
from tests.tasks.test_lasting import hold_first_attempt
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime

CODE = """
import asyncio
from pathlib import Path

import worldstore as ws


class Word(ws.Record):
    text: str


class Heard(ws.Singleton):
    words: list[str] = []
    {field}


@ws.task
async def listen(ctx, gate: str) -> Word:
    Path(gate + ".reached").touch()
    while not Path(gate).exists():
        await asyncio.sleep(0.005)
    return Word("{version} task")


@ws.reducer
def note(tx, result: Word) -> None:
    assert type(result) is Word
    tx.table(Heard).patch(words=[*tx.table(Heard).get().words, result.text + ", {version} reducer"])


@ws.reducer
def ask(tx, gate: str) -> None:
    tx.enqueue(listen, dict(gate=gate), then=note)
"""


class FailingDisk(Files):
    broken = False

    def sync(self, handle):
        if self.broken:
            raise OSError(errno.EIO, "Input/output error")
        super().sync(handle)


def test_a_result_that_the_memory_ceiling_refuses_is_kept_until_there_is_room():
    office = Office()

    async def answer(ctx, letter):
        return "x" * 300_000

    office.answer = answer
    with ws.World.memory(office.module(limits={"memory_bytes": 1_400_000})) as world:
        with world.transaction() as tx:
            ballast = tx.table(Reply).insert(Reply(0, "y" * 500_000))
        world.call("send", letter=1)
        world.run_tasks()
        assert [(state, error.split(":")[0]) for state, _, error in rows(world)] == [("dead", "memory_ceiling")]
        with world.transaction() as tx:
            tx.table(Reply).delete(ballast)
        world.call("world.retry_tasks")
        world.run_tasks()
        assert (replies(world), rows(world), len(office.attempts)) == ([(1, "x" * 300_000)], [], 1)


def test_a_storage_failure_cancels_what_runs_and_the_next_open_runs_it_again(tmp_path):
    office, disk = Office(), FailingDisk()
    cancelled = hold_first_attempt(office)
    with (
        suppress(ws.StorageFailed),
        ws.World(Runtime(office.module(), tmp_path, None, None, disk), ADMIN_CALLER) as world,
    ):
        world.call("send", letter=1)
        world.start_tasks()
        wait_until(lambda: office.attempts)
        disk.broken = True
        with pytest.raises(ws.StorageFailed):
            world.call("send", letter=2)
        wait_until(cancelled.is_set)
    with ws.World.open(office.module(), tmp_path) as world:
        world.run_tasks()
        assert [reply for reply in replies(world) if reply[0] == 1] == [(1, "fresh")]


def test_a_read_only_world_starts_no_task_whose_result_it_could_not_keep(tmp_path):
    office = Office()
    with ws.World.open(office.module(), tmp_path) as world:
        world.call("send", letter=1)
        world._engine.log.stop(MemoryError())  # Unlike a failed write, this leaves every transaction durable.
        with pytest.raises(ws.StorageFailed):
            world.run_tasks()
        assert office.attempts == []


def test_stopping_run_tasks_applies_the_results_that_have_come():
    office = Office()
    with ws.World.memory(office.module()) as world:
        world.call("send", letter=1)
        runner = world._runtime.tasks
        runner._turn(world._engine.now())  # where another thread's stop may find `run_tasks`
        wait_until(lambda: runner._ended)
        world.stop_tasks()
        assert replies(world) == [(1, "re 1")]


@pytest.mark.parametrize("field", ["", "added: int = 0"])
def test_an_attempt_outlives_a_reload_and_the_new_code_takes_its_result(tmp_path, field):
    def words():
        return world.sql("select words from heard")["words"][0].as_py()

    for name in ("schema", "reducers", "static_data"):
        (tmp_path / name).mkdir()
    source, gate = tmp_path / "reducers/listening.py", tmp_path / "gate"
    source.write_text(CODE.format(version="old", field=""))
    with ws.World.open(tmp_path, tmp_path / "data") as world:
        world.start_tasks()
        world.call("ask", gate=str(gate))
        wait_until((tmp_path / "gate.reached").exists)
        source.write_text(CODE.format(version="newer", field=field))
        assert world._runtime.reload(code=True)
        gate.touch()
        wait_until(words)
        world.call("ask", gate=str(gate))
        wait_until(lambda: not rows(world))
        assert words() == ["old task, newer reducer", "newer task, newer reducer"]
