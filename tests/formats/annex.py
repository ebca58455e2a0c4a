"""A second world in the fixtures from version 2 on, with what that version began to store."""

import shutil
from datetime import timedelta

import worldstore as ws
from tests.formats.museum import OPENING, OWNER, Position

FRIEND = ws.Identity("cd" * 32)


class Purse(ws.Component, public="owner"):
    gold: int = 0


class Badge(ws.Component):
    rank: int = 0


class Tipped(ws.Event, visible_to="to"):
    to: ws.Identity
    gold: int


@ws.reducer
def tip(tx, to: ws.Identity, gold: int) -> None:
    tx.patch(tx.player(to), Purse, gold=tx.get(tx.player(to), Purse).gold + gold)
    tx.emit(Tipped(to, gold))


GUEST = ws.Archetype("game:guest", Position(), Purse())


def open_annex(data, *more, **history):
    settings = {"player_archetype": "game:guest", "history": {"recent_events": 1, **history}}
    module = ws.Module(Position, Purse, Tipped, tip, GUEST, more, **settings)
    return ws.World.open(module, data, clock=ws.ManualClock(OPENING))


def fill(folder):
    """An archive, a shipment, a dormant component, an archived entity, schedules, and a connection left open."""
    with open_annex(folder / "working", Badge) as world, world.connect(OWNER), world.transaction() as tx:
        tx.set(tx.player(OWNER), Badge(4))
        tx.archive(tx.spawn(Position(1, 2), Purse(9)))
        tx.schedule(tip, {"to": OWNER, "gold": 100}, after=timedelta(hours=1))
        tx.schedule(tip, {"to": OWNER, "gold": 1000}, every=timedelta(days=1), key="wage")
    with open_annex(folder / "working", ship_to=str(folder / "shipped")) as world:
        world.call(tip, to=OWNER, gold=1)
        world.call(tip, to=OWNER, gold=2)
        world.compact()
        world.ship()
        world.export(folder / "export")
        (folder / "export/views.duckdb").unlink()  # It names the folder, and each export writes it again.
        with world.connect(FRIEND):
            world.call(tip, to=FRIEND, gold=5)
            ignored = shutil.ignore_patterns("lock", "locks", "holder.json")
            shutil.copytree(folder / "working", folder / "annex", ignore=ignored)
