"""What the world must hold, worked out in plain Python. It uses nothing of worldstore."""

import copy
from dataclasses import dataclass, field, replace
from datetime import datetime

from tests.simulator.violation import expect

REBASES = ("world.restore", "world.migrate")


@dataclass
class State:
    version: int
    purses: dict = field(default_factory=dict)
    archived: dict = field(default_factory=dict)
    receipts: dict = field(default_factory=dict)
    last_entity: int = 0
    last_receipt: int = 0


@dataclass(frozen=True)
class Entry:
    """A transaction, and the state after it."""

    tx: int
    time: datetime
    reducer: str
    state: State
    events: tuple = ()


def called(before, reducer, arguments):
    """The state after a call, its result and its events."""
    state, result, events = copy.deepcopy(before), None, ()
    match reducer, arguments:
        case "settle", {"gold": gold}:
            result = state.last_entity = state.last_entity + 1
            state.purses[result] = gold
        case "settle_many", {"count": count}:
            result = [state.last_entity + 1 + number for number in range(count)]
            state.purses |= dict.fromkeys(result, 0)
            state.last_entity += count
        case "pay", {"payer": payer, "payee": payee, "gold": gold}:
            state.purses[payer] -= gold
            state.purses[payee] += gold
            result = state.last_receipt = state.last_receipt + 1
            state.receipts[result] = gold, (None, 7, 7, 9, 9)[state.version]
            events = ({"receipt": result, "gold": gold},)
        case "tax", {"gold": gold}:
            state.purses = {entity: had - gold for entity, had in state.purses.items()}
        case "shred", {"receipt": receipt}:
            del state.receipts[receipt]
        case "banish", {"who": who}:
            del state.purses[who]
        case "archive", {"who": who}:
            state.archived[who] = state.purses.pop(who)
        case "revive", {"who": who}:
            state.purses[who] = state.archived.pop(who)
        case _:
            raise ValueError(reducer)
    return state, result, events


def migrated(before, version):
    state = copy.deepcopy(before)
    for step in range(before.version + 1, version + 1):
        if step == 1:
            state.receipts = {id: (gold, 7) for id, (gold, _) in state.receipts.items()}
        for purses in (state.purses, state.archived) if step in (2, 4) else ():
            purses.update({entity: gold * 2 if step == 2 else gold + 1000 for entity, gold in purses.items()})
    return replace(state, version=version)


class Oracle:
    """Entries beyond `acknowledged` are in doubt: after a crash, any number of the first of them may be there."""

    def __init__(self, version):
        self.version = version
        """Of the code. The stored world follows at its next open."""
        self.entries = []
        self.acknowledged = 0
        self.before_last_group = 0
        """The last transaction that the last fsync of the log did not bring."""
        self.oldest_promised = 1
        """Retention may have given up the moments before this."""
        self.events_promised_from = None
        """And the events before this time."""
        self.snapshots = {}
        self.deleted_snapshots = set()
        self.shipped_tx = 0

    @property
    def tx(self):
        return len(self.entries)

    @property
    def state(self):
        return self.entries[-1].state

    def state_at(self, tx):
        """In today's schema."""
        return migrated(self.entries[tx - 1].state, self.version)

    def tx_by(self, time):
        return sum(entry.time <= time for entry in self.entries)

    def draw_moment(self, random, first_tx):
        """A number or a time, and the transaction that it means."""
        entry = random.choice(self.entries[min(first_tx, self.tx) - 1 :])
        return (entry.tx, entry.tx) if random.random() < 0.5 else (entry.time, self.tx_by(entry.time))

    def events(self, last_tx):
        """The sequence number, transaction and payload of each."""
        found = [(entry.tx, payload) for entry in self.entries[:last_tx] for payload in entry.events]
        return [(sequence, *event) for sequence, event in enumerate(found, 1)]

    def promises_events_of(self, tx):
        return self.events_promised_from is None or self.entries[tx - 1].time >= self.events_promised_from

    def propose(self, time, reducer, state, events=()):
        self.entries.append(Entry(self.tx + 1, time, reducer, state, events))

    def propose_restore(self, time, source_tx):
        ids = {"last_entity": self.state.last_entity, "last_receipt": self.state.last_receipt}
        self.propose(time, "world.restore", replace(self.state_at(source_tx), **ids))

    def settle(self, tx):
        """The world says that it is at `tx`, and nothing is in doubt any more."""
        expect(tx >= self.acknowledged, f"Transaction {self.acknowledged} was acknowledged, and the world is at {tx}.")
        expect(tx <= self.tx, f"The world is at transaction {tx}, and only {self.tx} were made.")
        if tx > self.acknowledged:
            self.before_last_group = self.acknowledged
        self.entries, self.acknowledged = self.entries[:tx], tx

    def settle_at_open(self, time, tx):
        """Opening makes a transaction of its own in a new world, and in one whose code has changed."""
        if not self.entries:
            self.propose(time, "world.init", State(self.version))
        elif self.state.version != self.version:
            self.settle(tx - 1)
            self.snapshots[f"before-migrate-{tx - 1}"] = tx - 1
            self.propose(time, "world.migrate", migrated(self.state, self.version))
        self.settle(tx)
        expect(self.entries, "The world has no first transaction.")
