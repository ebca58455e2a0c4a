import threading
import time

import pytest

import worldstore as ws
from tests.schedules.clockwork import module, note, runs, schedule, wait_until
from worldstore.world.gateway import Gateway


def test_the_thread_runs_schedules_durably_until_it_is_stopped(tmp_path):
    threads = set(threading.enumerate())
    with ws.World.open(module(), tmp_path) as world:
        gateway = Gateway(world)
        gateway.start_schedules()
        world.start_schedules()
        schedule(world, note, every=0.01)
        wait_until(lambda: world.tx >= 5)
        world.stop_schedules()
        counters = gateway.schedule_counters()
        time.sleep(0.05)
        assert (counters["pending"], counters["failures"], counters["runs"]) == (1, 0, len(runs(world)))
        world.start_schedules()
        wait_until(lambda: len(runs(world)) > counters["runs"])
    assert [thread.name for thread in set(threading.enumerate()) - threads] == []


def test_a_new_schedule_wakes_the_thread(monkeypatch):
    monkeypatch.setattr("worldstore.world.scheduler.MAX_SLEEP_SECONDS", 3600)
    with ws.World.memory(module()) as world:
        world.start_schedules()
        for count in (1, 2, 3):
            schedule(world, note, after=0)
            wait_until(lambda count=count: len(runs(world)) == count)


def test_calls_get_in_between_the_runs_of_a_tick_that_overruns():
    order = []

    @ws.reducer
    def heavy(tx: ws.Transaction) -> None:
        order.append("tick")
        end = time.monotonic() + 0.03
        while time.monotonic() < end:
            pass

    @ws.reducer
    def light(tx: ws.Transaction) -> None:
        order.append("call")

    with ws.World.memory(module(heavy, light)) as world:
        schedule(world, heavy, every=0.001)
        world.start_schedules()
        wait_until(lambda: order)
        for _ in range(200):
            world.call(light)
    assert order.count("tick") < 50


def test_an_endless_run_is_stopped_and_later_ones_go_on():
    @ws.reducer
    def spin(tx: ws.Transaction) -> None:
        while True:
            pass

    with ws.World.memory(module(spin, limits={"reducer_seconds": 0.2})) as world:
        schedule(world, spin, after=0)
        schedule(world, note, after=0)
        world.start_schedules()
        wait_until(lambda: runs(world))
        assert world.events()["events"][0]["payload"]["error"].startswith("reducer_timeout")


def test_nothing_runs_in_a_read_only_world(tmp_path):
    with ws.World.open(module(), tmp_path) as world:
        schedule(world, note, every=0.001)
        world._engine.log.stop(OSError("no space"))
        world.start_schedules()
        wait_until(lambda: not world._runtime.scheduler._thread.is_alive())
        with pytest.raises(ws.StorageFailed):
            world.run_schedules()
        assert world.sql("select * from run").num_rows == 0
