"""Remembering, and keeping what is remembered within bounds."""

from collections.abc import Callable

import worldstore as ws
from reducers.summaries import merge_alike
from schema.config import Config
from schema.events import WorldEventLog
from schema.society import MemoryLoad, MemoryState

RECENT = 20
"""The newest memories stay as they are."""
SUMMARIES = 20
MAX_MEMORIES = 200
"""A character with this many does not wait for the agent."""
CHARACTERS_PER_RUN = 500

Rule = Callable[[list[MemoryState], int], list[MemoryState]]
rule: Rule = merge_alike
"""Is given one character's old memories, oldest first, and how many it may give back. A mod may assign another."""


def remember(tx: ws.Transaction, character: ws.Entity, event: WorldEventLog, importance: int) -> None:
    memory = MemoryState(character, tx.owner(character), tx.now, event.deed, event.actor, event.text, importance)
    tx.table(MemoryState).insert(memory)
    count = (tx.find(character, MemoryLoad) or MemoryLoad()).count + 1
    tx.set(character, MemoryLoad(count))
    if count >= MAX_MEMORIES:
        summarise(tx, character)


@ws.reducer
def summarise_memories(tx: ws.Transaction) -> None:
    """Turn old memories into fewer, starting with the characters who have most."""
    if tx.table(Config).get().agents_enabled:
        loaded = tx.table(MemoryLoad).range(
            "count", reverse=True, until=RECENT + SUMMARIES + 1, limit=CHARACTERS_PER_RUN
        )
        for character, _ in loaded:
            summarise(tx, character)


def summarise(tx: ws.Transaction, character: ws.Entity) -> None:
    memories = tx.table(MemoryState)
    old = sorted(memories.where(character=character), key=lambda memory: memory.time)[:-RECENT]
    kept = rule(old, SUMMARIES)[:SUMMARIES]
    for memory in old:
        memories.delete(memory)
    for memory in kept:
        memories.insert(memory)
    tx.set(character, MemoryLoad(RECENT + len(kept)))
