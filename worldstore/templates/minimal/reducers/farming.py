"""What can happen in the world. Each reducer is one transaction: if it raises, nothing has changed."""

from datetime import timedelta

import worldstore as ws
from schema.farm import Crop, Harvested, Plant


@ws.on_init
def first_plant(tx: ws.Transaction) -> None:
    tx.spawn("game:turnip", at=(0, 0, 0))


@ws.reducer(public=True)
def sow(tx: ws.Transaction, crop: ws.Ref[Crop], x: float = 0.0, z: float = 0.0) -> ws.Entity:
    """Sow a crop, such as "wheat", at a point. Returns the plant."""
    ripe_at = tx.now + timedelta(minutes=tx.table(Crop).get(crop).grow_minutes)
    return tx.spawn(f"game:{crop}", ws.patch(Plant, ripe_at=ripe_at), at=(x, 0, z))


@ws.reducer(public=True)
def harvest(tx: ws.Transaction, plant: ws.Entity) -> int:
    """Pull up a ripe plant. Returns the coins that it is worth."""
    grown = tx.get(plant, Plant)
    if grown.ripe_at is not None and tx.now < grown.ripe_at:
        raise ws.Rejected("not_ripe", f"The {grown.crop} is not ripe yet.")
    coins = tx.table(Crop).get(grown.crop).coins
    tx.despawn(plant)
    tx.emit(Harvested(crop=grown.crop, coins=coins))
    return coins
