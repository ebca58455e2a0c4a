"""An edit that takes away a key, wherever something stored refers to it."""

import pytest

import worldstore as ws


class Item(ws.StaticTable, source="items.csv"):
    key: str


class Stack(ws.Record):
    item: ws.Ref[Item]


class Coins(ws.Record):
    count: int


class Bag(ws.Component):
    held: ws.Ref[Item] | None = None
    stacks: list[Stack] = ws.field(default_factory=list)
    slots: dict[str, ws.Ref[Item] | None] = ws.field(default_factory=dict)
    prize: Stack | Coins | None = None
    pair: tuple[int, ws.Ref[Item]] | None = None
    note: str = ""


class Offer(ws.Table, primary_key="id"):
    id: int
    stacks: list[Stack]


@ws.reducer
def deliver(tx: ws.Transaction, stacks: list[Stack]) -> None:
    tx.spawn(Bag(stacks=stacks))


@ws.reducer(history=False)
def smuggle(tx: ws.Transaction, stacks: list[Stack]) -> None:
    pass


AXE = [Stack("axe")]
USES = {
    "Bag.held": lambda tx: tx.spawn(Bag(held="axe")),
    "Bag.stacks": lambda tx: tx.spawn(Bag(stacks=AXE * 2)),
    "Bag.slots": lambda tx: tx.spawn(Bag(slots={"left": None, "right": "axe"})),
    "Bag.prize": lambda tx: tx.spawn(Bag(prize=Stack("axe"))),
    "Bag.pair": lambda tx: tx.spawn(Bag(pair=(1, "axe"))),
    "Offer.stacks": lambda tx: tx.table(Offer).insert(Offer(1, AXE)),
    "deliver": lambda tx: tx.schedule(deliver, {"stacks": AXE}, after=60),
    "smuggle": lambda tx: tx.schedule(smuggle, {"stacks": AXE}, after=60),
}


@pytest.fixture
def items(tmp_path):
    (tmp_path / "items.csv").write_text("key\naxe\nrope\n")
    return tmp_path / "items.csv"


@pytest.fixture
def module(items):
    return ws.Module(Item, Bag, Offer, deliver, smuggle, static_data=items.parent)


@pytest.mark.parametrize("user", USES)
def test_a_reload_refuses_and_changes_nothing(items, module, user):
    with ws.World.memory(module) as world:
        with world.transaction() as tx:
            USES[user](tx)
        before = world.tx
        items.write_text("key\nrope\n")
        with pytest.raises(ws.InvalidWorld, match=r"\(1\) refer to 'axe'") as caught:
            world.reload()
        assert [(found.file, found.object) for found in caught.value.diagnostics] == [(str(items), user)]
        with world.transaction() as tx:
            assert [item.key for item in tx.table(Item)] == ["axe", "rope"]
        items.write_text("key\naxe\n")
        assert (world.tx, world.reload(), world.tx) == (before, True, before + 1)


def test_a_start_holds_a_schedule_until_its_key_is_back(tmp_path, items, module):
    with ws.World.open(module, tmp_path / "data") as world, world.transaction() as tx:
        USES["deliver"](tx)
    items.write_text("key\nrope\n")
    with ws.World.open(module, tmp_path / "data") as world:
        assert "held: 1" in world.warnings[0]
        assert not world.reload()
        items.write_text("key\naxe\n")
        assert (world.reload(), world.warnings) == (True, [])


def test_a_reload_warns_of_archived_entities_that_it_strands(items, module, caplog):
    with ws.World.memory(module) as world:
        with world.transaction() as tx:
            bags = [tx.spawn(bag) for bag in (Bag(note="axe"), Bag(stacks=AXE), Bag(held="axe"), Bag(held="rope"))]
            tx.archive_many(bags)
        items.write_text("key\nrope\n")
        assert world.reload()
    (warning,) = caplog.messages
    assert f"(2, such as {bags[1]}) refer to 'axe'" in warning
