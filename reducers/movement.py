"""Getting about the map."""

import worldstore as ws
from reducers.combat import living_health
from schema.creatures import Position


@ws.reducer(public=True)
def move(tx: ws.Transaction, entity: ws.Entity, x: float, y: float, z: float) -> None:
    """Put a living creature at a point."""
    living_health(tx, entity)
    tx.set(entity, Position(x, y, z))
