from functools import partial

import pytest

from tests.cli.running import make_world, run, serving


@pytest.fixture(autouse=True)
def no_tokens(monkeypatch):
    for name in ("WORLDSTORE_TOKEN", "WORLDSTORE_ADMIN_TOKEN", "WORLDSTORE_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def world(tmp_path):
    return make_world(tmp_path / "farm")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(make_world(tmp_path_factory.mktemp("served") / "farm")) as server:
        yield server


@pytest.fixture(scope="session")
def unserved(tmp_path_factory):
    world = make_world(tmp_path_factory.mktemp("unserved") / "farm")
    assert run("log", "--world", world).status == 0
    return world


@pytest.fixture(params=["folder", "server"])
def cli(request):
    """Runs a command on a world that other tests share: once without a server, and once through one."""
    world = (
        request.getfixturevalue("server").world if request.param == "server" else request.getfixturevalue("unserved")
    )
    return partial(run, "--world", world)
