"""The rule by which old memories become fewer. It needs no dice and no world."""

from collections.abc import Callable, Hashable

import worldstore as ws
from schema.events import Deed
from schema.society import MemoryState

OFTEN = "More than once: "
AND_OTHERS = "Among others: "


def merge_alike(memories: list[MemoryState], limit: int) -> list[MemoryState]:
    """One for each deed of each actor. If those are too many, the least important become one for each deed."""
    merged = merge_by(memories, lambda memory: (memory.deed, memory.actor))
    if len(merged) <= limit:
        return merged
    merged.sort(key=lambda memory: (memory.importance, memory.count, memory.time), reverse=True)
    room = max(0, limit - len(Deed))
    return merged[:room] + merge_by(merged[room:], lambda memory: memory.deed)


def merge_by(memories: list[MemoryState], key: Callable[[MemoryState], Hashable]) -> list[MemoryState]:
    groups: dict[Hashable, list[MemoryState]] = {}
    for memory in memories:
        groups.setdefault(key(memory), []).append(memory)
    return [group[0] if len(group) == 1 else merge(group) for group in groups.values()]


def merge(group: list[MemoryState]) -> MemoryState:
    """It is told by its most striking member."""
    striking = max(group, key=lambda memory: (memory.importance, memory.time))
    actor = striking.actor if all(memory.actor == striking.actor for memory in group) else None
    text = (AND_OTHERS if actor is None else OFTEN) + striking.text.removeprefix(OFTEN).removeprefix(AND_OTHERS)
    time, count = max(memory.time for memory in group), sum(memory.count for memory in group)
    return ws.replace(striking, actor=actor, text=text, time=time, count=count)
