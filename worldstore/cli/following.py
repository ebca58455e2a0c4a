"""Follows one subscription, and prints it. Values stay in their JSON form, as every command prints them."""

import asyncio
from typing import Any

import msgspec

from worldstore.cli.terminal import show, show_json, warn
from worldstore.cli.views import counted, show_table
from worldstore.client import Change, Subscription
from worldstore.client.async_client import RECONNECT_SECONDS, TIMEOUT_SECONDS
from worldstore.client.frames import Format
from worldstore.client.link import Link
from worldstore.client.protocol import Protocol
from worldstore.client.routes import Routes
from worldstore.client.values import as_given

CHECK_SECONDS = 0.25
"""How often to look whether the subscription has ended."""


def follow(
    url: str, token: str | None, request: dict[str, Any], count: int | None, *, direct: bool, as_json: bool
) -> None:
    asyncio.run(_follow(Routes(url, token, TIMEOUT_SECONDS, direct=direct), request, count, as_json))


async def _follow(routes: Routes, request: dict[str, Any], count: int | None, as_json: bool) -> None:
    protocol = Protocol(Format("json"), lambda kind: as_given)
    link = Link(routes, protocol, None, TIMEOUT_SECONDS, RECONNECT_SECONDS)
    await link.open()
    try:
        if link.atlas.has_gateway:
            warn(f"note: These are only the rows of region {link.atlas.region}. For another, add /regions/N to --url.")
        printer = _Printer(protocol, count, as_json)
        await printer.until_done(link, await link.subscribe(request, started=printer.start))
    finally:
        await link.close()


class _Printer:
    """It prints from callbacks, so a slow reader holds up the socket, and nothing piles up here."""

    def __init__(self, protocol: Protocol, count: int | None, as_json: bool) -> None:
        self._cache, self._left, self._as_json = protocol.writer.cache, count, as_json
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def start(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._cache.on_changes(self._changed)
        self._print(None)

    async def until_done(self, link: Link, subscription: Subscription) -> None:
        while not self._done.done():
            link.check_open()
            if subscription.error is not None:
                raise subscription.error
            await asyncio.wait([self._done], timeout=CHECK_SECONDS)
        self._done.result()

    def _changed(self, changes: list[Change]) -> None:
        # The rows of a subscription that was not renewed leave the cache, but have not left the world.
        if not self._done.done() and self._subscription.active:
            self._left = self._left and self._left - 1
            self._print(changes)

    def _print(self, changes: list[Change] | None) -> None:
        try:
            if changes is None:
                rows = [vars(row) for table in self._cache.snapshot().values() for row in table.values()]
                _show_rows(self._cache.tx, rows, self._as_json)
            else:
                _show_changes(self._cache.tx, changes, self._as_json)
        except OSError as error:
            self._done.set_exception(error)
        else:
            if self._left == 0:
                self._done.set_result(None)


def _show_rows(tx: int, rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        show_json({"tx": tx, "rows": rows})
        return
    if rows:
        numbers = [type(value) in (int, float) for value in rows[0].values()]
        show_table(list(rows[0]), [list(row.values()) for row in rows], numbers)
    show(f"({counted(len(rows), 'row')} at tx {tx})", style="dim")


def _show_changes(tx: int, changes: list[Change], as_json: bool) -> None:
    found: dict[str, list[dict[str, Any]]] = {"insert": [], "update": [], "delete": []}
    for _, _, old, new in changes:
        found["insert" if old is None else "delete" if new is None else "update"].append(vars(new or old))
    if as_json:
        show_json({"tx": tx, **{f"{verb}s": rows for verb, rows in found.items()}})
    else:
        show(*(f"tx {tx}  {verb}  {_fields(row)}" for verb, rows in found.items() for row in rows))


def _fields(row: dict[str, Any]) -> str:
    return " ".join(f"{name}={msgspec.json.encode(value).decode()}" for name, value in row.items())
