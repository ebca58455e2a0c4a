"""A dog that follows its master."""

import math

import worldstore as ws
from reducers.acting import TOUCH, able_character, check_reach, distance, is_able
from reducers.geography import online_characters, point_of
from reducers.inventory import add_items, remove_items
from reducers.movement import approach
from reducers.travel import carry
from schema.config import Config
from schema.creatures import NpcState, Occupation, PetState
from schema.events import Died
from schema.locations import LocationState

PET_COPPER = 200
HAILING_DISTANCE = 30.0
HEEL = 10.0


@ws.reducer(public=True)
def buy_pet(tx: ws.Transaction, keeper: ws.Entity) -> ws.Entity:
    """Pay a kennel keeper within 30 feet 200 copper for a mastiff, if you have no pet. Returns it."""
    character = able_character(tx)
    check_reach(tx, character, keeper, HAILING_DISTANCE)
    npc = tx.find(keeper, NpcState)
    if npc is None or npc.occupation is not Occupation.kennel_keeper or not is_able(tx, keeper):
        raise ws.Rejected("invalid_target", "That is not a kennel keeper who can serve you.")
    if tx.table(PetState).where(master=character):
        raise ws.Rejected("has_pet", "You already have a pet.")
    remove_items(tx, character, [], PET_COPPER)
    add_items(tx, keeper, [], PET_COPPER)
    # As the player's child, it is away whenever they are.
    return tx.spawn("srd:pet", PetState(character), tx.get(keeper, LocationState), parent=character)


@ws.reducer
def run_pets(tx: ws.Transaction) -> None:
    """Bring pets to heel."""
    if not tx.table(Config).get().agents_enabled:
        return
    for master in online_characters(tx):
        for pet, _ in tx.table(PetState).where(master=master):
            feet = distance(tx, pet, master)
            if math.isinf(feet):
                carry(tx, pet, tx.get(master, LocationState).space, point_of(tx, master))
            elif feet > HEEL:
                approach(tx, pet, master, TOUCH)


@ws.on_event(Died)
def part_from_master(tx: ws.Transaction, event: Died) -> None:
    if tx.exists(event.victim) and tx.has(event.victim, PetState):
        tx.set(event.victim, PetState())
