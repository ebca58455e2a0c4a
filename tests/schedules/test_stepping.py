from datetime import datetime, timedelta

import pytest

import worldstore as ws
from tests.schedules.clockwork import START, module, note, rows, runs, schedule


def test_each_call_runs_at_its_own_time_and_ties_go_by_age(world, clock):
    schedule(world, note, {"label": "tick"}, every=0.1)
    schedule(world, "note", {"label": "late"}, at=START + timedelta(milliseconds=200))
    schedule(world, note, {"label": "soon"}, after=timedelta(milliseconds=50))
    schedule(world, note, {"label": "far"}, after=0.25, every=60)
    assert world.advance(0.26) == 5
    assert runs(world, "label") == ["soon", "tick", "tick", "late", "far"]
    assert runs(world) == [50, 100, 200, 200, 250]
    assert runs(world, "dt") == [0.05, 0.1, 0.1, 0.2, 0.25]
    assert clock() == START + timedelta(seconds=0.26)
    assert rows(world, "id, arguments->>'label', epoch_ms(due) % 100000") == [(1, "tick", 300), (4, "far", 60250)]


def test_an_interval_keeps_its_grid_through_slow_runs_and_a_stall(clock):
    @ws.reducer
    def slow(tx: ws.Transaction) -> None:
        note(tx)
        clock.advance(0.03)

    with ws.World.memory(module(slow), clock=clock) as world:
        schedule(world, slow, every=0.1)
        world.advance(0.35)
        clock.advance(1.01)
        assert world.run_schedules() == 1
        world.advance(0.15)
        assert runs(world) == [100, 200, 300, 1360, 1400, 1500]
        assert runs(world, "dt")[3:] == [1.06, 0.04, 0.1]


def test_scheduling_and_cancelling_roll_back(world):
    kept = schedule(world, note, {"label": "kept"}, after=1)
    with pytest.raises(ZeroDivisionError), world.transaction() as tx:
        tx.schedule(note, {"label": "never"}, after=1)
        assert (tx.cancel(kept), tx.cancel(kept), tx.dt) == (True, False, 0)
        raise ZeroDivisionError
    world.advance(5)
    assert runs(world, "label") == ["kept"]
    assert world.call("world.cancel_schedule", id=schedule(world, note, every=1))
    assert world.advance(5) == 0


def test_a_key_has_one_schedule(world):
    tick = schedule(world, note, {"label": "a"}, every=1, key="tick")
    bomb = schedule(world, note, {"label": "bomb"}, after=1.5, key="bomb")
    world.advance(0.5)
    before = world.tx
    assert schedule(world, note, {"label": "a"}, every=1, key="tick") == tick
    assert schedule(world, note, {"label": "bomb"}, after=1.5, key="bomb") == bomb
    assert world.tx == before
    schedule(world, note, {"label": "b"}, every=1, key="tick")
    world.advance(1.25)
    schedule(world, note, {"label": "c"}, every=2, key="tick")
    schedule(world, note, {"label": "moved"}, at=START + timedelta(seconds=2), key="bomb")
    schedule(world, note, {"label": "moved"}, at=START + timedelta(seconds=3), key="bomb")
    world.advance(2.25)
    assert runs(world, "label") == ["b", "bomb", "moved", "c"]
    assert runs(world) == [1000, 1500, 3000, 3750]


def test_a_run_can_cancel_or_renew_its_own_schedule(clock):
    @ws.reducer
    def once(tx: ws.Transaction) -> None:
        assert tx.cancel("once")

    @ws.reducer
    def again(tx: ws.Transaction) -> None:
        note(tx)
        tx.schedule(again, after=0, key="again")

    with ws.World.memory(module(once, again), clock=clock) as world:
        schedule(world, once, every=0.001, key="once")
        schedule(world, again, after=0, key="again")
        assert world.advance(0.003) == 5
        assert runs(world) == [0, 1, 2, 3]
        assert rows(world, "key") == [("again",)]


def test_a_failing_run_is_rolled_back_noted_and_stops_nothing(clock, caplog):
    @ws.reducer
    def flaky(tx: ws.Transaction) -> None:
        note(tx)
        if tx.now.second < 4:
            raise ValueError("too early")

    with ws.World.memory(module(flaky), clock=clock) as world:
        schedule(world, flaky, every=1)
        schedule(world, flaky, after=2, key="single")
        world.advance(5)
        assert runs(world) == [4000, 5000]
        assert rows(world, "failures, error") == [(3, "reducer_failed: flaky raised ValueError: too early.")]
        (event,) = world.events(kind="schedule_failed")["events"]
        assert event["payload"]["key"] == "single"
        assert "too early" in event["payload"]["error"]
        assert world.as_caller(ws.Identity.generate()).events()["events"] == []
    assert [record.exc_info[0] for record in caplog.records] == [ValueError]


@pytest.mark.parametrize(
    ("arguments", "options", "code"),
    [
        (("nope",), {"after": 1}, "unknown_reducer"),
        ((print,), {"after": 1}, "unknown_reducer"),
        ((note, {"label": 5}), {"after": 1}, "wrong_type"),
        ((note, {"lable": ""}), {"after": 1}, "unknown_argument"),
        ((note, ["x"]), {"after": 1}, "wrong_type"),
        ((note,), {}, "invalid_schedule"),
        ((note,), {"after": 1, "at": START}, "invalid_schedule"),
        ((note,), {"after": 1, "key": ""}, "invalid_schedule"),
        ((note,), {"after": -1}, "out_of_range"),
        ((note,), {"after": float("nan")}, "out_of_range"),
        ((note,), {"after": 10**400}, "out_of_range"),
        ((note,), {"after": True}, "wrong_type"),
        ((note,), {"every": 0}, "out_of_range"),
        ((note,), {"at": datetime(2001, 1, 1)}, "wrong_type"),  # noqa: DTZ001
    ],
)
def test_a_bad_schedule_is_refused_and_changes_nothing(world, arguments, options, code):
    with world.transaction() as tx, pytest.raises(ws.Error) as refusal:
        tx.schedule(*arguments, **options)
    assert (refusal.value.code, world.tx) == (code, 1)


def test_the_limit_counts_pending_schedules():
    with ws.World.memory(module(limits={"schedules": 2})) as world, world.transaction() as tx:
        first = tx.schedule(note, after=1)
        tx.schedule(note, every=1, key="k")
        tx.schedule(note, every=2, key="k")
        with pytest.raises(ws.LimitExceeded, match=r"limits\.schedules"):
            tx.schedule(note, after=1)
        tx.cancel(first)
        assert tx.schedule(note, after=1) == 3


def test_only_a_manual_clock_advances_and_only_forwards(world):
    with pytest.raises(ws.InvalidArguments, match="at least 0"):
        world.advance(-1)
    with ws.World.memory(module()) as real, pytest.raises(ws.UsageError, match="ManualClock"):
        real.advance(1)
