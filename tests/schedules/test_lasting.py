"""Schedules through restarts, crashes, restores and changes of code."""

from enum import Enum
from typing import Annotated

import pytest

import worldstore as ws
from tests.migrate.saves import Save, component, record, was
from tests.schedules.clockwork import Run, crashed, module, note, rows, runs, schedule
from worldstore.world.gateway import Gateway


def test_an_interval_runs_once_a_period_across_restarts_crashes_and_reloads(tmp_path, clock):
    data = tmp_path / "data"
    for _ in range(2):
        with ws.World.open(module(), data, clock=clock) as world:
            schedule(world, note, every=1, key="tick")
            world.reload()
            world.advance(1.5)
    with ws.World.open(module(), data, clock=clock) as world:
        schedule(world, note, after=0.5)
        world.advance(1)
        copy = crashed(data)
    with ws.World.open(module(), copy, clock=clock) as world:
        world.advance(1)
        assert runs(world) == [1000, 2000, 3000, 3500, 4000, 5000]


def test_opening_a_world_runs_nothing(tmp_path, clock):
    with ws.World.open(module(), tmp_path, clock=clock) as world:
        schedule(world, note, after=0)
    clock.advance(5)
    with ws.World.open(module(), tmp_path, clock=clock) as world:
        assert (runs(world), world.run_schedules(), runs(world)) == ([], 1, [5000])


def test_a_restore_brings_back_the_schedules_of_its_time(tmp_path, clock):
    with ws.World.open(module(), tmp_path, clock=clock) as world:
        schedule(world, note, {"label": "old"}, after=1)
        world.snapshots.create("then")
        schedule(world, note, {"label": "new"}, every=0.4)
        world.advance(2)
        world.restore("then")
        world.advance(2)
        assert runs(world, "label") == ["old"]
        assert schedule(world, note, after=1) == 3


def test_an_idle_tick_commits_seldom_and_loses_no_time(tmp_path, clock):
    seen = []

    @ws.reducer
    def tick(tx: ws.Transaction) -> None:
        seen.append(tx.dt)
        if len(seen) == 30:
            note(tx)

    with ws.World.open(module(tick), tmp_path, clock=clock) as world:
        schedule(world, tick, every=0.025)
        before = world.tx
        for _ in range(240):
            clock.advance(0.025)
            assert world.run_schedules() == 1
        assert world.tx == before + 2  # the run that wrote, and one five seconds later
    with ws.World.open(module(tick), tmp_path, clock=clock) as world:
        assert world.advance(0.025) == 1
        assert (seen, runs(world)) == ([0.025] * 241, [750])


def test_an_idle_run_of_a_long_interval_is_not_repeated_after_a_crash(tmp_path, clock):
    @ws.reducer
    def nothing(tx: ws.Transaction) -> None:
        pass

    with ws.World.open(module(nothing), tmp_path / "data", clock=clock) as world:
        schedule(world, nothing, every=2)
        clock.advance(2)
        assert world.run_schedules() == 1
        copy = crashed(tmp_path / "data")
    with ws.World.open(module(nothing), copy, clock=clock) as world:
        assert world.run_schedules() == 0


def test_arguments_follow_renames_and_gain_defaults(tmp_path, clock):
    old, new = record("Loot", gold=ws.u64), record("Loot", coins=was(ws.u64, "gold"), gems=(int, 7))

    @ws.reducer(name="drop")
    def before(tx: ws.Transaction, who: str, loot: list[old]) -> None:
        raise AssertionError

    @ws.reducer(name="drop")
    def after(tx: ws.Transaction, taker: Annotated[str, ws.RenamedFrom("who")], loot: list[new], n: int = 3) -> None:
        note(tx, f"{taker} {loot[0].coins} {loot[0].gems} {n}")

    with ws.World.open(module(before), tmp_path, clock=clock) as world:
        schedule(world, before, {"who": "ann", "loot": [old(2**64 - 1)]}, after=1)
    with ws.World.open(module(after), tmp_path, clock=clock) as world:
        assert rows(world, "json_keys(arguments)") == [(["taker", "loot"],)]
        world.advance(1)
        assert runs(world, "label") == [f"ann {2**64 - 1} 7 3"]


def test_a_schedule_that_does_not_fit_is_held_until_it_does(tmp_path, clock):
    @ws.reducer(name="job")
    def fitting(tx: ws.Transaction, n: int) -> None:
        note(tx, str(n))

    @ws.reducer(name="job")
    def unfit(tx: ws.Transaction, n: str) -> None:
        raise AssertionError

    with ws.World.open(module(fitting), tmp_path, clock=clock) as world:
        schedule(world, fitting, {"n": 5}, after=1)
    for code, reason in (((), "no reducer 'job'"), ((unfit,), "the argument n")):
        with ws.World.open(module(*code), tmp_path, clock=clock) as world:
            assert world.advance(5) == 0
            assert "Schedules of job" in world.warnings[0]
            assert rows(world, f"held, contains(error, $${reason}$$)") == [(True, True)]
    with ws.World.open(module(fitting), tmp_path, clock=clock) as world:
        assert (world.warnings, world.run_schedules(), runs(world, "label")) == ([], 1, ["5"])


