"""Batches, permissions, reads, built-in reducers, idempotency keys and threads."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import worldstore as ws
from tests.engine.refusals import refused
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.world.gateway import Gateway

ALICE = ws.Identity("a" * 64)


class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Purse(ws.Component):
    coins: ws.u32 = 0


class Label(ws.Component, requires=(Position,)):
    text: str


@ws.reducer(public=True)
def pay(tx: ws.Transaction, amount: int, payer: ws.Entity = 1, payee: ws.Entity = 2) -> int:
    tx.patch(payee, Purse, coins=tx.get(payee, Purse).coins + amount)
    if tx.get(payer, Purse).coins < amount:
        raise ws.Rejected("too_poor")
    tx.patch(payer, Purse, coins=tx.get(payer, Purse).coins - amount)
    return tx.get(payer, Purse).coins


@ws.reducer(public=True)
def who(tx: ws.Transaction) -> ws.Identity:
    return tx.caller


@ws.reducer
def mint(tx: ws.Transaction) -> None:
    tx.patch(1, Purse, coins=1000)


@ws.on_init
def populate(tx: ws.Transaction) -> None:
    tx.spawn("test:merchant", at=(3, 4))
    tx.spawn(Purse())


MODULE = ws.Module(
    [Position, Purse, Label, pay, who, mint, populate, ws.Archetype("test:merchant", Purse(100))],
    limits={"idempotency_seconds": 60, "idempotency_keys": 20, "batch_calls": 20},
)


@pytest.fixture
def clock():
    return ws.ManualClock()


@pytest.fixture
def world(clock):
    with ws.World.memory(MODULE, clock=clock) as world:
        yield world


@pytest.fixture
def gateway(world):
    return Gateway(world)


def payments(*amounts):
    return [{"reducer": "pay", "args": {"amount": amount}} for amount in amounts]


def paid(world):
    return world.get(2, Purse).coins


def test_each_call_of_a_plain_batch_stands_alone(world):
    first, poor, unknown, last = world.call_many([*payments(1, 500), ("py", {}), (pay, {"amount": 2})])
    assert (first, poor.code, unknown.code, last) == (99, "too_poor", "unknown_reducer", 97)
    assert (paid(world), world.tx) == (3, 3)


def test_an_atomic_batch_is_one_transaction(world):
    assert (world.call_many(payments(1, 2), atomic=True), world.tx) == ([99, 97], 2)
    assert (world.call_many([], atomic=True), world.tx) == ([], 2)


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("too_poor", ("pay", {"amount": 100})),
        ("wrong_type", ("pay", {"amount": "1"})),
        ("unknown_reducer", ("py", {})),
        ("invalid_call", "pay"),
    ],
)
def test_a_failed_atomic_batch_names_the_call_and_changes_nothing(world, code, call):
    with refused(code) as caught:
        world.call_many([*payments(1), call, *payments(1)], atomic=True)
    assert (caught.value.index, paid(world)) == (1, 0)


def test_an_identity_may_call_only_public_reducers(world):
    alice = world.as_caller(ALICE)
    assert (alice.call(who), world.call(who)) == (ALICE, ws.ADMIN)
    for reducer in (mint, "mint", "world.spawn"):
        with refused("forbidden", ws.Forbidden):
            alice.call(reducer)
    assert alice.call_many([(mint, {})])[0].code == "forbidden"
    with refused("forbidden"):
        alice.call_many([(mint, {})], atomic=True)


def test_someone_without_a_token_may_call_nothing(world):
    with refused("missing_token", ws.Unauthorized):
        world.as_caller(None).call(who)
    with refused("missing_token", ws.Unauthorized):
        world.as_caller(None).call_many([(who, {})])


@pytest.mark.parametrize("identity", [None, ALICE])
def test_private_components_do_not_exist_for_others(world, identity):
    other = world.as_caller(identity)
    assert world.entity(1)["components"] == {"position": {"x": 3, "z": 4}, "purse": {"coins": 100}}
    assert other.entity(1)["components"] == {"position": {"x": 3, "z": 4}}
    with refused("unknown_entity"):
        other.entity(2)
    with refused("unknown_component") as caught:
        other.near((0, 0), component="purs")
    assert "purse" not in str(caught.value)


def test_near_gives_the_nearest_first_and_says_if_there_are_more(world):
    world.call("world.spawn", at=[0, 1])
    near = world.as_caller(None).near((0, 0), limit=1)
    assert (near["entities"], near["more"]) == (
        [{"entity_id": "3", "distance": 1, "archetype": None, "at": [0, 1]}],
        True,
    )
    assert [found["distance"] for found in world.near((0, 0), 5)["entities"]] == [1, 5]


@pytest.mark.parametrize("count", [1, 200])
def test_the_built_in_spawn(world, count):
    ids = world.call("world.spawn", archetype="test:merchant", at=[1, 2], patch={"label": {"text": "x"}}, count=count)
    assert ids == list(range(3, 3 + count))
    assert [world.get(ids[-1], cls) for cls in (Position, Purse, Label)] == [Position(1, 2), Purse(100), Label("x")]


def test_the_built_in_patch_changes_adds_and_removes(world):
    world.call("world.patch", entity=2, patch={"label": {"text": "x"}, "position": {"z": 9}, "purse": None})
    world.call("world.patch", entity=2, patch={"game:position": {"x": 1}})
    assert world.entity(2)["components"] == {"label": {"text": "x"}, "position": {"x": 1, "z": 9}}


@pytest.mark.parametrize(
    ("code", "patch"),
    [
        ("missing_field", {"label": {}}),
        ("wrong_type", {"purse": {"coins": "many"}}),
        ("unknown_field", {"purse": {"coin": 1}}),
        ("unknown_component", {"purs": {}}),
        ("required_component", {"position": None, "label": {"text": "x"}}),
    ],
)
def test_a_wrong_built_in_patch_is_the_callers_fault(world, code, patch):
    with refused(code) as caught:
        world.call("world.patch", entity=1, patch=patch)
    assert (caught.value.status < 500, world.tx) == (True, 1)


def test_the_built_in_despawn(world):
    world.call("world.despawn", entity=1)
    with refused("unknown_entity"):
        world.call("world.despawn", entity=1)


def test_a_key_repeats_the_first_reply_until_it_expires(world, gateway, clock):
    assert gateway.call(ADMIN_CALLER, "pay", {"amount": 1, "payer": "1"}, "k") == (2, 99)
    clock.advance(60)
    assert gateway.call(ADMIN_CALLER, "pay", {"payer": "1", "amount": 1}, "k") == (2, 99)
    clock.advance(0.001)
    assert gateway.call(ADMIN_CALLER, "pay", {"amount": 2}, "k") == (3, 97)


def test_a_key_belongs_to_one_identity_and_one_request(gateway):
    gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, "k")
    assert gateway.call(Caller(ALICE), "pay", {"amount": 1}, "k") == (3, 98)
    with refused("idempotency_conflict", ws.ConstraintViolation):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 2}, "k")
    for atomic in (True, False):
        with refused("idempotency_conflict"):
            gateway.batch(ADMIN_CALLER, payments(1), atomic=atomic, key="k")


def test_a_failed_call_does_not_use_up_its_key(world, gateway):
    with refused("too_poor"):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 500}, "k")
    world.call(mint)
    assert gateway.call(ADMIN_CALLER, "pay", {"amount": 500}, "k") == (3, 500)


@pytest.mark.parametrize("key", ["", "k" * 256, "a\nb"])
def test_a_malformed_key_is_refused(gateway, key):
    with refused("invalid_idempotency_key"):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, key)


def test_keys_are_limited_until_some_expire(world, gateway, clock):
    for key in range(20):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, str(key))
    with refused("too_many_idempotency_keys", ws.Busy):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, "new")
    assert (gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, "0"), paid(world)) == ((2, 99), 20)
    clock.advance(61)
    for key in range(20):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, f"new {key}")
    assert paid(world) == 40


@pytest.mark.parametrize("atomic", [True, False])
def test_a_repeated_batch_runs_once(world, gateway, atomic):
    first = gateway.batch(ADMIN_CALLER, payments(1, 1, 2), atomic=atomic, key="k")
    assert gateway.batch(ADMIN_CALLER, payments(1, 1, 2), atomic=atomic, key="k") == first
    assert ([result for _, result in first], paid(world)) == ([99, 98, 96], 4)


def test_a_repeated_batch_retries_only_its_failures(world, gateway):
    assert gateway.batch(ADMIN_CALLER, payments(500, 1), atomic=False, key="k")[0].code == "too_poor"
    world.call(mint)
    assert gateway.batch(ADMIN_CALLER, payments(500, 1), atomic=False, key="k") == [(4, 500), (2, 99)]


def test_an_expired_entry_does_not_hide_a_conflict(gateway, clock):
    gateway.batch(ADMIN_CALLER, payments(*[1] * 12), atomic=False, key="k")
    clock.advance(61)
    gateway.batch(ADMIN_CALLER, payments(*[500] * 12, 1), atomic=False, key="k")
    with refused("idempotency_conflict"):
        gateway.call(ADMIN_CALLER, "pay", {"amount": 1}, "k")


def test_a_batch_has_a_limit(gateway):
    with refused("batch_too_large", ws.LimitExceeded):
        gateway.batch(ADMIN_CALLER, payments(*[1] * 21), atomic=False)


def test_many_threads_lose_no_update(tmp_path):
    def trade(thread):
        for _ in range(40):
            world.call(pay, amount=thread + 1)
            with world.transaction() as tx:
                assert sum(purse.coins for _, purse in tx.query(Purse)) == 100
            assert world.near((0, 0))["entities"][0]["distance"] == 5
            world.call_many([(pay, {"amount": thread + 1, "payer": 2, "payee": 1})], atomic=thread % 2 == 0)

    with ws.World.open(MODULE, tmp_path) as world, ThreadPoolExecutor(8) as pool:
        list(pool.map(trade, range(8)))
        assert (paid(world), world.tx) == (0, 1 + 8 * 40 * 2)


def test_a_repeat_gets_its_first_reply_from_code_that_would_refuse_it(tmp_path):
    def send(world):
        gateway, alice = Gateway(world), Caller(ALICE)
        batches = [gateway.batch(alice, payments(1, 2), atomic=atomic, key=str(atomic)) for atomic in (True, False)]
        return gateway.call(alice, "pay", {"amount": 3}, "once"), batches

    with ws.World.open(MODULE, tmp_path) as world:
        first = send(world)
    with ws.World.open(ws.Module(Position, Purse, Label, ws.Archetype("test:merchant", Purse(100))), tmp_path) as world:
        assert (send(world), paid(world)) == (first, 9)
        with refused("unknown_reducer"):
            Gateway(world).call(Caller(ALICE), "pay", {"amount": 3}, "new")


def test_only_the_admin_may_follow_a_roll_with_another_call_in_an_atomic_batch():
    @ws.reducer(public=True)
    def roll(tx: ws.Transaction) -> int:
        return tx.random.randint(1, 1)

    @ws.reducer(public=True)
    def wave(tx: ws.Transaction) -> None:
        pass

    with ws.World.memory(ws.Module(roll, wave)) as world:
        player = world.as_caller(ws.Identity.generate())
        with pytest.raises(ws.InvalidArguments) as caught:
            player.call_many([("roll", {}), ("wave", {})], atomic=True)
        assert (caught.value.code, caught.value.index) == ("random_not_last", 0)
        assert player.call_many([("wave", {}), ("roll", {})], atomic=True) == [None, 1]
        assert player.call_many([("roll", {}), ("wave", {})]) == [1, None]
        assert world.call_many([("roll", {}), ("wave", {})], atomic=True) == [1, None]


@pytest.mark.parametrize("seed", range(3))
def test_calls_in_one_pass_equal_the_same_calls_one_by_one(seed):
    dice = random.Random(seed)
    others = [("who", {}), (mint, {}), ("pay", {}), ("none", {}), ("world.spawn", {"archetype": "test:merchant"})]
    calls = [
        dice.choice(others) if dice.random() < 0.2 else ("pay", {"amount": dice.randrange(-20, 90)}) for _ in range(600)
    ]

    def alone(world, reducer, arguments):
        try:
            return world.call(reducer, **arguments)
        except ws.Error as error:
            return error

    stories = []
    for run in (ws.World.call_many, lambda world, calls: [alone(world, *call) for call in calls]):
        with ws.World.memory(MODULE, clock=ws.ManualClock()) as world:
            results = [getattr(each, "code", each) for each in run(world, calls)]
            stories.append((results, world.tx, world.sql("from purse order by entity_id").to_pylist()))
    assert stories[0] == stories[1]
    assert {"too_poor", "missing_argument", "unknown_reducer"} <= set(map(str, results))


@pytest.mark.parametrize("set_back_seconds", [0, 3600])
def test_a_pass_ends_when_its_time_is_over(set_back_seconds):
    clock, done = ws.ManualClock(), []

    @ws.reducer
    def dawdle(tx: ws.Transaction) -> None:
        tx.spawn(None)
        clock.advance(1)

    with ws.World.memory(ws.Module(dawdle), clock=clock) as world:
        world.call(dawdle)
        clock.advance(-set_back_seconds)
        Gateway(world).call_each(ADMIN_CALLER, [("dawdle", {})] * 10, done.append, 2.5)
    assert len(done) == 3
