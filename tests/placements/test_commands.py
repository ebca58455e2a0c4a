import re
import shlex

import pytest

from tests.cli.running import ROOT, run, serving
from tests.placements.armoury import near, write_armoury
from worldstore.client import Client
from worldstore.errors import Forbidden

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("WORLDSTORE_TOKEN", "WORLDSTORE_ADMIN_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("schema", "reducers"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def model(line):
    done = run("model", *shlex.split(line))
    assert done.status == 0, done.err
    return done


def test_a_world_without_assets_says_so(folder):
    done = run("model", "list", "--json")
    assert (done.status, done.json["error"]["code"]) == (1, "no_models")


def test_the_manuals_commands(folder):
    write_armoury(folder / "static_data")
    block = re.search(r"^```sh\n(.*?)^```", (ROOT / "docs/placements.md").read_text(), re.MULTILINE | re.DOTALL)[1]
    printed = [model(line.removeprefix("worldstore model ").partition("#")[0]).out for line in block.splitlines()]
    assert (printed[0], printed[-1]) == ("1\n", "Removed 1 placement.\n")


def test_commands_through_a_server_reach_subscribers(folder, monkeypatch):
    write_armoury(folder / "static_data")
    with serving(folder) as server, Client(server.url, new_identity=True) as player:
        player.subscribe("select * from model_playback")
        player.subscribe("select * from model_attachment")
        player.subscribe_area(["model_placement"], center=(0, 0, 0), radius=50)
        assert model("spawn game:knight 2 --at -1 0 -3 --clip idle").out == "1\n"
        assert model("spawn game:sword --json").json["result"] == "2"
        for line in ("param 1 speed -1", "state 1 walk", "play 1 swing", "pause 1", "speed 1 -1.5", "loop 1 off"):
            assert model(line).out == "ok\n"
        model("seek 1 2")
        model("attach 2 1 hand_r")
        knight, sword = (line.split() for line in model("list").out.splitlines()[2:4])
        assert knight == ["1", "game:knight", "-1", "0", "-3", "Swing", "2.00", "x-1.5", "once", "paused"]
        assert sword == ["2", "game:sword", "0", "2", "-7", "1", "at", "hand_r"]
        monkeypatch.setattr("worldstore.cli.placement_commands.MAX_LISTED", 1)
        assert [each["entity"] for each in model("list --json").json["result"]] == ["1", "2"]
        socket = run("call", "world.model_socket", '{"entity": 2, "name": "grip"}').json
        assert tuple(socket["position"]) == near(1, 2, -7)

        with pytest.raises(Forbidden):
            player.call("world.model_clear")
        playback = player.cache["model_playback"][1]
        assert (playback.clip, playback.speed, playback.offset) == ("Swing", -1.5, 2)
        assert player.cache["model_attachment"][2].holder == 1

        for line, status, words in [
            ("spawn game:night", 1, "Did you mean 'game:knight'?"),
            ("spawn game:knight nan", 1, "scale must be"),
            ("attach 1 2 point", 1, "would hold itself"),
            ("remove 9", 1, "no entity 9"),
            ("seek 1 -1", 1, "from 0 to 2 s"),
            ("param 1 speed fast", 2, "not a number"),
            ("param 1 armed trigger", 1, "true or false"),
            ("loop 1 maybe", 2, "maybe"),
        ]:
            done = run("model", *line.split())
            assert (done.status, words in done.err) == (status, True), done.err
        model("remove 1")
        assert model("detach 2").out == "It was not held.\n"
        with pytest.raises(Forbidden):  # Its reply comes after every earlier change.
            player.call("world.model_clear")
        assert (len(player.cache["model_attachment"]), list(player.cache["model_placement"].keys())) == (0, [2])
        assert model("clear").out == "Removed 1 placement.\n"
