"""Dice as the SRD writes them, such as `2d6+3`, and the d20."""

import re
from collections.abc import Callable

import worldstore as ws

TERM = re.compile(r"([+-]?)(\d+)(?:d(\d+))?")


def roll(tx: ws.Transaction, dice: str, critical: bool = False) -> int:
    """A critical hit rolls each die twice, and adds the rest once."""
    times = 2 if critical else 1
    return int(_total(dice, lambda count, sides: sum(tx.random.randint(1, sides) for _ in range(count * times))))


def average(dice: str) -> float:
    return _total(dice, lambda count, sides: count * (sides + 1) / 2)


def d20(tx: ws.Transaction, advantage: bool = False, disadvantage: bool = False) -> int:
    """Any advantage and any disadvantage cancel, however many reasons there are for each."""
    if advantage == disadvantage:
        return roll(tx, "1d20")
    return (max if advantage else min)(roll(tx, "1d20"), roll(tx, "1d20"))


def _total(dice: str, worth: Callable[[int, int], float]) -> float:
    return sum(
        (-1 if sign == "-" else 1) * (worth(int(count), int(sides)) if sides else int(count))
        for sign, count, sides in TERM.findall(dice)
    )
