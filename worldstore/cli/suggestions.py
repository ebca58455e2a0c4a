"""Commands to try next, made to work when they are pasted into a POSIX shell."""

import json
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from worldstore.errors import Error, Rejected
from worldstore.server.tokens import ADMIN_TOKEN_VARIABLE
from worldstore.world.world import World

MAX_TRIED_ARCHETYPES = 50
MAX_LISTED_REDUCERS = 8

_POINTS = ((10, 0, -4), (10, -4), ())


class Spawn(NamedTuple):
    archetype: str
    at: tuple[int, ...]


def after_init(folder: Path) -> list[str]:
    home = folder.resolve()
    pytest = _program("pytest", home)
    return ["Next:", f"  {_cd(home)}", f"  {pytest}", f"  {_program('worldstore', home)} serve"]


def working_spawn(world: World, schema: dict[str, Any]) -> Spawn | None:
    """An archetype that needs no patch, with a point that suits it."""
    # A unique column is only checked at a commit, and would refuse the second spawn anyway.
    components = [table for table in schema["tables"] if table["kind"] == "component"]
    unique = [table["name"] for table in components if any(index["unique"] for index in table["indexes"])]
    for spawn in (Spawn(name, at) for name in schema["archetypes"][:MAX_TRIED_ARCHETYPES] for at in _POINTS):
        works = False
        with suppress(Error), world.transaction() as tx:
            entity = tx.spawn(spawn.archetype, at=spawn.at or None)
            works = not any(tx.has(entity, name) for name in unique)
            raise Rejected("only_a_trial")
        if works:
            return spawn
    return None


def while_serving(
    schema: dict[str, Any], spawn: Spawn | None, url: str, world: Path, data: Path, token_file: Path | None
) -> list[str]:
    home = world.resolve()
    program = _program("worldstore", home)
    option = "" if data.resolve() == home / "data" else f" --data {_path(data, home)}"
    tables = sorted((table for table in schema["tables"] if table["kind"] != "static"), key=lambda t: not t["public"])
    commands = [f"sql {_query(tables[0]['name'])}" if tables else "sql 'select count(*) from entities'"]
    if spawn is not None:
        commands.append(shlex.join(["spawn", spawn.archetype, *map(str, spawn.at)]))
    lines = [_cd(home), *(f"{program} {command}{option}" for command in [*commands, "log --limit 5"])]
    lines += _requests(tables, spawn, url, _path(token_file, home) if token_file else None)
    return [*_reducers(schema), "", "Try, in another terminal:", *(f"  {line}" for line in lines)]


def _requests(tables: list[dict[str, Any]], spawn: Spawn | None, url: str, token_file: str | None) -> list[str]:
    public = [table["name"] for table in tables if table["public"]]
    curl = r"curl -sS -w '\n'"  # A reply does not end its line.
    if public:
        lines = [f"{curl} {shlex.quote(f'{url}/v1/sql')} -d {_query(public[-1])}"]
    else:
        lines = [f"{curl} {shlex.quote(f'{url}/v1/health')}"]
    if spawn is not None:
        token = f"$(cat {token_file})" if token_file else f"${ADMIN_TOKEN_VARIABLE}"
        route, body = shlex.quote(f"{url}/v1/call/world.spawn"), shlex.quote(json.dumps({"archetype": spawn.archetype}))
        lines.append(f'{curl} {route} -H "Authorization: Bearer {token}" -d {body}')
    return lines


def _reducers(schema: dict[str, Any]) -> list[str]:
    """Listed and not suggested: only the world knows which arguments a reducer accepts."""
    own = [
        f"{reducer['name']}({', '.join(parameter['name'] for parameter in reducer['parameters'])})"
        for reducer in schema["reducers"]
        if not reducer["name"].startswith("world.")
    ]
    more = f" and {len(own) - MAX_LISTED_REDUCERS} more" if len(own) > MAX_LISTED_REDUCERS else ""
    return [f"Reducers: {', '.join(own[:MAX_LISTED_REDUCERS])}{more}"] if own else []


def _query(table: str) -> str:
    return shlex.quote(f'select * from "{table}" limit 5')  # A table may be named like a keyword.


def _program(name: str, home: Path) -> str:
    """How to run this environment's program from `home`, whether or not the environment is activated there."""
    script = shutil.which(name, path=sysconfig.get_path("scripts"))
    if script is None:
        return f"{_path(Path(sys.executable), home)} -m {name}" if name == "worldstore" else name
    if sys.prefix == sys.base_prefix and shutil.which(name) == script:
        return name
    return _path(Path(script), home)


def _cd(folder: Path) -> str:
    return f"cd {shlex.quote(str(folder))}"


def _path(path: Path, home: Path) -> str:
    text = str(path.relative_to(home) if path.is_relative_to(home) else path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
