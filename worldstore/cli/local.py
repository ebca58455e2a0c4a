"""A data folder that the command opens itself."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import msgspec

from worldstore.cli.reporting import world_prints_to_stderr
from worldstore.declare.roles import ANALYTICS, BACKUP
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.history import Moment, Progress
from worldstore.server.failures import KeysPending
from worldstore.server.history_desk import HistoryDesk
from worldstore.storage.files import CHUNK_BYTES, Files
from worldstore.world.gateway import Gateway, check_admin
from worldstore.world.world import World


class Local:
    """Closes the world when its `with` ends. Without a token it is the admin, as is anyone who can open the folder."""

    def __init__(self, world: World, token: str | None) -> None:
        self._gateway = Gateway(world)
        self._token = token
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(world_prints_to_stderr())
        self._exits.enter_context(self._gateway.world)
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    def call(self, reducer: str, arguments: Any, key: str | None) -> bytes:
        tx, result = self._gateway.call(self._caller(), reducer, arguments, key)
        self._gateway.wait_durable(tx)
        return msgspec.json.encode({"tx": tx, "result": result})

    def sql(self, query: str, parameters: Any, as_of: str | None, *, csv: bool, history: bool = False) -> bytes:
        from worldstore.sql import result_to_csv, result_to_json

        result = self._gateway.sql(self._caller(), query, parameters, as_of, history=history)
        return (result_to_csv if csv else result_to_json)(result)

    def entity(self, id: int) -> bytes:
        return msgspec.json.encode(self._gateway.access(self._caller()).entity(id))

    def log(self, after: int | None, limit: int) -> bytes:
        check_admin(self._caller(), "read the log", ANALYTICS)
        return msgspec.json.encode(self._gateway.world.log(after=after, limit=limit))

    def tokens(self) -> bytes:
        return msgspec.json.encode({"tokens": self._as_admin().tokens.list()})

    def create_token(self, name: str, role: str) -> bytes:
        return msgspec.json.encode(self._as_admin().tokens.create(name, role))

    def revoke_token(self, name: str) -> bytes:
        return msgspec.json.encode(self._as_admin().tokens.revoke(name))

    def bans(self) -> bytes:
        return msgspec.json.encode({"bans": self._as_admin().bans.list()})

    def ban(self, identity: str, reason: str) -> bytes:
        return msgspec.json.encode(self._as_admin().bans.add(identity, reason))

    def unban(self, identity: str) -> bytes:
        return msgspec.json.encode(self._as_admin().bans.remove(identity))

    def snapshots(self) -> bytes:
        return msgspec.json.encode(self._desk().snapshots())

    def delete_snapshot(self, name: str) -> bytes:
        return msgspec.json.encode(self._desk().delete_snapshot(self._caller(), name))

    def download(self, name: str, write: Callable[[bytes], object]) -> None:
        with self._desk().open_snapshot(name) as file:
            while chunk := file.read(CHUNK_BYTES):
                write(chunk)

    def run_job(self, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
        return self._desk().plan(self._caller(), request)(progress)

    def restore_file(self, file: Path, progress: Progress) -> dict[str, Any]:
        """No route does this, since no request may name a path."""
        check_admin(self._caller(), "restore the world")
        return asdict(self._gateway.history.restore(file, None, progress))

    def restore_shipped(self, source: str, to: Moment | None, progress: Progress) -> dict[str, Any]:
        check_admin(self._caller(), "restore the world")
        return asdict(self._gateway.history.restore_shipped(source, to, progress))

    def _as_admin(self) -> World:
        check_admin(self._caller(), "manage tokens and bans")
        return self._gateway.world

    def _desk(self) -> HistoryDesk:
        check_admin(self._caller(), "use snapshots and jobs", BACKUP)
        return HistoryDesk(self._gateway)

    def _caller(self) -> Caller:
        if self._token is None:
            return ADMIN_CALLER
        from worldstore.server.tokens import Tokens

        gateway, token = self._gateway, self._token.strip().encode(errors="replace")
        tokens = Tokens(Files(), gateway.data_folder, gateway.registry, gateway.config.oidc)
        try:
            return tokens.caller(token)
        except KeysPending as pending:
            pending.fetched.result()
            return tokens.caller(token, fetch=False)
