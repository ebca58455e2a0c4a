"""Choosing a variant. The choice follows from the world's seed, the entity's id and the transaction's number."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from worldstore.catalog.archetypes.conditions import Condition, FactTest, Registered
from worldstore.declare.arrow_form import Array
from worldstore.engine.write_set import WriteSet

if TYPE_CHECKING:
    from worldstore.engine.transaction import Transaction

_MASK = 2**64 - 1
_SEED_SALT = 0x5EED


def _mix(value: Any) -> Any:
    """SplitMix64, on a Python integer or on an array of u64. Saved worlds depend on it, so it never changes."""
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & _MASK
    return value ^ value >> 31


def derived_bits(work: WriteSet, entity: Any, salt: int = _SEED_SALT) -> Any:
    """64 random bits for one entity, or for each of an array."""
    return _mix(entity ^ _mix(_mix(_mix(work.module.config.seed & _MASK) ^ work.state.tx + 1) ^ salt))


class SpawnContext:
    """What an `@ws.condition` or an `@ws.fact` knows of a spawn."""

    __slots__ = ("_facts", "_tx", "_work", "at", "entity", "read_the_world", "space")

    def __init__(
        self, work: WriteSet, tx: Any, entity: Any, at: Sequence[Any] | None, space: int, facts: Mapping[str, Any]
    ) -> None:
        self.entity = entity
        """The id that the entity will have."""
        self.at = at
        """The point that the spawn was given, if any."""
        self.space = space
        self.read_the_world = False
        self._work, self._tx, self._facts = work, tx, dict(facts)

    @property
    def tx(self) -> "Transaction":
        """The transaction, to read from. The entity does not exist yet."""
        self.read_the_world = True
        tx: Transaction = self._tx
        return tx

    def fact(self, name: str) -> Any:
        """As the spawner passed it, or as the world's `@ws.fact` supplies it, or `None`. An enum gives its name."""
        if name not in self._facts:
            supply = self._work.module.facts.get(name)
            self._facts[name] = supply(self) if supply else None
        value = self._facts[name]
        return value.name if isinstance(value, Enum) else value.item() if isinstance(value, np.generic) else value

    def roll(self, salt: int = 0) -> Any:
        """A number from 0 to below 1, which is the same for the same seed, entity, transaction and `salt`."""
        return (derived_bits(self._work, self.entity, salt & _MASK) >> 11) * 2.0**-53


def choose(conditions: Sequence[Condition], spawn: SpawnContext) -> int:
    """The position of the first condition that holds, or that of the fallback, after them all."""
    return next((at for at, condition in enumerate(conditions) if condition.holds(spawn)), len(conditions))


def choose_many(conditions: Sequence[Condition], spawns: SpawnContext) -> Array:
    """`choose` for a context of arrays. It cannot take conditions that need Python for each entity."""
    choices = np.full(len(spawns.entity), len(conditions), np.uint16)
    for at in reversed(range(len(conditions))):
        choices[np.broadcast_to(conditions[at].holds(spawns), choices.shape)] = at
    return choices


def needs_python(work: WriteSet, conditions: Sequence[Condition], facts: Mapping[str, Any]) -> bool:
    for leaf in (leaf for condition in conditions for leaf in condition.walk()):
        if isinstance(leaf, Registered):
            return True
        if isinstance(leaf, FactTest):
            varies = (
                isinstance(facts[leaf.name], np.ndarray | list)
                if leaf.name in facts
                else leaf.name in work.module.facts
            )
            if varies:
                return True
    return False
