"""Random exports into recipes with random layouts, against the rules worked out on plain lists."""

import random
import re

import pytest

from worldstore.catalog.models.merging import merge
from worldstore.catalog.models.merging_fragment import EditorData, Event, Fragment, Socket, SourceFile
from worldstore.ron import parse
from worldstore.ron.editing import members

NAMES, KEYS, TIMES = "abcdef", "uvwxyz", (0.1, 0.2, 0.3, 0.4)


class Author:
    """Writes RON with white space and numbered comments between any two tokens."""

    def __init__(self, chance):
        self.chance = chance
        self.line_ends = chance.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
        self.comments = 0
        self.kept = []

    def gap(self):
        self.comments += 1
        end, comment = self.chance.choice(self.line_ends), f'<{self.comments}> é, ") '
        gaps = ["", " ", end, f"{end}\t", f"{end}{end}  ", f" // {comment}{end}", f"/* {comment}/* , */*/"]
        return self.chance.choices(gaps, [8, 6, 1, 2, 1, 1, 1])[0]

    def bracket(self, marks, items):
        items = [self.gap() + item + self.gap() for item in items]
        return marks[0] + ",".join(items) + self.chance.choice(["", ","][: len(items) + 1]) + self.gap() + marks[1]

    def pair(self, key, value):
        return f"{key}{self.gap()}:{self.gap()}{value}"

    def struct(self, **fields):
        pairs = [self.pair(*field) for field in fields.items()]
        return self.bracket("()", self.chance.sample(pairs, len(pairs)))

    def entries(self, places, write):
        """Each as its place (a socket's name or an event's time), origin and key, and then their texts."""
        entries, texts = [], []
        for place, key in zip(places, self.chance.sample(KEYS, len(KEYS)), strict=False):
            origin = self.chance.choice([None, "Adopted", "Export", "Export"])
            entries.append((place, origin, origin and key))
            texts.append(write(place, {"origin": origin + self.struct(key=f'"{key}"')} if origin else {}))
            if origin != "Export":
                self.kept.append(texts[-1])
        return entries, texts

    def socket(self, name, origin):
        offset = {"translation": self.bracket("()", ["0", "1.50", "0e0"])} if self.chance.random() < 0.5 else {}
        return self.pair(f'"{name}"', self.struct(node='r#"old"#', **offset, **origin))

    def event(self, time, origin):
        payload = self.bracket("{}", [self.pair(f'"{name}"', '"0"') for name in some(self.chance, "pqr")])
        return self.struct(clip='"walk"', time=time, event='"step"', payload=payload, **origin)


def some(chance, values):
    return chance.sample(values, chance.randint(0, len(values)))


def expected(entries, exported):
    """`exported` has the place of each key."""
    yours = [entry for entry in entries if entry[1] != "Export"]
    places, keys = {entry[0] for entry in yours}, {entry[2] for entry in yours}
    new = {key: (place, "Export", key) for key, place in exported.items() if key not in keys and place not in places}
    stay = [entry if entry in yours else new.pop(entry[2], None) for entry in entries]
    return [*filter(None, stay), *new.values()]


def fields(node):
    return {name.name: value for name, value in members(node)}


def read(section):
    for name, entry in members(section):
        found = fields(entry)
        origin = found.get("origin")
        yield ((name or found["time"]).value, origin and origin.name, origin and fields(origin)["key"].value), found


def check(seed):
    chance = random.Random(seed)
    author = Author(chance)
    old_sockets, socket_texts = author.entries(some(chance, NAMES), author.socket)
    old_events, event_texts = author.entries(some(chance, TIMES), author.event)
    unknown = author.struct(shape="Cube", size="0x10", note='"/* no comment */"')
    sections = {"sockets": ("{}", socket_texts), "events": ("[]", event_texts)}
    given = {name: author.bracket(*each) for name, each in sections.items() if each[1] or chance.random() < 0.5}
    before = chance.choice(["", "\ufeff"]) + author.gap() + author.struct(block=unknown, **given) + author.gap()
    sockets = {
        key: Socket(key, name, "new", chance.choice([None, (0.0, 1.5, 0.0), (1.0, 2.0, 3.0)]))
        for key, name in zip(some(chance, KEYS), chance.sample(NAMES, len(NAMES)), strict=False)
    }
    events = {
        key: Event(key, "walk", chance.choice(TIMES), "step", dict.fromkeys(some(chance, "pqr"), chance.choice("01")))
        for key in some(chance, KEYS)
    }
    editor = chance.choice([None, EditorData(SourceFile("blender", "a.blend"), {"a": "game:axe"})])
    fragment = Fragment("blender", None, tuple(sockets.values()), tuple(events.values()), editor)

    data = merge(before.encode(), fragment).data
    after = data.decode()
    assert merge(data, fragment).data == data
    assert [text for text in [unknown, *author.kept] if text not in after] == []
    assert re.findall(r"<\d+> é", after) == re.findall(r"<\d+> é", before)
    if old_ends := set(re.findall(r"\r\n?|\n", before)):
        assert set(re.findall(r"\r\n?|\n", after)) <= old_ends
    root = fields(parse(after))
    new_sockets, new_events = list(read(root.get("sockets"))), list(read(root.get("events")))
    assert [each for each, _ in new_sockets] == expected(old_sockets, {key: sockets[key].name for key in sockets})
    assert [each for each, _ in new_events] == expected(old_events, {key: events[key].time for key in events})
    for (_, origin, key), found in new_sockets:
        if origin == "Export":
            offset = tuple(number.value for _, number in members(found.get("translation"))) or None
            assert (found["node"].value, offset) == ("new", sockets[key].translation)
    for (_, origin, key), found in new_events:
        if origin == "Export":
            assert {name.value: text.value for name, text in members(found.get("payload"))} == events[key].payload


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 600), marks=pytest.mark.slow)], ids=str)
def test_a_merge_follows_the_rules_keeps_your_bytes_and_settles(seeds):
    for seed in seeds:
        check(seed)
