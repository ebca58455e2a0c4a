"""Tasks that block their event loop, or a thread."""

import asyncio
import sys
import threading

import pytest

import worldstore as ws
from tests.cli.running import run_process
from tests.server.process import WAIT_SECONDS, wait_until
from tests.tasks.post_office import Office, replies, rows
from worldstore.world import task_loop

STUCK_PROGRAM = """
import asyncio, time
import worldstore as ws

@ws.task(timeout_seconds=0.05, retries=0)
async def stuck(ctx) -> None:
    await asyncio.to_thread(time.sleep, 600)

with ws.World.memory(ws.Module(stuck)) as world:
    with world.transaction() as tx:
        tx.enqueue(stuck)
    print(world.run_tasks())
"""


@pytest.fixture
def release(monkeypatch):
    monkeypatch.setattr(task_loop, "GRACE_SECONDS", 0.02)
    yield (event := threading.Event())
    event.set()


def blocking_office(release, blockers):
    async def answer(ctx, letter):
        if letter in blockers:
            release.wait(WAIT_SECONDS)
        return "done"

    office = Office(timeout_seconds=0.7, retries=0)
    office.answer = answer
    return office


def test_a_task_that_blocks_its_loop_times_out_and_those_behind_it_run_once(release):
    office = blocking_office(release, {1})
    with ws.World.memory(office.module()) as world:
        world.call_many([("send", {"letter": letter}) for letter in (1, 2, 3)])
        assert (world.run_tasks(), replies(world)) == (3, [(2, "done"), (3, "done")])
        ((state, failures, error),) = rows(world)
        assert (state, failures, error.startswith("task_timeout"), "blocked" in error) == ("dead", 1, True, True)
        release.set()
        wait_until(lambda: not world.run_tasks() and not world._runtime.tasks._loop._blocked)
        assert ([letter for letter, *_ in office.attempts], len(replies(world))) == ([1, 2, 3], 2)


def test_blocked_loops_are_limited_and_the_rest_wait_without_failing(release, monkeypatch):
    monkeypatch.setattr(task_loop, "MAX_BLOCKED_LOOPS", 1)
    office = blocking_office(release, {1, 2})
    with ws.World.memory(office.module()) as world:
        world.call_many([("send", {"letter": letter}) for letter in (1, 2, 3)])
        world.start_tasks()
        wait_until(lambda: rows(world, "state") == [("dead",), ("dead",), ("pending",)])
        assert len(office.attempts) == 2
        release.set()
        wait_until(lambda: replies(world) == [(3, "done")])


def test_nothing_starts_after_a_close_that_a_blocked_loop_outlasts(release):
    office, loops = Office(), []

    async def answer(ctx, letter):
        loops.append(threading.current_thread())
        release.wait(WAIT_SECONDS)

    office.answer = answer
    with ws.World.memory(office.module()) as world:
        world.call_many([("send", {"letter": letter}) for letter in (1, 2)])
        world.start_tasks()
        wait_until(lambda: loops)
    release.set()
    loops[0].join()
    assert len(office.attempts) == 1


def test_a_call_that_is_stuck_in_a_thread_does_not_keep_the_process_alive():
    outcome = run_process([sys.executable, "-c", STUCK_PROGRAM])
    assert (outcome.status, outcome.out) == (0, "1\n")


def test_threads_do_not_narrow_a_task_s_concurrency_and_pass_on_errors():
    office, everyone = Office(concurrency=40, retries=0), threading.Barrier(40)

    def work(letter):
        everyone.wait(WAIT_SECONDS)
        return str(1 // letter)

    office.answer = lambda ctx, letter: asyncio.to_thread(work, letter)
    with ws.World.memory(office.module()) as world:
        world.call_many([("send", {"letter": letter}) for letter in range(40)])
        world.run_tasks()
        assert (len(replies(world)), [error.split(":")[0] for *_, error in rows(world)]) == (39, ["ZeroDivisionError"])


@pytest.mark.parametrize("method", ["stop_tasks", "close"])
def test_a_task_may_stop_its_own_world(tmp_path, release, method):
    office, returned = Office(), threading.Event()

    async def answer(ctx, letter):
        getattr(world, method)()
        returned.set()

    office.answer = answer
    with ws.World.open(office.module(), tmp_path) as world:
        world.call("send", letter=1)
        world.run_tasks()
        assert returned.wait(5)
    with ws.World.open(Office().module(), tmp_path) as world:
        assert (world.run_tasks(), replies(world)) == (1, [(1, "re 1")])
