"""Remembering, and keeping what is remembered within bounds."""

from collections.abc import Callable

import worldstore as ws
from reducers.gists import compose_gists
from reducers.model_budget import ask_model
from reducers.summaries import merge, merge_alike
from schema.config import Config
from schema.creatures import NpcState
from schema.dialogue import Gist, PendingSummary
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
            if not _ask_for_gists(tx, character):
                summarise(tx, character)


def summarise(tx: ws.Transaction, character: ws.Entity) -> None:
    """By the rule. It overtakes a model that is still at work."""
    if pending := tx.find(character, PendingSummary):
        tx.cancel_task(pending.task)
    old = _old_memories(tx, character)
    _replace(tx, character, old, rule(old, SUMMARIES)[:SUMMARIES])


def _ask_for_gists(tx: ws.Transaction, character: ws.Entity) -> bool:
    """Only the agent asks, so nothing that players do makes it more than once an hour for each NPC."""
    if not tx.has(character, NpcState) or tx.has(character, PendingSummary):
        return False
    old = _old_memories(tx, character)
    task = ask_model(
        tx,
        None,
        compose_gists,
        {"texts": [memory.text for memory in old]},
        then=keep_gists,
        otherwise=summarise_by_rule,
        then_args={"character": character, "shown": [each.id for each in old], "counts": [each.count for each in old]},
    )
    if task is not None:
        tx.set(character, PendingSummary(task))
    return task is not None


@ws.reducer
def keep_gists(
    tx: ws.Transaction, character: ws.Entity, shown: list[ws.u64], counts: list[int], result: list[Gist]
) -> None:
    """Replace just the memories that a model was shown, if they are still as it saw them."""
    if not tx.exists(character):
        return
    old = [memory for id in shown if (memory := tx.table(MemoryState).find(id))]
    if [memory.count for memory in old] != counts:
        summarise(tx, character)
        return
    unnamed = dict(enumerate(old, 1))
    kept = [ws.replace(merge([unnamed.pop(number) for number in gist.memories]), text=gist.text) for gist in result]
    room = SUMMARIES - len(kept)
    _replace(tx, character, old, kept + rule(list(unnamed.values()), room)[:room])


@ws.reducer
def summarise_by_rule(tx: ws.Transaction, character: ws.Entity) -> None:
    """Summarise one character's old memories without a model."""
    if tx.exists(character):
        summarise(tx, character)


def _old_memories(tx: ws.Transaction, character: ws.Entity) -> list[MemoryState]:
    return sorted(tx.table(MemoryState).where(character=character), key=lambda memory: memory.time)[:-RECENT]


def _replace(tx: ws.Transaction, character: ws.Entity, old: list[MemoryState], kept: list[MemoryState]) -> None:
    memories = tx.table(MemoryState)
    for memory in old:
        memories.delete(memory)
    for memory in kept:
        memories.insert(memory)
    tx.set(character, MemoryLoad(len(memories.where(character=character))))
    if tx.has(character, PendingSummary):
        tx.remove(character, PendingSummary)
