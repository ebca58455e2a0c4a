"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

TOKEN_VARIABLE = "WORLDSTORE_TOKEN"

WorldFolder = Annotated[
    Path | None, Option("--world", metavar="DIR", help="The world folder. By default, the current one.")
]
DataFolder = Annotated[
    Path | None, Option("--data", metavar="DIR", help="The data folder. By default, data/ in the world folder.")
]
Region = Annotated[
    int | None, Option("--region", metavar="N", min=0, max=255, help="This region, of a cluster's data folder.")
]
Url = Annotated[str | None, Option("--url", metavar="URL", help="Ask the server at this address, and use no folder.")]
Token = Annotated[
    str | None, Option("--token", metavar="TOKEN", help=f"Act as this token's holder. By default, ${TOKEN_VARIABLE}.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for errors too.")]
