from hypothesis import example, given, settings
from hypothesis import strategies as st

from worldstore import ron

names = st.one_of(
    st.sampled_from(["true", "inf", "NaN", "inff32", "None", "r", "b", "br", "1a", "é"]),
    st.text("abrXY_09.+-", min_size=1, max_size=6),
)
scalars = st.one_of(st.booleans(), st.integers(-(2**127), 2**128 - 1), st.floats(), st.text(), st.binary())
leaves = st.one_of(scalars.map(ron.Scalar), st.characters(codec="utf-8").map(ron.Char), names.map(ron.Name))


@st.composite
def trees(draw, depth=0):
    shape = draw(st.sampled_from(["leaf", "list", "tuple", "struct", "map"] if depth < 3 else ["leaf"]))
    if shape == "leaf":
        return draw(leaves)
    items = draw(st.lists(trees(depth + 1), min_size=shape == "struct", max_size=3))
    if shape == "list":
        return ron.List(items)
    if shape == "tuple":
        return ron.Tuple(draw(st.none() | names), items)
    keys = trees(depth + 1) if shape == "map" else names.map(ron.Name)
    members = list({draw(keys): item for item in items}.items())
    return ron.Map(members) if shape == "map" else ron.Struct(draw(st.none() | names), members)


@settings(max_examples=200)
@given(trees())
def test_what_is_written_parses_to_the_same_tree(tree):
    text = ron.write(tree)
    assert ron.parse(text) == tree
    assert ron.write(ron.parse(text)) == text


@settings(max_examples=500)
@given(st.text("()[]{}:,\"'\\/*#!rbxu_019.e+- \nSa\ud800", max_size=20))
@example('r"\ud800"')
def test_any_text_parses_or_is_refused_at_a_place_in_it(text):
    try:
        tree = ron.parse(text)
    except ron.RonError as error:
        assert 1 <= error.diagnostic.line <= text.count("\n") + 1
    else:
        assert ron.parse(ron.write(tree)) == tree


def test_a_long_bracket_gets_a_line_for_each_member():
    tree = ron.parse(f'Boar(name: "{"a" * 90}", at: (1, 2.0))')
    assert ron.write(tree) == f'Boar(\n    name: "{"a" * 90}",\n    at: (1, 2.0),\n)'
