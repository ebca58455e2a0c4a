"""Random transactions against random subscriptions: after every commit, each cache equals a fresh query."""

import os
import random
from functools import cache

import numpy as np
import pytest

import worldstore as ws
from tests.live.cache import Watcher, ordered
from tests.live.town import (
    PEOPLE,
    Badge,
    Brain,
    Chat,
    Health,
    Herd,
    Hideout,
    PartyMember,
    Position,
    Purse,
    Rang,
    Said,
    Thought,
    Weather,
    fresh,
    town,
)
from worldstore.engine import presence
from worldstore.engine.caller import Caller
from worldstore.live.area_view import Area
from worldstore.live.event_view import Events
from worldstore.tables.grid import pack_chunk

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("LIVE_SEEDS", "4")))
CHUNK = pack_chunk(0, 0, 0)
PUBLIC = [
    "select * from health",
    "select * from health where current > {n}",
    "select * from health where herd = {n} or herd = 0",
    "select * from health where entity_id in ({e}, 1) and current <> 3",
    f"select * from position where chunk_index in ({CHUNK}, {CHUNK - 1})",
    "select * from herd where id = {n}",
    "select * from weather where rain > 0",
    f"select h.* from health h join position p using (entity_id) where p.chunk_index = {CHUNK}",
    "select p.* from health h join position p on h.entity_id = p.entity_id where h.herd = {n} and p.x > 0",
    "select h.* from health h join herd on herd.id = h.herd where wild",
    "select herd.* from health h, herd where herd.id = h.herd and h.current > 2",
    "select herd.* from health h join herd on herd.id = h.herd where h.entity_id = {e}",
    "select a.* from health a join health b on a.herd = b.herd where b.entity_id = {e}",
]
RESTRICTED = [
    "select * from purse",
    "select * from purse where gold = {n}",
    "select * from chat",
    "select * from chat where party = {n}",
    "select * from hideout",
    "select p.* from position p join purse using (entity_id)",
    "select purse.* from health join purse using (entity_id) where herd = {n}",
    "select herd.* from herd join chat on chat.party = herd.id",
]


def change(tx, rng):
    living = [entity for entity, _ in tx.query(Position)] or [tx.spawn(Position())]
    entity, small, person = rng.choice(living[:12]), rng.randrange(3), rng.choice(PEOPLE)
    x, z = rng.randrange(-12, 12) / 2, rng.randrange(-12, 12) / 2
    rows = [Health(rng.randrange(6), rng.choice([None, small])), Purse(small), Brain(small), Badge(small)]
    rows += [Position(x, z, int(rng.random() < 0.15)), Position(x, z), Hideout(x, z, small)]
    tables = [
        Herd(small, rng.random() < 0.5),
        PartyMember(small, person),
        Chat(rng.randrange(5), small, rng.choice([None, person])),
    ]
    match rng.randrange(15):
        case 0 | 1 | 2 | 3:
            tx.set(entity, rng.choice(rows))
        case 4:
            tx.remove(entity, rng.choice([Health, Purse, Badge, Hideout]))
        case 5:
            tx.spawn(rows[-2], *rng.sample([*rows[:4], rows[-1]], 3), owner=rng.choice([None, person]))
        case 6:
            tx.set_owner(entity, rng.choice([None, *PEOPLE]))
        case 7 | 8:
            row = rng.choice(tables)
            tx.table(type(row)).upsert(row)
        case 9:
            table, key = rng.choice([(Herd, small), (PartyMember, (small, person)), (Chat, rng.randrange(5))])
            if key in tx.table(table):
                tx.table(table).delete(key)
        case 10:
            tx.columns(Position)[1].x *= -1
            tx.columns(Health)[1].current += rng.choice([-1, 0, 1])
        case 11 if len(living) < 100 and rng.random() < 0.3:
            points = np.array([(rng.uniform(-20, 20), rng.uniform(-20, 20)) for _ in range(140)])
            tx.spawn_many(None, 140, Position(), rows[0], Purse(), at=points, owner=person)
        case 11:
            tx.despawn_many([each for each in (living[10:] or [entity]) if tx.archetype(each) is None])
        case 12:
            tx.emit(rng.choice([Rang(), Said(small), Thought()]), tags=rng.choice([[], ["loud"]]))
            tx.table(Weather).patch(rain=small)
        case 13:
            tx.set_tags(entity, [f"tag{small}"])
        case 14 if archived := [each for each in range(1, 13) if tx.is_archived(each)]:
            tx.revive_many(archived)
        case 14 if tx.archetype(entity) is None:
            tx.archive(entity)


