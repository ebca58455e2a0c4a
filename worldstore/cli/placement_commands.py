"""The commands of `model` that place models and control them. Each calls the reducer `world.model_<name>`."""

from collections.abc import Callable
from enum import StrEnum
from inspect import Parameter, signature
from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, BadParameter, Option

from worldstore.cli import inputs, views
from worldstore.cli.connecting import Connection, connect
from worldstore.cli.options import AsJson, DataFolder, Token, Url, WorldFolder
from worldstore.cli.reporting import reporting
from worldstore.cli.terminal import show, show_document, show_json, warn
from worldstore.declare.json_form import float_to_json
from worldstore.declare.placements import MAX_LISTED
from worldstore.errors import Error, NotFound, quote

Id = Annotated[int, Argument(metavar="ID", help="An entity, as `model list` shows it.")]
_SHARED = {"world": WorldFolder, "data": DataFolder, "url": Url, "token": Token, "as_json": AsJson}


class Switch(StrEnum):
    on = "on"
    off = "off"


def spawn(
    model: Annotated[str, Argument(metavar="MODEL", help="Such as game:mobs/boar.")],
    scale: Annotated[float, Argument(metavar="SCALE", help="The same on every axis.")] = 1.0,
    clip: Annotated[str | None, Option(metavar="NAME", help="By default, the state machine or the first clip.")] = None,
    at: Annotated[tuple[float, float, float], Option(metavar="X Y Z", help="Where it stands.")] = (0, 0, 0),
    yaw: Annotated[float, Option(metavar="RADIANS", help="Its turn about the y axis.")] = 0.0,
    space: Annotated[int, Option(metavar="N", help="The dimension, dungeon or room.")] = 0,
) -> dict[str, Any]:
    """Place a model, and print the entity's id."""
    return {"model": model, "scale": scale, "clip": clip, "at": at, "yaw": yaw, "space": space}


