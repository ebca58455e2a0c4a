import asyncio
import threading

import pytest

import worldstore as ws
from tests.server.process import wait_until
from tests.tasks.post_office import Office, Reply, replies, rows
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime


def hold_first_attempt(office):
    """It ignores its cancellation, and answers as soon as that comes."""
    cancelled = threading.Event()

    async def answer(ctx, letter):
        if len(office.attempts) > 1:
            return "fresh"
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            cancelled.set()
        return "stale"

    office.answer = answer
    return cancelled


def test_an_attempt_that_a_close_cuts_short_is_made_again(tmp_path):
    office = Office(retries=0)
    cancelled = hold_first_attempt(office)
    with ws.World.open(office.module(), tmp_path) as world:
        world.start_tasks()
        world.call("send", letter=1)
        wait_until(lambda: office.attempts)
        with pytest.raises(ws.UsageError, match="already run"):
            world.run_tasks()
    with ws.World.open(office.module(), tmp_path) as world:
        assert (cancelled.is_set(), world.run_tasks(), replies(world)) == (True, 1, [(1, "fresh")])
    assert office.attempts[0] == office.attempts[1]


def test_a_restore_cancels_an_attempt_and_the_restored_task_runs_again(tmp_path):
    office = Office()
    cancelled = hold_first_attempt(office)
    with ws.World.open(office.module(), tmp_path) as world:
        world.call("send", letter=1)
        world.snapshots.create("pending")
        world.start_tasks()
        wait_until(lambda: office.attempts)
        world.restore("pending")
        wait_until(lambda: replies(world))
        assert (cancelled.is_set(), replies(world), rows(world)) == (True, [(1, "fresh")], [])


def test_a_result_from_before_a_restore_is_refused(tmp_path):
    with ws.World.open(Office().module(), tmp_path) as world:
        world.call("send", letter=1)
        desk, before = world._runtime.tasks.desk, world.tx
        (attempt,) = desk.take(world._engine.now())
        world.restore(to=before)
        assert (desk.finish(attempt, "stale"), replies(world), rows(world)) == (False, [], [("pending", 0, None)])


def test_cancelling_a_running_task_ends_its_attempt():
    office = Office()
    cancelled = hold_first_attempt(office)
    with ws.World.memory(office.module()) as world:
        world.start_tasks()
        id = world.call("send", letter=1)
        wait_until(lambda: office.attempts)
        world.call("world.cancel_task", id=id)
        wait_until(lambda: world._runtime.tasks.counters()["refused"])
        assert (cancelled.is_set(), replies(world)) == (True, [])


def test_a_task_starts_only_when_its_transaction_is_durable(tmp_path):
    office, durable = Office(), []

    async def answer(ctx, letter):
        durable.append(world.tx)
        return ""

    office.answer = answer
    with ws.World(Runtime(office.module(), tmp_path, None, None, Files()), ADMIN_CALLER) as world:
        reducer = world._engine.reducers["send"]
        tx, *_ = world._engine.call(reducer, reducer.bind({"letter": 1}), ADMIN_CALLER)
        assert world.tx < tx
        world.run_tasks()
        assert durable == [tx]


def test_a_task_that_the_code_lacks_is_dead_until_it_is_back(tmp_path):
    office = Office()
    with ws.World.open(office.module(), tmp_path) as world:
        world.call_many([("send", {"letter": letter}) for letter in range(100)])
    with ws.World.open(ws.Module(Reply), tmp_path) as world:
        assert (world.run_tasks(), set(rows(world))) == (0, {("dead", 0, "unknown_task: There is no task 'post'.")})
    with ws.World.open(office.module(), tmp_path) as world:
        assert (world.call("world.retry_tasks"), world.run_tasks(), len(replies(world))) == (100, 100, 100)
        assert world.verify() == []
