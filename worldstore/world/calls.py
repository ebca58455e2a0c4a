"""What a caller may call, and the shapes in which calls are given."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeAlias

from worldstore.catalog.composition import unknown
from worldstore.engine.caller import Caller
from worldstore.engine.reducer import Bound, Reducer
from worldstore.errors import Error, Forbidden, InvalidArguments, Unauthorized, quote, suggest

Target: TypeAlias = str | Callable[..., Any]
"""A reducer's name, or its function."""
Call: TypeAlias = tuple[Target, Mapping[str, Any]] | Mapping[str, Any]
"""`(reducer, arguments)`, or `{"reducer": reducer, "args": arguments}`."""

_CALL_FIELDS = ("reducer", "args")


class Permitted(dict[Any, Reducer]):
    """The reducers open to one rank of caller, by name and by function. Any other key raises."""

    def __init__(self, reducers: Mapping[str, Reducer], rank: str | bool) -> None:
        super().__init__()
        self._rank = rank
        self.follow(reducers)

    def follow(self, reducers: Mapping[str, Reducer]) -> None:
        """In place, and a name that stays is never missing meanwhile."""
        allowed = [reducer for reducer in reducers.values() if reducer.schema.is_open_to(self._rank)]
        entries = {key: reducer for reducer in allowed for key in (reducer.name, reducer.function)}
        self.update(entries)
        self._reducers = reducers
        for key in self.keys() - entries.keys():
            del self[key]

    def __missing__(self, target: object) -> NoReturn:
        for reducer in self._reducers.values():
            if target in (reducer.name, reducer.function):
                if self._rank:
                    raise Forbidden("forbidden", f"The role {self._rank} may not call {reducer.name}.")
                who = "the admin and some service tokens" if reducer.schema.allow else "the admin"
                raise Forbidden("forbidden", f"Only {who} may call {reducer.name}.")
        raise unknown("reducer", target, self)


class Permissions(dict[str | bool, Permitted]):
    """By rank. A token's role may be one that today's code does not name, so each is made when first asked for."""

    def __init__(self, reducers: Mapping[str, Reducer]) -> None:
        super().__init__()
        self._reducers = reducers
        self._lock = threading.Lock()

    def follow(self, reducers: Mapping[str, Reducer]) -> None:
        with self._lock:
            self._reducers = reducers
            for permitted in self.values():
                permitted.follow(reducers)

    def __missing__(self, rank: str | bool) -> Permitted:
        with self._lock:
            return self.setdefault(rank, Permitted(self._reducers, rank))


def check_identified(caller: Caller) -> None:
    if caller.identity is None:
        raise Unauthorized("missing_token", "Calling a reducer needs a token.", "POST /v1/identity gives one.")


def split_call(call: Any) -> tuple[Any, Any]:
    if isinstance(call, Mapping) and "reducer" in call and call.keys() <= {"reducer", "args"}:
        target, arguments = call["reducer"], call.get("args", {})
    elif isinstance(call, Mapping):
        for name in (name for name in call if name not in _CALL_FIELDS):
            raise InvalidArguments("invalid_call", f"A call has no field {quote(name)}.", suggest(name, _CALL_FIELDS))
        raise InvalidArguments("invalid_call", "A call needs the field 'reducer'.")
    elif isinstance(call, tuple | list) and len(call) == 2:
        target, arguments = call
    else:
        raise InvalidArguments("invalid_call", f"A call is a reducer and its arguments, not {quote(call)}.")
    return check_target(target), arguments


def check_calls(calls: Any) -> None:
    """Taken apart, one call would give a list of errors, which a caller who expects none does not look at."""
    is_pair = isinstance(calls, tuple | list) and len(calls) == 2 and (isinstance(calls[0], str) or callable(calls[0]))
    if (
        (is_pair and isinstance(calls[1], Mapping))
        or isinstance(calls, str | Mapping)
        or not isinstance(calls, Iterable)
    ):
        message = f"call_many takes a list of calls, not {quote(calls)}."
        raise InvalidArguments("invalid_call", message, "Write [(reducer, arguments), ...].")


def check_target(target: Any) -> Any:
    if not isinstance(target, str) and not callable(target):
        raise InvalidArguments("invalid_call", f"A reducer is given by its name or its function, not {quote(target)}.")
    return target


def bind_all(permitted: Permitted, calls: Iterable[Any], *, json: bool) -> list[tuple[Reducer, Bound]]:
    """Check every call of an atomic batch before any runs."""
    bound = []
    for index, call in enumerate(calls):
        try:
            target, arguments = split_call(call)
            reducer = permitted[target]
            bound.append((reducer, reducer.bind_json(arguments) if json else reducer.bind(arguments)))
        except Error as error:
            error.index = index
            raise
    return bound
