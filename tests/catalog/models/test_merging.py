"""The rules for authored, exported and adopted entries, and wrong fragments and recipes."""

import json

import pytest

from worldstore.catalog.models.merging import merge
from worldstore.catalog.models.merging_fragment import MAX_FRAGMENT_BYTES, MergeRefused, read_fragment

HAND = {"key": "k", "name": "hand", "node": "arm"}
STEP = {"key": "k", "clip": "Walk", "time": 0.5, "event": "step"}
EXPORT, ADOPTED = 'origin: Export(key: "k")', 'origin: Adopted(key: "k")'


def merged(recipe, **parts):
    fragment = read_fragment(json.dumps({"tool": "blender", **parts}).encode(), "export.json")
    result = merge(None if recipe is None else recipe.encode(), fragment)
    return result.data.decode(), [(found.code, found.object) for found in result.diagnostics]


def sockets(*entries):
    return "(\n  sockets: {\n" + "".join(f"    {entry},\n" for entry in entries) + "  },\n)\n"


def events(*entries):
    return '(clip_aliases: {"walk": "Walk"}, events: [\n' + "".join(f"  {entry},\n" for entry in entries) + "])"


def test_defaults_seed_only_a_new_recipe():
    defaults = {"filter": "Linear", "profile_version": 2}
    seeded = "(\n    profile_version: 2,\n    scale: 1.0,\n    filter: Linear,\n)\n"
    assert merged(None, create_defaults=defaults) == (seeded, [])
    assert merged("(filter: Nearest)", create_defaults=defaults) == ("(filter: Nearest)", [])


def test_an_exported_entry_follows_its_object_and_keeps_the_rest():
    entry = '"{}" : (node: "{}", translation: (0, /* up */ {}, 1e0), tint: Red, ' + EXPORT + ")"
    export = [{**HAND, "translation": [0, 0.25, 1]}]
    before, after = sockets(entry.format("old", "leg", 2)), sockets(entry.format("hand", "arm", 0.25))
    assert merged(before, sockets=export) == (after, [])


def test_a_hand_edit_of_an_exported_entry_is_replaced():
    before = sockets(f'"hand": (node: "arm", scale: (2, 2, 2), {EXPORT})')
    assert merged(before, sockets=[HAND]) == (sockets(f'"hand": (node: "arm", {EXPORT})'), [])


def test_a_number_is_compared_as_a_32_bit_float():
    recipe = events(f'(clip: "Walk", time: 0.10, event: "step", {EXPORT})')
    assert merged(recipe, events=[{**STEP, "time": 0.10000000149011612}]) == (recipe, [])


def test_only_an_exported_entry_goes_with_its_object():
    yours = '"a": (node: "x")', '"b": (node: "x", origin: Authored)', '"c": (node: "x", origin: Adopted(key: "c"))'
    before = sockets(f'"hand": (node: "arm", {EXPORT})', *yours)
    assert merged(before) == (sockets(*yours), [("MODEL603", "socket/hand")])


@pytest.mark.parametrize(
    ("change", "differs"), [({}, False), ({"name": "paw"}, True), ({"node": "leg"}, True), ({"scale": [2, 2, 2]}, True)]
)
def test_an_adopted_entry_is_left_alone(change, differs):
    recipe = sockets(f'"hand": (node: "arm", {ADOPTED})')
    assert merged(recipe, sockets=[HAND | change]) == (recipe, [("MODEL602", "socket/hand")] * differs)


@pytest.mark.parametrize("yours", ['"hand": (node: "x")', '"hand": (node: "x", origin: Adopted(key: "other"))'])
@pytest.mark.parametrize("exported", [[], [f'"paw": (node: "arm", {EXPORT})']])
def test_your_socket_wins_a_collision(yours, exported):
    assert merged(sockets(yours, *exported), sockets=[HAND]) == (sockets(yours), [("MODEL601", "socket/hand")])


@pytest.mark.parametrize(
    ("change", "collides"),
    [
        ({"time": 0.501}, True),
        ({"time": 0.499}, True),
        ({"clip": "walk"}, True),
        ({"time": 0.5011}, False),
        ({"time": 0.4989}, False),
        ({"clip": "Run"}, False),
        ({"event": "dust"}, False),
    ],
)
def test_your_event_wins_within_a_millisecond(change, collides):
    recipe = events('(clip: "Walk", time: 0.5, event: "step")')
    text, found = merged(recipe, events=[STEP | change])
    assert (text == recipe, found) == (collides, [("MODEL601", "clip/Walk/event/step")] * collides)


