"""Compares an open world with the oracle."""

import shutil

import worldstore as ws
from tests.simulator.market import observe
from tests.simulator.violation import expect, expect_equal
from worldstore.declare.values import from_micros


def check_present(world, oracle, tx):
    """The state is exactly that of `tx`, down to the next ids, and so is the feed."""
    expect_equal(observe(world, oracle.version), oracle.state_at(tx), f"The state at transaction {tx}")
    expect_equal(from_micros(world._engine.state.time), oracle.entries[tx - 1].time, f"The time of transaction {tx}")
    check_events(_feed(world), oracle, tx, "The feed")


def _feed(world):
    events, page = [], {"next": 0, "more": True}
    while page["more"]:
        page = world.events(after=page["next"], limit=50)
        events += [(event["sequence"], event["tx"], event["payload"]) for event in page["events"]]
    return events


def check_events(found, oracle, tx, holder):
    """Each is there once and in order, unless it was old enough to expire."""
    there = {sequence for sequence, _, _ in found}
    wanted = [event for event in oracle.events(tx) if event[0] in there or oracle.promises_events_of(event[1])]
    expect_equal(found, wanted, f"{holder}'s list of events")


def check_snapshot_list(world, oracle):
    """One that was not acknowledged may be there, but only whole."""
    found = {snapshot.name: snapshot.tx for snapshot in world.snapshots.list()}
    expect_equal({name: found.get(name) for name in oracle.snapshots}, oracle.snapshots, "The list of snapshots")
    expect(not oracle.deleted_snapshots & found.keys(), "A deleted snapshot is back.")
    expect(all(tx and tx <= oracle.tx for tx in found.values()), f"A snapshot is of no transaction: {found}")


def check_moment(world, oracle, random):
    moment, tx = oracle.draw_moment(random, 1)
    try:
        with world.as_of(moment) as past:
            expect_equal(observe(past, oracle.version), oracle.state_at(tx), f"The past state at transaction {tx}")
            expect_equal(past.time, oracle.entries[tx - 1].time, f"The time of transaction {tx}")
    except ws.NotFound as error:
        expect(tx < min(oracle.oldest_promised, oracle.tx), f"Transaction {tx} must be kept: {error}")


def check_verified(world):
    expect_equal(world.verify(), [], "What verify() finds")


def check_shipment(open_world, scratch, source, oracle):
    """A new world, in another place, is restored from what was shipped and nothing else."""
    world = open_world(scratch)
    try:
        tx = world.restore_shipped(source).source_tx
        expect(oracle.shipped_tx <= tx <= oracle.tx, f"{oracle.shipped_tx} was shipped, and it restores to {tx}.")
        expect_equal(observe(world, oracle.version), oracle.state_at(tx), f"The shipped state at transaction {tx}")
        check_events(_feed(world), oracle, tx, "The shipment")
    finally:
        world.close()
        shutil.rmtree(scratch)
