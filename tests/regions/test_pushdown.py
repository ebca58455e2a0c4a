"""What is pushed to the regions never changes an answer."""

import random
from collections import Counter

import duckdb
import pytest

import worldstore as ws
from tests.regions import markets
from tests.regions.markets import ANN, WORDS

JOINS = ["join", "left join", "right join", "full join", "semi join", "anti join"]


class Writer:
    def __init__(self, seed):
        self.chance, self.parameters, self.count = random.Random(seed), {}, 0
        self.pick = self.chance.choice

    def value(self, values):
        value = self.pick(values)
        if self.chance.random() < 0.25:
            self.parameters[name := f"v{len(self.parameters)}"] = value
            return f"${name}"
        return "null" if value is None else "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else value

    def condition(self, aliases, depth=0):
        prefix = self.pick(aliases)
        n, word, region = (f"{prefix}{name}" for name in ("n", "word", "region"))
        compare, number = self.pick(["=", "<>", "<", ">=", "is distinct from"]), self.pick([n, n, region])

        def small():
            return self.value([0, 1, 1, 2, 3, -1, 1.5, None])

        forms = [
            lambda: f"{number} {compare} {small()}",
            lambda: f"{small()} {compare} {number}",
            lambda: f"{number} = {self.pick([0, 1, 2])}",
            lambda: f"{number} {self.pick(['in', 'not in'])} ({small()}, {small()})",
            lambda: f"{number} {self.pick(['between', 'not between'])} {small()} and {small()}",
            lambda: f"{self.pick([n, word, region])} is {self.pick(['null', 'not null'])}",
            lambda: f"coalesce({number}, 1) {compare} 1",
            lambda: f"-{n} + {region} * 2 {compare} {small()}",
            lambda: f"{word} {self.pick(['=', '<', 'like', 'not ilike'])} {self.value(WORDS)}",
            lambda: f"length({word})::double / 2 {compare} {number}",
            lambda: f"{number} {compare} {self.pick(aliases)}{self.pick(['n', 'region'])}",
            lambda: f"{number} {self.pick(['in', 'not in'])} {self.listed()}",
            lambda: f"({n} > 1) is not true",
            lambda: f"random() + {n} > -1",
        ]
        if depth < 2:
            forms += [
                lambda: f"({self.condition(aliases, depth + 1)} or {self.condition([prefix], depth + 1)})",
                lambda: f"({self.condition([prefix], depth + 1)} or {self.condition([prefix], depth + 1)})",
                lambda: f"not ({self.condition([prefix], depth + 1)} and {self.condition([prefix], depth + 1)})",
                lambda: f"not ({self.condition([prefix], depth + 1)})",
            ]
        if not depth and prefix:
            forms.append(lambda: f"{self.pick(['', 'not '])}exists ({self.correlated(prefix)})")
        return self.pick(forms)()

    def listed(self):
        self.parameters[name := f"v{len(self.parameters)}"] = self.pick([[], [1], [0, 2], [1, None]])
        return f"${name}"

    def correlated(self, outer):
        return f"from {self.table()} i where i.n = {outer}n and {self.condition(['i.', '', outer], 1)}"

    def table(self):
        return self.pick(["stall", "stock", "sale"])

    def source(self, depth):
        if depth < 2 and self.chance.random() < 0.15:
            return f"(select n, word, region from {self.table()} where {self.condition([''], 1)})"
        return self.table()

    def select(self, depth=0):
        text, aliases, shared = f"{self.source(depth)} a", ["a."], self.chance.random() < 0.3
        for alias in "bc"[: self.pick([0, 1, 1, 1, 2])]:
            join = self.pick(JOINS)
            text += f" {join} {self.source(depth)} {alias} "
            if shared:
                text += "using (n, word, region)"
            else:
                key = self.pick(["n", "n", "region", "word"])
                text += f"on {self.pick(aliases)}{key} = {alias}.{key}"
                text += f" and {self.condition([*aliases, alias + '.'], 1)}" if self.chance.random() < 0.4 else ""
            aliases += [f"{alias}."] * (join not in JOINS[-2:])
        names = aliases + [""] * (shared or len(aliases) == 1)
        where = " and ".join(self.condition(names) for _ in range(self.pick([0, 1, 1, 2])))
        return text + (where and f" where {where}"), aliases

    def query(self):
        body, aliases = self.select()
        last = aliases[-1]
        outputs = ["*", f"{last}*", "count(*)", f"a.n, {last}word", f"{last}region, sum(a.n)", "columns('n|word')"]
        outputs += [f"count(*) over (partition by {last}n)", f"{last}* exclude (n)", f"{last[:-1]}::varchar"]
        output = self.pick(outputs)
        query = f"select {output} from {body}" + " group by all" * ("sum" in output)
        match self.chance.randrange(8):
            case 0:
                inner = f"select n + 1 as n, word, 2 - region as region from sale where {self.condition([''], 1)}"
                return f"with {self.pick(['sale', 'stock', 'unused'])} as ({inner}) {query}"
            case 1:
                return f"select count(*) from ({query}) union all select count(*) from {self.select(1)[0]}"
        return query


