"""`serve --watch` takes up edits to reducers and to the schema."""

import itertools
import threading

import httpx
import pytest

from tests.cli.running import run, serving

pytestmark = pytest.mark.slow

COUNT = "import worldstore as ws\nfrom schema.farm import Plant\n\n@ws.reducer\ndef count(tx) -> int:\n    return %s\n"


def test_good_edits_apply_under_load_and_bad_ones_leave_the_last_good_version(world):
    (world / "reducers/count.py").write_text(COUNT % "len(tx.query(Plant))")
    schema = (world / "schema/farm.py").read_text()
    with serving(world, "--watch") as server:
        headers = {"authorization": f"Bearer {(world / 'data/admin.token').read_text().strip()}"}
        http = httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60)
        stop, statuses = threading.Event(), set()

        def keep_asking():
            requests = [("/v1/call/count", {}), ("/v1/sql", {"sql": "select count(*) from plant"})]
            for path, body in itertools.cycle(requests):
                if stop.is_set():
                    return
                statuses.add(http.post(path, json=body).status_code)

        def edit(name, text, awaited):
            (world / name).write_text(text)
            while awaited not in (line := server.process.stderr.readline()):
                assert line
            return http.post("/v1/call/count").json()["result"]

        def plants(query="from plant", **more):
            return http.post("/v1/sql", json={"sql": query, **more}).json()

        asker = threading.Thread(target=keep_asking)
        asker.start()
        try:
            assert edit("reducers/count.py", COUNT % "10 * len(tx.query(Plant))", "Reloaded") == 10
            assert edit("reducers/count.py", COUNT % "(", "count.py:6") == 10
            assert edit("reducers/count.py", COUNT % "20 * len(tx.query(Plant))", "Reloaded") == 20
            assert len(plants("from plant_changes", history=True)["rows"]) == 1
            watered = schema.replace("| None = None\n", "| None = None\n    water: int = 3\n")
            assert edit("schema/farm.py", watered, "column plant.water") == 20
            assert (
                plants("select water from plant")["rows"] == plants("select water from plant", as_of=1)["rows"] == [[3]]
            )
            assert plants("select after.water from plant_changes", history=True)["rows"] == [[None]]
            assert edit("schema/farm.py", schema, "m.drop") == 20
            assert "water" in http.get("/v1/health").json()["reload_failure"]
            (world / "world.toml").write_text("region = 200\nchunk_size = 8\n")
            assert edit("schema/farm.py", watered, "Restart it") == 20
        finally:
            stop.set()
            asker.join()
            http.close()
        assert statuses == {200}
        assert run("call", "sow", '{"crop": "wheat"}', "--world", world).status == 0
    assert run("sql", "select sum(water) from plant", "--json", "--world", world).json["rows"] == [[6]]
    assert run("verify", "--world", world).status == 0
