"""Enemy camps and rewards come of named events, so that a mod can add its own by listening too."""

import math
from datetime import timedelta

import worldstore as ws
from reducers.expiry import discard_after
from reducers.geography import locations, point_near, point_of
from reducers.inventory import add_items
from reducers.loaders import founded
from schema.atlas import Place
from schema.config import Config
from schema.creatures import EnemyState
from schema.locations import LocationKind, LocationState
from schema.upkeep import GenerateEnemyCamps, GenerateRewards, RewardState

CAMPS = ("srd:goblin-camp", "srd:bandit-camp")
MAX_CAMPS = 6
CAMP_DISTANCE = (500.0, 800.0)
"""From a town."""
CAMP_CLEARANCE = 120.0
CAMP_LIFETIME = timedelta(hours=12)
MAX_REWARDS = 20
REWARD_LIFETIME = timedelta(days=1)


@ws.reducer
def renew_camps_and_rewards(tx: ws.Transaction) -> None:
    """Emit `GenerateEnemyCamps` and `GenerateRewards`."""
    if tx.table(Config).get().agents_enabled:
        tx.emit(GenerateEnemyCamps())
        tx.emit(GenerateRewards())


@ws.on_event(GenerateEnemyCamps)
def pitch_camps(tx: ws.Transaction, event: GenerateEnemyCamps) -> None:
    """One try for each camp that is lacking. A site that is taken is left until the next event."""
    towns = locations(tx, LocationKind.town)
    for _ in range(MAX_CAMPS - len(locations(tx, LocationKind.camp)) if towns else 0):
        x, z = point_near(tx, point_of(tx, tx.random.choice(towns)), CAMP_DISTANCE[1], CAMP_DISTANCE[0])
        if not any(tx.within(LocationState, (x, 0, z), CAMP_CLEARANCE, layer) for layer in ("location", "player")):
            camp = tx.spawn(tx.random.choice(CAMPS), at=(x, 0, z), yaw=tx.random.uniform(0, math.tau))
            _muster(tx, camp)
            discard_after(tx, camp, CAMP_LIFETIME)


def _muster(tx: ws.Transaction, camp: ws.Entity) -> None:
    for child in tx.children(camp):
        if tx.has(child, EnemyState):
            tx.patch(child, EnemyState, herd=camp)


@ws.on_event(GenerateRewards)
def hide_rewards(tx: ws.Transaction, event: GenerateRewards) -> None:
    """A chest for each place that has `treasure` and lacks one."""
    rewards = tx.table(RewardState)
    for place in tx.table(Place):
        location = founded(tx, Place, place.key)
        if location and place.treasure and len(rewards) < MAX_REWARDS and not rewards.where(location=location):
            x, z = point_near(tx, (place.x, place.z), place.radius / 2)
            chest = tx.spawn("srd:loot", RewardState(location), at=(x, 0, z), space=place.space)
            add_items(tx, chest, [], tx.random.randint(place.treasure // 2, place.treasure))
            discard_after(tx, chest, REWARD_LIFETIME)
