import json

import pyarrow as pa
import pytest

import worldstore as ws
from tests.regions import markets
from tests.regions.markets import ANN, Sale, Secret, Stall, Stock, Wire
from worldstore.engine.caller import Caller


@pytest.fixture(scope="module")
def markets_(tmp_path_factory):
    with ws.Regions.memory(markets.module(tmp_path_factory.mktemp("static"))) as regions:
        markets.fill(regions)
        wire = Wire(regions)
        yield regions, wire
        wire.data.close()


@pytest.fixture
def regions(markets_):
    return markets_[0]


@pytest.fixture
def wire(markets_):
    markets_[1].down.clear()
    markets_[1].log.clear()
    return markets_[1]


def rows(result):
    return [tuple(row.values()) for row in result.table.to_pylist()]


def refusal(work):
    with pytest.raises(ws.Error) as caught:
        work()
    return caught.value


def test_every_table_has_its_region_and_the_reply_their_transactions(regions):
    found = regions.sql("select region, count(*) from stall group by all order by all")
    assert rows(found) == [(0, 7), (1, 7), (2, 7)]
    assert found.regions == {id: world.tx for id, world in regions.items()}
    assert json.loads(found.to_json())["regions"] == {str(id): world.tx for id, world in regions.items()}
    assert found.to_csv().splitlines()[1] == b"0,7"
    stream = pa.ipc.open_stream(found.to_arrow())
    assert json.loads(stream.schema.metadata[b"regions"]) == json.loads(found.to_json())["regions"]


def test_every_built_in_table_comes_back_as_a_region_has_it(regions):
    for (name,) in rows(regions.sql("show tables")):
        if name not in ("item", "climate", "table_memory"):
            gathered = regions.sql(f"select * exclude region from {name} where region = 1").table
            assert gathered.to_pylist() == regions[1].sql(f"from {name}").to_pylist(), name
            assert len(regions.sql(f"from {name}").table) == sum(len(w.sql(f"from {name}")) for w in regions.values())


def test_a_tables_own_region_column_stays_and_the_number_gets_another_name(regions, wire):
    assert rows(wire.data.sql("select region, _region from climate where region = 'north' order by 2")) == [
        ("north", 0),
        ("north", 2),
    ]
    assert list(wire.data.sql("from climate where _region = 1").regions) == [1]


def test_a_static_table_is_read_once(regions):
    assert rows(regions.sql("from item order by key")) == [("axe", 1), ("bow", 2)]
    joined = "select count(*) from sale join item on word = key"
    assert rows(regions.sql(joined)) == [(sum(world.sql(joined)[0][0].as_py() for world in regions.values()),)]
    assert list(regions.sql(f"{joined} where region = 2").regions) == [2]


@pytest.mark.parametrize(
    ("query", "params", "asked"),
    [
        ("from sale where region = 1", None, [1]),
        ("from sale where region in (0, 2) and n > 0", None, [0, 2]),
        ("from sale where region <> ? and word = ?", [0, "axe"], [1, 2]),
        ("from sale where region in $ids", {"ids": [2]}, [2]),
        ("from sale where region % 2 = 1 or region > 1", None, [1, 2]),
        ("from stall join stock using (region, entity_id) where region = 1", None, [1]),
        ("from stall a left join stock b on a.region = b.region where a.region = 2", None, [2]),
        ("from sale a, sale b where a.region = 0 and b.region = 2", None, [0, 2]),
        ("from sale where region = 9", None, []),
        ("describe sale", None, []),
    ],
)
def test_only_the_regions_that_a_filter_leaves_need_be_up(regions, wire, query, params, asked):
    wire.down |= set(regions) - set(asked or [2])
    assert list(wire.data.sql(query, params).regions) == asked


def test_a_region_that_is_down_is_an_error(wire):
    wire.down.add(1)
    for query in ("select count(*) from sale", "from sale where region = 0 or n = 1", "from sale limit 1"):
        error = refusal(lambda: wire.data.sql(query))  # noqa: B023
        assert (error.code, error.message) == ("region_down", "Region 1 is down.")
    wire.down |= {0, 2}
    assert refusal(lambda: wire.data.sql("select 1")).code == "region_down"


@pytest.mark.parametrize(
    "condition",
    [
        "n = 1",
        "n is null or n * 2 > 4",
        "word like 'a%' and not open",
        "lower(word) in ('it''s', 'a\\b', 'é%', '', '\"\n--', null)",
        "price between 0.1 and 0.3",
        "coalesce(n, 0) < 1",
        "since > timestamptz '2030-01-01 00:00:00Z' + interval 4 day",
        "region = 1 or n = 2",
        " or ".join(f"n = {n}" for n in range(2, 1200)),
    ],
    ids=lambda condition: condition[:20],
)
def test_only_the_rows_and_columns_that_are_needed_travel(regions, wire, condition):
    found = wire.data.sql(f"select entity_id from stall where {condition}")
    sent = [table for (table,) in wire.sent().values()]
    assert 0 < sum(map(len, sent)) == len(found.table) < 21
    assert all(name == "entity_id" or name in condition for table in sent for name in table.column_names)


