"""The attack roll, which is the same for a sword, a bite and a spell."""

import worldstore as ws
from reducers.acting import TOUCH, conditions, creatures_near, distance, is_able
from reducers.conditions import is_living, use_mark
from reducers.dice import d20
from reducers.sheets import armor_class
from schema.characters import CharacterState
from schema.combat import Check, Mark, Outcome
from schema.creatures import EnemyState, NpcState

EXPOSED = {"blinded", "paralyzed", "petrified", "restrained", "stunned", "unconscious"}
CLUMSY = {"blinded", "frightened", "poisoned", "prone", "restrained"}
DOWN = {"prone", "unconscious"}
DEFENSELESS = {"paralyzed", "unconscious"}


def roll_attack(
    tx: ws.Transaction, attacker: ws.Entity, target: ws.Entity, bonus: int, *, ranged: bool, awkward: bool = False
) -> Outcome:
    """An outcome with no damage yet. `awkward` is a disadvantage that only the caller knows of, such as long range."""
    own, theirs = conditions(tx, attacker), conditions(tx, target)
    close, down = distance(tx, attacker, target) <= TOUCH, bool(theirs & DOWN)
    advantages = [theirs & EXPOSED, "invisible" in own, down and close, use_mark(tx, target, Mark.lit)]
    disadvantages = [
        awkward,
        own & CLUMSY,
        "invisible" in theirs,
        down and not close,
        ranged and _is_crowded(tx, attacker, target),
        use_mark(tx, attacker, Mark.mocked),
    ]
    die = d20(tx, any(advantages), any(disadvantages))
    hit = die == 20 or (die != 1 and die + bonus >= armor_class(tx, target))
    critical = hit and (die == 20 or (close and bool(theirs & DEFENSELESS)))
    return Outcome(target, attack=Check(die, die + bonus, hit), critical=critical)


def is_hit(outcome: Outcome) -> bool:
    return outcome.attack is not None and outcome.attack.success


def _is_crowded(tx: ws.Transaction, attacker: ws.Entity, target: ws.Entity) -> bool:
    """Whether a foe within 5 feet can see the attacker, and can act."""
    near = creatures_near(tx, attacker, TOUCH)
    foes = [each for each in near if each != attacker and (each == target or _is_foe(tx, each, attacker))]
    return "invisible" not in conditions(tx, attacker) and any(
        is_living(tx, foe) and is_able(tx, foe) and "blinded" not in conditions(tx, foe) for foe in foes
    )


def _is_foe(tx: ws.Transaction, one: ws.Entity, other: ws.Entity) -> bool:
    return _is_against(tx, one, other) or _is_against(tx, other, one)


def _is_against(tx: ws.Transaction, creature: ws.Entity, rival: ws.Entity) -> bool:
    if npc := tx.find(creature, NpcState):
        return npc.foe == rival
    enemy = tx.find(creature, EnemyState)
    return enemy is not None and (enemy.target == rival or tx.has(rival, CharacterState))
