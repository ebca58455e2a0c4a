"""The decorators for a world's functions. Each marks the function and returns it, so it stays a plain function."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, overload

from worldstore.declare.rows import Component, Event
from worldstore.errors import Diagnostic, InvalidWorld, quote

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Role:
    kind: Literal[
        "reducer",
        "task",
        "on_init",
        "on_connect",
        "on_disconnect",
        "on_arrive",
        "on_event",
        "on_add",
        "on_remove",
        "archetypes",
        "condition",
        "fact",
        "archive_policy",
    ]
    options: dict[str, Any] = field(default_factory=dict)


def roles_of(value: object) -> tuple[Role, ...]:
    roles = getattr(value, "__dict__", {}).get("__worldstore_roles__", ())
    return tuple(roles)


def _mark(function: Function, role: Role) -> Function:
    if not callable(function) or not hasattr(function, "__name__") or isinstance(function, type):
        message = f"It decorates a function, not {quote(function)}."
        raise InvalidWorld([Diagnostic(code="invalid_function", object=f"ws.{role.kind}", message=message)])
    vars(function)["__worldstore_roles__"] = (*roles_of(function), role)
    return function


@overload
def reducer(function: Function, /) -> Function: ...
@overload
def reducer(
    *, public: bool = ..., allow: str | Collection[str] = ..., history: bool = ..., name: str = ...
) -> Callable[[Function], Function]: ...
def reducer(function: Any = None, /, **options: Any) -> Any:
    """Make `function(tx, ...)` callable as a transaction.

    `public=True` lets any identity call it, and not only the admin. `allow` opens it to the service tokens of a role,
    or of several. `history=False` keeps its arguments out of the log. `name` replaces the function's name.
    """
    if function is None:
        return lambda function: _mark(function, Role("reducer", options))
    return _mark(function, Role("reducer", options))


@overload
def task(function: Function, /) -> Function: ...
@overload
def task(
    *,
    timeout_seconds: float = ...,
    retries: int = ...,
    backoff_seconds: float = ...,
    concurrency: int = ...,
    history: bool = ...,
    name: str = ...,
) -> Callable[[Function], Function]: ...
def task(function: Any = None, /, **options: Any) -> Any:
    """Let `tx.enqueue` run `async function(ctx, ...)` after its commit, at least once, off the writer.

    An attempt has `timeout_seconds` (30). One that fails is made again up to `retries` (3) times, after
    `backoff_seconds` (1), which doubles each time. At most `concurrency` (4) run at once.
    """
    if function is None:
        return lambda function: _mark(function, Role("task", options))
    return _mark(function, Role("task", options))


def on_init(function: Function) -> Function:
    """Run `function(tx)` once, in the first transaction of a new world."""
    return _mark(function, Role("on_init"))


def on_connect(function: Function) -> Function:
    """Run `function(tx)` for each new connection, with its identity as `tx.caller`. Raising refuses the connection."""
    return _mark(function, Role("on_connect"))


def on_disconnect(function: Function) -> Function:
    """Run `function(tx)` when a connection ends, or at the next start if a crash ended it."""
    return _mark(function, Role("on_disconnect"))


def on_arrive(function: Function) -> Function:
    """Run `function(tx, entity, source)` when another region transfers an entity here. Raising sends it back."""
    return _mark(function, Role("on_arrive"))


def on_event(event: type[Event]) -> Callable[[Function], Function]:
    """Run `function(tx, event)` for each such event, in the transaction that emitted it."""
    return _hook(Role("on_event", {"cls": event}), Event)


def on_add(component: type[Component]) -> Callable[[Function], Function]:
    """Run `function(tx, entity, row)`, or `function(tx, entity)`, just after an entity gains the component."""
    return _hook(Role("on_add", {"cls": component}), Component)


def on_remove(component: type[Component]) -> Callable[[Function], Function]:
    """Run `function(tx, entity, row)`, or `function(tx, entity)`, just before it is removed, by a despawn too."""
    return _hook(Role("on_remove", {"cls": component}), Component)


def _hook(role: Role, base: type) -> Callable[[Function], Function]:
    cls = role.options["cls"]
    if not (isinstance(cls, type) and issubclass(cls, base)):
        message = f"It takes a ws.{base.__name__} class, not {quote(getattr(cls, '__name__', cls))}."
        repair = f"Write @ws.{role.kind}(My{base.__name__})."
        raise InvalidWorld(
            [Diagnostic(code="invalid_function", object=f"ws.{role.kind}", message=message, repair=repair)]
        )
    return lambda function: _mark(function, role)


def archive_policy(function: Function) -> Function:
    """Run `function(tx, excess_bytes)`, as a transaction of its own, when the world nears its memory ceiling."""
    return _mark(function, Role("archive_policy"))


def condition(function: Function) -> Function:
    """Let variants say `when: FullMoon(phase: 3)`, to call `full_moon(spawn, phase=3)` with a `SpawnContext`."""
    return _mark(function, Role("condition"))


def fact(function: Function) -> Function:
    """Supply the fact of the function's name, as `function(spawn)`, wherever the spawner does not pass it."""
    return _mark(function, Role("fact"))


def archetypes(function: Function) -> Function:
    """Declare the archetypes that `function(data)` yields, given the world's static data."""
    return _mark(function, Role("archetypes"))
