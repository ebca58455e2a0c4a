"""After random transactions, every read path gives each caller what plain rules pick from the admin's rows."""

import math
import random
from collections import Counter

import pytest

import worldstore as ws
from tests.visibility import guild as g
from tests.visibility.looking import PLAYERS, feed
from worldstore.history.archive import event_files
from worldstore.sql import seen_rows

pytestmark = pytest.mark.slow

COMPONENTS = ("position", "brain", "purse", "enlisted", "beacon")
KEYS = {
    **dict.fromkeys(("position", "purse", "beacon"), ("entity_id",)),
    **dict.fromkeys(("chat", "trade"), ("id",)),
    "member": ("party", "who"),
    "letter": ("box", "slot"),
    "throne": (),
}
READS = {
    "seer": {"brain", "trade", "plotted"},
    "warden": {"beacon", "trade", "said"},
    "analytics": {*COMPONENTS, *KEYS, "plotted", "said", "whispered"},
    "backup": set(),
}
"""By role, the classes of which it sees every row."""


class Model:
    def __init__(self, world):
        self.all = {name: world.sql(f"from {name}").to_pylist() for name in {*KEYS, *COMPONENTS, "entities"}}
        self.owners = {row["entity_id"]: row["owner"] for row in self.all["entities"]}

    def who_sees(self, table, row):
        found = self.players_who_see(table, row)
        return found | {role for role, tables in READS.items() if table in tables or None in found}

    def players_who_see(self, table, row):
        owner = self.owners.get(row.get("entity_id"))
        match table:
            case "position" | "rang":
                return {*PLAYERS, None}
            case "purse":
                found = [owner]
            case "member" | "chat" | "said":
                found = [each["who"] for each in self.all["member"] if each["party"] == row["party"]]
            case "trade":
                found = [row["seller"], row["buyer"]]
            case "letter":
                found = row["readers"] or []
            case "throne":
                found = [row["ruler"], *row["court"]]
            case "whispered":
                found = [row["to"]]
            case "beacon":
                squad = [each["entity_id"] for each in self.all["enlisted"] if each["number"] == row["squad"]]
                found = [owner, *row["spies"], *map(self.owners.get, squad)]
            case _:
                found = []
        return set(found) - {None}

    def rows(self, table, who):
        return [row for row in self.all[table] if who in self.who_sees(table, row)]


def change(tx, pick):
    who, anyone, small = pick.choice(PLAYERS), pick.choice([*PLAYERS, None]), pick.randrange(3)
    some, text = pick.sample(PLAYERS, pick.randrange(3)), f"t{pick.getrandbits(40)}"
    x, z, id = pick.uniform(-60, 60), pick.uniform(-60, 60), pick.randrange(1, 7)
    beacon = g.Beacon(x, z, pick.choice([0, 0, 1]), pick.choice([small, None]), some[:1], text)
    parts = [g.Position(x, z), g.Brain(text), g.Purse(text), g.Enlisted(small), beacon, beacon]
    live = [entity for entity in range(1, 100) if tx.exists(entity)] or [tx.spawn(g.Brain())]
    entity = pick.choice(live)
    actions = [
        *[lambda: tx.spawn(None, *pick.sample(parts[:5], 2), owner=anyone, parent=pick.choice([entity, None]))] * 3,
        *[lambda: tx.set(entity, pick.choice(parts))] * 2,
        lambda: tx.remove(entity, pick.choice(COMPONENTS)),
        lambda: tx.set_owner(entity, anyone),
        lambda: tx.set_tags(entity, ["odd"][:small]),
        lambda: tx.children(entity) or tx.despawn(entity),
        *[lambda: tx.table(g.Member).upsert(g.Member(small, who, text))] * 2,
        lambda: tx.table(g.Member).delete((small, who)),
        lambda: tx.table(g.Chat).upsert(g.Chat(pick.choice([small, small, None]), text, id)),
        lambda: tx.table(g.Trade).upsert(g.Trade(who, anyone, text, id)),
        lambda: tx.table(pick.choice([g.Chat, g.Trade])).delete(id),
        lambda: tx.table(g.Letter).upsert(g.Letter(pick.choice("pq"), small, some or None, text)),
        lambda: tx.table(g.Throne).upsert(g.Throne(anyone, some, text)),
        *[lambda: tx.emit(pick.choice([g.Rang(text), g.Plotted(text), g.Whispered(anyone, text)]))] * 2,
        *[lambda: tx.emit(g.Said(small, text), tags=["odd"][:small])] * 2,
    ]
    pick.choice(actions)()


def same(found, expected):
    return Counter(map(repr, found)) == Counter(map(repr, expected))


