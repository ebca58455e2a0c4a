"""`world.log`: the commit log in JSON form."""

import json
import math

import pytest

import worldstore as ws
from tests.storage.bank import BANK, Account, Receipt, bank, killed, pay, pay_and_die


class Noted(ws.Event):
    who: ws.Entity


@ws.reducer(public=True)
def note(tx, who: ws.Entity, weight: float = math.nan, seal: bytes = b"\xff") -> None:
    tx.table(Receipt).insert(Receipt(note=str(tx.random.randrange(1))))
    tx.remove(who, Account)
    tx.emit(Noted(who), tags=["ledger"])


@ws.reducer(history=False)
def log_in(tx, password: str) -> None:
    pay(tx)


MODULE = bank(Noted, note, log_in)


def test_an_entry_says_who_did_what(tmp_path):
    with killed(tmp_path, module=MODULE, clock=ws.ManualClock()) as world:
        world.as_caller("ab" * 32).call(note, who=2)
        (entry,) = json.loads(json.dumps(world.log(after=1), allow_nan=False))["transactions"]
    assert len(entry.pop("seed")) == 32
    assert entry == {
        "tx": 2,
        "time": "2000-01-01T00:00:00Z",
        "caller": "ab" * 32,
        "reducer": "note",
        "arguments": {"who": "2", "weight": "NaN", "seal": "/w=="},
        "code_hash": MODULE.code_hash.hex(),
        "changed": {"receipt": 1, "account": 1},
        "changes": [
            {"table": "receipt", "key": 1, "row": {"id": 1, "note": "0"}},
            {"table": "account", "key": "2", "row": None},
        ],
        "events": [{"kind": "noted", "tags": ["ledger"], "payload": {"who": "2"}}],
    }


def test_arguments_without_history_never_reach_the_disk(tmp_path):
    with killed(tmp_path, module=MODULE) as world:
        world.call(log_in, password="swordfish")
        world.call_many([(log_in, {"password": "swordfish"})], atomic=True)
        logged = [entry["arguments"] for entry in world.log(after=1)["transactions"]]
    assert logged == [None, {"calls": [{"reducer": "log_in", "args": None}]}]
    assert not any(b"swordfish" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_bulk_changes_are_counted_and_the_list_is_bounded(tmp_path):
    with killed(tmp_path) as world:
        with world.transaction() as tx:
            tx.spawn_many(None, 500, Account())
            for _ in range(150):
                tx.table(Receipt).insert(Receipt())
        (entry,) = world.log(limit=1)["transactions"]
    assert (entry["changed"], len(entry["changes"])) == ({"account": 500, "receipt": 150}, 100)


def test_pages_cross_groups_and_segments(tmp_path):
    pay_and_die(tmp_path, 2)
    with killed(tmp_path, module=bank(segment_bytes=1)) as world:
        for _ in range(2):
            world.call_many([(pay, {})] * 3)
        for after in [None, *range(11), 10**30]:
            for limit in (1, 4, 20):
                numbers = [entry["tx"] for entry in world.log(after=after, limit=limit)["transactions"]]
                assert numbers == ([*range(1, 10)][-limit:] if after is None else [*range(1, 10)][after:][:limit])


@pytest.mark.parametrize("arguments", [{"after": -1}, {"after": "1"}, {"limit": 0}, {"limit": True}, {"limit": 10**9}])
def test_bad_paging_is_refused(tmp_path, arguments):
    with killed(tmp_path) as world, pytest.raises(ws.InvalidArguments, match=next(iter(arguments))):
        world.log(**arguments)


def test_a_world_in_memory_has_no_log():
    with ws.World.memory(BANK) as world, pytest.raises(ws.UsageError, match="keeps no log"):
        world.log()
