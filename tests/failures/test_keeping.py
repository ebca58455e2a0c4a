import errno
import json
import logging

import pytest

import worldstore as ws
from tests.failures import casino
from tests.failures.casino import ALICE, START, crash, rows
from worldstore.storage.files import Files


def test_a_crash_is_kept_with_all_that_it_saw_and_takes_no_transaction(world, clock):
    pile, tx = world.call("buy", count=5), world.tx
    world.advance(3)
    error = crash(world.as_caller(ALICE).call, "bet", pile=pile)
    (row,) = rows(world)
    assert (row["id"], row["kind"], row["reducer"], row["caller"]) == (error.failure_id, "call", "bet", ALICE)
    assert (row["base_tx"], row["time"], row["count"], world.tx) == (tx, clock(), 1, tx)
    assert json.loads(row["arguments"]) == {"pile": pile, "note": ""}
    assert (len(row["seed"]), row["code_hash"]) == (32, world.log(limit=1)["transactions"][0]["code_hash"])
    assert "in slip" in row["traceback"]
    assert json.loads(row["log"])[0]["message"] == "Rolled"
    for other in (world.as_caller(ALICE), world.as_role("analytics")):
        with pytest.raises(ws.NotFound):
            other.sql("from failures")


def test_repeats_are_counted_and_write_little(world, tmp_path, monkeypatch):
    pile, renames, rename = world.call("buy", count=5), [], Files.rename
    monkeypatch.setattr(Files, "rename", lambda *arguments: renames.append(rename(*arguments)))
    errors = world.call_many([("bet", {"pile": pile, "note": str(n)}) for n in range(300)])
    assert {error.failure_id for error in errors} == {rows(world)[0]["id"]}
    assert [(row["count"], json.loads(row["arguments"])["note"]) for row in rows(world)] == [(300, "0")]
    assert len(renames) == 1
    world.close()
    with ws.World.open(casino.module(), tmp_path / "data") as again:
        assert rows(again)[0]["count"] == 300


def test_each_way_to_crash_is_a_failure_and_a_refusal_is_none(tmp_path):
    with ws.World.open(casino.module(limits={"reducer_seconds": 0.05}), tmp_path) as world:
        errors = world.call_many([("misbehave", {"how": how}) for how in ("refuse", "value", "result", "loop", "loop")])
        assert [error.failure_id is None for error in errors] == [True, *[False] * 4]
        found = [(row["code"], row["count"]) for row in rows(world)]
        assert found == [("invalid_value", 1), ("invalid_result", 1), ("reducer_timeout", 2)]
        assert [world.replay(row["id"]).error.code for row in rows(world)] == [code for code, _ in found]


def test_the_least_recent_goes_from_the_table_and_the_disk(tmp_path):
    with ws.World.open(casino.module(limits={"failures": 2}), tmp_path) as world:
        ids = [crash(world.call, "misbehave", how=how).failure_id for how in ("value", "result", "value")]
        ids.append(crash(world.call, "pay", result=1).failure_id)
        assert [row["id"] for row in rows(world)] == ids[2:]
        assert {path.name for path in (tmp_path / "failures").iterdir()} == set(ids[2:])


def test_private_arguments_are_kept_nowhere(world, tmp_path):
    secret = "".join(["hunter", "2"])
    alone = crash(world.call, "whisper", text=secret)
    crash(world.call_many, [("buy", {"count": 1}), ("whisper", {"text": secret})], atomic=True)
    assert [(row["arguments"], row["message"]) for row in rows(world)] == [(None, "whisper raised KeyError.")] * 2
    assert [path for path in tmp_path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()] == []
    with pytest.raises(ws.InvalidArguments, match="history=False"):
        world.replay(alone.failure_id)
    assert list(world.replay(alone.failure_id, arguments={"text": "x"}).caveats) == ["other_arguments"]


def test_a_scheduled_crash_does_not_quote_private_arguments(world, caplog):
    with world.transaction() as tx:
        tx.schedule("whisper", {"text": "hunter2"}, every=5)
    world.advance(5)
    assert f"This is failure {rows(world)[0]['id']}" in caplog.text
    assert "hunter2" not in caplog.text + str(rows(world)) + str(world.sql("from schedules").to_pylist())


