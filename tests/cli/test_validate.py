from tests.cli.running import Outcome, run


def test_a_sound_world_passes_and_gains_no_data(world):
    assert run("validate", "--world", world) == Outcome(0, "No problems found.\n", "")
    assert run("validate", "--world", world, "--json").json == {"schema": 1, "ok": True, "diagnostics": []}
    assert not (world / "data").exists()


def test_it_works_beside_a_server(server):
    assert run("validate", "--world", server.world).status == 0


def test_every_problem_is_listed_with_its_place(world):
    (world / "world.toml").write_text("\nnamspace = 'game'\n")
    (world / "reducers/broken.py").write_text("def (")
    checked = run("validate", "--world", world, "--json")
    assert (checked.status, checked.json["ok"]) == (1, False)
    setting, syntax = checked.json["diagnostics"]
    assert setting == {
        "severity": "error",
        "code": "unknown_setting",
        "file": "world.toml",
        "line": 2,
        "column": None,
        "object": "namspace",
        "message": "There is no such setting.",
        "repair": "Did you mean 'namespace'?",
        "source": "namspace = 'game'",
    }
    assert (syntax["file"], syntax["line"], syntax["column"]) == ("reducers/broken.py", 1, 5)
    for words in (["validate"], ["log"]):
        told = run(*words, "--world", world)
        assert told.status == 1
        assert "world.toml:2" in told.err and "reducers/broken.py:1:5" in told.err


def test_a_folder_that_is_not_a_world_is_a_diagnostic(tmp_path):
    checked = run("validate", "--world", tmp_path / "nothing", "--json")
    assert (checked.status, [found["code"] for found in checked.json["diagnostics"]]) == (1, ["not_a_world"])
