"""Things to carry. An item is in exactly one place: an inventory, the ground, or the escrow of a trade."""

from typing import Annotated

import worldstore as ws
from schema.equipment import Equipment
from schema.locations import LocationState


class Stack(ws.Record):
    item: ws.Ref[Equipment]
    quantity: ws.u32 = 1


class InventoryState(ws.Component, public="owner"):
    """What is held or worn is among `items` too."""

    copper: int = 0
    items: list[Stack] = []
    weapon: ws.Ref[Equipment] | None = None
    armor: ws.Ref[Equipment] | None = None
    shield: ws.Ref[Equipment] | None = None


class ItemState(ws.Component, public=True, requires=(LocationState,)):
    """A stack that lies on the ground."""

    item: Annotated[ws.Ref[Equipment], ws.Index]
    quantity: ws.u32 = 1


class LootState(ws.Component, public=True, requires=(InventoryState, LocationState)):
    """Anyone within reach may empty its inventory: it is a chest, or a corpse."""


class Goods(ws.Record):
    items: list[Stack] = []
    copper: int = 0
