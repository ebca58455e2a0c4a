"""Fetching and reading an OIDC issuer's public keys. It blocks, so it is for a thread of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import jwt
import msgspec

from worldstore.declare.config import Issuer, is_loopback

FETCH_SECONDS = 5
MAX_DOCUMENT_BYTES = 1 << 18
MAX_KEYS = 64
MIN_RSA_BITS = 2048

_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
ALGORITHMS = (*_RSA, "ES256", "ES384", "ES512", "EdDSA")
"""Only those of public keys: with a shared secret's, anyone could sign with the published key."""


class Key(NamedTuple):
    id: str | None
    algorithms: tuple[str, ...]
    public: Any


def fetch_keys(issuer: Issuer) -> list[Key]:
    """Whatever the issuer does, this ends within `FETCH_SECONDS`, apart from looking up its host."""
    document = asyncio.run(asyncio.wait_for(_download(issuer), FETCH_SECONDS))
    if not isinstance(listed := document.get("keys"), list) or len(listed) > MAX_KEYS:
        raise ValueError(f"the reply is not a list of at most {MAX_KEYS} keys")
    return [key for each in listed if isinstance(each, dict) for key in _usable(each)]


async def _download(issuer: Issuer) -> dict[str, Any]:
    url = issuer.jwks_url
    if url is None:
        found = await _get(f"{issuer.issuer.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != issuer.issuer:
            raise ValueError("the discovery document is another issuer's")
        url = str(found.get("jwks_uri"))
        if urlsplit(url).scheme != "https" and not (is_loopback(url) and is_loopback(issuer.issuer)):
            raise ValueError("the discovery document has no jwks_uri with https")
    return await _get(url)


async def _get(url: str) -> dict[str, Any]:
    """No redirect is followed, and nothing is decompressed."""
    headers, body = {"accept": "application/json", "accept-encoding": "identity"}, bytearray()
    # Certificates are slow to load.
    client = httpx.AsyncClient(verify=urlsplit(url).scheme == "https", trust_env=not is_loopback(url), timeout=None)
    async with client, client.stream("GET", url, headers=headers) as response:
        if response.status_code != httpx.codes.OK:
            raise ValueError(f"the reply has status {response.status_code}")
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"the reply is larger than {MAX_DOCUMENT_BYTES} bytes")
    return msgspec.json.decode(body, type=dict[str, Any])


def _usable(given: dict[str, Any]) -> Iterator[Key]:
    """One strange key does not spoil the others. Each is bound to its algorithms here, and never by a token."""
    if given.get("kty") not in ("RSA", "EC", "OKP") or given.get("use", "sig") != "sig" or "d" in given:
        return
    with suppress(jwt.PyJWTError, ValueError, TypeError, KeyError):
        key, is_rsa = jwt.PyJWK(given), given["kty"] == "RSA"
        if key.algorithm_name in ALGORITHMS and not (is_rsa and key.key.key_size < MIN_RSA_BITS):
            yield Key(key.key_id, _RSA if is_rsa and "alg" not in given else (key.algorithm_name,), key.key)
