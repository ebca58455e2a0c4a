"""The tokens and bans of a cluster. Every region reads them from one file, so none need be up, or on this machine."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from worldstore.cli.reporting import world_prints_to_stderr
from worldstore.declare.config import Issuer
from worldstore.declare.loader import load_folder
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.server.failures import KeysPending
from worldstore.storage.files import Files
from worldstore.storage.registry import Registry
from worldstore.world.admission import Bans, ServiceTokens
from worldstore.world.gateway import check_admin


def caller_of(root: Path, token: str | None, issuers: Sequence[Issuer] = ()) -> Caller:
    """Without a token it is the admin, as is anyone who can read the folder."""
    if token is None:
        return ADMIN_CALLER
    from worldstore.server.tokens import Tokens

    tokens, sent = Tokens(Files(), root, issuers=issuers), token.strip().encode(errors="replace")
    try:
        return tokens.caller(sent)
    except KeysPending as pending:
        pending.fetched.result()
        return tokens.caller(sent, fetch=False)


class ClusterAccess(AbstractContextManager["ClusterAccess"]):
    def __init__(self, world: Path, root: Path, token: str | None) -> None:
        check_admin(caller_of(root, token), "manage tokens and bans")
        registry = Registry(Files(), root)
        self._tokens, self._bans = ServiceTokens(registry, lambda: load_folder(world)), Bans(registry)

    def __exit__(self, *exception: object) -> None:
        pass

    def tokens(self) -> bytes:
        return msgspec.json.encode({"tokens": self._tokens.list()})

    def create_token(self, name: str, role: str) -> bytes:
        with world_prints_to_stderr():
            return msgspec.json.encode(self._tokens.create(name, role))

    def revoke_token(self, name: str) -> bytes:
        return msgspec.json.encode(self._tokens.revoke(name))

    def bans(self) -> bytes:
        return msgspec.json.encode({"bans": self._bans.list()})

    def ban(self, identity: str, reason: str) -> bytes:
        return msgspec.json.encode(self._bans.add(identity, reason))

    def unban(self, identity: str) -> bytes:
        return msgspec.json.encode(self._bans.remove(identity))
