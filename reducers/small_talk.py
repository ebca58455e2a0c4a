"""The rule by which a townsperson answers without a model. It needs no dice."""

import math
import re

import worldstore as ws
from reducers.acting import distance
from reducers.chronicle import name_of
from reducers.geography import locations
from schema.creatures import NpcState, Occupation
from schema.locations import LocationKind, LocationState
from schema.society import Bond, MemoryState, RelationshipState

GREETINGS = {
    Bond.acquaintance: "Good day, {}.",
    Bond.ally: "{}, my friend!",
    Bond.debtor: "I have not forgotten your kindness, {}.",
}
SHOP_TALK = {
    Occupation.villager: "There is always work to do.",
    Occupation.guard: "Keep the peace, and we shall get along.",
    Occupation.healer: "Stand by me if you are hurt.",
    Occupation.merchant: "The roads are long, and the margins thin.",
    Occupation.kennel_keeper: "A mastiff is good company on the road.",
}
ASKS_FOR_NEWS = re.compile(r"\b(news|happen\w*|seen|heard|remember|rumou?rs?)\b", re.IGNORECASE)


def stock_answer(tx: ws.Transaction, npc: ws.Entity, character: ws.Entity, said: str) -> str:
    if (bond := bond_with(tx, npc, character)) is Bond.enemy:
        return "I have nothing to say to you."
    topic = _way_to_town(tx, npc, said) or _news(tx, npc, said) or SHOP_TALK[tx.get(npc, NpcState).occupation]
    return f"{GREETINGS[bond].format(name_of(tx, character))} {topic}"


def bond_with(tx: ws.Transaction, npc: ws.Entity, character: ws.Entity) -> Bond:
    known = tx.table(RelationshipState).find(npc, character)
    return known.bond if known else Bond.acquaintance


def _way_to_town(tx: ws.Transaction, npc: ws.Entity, said: str) -> str | None:
    for town in locations(tx, LocationKind.town):
        if (name := name_of(tx, town)).casefold() in said.casefold():
            place, feet = tx.get(town, LocationState), distance(tx, npc, town)
            how_far = f", {feet:.0f} feet from here" if math.isfinite(feet) else ""
            return f"The middle of {name} is at ({place.x:.0f}, {place.z:.0f}){how_far}."
    return None


def _news(tx: ws.Transaction, npc: ws.Entity, said: str) -> str | None:
    if not ASKS_FOR_NEWS.search(said):
        return None
    memories = tx.table(MemoryState).where(character=npc)
    striking = max(memories, key=lambda memory: (memory.importance, memory.time, memory.id), default=None)
    return f"This I remember: {striking.text}" if striking else "Nothing has happened here."
