"""No sequence of calls duplicates or loses an item. `REALM_SEEDS=200` tries more sequences."""

import contextlib
import importlib
import os
import random
from collections import Counter

import pytest

import worldstore as ws
from tests.bundled.belongings import kill, outfit, place

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("REALM_SEEDS", "1")))
STEPS = 1000
KIT = outfit(500, chain_mail=1, greatsword=1, shield=1, arrow=30)
ITEMS = [stack["item"] for stack in KIT["items"]]
SILLY_NUMBERS = [-(2**63), -1, 0, 10_001, 2**32, 2**63 - 1]
CALLS = {
    "pick_up": (5, "pile", "quantity"),
    "drop": (3, "item", "quantity"),
    "give": (4, "recipient", "item", "quantity", "copper"),
    "equip": (3, "item"),
    "unequip": (3, "item"),
    "loot": (4, "source"),
    "open_trade": (1, "partner"),
    "put_in_trade": (8, "trade", "item", "quantity", "copper"),
    "take_from_trade": (6, "trade", "item", "quantity", "copper"),
    "accept_trade": (20, "trade", "revision"),
    "cancel_trade": (1, "trade"),
}
"""How often each is called, and its parameters."""
HAPPENINGS = ["die", "despawn", "leave", "wait", "wait", "find_chest", "slay"]


def goods(holder):
    counts = Counter(copper=holder.copper)
    for stack in holder.items:
        counts[stack.item] += stack.quantity
    return counts


