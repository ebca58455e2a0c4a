"""Numbers as spreadsheets write them, with a decimal point or a decimal comma and with thousands separators.

Most numbers can be read in one way only. `1,234` and `1.234` have two readings, and are settled like this:

| The file's other numbers | The cell | Reading |
| --- | --- | --- |
| all show one decimal mark | either | by that mark |
| show none, in a file delimited by commas | `1.234` in a float column | a decimal, as in any plain CSV file |
| show none, in a file delimited by commas | `1,000` in an integer column | a thousand |
| anything else | either | an error |
"""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

from worldstore.declare.values import SIGNED_TEXT, Mismatch, out_of_range, wrong_type
from worldstore.errors import quote

MAX_NUMBER_CHARACTERS = 400

# Without exactly three digits after it, a point cannot separate thousands.
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,20}\.(?:[0-9]{1,2}|[0-9]{4,20})")
_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)


def _pattern(decimal_mark: str, other_mark: str) -> re.Pattern[str]:
    separator = rf"(?P<separator>[{other_mark} '\u2019\u00a0\u2009\u202f])"
    # The groups in the middle have three digits, or two as in India.
    middle = r"(?:(?:[0-9]{3}(?P=separator))*|(?:[0-9]{2}(?P=separator))*)"
    whole = rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}{separator}{middle}[0-9]{{3}})"
    fraction = rf"(?:[{decimal_mark}](?P<fraction>[0-9]*))?"
    return re.compile(rf"(?P<sign>[+\u2212-]?){whole}{fraction}(?P<exponent>[eE][+-]?[0-9]{{1,4}})?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class NumberStyle:
    """How one file writes numbers, learned from the cells of its integer and float columns."""

    def __init__(self, delimiter: str, integers: Iterable[str], floats: Iterable[str]) -> None:
        self._delimiter = delimiter
        self._marks: set[str] = set()
        for texts, integer in ((integers, True), (floats, False)):
            for text in texts:
                if _PLAIN_DECIMAL.fullmatch(text):
                    self._marks.add(".")
                elif "." in text or "," in text:
                    self._learn(text, integer)

    @property
    def decimal_mark(self) -> str | None:
        """The mark, if the file shows one and only one."""
        return next(iter(self._marks)) if len(self._marks) == 1 else None

    def read_integer(self, text: str) -> int:
        if SIGNED_TEXT.fullmatch(text):
            return int(text)
        number = self._read(text, "an integer", "." if "," in text else None)
        if "e" in text.lower():
            problem = f"{quote(text)} is in scientific notation, in which a spreadsheet drops digits"
            raise Mismatch(problem, "Write every digit, and format the column as text.")
        if not _is_whole(number):
            raise wrong_type("an integer", text)
        return int(number)

    def read_float(self, text: str) -> float:
        if _PLAIN_DECIMAL.fullmatch(text) or SIGNED_TEXT.fullmatch(text) or _NON_FINITE.fullmatch(text):
            return float(text)
        number = float(self._read(text, "a number", "." if "." in text else None))
        if math.isinf(number):
            raise out_of_range(text, "f64")
        return number

    def _learn(self, text: str, integer: bool) -> None:
        readings = _readings(text)
        # In an integer column `1,234` can only be thousands. So can `1.234`, but that is more likely a mistake,
        # unless semicolons show that the file comes from a land of decimal commas.
        if integer and len(readings) == 2 and ("," in text or self._delimiter == ";"):
            readings = {mark: number for mark, number in readings.items() if _is_whole(number)}
        if len(readings) == 1:
            self._marks.update(readings)

    def _read(self, text: str, expected: str, usual_mark: str | None) -> Decimal:
        """`usual_mark` is the decimal mark to take in a file delimited by commas that shows none."""
        readings = _readings(text)
        if not readings:
            raise wrong_type(expected, text)
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        mark = usual_mark if not self._marks and self._delimiter == "," else self.decimal_mark
        if mark is None:
            small, large = sorted(readings.values(), key=abs)
            problem = f"{quote(text)} may be {large} or {small.normalize():f}, and the other numbers do not show which"
            raise Mismatch(problem, f"Write {large} or {text}0.", "ambiguous_number")
        return readings[mark]


def _readings(text: str) -> dict[str, Decimal]:
    """The value of `text` under each decimal mark that gives it one."""
    readings = {}
    for mark, pattern in _PATTERNS.items():
        match = pattern.fullmatch(text) if len(text) <= MAX_NUMBER_CHARACTERS else None
        if match and (match["whole"] or match["fraction"]):
            sign = "" if match["sign"] in ("", "+") else "-"
            whole = match["whole"].replace(match["separator"] or " ", "")
            readings[mark] = Decimal(f"{sign}{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return readings


def _is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()