def test_a_huge_call_leaves_a_small_file_and_gives_way_to_one_that_replays(world, tmp_path):
    pile = world.call("buy", count=5)
    id = crash(world.call, "bet", pile=pile, note="x" * 1_000_000).failure_id
    assert (tmp_path / "data/failures" / id).stat().st_size < 10_000
    with pytest.raises(ws.InvalidArguments, match="too large"):
        world.replay(id)
    crash(world.call, "bet", pile=pile, note="x")
    assert (world.replay(id).exact, rows(world)[0]["count"]) == (True, 2)


def test_failures_outlast_a_restore_and_still_replay(world):
    world.snapshots.create("empty")
    error = crash(world.call, "bet", pile=world.call("buy", count=5))
    world.restore("empty")
    assert world.replay(error.failure_id).error.message == error.message


def test_a_full_disk_or_a_damaged_file_costs_only_the_failure(world, tmp_path, monkeypatch, caplog):
    def full(self, source, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    damaged = crash(world.call, "pay", result=1).failure_id
    with monkeypatch.context() as patch:
        patch.setattr(Files, "rename", full)
        unsaved = crash(world.call, "misbehave", how="value").failure_id
    assert f"Failure {unsaved} could not be saved" in caplog.text
    world.call("buy", count=1)
    world.close()
    path = tmp_path / "data/failures" / damaged
    path.write_bytes(path.read_bytes().replace(b"pay", b"paz"))
    with ws.World.open(casino.module(), tmp_path / "data") as again:
        assert damaged not in [row["id"] for row in rows(again)]
        assert [problem.startswith(str(path)) for problem in again.verify()] == [True]
    assert f"Failure {damaged} cannot be read" in caplog.text


def test_a_line_is_logged_with_its_transaction_or_with_none(world, broken, caplog):
    caplog.set_level(logging.INFO, "worldstore.reducers")
    pile = world.call("buy", count=5)
    crash(world.call, "bet", pile=pile)
    broken[0] = False
    roll = world.as_caller(ALICE).call("bet", pile=pile)
    failed, done = (record.context for record in caplog.records)
    assert failed["tx"] is None
    assert done == {"message": "Rolled", "reducer": "bet", "caller": ALICE, "tx": world.tx, "fields": {"roll": roll}}


def test_lines_have_limits(world, caplog):
    with world.transaction() as tx:
        tx.log("a\nb\ud800" + "x" * 5000, level="error", big=2**70, nan=float("nan"), when=START)
        for number in range(150):
            tx.log(number, level="warning")
        with pytest.raises(ws.UsageError, match="Did you mean 'warning'"):
            tx.log("x", level="warn")
    first, *_, last = caplog.messages
    assert first.startswith(r"world.transaction: a\nb\ud800x")
    assert first.endswith(f'big="{2**70}" nan="nan" when="{START}"')
    assert (len(first) < 1200, len(caplog.messages)) == (True, 101)
    assert "51 more lines were dropped" in last


def test_an_exception_that_cannot_be_printed_is_a_failure_too():
    class Mute(Exception):
        def __str__(self):
            return self.missing

    @ws.reducer
    def mumble(tx: ws.Transaction) -> None:
        raise Mute

    with ws.World.memory(casino.module(mumble)) as world:
        error = crash(world.call, mumble)
        assert [(row["id"], row["message"]) for row in rows(world)] == [(error.failure_id, "mumble raised Mute.")]


@pytest.mark.parametrize("when", [{"after": 1}, {"every": 1}])
def test_a_refused_schedule_quotes_no_private_argument(tmp_path, clock, caplog, when):
    class Password(ws.Table, primary_key="text", history=False):
        text: str

    @ws.reducer(history=False)
    def keep(tx: ws.Transaction, text: str) -> None:
        tx.table(Password).insert(Password(text))

    with ws.World.open(casino.module(Password, keep), tmp_path, clock=clock) as world:
        world.call(keep, text="hunter2")
        with world.transaction() as tx:
            tx.schedule(keep, {"text": "hunter2"}, **when)
        world.advance(1)
        told = str([world.events(), world.sql("from schedules").to_pylist()])
    for text in (told, caplog.text):
        assert "keep was refused" in text and "hunter2" not in text