def test_a_payload_is_edited_key_by_key():
    entry = '(clip: "Walk", time: 0.5, event: "step", payload: {{"a" : "1", {}}}, ' + EXPORT + "{})"
    export = [{**STEP, "payload": {"a": "1", "b": "3", "d": '"'}, "kind": "Gameplay"}]
    after = events(entry.format(r'"b": "3", "d": "\""', ", kind: Gameplay"))
    assert merged(events(entry.format('"b": "2", "c": "0"', "")), events=export) == (after, [])


def test_the_editors_source_is_replaced_and_your_preview_items_are_kept():
    recipe = '(editor: (zoom: 2, source: Some((tool: "blender", file: "{}")), preview_items: {{"hand": "a:axe"{}}}))'
    editor = {"source": {"tool": "blender", "file": "b.blend"}, "preview_items": {"hand": "a:bow", "back": "a:cape"}}
    after = recipe.format("b.blend", ', "back": "a:cape"')
    assert merged(recipe.format("a.blend", ""), editor=editor) == (after, [("MODEL601", "socket/hand")])


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("", "Expected"),
        ("[]", "A recipe must be named fields"),
        ("(sockets: [])", "sockets must be a map"),
        (sockets('"a": (node: "x", origin: Exported(key: "k"))'), "not an origin"),
        (sockets(f'"a": (node: "x", {EXPORT})', f'"b": (node: "x", {ADOPTED})'), "already used on line 3"),
        (sockets('"a": (node: "x")', '"a": (node: "y")'), "line 3"),
    ],
)
def test_a_wrong_recipe_is_refused(recipe, words):
    with pytest.raises(MergeRefused, match=words) as refused:
        merged(recipe, sockets=[HAND])
    assert [found.code for found in refused.value.diagnostics] == ["MODEL015"]


def test_what_the_catalog_would_refuse_is_reported_at_its_line_before_the_merge():
    recipe = '(\nsockets: {},\nscale: -1,\nanimation_graph: (initial: "idle", states: {}))'
    with pytest.raises(MergeRefused) as refused:
        merged(recipe, sockets=[HAND])
    assert [(found.code, found.line) for found in refused.value.diagnostics] == [("MODEL015", 3), ("MODEL020", 4)]


def test_a_merge_repairs_a_broken_exported_entry():
    before = sockets(f'"hand": (node: 7, translation: [0, 1, 0], {EXPORT})')
    after = sockets(f'"hand": (node: "arm", translation: (0.0, 1.0, 0.0), {EXPORT})')
    assert merged(before, sockets=[HAND | {"translation": [0, 1, 0]}]) == (after, [])


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"socket": []}, "sockets"),
        ({"sockets": [{"key": "k", "name": "hand"}]}, "node"),
        ({"sockets": [HAND, HAND | {"name": "paw"}]}, "Two sockets have the key"),
        ({"sockets": [HAND, HAND | {"key": "other"}]}, "Two sockets have the name"),
        ({"sockets": [HAND | {"translation": [0, 1]}]}, "translation"),
        ({"sockets": [HAND | {"translation": [0, 1, float("nan")]}]}, "translation"),
        ({"sockets": [HAND | {"rotation": [0, 0, 0, 0]}]}, "all zeros"),
        ({"sockets": [HAND | {"name": "\ud800"}]}, "not valid Unicode"),
        ({"sockets": [HAND | {"rotation": [0, 0, 0, 1e-20]}]}, "socket/hand: .* length is not 0"),
        ({"sockets": [HAND | {"scale": [1, 0, 1]}]}, "socket/hand: .* no 0 in it"),
        ({"sockets": [HAND | {"translation": [0, 0, 1e35]}]}, "socket/hand: .* finite number"),
        ({"events": [STEP | {"payload": {"": "x"}}]}, "clip/Walk/event/step: .* a name"),
        ({"events": [STEP, STEP]}, "Two events have the key"),
        ({"events": [STEP | {"time": -1}]}, "time"),
        ({"create_defaults": {"scale": 0}}, "scale"),
    ],
)
def test_a_wrong_fragment_is_refused(parts, words):
    with pytest.raises(MergeRefused, match=words) as refused:
        merged("()", **parts)
    assert [found.code for found in refused.value.diagnostics] == ["invalid_fragment"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not JSON"),
        (b"{}", "tool"),
        (b'{"tool": "a", "sockets": [], "sockets": []}', "repeats the field"),
        (b"[" * 100_000, "too deeply"),
        (b" " * (MAX_FRAGMENT_BYTES + 1), "at most 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_fragment_is_refused(data, words):
    with pytest.raises(MergeRefused, match=words):
        read_fragment(data, "export.json")
