"""A data folder that the command opens itself."""

from contextlib import ExitStack
from typing import Any, Self

import msgspec

from worldstore.cli.reporting import world_prints_to_stderr
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.errors import Forbidden
from worldstore.storage.files import Files
from worldstore.world.gateway import Gateway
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

    def sql(self, query: str, parameters: Any, *, csv: bool) -> bytes:
        from worldstore.sql import result_to_csv, result_to_json

        return (result_to_csv if csv else result_to_json)(self._gateway.sql(self._caller(), query, parameters))

    def entity(self, id: int) -> bytes:
        return msgspec.json.encode(self._gateway.access(self._caller()).entity(id))

    def log(self, after: int | None, limit: int) -> bytes:
        if not self._caller().admin:
            raise Forbidden("forbidden", "Only the admin may read the log.")
        return msgspec.json.encode(self._gateway.world.log(after=after, limit=limit))

    def _caller(self) -> Caller:
        if self._token is None:
            return ADMIN_CALLER
        from worldstore.server.tokens import Tokens

        return Tokens(Files(), self._gateway.data_folder).caller(self._token.strip().encode(errors="replace"))
