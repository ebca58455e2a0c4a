import hashlib
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from jwt.utils import base64url_encode

import worldstore as ws
from tests.roles.premises import bearer, serve
from tests.roles.provider import Provider
from tests.server.live_client import Live, call
from tests.server.process import WAIT_SECONDS, failure, last_reply, wait_until
from tests.spacetime import wire
from worldstore.declare.config import Issuer, Limits, read_config
from worldstore.engine.caller import ADMIN_CALLER, ANONYMOUS
from worldstore.server import jwks, oidc
from worldstore.server.failures import KeysPending
from worldstore.server.rates import Rates
from worldstore.server.tokens import Tokens
from worldstore.storage.files import Files

AT_ONCE = 1e-9


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


def trusting(*providers, **settings):
    return Tokens(Files(), None, issuers=[Issuer(issuer=each.url, audience="game", **settings) for each in providers])


def outcome(tokens, token):
    """The identity, or the error's code."""
    try:
        try:
            return tokens.caller(token.encode()).identity
        except KeysPending as pending:
            pending.fetched.result(WAIT_SECONDS)
            return tokens.caller(token.encode(), fetch=False).identity
    except ws.Error as error:
        return error.code


def ann(provider):
    return hashlib.sha256(f'worldstore-oidc["{provider.url}","ann"]'.encode()).hexdigest()


def test_a_subject_is_one_identity_and_only_its_issuers(provider):
    provider.add_key("edwards", "EdDSA", ed25519.Ed25519PrivateKey.generate())
    with Provider() as other:
        tokens = trusting(provider, other)
        same = [provider.token(), provider.token("edwards", aud=["shop", "game"], role="backup")]
        assert [outcome(tokens, token) for token in same] == [ann(provider)] * 2
        assert tokens.caller(same[1].encode()).role is None
        assert outcome(tokens, other.token()) == ann(other)
        assert ws.Identity(outcome(tokens, provider.token(sub="Ann"))) != ann(provider)
        assert outcome(tokens, other.token(iss=provider.url)) == "invalid_token"


def test_wrong_claims_are_refused(provider):
    tokens, later = trusting(provider), int(time.time()) + 300
    wrong = {
        "iss": [None, provider.url + "/", [provider.url], 1],
        "aud": [None, "shop", [], 1],
        "sub": [None, "", 1, "\ud800", "x" * 9000],
        "exp": [None, "soon", [], float("inf"), float("nan")],
        "nbf": [later],
    }
    for name, values in wrong.items():
        assert [outcome(tokens, provider.token(**{name: each})) for each in values] == ["invalid_token"] * len(values)
    assert outcome(tokens, provider.token(exp=later - 400)) == "token_expired"
    assert outcome(tokens, provider.token(exp=later - 301)) == ann(provider)


@pytest.mark.slow
def test_a_token_that_was_good_expires(provider):
    tokens = trusting(provider, leeway_seconds=0)
    assert outcome(tokens, provider.token()) == ann(provider)
    token = provider.token(exp=int(time.time()) + 2)
    assert outcome(tokens, token) == ann(provider)
    wait_until(lambda: outcome(tokens, token) == "token_expired")


def test_a_key_works_only_with_its_own_algorithm(provider):
    key = rsa.generate_private_key(65537, 2048)
    provider.add_key("rsa", "RS256", key)
    provider.published["shared"] = {"kty": "oct", "kid": "shared", "k": base64url_encode(b"s" * 32).decode()}
    provider.published["broken"] = {"kty": "RSA", "kid": "broken", "n": 7}
    pem = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)

    def with_secret(secret, **header):
        text = f"{base64url_encode(json.dumps(header).encode()).decode()}.{provider.token().split('.')[1]}"
        return f"{text}.{base64url_encode(secret and hmac.digest(secret, text.encode(), 'sha256')).decode()}"

    tokens = trusting(provider)
    assert outcome(tokens, provider.token("rsa")) == ann(provider)
    for token in (
        with_secret(pem, alg="HS256", kid="rsa"),
        with_secret(b"s" * 32, alg="HS256", kid="shared"),
        with_secret(b"", alg="none", kid="rsa"),
        with_secret(pem, alg=["RS256"], kid="rsa"),
        with_secret(pem, alg="RS256", kid=[]),
        provider.token("rsa", "PS256"),
        provider.token("rsa", kid="first"),
        provider.token("first", kid="rsa"),
    ):
        assert outcome(tokens, token) == "invalid_token", jwt.utils.base64url_decode(token.split(".")[0])


def test_a_new_key_is_fetched_and_a_withdrawn_one_ends(provider):
    tokens, old = trusting(provider, retry_seconds=AT_ONCE, refresh_seconds=AT_ONCE), provider.token()
    assert outcome(tokens, old) == ann(provider)
    provider.add_key("second")
    assert outcome(tokens, provider.token("second")) == outcome(tokens, old) == ann(provider)
    assert provider.fetches == 2
    del provider.published["first"]
    tokens.refresh_old_keys()
    wait_until(lambda: outcome(tokens, old) == "invalid_token")


@pytest.mark.parametrize("reply", [None, (500, b"")])
def test_junk_tokens_cost_one_fetch(provider, reply):
    tokens, provider.reply = trusting(provider, retry_seconds=3600), reply
    found = {outcome(tokens, provider.token(kid=f"junk{number}")) for number in range(50)}
    assert (found, provider.fetches) == ({"issuer_unavailable" if reply else "invalid_token"}, 1)


