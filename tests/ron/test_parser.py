import math
from pathlib import Path

import pytest

from worldstore import ron
from worldstore.ron import Char, List, Map, Name, Scalar, Struct, Tuple
from worldstore.ron.parser import MAX_DEPTH
from worldstore.ron.source import MAX_BYTES

REAL_FILES = Path(__file__).parents[3] / "shared" / "ron"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0", 0),
        ("007", 7),
        ("-1_000", -1000),
        ("+5i8", 5),
        ("-128i8", -128),
        ("0xFF_u8", 255),
        ("0x1f32", 0x1F32),
        ("-0b1_01", -5),
        ("0o17", 15),
        (str(2**128 - 1), 2**128 - 1),
        ("b'a'", 97),
        (r"b'\xff'", 255),
        ("1.", 1.0),
        (".5", 0.5),
        ("-0.0", -0.0),
        ("1e3", 1000.0),
        ("1.e-_1", 0.1),
        ("1_0.2_5E+1f64", 102.5),
        ("2f32", 2.0),
        ("inf", math.inf),
        ("-inff32", -math.inf),
        ("+NaN", math.nan),
        ("true", True),
        (r'"a\n\t\r\0\\\"\'"', "a\n\t\r\0\\\"'"),
        (r'"\u{1F409}\x41\xc3\xa9"', "🐉Aé"),
        (r'"\u00e9\ud83d\udc09\b\f"', "é🐉\b\f"),
        ('"two\nlines // not a comment"', "two\nlines // not a comment"),
        (r'r"\n"', r"\n"),
        ('r##"a "# b"##', 'a "# b'),
        (r'b"\x00\xffé"', b"\x00\xff\xc3\xa9"),
        (r'br#"\x"#', rb"\x"),
    ],
)
def test_scalars(text, value):
    assert ron.parse(text) == Scalar(value)


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("'é'", Char("é")),
        (r"'\''", Char("'")),
        ("'\"'", Char('"')),
        ("None", Name("None")),
        ("info", Name("info")),
        ("r#true", Name("true")),
        ("r#a.b-c", Name("a.b-c")),
        ("()", Tuple(None, [])),
        ("Some ( 1 , )", Tuple("Some", [Scalar(1)])),
        ("(a, b)", Tuple(None, [Name("a"), Name("b")])),
        ("Größe(r /* c */ : 1, b: b)", Struct("Größe", [(Name("r"), Scalar(1)), (Name("b"), Name("b"))])),
        ("[[], [1,],]", List([List([]), List([Scalar(1)])])),
        ("{1: a, 1.0: a, true: a}", Map([(Scalar(key), Name("a")) for key in (1, 1.0, True)])),
        ("{(1, 2): {}}", Map([(Tuple(None, [Scalar(1), Scalar(2)]), Map([]))])),
        ("/* a /* b */ // */ 1 // end", Scalar(1)),
        ('#![enable(implicit_some, unwrap_newtypes,)] # ! [ type = "T" ] 1', Scalar(1)),
    ],
)
def test_structures(text, tree):
    assert ron.parse(text) == tree


def test_every_value_knows_its_place():
    tree = ron.parse('// é\nThing(\n\tname: "é", sizes: [1,\n  22],\n)')
    (name, text), (_, sizes) = tree.fields
    places = [(node.line, node.column) for node in (tree, name, text, sizes, *sizes.items)]
    assert places == [(2, 1), (3, 2), (3, 8), (3, 20), (3, 21), (4, 3)]
    assert tree.source.text[sizes.start : sizes.end] == "[1,\n  22]"


