import stat
import subprocess
import sys

import jwt
import pytest

import worldstore as ws
from worldstore.server.tokens import Tokens, read_admin_token
from worldstore.storage.files import Files


@pytest.fixture(autouse=True)
def no_token_in_the_environment(monkeypatch):
    monkeypatch.delenv("WORLDSTORE_ADMIN_TOKEN", raising=False)


def test_the_secrets_are_made_once_and_for_the_owner_only(tmp_path):
    assert read_admin_token(tmp_path) is None
    identity, token = Tokens(Files(), tmp_path).issue()
    admin = read_admin_token(tmp_path)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"access.lock": 0o600, "admin.token": 0o600, "signing.key": 0o600}
    later = Tokens(Files(), tmp_path)
    assert later.caller(token.encode()).identity == identity
    assert later.caller(admin.encode()).admin


def test_the_environment_replaces_the_stored_admin_token(tmp_path, monkeypatch):
    Tokens(Files(), tmp_path)
    stored = read_admin_token(tmp_path)
    monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", "chosen\n")
    tokens = Tokens(Files(), tmp_path)
    assert read_admin_token(tmp_path) == "chosen"
    assert tokens.caller(b"chosen").admin
    with pytest.raises(ws.Unauthorized):
        tokens.caller(stored.encode())


def test_an_empty_admin_token_is_no_token(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", " ")
    (tmp_path / "admin.token").write_text("\n")
    with pytest.raises(ws.Unauthorized):
        Tokens(Files(), tmp_path).caller(b"")
    assert len(read_admin_token(tmp_path)) == 64


def test_an_admin_token_that_no_header_could_carry_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", "two\nlines")
    with pytest.raises(ws.UsageError, match="WORLDSTORE_ADMIN_TOKEN"):
        read_admin_token(tmp_path)


@pytest.mark.parametrize("claims", [{"sub": str(ws.ADMIN)}, {"sub": "admin"}, {"sub": 0}, {}])
def test_even_a_well_signed_token_cannot_be_the_admin(tmp_path, claims):
    tokens = Tokens(Files(), tmp_path)
    token = jwt.encode(claims, (tmp_path / "signing.key").read_text().strip(), "HS256")
    with pytest.raises(ws.Unauthorized):
        tokens.caller(token.encode())


def test_a_token_must_be_signed_by_this_world(tmp_path):
    identity, foreign = Tokens(Files(), None).issue()
    for token in (foreign, jwt.encode({"sub": str(identity)}, None, "none")):
        with pytest.raises(ws.Unauthorized):
            Tokens(Files(), tmp_path).caller(token.encode())


def test_a_damaged_signing_key_is_neither_used_nor_replaced(tmp_path):
    (tmp_path / "signing.key").write_text("")
    with pytest.raises(ws.DamagedData, match=r"signing\.key"):
        Tokens(Files(), tmp_path)


def test_importing_opens_no_file_of_a_world_and_leaves_fastapi_out(tmp_path):
    check = "import sys, worldstore.server.tokens; print([m for m in ('fastapi', 'uvicorn') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], cwd=tmp_path, text=True) == "[]\n"
    assert list(tmp_path.iterdir()) == []
