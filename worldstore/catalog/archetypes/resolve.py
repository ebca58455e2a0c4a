"""The passes that resolve a world's archetypes. Each reports what it finds wrong, and goes on with the rest."""

import graphlib
from collections.abc import Iterable

from worldstore.catalog.archetypes.expand import expand
from worldstore.catalog.archetypes.from_code import CodeReader
from worldstore.catalog.archetypes.from_files import FileReader, list_files
from worldstore.catalog.archetypes.inherit import Merged, inherit
from worldstore.catalog.archetypes.layers import Layer, Setting
from worldstore.catalog.archetypes.report import Report, locate
from worldstore.catalog.composition import Composer
from worldstore.catalog.static_data import StaticData
from worldstore.catalog.templates import Definition
from worldstore.declare.module import Module
from worldstore.errors import Error, quote, suggest

MAX_DESCENDANTS = 10_000
MAX_GENERATIONS = 16
MAX_SUGGESTIONS = 100
"""Finding the nearest of many ids is slow, so one mistake that is repeated everywhere gets this many hints."""

Stacks = dict[str, list[Layer]]
"""Each archetype's definition, then its updates."""


def resolve(module: Module, data: StaticData | None, composer: Composer, report: Report) -> dict[str, Definition]:
    """Without `data`, which failed to load, the files can only be checked one by one."""
    files = FileReader(module, composer, data.cells if data else {}, report)
    defined, *updates = (
        [layer for path in stage for layer in files.read(path)] for stage in list_files(module.static_data, report)
    )
    if data is None:
        return {}
    stacks = define(CodeReader(module, composer, data, report).read(), report) | define(defined, report)
    for stage in updates:
        update(stacks, stage, report)
    parents = link_parents(stacks, report)
    merged = inherit_all(stacks, parents, report)
    definitions = {}
    for id in stacks:
        report.subject = id
        definitions[id] = expand(merged[id], composer, report)
    check_children(definitions, merged, composer, report)
    return definitions


def define(layers: Iterable[Layer], report: Report) -> Stacks:
    stacks: Stacks = {}
    for layer in layers:
        first = stacks.setdefault(layer.id, [layer])[0]
        if first is not layer:
            file, line, _ = locate(first.place)
            report.subject = layer.id
            message = f"{layer.id} is already defined, in {str(file).rpartition('/')[2]}, line {line}."
            report.add(layer.place, "duplicate_id", message, "Rename one, or put the change in a *.update.ron file.")
    return stacks


def update(stacks: Stacks, layers: Iterable[Layer], report: Report) -> None:
    for layer in layers:
        if layer.id in stacks:
            stacks[layer.id].append(layer)
        else:
            report.subject = layer.id
            repair = _nearest(layer.id, stacks, report) or "Define it in a plain *.ron file first."
            report.add(layer.place, "unknown_archetype", f"There is no archetype {layer.id} to update.", repair)


def link_parents(stacks: Stacks, report: Report) -> dict[str, str | None]:
    """Each archetype's parent, once updates have had their say. One that is missing or in a cycle is left out."""
    named: dict[str, Setting] = {}
    for id, stack in stacks.items():
        for layer in stack:
            named[id] = layer.settings.get("parent", named.get(id, Setting(None, None)))
    parents = {id: setting.value for id, setting in named.items()}

    def cut(id: str, code: str, message: str, repair: str) -> None:
        report.subject, parents[id], stacks[id][0].sound = id, None, False
        report.add(named[id].place or stacks[id][0].place, code, message, repair)

    for id, parent in list(parents.items()):
        if parent is not None and parent not in stacks:
            repair = _nearest(parent, stacks, report) or "Define it, or remove the parent."
            cut(id, "missing_parent", f"There is no archetype {quote(parent)} to inherit from.", repair)
    for cycle in _cycles(parents):
        chain = " -> ".join([*cycle, cycle[0]] if len(cycle) <= 8 else [*cycle[:8], "..."])
        for id in cycle:
            cut(id, "parent_cycle", f"The archetype inherits from itself: {chain}.", "Remove one of these parents.")
    return parents


def _cycles(parents: dict[str, str | None]) -> list[list[str]]:
    cycles, walked_from = [], {}
    for start in parents:
        id: str | None = start
        path = []
        while id is not None and id not in walked_from:
            walked_from[id] = start
            path.append(id)
            id = parents[id]
        if id is not None and walked_from[id] == start:
            cycles.append(path[path.index(id) :])
    return cycles


def inherit_all(stacks: Stacks, parents: dict[str, str | None], report: Report) -> dict[str, Merged]:
    """Parents first, each once, so a chain may be of any length."""
    merged: dict[str, Merged] = {}
    for id in graphlib.TopologicalSorter(
        {id: [parent] if parent else [] for id, parent in parents.items()}
    ).static_order():
        report.subject, parent = id, parents[id]
        merged[id] = inherit(merged[parent] if parent else None, stacks[id], report)
    return merged


def check_children(
    definitions: dict[str, Definition], merged: dict[str, Merged], composer: Composer, report: Report
) -> None:
    """Each child can be spawned with its patch, and no composite contains itself or too much."""
    graph: dict[str, list[str]] = {}
    for id, definition in definitions.items():
        report.subject, graph[id] = id, []
        for child in definition.base.children:
            spec = merged[id].children[child.name]
            target, _, variant = child.archetype.partition("#")
            place = (spec.archetype and spec.archetype.place) or spec.place
            if target not in definitions:
                repair = _nearest(target, definitions, report) or "Define it."
                report.add(place, "unknown_archetype", f"There is no archetype {quote(target)}.", repair)
                continue
            graph[id].append(target)
            try:
                for template in definitions[target].candidates(variant or None) if merged[target].sound else ():
                    composer.check_child(template.components, child.parts)
            except Error as error:
                report.add(place, error.code, error.message, error.hint or "Change the child.")
    _check_nesting(graph, definitions, report)


def _check_nesting(graph: dict[str, list[str]], definitions: dict[str, Definition], report: Report) -> None:
    sizes: dict[str, tuple[int, int]] = {}
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        report.subject = cycle[0]
        message = f"The archetype is among its own children: {' -> '.join(cycle[:9])}."
        report.add(definitions[cycle[0]].place, "child_cycle", message, "Remove one of these children.")
        return
    for id in order:
        below = [sizes[child] for child in graph[id]]
        sizes[id] = (sum(1 + count for count, _ in below), max((1 + depth for _, depth in below), default=0))
        if sizes[id][0] > MAX_DESCENDANTS or sizes[id][1] > MAX_GENERATIONS:
            report.subject, sizes[id] = id, (0, 0)
            message = f"A composite has at most {MAX_DESCENDANTS} descendants, in {MAX_GENERATIONS} generations."
            report.add(definitions[id].place, "too_large", message, "Spawn some of them from a reducer.")


def _nearest(id: str, known: Iterable[str], report: Report) -> str | None:
    return suggest(id, known) if report.errors < MAX_SUGGESTIONS else None
