"""`explain`, and what `validate`, `spawn` and `serve --watch` say of archetype files."""

import os
import re

import httpx
import pytest

from tests.cli.running import ROOT, SCRIPTS, run, run_process, serving

pytestmark = pytest.mark.slow

WEED = """Archetype(
    id: "game:weed",
    parent: "game:turnip",
    persistence: Session,
    variants: [
        (id: "tall", when: Chance(0), patch: {"game:position": (y: %s)}),
        (id: "short"),
    ],
)
"""
FILE = "static_data/archetypes/weed.ron"


@pytest.fixture
def weedy(world):
    (world / FILE).parent.mkdir()
    (world / FILE).write_text(WEED % 2)
    return world


def test_explain_shows_each_value_with_its_origin(weedy):
    shown = run("explain", "game:weed#tall", "--world", weedy)
    assert re.search(rf"position\.y +2\.0 +{FILE}:6\n", shown.out)
    assert re.search(r'plant\.crop +"turnip" +schema/farm\.py:\d+\n', shown.out)
    assert re.search(r"position\.x +0\.0 ", shown.out)
    assert "gone when the world is next opened" in shown.out
    found = run("explain", "game:weed#tall", "--world", weedy, "--json").json
    assert (found["id"], found["variant"], found["persistence"]) == ("game:weed", "tall", "Session")
    assert (found["components"]["position"]["y"], found["origins"]["position"]["y"]["line"]) == (2, 6)
    assert not (weedy / "data").exists()


@pytest.mark.parametrize(("name", "hint"), [("game:wed", "game:weed"), ("game:weed#tal", "tall")])
def test_explain_names_the_nearest(weedy, name, hint):
    done = run("explain", name, "--world", weedy)
    assert (done.status, f"'{hint}'" in done.err) == (1, True)


def test_spawn_says_when_an_entity_will_not_last(weedy):
    assert "Session" in run("spawn", "game:weed#tall", "--world", weedy).err
    assert run("spawn", "game:turnip", "--world", weedy).err == ""


def test_validate_points_into_the_line(weedy):
    (weedy / FILE).write_text(WEED % '"2"')
    line = (WEED % '"2"').splitlines()[5]
    column = line.index('"2"')
    done = run("validate", "--world", weedy)
    assert done.status == 1
    assert f"(wrong_type): {FILE}:6:{column + 1}: game:weed:" in done.err
    assert f"\n    {line}\n    {' ' * column}^\n" in done.err
    assert run("validate", "--world", weedy, "--json").json["diagnostics"][0]["source"] == line


def test_a_watching_server_takes_good_edits_and_explains_bad_ones(weedy):
    with serving(weedy, "--watch") as server, httpx.Client(base_url=server.url, trust_env=False) as http:

        def edit(height, awaited):
            (weedy / FILE).write_text(WEED % height)
            while awaited not in (line := server.process.stderr.readline()):
                assert line
            position = http.get(f"/v1/entities/{weed}").json()["components"]["position"]
            return position["y"], http.get("/v1/health").json()["reload_failure"] is not None

        weed = run("spawn", "game:weed#tall", "--world", weedy).out.strip()
        assert edit(3, "Reloaded") == (3, False)
        assert edit("oops", f"{FILE}:6") == (3, True)
        remote = ["explain", "game:weed#tall", "--url", server.url, "--json"]
        token = (weedy / "data/admin.token").read_text()
        assert run(*remote, "--token", token).json["components"]["position"]["y"] == 3
        assert run(*remote).json["error"]["code"] == "missing_token"
        assert edit(4, "Reloaded") == (4, False)


def test_the_tutorial_runs_in_a_shell(tmp_path):
    script = "".join(
        re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    )
    done = run_process(["sh", "-ec", script], cwd=tmp_path, PATH=f"{SCRIPTS}{os.pathsep}{os.defpath}")
    assert done.status == 0, done.out + done.err
    assert "4 passed" in done.out
    assert re.search(r"game:goat +1\n", done.out)