class Market:
    """Four players call at random. `expected` is all that has been put into their space."""

    def __init__(self, stage, seed):
        self.stage, self.world, self.random = stage, stage.world, random.Random(seed)
        self.expected, self.outcomes = Counter(), Counter()
        self.players, self.connections, self.offers, self.trades = [], {}, [], {}
        for _ in range(4):
            self.arrive()
        self.audit()

    def run(self):
        try:
            for step in range(STEPS):
                player = self.random.choice(self.players)
                if self.random.random() < 0.1:
                    self.connect(player)
                action = self.random.choice(HAPPENINGS) if self.random.random() < 0.06 else "call"
                getattr(self, action)(player)
                self.outcomes[action] += 1
                found = self.audit()
                assert found == self.expected, f"the goods do not add up after step {step}"
        finally:
            for connection in self.connections.values():
                connection.close()

    def audit(self):
        """Counts all the goods, and notes what there is for the next call to name."""
        with self.world.transaction() as tx:
            characters = [player.entity for player in self.players]
            self.piles, self.chests, self.creatures = (
                tx.within("location_state", (0, 0, 0), 100, layer, space=self.stage.space)
                for layer in ("item", "loot", "creature")
            )
            self.offers = [offer for offer in tx.table("offer") if offer.character in characters]
            self.trades = {offer.trade: tx.table("trade").get(offer.trade) for offer in self.offers}
            holders = {*characters, *self.chests, *self.creatures}
            self.inventories = {holder: tx.get(holder, "inventory_state") for holder in holders}
            inventories = list(self.inventories.values())
            found = Counter()
            for holder in inventories + self.offers:
                found.update(goods(holder))
            for pile in (tx.get(each, "item_state") for each in self.piles):
                assert pile.quantity > 0
                found[pile.item] += pile.quantity
            assert all(trade.expires_at > tx.now for trade in self.trades.values())
        assert len(self.offers) == 2 * len(self.trades)
        for each in inventories + self.offers:
            assert each.copper >= 0 and all(stack.quantity > 0 for stack in each.items)
        for each in inventories:
            assert {each.weapon, each.armor, each.shield} <= {None, *goods(each)}
            assert not (each.weapon == "greatsword" and each.shield)
        return found

    def call(self, player):
        [reducer] = self.random.choices(list(CALLS), [weight for weight, *_ in CALLS.values()])
        if "trade" in CALLS[reducer] and not self.likely(reducer, "trade", player, {}) and self.random.random() < 0.7:
            reducer = "open_trade"
        arguments = {}
        for name in CALLS[reducer][1:]:
            is_silly = self.random.random() < 0.07
            choices = (not is_silly and self.likely(reducer, name, player, arguments)) or self.silly(name)
            arguments[name] = self.random.choice(choices)
        try:
            result = self.world.as_caller(player.identity).call(reducer, **arguments)
        except (ws.Rejected, ws.InvalidArguments) as refusal:
            self.outcomes[refusal.code] += 1
        else:
            self.outcomes["completed" if result is True else reducer] += 1

    def likely(self, reducer, name, player, arguments):
        trade = self.trades.get(arguments.get("trade"))
        others = [each.entity for each in self.players if each is not player]
        carried = [stack.item for stack in self.inventories[player.entity].items]
        offered = [stack.item for offer in self.offers if offer.character == player.entity for stack in offer.items]
        return {
            "pile": self.piles,
            "source": self.chests * 3 + self.creatures,
            "recipient": others,
            "partner": others,
            "item": offered if reducer == "take_from_trade" else carried,
            "quantity": [1, 1, 1, 3],
            "copper": [0, 0, 1, 40],
            "trade": [offer.trade for offer in self.offers if offer.character == player.entity],
            "revision": [trade.revision] if trade else [],
        }[name]

    def silly(self, name):
        if name == "item":
            return [*ITEMS, None, "galley", "moon"]
        if name in ("quantity", "copper", "revision"):
            return SILLY_NUMBERS
        return [0, 2**64 - 1, *self.trades, *self.piles, *self.chests, *(each.entity for each in self.players)]

    def arrive(self):
        player = self.stage.player(x=self.random.choice([0, 1, 2, 3, 6]), inventory_state=KIT)
        self.stage.close()  # The market keeps each connection apart.
        self.players.append(player)
        self.connect(player)
        self.enters(player.entity)

    def enters(self, entity):
        self.expected += goods(self.stage.get(entity, "inventory_state"))

    def connect(self, player):
        if player.identity not in self.connections:
            self.connections[player.identity] = contextlib.ExitStack()
            self.connections[player.identity].enter_context(self.world.connect(player.identity))

    def leave(self, player):
        if connection := self.connections.pop(player.identity, None):
            connection.close()

    def die(self, player):
        kill(self.stage, player.entity)
        assert self.audit() == self.expected, "the goods do not add up after a death"
        self.call(player)
        self.succeed(player)

    def succeed(self, player):
        scores = importlib.import_module("reducers.characters").Scores(*[10] * 6)
        client = self.world.as_caller(player.identity)
        player.entity = client.call(
            "create_character", name=f"Heir {player.entity}", character_class="monk", scores=scores
        )
        self.stage.patch(player.entity, location_state={"x": 0, "y": 0, "z": 0, "space": self.stage.space})
        self.expected["quarterstaff"] += 1

    def despawn(self, player):
        self.world.call("world.despawn", entity=player.entity)
        self.players.remove(player)
        self.arrive()

    def wait(self, player):
        seconds = self.random.choice([6, 100, 300])
        self.outcomes["timed_out"] += bool(self.trades) and seconds == 300
        self.world.advance(seconds)

    def find_chest(self, player):
        self.enters(place(self.stage, "srd:loot"))

    def slay(self, player):
        goblin = self.stage.monster("goblin")
        kill(self.stage, goblin)
        self.enters(goblin)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_goods_always_add_up(stage, seed):
    market = Market(stage, seed)
    market.run()
    if seed == 0:
        wanted = {*CALLS, *HAPPENINGS, "completed", "timed_out", "cannot_carry", "not_enough", "out_of_reach"}
        assert wanted - set(+market.outcomes) == set(), "the sequence has become too tame"


def do_nothing(*arguments):
    pass


@pytest.mark.parametrize(
    ("module", "function"),
    [("items", "remove_items"), ("trade", "add_items"), ("loot", "remove_items")],
)
def test_a_planted_fault_is_found(stage, monkeypatch, module, function):
    monkeypatch.setattr(importlib.import_module(f"reducers.{module}"), function, do_nothing)
    with pytest.raises(AssertionError, match="do not add up"):
        Market(stage, 0).run()
