import hashlib
import shutil
import subprocess
import sys

import httpx
import pytest

import worldstore as ws
from tests.cli.running import run, serving
from tests.models.glb_builder import Glb, write_model
from tests.server.process import Server

SCHEMA = "import worldstore as ws\n\nclass Look(ws.Component, public=True):\n    model: ws.ModelId\n"
ARCHETYPE = 'Archetype(\n    id: "game:robot",\n    components: {"game:look": (model: "%s")},\n)'
RECIPE = '(clip_aliases: {"w": "Walk"}, sockets: {"hand": (node: "arm", translation: (0, 1, 0))}, filter: Nearest)'


def robot(seconds=1):
    return Glb().node("arm", box=((0, 0, 0), (1, 2, 3))).clip("Walk", ("arm", "scale", [0, seconds], [(1, 1, 1)] * 2))


@pytest.fixture
def bare(tmp_path):
    for name in ("schema", "reducers", "static_data/archetypes"):
        (tmp_path / name).mkdir(parents=True)
    return tmp_path


@pytest.fixture
def folder(bare):
    (bare / "schema/look.py").write_text(SCHEMA)
    name_model(bare, "game:mobs/robot")
    save(bare, "game:mobs/robot", robot(), RECIPE)
    save(bare, "mod:crate", robot())
    return bare


def name_model(folder, id):
    (folder / "static_data/archetypes/robot.ron").write_text(ARCHETYPE % id)


def save(folder, id, glb, recipe=None):
    return write_model(folder / "static_data", id, glb, recipe)


def rows(world, query):
    return [tuple(row.values()) for row in world.sql(query).to_pylist()]


def durations(world):
    return dict(rows(world, "select model, duration from model_clips"))


def test_the_tables(folder):
    with ws.World.memory(folder) as world:
        assert rows(world, "select key, nodes, url, recipe_url is null, contains(recipe, 'Nearest') from models") == [
            ("game:mobs/robot", 1, "/v1/assets/game/models/mobs/robot.glb", False, True),
            ("mod:crate", 1, "/v1/assets/mod/models/crate.glb", True, None),
        ]
        assert rows(world, "select name, aliases from model_clips") == [("Walk", ["w"]), ("Walk", [])]
        with world.transaction() as tx:
            assert tx.table("models").get("mod:crate").bounds_high == (1, 2, 3)
            [hand] = tx.table("model_sockets").where(model="game:mobs/robot")
            assert (hand.name, hand.node, hand.translation) == ("hand", "arm", (0, 1, 0))
        with pytest.raises(ws.Error, match="Did you mean 'mod:crate'"):
            world.call("world.spawn", archetype="game:robot", patch={"look": {"model": "mod:crat"}})


def test_the_data_hash_follows_bytes_and_values_and_not_comments(folder):
    with ws.World.memory(folder) as world:
        for glb, recipe, changed in [
            (robot(), "// Note\r\n" + RECIPE.replace(", ", ",\r\n"), False),
            (robot(), RECIPE.replace("Nearest", "Linear"), True),
            (robot().node("antenna"), None, True),
        ]:
            before = world._engine.catalog.hash
            save(folder, "game:mobs/robot", glb, recipe)
            assert world.reload() == changed == (world._engine.catalog.hash != before)


