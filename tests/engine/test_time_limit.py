import contextlib
import gc
import importlib
import io
import pdb
import random
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import worldstore as ws
from worldstore.engine.time_limit import NO_THREAD, Alarm, OutOfTime


class Count(ws.Singleton):
    n: int = 0


@pytest.fixture(autouse=True)
def no_earlier_garbage():
    """Another test's finalizers would run inside these reducers, and be interrupted in their place."""
    gc.collect()


def bump(tx):
    tx.table(Count).patch(n=tx.table(Count).get().n + 1)


def count(world):
    with world.transaction() as tx:
        return tx.table(Count).get().n


def plain():
    while True:
        pass


def catching_exceptions():
    while True:
        with contextlib.suppress(Exception):
            plain()


def catching_everything():
    while True:
        try:
            while True:
                try:  # noqa: SIM105
                    plain()
                except:  # noqa: E722
                    pass
        except:  # noqa: E722
            continue


def keeping_the_exceptions():
    kept = []
    while True:
        try:
            plain()
        except BaseException as error:
            kept.append(error)


def looping_in_finally():
    try:
        plain()
    finally:
        plain()


def catching_and_returning():
    with contextlib.suppress(BaseException):
        plain()


def catching_and_rejecting():
    try:
        plain()
    except BaseException:
        raise ws.Rejected("mine") from None


def sleeping():
    time.sleep(0.3)


def open_world(body, seconds=0.05):
    @ws.reducer
    def work(tx: ws.Transaction) -> None:
        bump(tx)
        body()

    return ws.World.memory(ws.Module(Count, work, limits={"reducer_seconds": seconds}))


@pytest.mark.parametrize(
    "body",
    [
        plain,
        catching_exceptions,
        catching_everything,
        keeping_the_exceptions,
        looping_in_finally,
        catching_and_returning,
        catching_and_rejecting,
        sleeping,
    ],
)
def test_a_late_reducer_is_stopped_and_rolled_back(body):
    with open_world(body) as world, ThreadPoolExecutor(1) as pool:
        for call in (
            lambda: world.call("work"),
            lambda: pool.submit(world.call_many, [("work", {})], atomic=True).result(),
        ):
            with pytest.raises(ws.ReducerFailed, match=r"work ran for more than 0.05 s \(limits.reducer_seconds\)"):
                call()
            assert count(world) == 0


def test_a_late_reducer_may_clean_up_and_its_error_says_where_it_was():
    cleaned = []

    def tidy():
        while True:
            with contextlib.suppress(BaseException):
                try:
                    plain()
                finally:
                    cleaned.extend(n for n in range(3))

    with open_world(tidy, 0.2) as world, pytest.raises(ws.ReducerFailed) as failure:
        world.call("work")
    assert (failure.value.code, cleaned) == ("reducer_timeout", [0, 1, 2])
    assert "tidy" in [frame.name for frame in traceback.extract_tb(failure.value.__cause__.__traceback__)]


def test_hooks_are_limited_and_start_up_and_a_with_block_are_not():
    class Rang(ws.Event):
        pass

    hooks = ws.on_init(lambda tx: time.sleep(0.15)), ws.on_event(Rang)(lambda tx, event: plain())
    module = ws.Module(Count, Rang, hooks, ws.on_connect(lambda tx: plain()), limits={"reducer_seconds": 0.03})
    with ws.World.memory(module) as world:
        with world.transaction() as tx:
            time.sleep(0.15)
            bump(tx)
        with pytest.raises(ws.ReducerFailed, match="on_event ran for"), world.transaction() as tx:
            tx.emit(Rang())
        with pytest.raises(ws.ReducerFailed, match="on_connect ran for"), world.connect(ws.Identity.generate()):
            pass
        assert count(world) == 1


def test_a_reducer_at_a_debuggers_prompt_is_left_alone():
    class Thinking(io.StringIO):
        def readline(self):
            time.sleep(0.3)
            return "continue\n"

    def stop_here():
        pdb.Pdb(stdin=Thinking(), stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()

    with open_world(stop_here, 0.1) as world, ThreadPoolExecutor(1) as pool:
        pool.submit(world.call, "work").result()
        assert count(world) == 1


@pytest.mark.slow
def test_the_exception_never_lands_outside_a_reducer(tmp_path):
    """Reducers end just as their alarm rings. One stray exception would escape, or stop the log."""

    @ws.reducer
    def close_call(tx: ws.Transaction, linger: int, stubborn: bool) -> None:
        bump(tx)
        limit, end = world._engine.time_limit, time.monotonic() + linger / 1e6
        while time.monotonic() < end and (stubborn or limit.alarm is None or limit.alarm.run is not tx):
            try:
                time.sleep(0) if linger % 2 else sum(range(200))
            except BaseException:
                if not stubborn:
                    raise

    def play(seed):
        dice = random.Random(seed)
        calls = [(close_call, {"linger": dice.randrange(6000), "stubborn": dice.random() < 0.5}) for _ in range(200)]
        return [outcome and outcome.code for outcome in world.call_many(calls)]

    module, interval = ws.Module(Count, close_call, limits={"reducer_seconds": 0.001}), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ws.World.open(module, tmp_path) as world, ThreadPoolExecutor(3) as pool:
            outcomes = [outcome for part in pool.map(play, range(3)) for outcome in part]
    finally:
        sys.setswitchinterval(interval)
    assert set(outcomes) == {None, "reducer_timeout"}
    with ws.World.open(ws.Module(Count), tmp_path) as world:
        assert count(world) == outcomes.count(None)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="collections start only between instructions")
def test_no_collection_starts_between_reading_an_alarms_target_and_raising():
    """It could let the writer end the reducer, and the exception would then land in whatever came next."""
    alarm, collections, thresholds = Alarm(object(), threading.get_ident()), [], gc.get_threshold()
    try:
        alarm.ring()
    except OutOfTime as error:
        alarm.target.value, raising = NO_THREAD, type(error).__del__
    gc.callbacks.append(lambda phase, info: collections.append(phase))
    gc.collect(0)
    held = [{"n": [number]} for number in range(100)]
    collections.clear()
    gc.set_threshold(1)
    raising()
    started = len(collections)
    gc.set_threshold(*thresholds)
    gc.callbacks.pop()
    assert (started, len(held)) == (0, 100)


def test_an_import_inside_a_reducer_is_let_finish(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time\nfor _ in range(30): time.sleep(0.005)\nwhole = True\n")
    monkeypatch.syspath_prepend(tmp_path)

    @ws.reducer
    def importing(tx: ws.Transaction) -> None:
        importlib.import_module("slow_to_import")
        while True:
            time.sleep(0.001)

    with ws.World.memory(ws.Module(importing, limits={"reducer_seconds": 0.02})) as world:
        assert world.call_many([(importing, {})])[0].code == "reducer_timeout"
    assert sys.modules.pop("slow_to_import").whole
