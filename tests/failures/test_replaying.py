import errno
import io
import os
import pdb
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import worldstore as ws
from tests.failures import casino
from tests.failures.casino import ALICE, START, Chips, Diary, Spot, crash, rows
from worldstore.storage.files import Files
from worldstore.world.gateway import Gateway
from worldstore.world.replaying import replay_from


def failed_bet(world, *parts):
    with world.transaction() as tx:
        pile = tx.spawn(Chips(5), *parts)
    return pile, crash(world.as_caller(ALICE).call, "bet", pile=pile)


def test_it_sees_the_same_state_time_caller_and_seed_and_changes_nothing(world, broken, tmp_path):
    pile, error = failed_bet(world)
    world.advance(60)
    with world.transaction() as tx:
        tx.despawn(pile)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    beside = replay_from(casino.module(), tmp_path / "data", error.failure_id, None, pdb=False)
    for replay in (beside, world.replay(error.failure_id)):
        assert (replay.error.message, replay.exact, replay.code_changed) == (error.message, True, False)
    broken[0] = False
    mended = world.replay(error.failure_id)
    assert (mended.error, mended.changed) == (None, {"chips": 1})
    assert f", 5, {mended.result}, " in error.message
    change = {"table": "chips", "key": str(pile), "before": {"count": 5}, "after": {"count": 5 + mended.result}}
    assert mended.changes == [change]
    assert [event["payload"] for event in mended.events] == [{"amount": mended.result}]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    assert rows(world)[0]["count"] == 1


@pytest.mark.parametrize("ratio", [0.1, float("nan"), float("-inf")])
def test_arguments_come_back_as_they_were(world, ratio):
    error = crash(world.call, "odd", big=-(2**63), ratio=ratio, blob=b"\xff\0", when=START, piles=[2**63 + 1])
    assert world.replay(error.failure_id).error.message == error.message


def scheduled(world, broken):
    with world.transaction() as tx:
        tx.schedule("pay", {"result": 3}, every=2.5)
    world.advance(3)


def task(world, broken):
    with world.transaction() as tx:
        tx.enqueue("appraise", then="pay")
    world.run_tasks()


def connect(world, broken):
    assert crash(world.connect(ALICE).__enter__).failure_id


def disconnect(world, broken):
    broken[0] = False
    with world.connect(ALICE):
        broken[0] = True


def batch(world, broken):
    error = crash(world.call_many, [("buy", {"count": 1}), ("pay", {"result": 2})], atomic=True)
    assert (error.index, world.replay(error.failure_id).error.index) == (1, 1)


@pytest.mark.parametrize(
    ("cause", "kind", "reducer", "spawned"),
    [
        (scheduled, "schedule", "pay", [3]),
        (task, "task", "pay", [7]),
        (connect, "connect", "on_connect", []),
        (disconnect, "disconnect", "on_disconnect", []),
        (batch, "batch", "pay", [1, 2]),
    ],
)
def test_every_kind_of_run_replays(world, broken, cause, kind, reducer, spawned):
    cause(world, broken)
    world.advance(1)
    (row,) = rows(world)
    assert (row["kind"], row["reducer"], row["dt"]) == (kind, reducer, 2.5 if kind == "schedule" else None)
    again = world.replay(row["id"])
    assert (again.error.message, again.exact) == (row["message"], True)
    broken[0] = False
    mended = world.replay(row["id"])
    assert (mended.error, [change["after"]["count"] for change in mended.changes]) == (None, spawned)


def test_an_archive_policy_replays(tmp_path):
    @ws.archive_policy
    def tidy(tx: ws.Transaction, excess_bytes: int) -> None:
        casino.slip(tx, excess_bytes)

    with ws.World.open(casino.module(tidy, limits={"memory_bytes": 1}), tmp_path) as world:
        world.call("misbehave", how="")
        (row,) = rows(world)
        assert (row["kind"], world.replay(row["id"]).error.message) == ("archive_policy", row["message"])


def test_a_message_replays_in_the_region_that_ran_it(tmp_path, broken):
    module = casino.module(regions=[{"id": 0}, {"id": 1, "areas": [{"space": 2}]}])
    with ws.Regions.open(module, tmp_path) as regions:
        with regions[0].transaction() as tx:
            tx.send(1, "pay", {"result": 4})
        regions.deliver()
        (row,) = rows(regions[1])
    broken[0] = False
    (folder,) = tmp_path.rglob("failures")
    replay = replay_from(module, folder.parent, row["id"], None, pdb=False)
    assert (row["kind"], list(replay.caveats), int(replay.changes[0]["key"]) >> 56) == ("message", ["other_outcome"], 1)


def test_a_service_replays_with_its_role(tmp_path):
    @ws.reducer(allow="npc")
    def muse(tx: ws.Transaction) -> None:
        casino.slip(tx, tx._work.caller.role)

    with ws.World.open(casino.module(muse), tmp_path) as world:
        error = crash(world.as_role("npc").call, muse)
        assert (rows(world)[0]["role"], world.replay(error.failure_id).error.message) == ("npc", error.message)


def test_changes_to_whole_columns_are_shown(tmp_path, broken):
    @ws.reducer
    def double(tx: ws.Transaction) -> None:
        tx.columns(Chips)[1].count[:] *= 2
        casino.slip(tx)

    with ws.World.memory(casino.module(double)) as world:
        with world.transaction() as tx:
            first = tx.spawn_many(None, 500, Chips(2))[0]
        id = crash(world.call, double).failure_id
        broken[0] = False
        replay = world.replay(id)
        assert (list(replay.caveats), replay.changed, len(replay.changes)) == (["other_outcome"], {"chips": 500}, 100)
        assert (replay.changes[0]["before"], replay.changes[0]["after"]) == ({"count": 2}, {"count": 4})
        assert world.get(first, Chips).count == 2
        world.call(double)
        assert list(world.replay(id).caveats) == ["no_history"]


