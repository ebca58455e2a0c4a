"""A client's cache, kept as docs/live.md says, which fails on any message that does not fit it."""

import msgspec

from worldstore.engine.caller import Caller
from worldstore.live.hub import Hub, Query
from worldstore.live.subscriber import Reset, Subscribed, Subscriber
from worldstore.server.live.replies import JSON


class Cache:
    def __init__(self):
        self.tables, self.keys, self.events, self.tx = {}, {}, [], 0

    def take(self, message):
        if message["type"] == "subscribed":
            self.keys |= {name: table["key"] for name, table in message["tables"].items()}
            self.tables[message["id"]] = {
                name: {self.key(name, row): row for row in table["rows"]} for name, table in message["tables"].items()
            }
        elif message["type"] == "update":
            assert message["tx"] > self.tx
            assert message["changes"] or message["events"]
            self.events += message.get("events", [])
            for change in message["changes"]:
                for name, delta in change["tables"].items():
                    self._apply(self.tables[change["id"]][name], name, delta)
        self.tx = max(self.tx, message.get("tx", 0))

    def _apply(self, rows, name, delta):
        keys = [self.key(name, row) for listed in delta.values() for row in listed]
        assert len(set(keys)) == len(keys) > 0
        for row in delta.get("deletes", ()):
            assert list(row) == self.keys[name]
            del rows[self.key(name, row)]
        for operation in ("inserts", "updates"):
            for row in delta.get(operation, ()):
                assert (self.key(name, row) in rows) == (operation == "updates")
                rows[self.key(name, row)] = row

    def key(self, name, row):
        return tuple(row[column] for column in self.keys[name])

    def rows(self, id, name=None):
        (rows,) = self.tables[id].values() if name is None else [self.tables[id][name]]
        return ordered(rows.values())


def ordered(rows):
    return sorted(rows, key=str)


class Watcher(Cache):
    """Straight on a hub, with no socket."""

    def __init__(self, hub: Hub, identity):
        super().__init__()
        self.hub, self.subscriber, self.resets = hub, Subscriber(Caller(identity)), []
        hub.join(self.subscriber)

    def subscribe(self, request, *params):
        id = max(self.tables, default=0) + 1
        self.hub.subscribe(self.subscriber, id, Query(request, params) if isinstance(request, str) else request)
        self.read()
        return id

    def unsubscribe(self, id):
        self.hub.unsubscribe(self.subscriber, id)
        del self.tables[id]

    def read(self):
        """Gives the messages."""
        messages = []
        while self.subscriber.outbox:
            _, item = self.subscriber.outbox.popleft()
            if isinstance(item, Reset):
                self.resets.append(item.reason)
                self.tables.clear()
                continue
            self._check_old_rows(item)
            message = JSON.subscribed(item) if isinstance(item, Subscribed) else JSON.update(item)
            messages.append(msgspec.json.decode(JSON.encode(message)))
            self.take(messages[-1])
        return messages

    def _check_old_rows(self, item):
        """Another protocol sends whole rows where this one sends keys or nothing."""
        for id, delta in getattr(item, "parts", ()):
            for table in delta.tables:
                shape, held = table.shape, self.tables[id][table.shape.name]
                for old in [*table.deletes, *(shape.row(row.key, table.before[row.key]) for row in table.updates)]:
                    row = msgspec.json.decode(msgspec.json.encode(shape.to_json(old.key, old.cells)))
                    assert held[self.key(shape.name, row)] == row