def test_a_key_is_carried_across_a_join(regions, wire):
    (id,) = rows(regions.sql("select max(entity_id) from stall join stock using (entity_id)"))[0]
    assert len(wire.data.sql("from stall join stock using (entity_id) where entity_id = ?", [str(id)]).table) == 1
    assert {region: list(map(len, sent)) for region, sent in wire.sent().items()} == {0: [0, 0], 1: [0, 0], 2: [1, 1]}


def test_a_filter_that_fails_only_on_rows_that_the_query_never_reads(regions):
    assert rows(regions.sql("from sale where word::integer = 1 limit 0")) == []
    assert refusal(lambda: regions.sql("from sale where word::integer = 1")).code == "query_failed"


def test_nothing_that_the_caller_may_not_see_leaves_a_region(regions, wire):
    mine = {id for (id,) in rows(regions.sql("select entity_id from entities where owner = ?", [ANN]))}
    wire.data.sql("from stock", caller=Caller(ANN))
    sent = {id for (table,) in wire.sent().values() for id in table["entity_id"].to_pylist()}
    assert sent == mine & {id for (id,) in rows(regions.sql("select entity_id from stock"))} != set()
    assert {name for (name,) in rows(regions.sql("show tables", caller=None))} == {
        *("climate", "entities", "events", "item", "sale", "stall")
    }
    hidden = refusal(lambda: regions.sql("from secret", caller=ANN))
    assert (hidden.code, "secret" in hidden.hint) == ("unknown_table", False)
    assert refusal(lambda: regions.sql("select repeat('a', 9)", caller=ANN)).code == "function_not_allowed"


@pytest.mark.parametrize(
    ("query", "params", "code"),
    [
        ("", None, "invalid_sql"),
        (None, None, "invalid_sql"),
        ("delete from sale", None, "not_read_only"),
        ("select 1; select 2", None, "multiple_statements"),
        ("from read_csv('items.csv')", None, "function_not_allowed"),
        ("from sail", None, "unknown_table"),
        ("select regoin from sale", None, "unknown_column"),
        ("select region from item", None, "unknown_column"),
        ("from sale where n = ?", [], "invalid_parameters"),
        ("from sale where region = 'east'", None, "query_failed"),
        ("from stall join stock using (entity_id) where region = 1", None, "invalid_query"),
        ("from range(1000001)", None, "too_many_rows"),
    ],
)
def test_refusals(regions, query, params, code):
    assert refusal(lambda: regions.sql(query, params)).code == code


def test_the_regions_share_one_limit_on_what_they_send(tmp_path):
    with ws.Regions.memory(markets.module(tmp_path, limits={"sql_gathered_bytes": 10_000})) as regions:
        wire = Wire(regions)

        def add(region, count):
            with regions[region].transaction() as tx:
                for _ in range(count):
                    tx.spawn(None, Secret())

        add(1, 1000)  # More than a third.
        assert rows(wire.data.sql("select sum(n) from secret")) == [(7000,)]
        add(2, 300)
        wire.sent()
        assert refusal(lambda: wire.data.sql("select sum(n) from secret")).code == "too_much_to_gather"
        assert sum(table.nbytes for (table,) in wire.sent().values()) <= 10_000
        assert rows(wire.data.sql("select sum(n) from secret where region = 2")) == [(2100,)]


def test_all_tables_of_a_region_are_read_at_one_transaction(tmp_path, monkeypatch):
    with ws.Regions.memory(markets.module(tmp_path)) as regions:
        world, wait = regions[1], regions[1]._engine.wait_durable

        def write_meanwhile(tx):
            monkeypatch.setattr(world._engine, "wait_durable", wait)
            with world.transaction() as writing:
                writing.spawn(None, Stall(), Stock())
                writing.table(Sale).insert(Sale(1, None))
            monkeypatch.setattr(world._engine, "wait_durable", write_meanwhile)

        write_meanwhile(0)
        before = world.tx
        found = regions.sql("select (select count(*) from stall) a, (select count(*) from stock) b, count(*) from sale")
        monkeypatch.undo()
        assert (rows(found), found.regions[1]) == ([(1, 1, 1)], before)
        assert world.tx > before


def test_new_code_is_noticed_and_regions_that_differ_are_an_error(tmp_path):
    class Extra(ws.Component):
        n: int = 0

    with ws.Regions.memory(markets.module(tmp_path)) as old, ws.Regions.memory(markets.module(tmp_path, Extra)) as new:
        assert rows(old.sql("from sale")) == []
        old._desks[1] = new._desks[1]
        assert refusal(lambda: old.sql("from sale")).code == "other_schema"
        assert rows(old.sql("from sale where region = 0")) == []
        old._desks.update(new._desks)
        assert list(old.sql("from extra").regions) == [0, 1, 2]
