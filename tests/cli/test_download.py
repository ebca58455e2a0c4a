from tests.cli.running import run


def test_the_backup_role_downloads_the_snapshot_that_was_taken_last(cli, tmp_path):
    token = cli("token", "create", "downloader", "--role", "backup", "--json").json["token"]
    for name in ("z-earlier", "a-later"):
        assert cli("snapshot", "create", name).status == 0
    newest, named = tmp_path / "newest", tmp_path / "named"
    assert cli("snapshot", "download", "--out", newest, "--token", token, "--json").json["name"] == "a-later"
    assert "z-earlier" in cli("snapshot", "download", "z-earlier", "--out", named, "--token", token).out
    assert [run("snapshot", "verify", file).status for file in (newest, named)] == [0, 0]
    assert newest.read_bytes() != named.read_bytes()

    assert "exists already" in cli("snapshot", "download", "--out", named).err
    assert "Did you mean 'a-later'" in cli("snapshot", "download", "a-latr", "--out", tmp_path / "no").err
    assert not (tmp_path / "no").exists()
    for name in ("z-earlier", "a-later"):
        assert cli("snapshot", "delete", name).status == 0


def test_a_download_fails_and_leaves_no_file_without_a_sound_snapshot(world, tmp_path):
    def download():
        done = run("snapshot", "download", "--out", tmp_path / "copy", "--world", world, "--json")
        assert done.status == 1 and not (tmp_path / "copy").exists()
        return done.json["error"]["code"]

    assert download() == "unknown_snapshot"
    assert run("restore", "--to-tx", 1, "--world", world).status == 0
    assert download() == "unknown_snapshot"  # The only one is of the state that was given up.
    for name in ("older", "newer"):
        run("snapshot", "create", name, "--world", world)
    file = world / "data/snapshots/newer.duckdb"
    whole = file.read_bytes()
    for damaged in (b"?" + whole[1:], whole[:100]):
        file.write_bytes(damaged)
        assert download() == "damaged_data"
