"""How an empty world becomes the realm."""

import itertools

import worldstore as ws
from reducers.agents import schedule_agents
from reducers.geography import MAP_REGIONS
from reducers.loaders import load_exits, load_factions, load_people, load_places, load_standings
from reducers.wilds import populate_wilds
from schema.upkeep import GenerateEnemyCamps, GenerateRewards, Region

LOADERS = (load_factions, load_standings, load_places, load_exits, load_people)


@ws.on_init
def found_new_world(tx: ws.Transaction) -> None:
    found_realm(tx)


@ws.reducer
def found_realm(tx: ws.Transaction) -> None:
    """Spawn whatever the world lacks of static_data/realm/, and start its agents. A second call adds nothing."""
    for load in LOADERS:
        load(tx)
    if not len(tx.table(Region)):
        for x, z in itertools.product(MAP_REGIONS, MAP_REGIONS):
            tx.table(Region).insert(Region(x, z, tx.now))
        populate_wilds(tx)
        tx.emit(GenerateEnemyCamps())
        tx.emit(GenerateRewards())
    schedule_agents(tx)
