"""A world's static data and archetypes, loaded together."""

import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from worldstore.catalog.archetypes.edits import Assign, Edit
from worldstore.catalog.archetypes.explain import explain
from worldstore.catalog.archetypes.report import Report
from worldstore.catalog.archetypes.resolve import resolve
from worldstore.catalog.composition import Composer, unknown
from worldstore.catalog.static_data import StaticData, load_static_data
from worldstore.catalog.templates import Definition, Template
from worldstore.declare import types as t
from worldstore.declare.loader import relative_to
from worldstore.declare.module import Module
from worldstore.declare.problems import Problems
from worldstore.declare.table_builder import wrong_default
from worldstore.errors import Diagnostic, InvalidArguments, InvalidWorld, quote, suggest

if TYPE_CHECKING:
    from worldstore.catalog.models.library import Library
    from worldstore.catalog.models.model import Model


class Catalog:
    """Raises `InvalidWorld`, with every problem found.

    A reload gives the `running` catalog. A bad model is then no reason to raise: it stays as it is there, and its
    errors are in `model_errors`.
    """

    def __init__(self, module: Module, running: "Catalog | None" = None) -> None:
        self._folder = module.folder
        report = Report()
        self.library = library = _load_models(module, running)
        self.models: dict[str, Model] = {id: each.model for id, each in library.packages.items()} if library else {}
        model_problems = library.diagnostics if library else []
        # At a start a bad model refuses the world anyway, and what names it need not be reported as well.
        data = _load_static_data(module, library.tables(with_failed=running is None) if library else {}, report)
        self.composer = Composer(module, data.cells if data else {})
        with _collector_paused():
            self.definitions = resolve(module, data, self.composer, report)
        if data is not None:
            _check_player_archetype(module, self.definitions, self.composer, report)
        found = [*report.found.values(), *model_problems]
        found.sort(key=lambda found: (found.file or "", found.line or 0, found.column or 0))
        self.warnings = relative_to(module.folder, found) if module.folder else found
        self.model_errors = [found for found in self.warnings if found.severity == "error"]
        if data is None or report.errors or (self.model_errors and running is None):
            raise InvalidWorld(self.warnings)
        self.static_data = data
        resolved = [_describe(self.definitions[id]) for id in sorted(self.definitions)]
        self.hash = hashlib.sha256(repr([data.hash, resolved]).encode()).hexdigest()

    def find(self, name: str) -> tuple[Definition, str | None]:
        """The archetype and the variant of `namespace:name#variant`."""
        id, marked, variant = name.partition("#")
        if id not in self.definitions:
            raise unknown("archetype", id, self.definitions)
        return self.definitions[id], variant if marked else None

    def template(self, archetype: str, variant: str | None) -> Template | None:
        """What an entity that was spawned so follows today."""
        return self.definitions[archetype].variants.get(variant) if archetype in self.definitions else None

    def size(self, name: str | None) -> int:
        """How many entities one spawn makes, children included."""
        return 1 if name is None else 1 + sum(self.size(child.archetype) for child in self.find(name)[0].base.children)

    def explain(self, name: str) -> dict[str, Any]:
        return explain(*self.find(name), self._folder)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading only builds. Each collection would walk all that is built so far, which makes many files slower each."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _load_models(module: Module, running: Catalog | None) -> "Library | None":
    if not module.has_models:
        return None
    from worldstore.catalog.models.library import Library  # Other worlds do not pay for the glTF library.

    return Library(module.static_data, running.library if running else None)


def _load_static_data(module: Module, given: dict[str, dict[str, t.Cells]], report: Report) -> StaticData | None:
    try:
        data = load_static_data(module, given)
        problems = Problems()
        for owner, field in module.fields():
            refers = any(isinstance(kind, t.RefType) for kind in t.walk(field.type))
            if refers and (problem := wrong_default(field, data.cells)):
                problems.add(owner, "invalid_default", problem, field=field.name)
        problems.raise_if_any()
    except InvalidWorld as error:
        for found in error.diagnostics:
            report.include(found)
        return None
    return data


def _check_player_archetype(
    module: Module, definitions: dict[str, Definition], composer: Composer, report: Report
) -> None:
    if (id := module.config.player_archetype) is None:
        return
    file = str(module.folder / "world.toml") if module.folder else None
    problem = partial(Diagnostic, file=file, object="player_archetype")
    if id not in definitions or definitions[id].settings["abstract"].value:
        message = f"There is no archetype {quote(id)} that can be spawned."
        report.include(
            problem(code="unknown_archetype", message=message, repair=suggest(id, definitions.keys() - {id}))
        )
        return
    try:
        for template in () if report.errors else definitions[id].candidates(None):
            composer.compose(template.components, (), {"seed": (0,)})
    except InvalidArguments as error:
        if error.code == "missing_field":  # Any other is about the made-up seed.
            repair = f"Give it a value in {id}: a player is spawned with no position and no patch."
            report.include(problem(code=error.code, message=error.message, repair=repair))


def _describe(definition: Definition) -> list[Any]:
    """All that the archetype means, and nothing of where or how it was written."""
    base = definition.base
    return [
        [base.definition, definition.settings["abstract"].value, base.copyable, base.persistence],
        sorted(schema.name for schema in base.optional),
        [(variant.when, template.definition) for variant, template in definition.choices],
        [
            (child.name, child.archetype, child.offset, [(p.schema.name, *_flatten(p.edit)) for p in child.parts])
            for child in base.children
        ],
    ]


def _flatten(edit: Edit) -> Iterator[Any]:
    if isinstance(edit, Assign):
        yield edit.cell
    else:
        yield edit.case, edit.fresh, [(name, *_flatten(member)) for name, member in sorted(edit.members.items())]