@pytest.mark.parametrize(
    ("text", "code", "line", "column"),
    [
        ("", "syntax_error", 1, 1),
        ("(a: 1,\n a: 2)", "duplicate_field", 2, 2),
        ('{"a": 1, r"a": 2}', "duplicate_key", 1, 10),
        ("{(x: 1, y: 2): 1, (y: 2, x: 1): 2}", "duplicate_key", 1, 19),
        ("[1 2]", "syntax_error", 1, 4),
        ("[1,,]", "syntax_error", 1, 4),
        ("(a: 1, 2)", "syntax_error", 1, 8),
        ("(1, a: 2)", "syntax_error", 1, 6),
        ("[\n (1,\n", "syntax_error", 2, 2),
        ("1 1", "syntax_error", 1, 3),
        ('["a]', "syntax_error", 1, 2),
        ('r#"a"', "syntax_error", 1, 1),
        ("/* /* */ 1", "syntax_error", 1, 1),
        ("'ab'", "syntax_error", 1, 1),
        ("1.2.3", "syntax_error", 1, 1),
        ("12abc", "syntax_error", 1, 1),
        ("0x", "syntax_error", 1, 1),
        ("1.5u8", "syntax_error", 1, 1),
        ("256u8", "out_of_range", 1, 1),
        ("-1u8", "out_of_range", 1, 1),
        ("1e39f32", "out_of_range", 1, 1),
        ("1e999", "out_of_range", 1, 1),
        (str(2**128), "out_of_range", 1, 1),
        (r'"C:\dir"', "invalid_escape", 1, 4),
        (r'"\xff"', "invalid_escape", 1, 1),
        (r'"\u{d800}"', "invalid_escape", 1, 1),
        (r'"\u{110000}"', "invalid_escape", 1, 2),
        ("#![enable(implicit_sum)] 1", "unknown_extension", 1, 11),
        pytest.param("9" * 5000, "too_large", 1, 1, id="long number"),
        pytest.param("[" * 1_000_000, "too_deep", 1, MAX_DEPTH + 1, id="deep"),
        pytest.param(" " * MAX_BYTES + "1", "too_large", 1, 1, id="large"),
    ],
)
def test_errors_say_where_and_how_to_mend(text, code, line, column):
    with pytest.raises(ron.RonError) as raised:
        ron.parse(text)
    found = raised.value.diagnostic
    assert (found.code, found.line, found.column) == (code, line, column)
    assert found.repair


def test_a_pasted_character_is_named():
    with pytest.raises(ron.RonError, match="left double quotation mark"):
        ron.parse("(id: \u201cboar\u201d)")


def test_the_deepest_value_allowed_parses():
    assert ron.write(ron.parse("[" * MAX_DEPTH + "]" * MAX_DEPTH)).count("[") == MAX_DEPTH


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_end_reads_like_a_clean_file(tmp_path, encoding, newline):
    clean = '// boar\n(\n  name: "wild\nswine é",\n  size: 2,\n)\n'
    (tmp_path / "a.ron").write_bytes(clean.replace("\n", newline).encode(encoding))
    tree = ron.read(tmp_path / "a.ron")
    assert tree == ron.parse(clean)
    assert (tree.fields[1][1].line, tree.fields[1][1].column) == (5, 9)


def test_another_encoding_is_refused_at_its_first_odd_byte(tmp_path):
    (tmp_path / "a.ron").write_bytes('(\r\n a: "é")'.encode("cp1252"))
    with pytest.raises(ron.RonError) as raised:
        ron.read(tmp_path / "a.ron")
    found = raised.value.diagnostic
    assert (found.code, found.line, found.column) == ("invalid_encoding", 2, 6)


@pytest.mark.skipif(not REAL_FILES.is_dir(), reason="the folder of real RON files is absent")
def test_real_files_parse_except_the_invalid_one():
    refused, parsed = [], 0
    for path in sorted(REAL_FILES.glob("*.ron")):
        try:
            tree = ron.read(path)
        except ron.RonError as error:
            refused.append((path.name, error.diagnostic.line, error.diagnostic.column))
            continue
        assert ron.parse(ron.write(tree)) == tree
        parsed += 1
    assert refused == [("amethyst_invalid-syntax.ron", 2, 20)]
    assert parsed >= 15
