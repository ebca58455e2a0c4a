"""Archetypes, resolved into what a spawn copies."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from worldstore.catalog.archetypes.conditions import Condition
from worldstore.catalog.archetypes.edits import UNSET, Origins, unset_paths
from worldstore.catalog.archetypes.layers import Setting, VariantSpec
from worldstore.catalog.archetypes.report import Place
from worldstore.catalog.composition import Components, Edited
from worldstore.declare.archetypes import DEFAULT_BOUNDS_RADIUS
from worldstore.declare.schema import TableSchema
from worldstore.errors import InvalidArguments, NotFound, quote, suggest


@dataclass(frozen=True)
class ChildTemplate:
    name: str
    archetype: str
    """It may name a variant."""
    offset: tuple[float, ...]
    parts: tuple[Edited, ...]


@dataclass(frozen=True, eq=False)
class Template:
    """One variant of an archetype. A relation's target or a bound field may be `UNSET`, for the spawn to give."""

    components: Components
    archetype: str | None = None
    variant: str | None = None
    definition: str | None = None
    """The hash of what live entities follow: the components, tags, layers and bounds."""
    persistence: str = "Saved"
    tags: tuple[str, ...] = ()
    spatial_layers: tuple[str, ...] = ()
    bounds_radius: float = DEFAULT_BOUNDS_RADIUS
    copyable: bool = True
    optional: frozenset[TableSchema] = frozenset()
    """With those that they require."""
    children: tuple[ChildTemplate, ...] = ()
    origins: dict[TableSchema, Origins] = field(default_factory=dict)


NO_ARCHETYPE = Template({})


@dataclass(frozen=True, eq=False)
class Definition:
    """An archetype. `base` is its template before any variant, and `choices` are its variants in the order tried."""

    id: str
    place: Place
    settings: dict[str, Setting]
    base: Template
    choices: tuple[tuple[VariantSpec, Template], ...]

    @cached_property
    def variants(self) -> dict[str | None, Template]:
        """What entities follow. Under `None` is `base`, in which a field that is only partly given is `UNSET`."""
        whole = {
            schema: tuple(
                UNSET if any(unset_paths(f.type, cell)) else cell for f, cell in zip(schema.fields, cells, strict=True)
            )
            for schema, cells in self.base.components.items()
        }
        return {None: replace(self.base, components=whole)} | {v.id: template for v, template in self.choices}

    @cached_property
    def conditions(self) -> list[Condition]:
        """Those that are tried before the fallback. The choice after the last of them is the fallback."""
        tried = []
        for variant, _ in self.choices:
            if variant.when is None:
                break
            tried.append(variant.when)
        return tried

    def variant(self, name: str | None) -> Template:
        if name not in self.variants:
            hint = suggest(str(name), filter(None, self.variants))
            raise NotFound("unknown_variant", f"{self.id} has no variant {quote(name)}.", hint)
        return self.variants[name]

    def candidates(self, variant: str | None) -> list[Template]:
        """What a spawn chooses among, given the variant that it names."""
        if self.settings["abstract"].value:
            message = f"{self.id} is abstract, so it cannot be spawned."
            raise InvalidArguments("abstract_archetype", message, "Spawn an archetype that inherits from it.")
        if variant is not None:
            return [self.variant(variant)]
        return [template for _, template in self.choices[: len(self.conditions) + 1]] or [self.base]