@pytest.mark.parametrize(
    "reply", [(302, b""), (200, b"<html>"), (200, b'{"keys": 1}'), (200, b" " * 300_000), "stall"], ids=range(5)
)
def test_the_last_keys_serve_for_a_time_while_the_issuer_fails(provider, reply, monkeypatch, caplog):
    tokens = trusting(provider, retry_seconds=AT_ONCE, jwks_url=f"{provider.url}/keys")
    assert outcome(tokens, provider.token()) == ann(provider)
    if reply == "stall":
        monkeypatch.setattr(jwks, "FETCH_SECONDS", 0.05)
        provider.answering.clear()
    else:
        provider.reply = reply
    assert outcome(tokens, provider.token(kid="new")) == "invalid_token"
    assert "Could not fetch the keys" in caplog.text
    assert outcome(tokens, provider.token()) == ann(provider)
    monkeypatch.setattr(oidc, "KEYS_KEPT_SECONDS", 0)
    assert outcome(tokens, provider.token()) == "issuer_unavailable"


def test_another_issuers_discovery_document_is_not_followed(provider):
    provider.discovery["issuer"] += "/other"
    assert (outcome(trusting(provider), provider.token()), provider.fetches) == ("issuer_unavailable", 0)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[oidc]]\nissuer = "http://login.invalid"\naudience = "game"', "https://"),
        ('[[oidc]]\nissuer = "https://login.invalid"', "audience"),
        ('[[oidc]]\nissuer = "https://login.invalid"\naudiense = "game"', "Did you mean 'audience'"),
        ('[oidc]\nissuer = "https://login.invalid"', r"\[\[oidc]]"),
        ('[[oidc]]\nissuer = "https://login.invalid"\naudience = "game"\n' * 2, "once"),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, said):
    (tmp_path / "world.toml").write_text(text)
    with pytest.raises(ws.InvalidWorld, match=said):
        read_config(tmp_path / "world.toml", "world")


@pytest.mark.slow
def test_a_server_goes_on_while_every_door_waits_for_one_fetch(provider, tmp_path):
    settings = f'[[oidc]]\nissuer = "{provider.url}"\naudience = "game"\nretry_seconds = {AT_ONCE}\n'
    with serve(tmp_path, settings) as server, ThreadPoolExecutor() as pool:
        known = server.client(provider.token())
        assert known.post("/v1/call/whoami").json()["result"] == ann(provider)
        provider.add_key("second")
        provider.answering.clear()
        token, before = provider.token("second"), provider.fetches

        def by_spacetime():
            with wire.Wire(server, additional_headers=bearer(token)) as client:
                return client.ask(wire.call(1, "whoami", procedure=True))

        spacetime = pool.submit(by_spacetime)
        wait_until(lambda: provider.fetches > before)
        waiting = [server.send(path, {}, token) for path in ("/v1/call/whoami", "/v1/database/world/call/whoami")]
        with Live(server, token=token) as native:
            native.send(call(1, "whoami"))
            assert known.post("/v1/call/whoami").is_success and not spacetime.done()
            provider.answering.set()
            assert [last_reply(each).status_code for each in waiting] == [200, 200]
            assert bytes.fromhex(ann(provider))[::-1] in spacetime.result(WAIT_SECONDS)
            assert native.greeted().next()["result"] == ann(provider)
            assert provider.fetches == before + 1
            server.admin.post("/v1/bans", json={"identity": ann(provider)}).raise_for_status()
            assert native.ending()[0] == "banned"
        assert failure(known.post("/v1/call/whoami")) == (403, "banned")


def test_a_world_can_keep_new_identities_to_the_admin():
    rates = Rates(Limits(anonymous_identities=False))
    rates.admit_identity(ADMIN_CALLER, "")
    with pytest.raises(ws.Forbidden, match="anonymous_identities"):
        rates.admit_identity(ANONYMOUS, "")


@pytest.mark.slow
def test_an_issuer_can_have_connections_end_with_their_tokens(provider, tmp_path):
    with Provider() as lenient:
        settings = "".join(
            f'[[oidc]]\nissuer = "{each.url}"\naudience = "game"\nleeway_seconds = 0\nclose_at_expiry = {close}\n'
            for each, close in ((provider, "true"), (lenient, "false"))
        )
        with serve(tmp_path, settings) as server:
            for each in (provider, lenient):
                assert server.client(each.token()).post("/v1/call/whoami").is_success
            ending, lasting = (each.token(exp=int(time.time()) + 4) for each in (provider, lenient))
            ticket = server.client(ending).post("/v1/identity/websocket-token").json()["token"]
            with (
                Live(server, token=ending) as closed,
                Live(server, token=lasting) as kept,
                wire.Wire(server, additional_headers=bearer(ticket)) as spacetime,
            ):
                closed.greeted(), kept.greeted()
                assert closed.ending()[0] == "token_expired"
                assert "expired" in str(spacetime.ending())
                wait_until(lambda: server.client(lasting).post("/v1/call/whoami").status_code == 401)
                kept.send(call(1, "whoami"))
                assert kept.next()["result"] == ann(lenient)
