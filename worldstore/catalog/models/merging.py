"""Merging a fragment into a recipe. Each socket and event has an origin, which decides what an export may do to it.

| The entry is | Its key is in the fragment         | Its key is not |
| authored     | (it has no key)                    | kept           |
| adopted      | kept, and reported if it differs   | kept           |
| exported     | updated, or removed if it collides | removed        |
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from worldstore.catalog.models import merging_values as values
from worldstore.catalog.models.findings import Code, Findings
from worldstore.catalog.models.merging_fragment import (
    INVALID_FRAGMENT,
    Defaults,
    EditorData,
    Event,
    Fragment,
    MergeRefused,
)
from worldstore.catalog.models.merging_values import Fields, fields_of, plain, text_of
from worldstore.catalog.models.recipe import RecipeReader
from worldstore.errors import Diagnostic, quote
from worldstore.ron import List, Map, Name, Node, RonError, Scalar, Struct, Tuple
from worldstore.ron.editing import Bracket, Editor, members

UNREADABLE = Code.INVALID_RECIPE.value
COLLISION, ADOPTED_DIFFERS, REMOVED = "MODEL601", "MODEL602", "MODEL603"
SAME_TIME_SECONDS = 0.001 + 1e-9
"""A millisecond, with room for rounding."""

_SHAPES = {Map: "a map in { }", List: "a list in [ ]", Tuple: "named fields in ( )"}


@dataclass(frozen=True)
class Merged:
    data: bytes
    diagnostics: list[Diagnostic]
    """Their lines are those of `data`."""


@dataclass(frozen=True)
class _Entry:
    name: Node | None
    value: Node
    key: str | None
    exported: bool
    path: str

    @property
    def place(self) -> Node:
        return self.name or self.value


@dataclass(frozen=True)
class _Derived:
    """An entry of the fragment. `rival` is the author's entry that it collides with."""

    key: str
    name: Node | None
    fields: Fields
    rival: _Entry | None


def merge(recipe: bytes | None, fragment: Fragment, file: str | None = None) -> Merged:
    """`recipe` is None if there is none yet. Raises `MergeRefused`."""
    try:
        editor = Editor(_seed(fragment.create_defaults or Defaults()) if recipe is None else recipe, file)
        original = editor.root
        while _add_sections(editor, fragment):
            editor = Editor(editor.result(), file)
        first = _Pass(editor, fragment)
        data = editor.result()
        # Reading the result again proves that it parses and is settled, and gives the lines that a user will see.
        second = _Pass(Editor(data, file), fragment)
    except RonError as error:
        raise MergeRefused(replace(error.diagnostic, code=UNREADABLE)) from None
    if second.editor.result() != data:
        raise RuntimeError("a second merge would change the recipe again")
    if errors := _errors(second.editor.root):
        raise MergeRefused(*_blamed(errors, [] if recipe is None else _errors(original)))
    return Merged(data, second.findings + first.removals)


def _errors(recipe: Node) -> list[Diagnostic]:
    """Those for which the catalog would refuse the recipe, whatever its GLB holds."""
    findings = Findings(Path())
    with findings.about(None):
        RecipeReader(None, findings).model("", "", recipe)
    return [found for found in findings.found if found.severity == "error"]


def _blamed(errors: list[Diagnostic], earlier: list[Diagnostic]) -> list[Diagnostic]:
    """The merged text is never seen, so an error is given at its line on disk, or else is the fragment's."""
    remaining = {(found.object, found.message) for found in errors}
    return [found for found in earlier if (found.object, found.message) in remaining] or [
        Diagnostic(
            code=INVALID_FRAGMENT, object=found.object, message=f"In the export, {found.message}", repair=found.repair
        )
        for found in errors
    ]


def _seed(defaults: Defaults) -> bytes:
    fields = f"profile_version: {defaults.profile_version}", f"scale: {defaults.scale}", f"filter: {defaults.filter}"
    return "".join(["(\n", *(f"    {field},\n" for field in fields), ")\n"]).encode()