def check_tables(reader, model, who, pick):
    for table in ("brain", "enlisted"):
        if table in READS.get(who, ()):
            assert same(reader.sql(f"from {table}").to_pylist(), model.all[table])
        else:
            with pytest.raises(ws.NotFound):
                reader.sql(f"from {table}")
    for table, key in KEYS.items() if who else [("position", ("entity_id",))]:
        seen = model.rows(table, who)
        assert same(reader.sql(f"from {table}").to_pylist(), seen), table
        if key and model.all[table]:
            chosen = pick.choices(model.all[table], k=2)
            wanted = [[row[column] for row in chosen] for column in key]
            query = f"from {table} where " + " and ".join(f"{column} in ?" for column in key)
            expected = [row for row in seen if all(row[c] in cells for c, cells in zip(key, wanted, strict=True))]
            assert same(reader.sql(query, wanted).to_pylist(), expected), query
    if who:
        chunks = reader.sql("select chunk_index, entities from beacon_chunks").to_pydict().values()
        assert dict(zip(*chunks, strict=True)) == Counter(row["chunk_index"] for row in model.rows("beacon", who))


def check_entities(reader, model, who, pick, parents):
    components = {id: set() for id in model.owners}
    for table in COMPONENTS:
        for row in model.rows(table, who):
            components[row["entity_id"]].add(table)
    seen = [row for row in model.all["entities"] if components[row["entity_id"]]]
    assert same(reader.sql("from entities").to_pylist(), seen)
    for column, cell in (("owner", pick.choice(PLAYERS)), ("entity_id", pick.choice([1, *components]))):
        found = reader.sql(f"from entities where {column} = ?", [cell]).to_pylist()
        assert same(found, [row for row in seen if row[column] == cell])
    for id, tables in components.items():
        if tables:
            found, parent = reader.entity(id), parents.get(id)
            assert (set(found["components"]), found["parent"]) == (
                tables,
                str(parent) if components.get(parent) else None,
            )
        else:
            with pytest.raises(ws.NotFound, match="There is no entity"):
                reader.entity(id)


def check_near(reader, model, who, pick):
    center, radius = (pick.uniform(-60, 60), 0.0), pick.choice([50, math.inf])
    floor, limit, tag = pick.choice([0, 0, 1]), pick.randrange(1, 4), pick.choice([None, None, "odd"])
    tagged = {row["entity_id"] for row in model.all["entities"] if tag in (None, *row["tags"])}
    rows = [row for row in model.rows("beacon", who) if row["floor"] == floor and row["entity_id"] in tagged]
    by_distance = sorted((math.dist(center, (row["x"], row["z"])), row["entity_id"]) for row in rows)
    expected = [str(id) for distance, id in by_distance if distance <= radius]
    found = reader.near(center, radius, component="beacon", space=floor, limit=limit, tag=tag)
    assert ([each["entity_id"] for each in found["entities"]], found["more"]) == (
        expected[:limit],
        len(expected) > limit,
    )


def check_events(reader, events, who, pick, recent):
    seen = [event for event, audience in events if who in audience]
    assert feed(reader, limit=pick.choice([1, 3, 100])) == seen
    assert feed(reader, tag="odd") == [event for event in seen if event["tags"]]
    if who:
        assert feed(reader, kind="said") == [event for event in seen if event["kind"] == "said"]
    found = reader.sql("select sequence from events order by 1").column(0).to_pylist()
    assert found == [event["sequence"] for event in seen if event["sequence"] in recent]


@pytest.mark.parametrize("seed", range(2))
def test_every_path_follows_the_rules(seed, tmp_path, monkeypatch):
    pick, events = random.Random(seed), []
    monkeypatch.setattr(event_files, "MAX_FILE_EVENTS", 5)
    monkeypatch.setattr(seen_rows, "MAX_KEYS_TESTED", 1 if seed == 0 else 64)
    with ws.World.open(ws.Module(g, history={"recent_events": 6}), tmp_path) as world:
        world._runtime.history.upkeep.chores["compaction"].stop()
        for step in range(4):
            with world.transaction() as tx:
                for _ in range(40):
                    change(tx, pick)
            model = Model(world)
            for event in world.events(after=len(events))["events"]:
                event.pop("audience", None)
                events.append((event, model.who_sees(event["kind"], event["payload"])))
            if step == 2:
                assert world.compact().events_rotated
            parents = dict(
                zip(*world.sql("select entity_id, parent from entity_parents").to_pydict().values(), strict=True)
            )
            recent = world.sql("select sequence from events").column(0).to_pylist()
            for who in (*PLAYERS, None, *list(READS)[(seed + step) % 2 :: 2]):
                reader = world.as_role(who) if who in READS else world.as_caller(who)
                check_tables(reader, model, who, pick)
                check_entities(reader, model, who, pick, parents)
                check_events(reader, events, who, pick, recent)
                for _ in range(5 if who else 0):
                    check_near(reader, model, who, pick)