def counted(table):
    return Counter(map(repr, zip(*(column.to_pylist() for column in table.columns), strict=True)))


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    with ws.Regions.memory(markets.module(tmp_path_factory.mktemp("static"))) as regions:
        markets.fill(regions)
        yield regions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "caller"),
    [
        (range(60), ws.ADMIN),
        (range(60, 80), ANN),
        (range(100, 350), ws.ADMIN),
    ],
    ids=["admin", "player", "long"],
)
def test_random_queries_equal_duckdb_over_the_union(regions, seeds, caller):
    with_rows = 0
    with markets.union_of(regions, caller) as plain:
        for seed in seeds:
            writer = Writer(seed)
            query = writer.query()
            try:
                expected = plain.sql(query, params=writer.parameters or None).to_arrow_table()
            except duckdb.Error:
                with pytest.raises(ws.QueryError):
                    regions.sql(query, writer.parameters, caller=caller)
                continue
            found = regions.sql(query, writer.parameters, caller=caller).table
            if "sum(" in query and "count" not in query:
                expected = expected.cast(found.schema)
            assert counted(found) == counted(expected), (seed, query, writer.parameters)
            with_rows += bool(len(found))
    assert with_rows > len(seeds) / 2


@pytest.mark.parametrize(
    "query",
    [
        "from stall left join stock using (entity_id) where stock.n is null",
        "from stall a left join stock b using (entity_id) where b.region is null",
        "from stall a left join stock b on a.n = b.n and a.n = 1 and a.region = 1",
        "from stall a full join stock b on a.n = b.n and b.region = 1",
        "from stall a left join stock b using (entity_id) where not coalesce(b.n > 1, false)",
        "from stall a left join stock b using (entity_id) right join sale c on c.n = b.n where a.n is distinct from 1",
        "from stock natural join sale",
        "from sale s(word, n) where word = 1",
        "select n + 1 as n from sale where n = 1",
        "select #4 from sale where n = 1",
        "select a.n, b.id from (select distinct n from stall) a asof join sale b on a.n >= b.id where b.id < 2",
        "from (select row_number() over (order by region, id) as r, n from sale) where n = 1",
        "from (from sale order by region, id limit 10) where n = 1",
        "from sale a, lateral (select count(*) from stall where n = a.n and region = 1) where a.region = 2",
        "with recursive r(k) as (select 0 union select k + 1 from r join sale on n = k where region = 1) from r",
        "select key, cost, count(id) from item left join sale on word = key and region > 0 group by all",
        "pivot (select n, region from sale) on region using count(*)",
        "select archetype, tags, region from entities where owner like 'a%' and len(tags) = 0",
        "from stall where price = 0.1 or price > 7e-1",
        "from stall where word = 'AXE' collate nocase",
        "from query_table('sale') where region = 1",
    ],
)
def test_awkward_queries_equal_duckdb_over_the_union(regions, query):
    with markets.union_of(regions) as plain:
        expected = counted(plain.sql(query).to_arrow_table())
    assert counted(regions.sql(query).table) == expected != Counter()


def test_chance_and_the_clock_are_consulted_once(regions):
    wire = markets.Wire(regions)
    for condition in ("random() < 0.5", "n + random() < 1", "uuid()::varchar < word", "since < now() - interval 1 day"):
        wire.data.sql(f"select n from stall where {condition}")
        assert [len(table) for (table,) in wire.sent().values()] == [7, 7, 7]
