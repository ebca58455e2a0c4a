"""Two archetypes, and short ways to make one call."""

import pytest

import worldstore as ws
from tests.archetypes.zoo import Health, Model, Position

BOAR = ws.Archetype("game:boar", Position(), Health(5, 5), Model(), tags=["beast"], spatial_layers=["ground"])
DEN = ws.Archetype("game:den", Position(), children={"guard": ws.Child("game:boar", offset=(40, 0, 0))})


def do(world, method, *arguments, **options):
    with world.transaction() as tx:
        return getattr(tx, method)(*arguments, **options)


def refusal(world, method, *arguments):
    """The error of a call that is caught inside its transaction, which must then have nothing to commit."""
    before = world.tx
    with world.transaction() as tx, pytest.raises(ws.Error) as raised:
        getattr(tx, method)(*arguments)
    assert world.tx == before
    return raised.value


def memory(world, column="bytes"):
    return world.sql(f"select sum({column})::bigint from table_memory").column(0)[0].as_py()
