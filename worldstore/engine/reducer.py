"""A reducer ready to be called: the checks of its arguments and its result."""

from collections.abc import Callable, Mapping
from typing import Any

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.codegen import compile_functions
from worldstore.declare.signatures import ReducerSchema
from worldstore.declare.values import Convert, Mismatch, StaticKeys
from worldstore.errors import InvalidArguments, ReducerFailed

Bound = tuple[Mapping[str, Any], Any]
"""The arguments to call the function with, and the form of them that is logged."""


class Reducer:
    bind: Callable[[Any], Bound]
    """Check Python arguments. Raises `InvalidArguments`."""
    bind_json: Callable[[Any], Bound]
    """Check arguments in their JSON form."""

    def __init__(self, schema: ReducerSchema, keys: StaticKeys) -> None:
        self.schema = schema
        self.name, self.function, self.public = schema.name, schema.function, schema.public
        self.run: Callable[..., Any] = schema.function
        """What the engine calls. A server puts a timed `function` here now and then, so other calls pay nothing."""
        self._fields = {field.name: field for field in schema.parameters}
        self._packers = {name: values.packer(field.type, keys) for name, field in self._fields.items()}
        parsers = {name: json_form.parser(field.type, keys) for name, field in self._fields.items()}
        self._unpackers = {name: values.unpacker(field.type) for name, field in self._fields.items()}
        self._writers = {name: json_form.writer(field.type) for name, field in self._fields.items()}
        self._loggers = {name: _logger(field.type) for name, field in self._fields.items()}
        self.bind = self._with_quick_path(lambda arguments: self._bind(arguments, self._packers))
        self.bind_json = self._with_quick_path(lambda arguments: self._bind(arguments, parsers))
        self.may_return_none = schema.result is None or isinstance(schema.result, t.AnyType | t.OptionalType)
        self._pack_result = values.packer(schema.result, {}) if schema.result else _nothing
        self._write_result = json_form.writer(schema.result) if schema.result else values.same

    def arguments_to_json(self, arguments: Any) -> dict[str, Any]:
        """Those that are given, in the order of the parameters. Raises `InvalidArguments`."""
        self.bind(arguments)
        return self.some_to_json(arguments)

    def some_to_json(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments_to_json`, where the others are yet to come."""
        given = (name for name in self._fields if name in arguments)
        try:
            return {name: self._writers[name](self._packers[name](arguments[name])) for name in given}
        except Mismatch as mismatch:
            raise mismatch.as_error(InvalidArguments, self.name) from None

    def result_to_json(self, result: Any) -> Any:
        """This is also the check, so it runs before the commit even where nobody wants JSON."""
        try:
            return self._write_result(self._pack_result(result))
        except Mismatch as mismatch:
            raise ReducerFailed(
                "invalid_result", mismatch.describe(f"The result of {self.name}"), mismatch.hint
            ) from None

    def _with_quick_path(self, bind_slowly: Callable[[Any], Bound]) -> Callable[[Any], Bound]:
        """Where every argument is given and is already a cell, the caller's own dict serves for both forms."""
        tests = [values.already_a_cell(field.type, f"a{at}") for at, field in enumerate(self._fields.values())]
        source = [
            "def bind(arguments):",
            f" if type(arguments) is dict and len(arguments) == {len(tests)}:",
            "  try:",
            *(f"   a{at} = arguments[{name!r}]" for at, name in enumerate(self._fields)),
            "   pass",
            "  except KeyError: return bind_slowly(arguments)",
            f"  if {' and '.join(tests) or True}: return arguments, {'arguments' if self.schema.history else None}",
            " return bind_slowly(arguments)",
        ]
        if any(isinstance(t.required(field.type), t.BytesType) for field in self._fields.values()):
            return bind_slowly  # Bytes are logged as base64.
        bind: Callable[[Any], Bound] = compile_functions(self.name, "\n".join(source), {"bind_slowly": bind_slowly})[
            "bind"
        ]
        return bind

    def _bind(self, arguments: Any, converters: dict[str, Convert]) -> Bound:
        if not isinstance(arguments, Mapping):
            raise values.wrong_type("named arguments", arguments).as_error(InvalidArguments, self.name)
        bound, logged = {}, {}
        try:
            values.check_names(arguments, converters, converters, "argument")
        except Mismatch as mismatch:
            raise mismatch.as_error(InvalidArguments, self.name) from None
        for name, field in self._fields.items():
            try:
                if name in arguments:
                    cell = converters[name](arguments[name])
                elif field.default is not None:
                    cell = self._packers[name](field.default())
                else:
                    message = f"{self.name} needs the argument {name!r} ({t.describe(field.type)})."
                    raise InvalidArguments("missing_argument", message)
                bound[name], logged[name] = self._unpackers[name](cell), self._loggers[name](cell)
            except Mismatch as mismatch:
                raise mismatch.as_error(InvalidArguments, f"{self.name}: the argument {name}") from None
        return bound, logged if self.schema.history else None


def _logger(kind: t.Type) -> Convert:
    """The JSON form, except that a number stays a number, as on the quick path: msgpack holds it exactly."""
    return values.same if isinstance(t.required(kind), t.IntType | t.FloatType) else json_form.writer(kind)


def _nothing(result: Any) -> None:
    if result is not None:
        raise values.wrong_type("None", result)
