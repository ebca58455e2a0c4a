import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import worldstore as ws
from worldstore.sql import SqlEngine, fetching, sandbox


def test_each_query_sees_one_state_beside_a_writer(new_game):
    game, stop = new_game(), threading.Event()
    first = game.ids[0]

    def write():
        step = 0
        while not stop.wait(0.0002):
            step += 1
            with game.world.transaction() as tx:
                tx.patch(first, game.Health, current=step)
                tx.patch(first, game.Label, name=str(step))
                tx.spawn(None, game.Position(y=1.0))

    def read(run):
        query = """select (select current from health where entity_id = $1),
                          (select count(*) from position where y = 1),
                          (select max(try_cast(name as int)) from label),
                          (select count(*) - 4 from entities)"""
        return [game.rows(run(query, [first]))[0] for _ in range(30)]

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(write)
        try:
            seen = [row for rows in pool.map(read, [game.guest] * 3) for row in rows if row[1]]
        finally:
            stop.set()
        writer.result()
    assert len(set(seen)) > 1
    assert all(len(set(row)) == 1 for row in seen)


def test_a_result_does_not_change_with_the_world(new_game):
    game = new_game()
    results = [game.admin("from health"), game.admin("from health where entity_id = ?", game.ids[:1])]
    with game.world.transaction() as tx:
        tx.patch(game.ids[0], game.Health, current=99)
    assert [table["current"][0].as_py() for table in results] == [3, 3]


def test_no_pin_outlives_a_query(game, refusal):
    game.guest("from entities, events, position_chunks, label")
    refusal(game.guest, "select error(name) from entities, label")
    with game.world._engine.reading() as state:
        assert not any(page.pins for table in state.by_name.values() for page in table.pages.list)


def test_a_state_that_failed_to_become_durable_is_read_again(new_game, monkeypatch):
    game = new_game()

    def change_and_fail(tx):
        monkeypatch.undo()
        with game.world.transaction() as tx:
            tx.despawn(game.ids[0])
        raise ws.StorageFailed("storage_failed", "The disk is full.")

    monkeypatch.setattr(game.world._engine, "wait_durable", change_and_fail)
    assert game.rows(game.admin("select name from label")) == [("bob",)]


def test_closing_interrupts_a_running_query(game, refusal, monkeypatch):
    engine, started, fetch = SqlEngine(game.world._engine), threading.Event(), fetching.fetch
    monkeypatch.setattr(fetching, "fetch", lambda *arguments: started.set() or fetch(*arguments))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(refusal, lambda: engine.query("select sum(range) from range(1000000000000)", admin=True))
        assert started.wait(10)
        engine.close()
        assert running.result().code == "query_interrupted"
    with pytest.raises(ws.UsageError):
        engine.query("select 1", admin=True)


@pytest.mark.skipif(sys.platform != "linux" or os.nice(0) == 19, reason="needs threads that can be nicer than this one")
def test_duckdbs_threads_give_way_and_the_callers_does_not(new_game):
    def niceness():
        found = {}
        for task in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                found[task.name] = os.getpriority(os.PRIO_PROCESS, int(task.name))
        return found

    game, own = new_game(), os.nice(0)
    before = niceness()
    game.admin("select sum(range) from range(10)")
    started = [value for task, value in niceness().items() if task not in before]
    assert os.nice(0) == own
    assert max(started) == min(19, own + sandbox.WORKER_NICENESS)
