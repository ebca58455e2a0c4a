"""BSATN of any type, and frames of any bytes."""

import struct
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum

import pytest
from hypothesis import given
from hypothesis import strategies as st

import worldstore as ws
from tests.declare import samples
from tests.spacetime import wire
from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.annotations import Reader
from worldstore.declare.values import Mismatch
from worldstore.server.failures import BadRequest
from worldstore.spacetime import bsatn
from worldstore.spacetime.dialect import translate
from worldstore.spacetime.fingerprints import Fingerprints
from worldstore.spacetime.layouts import MAX_EMPTY_ITEMS, call_layout, row_layout
from worldstore.spacetime.requests import MAX_FRAME_ITEMS, Call, Id, Queries, Tag, read_frame


def type_of(annotation):
    return Reader({}).marked(annotation, {})[0]


def decode(kind, data):
    source = bsatn.Reader(data, 1000)
    cell = bsatn.reader(kind)(source)
    source.finish()
    return cell


def damaged(data):
    """With some bytes in place of some of its own."""
    places = st.integers(0, len(data))
    return st.builds(
        lambda at, cut, new: data[:at] + new + data[at + cut :], places, st.integers(0, 4), st.binary(max_size=4)
    )


def check_round_trip(kind, value):
    cell = values.packer(kind, {})(value)
    data = bsatn.writer(kind)(cell)
    assert repr(decode(kind, data)) == repr(cell)
    return data


def test_every_type_keeps_its_extreme_values():
    for annotation, examples in samples.columns():
        for value in examples:
            check_round_trip(type_of(annotation), value)


@pytest.mark.slow
@given(samples.types, st.data())
def test_any_value_comes_back_and_damaged_bytes_are_refused_or_are_a_value(sample, draws):
    kind = type_of(sample[0])
    data = check_round_trip(kind, draws.draw(sample[1]))
    for end in range(min(len(data), 200)):
        with pytest.raises(Mismatch):
            decode(kind, data[:end])
    with suppress(Mismatch):
        cell = decode(kind, wrong := draws.draw(damaged(data)))
        assert len(bsatn.writer(kind)(cell)) == len(wrong)
        json_form.parser(kind, {})(json_form.writer(kind)(cell))


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        (type_of(list[bool]), b"\xff\xff\xff\xff", "more than 1000 items"),
        (type_of(dict[str, bool]), b"\2\0\0\0" + (wire.text("a") + b"\1") * 2, "'a' is given twice"),
        (t.BoolType(), b"\2", "tag below 2"),
        (t.DurationType(), struct.pack("<q", 2**63 - 1), "out of range"),
        (t.AnyType(), wire.text("[" * 100_000), "not JSON"),
        (t.AnyType(), wire.text("1e999"), "not JSON"),
    ],
    ids=range(6),
)
def test_what_no_value_is(kind, data, problem):
    with pytest.raises(Mismatch, match=problem):
        decode(kind, data)


ids, words = st.integers(0, 2**32 - 1), st.text(max_size=5)
messages = st.one_of(
    st.builds(
        lambda a, b, texts: (wire.subscribe(a, b, *texts), Queries(Id(Tag.SUBSCRIBE, a, b), tuple(texts))),
        *(ids, ids, st.lists(words, max_size=3)),
    ),
    st.builds(lambda *id: (wire.unsubscribe(*id), Queries(Id(Tag.UNSUBSCRIBE, *id))), ids, ids, st.booleans()),
    st.builds(lambda a, sql: (wire.query(a, sql), Queries(Id(Tag.QUERY, a), (sql,))), ids, words),
    st.builds(
        lambda a, name, data, other: (wire.call(a, name, data, other), Call(Id(Tag(3 + other), a), name, data)),
        *(ids, words, st.binary(max_size=5), st.booleans()),
    ),
)