def list_placements(
    world: WorldFolder = None, data: DataFolder = None, url: Url = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Show what is placed, what it plays and who holds it."""
    with reporting(as_json):
        found: list[dict[str, Any]] = []
        with connect(world, data, url, token) as connection:
            while True:
                page = {"after": found[-1]["entity"] if found else None, "limit": MAX_LISTED}
                reply = msgspec.json.decode(_call(connection, "list", page))
                found += reply["result"]
                if len(reply["result"]) < MAX_LISTED:
                    break
        show_json(reply | {"result": found}) if as_json else _show_placements(found)


def remove(entity: Id) -> dict[str, Any]:
    """Despawn a placement."""
    return {"entity": entity}


def clear(model: Annotated[str | None, Argument(metavar="MODEL", help="Only this one's.")] = None) -> dict[str, Any]:
    """Despawn every placement, or those of one model."""
    return {"model": model}


def play(entity: Id, clip: Annotated[str | None, Argument(metavar="CLIP")] = None) -> dict[str, Any]:
    """Play a clip from its start, or go on after a pause."""
    return {"entity": entity, "clip": clip}


def pause(entity: Id) -> dict[str, Any]:
    """Hold the pose."""
    return {"entity": entity}


def seek(entity: Id, seconds: Annotated[float, Argument(metavar="SECONDS")]) -> dict[str, Any]:
    """Go to a time in the clip."""
    return {"entity": entity, "seconds": seconds}


def speed(entity: Id, speed: Annotated[float, Argument(metavar="SPEED", help="1 is as authored.")]) -> dict[str, Any]:
    """Set the speed. Below 0, a clip runs backwards."""
    return {"entity": entity, "speed": speed}


def loop(entity: Id, looping: Annotated[Switch, Argument(metavar="on|off")]) -> dict[str, Any]:
    """Choose whether the clip starts again at its end."""
    return {"entity": entity, "looping": looping is Switch.on}


def state(entity: Id, state: Annotated[str, Argument(metavar="STATE")]) -> dict[str, Any]:
    """Force a state of the recipe's machine."""
    return {"entity": entity, "state": state}


def param(
    entity: Id,
    name: Annotated[str, Argument(metavar="NAME")],
    value: Annotated[str, Argument(metavar="VALUE", help="A number, true, false or trigger.")],
) -> dict[str, Any]:
    """Set a parameter of the state machine, or fire a trigger."""
    words = {"true": True, "false": False, "trigger": "trigger"}
    try:
        return {"entity": entity, "name": name, "value": words[value] if value in words else float(value)}
    except ValueError:
        raise BadParameter(f"{quote(value)} is not a number, true, false or trigger.", param_hint="VALUE") from None


def attach(
    item: Annotated[int, Argument(metavar="ITEM", help="The entity to be held.")],
    holder: Annotated[int, Argument(metavar="HOLDER")],
    socket: Annotated[str, Argument(metavar="SOCKET", help="A socket or a node of the holder.")],
    grip: Annotated[str | None, Argument(metavar="GRIP", help="One of the item. By default, its recipe's.")] = None,
) -> dict[str, Any]:
    """Keep an item's grip on a holder's socket."""
    return {"item": item, "holder": holder, "socket": socket, "grip": grip}


def detach(item: Id) -> dict[str, Any]:
    """Leave a held item where it is."""
    return {"item": item}


def add_to(group: typer.Typer) -> None:
    _add(group, spawn)
    group.command("list")(list_placements)
    _add(group, clear, lambda count: f"Removed {views.counted(count, 'placement')}.")
    for request in (remove, play, pause, seek, speed, loop, state, param, attach):
        _add(group, request)
    _add(group, detach, lambda held: "ok" if held else "It was not held.")


def _add(
    group: typer.Typer, request: Callable[..., dict[str, Any]], describe: Callable[[Any], str | None] = lambda id: id
) -> None:
    """A command with the parameters of `request`, which gives its reducer's arguments, and the shared options."""

    def command(world: Any, data: Any, url: Any, token: Any, as_json: bool, **own: Any) -> None:
        with reporting(as_json):
            arguments = {name: _to_json(value) for name, value in request(**own).items()}
            with connect(world, data, url, token) as connection:
                reply = _call(connection, request.__name__, arguments)
            show_document(reply) if as_json else show(describe(msgspec.json.decode(reply)["result"]) or "ok")

    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=False if name == "as_json" else None, annotation=kind)
        for name, kind in _SHARED.items()
    ]
    parameters = [*signature(request).parameters.values(), *shared]
    vars(command)["__signature__"] = signature(command).replace(parameters=parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    # To the parser, a negative number is an unknown option.
    settings = {"ignore_unknown_options": request in (seek, speed, param)}
    group.command(request.__name__, help=request.__doc__, context_settings=settings)(command)


def _to_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_to_json(each) for each in value]
    return float_to_json(value) if isinstance(value, float) else inputs.text(value) if isinstance(value, str) else value


def _call(connection: Connection, name: str, arguments: dict[str, Any]) -> bytes:
    try:
        return connection.call(f"world.model_{name}", arguments, None)
    except Error as error:
        if error.code != "unknown_reducer":
            raise
        hint = "Put a .glb file in static_data/assets/<namespace>/models/, and restart its server if it has one."
        raise NotFound("no_models", "This world has no model assets.", hint) from None


def _show_placements(found: list[dict[str, Any]]) -> None:
    names = ["id", "model", "position", "state", "clip", "time", "playback", "last event", "held by"]
    views.show_table(names, [_row(each) for each in found], [name in ("id", "time") for name in names])
    show(f"({views.counted(len(found), 'placement')})", style="dim")
    warn(*(f"note: {each['entity']}: {problem}" for each in found for problem in each["problems"]))


def _row(status: dict[str, Any]) -> list[str]:
    transform, playback, link = status["transform"], status["playback"], status["attachment"]
    position = " ".join(f"{round(axis, 3) + 0.0:.10g}" for axis in transform["position"]) if transform else ""
    position += f" in space {transform['space']}" if transform and transform["space"] else ""
    playing = [""] * 4
    if playback:
        how = [f"x{playback['speed']:g}", "loop" if playback["looping"] else "once", *["paused"] * playback["paused"]]
        playing = [playback["state"] or "", playback["clip"], f"{status['clip_time']:.2f}", " ".join(how)]
    held = f"{link['holder']} at {link['socket']}" if link else ""
    return [status["entity"], status["model"] or "", position, *playing, status["last_event"] or "", held]
