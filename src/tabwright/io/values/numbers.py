"""Numbers as people write them.

A column has few shapes, such as `$9,999.99`, however many rows it has. Each shape is understood once, in
Python, and the cells are then converted together.
"""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import polars as pl

from tabwright.core.expr import LARGEST_WHOLE
from tabwright.io.values.missing import finite

LONGEST_NUMBER = 400
LIKE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A plain number whose point could be a thousands mark."""

_POINT = re.compile(r"^-?0?\.|\.[0-9]{0,2}$|\.[0-9]{4}|[0-9]{4}\.|[0-9][eE]")
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|INR|CNY|RMB|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|RUB|KRW|HKD|SGD"
CURRENCY = rf"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪₫฿₦₱]|{_CODES}|Rs\.?|kr\.?|zł"
_CURRENCY_NAMES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "jpy": "¥"}
_SHAPE = re.compile(
    rf"(?P<sign>[+-])? ?(?P<currency>{CURRENCY})? ?(?P<late_sign>[+-])?(?P<bracket>\()?"
    r"(?P<digits>[.,]?[09](?:[09.,' ]*[09])?\.?)(?P<exponent>[eE][+-]?[09]+)?(?(bracket)\))"
    r"(?P<suffix>[^09]*)"
)
_GROUPED = r"9[09]{{0,2}}(?:(?:{0}[09]{{3}})+|(?:{0}[09]{{2}})+{0}[09]{{3}})"  # The second is Indian style.
_WHOLE_PART = {
    decimal: "|".join(["[09]*", *(_GROUPED.format(mark) for mark in (thousands, " ", "'"))])
    for decimal, thousands in ((".", ","), (",", r"\."))
}
_DIGITS = {mark: re.compile(rf"(?:{whole})(?:\{mark}[09]*)?") for mark, whole in _WHOLE_PART.items()}
# A mark straight after a letter belongs to the currency, as in "Rs.5".
_DIGITS_IN_CELL = r"(?:\B[.,])?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][+\-−–]?[0-9]+)?"
_POWERS = {"k": 3, "K": 3, "thousand": 3, "M": 6, "mn": 6, "million": 6, "Mio": 6, "bn": 9, "billion": 9}
_DOUBTFUL_POWERS = {"m": 6, "B": 9, "b": 9, "T": 12}
"""Also metres, bytes and the letters of seats: multipliers only on money, or beside a sure multiplier."""
_UNIT = re.compile(r"(?:sq\.? ?|fl\.? ?|° ?)?[^\W\d_]{1,14}[²³]?(?:/[^\W\d_]{1,6}[²³]?)?\.?|[%‰°\"']")
ATTACHED_UNITS = re.compile(
    r"(?i:[mµμkc]?[gml]|lbs?|oz|ft|in|mi|yd|[mµμn]?s|sec|min|h|hrs?|yrs?|[kmgt]b|[kmg]?hz|[km]wh?|mah|hp|cc"
    r"|mph|kph|px|pt|ppm|ppb|bpm|rpm|psi|bar|[kh]?pa|mmhg|k?cal|db|sqft|sqm|days?|years?|months?)"
    r"[²³]?(?:/\w+)?|°.*|[%‰\"'WV]"
)
"""Other letters need a space before them: `12A` is a seat, and `3rd` a rank."""


@dataclass(frozen=True)
class Shape:
    marks: str
    """The decimal marks under which the digits make sense."""
    ambiguous: bool = False
    """Whether its value depends on the decimal mark, as with `1,234`."""
    negative: bool = False
    power: int = 0
    unit: str = ""
    padded: bool = False
    """Whether it starts with a zero that a number would lose."""


@lru_cache(maxsize=4096)
def understand(shape: str, multipliers: bool = False) -> Shape | None:
    """What a shape means, or None if it is no number. Its digits are 9, but for a leading 0.

    >>> understand("($9,999.99)")
    Shape(marks='.', ambiguous=False, negative=True, power=0, unit='$', padded=False)
    """
    shape = re.sub("[\xa0\u2009\u202f ]+", " ", re.sub("[−–]", "-", shape)).replace("’", "'")
    bracketed = shape.startswith("(") and shape.endswith(")")
    found = _SHAPE.fullmatch(shape[1:-1].strip() if bracketed else shape)
    if not found or len(shape) > LONGEST_NUMBER:
        return None
    suffix = found["suffix"].removeprefix(",-").removeprefix(".-")
    trailing = suffix.endswith("-") or suffix.startswith("-")
    signs = [bracketed, found["bracket"], found["sign"], found["late_sign"], trailing]
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(found["digits"]))
    meaning = _suffix_meaning(suffix.strip("-+"), found["currency"] or "", multipliers)
    if not marks or meaning is None or sum(map(bool, signs)) > 1 or (meaning[0] and found["exponent"]):
        return None
    if found["exponent"] and len(marks) == 2 and "," in found["digits"]:
        marks = ","
    elif found["exponent"] and len(marks) == 2 and "." in found["digits"]:
        marks = "."
    return Shape(
        marks,
        ambiguous=len(marks) == 2 and any(mark in found["digits"] for mark in marks),
        negative=any(sign not in (None, False, "+") for sign in signs),
        power=meaning[0],
        unit=meaning[1],
        padded=shape.startswith(("00", "09")),
    )


def _suffix_meaning(suffix: str, currency: str, multipliers: bool) -> tuple[int, str] | None:
    """The power of ten and the unit that follow the digits."""
    words = suffix.strip()
    if not currency and (money := re.search(rf"(?:{CURRENCY})$", words)):
        currency, words = money[0], words[: money.start()].strip()
    currency = _CURRENCY_NAMES.get(currency.lower(), currency)
    powers = _POWERS | _DOUBTFUL_POWERS if multipliers or currency else _POWERS
    if not words or words in powers:
        return powers.get(words, 0), currency
    if currency:
        return (0, currency + words) if re.fullmatch(r"/ ?[^\W\d]{1,8}", words) else None
    if ATTACHED_UNITS.fullmatch(words) or (suffix.startswith(" ") and _UNIT.fullmatch(words)):
        unit = words.removesuffix(".")
        plural = unit.endswith("s") and (len(unit) > 3 or unit.lower() in ("lbs", "kgs", "hrs", "yrs"))
        unit = unit[:-1] if plural else unit
        # Case tells mW from MW and Mb from MB, but nothing in Kg or Years.
        return 0, unit if len(unit) <= 3 and unit[0] in "mM" else unit.lower()
    return None


def is_money(unit: str) -> bool:
    return bool(re.fullmatch(rf"(?:{CURRENCY})(?:/.*)?", unit))


class WrittenNumbers:
    """A column's text, understood as far as it can be without choosing a decimal mark."""

    def __init__(self, text: pl.Series, multipliers: bool | None = None) -> None:
        self.text = text
        self.shapes = (
            text.str.replace(r"^([^0-9]*)0", "${1}\0")
            .str.replace_many(list("012345678\0"), list("9999999990"))
            .alias("shape")
        )
        self.counts: dict[str, int] = dict(sorted(self.shapes.drop_nulls().value_counts().iter_rows()))
        if multipliers is None:
            multipliers = any(shape.power for shape in map(understand, self.counts) if shape)
        self.multipliers = multipliers
        self.meanings = {each: shape for each in self.counts if (shape := understand(each, multipliers))}

    @property
    def readable(self) -> int:
        return sum(self.counts[each] for each in self.meanings)

    @property
    def ambiguous(self) -> list[str]:
        return [each for each, shape in self.meanings.items() if shape.ambiguous]

    @property
    def padded(self) -> bool:
        return any(shape.padded for shape in self.meanings.values())

    def votes(self) -> Counter[str]:
        """How many cells make sense under only one decimal mark, by mark."""
        votes = Counter[str]()
        for each, shape in self.meanings.items():
            if len(shape.marks) == 1:
                votes[shape.marks] += self.counts[each]
        return votes

    def units(self) -> Counter[str]:
        units = Counter[str]()
        for each, shape in self.meanings.items():
            if shape.unit:
                units[shape.unit] += self.counts[each]
        return units

    def rows_in(self, *units: str) -> pl.Series:
        shapes = [each for each, shape in self.meanings.items() if shape.unit in units]
        return self.shapes.is_in(shapes).fill_null(False)

    def plain(self, decimal: str, unit: str | None = None) -> pl.Series:
        """Each number as a program would write it. Null for other text, and for units other than `unit`."""
        usable = {k: s for k, s in self.meanings.items() if unit is None or s.unit in ("", unit)}
        if not usable:
            return self.text.clear(len(self.text))

        def by_shape(values: list[str] | list[bool]) -> pl.Expr:
            return pl.col("shape").replace_strict(list(usable), values, default=None)

        shapes = usable.values()
        digits = pl.col("text").str.extract(_DIGITS_IN_CELL, 0)
        comma = by_shape([(shape.marks if len(shape.marks) == 1 else decimal) == "," for shape in shapes])
        digits = digits.str.replace_all(r"['’\s]", "").str.replace("[−–]", "-")
        number = (
            pl.when(comma)
            .then(digits.str.replace_many([".", ","], ["", "."]))
            .otherwise(digits.str.replace_all(",", "", literal=True))
        )
        sign = by_shape(["-" if shape.negative else "" for shape in shapes])
        # As an exponent, since 1.1 * 1000 is not quite 1100.
        power = by_shape([f"e{shape.power}" if shape.power else "" for shape in shapes])
        frame = pl.DataFrame({"text": self.text, "shape": self.shapes})
        return frame.lazy().select(sign + number + power).collect(engine="in-memory").to_series()


