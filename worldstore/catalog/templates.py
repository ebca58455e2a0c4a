"""Archetypes, resolved into what a spawn copies."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from worldstore.catalog.composition import Components, Composer
from worldstore.catalog.static_data import StaticData
from worldstore.declare import values
from worldstore.declare.archetypes import DEFAULT_BOUNDS_RADIUS, Archetype
from worldstore.declare.loader import diagnose_exception
from worldstore.declare.module import Module
from worldstore.declare.table_builder import KEY_PATTERN
from worldstore.errors import Diagnostic, Error, InvalidArguments, InvalidWorld, quote

MAX_NAMES = 64
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True, eq=False)
class Template:
    components: Components
    archetype: str | None = None
    variant: str | None = None
    definition: str | None = None
    persistence: str = "Saved"
    tags: tuple[str, ...] = ()
    spatial_layers: tuple[str, ...] = ()
    bounds_radius: float = DEFAULT_BOUNDS_RADIUS


NO_ARCHETYPE = Template({})


def resolve_templates(module: Module, data: StaticData, composer: Composer) -> dict[str, Template]:
    """Raises `InvalidWorld`, with every problem found."""
    templates: dict[str, Template] = {}
    problems: list[Diagnostic] = []
    for source in module.archetype_sources:
        code = getattr(source, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else (None, None)
        for archetype in _archetypes_of(source, data, problems):
            name = str(getattr(archetype, "id", getattr(source, "__name__", "")))
            try:
                template = _resolve(archetype, composer)
                if templates.setdefault(archetype.id, template) is not template:
                    raise InvalidArguments("duplicate_archetype", "The id is declared twice.")
            except Error as error:
                problems.append(
                    Diagnostic(
                        code=error.code, file=file, line=line, object=name, message=error.message, repair=error.hint
                    )
                )
    if problems:
        raise InvalidWorld(problems)
    return templates


def _archetypes_of(source: Any, data: StaticData, problems: list[Diagnostic]) -> Iterator[Any]:
    try:
        found = source if isinstance(source, Archetype) else source(data)
        yield from [found] if isinstance(found, Archetype) else found
    except Exception as error:
        problems += diagnose_exception(error, "archetypes_failed", None, Path(source.__code__.co_filename))


def _resolve(archetype: Any, composer: Composer) -> Template:
    if not isinstance(archetype, Archetype):
        raise InvalidArguments("invalid_archetype", f"Expected a ws.Archetype, got {quote(archetype)}.")
    if not isinstance(archetype.id, str) or not KEY_PATTERN.fullmatch(archetype.id):
        raise InvalidArguments("invalid_archetype", "The id is not of the form 'namespace:name'.")
    radius = archetype.bounds_radius
    if type(radius) not in (int, float) or not 0 <= radius < math.inf:
        raise InvalidArguments("invalid_archetype", f"bounds_radius must be finite and not negative: {quote(radius)}.")
    components = composer.compose({}, archetype.parts)
    tags, layers = check_names("tags", archetype.tags), check_names("spatial_layers", archetype.spatial_layers)
    content = [sorted((schema.name, cells) for schema, cells in components.items()), tags, layers, float(radius)]
    definition = hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()[:32]
    return Template(components, archetype.id, None, definition, "Saved", tags, layers, float(radius))


def check_names(what: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """Tags or layers, checked, in their order and without repeats."""
    try:
        checked = tuple(dict.fromkeys(map(values.text, names)))
    except values.Mismatch as mismatch:
        raise InvalidArguments("wrong_type", mismatch.describe(what)) from None
    if len(checked) > MAX_NAMES or not all(0 < len(name) <= MAX_NAME_CHARACTERS for name in checked):
        message = f"{what} takes at most {MAX_NAMES} names, each of 1 to {MAX_NAME_CHARACTERS} characters."
        raise InvalidArguments("out_of_range", message)
    return checked
