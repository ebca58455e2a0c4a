"""Dice that fall as a test says."""

import contextlib
import random
from unittest import mock

import worldstore as ws


class LoadedDice(random.Random):
    def __init__(self, faces):
        super().__init__(0)
        self.faces, self.sides = list(faces), []

    def randint(self, low, high):
        if low != 1:  # not a die
            return low
        assert self.faces, f"A d{high} was rolled after {self.sides}."
        assert self.faces[0] <= high, f"A d{high} cannot show {self.faces[0]}."
        self.sides.append(high)
        return self.faces.pop(0)


@contextlib.contextmanager
def rolls(*faces):
    """Exactly these are rolled within the block, in order. Gives a list of how many sides each die had."""
    dice = LoadedDice(faces)
    with mock.patch.object(ws.Transaction, "random", dice):
        yield dice.sides
    assert not dice.faces, f"{dice.faces} were never rolled."


def always(face):
    """Within the block, each die shows this face, or its highest."""
    dice = random.Random(0)
    dice.randint = lambda low, high: max(low, min(face, high))
    return mock.patch.object(ws.Transaction, "random", dice)
