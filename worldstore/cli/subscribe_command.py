"""`worldstore subscribe`: a query's rows, and then each change to them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from worldstore.cli import inputs
from worldstore.cli.connecting import given_token, holders_admin_token
from worldstore.cli.opening import data_folder, holder_url
from worldstore.cli.options import AsJson, DataFolder, Token, Url, WorldFolder
from worldstore.cli.reporting import reporting
from worldstore.errors import Error, FolderLocked
from worldstore.storage.lock import FolderLock, read_holder


def subscribe(
    query: Annotated[str, Argument(metavar="QUERY", help="One table's rows, with a filter, or - for stdin.")],
    param: Annotated[
        list[str] | None, Option(metavar="VALUE", help="The next ?, as JSON or else text. NAME=VALUE for $NAME.")
    ] = None,
    count: Annotated[
        int | None, Option(metavar="N", min=0, help="Stop after this many transactions have changed the rows.")
    ] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Print a query's rows, and then each change, until Ctrl-C. It needs a running server."""
    from worldstore.cli.following import follow

    with reporting(as_json):
        statement = inputs.text(inputs.or_stdin(query))
        request = {"sql": statement, "params": inputs.query_parameters(statement, param or [])}
        token, direct = given_token(token), url is None
        if url is None:
            folder = data_folder(world, data)
            url = _server_of(folder)
            token = holders_admin_token(folder, url)[0] if token is None else token
        follow(url, token, request, count, direct=direct, as_json=as_json)


def _server_of(folder: Path) -> str:
    try:
        if read_holder(folder) is not None:  # Without a note it may be no data folder, and must not gain a lock file.
            FolderLock(folder).release()
    except FolderLocked:
        if (url := holder_url(folder)) is not None:
            return url
    message = f"subscribe needs a running server, and none holds {folder}."
    raise Error("no_server", message, "Start one with `worldstore serve`, or give --url.")