def _add_sections(editor: Editor, fragment: Fragment) -> bool:
    """Adds, empty, the outermost brackets that the fragment needs and the recipe lacks. False if there are none."""
    root, data = _bracket(editor.root, Tuple, "A recipe"), fragment.editor or EditorData()
    needed: list[tuple[Bracket, str, Node, object]] = [
        (root, "sockets", Map([]), fragment.sockets),
        (root, "events", List([]), fragment.events),
        (root, "editor", Tuple(None, []), data.source or data.preview_items),
    ]
    if data.preview_items and (section := _section(root, "editor", Tuple)):
        needed.append((section, "preview_items", Map([]), True))
    added = False
    for parent, name, empty, wanted in needed:
        if wanted and _section(parent, name, type(empty)) is None:
            _set(editor, parent, name, empty)
            added = True
    return added


def _set(editor: Editor, parent: Bracket, name: str, value: Node) -> None:
    if old := fields_of(parent).get(name):
        editor.replace(old, value)
    else:
        editor.append(parent, Name(name), value)


def _section(parent: Node, name: str, shape: type[Node]) -> Bracket | None:
    node = fields_of(parent).get(name)
    return None if node is None or node == Name("None") else _bracket(plain(node), shape, name)


def _bracket(node: Node, shape: type[Node], what: str) -> Bracket:
    """The shape `Tuple` stands for a struct, since one with no fields is read as an empty tuple."""
    if isinstance(node, Struct) and shape is Tuple:
        return node
    if isinstance(node, Bracket) and type(node) is shape and not (shape is Tuple and members(node)):
        return node
    wanted = next(words for kind, words in _SHAPES.items() if kind is shape)
    raise node.source.error(node.start, UNREADABLE, f"{what} must be {wanted}.", "Fix the RON, and merge again.")


def _entries(section: Bracket | None) -> Iterator[_Entry]:
    lines: dict[str, int] = {}
    for name, value in members(section) if section else ():
        fields = fields_of(value)
        origin, key = _origin(fields.get("origin"))
        if key in lines:
            message = f"The key {quote(key)} is already used on line {lines[key]}."
            raise value.source.error(value.start, UNREADABLE, message, "Remove the origin of the copy.")
        if key is not None:
            lines[key] = value.line
        path = f"socket/{text_of(name)}" if name else f"clip/{text_of(fields.get('clip'))}/event/"
        yield _Entry(name, value, key, origin == "Export", path + ("" if name else str(text_of(fields.get("event")))))


def _origin(node: Node | None) -> tuple[str, str | None]:
    if node is None or (origin := plain(node)) in (Name("Authored"), Name("None")):
        return "Authored", None
    if isinstance(origin, Struct | Tuple) and origin.name in ("Export", "Adopted"):
        inner = origin.items[0] if isinstance(origin, Tuple) and len(origin.items) == 1 else origin
        if (key := text_of(fields_of(inner).get("key"))) is not None:
            return origin.name, key
    repair = 'Write Export(key: "..."), Adopted(key: "...") or Authored.'
    raise node.source.error(node.start, UNREADABLE, "This is not an origin.", repair)


