"""More worlds in the fixtures from version 3 on: one with tasks, tokens and a failure, and one of two regions."""

from traceback import StackSummary
from unittest import mock

import pytest

import worldstore as ws
from tests.formats.annex import FRIEND, Purse
from tests.formats.museum import OPENING, Position

LENT, TURNED_BACK, IN_TRANSIT = 1, 2, 3


@ws.task(retries=0)
async def appraise(ctx, piece: ws.Entity, gold: int) -> int:
    if gold == 4 and ctx.attempt == 1 and not (await ctx.sql("from purse where gold > 0")):
        raise OSError("closed")
    return gold


@ws.task(history=False)
async def haggle(ctx, piece: ws.Entity, gold: int) -> int:
    return gold


@ws.reducer
def earn(tx, piece: ws.Entity, result: int) -> None:
    tx.patch(piece, Purse, gold=tx.get(piece, Purse).gold + result)


@ws.reducer
def share(tx, among: int) -> int:
    return 12 // among


@ws.on_arrive
def refuse_the_second(tx, entity, source):
    if entity == TURNED_BACK:
        raise ws.Rejected("no_room")


def module(**settings):
    return ws.Module(Position, Purse, appraise, haggle, earn, share, refuse_the_second, **settings)


def open_office(folder):
    return ws.World.open(module(), folder / "office", clock=ws.ManualClock(OPENING))


def open_wings(folder):
    wings = [{"id": 0}, {"id": 1, "areas": [{"space": 1}]}]
    return ws.Regions.open(module(regions=wings), folder / "wings", clock=ws.ManualClock(OPENING))


def _without_paths():
    return mock.patch.object(StackSummary, "format_frame_summary", lambda self, frame, **_: f"  in {frame.name}\n")


def fill(folder):
    with open_office(folder) as world:
        with world.transaction() as tx:
            tx.enqueue(appraise, {"piece": (piece := tx.spawn(Purse())), "gold": 4}, then=earn)
        world.run_tasks()
        with world.transaction() as tx:
            tx.enqueue(appraise, {"piece": piece, "gold": 1}, then=earn)
            tx.enqueue(haggle, {"piece": piece, "gold": 2}, then=earn)
        with pytest.raises(ws.ReducerFailed), _without_paths():
            world.call(share, among=0)
        secrets = [world.tokens.create(name, "analytics")["token"] for name in ("kept", "revoked")]
        (folder / "office/tokens.txt").write_text("\n".join(secrets))
        world.tokens.revoke("revoked")
        world.bans.add(FRIEND, "touched the vase")
    with open_wings(folder) as wings:
        with wings[0].transaction() as tx:
            for gold in (10, 20, 30):
                tx.spawn(Purse(gold))
            tx.attach(label := tx.spawn(Purse(1)), LENT)
            tx.archive(label)
            tx.transfer(LENT, 1)
            tx.transfer(TURNED_BACK, 1)
        # The receipt is lost, so both are still in transit at home.
        wings[1]._runtime.post.hold_seconds = 60
        wings[1]._runtime.post.receive(wings[0]._runtime.post.collect(1))
        with wings[0].transaction() as tx:
            tx.transfer(IN_TRANSIT, 1)
            tx.send(1, earn, {"piece": IN_TRANSIT, "result": 5})
        wings.snapshot("moving")
