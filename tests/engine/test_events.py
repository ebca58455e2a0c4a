import pytest

import worldstore as ws
from tests.engine.refusals import refused


class Rang(ws.Event, public=True):
    bell: str
    echoes: int = 0


class Whispered(ws.Event):
    words: list[str]


class Diary(ws.Singleton):
    lines: list[str] = ws.field(default_factory=list)


def note(tx, line):
    tx.table(Diary).patch(lines=[*tx.table(Diary).get().lines, line])


@ws.on_event(Rang)
def echo(tx: ws.Transaction, event: Rang) -> None:
    note(tx, f"echo {event.bell}")
    if event.bell == "cracked":
        raise ws.Rejected("cracked")
    if event.echoes:
        tx.emit(Rang(f"{event.bell}'", event.echoes - 1))


@ws.on_event(Rang)
def listen(tx: ws.Transaction, event: Rang) -> None:
    note(tx, f"listen {event.bell}")


@ws.on_event(Whispered)
def overhear(tx: ws.Transaction, event: Whispered) -> None:
    note(tx, " ".join(event.words))


@ws.reducer
def ring(tx: ws.Transaction, bells: list[str], echoes: int = 0) -> None:
    for bell in bells:
        tx.emit(Rang(bell, echoes), tags=bell)
    note(tx, "rung")


@pytest.fixture
def world():
    module = ws.Module(Rang, Whispered, Diary, echo, listen, overhear, ring, limits={"events_per_transaction": 5})
    with ws.World.memory(module, clock=ws.ManualClock()) as world:
        yield world


def diary(world):
    with world.transaction() as tx:
        return ", ".join(tx.table(Diary).get().lines)


def test_hooks_run_after_the_reducer_in_the_order_of_emitting(world):
    world.call(ring, bells=["a", "b"], echoes=1)
    assert diary(world) == "rung, echo a, listen a, echo b, listen b, echo a', listen a', echo b', listen b'"
    assert [(event["sequence"], event["tx"]) for event in world.events()["events"]] == [(n, 2) for n in (1, 2, 3, 4)]


def test_hooks_run_after_each_call_of_a_batch(world):
    world.call_many([(ring, {"bells": [bell]}) for bell in "ab"], atomic=True)
    assert diary(world) == "rung, echo a, listen a, rung, echo b, listen b"


def test_a_hook_that_fails_rolls_back_its_reducer(world):
    with refused("cracked"):
        world.call(ring, bells=["cracked", "b"])
    world.call(ring, bells=["c"])
    assert diary(world) == "rung, echo c, listen c"
    assert [event["sequence"] for event in world.events()["events"]] == [1]


def test_the_limit_stops_an_endless_echo(world):
    with refused("too_many_events", ws.LimitExceeded):
        world.call(ring, bells=["a"], echoes=5)
    world.call(ring, bells=["a"], echoes=4)
    assert len(world.events()["events"]) == 5


def test_an_event_is_copied_when_it_is_emitted(world):
    with world.transaction() as tx:
        tx.emit(event := Whispered(["psst"]))
        event.words.append("later")
    assert diary(world) == "psst"
    assert world.events()["events"][0]["payload"] == {"words": ["psst"]}


@pytest.mark.parametrize(
    ("code", "event", "tags"),
    [("invalid_value", Rang(1), ()), ("unknown_event", Diary(), ()), ("wrong_type", Rang("a"), [1])],
)
def test_a_refused_event_leaves_no_trace(world, code, event, tags):
    with world.transaction() as tx, refused(code):
        tx.emit(event, tags)
    assert world.tx == 1


def test_the_feed_is_paged_and_filtered(world):
    world.call(ring, bells=["a", "b", "a"])
    first = world.events(limit=1, tag="a")
    assert (first["events"][0]["tags"], first["next"], first["more"]) == (["a"], 1, True)
    rest = world.events(after=first["next"], tag="a", kind="rang")
    assert ([event["sequence"] for event in rest["events"]], rest["more"]) == ([3], False)


def test_a_private_event_does_not_exist_for_others(world):
    with world.transaction() as tx:
        tx.emit(Whispered([]))
        tx.emit(Rang("a"))
    assert [event["kind"] for event in world.events()["events"]] == ["whispered", "rang"]
    assert [event["kind"] for event in world.as_caller(None).events()["events"]] == ["rang"]
    with refused("unknown_event", ws.NotFound):
        world.as_caller("a" * 64).events(kind="whispered")
