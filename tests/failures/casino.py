"""A world whose code crashes in every way while `broken` is set."""

from datetime import UTC, datetime

import worldstore as ws

broken = [True]
ALICE = "a" * 64
START = datetime(2030, 1, 1, tzinfo=UTC)


class Chips(ws.Component, public=True):
    count: int


class Diary(ws.Component, history=False):
    text: str


class Spot(ws.Component, durability="checkpoint"):
    x: float


class Won(ws.Event):
    amount: int


def slip(tx, *seen):
    if broken[0]:
        raise KeyError(repr((tx.now, str(tx.caller), tx.dt, *seen)))


@ws.reducer(public=True)
def buy(tx: ws.Transaction, count: int) -> ws.Entity:
    return tx.spawn(Chips(count))


@ws.reducer(public=True)
def bet(tx: ws.Transaction, pile: ws.Entity, note: str = "") -> int:
    had, roll = tx.get(pile, Chips).count, tx.random.randrange(1, 10**9)
    tx.patch(pile, Chips, count=had + roll)
    tx.emit(Won(roll))
    tx.log("Rolled", roll=roll)
    slip(tx, had, roll, note)
    return roll


@ws.reducer(public=True, history=False)
def whisper(tx: ws.Transaction, text: str) -> str:
    tx.log(text)
    slip(tx, text)
    return text


@ws.reducer
def misbehave(tx: ws.Transaction, how: str) -> None:
    if how == "refuse":
        raise ws.Rejected("no")
    if how == "value":
        tx.spawn(Chips("many"))
    while how == "loop" and broken[0]:
        pass
    return 1 if how == "result" else None


@ws.reducer
def odd(tx: ws.Transaction, big: int, ratio: float, blob: bytes, when: datetime, piles: list[ws.Entity]) -> None:
    slip(tx, big, ratio, blob, when, piles)


@ws.task()
async def appraise(ctx: ws.TaskContext) -> int:
    return 7


@ws.reducer
def pay(tx: ws.Transaction, result: int) -> None:
    slip(tx, result)
    tx.spawn(Chips(result))


@ws.on_connect
def greet(tx: ws.Transaction) -> None:
    slip(tx)


@ws.on_disconnect
def part(tx: ws.Transaction) -> None:
    slip(tx)


def module(*more, **settings):
    declared = Chips, Diary, Spot, Won, buy, bet, whisper, misbehave, odd, appraise, pay, greet, part
    return ws.Module(*declared, *more, **settings)


def crash(call, *reducer, **arguments):
    try:
        call(*reducer, **arguments)
    except ws.ReducerFailed as error:
        return error
    raise AssertionError("It did not crash.")


def rows(world):
    return world.sql("from failures").to_pylist()