def test_unlogged_updates_are_owned_up_to_unless_a_checkpoint_has_them(world):
    id = failed_bet(world, Spot(1.0))[1].failure_id
    assert list(world.replay(id).caveats) == ["unlogged_updates"]
    world.checkpoint()
    assert world.replay(id).exact


@pytest.mark.parametrize(("history", "caveat"), [({}, "without_history"), ({"keep_bytes": 0}, "base_expired")])
def test_what_compaction_has_taken_is_owned_up_to(tmp_path, history, caveat):
    with ws.World.open(casino.module(history=history), tmp_path) as world:
        id = failed_bet(world, Diary("dear"))[1].failure_id
        for _ in range(2):
            world.call("buy", count=1)
            world.compact()
        assert caveat in world.replay(id).caveats
        assert caveat in replay_from(casino.module(history=history), tmp_path, id, None, pdb=False).caveats


def test_a_migration_is_owned_up_to(world, tmp_path):
    class Hat(ws.Component):
        size: int = 1

    error = failed_bet(world)[1]
    world.close()
    for _ in ("before the world has migrated", "and after"):
        replay = replay_from(casino.module(Hat), tmp_path / "data", error.failure_id, None, pdb=False)
        assert ("migrated" in replay.caveats, replay.error.message) == (True, error.message)
        ws.World.open(casino.module(Hat), tmp_path / "data").close()


def test_a_base_that_never_became_durable_is_owned_up_to(tmp_path, clock, monkeypatch):
    def fail_once(self, handle, data):
        monkeypatch.undo()
        raise OSError(errno.EIO, "Input/output error")

    with ws.World.open(casino.module(), tmp_path, clock=clock) as world:
        durable, gateway = world.tx, Gateway(world)
        world.advance(1)
        gateway.call(world._caller, "buy", {"count": 1})
        monkeypatch.setattr(Files, "write", fail_once)
        id = crash(gateway.call, world._caller, "pay", {"result": 1}).failure_id
    with ws.World.open(casino.module(), tmp_path, clock=clock) as world:
        world.advance(1)
        world.call("buy", count=2)  # which takes the number
        replay = world.replay(id)
        assert (list(replay.caveats), replay.base_tx) == (["base_lost"], durable)


def test_the_debugger_opens_where_it_raised_with_a_working_transaction(world, monkeypatch, capsys):
    pile, error = failed_bet(world)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"p 'had', seen[0], tx.exists({pile})\nq\n"))
    assert world.replay(error.failure_id, pdb=True).error.message == error.message
    assert "('had', 5, True)" in capsys.readouterr().out


@pytest.mark.parametrize("id", ["", "../manifest", "0" * 12, None])
def test_an_unknown_id_is_refused(world, tmp_path, id):
    with pytest.raises(ws.NotFound, match="There is no failure"):
        world.replay(id)
    with pytest.raises(ws.NotFound, match="There is no failure"):
        replay_from(casino.module(), tmp_path / "data", id, None, pdb=False)


@pytest.mark.parametrize("stored", [True, False])
def test_a_reducer_that_reaches_for_the_world_itself_cannot_change_it(tmp_path, stored):
    @ws.reducer
    def reach(tx: ws.Transaction) -> None:
        world.call("buy", count=1)

    module = casino.module(reach)
    with ws.World.open(module, tmp_path) if stored else ws.World.memory(module) as world:
        with pytest.raises(ws.UsageError) as raised:
            world.call(reach)
        replay = world.replay(raised.value.failure_id)
        assert (replay.error.code, replay.exact) == ("nested_transaction", True)
        assert world.sql("from chips").num_rows == 0


def test_the_world_goes_on_while_the_debugger_is_open(world, monkeypatch):
    id, bought = failed_bet(world)[1].failure_id, []
    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr(
            pdb, "post_mortem", lambda _: bought.append(pool.submit(world.call, "buy", count=9).result(20))
        )
        assert world.replay(id, pdb=True).exact
    assert world.get(bought[0], Chips).count == 9


@pytest.mark.parametrize("read", [os.getenv, os.environ.get, os.environ.__contains__])
def test_reading_the_environment_is_owned_up_to(monkeypatch, read):
    @ws.reducer
    def branch(tx: ws.Transaction) -> None:
        if read("CASINO_LICENCE"):
            casino.slip(tx)

    monkeypatch.setenv("CASINO_LICENCE", "secret")
    plain = type(os.environ)
    with ws.World.memory(casino.module(branch)) as world:
        id = crash(world.call, branch).failure_id
        assert world.replay(id).caveats["environment"].endswith(": CASINO_LICENCE (set here).")
        monkeypatch.delenv("CASINO_LICENCE")
        replay = world.replay(id)
        assert replay.error is None and replay.caveats["environment"].endswith(": CASINO_LICENCE (not set here).")
    assert type(os.environ) is plain


@pytest.mark.parametrize("how", ["value", "result", "loop"])
def test_the_same_code_that_ends_another_way_is_not_exact(how, broken):
    with ws.World.memory(casino.module(limits={"reducer_seconds": 0.1 if how == "loop" else 60})) as world:
        with pytest.raises(ws.Error) as raised:
            world.call("misbehave", how=how)
        assert world.replay(raised.value.failure_id).exact
        id = crash(world.call, "pay", result=1).failure_id
        broken[0] = False
        assert list(world.replay(id).caveats) == ["other_outcome"]