def test_a_world_without_models_has_no_tables_and_imports_nothing(bare):
    (bare / "static_data/assets/game/sounds").mkdir(parents=True)
    (bare / "schema/own.py").write_text("import worldstore as ws\n\nclass Models(ws.Component):\n    count: int\n")
    script = """import sys, worldstore as ws
with ws.World.memory('.') as world:
    print([table.name for table in world._engine.module.tables], 'pygltflib' in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=bare, text=True) == "['models'] False\n"
    save(bare, "game:robot", robot())
    assert [(found.code, found.file) for found in ws.validate(bare)] == [("duplicate_name", "schema/own.py")]


def test_an_archetype_with_a_missing_model_is_reported_at_its_line_and_at_a_start(folder):
    name_model(folder, "game:mobs/robbot")
    with pytest.raises(ws.InvalidWorld) as refusal:
        ws.World.open(folder, folder / "data")
    [found] = ws.validate(folder)
    assert refusal.value.diagnostics == (found,)
    assert (found.code, found.file, found.line) == ("unknown_key", "static_data/archetypes/robot.ron", 3)
    assert found.repair == "Did you mean 'game:mobs/robot'?"


def test_validate_takes_all_models_or_one(folder):
    save(folder, "game:mobs/robot", robot().node("arm"))
    for arguments in ([], ["--model", "game:mobs/robot"]):
        result = run("validate", "--world", folder, "--json", *arguments)
        [found] = result.json["diagnostics"]  # The archetype that names it is not blamed too.
        assert (result.status, found["code"], found["object"]) == (1, "MODEL017", "node/arm")
        assert found["file"] == "static_data/assets/game/models/mobs/robot.glb"
    assert run("validate", "--world", folder, "--model", "mod:crate").status == 0
    unknown = run("validate", "--world", folder, "--model", "crate", "--json").json["error"]
    assert (unknown["code"], unknown["hint"]) == ("unknown_model", "Did you mean 'mod:crate'?")
    with pytest.raises(ws.InvalidWorld, match="named 'arm'"):
        ws.World.memory(folder)


def test_each_model_reloads_by_itself_and_a_bad_one_keeps_its_last_good_version(folder):
    with ws.World.memory(folder) as world:
        untouched = world._engine.catalog.models["game:mobs/robot"]
        save(folder, "mod:crate", robot(2))
        assert world.reload()
        assert world._engine.catalog.models["game:mobs/robot"] is untouched

        save(folder, "game:mobs/robot", robot(5).bytes()[:-8])
        save(folder, "mod:new", b"not a model")
        for seconds in (3, 4):
            save(folder, "mod:crate", robot(seconds))
            with pytest.raises(ws.InvalidModels) as refusal:
                world.reload()
            assert [found.code for found in refusal.value.diagnostics] == ["MODEL002", "MODEL001"]
            assert durations(world) == {"game:mobs/robot": 1, "mod:crate": seconds}

        save(folder, "game:mobs/robot", robot(5))
        shutil.rmtree(folder / "static_data/assets/mod")
        assert world.reload()
        assert durations(world) == {"game:mobs/robot": 5}


def test_a_model_that_a_row_names_cannot_be_removed(folder):
    with ws.World.memory(folder) as world:
        world.call("world.spawn", archetype="game:robot", patch={"look": {"model": "mod:crate"}})
        shutil.rmtree(folder / "static_data/assets/mod")
        with pytest.raises(ws.InvalidWorld, match="refer to 'mod:crate', which is no longer in models"):
            world.reload()
        assert "mod:crate" in durations(world)


def test_downloads(folder):
    large = robot()
    large.binary += bytes(range(256)) * 3000
    path = save(folder, "mod:crate", large)
    data = path.read_bytes()
    path.with_name("notes.txt").write_text("Not a model.")
    with Server(folder, source="folder") as server:
        path.write_bytes(b"half saved")
        http, [[url]] = server.anonymous, server.rows("select url from models where key = 'mod:crate'")
        reply, etag = http.get(url), f'"{hashlib.sha256(data).hexdigest()}"'
        assert (reply.content, reply.headers["etag"], reply.headers["content-type"]) == (
            data,
            etag,
            "model/gltf-binary",
        )
        assert (http.head(url).content, http.head(url).headers["content-length"]) == (b"", str(len(data)))
        for held in (etag, f'"old", W/{etag}', "*"):
            again = http.get(url, headers={"if-none-match": held})
            assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", etag)
        assert http.get(url, headers={"if-none-match": '"old"'}).content == data
        assert http.get("/v1/assets/game/models/mobs/robot.model.ron").text == RECIPE
        for missing in ("mod/models/crate.model.ron", "mod/models/notes.txt", "..%2Farchetypes/robot.ron", ""):
            assert http.get(f"/v1/assets/{missing}").json()["error"]["code"] == "unknown_asset"
        assert http.post(url).status_code == 405
        assert server.stop() == 0
        assert "Traceback" not in server.log()


@pytest.mark.slow
def test_a_watching_server_gains_its_first_model_and_serves_the_last_good_version(bare):
    with serving(bare, "--watch") as server, httpx.Client(base_url=server.url, trust_env=False) as http:

        def edit(data, awaited):
            save(bare, "game:robot", data)
            while awaited not in (line := server.process.stderr.readline()):
                assert line
            failed = http.get("/v1/health").json()["reload_failure"] is not None
            return http.get("/v1/assets/game/models/robot.glb").content, failed

        first, second = robot().bytes(), robot(2).bytes()
        assert edit(first, "Reloaded") == (first, False)
        assert edit(second[:100], "MODEL002") == (first, True)
        assert edit(second, "Reloaded") == (second, False)


def test_a_missing_model_is_reported_at_its_line_before_there_is_any(bare):
    (bare / "schema/look.py").write_text(SCHEMA)
    assert ws.validate(bare) == []
    name_model(bare, "game:robot")
    (found,) = ws.validate(bare)
    assert (found.file.endswith(".ron"), found.line, "'game:robot'" in found.message) == (True, 3, True)


def test_only_a_world_with_models_reserves_their_tables_names(tmp_path):
    class Models(ws.StaticTable, source="models.csv"):
        key: str

    class Car(ws.Component):
        model: ws.Ref[Models]

    (tmp_path / "models.csv").write_text("key\nsedan\n")
    with ws.World.memory(ws.Module(Models, Car, static_data=tmp_path)) as world:
        assert world.sql("from models").to_pylist() == [{"key": "sedan"}]
    write_model(tmp_path, "game:robot", robot())
    with pytest.raises(ws.InvalidWorld, match="'models' is built in, in a world with models"):
        ws.Module(Models, Car, static_data=tmp_path)
