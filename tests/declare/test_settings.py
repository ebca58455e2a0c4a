"""`world.toml` as the loader applies it."""

import pytest

import worldstore as ws
from worldstore.declare.loader import load_folder


def test_without_the_file_a_world_is_named_for_its_folder(write_world):
    config = load_folder(write_world({}, "meadow")).config
    assert (config.name, config.namespace, config.region, config.chunk_size) == ("meadow", "game", 0, 32)


def test_settings_reach_the_world(write_world):
    files = {
        "world.toml": 'name = "Vale"\nnamespace = "vale"\nregion = 2\nchunk_size = 16\n[limits]\npage_rows = 5',
        "schema/a.py": "class MapSpot(ws.Component, spatial=('x', 'z')):\n x: float\n z: float",
    }
    with ws.World.memory(write_world(files)) as world:
        with world.transaction() as tx:
            entity = tx.spawn(ws.patch("vale:map-spot", x=16.0, z=0.0))
            assert tx.in_chunk("map_spot", (1, 0)) == [entity] == [2 << 56 | 1]
        assert world.schema()["name"] == "Vale"
        with pytest.raises(ws.InvalidArguments, match="from 1 to 5"):
            world.events(limit=6)


@pytest.mark.parametrize(
    ("text", "code", "subject", "words"),
    [
        ("regoin = 1", "unknown_setting", "regoin", "Did you mean 'region'"),
        ("storage.segment_byte = 1", "unknown_setting", "storage.segment_byte", "'segment_bytes'"),
        ("region = 256", "invalid_setting", "region", "255"),
        ("chunk_size = nan", "invalid_setting", "chunk_size", "finite"),
        ("storage = 3", "invalid_setting", "storage", "a table"),
        ("name = Vale", "invalid_toml", None, "line 1"),
    ],
)
def test_a_wrong_setting_is_named(write_world, text, code, subject, words):
    (found,) = ws.validate(write_world({"world.toml": text}))
    assert (found.code, found.file, found.object) == (code, "world.toml", subject) and words in str(found)
