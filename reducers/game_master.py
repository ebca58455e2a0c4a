"""What only the admin may do to the world at large."""

import worldstore as ws
from reducers.agents import schedule_agents
from schema.config import Config
from schema.monsters import Monster


@ws.reducer
def spawn(
    tx: ws.Transaction, monster: ws.Ref[Monster], x: float = 0.0, y: float = 0.0, z: float = 0.0, space: ws.u16 = 0
) -> ws.Entity:
    """Spawn one monster, such as "goblin", at a point. Returns its entity."""
    return tx.spawn(tx.table(Monster).get(monster).archetype, at=(x, y, z), space=space)


@ws.reducer
def enable_agents(tx: ws.Transaction, enabled: bool) -> None:
    """Start or stop all that moves and acts by itself."""
    tx.table(Config).patch(agents_enabled=enabled)
    schedule_agents(tx)
