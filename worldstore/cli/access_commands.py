"""The commands `token`, `ban`, `unban` and `bans`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from worldstore.cli import inputs
from worldstore.cli.cluster_access import ClusterAccess
from worldstore.cli.connecting import Connection, connect, given_token
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, Token, Url, WorldFolder
from worldstore.cli.reporting import reporting
from worldstore.cli.terminal import show, show_document, warn
from worldstore.cli.views import show_table
from worldstore.storage import takeover

tokens = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Create, list and revoke service tokens.")

Name = Annotated[str, Argument(metavar="NAME")]
Player = Annotated[str, Argument(metavar="IDENTITY", help="64 hex digits.")]


def _connect(
    world: Path | None, data: Path | None, url: str | None, token: str | None
) -> AbstractContextManager[Connection | ClusterAccess]:
    if url is None and takeover.stored_regions(root := data_folder(world, data)):
        return ClusterAccess(world or Path(), root, given_token(token))
    return connect(world, data, url, token)


@tokens.command("create")
def create_token(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help="backup, analytics, or one of the world's.")],
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Make a service token, and print its secret."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.create_token(inputs.text(name), inputs.text(role))
        if as_json:
            show_document(reply)
        else:
            show(msgspec.json.decode(reply)["token"])
            warn(f"Made the token {name}, with the role {role}. Keep its secret: it is not shown again.", style="dim")


@tokens.command("list")
def list_tokens(
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Print the service tokens, oldest first."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.tokens()
        if as_json:
            show_document(reply)
        else:
            _show_list(reply, "tokens", ["name", "role", "created", "revoked"])


@tokens.command("revoke")
def revoke_token(
    name: Name,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """End a service token for good, and close its connections."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.revoke_token(inputs.text(name))
        if as_json:
            show_document(reply)
        else:
            show(f"Revoked the token {name}.")


def ban(
    identity: Player,
    reason: Annotated[str, Option(metavar="TEXT", help="What the player is told.")] = "",
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Shut an identity out, and close its connections."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.ban(inputs.text(identity), inputs.text(reason))
        if as_json:
            show_document(reply)
        else:
            show(f"Banned {identity}.")


def unban(
    identity: Player,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Let a banned identity in again."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.unban(inputs.text(identity))
        if as_json:
            show_document(reply)
        else:
            show(f"Lifted the ban of {identity}.")


def bans(
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Print the identities that are banned."""
    with reporting(as_json):
        with _connect(world, data, url, token) as connection:
            reply = connection.bans()
        if as_json:
            show_document(reply)
        else:
            _show_list(reply, "bans", ["identity", "time", "reason"])


def _show_list(reply: bytes, field: str, columns: list[str]) -> None:
    if rows := [[each[column] or "" for column in columns] for each in msgspec.json.decode(reply)[field]]:
        show_table(columns, rows, [False] * len(columns))
    else:
        show(f"There are no {field}.")