def request(rng, identity):
    """A subscription, and a function that gives what each of its tables should hold."""
    entity = rng.randrange(1, 9)
    if rng.random() < 0.6:
        sql = rng.choice(PUBLIC + RESTRICTED * 2 * (identity is not None)).format(n=rng.randrange(3), e=entity)
        return sql, lambda query, world: {None: query(sql.replace("select", "select distinct"))}
    spatial = rng.choice(["position"] * 2 + ["hideout"] * (identity is not None))
    names = ["health", "entities", spatial, *["purse"] * (identity is not None)]
    place = rng.choice([{"follow": entity}, {"center": (rng.randrange(-4, 4), 1.0)}])
    extent = rng.choice([{"radius": rng.choice([0.0, 2.5, 5.0])}, {"chunks": rng.randrange(2)}])
    area = Area(tuple(rng.sample(names, 2)), spatial=spatial, **place, **extent)
    return area, lambda query, world: in_area(area, query, world)


def in_area(area, query, world):
    away = {str(id) for id in world._engine.state.by_name["_away"].entities().tolist()}
    placed = {row["entity_id"]: row for row in query(f"from {area.spatial}") if row["entity_id"] not in away}
    center = placed.get(str(area.follow)) if area.center is None else dict(zip("xz", area.center, strict=True))

    def inside(row):
        if center is None or row.get("floor", 0) != center.get("floor", 0):
            return False
        if area.radius is not None:
            return (row["x"] - center["x"]) ** 2 + (row["z"] - center["z"]) ** 2 <= area.radius**2
        return all(abs(row[axis] // 4 - center[axis] // 4) <= area.chunks for axis in "xz")

    ids = {id for id, row in placed.items() if inside(row)}
    sources = {"entities": "select entity_id, archetype, variant, tags from entities"}
    return {
        name: [row for row in query(sources.get(name, f"from {name}")) if row["entity_id"] in ids]
        for name in area.components
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_every_cache_equals_a_fresh_query_after_every_commit(seed):
    rng = random.Random(seed)
    with town(player_archetype="game:hero") as (world, hub):
        watchers = {identity: (Watcher(hub, identity), {}) for identity in (None, ws.ADMIN, *PEOPLE[:2])}
        for watcher, _ in watchers.values():
            watcher.subscribe(Events())
            watcher.subscribe(Events(tags=("loud",)))
        online, changed = {}, 0
        for _ in range(45):
            for identity, (watcher, expectations) in watchers.items():
                if len(expectations) > 2 and rng.random() < 0.15:
                    watcher.unsubscribe(id := rng.choice(list(expectations)))
                    del expectations[id]
                while len(expectations) < 3:
                    wanted, expected = request(rng, identity)
                    expectations[watcher.subscribe(wanted)] = expected
            if rng.random() < 0.15:
                person = rng.choice(PEOPLE)
                if person in online:
                    presence.disconnect(world._engine, online.pop(person))
                else:
                    online[person] = presence.connect(world._engine, Caller(person))
            else:
                with world.transaction() as tx:
                    for _ in range(rng.choice([1, 3, 10])):
                        change(tx, rng)
            for identity, (watcher, expectations) in watchers.items():
                changed += (count := len(watcher.read()))
                assert count <= 1
                query = cache(lambda sql, identity=identity: fresh(world, identity, sql))
                for id, expected in expectations.items():
                    for name, rows in expected(query, world).items():
                        assert watcher.rows(id, name) == ordered(rows), watcher.subscriber.views[id].key
        for identity, (watcher, _) in watchers.items():
            feed = world.as_caller(identity).events(limit=1000)["events"]
            assert watcher.events == [{name: event[name] for name in event if name != "audience"} for event in feed]
            for id in list(watcher.tables):
                watcher.unsubscribe(id)
        assert (changed > 40, [each.resets for each, _ in watchers.values()]) == (True, [[]] * 4)
        assert (hub._views, hub._routers) == ({}, {})
