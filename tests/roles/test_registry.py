import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

import worldstore as ws
from tests.roles import office
from worldstore.server.tokens import Tokens, read_admin_token
from worldstore.storage import registry
from worldstore.storage.files import Files
from worldstore.storage.registry import Registry

ANN, BOB, CAT = (digit * 64 for digit in "abc")


def banned(world):
    return {each["identity"] for each in world.bans.list()}


def test_revocations_and_bans_outlast_a_restart_and_a_restore(tmp_path):
    with ws.World.open(ws.Module(office), tmp_path) as world:
        ended = world.tokens.create("ended", "npc")["token"]
        world.snapshots.create("before")
        kept = world.tokens.create("kept", "npc")["token"]
        world.tokens.revoke("ended")
        world.bans.add(ANN.upper(), "Cheating")
        world.restore("before")
    with ws.World.open(ws.Module(office), tmp_path) as world:
        world.as_token(kept).call("think", text="still here")
        with pytest.raises(ws.Unauthorized, match="revoked"):
            world.as_token(ended)
        with pytest.raises(ws.Forbidden, match="Cheating"):
            world.as_caller(ANN)
        world.bans.remove(ANN)
        assert world.as_caller(ANN).call("whoami") == ANN
    assert not any(kept[4:].encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_shipment_brings_the_bans_and_no_token(tmp_path):
    shipping = ws.Module(office, history={"ship_to": str(tmp_path / "away")})
    with ws.World.open(shipping, tmp_path / "old") as world:
        secret = world.tokens.create("worker", "npc")["token"]
        world.call("think", text="kept")
        world.bans.add(BOB)
    with ws.World.open(shipping, tmp_path / "old") as world:  # Nothing but a ban is written.
        world.bans.add(ANN)
    with ws.World.open(ws.Module(office), tmp_path / "new") as world:
        world.restore_shipped(tmp_path / "away")
        assert banned(world) == {ANN, BOB}
        with pytest.raises(ws.Unauthorized):
            world.as_token(secret)
        world.bans.remove(BOB)
        world.bans.add(CAT)
        world.restore_shipped(tmp_path / "away")
        assert banned(world) == {ANN, CAT}


def test_a_name_used_again_is_another_token():
    with ws.World.memory(ws.Module(office)) as world:
        old = world.tokens.create("worker", "npc")
        world.tokens.revoke("worker")
        new = world.tokens.create("worker", "clerk")
        assert world.as_token(new["token"]).call("whoami") == new["identity"] != old["identity"]
        with pytest.raises(ws.Unauthorized):
            world.as_token(old["token"])


def test_bad_input_changes_nothing():
    with ws.World.memory(ws.Module(office)) as world:
        tokens, bans = world.tokens, world.bans
        identity = tokens.create("taken", "npc")["identity"]
        for code, method, *arguments in [
            ("token_exists", tokens.create, "taken", "clerk"),
            *(("unknown_role", tokens.create, "new", role) for role in ("admin", "npx", None, ["npc"])),
            *(("invalid_name", tokens.create, name, "npc") for name in ("", "a/b", "a\n", "é", "x" * 25, "Admin", 1)),
            ("unknown_token", tokens.revoke, "takn"),
            ("invalid_identity", bans.add, "ann"),
            *(("invalid_ban", bans.add, *each) for each in ([ws.ADMIN], [identity], [ANN, "a\nb"], [ANN, "x" * 201])),
            ("not_banned", bans.remove, ANN),
            ("invalid_token", world.as_token, "wst_0"),
        ]:
            with pytest.raises(ws.Error) as raised:
                method(*arguments)
            assert raised.value.code == code
        assert ([(each["name"], each["revoked"]) for each in tokens.list()], bans.list()) == ([("taken", None)], [])


def test_what_has_ended_makes_room(monkeypatch):
    monkeypatch.setattr(registry, "MAX_TOKENS", 1)
    monkeypatch.setattr(registry, "MAX_BANS", 1)
    kept = Registry(Files(), None)
    for add, end in ((kept.create, kept.revoke), (kept.ban, kept.unban)):
        add("a", "npc")
        with pytest.raises(ws.LimitExceeded):
            add("b", "npc")
        end("a")
        add("b", "npc")
    assert [token.name for token in kept.tokens()] == list(kept.bans()) == ["b"]


def test_a_change_that_cannot_be_synced_is_not_made(tmp_path):
    class Full(Files):
        def sync(self, handle):
            raise OSError(errno.ENOSPC, "No space left on device")

    kept = Registry(Full(), tmp_path)
    with pytest.raises(ws.StorageFailed):
        kept.ban(ANN, "")
    assert kept.bans() == Registry(Files(), tmp_path).bans() == {}


def test_damage_never_lifts_a_ban(tmp_path):
    running, path = Registry(Files(), tmp_path), tmp_path / "access.registry"
    running.ban(ANN, "")
    Registry(Files(), tmp_path).ban(BOB, "")
    path.write_bytes(path.read_bytes().replace(b"aaaaaaaa", b"aaaaaaab"))
    for read in (running.refresh, lambda: ws.World.open(ws.Module(office), tmp_path)):
        with pytest.raises(ws.DamagedData, match=r"access\.registry"):
            read()
    with pytest.raises(ws.Forbidden):
        running.check(ANN, None)


def test_writers_that_share_a_folder_agree_and_lose_nothing(tmp_path):
    def start(number):
        tokens = Tokens(Files(), tmp_path)
        return [tokens.issue()[1], *(tokens.registry.create(f"t{number}-{each}", "npc")[1] for each in range(3))]

    with ThreadPoolExecutor(4) as pool:
        issued = [token for each in pool.map(start, range(4)) for token in each]
    later = Tokens(Files(), tmp_path)
    assert len({later.caller(token.encode()).identity for token in issued}) == 16


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_shared_folder_must_be_there(tmp_path, encoding, monkeypatch):
    monkeypatch.delenv("WORLDSTORE_ADMIN_TOKEN", raising=False)
    (tmp_path / "access.folder").write_text("clés\r\n", encoding)
    with pytest.raises(ws.UsageError, match="clés"):
        ws.World.open(ws.Module(office), tmp_path)
    (tmp_path / "clés").mkdir()
    Tokens(Files(), tmp_path)
    assert read_admin_token(tmp_path) == (tmp_path / "clés/admin.token").read_text().strip()


def test_a_ban_or_a_revocation_stops_an_access_that_was_made_before_it():
    with ws.World.memory(ws.Module(office)) as world:
        player, worker = world.as_caller(ANN), world.as_token(world.tokens.create("worker", "npc")["token"])
        world.bans.add(ANN)
        world.tokens.revoke("worker")
        for access, code in ((player, "banned"), (worker, "token_revoked")):
            uses = {"call": ["whoami"], "call_many": [[]], "sql": ["select 1"], "entity": [1], "near": [(0, 0)]}
            uses |= {"events": [], "schema": []}
            assert uses.keys() == {name for name in dir(access) if not name.startswith("_")}
            for name, arguments in uses.items():
                with pytest.raises(ws.Error) as raised:
                    getattr(access, name)(*arguments)
                assert raised.value.code == code
        world.bans.remove(ANN)
        assert player.call("whoami") == ANN


def test_an_embedded_world_follows_the_bans_of_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("worldstore.storage.registry.LOOK_SECONDS", 0)
    for name in ("shared", "data"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/access.folder").write_text("../shared")
    with ws.World.open(ws.Module(office), tmp_path / "data") as world:
        player = world.as_caller(ANN)
        Registry(Files(), tmp_path / "shared").ban(ANN, "Cheating")
        with pytest.raises(ws.Forbidden, match="Cheating"):
            player.call("whoami")
