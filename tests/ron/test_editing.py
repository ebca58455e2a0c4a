"""Edits that change no byte but their own."""

import pytest

from worldstore.ron import Name, Scalar
from worldstore.ron.editing import Editor, members


def edited(text, *, remove=(), append=(), encoding="utf-8"):
    editor = Editor(text.encode(encoding))
    for index in remove:
        editor.remove(editor.root, members(editor.root)[index][1])
    for value in append:
        editor.append(editor.root, None, Scalar(value))
    return editor.result().decode(encoding)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[]", "[\n    9,\n]"),
        ("[1]", "[1, 9]"),
        ("[ 1, ]", "[ 1, 9, ]"),
        ("[\n\t1\n]", "[\n\t1,\n\t9\n]"),
        ("[\r\n  1, // one\r\n]\r\n", "[\r\n  1, // one\r\n  9,\r\n]\r\n"),
        ("[\r  1,\r]", "[\r  1,\r  9,\r]"),
        ("[\n  1 // a, b\n]", "[\n  1, // a, b\n  9\n]"),
        ("[1 /* , /* ] */ */]", "[1, /* , /* ] */ */ 9]"),
        ("[ // none\n]", "[ // none\n    9,\n]"),
    ],
)
def test_a_new_member_looks_like_its_neighbours(before, after):
    assert edited(before, append=[9]) == after


@pytest.mark.parametrize(
    ("before", "remove", "after"),
    [
        ("[1, 2, 3]", [0], "[2, 3]"),
        ("[1, 2, 3]", [2], "[1, 2]"),
        ("[1, 2, 3]", [0, 1, 2], "[]"),
        ("[\r\n  1,\r\n\r\n  2,\r\n]", [0], "[\r\n\r\n  2,\r\n]"),
        ("[\n  1, // one\n  2,\n]", [0], "[\n  // one\n  2,\n]"),
        ('[("// text", /* kept */ 1), 2]', [0], "[/* kept */ 2]"),
        ("[(1, // kept\n 2), 3]", [0], "[// kept\n3]"),
    ],
)
def test_a_removed_member_leaves_its_comments(before, remove, after):
    assert edited(before, remove=remove) == after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_encoding_its_mark_and_mixed_line_ends_are_kept(encoding):
    before = '\ufeff[ // 🦊\r\n  "é",\n  1,\r\n  2,\r\n]\n'
    after = '\ufeff[ // 🦊\r\n  "é",\n  2,\r\n  "ü",\r\n]\n'
    assert edited(before, remove=[1], append=["ü"], encoding=encoding) == after


def test_a_replaced_value_leaves_its_comments():
    editor = Editor(b"(a: [1 /* why */], b : 0x1F)")
    editor.replace(members(editor.root)[0][1], Name("None"))
    assert editor.result() == b"(a: /* why */ None, b : 0x1F)"
