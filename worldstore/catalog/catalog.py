"""A world's static data and archetypes, loaded together."""

import hashlib

from worldstore.catalog.composition import Composer, unknown
from worldstore.catalog.static_data import load_static_data
from worldstore.catalog.templates import Template, resolve_templates
from worldstore.declare import types as t
from worldstore.declare.loader import relative_to
from worldstore.declare.module import Module
from worldstore.declare.problems import Problems
from worldstore.declare.table_builder import wrong_default
from worldstore.errors import InvalidWorld


class Catalog:
    """Raises `InvalidWorld`, with every problem found."""

    def __init__(self, module: Module) -> None:
        try:
            self.static_data = load_static_data(module)
            self._check_default_references(module)
            self.composer = Composer(module, self.static_data.cells)
            self.templates = resolve_templates(module, self.static_data, self.composer)
        except InvalidWorld as error:
            if module.folder is None:
                raise
            raise InvalidWorld(relative_to(module.folder, error.diagnostics)) from None
        definitions = sorted(f"{id}={template.definition}" for id, template in self.templates.items())
        self.hash = hashlib.sha256(" ".join([self.static_data.hash, *definitions]).encode()).hexdigest()

    def template(self, archetype: str) -> Template:
        try:
            return self.templates[archetype]
        except KeyError:
            raise unknown("archetype", archetype, self.templates) from None

    def _check_default_references(self, module: Module) -> None:
        problems = Problems()
        for owner, field in module.fields():
            refers = any(isinstance(kind, t.RefType) for kind in t.walk(field.type))
            if refers and (problem := wrong_default(field, self.static_data.cells)):
                problems.add(owner, "invalid_default", problem, field=field.name)
        problems.raise_if_any()
