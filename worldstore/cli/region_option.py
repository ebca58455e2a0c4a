"""`--region N`, which turns a command's `--data` from a cluster's folder into that of one of its regions."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

import typer

from worldstore.cli.opening import data_folder
from worldstore.cli.options import Region
from worldstore.cli.reporting import reporting
from worldstore.errors import NotFound, quote
from worldstore.storage import takeover

_WITHOUT = {"serve", "validate", "explain", "generate", "cluster", "token", "ban", "unban", "bans"}
"""They open no data, or all of it."""


def add_region_option(app: typer.Typer) -> None:
    """To each command that has `--data`, and no `--region` of its own."""
    for command in app.registered_commands:
        if (run := command.callback) is not None and (command.name or run.__name__) not in _WITHOUT:
            taken = signature(run).parameters
            if "data" in taken and "region" not in taken:
                command.callback = _with_region(run)
    for group in app.registered_groups:
        if group.typer_instance is not None and group.name not in _WITHOUT:
            add_region_option(group.typer_instance)


def _with_region(run: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(run)
    def command(*, region: int | None, **given: Any) -> Any:
        if given.get("url") is None:
            with reporting(given.get("as_json", False)):
                data = data_folder(given.get("world"), given["data"])
                if region is None:
                    takeover.refuse_cluster_data(data)
                else:
                    given["data"] = _folder_of(data, region)
        elif region is not None:
            raise typer.BadParameter(
                "It needs the data folder. Give --url the region's address.", param_hint="--region"
            )
        return run(**given)

    added = Parameter("region", Parameter.KEYWORD_ONLY, default=None, annotation=Region)
    vars(command)["__signature__"] = signature(run).replace(parameters=[*signature(run).parameters.values(), added])
    command.__annotations__ = {**run.__annotations__, "region": Region}
    return command


def _folder_of(data: Path, region: int) -> Path:
    takeover.refuse_single_save(data, region)
    if (folder := takeover.current_folder(data, region)) is None:
        known = takeover.stored_regions(data)
        hint = f"Its regions are {known}." if known else "`worldstore cluster up` starts them."
        raise NotFound("unknown_region", f"{data} holds no region {quote(region)}.", hint)
    return folder
