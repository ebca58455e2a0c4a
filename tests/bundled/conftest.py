"""One realm for each test file, with its agents off. Each test has a space to itself."""

import contextlib
import itertools

import pytest

import worldstore as ws
from tests.bundled.stage import ROOT, Stage

_spaces = itertools.count(10_000)


@pytest.fixture(scope="module")
def clock():
    return ws.ManualClock()


@pytest.fixture(scope="module")
def world(clock):
    with ws.World.memory(ROOT, clock=clock) as world:
        world.call("enable_agents", enabled=False)
        yield world


@pytest.fixture
def stage(world):
    with contextlib.closing(Stage(world, next(_spaces))) as stage:
        yield stage
