"""Every value comes back exactly from the log, a checkpoint, Parquet and JSON.

Values are compared by `repr`, which tells -0.0 from 0.0, and takes NaN for itself.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import worldstore as ws
from tests.declare import samples
from tests.declare.building import declare
from tests.server.json_schema import is_valid
from tests.storage.bank import checkpoints, killed
from worldstore.changes.codec import CommitCodec, group_header
from worldstore.changes.commit import ColumnChange, Commit
from worldstore.declare import arrow_form, json_form, values
from worldstore.declare.json_schema import json_schema
from worldstore.declare.types import MAX_TYPE_DEPTH


def build(columns, folder):
    """A module with one component that has these columns, and rows that hold each of their values."""
    cls = declare("Sample", ws.Component, {f"c{at}": kind for at, (kind, _) in enumerate(columns)})
    count = max(len(held) for _, held in columns)
    rows = [cls(*(held[row % len(held)] for _, held in columns)) for row in range(count)]
    samples.write_static_data(folder)
    return ws.Module(cls, samples.Monster, static_data=folder), rows


def assert_same(found, expected):
    assert list(map(repr, found)) == list(map(repr, expected))


def stored_rows(world, cls):
    with world.transaction() as tx:
        return [row for _, row in tx.query(cls)]


def check_restarts(module, data, write, expected):
    """Once from the log alone, and once from a checkpoint."""
    with killed(data, module=module) as world, world.transaction() as tx:
        write(tx)
    for from_checkpoint in (False, True):
        assert from_checkpoint == bool(list(data.glob("checkpoints/*")))
        with killed(data, module=module) as world:
            assert_same(stored_rows(world, type(expected[0])), expected)
            assert world.warnings == []
            world.checkpoint()
    assert len(checkpoints(data)) == 1


def check_rows(module, rows, folder):
    check_restarts(module, folder / "data", lambda tx: [tx.spawn(row) for row in rows], rows)


def columns_of(module, rows):
    for field in module.tables[-1].fields:
        yield field.type, [getattr(row, field.name) for row in rows]


def column_of(kind, held):
    return arrow_form.column_of(kind, list(map(values.packer(kind, {}), held)))


def check_logged_columns(module, rows, _):
    codec, entities = CommitCodec({64: module.tables[-1]}), np.arange(len(rows), dtype=np.uint64) * 2 + 2**63
    varied = [column_of(kind, held) for kind, held in columns_of(module, rows)]
    constant = [np.broadcast_to(column[:1], len(column)) for column in varied]
    for columns in (varied, constant):
        change = ColumnChange(64, "insert", entities, dict(enumerate(columns)))
        record = codec.encode(Commit(1, 0, None, "sample", {}, b"", [], None, (change,)))
        ((decoded,),) = (commit.columns for commit in codec.decode(group_header([record]) + record))
        assert decoded.entities.tolist() == entities.tolist()
        for at, column in enumerate(columns):
            assert decoded.columns[at].dtype == column.dtype
            assert_same(decoded.columns[at].tolist(), column.tolist())


def check_parquet(module, rows, folder):
    columns = list(columns_of(module, rows))
    arrays = {str(at): arrow_form.to_arrow(kind, column_of(kind, held)) for at, (kind, held) in enumerate(columns)}
    pq.write_table(pa.table(arrays), folder / "rows.parquet")
    read = pq.ParquetFile(folder / "rows.parquet").read().columns
    for (kind, held), written, array in zip(columns, arrays.values(), read, strict=True):
        written.validate(full=True)
        assert written.type == arrow_form.arrow_type(kind)
        for start in (0, 1):
            cells = arrow_form.from_arrow(kind, array.chunk(0).slice(start)).tolist()
            assert_same(map(values.unpacker(kind), cells), held[start:])


def check_json(module, rows, _):
    for kind, held in columns_of(module, rows):
        pack, write, parse = values.packer(kind, {}), json_form.writer(kind), json_form.parser(kind, {})
        text = json.dumps([write(pack(value)) for value in held], allow_nan=False)
        # As a client does whose numbers are doubles.
        received = json.loads(text, parse_int=lambda digits: int(float(digits)))
        schema, unpack = json_schema(kind), values.unpacker(kind)
        assert all(is_valid(value, schema, {}) for value in received)
        assert_same([unpack(parse(value)) for value in received], held)


CHECKS = [check_rows, check_logged_columns, check_parquet, check_json]


@pytest.mark.parametrize("check", CHECKS)
def test_every_type_with_its_extremes(tmp_path, check):
    check(*build(list(samples.columns()), tmp_path), tmp_path)


def test_the_deepest_type(tmp_path):
    kind, value = int, 7
    for depth in range(MAX_TYPE_DEPTH):
        kind, value = (list[kind], [value]) if depth % 2 else (dict[str, kind], {"key": value})
    for check in CHECKS:
        check(*build([(kind, [value])], tmp_path), tmp_path)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(st.data())
def test_random_types_and_values(data):
    kinds = data.draw(st.lists(samples.types, min_size=4, max_size=6))
    columns = [(kind, data.draw(st.lists(strategy, min_size=1, max_size=5))) for kind, strategy in kinds]
    with tempfile.TemporaryDirectory() as folder:
        for check in CHECKS:
            check(*build(columns, Path(folder)), Path(folder))


def test_negative_zero_survives_the_compression_of_a_checkpoint(tmp_path):
    count = 3000
    patterns = [[-0.0], [0.0] * (count - 1) + [-0.0], [-0.0] + [0.0] * (count - 1), [0.0] * 1000 + [-0.0] * 1000]
    columns = [(kind, pattern) for kind in (float, ws.f32, float | None) for pattern in patterns]
    check_rows(*build(columns, tmp_path), tmp_path)


def test_values_larger_than_a_block_of_a_checkpoint_or_a_part_of_a_frame(tmp_path):
    columns = [(str, ["竜" * 400_000, ""]), (bytes, [b"", bytes(range(256)) * 5000]), (list[int], [[*range(70_000)]])]
    check_rows(*build(columns, tmp_path), tmp_path)


def test_tags_empty_tables_and_every_shape_of_key(tmp_path):
    class Tag(ws.Component):
        pass

    class Unused(ws.Component, spatial=("x", "z")):
        x: float
        z: float
        state: samples.Idle | samples.Hunting

    class Pair(ws.Table, primary_key=("left", "right")):
        left: bytes
        right: ws.u64

    class Weather(ws.Singleton):
        winds: list[float] = ws.field(default_factory=list)

    def write(tx):
        tx.despawn_many(tx.spawn_many(None, 300, Tag())[:200])
        tx.spawn(Tag())
        for left in (b"", b"\0", b"gone"):
            tx.table(Pair).insert(Pair(left, 2**64 - 1))
        tx.table(Weather).upsert(Weather([-0.0]))

    module = ws.Module(Tag, Unused, Pair, Weather)
    check_restarts(module, tmp_path, write, [Tag()] * 101)
    with killed(tmp_path, module=module) as world, world.transaction() as tx:
        tx.table(Pair).delete((b"gone", 2**64 - 1))
    with killed(tmp_path, module=module) as world, world.transaction() as tx:
        assert list(tx.table(Pair)) == [Pair(b"", 2**64 - 1), Pair(b"\0", 2**64 - 1)]
        assert_same(tx.table(Weather), [Weather([-0.0])])
        assert tx.query(Unused) == []


def test_more_rows_than_a_page_and_than_a_batch_of_duckdb(tmp_path):
    class Dot(ws.Component):
        n: ws.u32 = 0

    class Named(ws.Component):
        names: list[str]

    module, count, named = ws.Module(Dot, Named), 1_000_100, 70_000
    with killed(tmp_path, module=module) as world:
        with world.transaction() as tx:
            tx.spawn_many(None, count - named, ws.patch(Dot, n=np.arange(count - named)))
            tx.spawn_many(None, named, ws.patch(Dot, n=np.arange(count - named, count)), Named(["a"]))
        with world.transaction() as tx:
            tx.columns(Dot)[1].n[::3] += 5
            tx.set(count, Named(["last", "\0"]))
        with world.transaction() as tx:
            tx.despawn_many(range(1, 1000, 5))
            tx.spawn_many(None, 200, Dot(1))
            ids, dots = tx.columns(Dot)
            expected = (ids.copy(), dots.n.copy())
    for _ in ("from the log", "from a checkpoint"):
        with killed(tmp_path, module=module) as world:
            with world.transaction() as tx:
                ids, dots = tx.columns(Dot)
                assert len(ids) == count and np.array_equal((ids, dots.n), expected)
                assert (tx.get(count - 1, Named), tx.get(count, Named)) == (Named(["a"]), Named(["last", "\0"]))
            world.checkpoint()
