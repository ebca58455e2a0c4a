"""Now and then, a band falls on a town."""

from datetime import timedelta

import worldstore as ws
from reducers.expiry import discard_after
from reducers.geography import living_near, locations, point_near, point_of
from reducers.herds import BAND, set_upon
from reducers.wilds import spawn_members
from schema.config import Config
from schema.creatures import NpcState, Occupation
from schema.locations import LocationDescriptionState, LocationKind

RAIDERS = {"kobold": 4, "giant-rat": 4, "goblin": 3}
RAID_DISTANCE = 70.0
RAID_LIFETIME = timedelta(minutes=15)


@ws.reducer
def raid(tx: ws.Transaction) -> None:
    """Send a band against one of a town's guards. A town that has none left is spared."""
    if not tx.table(Config).get().agents_enabled:
        return
    guards = [guard for town in locations(tx, LocationKind.town) for guard in _guards_of(tx, town)]
    if not guards:
        return
    guard, (monster, count) = tx.random.choice(guards), tx.random.choice(list(RAIDERS.items()))
    x, z = point_near(tx, point_of(tx, guard), RAID_DISTANCE, RAID_DISTANCE)
    band = tx.spawn(BAND, at=(x, 0, z))
    for raider in spawn_members(tx, band, monster, count):
        discard_after(tx, raider, RAID_LIFETIME)
    set_upon(tx, band, guard)


def _guards_of(tx: ws.Transaction, town: ws.Entity) -> list[ws.Entity]:
    npcs = living_near(tx, town, tx.get(town, LocationDescriptionState).radius, "npc")
    return [npc for npc in npcs if tx.get(npc, NpcState).occupation is Occupation.guard]
