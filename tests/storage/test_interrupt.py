"""Ctrl-C arrives during a commit. A program that calls in a loop spends most of its time there."""

import itertools

import pytest

import worldstore as ws
from tests.storage.bank import bank, killed, open_world, pay, payments
from tests.storage.disks import Disk, Fault
from worldstore.engine.engine import Engine
from worldstore.storage.state import State


@pytest.mark.parametrize("segment_bytes", [1, 1 << 20])
def test_an_interrupted_write_is_finished_by_the_next_one(tmp_path, segment_bytes):
    disk = Disk()
    with killed(tmp_path, disk, bank(segment_bytes=segment_bytes)) as world:
        for number in itertools.count():
            disk.before = fault = Fault(number, error=KeyboardInterrupt)
            try:
                world.call(pay)
            except KeyboardInterrupt:
                assert world.call(pay) == 2 * number + 2
            if not fault.struck:
                break
    assert number >= 5
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings) == (2 * number + 1, [])


@pytest.mark.parametrize("number", [1, 2, 4])
def test_closing_after_an_interrupt_is_a_clean_stop(tmp_path, number):
    class Drift(ws.Component, durability="checkpoint"):
        x: float = 0.0

    disk, module = Disk(), bank(Drift)
    with pytest.raises(KeyboardInterrupt), open_world(tmp_path, disk, module) as world:
        with world.transaction() as tx:
            tx.set(1, Drift())
        with world.transaction() as tx:
            tx.set(1, Drift(5.0))
        disk.before = Fault(number, error=KeyboardInterrupt)
        world.call(pay)
    with killed(tmp_path, module=module) as world:
        assert (world.get(1, Drift), payments(world), world.warnings) == (Drift(5.0), 1, [])


def test_an_interrupt_in_the_middle_of_applying_shows_no_half_of_the_call(tmp_path, monkeypatch):
    def apply_half(state, commit):
        table, key, cells = commit.rows[0]
        state.stored[table].put(key, cells)
        raise KeyboardInterrupt

    with open_world(tmp_path) as world:
        world.call(pay)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(State, "apply", apply_half)
            world.call(pay)
        assert payments(world) == 1
        with pytest.raises(ws.StorageFailed, match="KeyboardInterrupt"):
            world.call(pay)
    with killed(tmp_path) as world:
        assert payments(world) == 1


def test_an_interrupt_during_a_rollback_does_not_undo_the_rollback(tmp_path, monkeypatch):
    def interrupted(engine, work):
        raise KeyboardInterrupt

    with killed(tmp_path) as world:
        for read_first in (False, True):
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), world.transaction() as tx:
                patch.setattr(Engine, "_end", interrupted)
                pay(tx)
                raise ws.Rejected("no")
            assert (payments(world) if read_first else world.call(pay)) == 1
