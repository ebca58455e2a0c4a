"""What happens. An event is never changed or taken back, even by a restore."""

from enum import Enum, auto

import worldstore as ws


class Deed(Enum):
    arrived = auto()
    attacked = auto()
    killed = auto()
    healed = auto()
    gave = auto()
    traded = auto()
    looted = auto()
    joined = auto()
    left = auto()
    claimed = auto()


class WorldEventLog(ws.Event, public=True):
    """The world's own memory. Each is tagged with its deed, and with `location:<id>` if it has one."""

    deed: Deed
    actor: ws.Entity
    target: ws.Entity | None
    location: ws.Entity | None
    text: str


class Hurt(ws.Event, public=True):
    victim: ws.Entity
    attacker: ws.Entity | None
    amount: int


class Died(ws.Event, public=True):
    victim: ws.Entity
    killer: ws.Entity | None = None