def shows_decimal_point(text: pl.Series) -> bool:
    """Whether some number's point cannot be a thousands mark, as that of 1.234 can."""
    firsts = filter(None, text.head(5).to_list())
    return any(map(_POINT.search, firsts)) or text.str.contains(_POINT.pattern).any()


def to_numbers(plain: pl.Series) -> pl.Series:
    """Whole numbers if all are written so, and otherwise floats."""
    whole = plain.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == plain.null_count() else finite(plain.cast(pl.Float64, strict=False))


def ends(numbers: pl.Series) -> tuple[float, float]:
    """The least and the greatest of a column that is not empty."""
    low, high = numbers.min(), numbers.max()
    assert isinstance(low, int | float) and isinstance(high, int | float)
    return low, high


def are_whole(numbers: pl.Series) -> bool:
    """Whether floats can become integers unchanged. The first few usually settle it."""
    if has_early_fraction(numbers):
        return False
    return ((numbers == numbers.floor()) & (numbers.abs() < LARGEST_WHOLE)).all()


def has_early_fraction(numbers: pl.Series) -> bool:
    return any(number % 1 for number in numbers.head(20).to_list() if number)


def loses_digits(plain: pl.Series, numbers: pl.Series) -> bool:
    """Whether a float is too short for the digits before the decimal mark of some number."""
    if numbers.dtype.is_integer() or not numbers.count() or max(map(abs, ends(numbers))) < LARGEST_WHOLE:
        return False
    long = numbers.abs() >= LARGEST_WHOLE
    written = plain.filter(long).str.extract(r"^[+-]?([0-9]+)(?:\.[0-9]*)?$").drop_nulls().unique()
    return any(Decimal(digits) not in (float(digits), Decimal(repr(float(digits)))) for digits in written)
