"""Putting conditions, and the marks that spells leave, on a creature and taking them off."""

from datetime import timedelta

import worldstore as ws
from reducers.acting import ROUND, check_reach, conditions
from reducers.sheets import stat_block
from schema.characters import Affliction, ConditionState, HealthState, Life
from schema.combat import Mark, MarkState
from schema.rules import Condition

MARK_TIMES = {Mark.chilled: ROUND, Mark.lit: 2 * ROUND, Mark.mocked: 2 * ROUND}


@ws.reducer
def apply_condition(
    tx: ws.Transaction, target: ws.Entity, condition: ws.Ref[Condition], seconds: ws.u32 | None = None
) -> bool:
    """Give a creature a condition, for a time or until it is ended. Returns false if it is immune."""
    check_living(tx, target)
    monster = stat_block(tx, target)
    if monster and condition in monster.condition_immunities:
        return False
    if condition == "poisoned" and "petrified" in conditions(tx, target):
        return False
    ends = [None if seconds is None else tx.now + timedelta(seconds=seconds)]
    ends += [each.until for each in _afflictions(tx, target) if each.condition == condition]
    until = None if None in ends else max(end for end in ends if end)
    end_condition(tx, target, condition)
    tx.set(target, ConditionState([*_afflictions(tx, target), Affliction(condition, until)]))
    return True


@ws.reducer
def end_condition(tx: ws.Transaction, target: ws.Entity, condition: ws.Ref[Condition]) -> None:
    """Take a condition off a creature."""
    if tx.has(target, ConditionState):
        tx.set(target, ConditionState([each for each in _afflictions(tx, target) if each.condition != condition]))


def is_living(tx: ws.Transaction, entity: ws.Entity) -> bool:
    health = tx.find(entity, HealthState)
    return health is not None and health.life is not Life.dead


def check_living(tx: ws.Transaction, entity: ws.Entity) -> None:
    if not tx.has(entity, HealthState):
        raise ws.Rejected("invalid_target", "That is not a creature.")
    if not is_living(tx, entity):
        raise ws.Rejected("already_dead", "That creature is dead.")


def check_target(tx: ws.Transaction, actor: ws.Entity, target: ws.Entity, feet: float) -> None:
    """Reach comes first, so that a refusal says nothing of what is far away."""
    check_reach(tx, actor, target, feet)
    check_living(tx, target)


def leave_mark(tx: ws.Transaction, creature: ws.Entity, mark: Mark) -> None:
    marks = tx.find(creature, MarkState) or MarkState()
    tx.set(creature, MarkState({**marks.until, mark.name: tx.now + MARK_TIMES[mark]}))


def has_mark(tx: ws.Transaction, creature: ws.Entity, mark: Mark) -> bool:
    marks = tx.find(creature, MarkState)
    return marks is not None and marks.until.get(mark.name, tx.now) > tx.now


def use_mark(tx: ws.Transaction, creature: ws.Entity, mark: Mark) -> bool:
    """Takes it off, and says whether it was there."""
    if found := has_mark(tx, creature, mark):
        marks = tx.get(creature, MarkState).until
        tx.set(creature, MarkState({name: until for name, until in marks.items() if name != mark.name}))
    return found


def _afflictions(tx: ws.Transaction, creature: ws.Entity) -> list[Affliction]:
    state = tx.find(creature, ConditionState) or ConditionState()
    return [each for each in state.conditions if each.until is None or each.until > tx.now]
