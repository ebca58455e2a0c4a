import enum
from datetime import datetime
from typing import Annotated

import pytest

import worldstore as ws


class Mood(enum.Enum):
    CALM = 1
    ANGRY = 2


class Position(ws.Component, public=True, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Health(ws.Component, public=True):
    current: ws.i32 = 1
    maximum: ws.i32 = 10


class Label(ws.Component, public=True):
    name: Annotated[str, ws.Index] = ""
    notes: list[str] = []  # noqa: RUF012


class Brain(ws.Component):
    secret_plan: str = "hidden"
    mood: Mood = Mood.CALM


class Account(ws.Table, primary_key="id", public=True):
    id: ws.u64
    opened: datetime | None = None


class Order(ws.Table, primary_key="group", public=True):
    group: int


class Died(ws.Event, public=True):
    victim: ws.Entity


class Plotted(ws.Event):
    plan: str


class Game:
    """Four entities that everyone sees, and a fifth that has only a brain."""

    Position, Health, Label, Brain, Account, Order, Died, Plotted = TYPES = (
        *(Position, Health, Label, Brain),
        *(Account, Order, Died, Plotted),
    )

    def __init__(self, **settings):
        boar = ws.Archetype("wild:boar", Health(7), Brain(), tags=("beast", "wild"))
        self.world = ws.World.memory(ws.Module(*self.TYPES, boar, chunk_size=16, **settings))
        self.admin, self.guest = self.world.sql, self.world.as_caller(None).sql
        with self.world.transaction() as tx:
            self.ids = [
                tx.spawn(None, Position(1.0, 0.0, 1.0), Health(3), Label("ann", ["a"]), Brain(mood=Mood.ANGRY)),
                tx.spawn(None, Position(2.0, 0.0, 2.0), Health(5), Label("bob")),
                tx.spawn(None, Position(-20.0, 0.0, 40.0)),
                tx.spawn("wild:boar"),
                tx.spawn(None, Brain()),
            ]
            tx.table(Order).insert(Order(1))
            tx.emit(Plotted("coup"))
            tx.emit(Died(self.ids[0]), tags=("sad",))

    @staticmethod
    def rows(table):
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


@pytest.fixture(scope="session")
def game():
    """Shared, so only for reading."""
    game = Game()
    yield game
    game.world.close()


@pytest.fixture
def new_game():
    made = []
    yield lambda **settings: made.append(Game(**settings)) or made[-1]
    for game in made:
        game.world.close()


@pytest.fixture(params=["admin", "guest"])
def sql(request, game):
    return getattr(game, request.param)


@pytest.fixture
def refusal():
    def refusal(run, *arguments):
        with pytest.raises(ws.Error) as caught:
            run(*arguments)
        return caught.value

    return refusal
