"""The engine's own errors about private tables, by every way of making a call."""

import pytest

import worldstore as ws
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.world.gateway import Gateway

SCHEMA = """
from typing import Annotated
import worldstore as ws

class Voucher(ws.StaticTable, source="vouchers.csv"):
    key: str

class Colour(ws.StaticTable, source="colours.csv", public=True):
    key: str

class Badge(ws.Component, public=True):
    voucher: ws.Ref[Voucher] | None = None
    level: ws.u8 = 0

class Lair(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0
    gold: ws.i32 = 0
    colour: ws.Ref[Colour] | None = None

class Bounty(ws.Table, primary_key="hunter"):
    hunter: str
    word: Annotated[str, ws.Unique]
    target: Annotated[ws.Entity, ws.OnDelete.RESTRICT]

@ws.archetypes
def kinds(data):
    yield ws.Archetype("game:hero", Badge())
    yield ws.Archetype("game:hidden_den", Lair())
"""
REDUCERS = """
import worldstore as ws
from schema.all import Badge, Bounty, Colour, Lair, Voucher

@ws.on_init
def populate(tx: ws.Transaction) -> None:
    tx.table(Bounty).insert(Bounty("hidden_hunter", "hidden_word", tx.spawn(Lair(), Badge())))

@ws.reducer(public=True)
def redeem(tx: ws.Transaction, voucher: ws.Ref[Voucher] | None = None, colour: ws.Ref[Colour] | None = None) -> None:
    pass

@ws.reducer(public=True)
def attempt(tx: ws.Transaction, what: str) -> None:
    bounties = tx.table(Bounty)
    {
        "look_up": lambda: tx.table(Voucher).get("guess"),
        "refer": lambda: tx.patch(1, Badge, voucher="guess"),
        "refer_privately": lambda: tx.patch(1, Lair, colour="hidden_colour"),
        "overflow": lambda: tx.patch(1, Lair, gold=4242424242),
        "leave": lambda: tx.patch(1, Lair, x=4242424242.0),
        "repeat_key": lambda: bounties.insert(Bounty("hidden_hunter", "", 1)),
        "repeat_word": lambda: bounties.insert(Bounty("", "hidden_word", 1)),
        "dangle": lambda: bounties.insert(Bounty("", "", 4242424242)),
        "despawn": lambda: tx.despawn(1),
        "spawn_private": lambda: tx.spawn("game:hiden_den"),
        "spawn_any": lambda: tx.spawn("?"),
        "spawn_public": lambda: tx.spawn("game:heroo"),
        "overflow_public": lambda: tx.patch(1, Badge, level=300),
        "look_up_public": lambda: tx.table(Colour).get("gren"),
    }[what]()

@ws.reducer(public=True)
def reject(tx: ws.Transaction) -> None:
    raise ws.Rejected("unknown_row", "Bounty has no row for you.")
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redaction")
    for name, text in {
        "schema/all.py": SCHEMA,
        "reducers/all.py": REDUCERS,
        "static_data/vouchers.csv": "key\nhidden_voucher\n",
        "static_data/colours.csv": "key\ngreen\n",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with ws.World.memory(folder) as opened:
        yield opened


def errors(world, caller, reducer, arguments):
    gateway, call = Gateway(world), {"reducer": reducer, "args": arguments}
    access = gateway.access(caller)
    yield from access.call_many([call])
    yield from gateway.batch(caller, [call], atomic=False)
    for run in (
        lambda: access.call(reducer, **arguments),
        lambda: access.call_many([call], atomic=True),
        lambda: gateway.call(caller, reducer, arguments),
        lambda: gateway.call(caller, reducer, arguments, "key"),
        lambda: gateway.batch(caller, [call], atomic=True),
    ):
        with pytest.raises(ws.Error) as caught:
            run()
        yield caught.value


def reveals(error):
    return any(secret in f"{error} {error!r}" for secret in ("hidden", "4242424242"))


@pytest.mark.parametrize(
    ("reducer", "arguments", "code", "cause"),
    [
        ("redeem", {"voucher": "guess"}, "unknown_key", "voucher has no key 'guess'"),
        ("attempt", {"what": "look_up"}, "unknown_row", "Voucher has no such row"),
        ("attempt", {"what": "refer"}, "unknown_key", "Badge.voucher"),
        ("attempt", {"what": "refer_privately"}, "unknown_key", "Lair.colour: colour has no such key"),
        ("attempt", {"what": "overflow"}, "out_of_range", "Lair.gold: the value is out of range for i32"),
        ("attempt", {"what": "leave"}, "invalid_coordinate", "Lair.x: the value is not a finite number"),
        ("attempt", {"what": "repeat_key"}, "duplicate_key", "Bounty already has"),
        ("attempt", {"what": "repeat_word"}, "unique_violation", "Bounty.word is unique"),
        ("attempt", {"what": "dangle"}, "dangling_reference", "Bounty.target"),
        ("attempt", {"what": "despawn"}, "restricted", "Bounty.target"),
        ("attempt", {"what": "spawn_private"}, "unknown_archetype", "game:hiden_den"),
        ("attempt", {"what": "spawn_any"}, "unknown_archetype", "'?'"),
    ],
)
def test_only_the_admin_is_told_private_values(world, reducer, arguments, code, cause):
    assert all(map(reveals, errors(world, ADMIN_CALLER, reducer, arguments)))
    for error in errors(world, Caller(ws.Identity.generate()), reducer, arguments):
        assert (error.code, reveals(error)) == (code, False)
        assert cause in error.message


@pytest.mark.parametrize(
    ("reducer", "arguments", "words"),
    [
        ("redeem", {"colour": "gren"}, "Did you mean 'green'?"),
        ("attempt", {"what": "look_up_public"}, "Did you mean 'green'?"),
        ("attempt", {"what": "spawn_public"}, "Did you mean 'game:hero'?"),
        ("attempt", {"what": "overflow_public"}, "300"),
        ("reject", {}, "Bounty has no row for you."),
    ],
)
def test_what_is_public_is_told_to_everyone(world, reducer, arguments, words):
    for error in errors(world, Caller(ws.Identity.generate()), reducer, arguments):
        assert words in str(error)
