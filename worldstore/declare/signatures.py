"""Checks a reducer's signature and describes it as a `ReducerSchema`."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from worldstore.declare import types as t
from worldstore.declare.annotations import BadAnnotation, Reader, wrong_renames
from worldstore.declare.lazy_annotations import signature_of
from worldstore.declare.problems import Problems
from worldstore.declare.roles import BUILTIN_ROLES, granted
from worldstore.declare.table_builder import wrong_default
from worldstore.declare.values import same
from worldstore.errors import quote, suggest

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,99}")
_OPTIONS = {"public": bool, "history": bool, "name": str, "allow": object}


@dataclass(frozen=True, eq=False)
class ReducerSchema:
    name: str
    function: Callable[..., Any]
    parameters: tuple[t.Field, ...]
    result: t.Type | None
    """`None` for `-> None`. `AnyType` if there is no annotation, or one outside the type model."""
    public: bool = False
    history: bool = True
    allow: frozenset[str] = frozenset()

    def is_open_to(self, rank: str | bool) -> bool:
        """`rank` is a role, or else whether the caller is the admin. A built-in role is not given what is public."""
        return rank is True or rank in self.allow or (self.public and rank not in BUILTIN_ROLES)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


def build_reducer(
    function: Callable[..., Any], options: Mapping[str, Any], classes: Mapping[str, type], problems: Problems
) -> ReducerSchema:
    check_synchronous(function, problems)
    return describe_function(function, options, classes, problems, ("transaction", "tx"))


def describe_function(
    function: Callable[..., Any],
    options: Mapping[str, Any],
    classes: Mapping[str, type],
    problems: Problems,
    leading: tuple[str, str],
) -> ReducerSchema:
    """`leading` is what its first parameter is, and that parameter's usual name."""
    for option, value in options.items():
        if option not in _OPTIONS:
            problems.add(function, "unknown_option", f"A reducer has no option {option!r}.", suggest(option, _OPTIONS))
        elif _OPTIONS[option] not in (type(value), object):
            message = f"{option} must be a {_OPTIONS[option].__name__}, not {quote(value)}."
            problems.add(function, "invalid_option", message)
    name = str(options.get("name", function.__name__))
    if not _NAME.fullmatch(name):
        problems.add(function, "invalid_option", f"The name {quote(name)} must be ASCII letters, digits and _.:-")

    signature = signature_of(function)
    reader = Reader(classes, allow_any=True)
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    first, rest = next(iter(signature.parameters.values()), None), list(signature.parameters.values())[1:]
    if first is None or first.kind > first.POSITIONAL_OR_KEYWORD or _is_column_type(first, reader, scope):
        problems.add(
            function, "invalid_function", f"Its first parameter must be the {leading[0]}.", f"Add `{leading[1]}` first."
        )
    fields = [_parameter(function, parameter, reader, scope, problems) for parameter in rest]
    for parameter, problem in wrong_renames(filter(None, fields)):
        problems.add(function, "invalid_option", problem, field=parameter)
    result = _result(signature.return_annotation, reader, scope)
    public, history = options.get("public", False), options.get("history", True)
    allow = frozenset[str]()
    if "allow" in options:
        allow = granted("allow", options["allow"], public is True, partial(problems.add, function))
    return ReducerSchema(name, function, tuple(filter(None, fields)), result, public, history, allow)


def check_synchronous(function: Callable[..., Any], problems: Problems) -> None:
    tests = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(test(function) for test in tests):
        problems.add(function, "invalid_function", "It runs inside a transaction, so it cannot be async or yield.")


def check_arity(function: Callable[..., Any], parameters: tuple[str, ...], problems: Problems) -> None:
    try:
        signature_of(function).bind(*parameters)
    except TypeError:
        problems.add(function, "invalid_function", f"It must take ({', '.join(parameters)}).")


def _is_column_type(parameter: inspect.Parameter, reader: Reader, scope: dict[str, Any]) -> bool:
    try:
        return reader.marked(parameter.annotation, scope)[0] != t.AnyType()
    except BadAnnotation:
        return False


def _parameter(
    function: Any, parameter: inspect.Parameter, reader: Reader, scope: dict[str, Any], problems: Problems
) -> t.Field | None:
    report = partial(problems.add, function, field=parameter.name)
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        report("invalid_function", "Arguments are passed by name, so each needs a named parameter.")
        return None
    if parameter.annotation is parameter.empty:
        report("invalid_type", "The parameter has no type.", "Annotate it, so that callers' values can be checked.")
        return None
    try:
        kind, marks = reader.marked(parameter.annotation, scope)
    except BadAnnotation as error:
        report("invalid_type", error.message, error.repair)
        return None
    default = None if parameter.default is parameter.empty else partial(same, parameter.default)
    field = t.Field(parameter.name, kind, default, marks)
    if problem := wrong_default(field):
        report("invalid_default", problem)
    return field


def _result(annotation: Any, reader: Reader, scope: dict[str, Any]) -> t.Type | None:
    if annotation in (None, "None"):
        return None
    try:
        return reader.marked(annotation, scope)[0]
    except BadAnnotation:
        return t.AnyType()