def test_a_code_reload_holds_and_releases_schedules(tmp_path, clock):
    source = "import worldstore as ws\n@ws.reducer\ndef {}(tx: ws.Transaction) -> None:\n    tx.spawn()\n"
    for folder in ("schema", "reducers"):
        (tmp_path / folder).mkdir()
    (file := tmp_path / "reducers" / "jobs.py").write_text(source.format("grow"))
    with ws.World.open(tmp_path, clock=clock) as world:
        schedule(world, "grow", every=1)
        for name, warnings, count in (("shrink", 1, 0), ("grow", 0, 2)):
            file.write_text(source.format(name))
            world._runtime.reload(code=True)
            assert (len(world.warnings), world.advance(1)) == (warnings, count)
        assert Gateway(world).counters()["entities"] == 2


def test_arguments_without_history_stay_out_of_the_archive(tmp_path, clock):
    @ws.reducer(history=False)
    def whisper(tx: ws.Transaction, text: str) -> None:
        note(tx, str(len(text)))

    with ws.World.open(module(whisper), tmp_path, clock=clock) as world:
        schedule(world, whisper, {"text": "secret"}, after=1)
        moment = world.tx
        assert rows(world, "arguments") == [(None,)]
        world.advance(1)
        assert runs(world, "label") == ["6"]
        world.compact()
        world.restore(to=moment)
        assert world.advance(1) == 0
        assert rows(world, "held, contains(error, 'history=False')") == [(True, True)]


def test_two_parameters_cannot_have_one_former_name():
    @ws.reducer
    def twice(tx: ws.Transaction, a: was(int, "old"), b: was(int, "old")) -> None:
        pass

    with pytest.raises(ws.InvalidWorld, match="also marked as renamed"):
        module(twice)


@pytest.mark.parametrize("history", [True, False])
def test_arguments_stay_readable_through_a_migration(tmp_path, clock, history):
    save, few, many = Save(tmp_path), Enum("Ore", "tin"), Enum("Ore", "gold tin")
    old, new = component("Vein", left=(ws.u32, 1)), component("Vein", size=(was(ws.u64, "left"), 1))

    @ws.reducer(name="mine", history=history)
    def before(tx: ws.Transaction, vein: ws.Entity, count: ws.u32, ore: few, share: ws.i32) -> None:
        raise AssertionError

    @ws.reducer(name="mine", history=history)
    def after(tx: ws.Transaction, vein: ws.Entity | None, count: ws.u64, ore: many, share: float) -> None:
        note(tx, f"{tx.get(vein, new).size} {count} {ore.name} {share}")

    with ws.World.open(save.module(Run, old, before), save.data, clock=clock) as world:
        with world.transaction() as tx:
            tx.schedule(before, {"vein": tx.spawn(old()), "count": 2, "ore": few.tin, "share": 3}, after=1)
        world.snapshots.create("then")
    save.write("0001_richer", 'm.sql("update vein set size = 9")')
    with ws.World.open(save.module(Run, new, after), save.data, clock=clock) as world:
        assert (world.advance(1), runs(world, "label")) == (1, ["9 2 tin 3.0"])
        world.restore("then")
        assert (world.advance(1), runs(world, "label")) == (1, ["9 2 tin 3.0"])


@pytest.mark.parametrize("kind", [str, int])
def test_pending_arguments_turn_private_with_their_reducer_and_no_error_quotes_them(tmp_path, clock, kind):
    @ws.reducer(name="whisper", history=False)
    def private(tx: ws.Transaction, label: kind) -> None:
        pass

    @ws.reducer(name="whisper")
    def public(tx: ws.Transaction, label: str = "") -> None:
        pass

    with ws.World.open(module(public), tmp_path, clock=clock) as world:
        schedule(world, public, {"label": "secret"}, every=1)
    with ws.World.open(module(private), tmp_path, clock=clock) as world:
        assert rows(world, "held") == [(kind is int,)]
        assert "secret" not in str(rows(world, "*"))
    with ws.World.open(module(public), tmp_path, clock=clock) as world:
        assert rows(world, "held, arguments") == [(False, '{"label":"secret"}')]


def test_the_size_limit_stops_neither_the_note_of_a_failure_nor_the_start(tmp_path, clock):
    @ws.reducer
    def broken(tx: ws.Transaction, text: str = "") -> None:
        raise ValueError

    limits = {"transaction_bytes": 4096}
    with ws.World.open(module(broken, limits=limits), tmp_path, clock=clock) as world:
        schedule(world, broken, {"text": '"' * 1500}, after=1)
        schedule(world, note, after=2)
        assert (world.advance(2), runs(world)) == (2, [2000])
        for _ in range(2):
            schedule(world, broken, {"text": "." * 3000}, after=1)
    with ws.World.open(module(limits=limits), tmp_path, clock=clock) as world:
        assert rows(world, "held") == [(True,), (True,)]
