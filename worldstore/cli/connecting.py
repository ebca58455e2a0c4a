"""Decides where a command goes: to `--url`, to the server that holds the data folder, or to the folder itself."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from worldstore.cli.local import Local
from worldstore.cli.opening import data_folder, holder_url, open_world
from worldstore.cli.options import TOKEN_VARIABLE
from worldstore.declare.identity import Identity
from worldstore.engine.caller import Caller
from worldstore.errors import FolderLocked, Forbidden, Unauthorized
from worldstore.history import Progress
from worldstore.storage.files import Files
from worldstore.storage.registry import TOKEN_PREFIX, Registry
from worldstore.world.gateway import check_admin


class Connection(Protocol):
    """Each method gives the body that its HTTP route would, or raises."""

    def call(self, reducer: str, arguments: Any, key: str | None) -> bytes: ...

    def sql(self, query: str, parameters: Any, as_of: str | None, *, csv: bool, history: bool = False) -> bytes: ...

    def entity(self, id: int) -> bytes: ...

    def log(self, after: int | None, limit: int) -> bytes: ...

    def tokens(self) -> bytes: ...

    def create_token(self, name: str, role: str) -> bytes: ...

    def revoke_token(self, name: str) -> bytes: ...

    def bans(self) -> bytes: ...

    def ban(self, identity: str, reason: str) -> bytes: ...

    def unban(self, identity: str) -> bytes: ...

    def snapshots(self) -> bytes: ...

    def delete_snapshot(self, name: str) -> bytes: ...

    def download(self, name: str, write: Callable[[bytes], object]) -> None:
        """Gives a snapshot's file to `write`, piece by piece."""

    def run_job(self, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
        """Waits for the job's end, and gives its result or raises its error."""


def connect(
    world: Path | None, data: Path | None, url: str | None, token: str | None
) -> AbstractContextManager[Connection]:
    token = given_token(token)
    if url is not None:
        from worldstore.cli.remote import Remote

        return Remote(url, token)
    folder = data_folder(world, data)
    try:
        return Local(open_world(world, folder), token)
    except FolderLocked:
        if (served_at := holder_url(folder)) is None:
            raise
    return _through_holder(served_at, folder, token)


def given_token(token: str | None) -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None if token is None else token


def check_token_of_files(folder: Path, token: str | None, action: str, role: str) -> None:
    """For a command that only reads the files. With a token it does no more than that token's holder may."""
    if (token := given_token(token)) is None:
        return
    from worldstore.server.tokens import read_admin_token

    if (token := token.strip()) == read_admin_token(folder):
        return
    if not token.startswith(TOKEN_PREFIX):
        hint = f"So may a token of the role {role}. Without a token, whoever can read the folder is the admin."
        raise Forbidden("forbidden", f"Only the admin may {action}.", hint)
    registry = Registry(Files(), folder)
    found = registry.find(token.encode(errors="replace"))
    registry.check(found.identity, found.role)
    check_admin(Caller(Identity(found.identity), found.role), action, role)


def _through_holder(url: str, folder: Path, token: str | None) -> AbstractContextManager[Connection]:
    from worldstore.cli.remote import Remote

    if token is not None:
        return Remote(url, token, direct=True)
    admin_token, hint = holders_admin_token(folder, url)
    return Remote(url, admin_token, direct=True, token_hint=hint)


def holders_admin_token(folder: Path, url: str) -> tuple[str, str]:
    """The token, and the hint for when the server refuses it."""
    from worldstore.server.tokens import ADMIN_TOKEN_VARIABLE, read_admin_token

    hint = f"Set {ADMIN_TOKEN_VARIABLE} as it was when the server started, or give --token."
    if (token := read_admin_token(folder)) is None:
        raise Unauthorized("missing_token", f"The server at {url} holds {folder}, which has no admin token.", hint)
    return token, hint