class _Pass:
    """Gives `editor` the edits of one merge. The recipe has every section that the fragment needs."""

    def __init__(self, editor: Editor, fragment: Fragment) -> None:
        self.editor = editor
        self.findings: list[Diagnostic] = []
        self.removals: list[Diagnostic] = []
        if sockets := _section(editor.root, "sockets", Map):
            self._sockets(sockets, fragment)
        if events := _section(editor.root, "events", List):
            self._events(events, fragment)
        if fragment.editor and (section := _section(editor.root, "editor", Tuple)):
            self._editor_data(section, fragment.editor)

    def _sockets(self, section: Bracket, fragment: Fragment) -> None:
        entries = list(_entries(section))
        yours = {text_of(entry.name): entry for entry in entries if not entry.exported}
        derived = [
            _Derived(socket.key, Scalar(socket.name), values.socket_fields(socket), yours.get(socket.name))
            for socket in fragment.sockets
        ]
        self._reconcile(section, entries, derived)

    def _events(self, section: Bracket, fragment: Fragment) -> None:
        entries = list(_entries(section))
        aliases = _section(self.editor.root, "clip_aliases", Map)
        clips = {text_of(alias): text_of(clip) for alias, clip in members(aliases)} if aliases else {}
        yours: dict[tuple[str | None, str | None], list[tuple[float, _Entry]]] = {}
        for entry in entries:
            fields = fields_of(entry.value)
            clip, time = text_of(fields.get("clip")), values.number_of(fields.get("time"))
            if not entry.exported and time is not None:
                yours.setdefault((clips.get(clip, clip), text_of(fields.get("event"))), []).append((time, entry))
        for timed in yours.values():
            timed.sort(key=lambda pair: pair[0])

        def rival(event: Event) -> _Entry | None:
            timed = yours.get((clips.get(event.clip, event.clip), event.event), [])
            at = bisect_left(timed, event.time - SAME_TIME_SECONDS, key=lambda pair: pair[0])
            return timed[at][1] if at < len(timed) and timed[at][0] <= event.time + SAME_TIME_SECONDS else None

        derived = [_Derived(event.key, None, values.event_fields(event), rival(event)) for event in fragment.events]
        self._reconcile(section, entries, derived)

    def _reconcile(self, section: Bracket, entries: list[_Entry], derived: list[_Derived]) -> None:
        by_key = {entry.key: entry for entry in entries if entry.key is not None}
        for new in derived:
            old = by_key.pop(new.key, None)
            if old and not old.exported:
                self._compare_adopted(old, new)
            elif new.rival:
                message = f"The exported entry {quote(new.key)} collides with this one of yours, and is left out."
                self._note(new.rival.place, new.rival.path, COLLISION, message, "Delete yours to take the export's.")
                if old:
                    self.editor.remove(section, old.value)
            elif old and isinstance(old.value, Struct):
                if old.name and new.name and old.name != new.name:
                    self.editor.replace(old.name, new.name)
                values.update(self.editor, old.value, new.fields)
            else:
                self.editor.append(section, new.name, values.new_entry(new.key, new.fields))
        for key, old in by_key.items():
            if old.exported:
                self.editor.remove(section, old.value)
                message = f"Removed, since the export no longer has its source object {quote(key)}."
                file = self.editor.source.file
                self.removals.append(
                    Diagnostic(severity="info", code=REMOVED, file=file, object=old.path, message=message)
                )

    def _compare_adopted(self, old: _Entry, new: _Derived) -> None:
        if differing := ["name"] * (old.name != new.name) + values.differing(old.value, new.fields):
            message = f"This adopted entry is kept, and differs from its source object in {', '.join(differing)}."
            repair = "Change Adopted to Export to follow the object again."
            self._note(old.place, old.path, ADOPTED_DIFFERS, message, repair)

    def _editor_data(self, section: Bracket, data: EditorData) -> None:
        if data.source:
            wanted = {"tool": Scalar(data.source.tool), "file": Scalar(data.source.file)}
            if isinstance(source := _section(section, "source", Tuple), Struct):
                values.update(self.editor, source, wanted)
            else:
                _set(self.editor, section, "source", Tuple("Some", [values.new_struct(wanted)]))
        if data.preview_items and (previews := _section(section, "preview_items", Map)):
            found = dict(members(previews))
            for socket, item in data.preview_items.items():
                if (old := found.get(Scalar(socket))) is None:
                    self.editor.append(previews, Scalar(socket), Scalar(item))
                elif old != Scalar(item):
                    message = f"The exported preview item {quote(item)} collides with this one, and is left out."
                    self._note(old, f"socket/{socket}", COLLISION, message, "Delete this one to take the export's.")

    def _note(self, node: Node, path: str, code: str, message: str, repair: str) -> None:
        self.findings.append(replace(node.source.diagnose(node.start, code, message, repair, "warning"), object=path))
