"""Three regions with every kind of table, and one DuckDB with all their rows to compare with."""

import pickle
import random
from datetime import UTC, datetime, timedelta
from typing import Annotated

import duckdb
import pyarrow as pa

import worldstore as ws
from tests.regions.caravans import REGIONS
from worldstore.errors import Busy
from worldstore.world.cluster_data import ClusterData

ANN, BO = ws.Identity("a" * 64), ws.Identity("b" * 64)
WORDS = ["", "axe", "Axe", "it's", "a\\b", "é%", "bow", '"\n--']


class Item(ws.StaticTable, source="items.csv", public=True):
    key: str
    cost: int


class Stall(ws.Component, public=True):
    n: int | None = None
    word: str | None = None
    price: ws.f32 = 0.0
    open: bool | None = None
    since: datetime = datetime(2030, 1, 1, tzinfo=UTC)
    waits: list[timedelta] = []  # noqa: RUF012


class Stock(ws.Component, public="owner"):
    n: int | None = None
    word: str | None = None


class Sale(ws.Table, public=True):
    n: Annotated[ws.i8, ws.Index]
    word: str | None
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Climate(ws.Table, public=True, primary_key="region"):
    region: str
    n: int


class Secret(ws.Component):
    n: int = 7


def module(folder, *more, **settings):
    (folder / "items.csv").write_text("key,cost\naxe,1\nbow,2\n")
    return ws.Module(Item, Stall, Stock, Sale, Climate, Secret, *more, static_data=folder, regions=REGIONS, **settings)


def fill(regions, seed=1):
    chance = random.Random(seed)

    def some():
        return chance.choice([None, 0, 1, 2, 3]), chance.choice([None, *WORDS])

    for id, world in regions.items():
        with world.transaction() as tx:
            for at in range(9):
                since = datetime(2030, 1, 1 + at, tzinfo=UTC)
                stall = Stall(*some(), at / 10, chance.choice([None, True, False]), since, [timedelta(days=at)])
                parts = [*([stall] * (at % 4 != 3)), *([Stock(*some())] * (at % 3 != 2)), Secret()]
                tx.spawn(None, *parts, owner=chance.choice([ANN, BO]))
                tx.table(Sale).insert(Sale(chance.randrange(4), some()[1]))
            tx.table(Climate).insert(Climate(["north", "south"][id % 2], id))


def union_of(regions, caller=ws.ADMIN):
    plain = duckdb.connect(config={"threads": 1})
    plain.execute("set TimeZone = 'UTC'")
    for name in ("stall", "stock", "sale", "climate", "entities", "item"):
        number = "" if name == "item" else f", {{}} as {'_region' if name == 'climate' else 'region'}"
        worlds = list(regions.items())[: 1 if name == "item" else None]
        rows = [world.as_caller(caller).sql(f"select *{number.format(id)} from {name}") for id, world in worlds]
        plain.register("arriving", pa.concat_tables(rows))
        plain.execute(f"create table {name} as from arriving")
    return plain


class Wire:
    """Carries requests as pickles, notes them, and lets a test act around each."""

    def __init__(self, regions, data=None, files=None):
        self.regions, self.down, self.log = regions, set(), []
        self.before = self.after = lambda region, request: None
        self.data = ClusterData(regions[0]._engine.module.config, data, self, files)

    def __call__(self, requests):
        return {region: self.carry(region, request) for region, request in requests.items()}

    def carry(self, region, request):
        try:
            self.before(region, request)
            if region in self.down:
                raise Busy("region_down", f"Region {region} is down.")
            reply = pickle.loads(pickle.dumps(self.regions._desks[region].answer(pickle.loads(pickle.dumps(request)))))
            self.log.append((region, request, reply))
            self.after(region, request)
        except ws.Error as error:
            return error
        return reply

    def sent(self):
        """The tables that each region has sent since the last look."""
        log, self.log = self.log, []
        scans = [(region, reply) for region, request, reply in log if getattr(reply, "tables", None)]
        return {region: [pa.ipc.open_stream(each).read_all() for each in reply.tables] for region, reply in scans}
