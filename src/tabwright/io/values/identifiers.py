"""Which columns name a row, and which whole numbers are codes too long to compute with."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

import polars as pl

from tabwright.algorithms.quantities import is_measurement
from tabwright.core.expr import LARGEST_WHOLE
from tabwright.core.schema import Kind, named
from tabwright.io.values.missing import spread_sample
from tabwright.io.values.numbers import ends, has_early_fraction

_KEY_WORDS = {"id", "uuid", "guid", "key", "pk", "identifier", "index", "idx", "rowid", "rownames", "serial"}
_LAST_KEY_WORDS = {"no", "nr", "num", "number", "code", "ref", "reference", "ssn", "isbn", "email", "phone"}
_CODE_WORDS = {"zip", "zipcode", "postal", "postcode", "sku", "invoice", "ticket", "tel", "mobile", "fax"}
_NOT_KEYS = ("paid", "valid", "acid", "bid", "fluid", "liquid", "solid", "grid", "lipid", "humid", "mid")
_INDEX_NAME = re.compile(r"Unnamed: [0-9.]+|__index_level_\d+__")
"""What pandas calls a nameless index in CSV and in Parquet."""
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_NAMELESS = re.compile(r"column_\d+|Unnamed: [0-9.]+|\.\.\.\d+|_c\d+")
"""What we, pandas, readr and Spark call a column that has no name."""
_TIME_WORDS = {"ts", "ns", "nanos", "epoch", "date", "datetime", "at", "created", "updated"}
_MEASURES = {"year", "yr", "age", "day", "week", "month", "hour", "time", "period", "step", "price", "amount"}
_MEASURES |= {"size", "count", "score", "rank", "dose", "level", "value", "quantity", "x", "t", "timestamp"}
LONG_TYPES = (pl.Int64, pl.UInt64, pl.Int128)
ROWS_JUDGED = 100_000


@lru_cache(maxsize=64)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(_WORD_BREAK.sub(" ", name).lower().split() or [""])


def is_named_like_key(name: str) -> bool:
    """
    >>> [is_named_like_key(n) for n in ("PassengerId", "order no.", "userid", "amount_paid", "price index")]
    [True, True, True, False, False]
    """
    words = words_of(name)
    last = words[-1]
    if last in ("index", "idx"):
        return len(words) == 1 or words[0] == "row"
    if last in _KEY_WORDS or last in _LAST_KEY_WORDS or words[0] == "id" or _INDEX_NAME.fullmatch(name):
        return True
    return name.strip() == "#" or (last.endswith("id") and len(last) > 4 and not last.endswith(_NOT_KEYS))


def is_named_like_code(name: str) -> bool:
    return is_named_like_key(name) or not _CODE_WORDS.isdisjoint(words_of(name))


def index_columns(names: Sequence[str]) -> list[str]:
    """The nameless columns that lead a table whose other columns have names, as a saved index does.

    >>> index_columns(["column_1", "age", "column_3"]), index_columns(["column_1", "column_2", "y"])
    (['column_1'], [])
    """
    leading = list(takewhile(_NAMELESS.fullmatch, names))
    return leading if 2 * len(leading) <= len(names) else []


def identifier_reason(
    name: str, values: pl.Series, kind: Kind, distinct_rows: Callable[[], int], names: Sequence[str] = ()
) -> str | None:
    """Why a column is an identifier, if it is one.

    `distinct_rows` counts rows without repeats, and `names` are those of all the table's columns.
    """
    if name in index_columns(names) and _labels_rows(values, kind):
        return "it has no name, and labels the rows as a saved index does"
    filled = values.count()
    if kind not in ("number", "category") or filled < max(2, len(values) / 2):
        return None
    named = is_named_like_key(name)
    if kind == "number" and not named and not _could_be_serial(name, values):
        return None
    sample = spread_sample(values)
    if kind == "number" and not values.dtype.is_integer() and not _are_round(sample):
        return None
    if sample.n_unique() * 5 < len(sample):
        return None
    distinct = values.n_unique() - values.has_nulls()
    if not named and distinct < (20 if kind == "category" else 10):
        return None
    share = 0.9 if named else 0.98
    if distinct < share * filled:
        rows = distinct_rows() * filled / len(values)
        if distinct < share * rows or distinct < 5 or distinct * 5 < filled:
            return None
    if named:
        return "its name says so, and it has a different value in each row"
    if kind == "category":
        # Measurements such as `12.5km` seldom repeat either.
        cells = sample.cast(pl.String).head(100).to_list()
        return (
            None
            if sum(map(is_measurement, cells)) > 0.8 * len(cells)
            else "it has a different value in each row"
        )
    low, high = ends(values)
    if high - low < 1.02 * distinct and (low in (0, 1) or distinct >= 20):
        return "it counts the rows"
    return "it has a different long code in each row" if low >= 10**11 else None


def _are_round(numbers: pl.Series) -> bool:
    return not has_early_fraction(numbers) and (numbers == numbers.floor()).all()


def _labels_rows(values: pl.Series, kind: Kind) -> bool:
    """Sampling, filtering and sorting leave an index in any order. Stacked tables repeat their counts."""
    if values.has_nulls() or len(values) < 2:
        return False
    if kind == "category":
        return values.n_unique() == len(values)
    if not values.dtype.is_integer():
        return False
    low, high = ends(values)
    if low < 0 or 1900 <= low <= high <= 2100:
        return False
    return values.n_unique() * 2 >= len(values) or (values.diff() == 1).sum() >= 0.8 * len(values)


def _could_be_serial(name: str, numbers: pl.Series) -> bool:
    """A dense run of whole numbers other than years, or long ones of one length other than Unix times."""
    if not _MEASURES.isdisjoint(words_of(name)):
        return False
    low, high = ends(numbers)
    if low >= 0 and high - low < 1.02 * len(numbers):
        return not 1500 <= low <= high <= 2200
    digits = len(str(int(low)))
    is_unix_time = digits in (13, 16, 19) and high < 2.2 * 10 ** (digits - 1)
    return low >= 10**11 and digits == len(str(int(high))) and not is_unix_time


def are_long_codes(name: str, values: pl.Series, *, repeating: bool = False) -> bool:
    """Whether a column must be held as text, since floats would merge its levels or misspell them.

    Times in nanoseconds are as long, but are named so, are round, or never repeat.

    >>> are_long_codes("account", pl.Series([1234567890123456789, 1234567890123456790]))
    True
    """
    if values.dtype not in LONG_TYPES or not values.count():
        return False
    values = values.alias("")
    if max(map(abs, ends(values))) <= LARGEST_WHOLE:
        return False
    sample = spread_sample(values, ROWS_JUDGED)
    levels, as_floats = sample.n_unique(), sample.cast(pl.Float64).n_unique()
    repeats = levels <= 0.9 * len(sample)
    if repeating and not repeats:
        return False
    if not (_MEASURES | _TIME_WORDS).isdisjoint(words_of(name)):
        return as_floats <= 0.9 * levels
    are_all_long = bool((sample.cast(pl.Float64).abs() >= LARGEST_WHOLE).all())
    return as_floats < levels or (repeats and are_all_long and bool((sample % 1000 != 0).any()))


def long_codes_in(frame: pl.DataFrame) -> list[str]:
    return [values.name for values in frame.iter_columns() if are_long_codes(values.name, values)]


def codes_as_text(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    casts = [named(name).cast(pl.String) for name in names]
    return frame.with_columns(casts) if casts else frame
