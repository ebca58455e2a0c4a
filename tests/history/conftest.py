import pytest

import worldstore as ws
from tests.history.s3 import s3_server
from tests.history.village import Disk, kill, open_village


@pytest.fixture(scope="session")
def s3():
    with s3_server() as uri:
        yield uri


@pytest.fixture
def clock():
    return ws.ManualClock()


@pytest.fixture
def disk():
    return Disk()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def world(data, clock, disk):
    world = open_village(data, clock=clock, files=disk)
    yield world
    kill(world)  # Quicker than a checkpoint.
