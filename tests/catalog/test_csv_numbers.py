"""The quick ways to read a plain number equal the general one."""

from hypothesis import given, settings
from hypothesis import strategies as st

from worldstore.catalog.csv_numbers import NumberStyle
from worldstore.declare.values import Mismatch


def outcome(text, delimiter, others):
    style = NumberStyle(delimiter, [], [text, *others])
    results = [style.decimal_mark]
    for read in (style.read_float, style.read_integer):
        try:
            results.append(read(text))
        except Mismatch as mismatch:
            results.append(mismatch.code)
    return results


@settings(derandomize=True, deadline=None, database=None)
@given(
    text=st.from_regex(r"[0-9]{1,5}(\.[0-9]{1,5})?", fullmatch=True),
    delimiter=st.sampled_from(",;"),
    others=st.lists(st.sampled_from(["0.5", "0,5"]), max_size=2),
)
def test_a_plus_sign_takes_the_general_way_and_changes_nothing(text, delimiter, others):
    assert outcome(text, delimiter, others) == outcome(f"+{text}", delimiter, others)