@given(st.lists(messages, min_size=1, max_size=4), st.data())
def test_a_frame_is_its_messages_or_is_refused(sent, draws):
    parts, requests = map(list, zip(*sent, strict=True))
    frame = b"".join(parts)
    counts = {len(b"".join(parts[:count])): count for count in range(1, len(parts) + 1)}
    for end in range(len(frame) + 1):
        for batched in (True, False):
            if end in counts and (batched or counts[end] == 1):
                assert read_frame(frame[:end], batched=batched) == requests[: counts[end]]
            else:
                with pytest.raises(BadRequest, match="The frame cannot be read"):
                    read_frame(frame[:end], batched=batched)
    for wrong in draws.draw(st.lists(damaged(frame) | st.binary(), min_size=10, max_size=10)):
        with suppress(BadRequest):
            assert read_frame(wrong, batched=True)


def test_a_frame_has_a_bounded_number_of_queries():
    with pytest.raises(BadRequest, match=f"more than {MAX_FRAME_ITEMS} items"):
        read_frame(wire.subscribe(1, 1, *[""] * MAX_FRAME_ITEMS), batched=True)


@pytest.mark.parametrize("around", ["'it''s %s'", '"%s"', "-- %s", "/* %s */", "$a$ ' %s $a$", "e'\\' %s'"])
def test_only_literals_are_translated(around):
    digits = "a" * 64
    kept = around % f"= NaN 0x{digits}"
    assert translate(f"{kept}\n= 0x{digits}", []) == f"{kept}\n= '{digits}'"


def test_a_client_that_announces_nothing_is_held_to_what_it_first_used():
    def layout(kind):
        table = ws.Module(samples.declare("Coin", ws.Component, {"worth": kind})).tables[0]
        return row_layout(table)

    known = Fingerprints()
    known.check(layout(int))
    known.check(layout(int))
    with pytest.raises(ws.Error, match="coin has changed"):
        known.check(layout(float))


def test_each_change_that_old_bindings_would_misread_has_its_own_fingerprint():
    def record(name, **fields):
        return samples.declare(name, ws.Record, fields)

    cat, dog, ant = (record(name, age=int) for name in ("Cat", "Dog", "Ant"))
    kinds = [
        *(int, ws.u64, ws.Entity, ws.i32, float, ws.f32, datetime, timedelta, str, bytes, ws.Identity, int | None),
        *(list[int], list[int | None], dict[str, int], tuple[int, float], tuple[float, int], cat | dog, cat | ant),
        *(record("Size", **dict.fromkeys(names, int)) for names in ("wh", "hw", "whd")),
        *(record("Pet", mood=Enum("Mood", names)) for names in ("calm sad", "sad calm", "calm sad angry")),
    ]
    tables = [ws.Module(samples.declare("Coin", ws.Component, {"worth": kind})).tables[0] for kind in kinds]
    assert len({row_layout(table).fingerprint for table in tables}) == len(kinds)


def layout_of(function):
    return call_layout(ws.Module(ws.reducer(public=True)(function)).reducers[function.__name__])


def test_a_call_has_a_bounded_number_of_items_that_take_no_bytes():
    empty = samples.declare("Empty", ws.Record, {})

    def count(tx, items: list[empty]) -> None: ...

    most, read = 4 + MAX_EMPTY_ITEMS, layout_of(count).arguments
    assert read(struct.pack("<I", most)) == {"items": [{}] * most}
    with pytest.raises(ws.InvalidArguments, match=rf"count\(\).items: there are more than {most} items"):
        read(struct.pack("<I", most + 1))


def test_an_argument_that_is_left_out_cannot_change_its_meaning_unnoticed():
    def by_default(tx, amount: int = 1) -> None: ...

    def as_none(tx, amount: int | None = None) -> None: ...

    old, new = layout_of(by_default), layout_of(as_none)
    assert (old.arguments(bsatn.NONE), new.arguments(bsatn.NONE)) == ({}, {"amount": None})
    assert old.fingerprint != new.fingerprint
