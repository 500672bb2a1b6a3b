"""Keys as whole numbers, so that rows of one table, or of two, can be grouped and matched."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Quote
from tabwright.core.frames import level_numbers
from tabwright.core.schema import series
from tabwright.core.target import label_of

Ints: TypeAlias = NDArray[np.int64]
NOWHERE = -1
"""The code of a missing key, and the position of a row that was not found."""


def columns_of(frame: pl.DataFrame, names: Iterable[str]) -> list[pl.Series]:
    return [series(frame, name) for name in names]


def other_columns(context: Context, table: str, names: Iterable[str]) -> list[pl.Series]:
    frame, names = context.table(table), list(names)
    for name in names:
        if name not in frame:
            raise TabwrightError(
                f"The table {table!r} has no column {name!r}. {suggestion(name, frame.columns)}"
            )
    return columns_of(frame, names)


def group_codes(keys: Sequence[pl.Series], rows: int, *, missing_is_a_key: bool = False) -> Ints:
    """Codes that ascend with the keys. A missing key is `NOWHERE`, or else comes last."""
    codes, missing = np.zeros(rows, np.int64), np.zeros(rows, bool)
    for position, key in enumerate(keys):
        places = level_numbers(key)
        codes = codes * (rows + 2) + np.where(places, places, rows + 1)
        if position:
            codes = np.unique(codes, return_inverse=True)[1]
        missing |= places == 0
    return codes if missing_is_a_key else np.where(missing, NOWHERE, codes)


def shared_codes(
    left: Sequence[pl.Series], right: Sequence[pl.Series], heights: tuple[int, int]
) -> tuple[Ints, Ints]:
    """Codes that agree where the keys of two tables do. Keys that only the right has may be `NOWHERE`."""
    pairs = [comparable(*pair) for pair in zip(left, right, strict=True)]
    wanted = np.ones(heights[1], bool)
    if pairs and heights[0] * 8 < heights[1]:  # A few new rows should not pay for sorting a long table.
        wanted = pairs[0][1].is_in(pairs[0][0].implode()).fill_null(False).to_numpy()
    keys = [pl.concat([ours, theirs.filter(wanted)]) for ours, theirs in pairs]
    codes, theirs = group_codes(keys, heights[0] + int(wanted.sum())), np.full(heights[1], NOWHERE)
    theirs[wanted] = codes[heights[0] :]
    return codes[: heights[0]], theirs


def key_hashes(keys: Sequence[pl.Series], rows: int) -> NDArray[np.uint64]:
    """Equal for keys that `comparable` could make equal, whatever type each table holds them in."""
    hashes = np.zeros(rows, np.uint64)
    for key in keys:
        # Every date has one hash, since the other side may hold it as text, or in another zone.
        text = (
            pl.Series([""] * rows, dtype=pl.String)
            if key.dtype.is_temporal()
            else _spelt_as_numbers(key.alias(""))
        )
        text = text.str.replace(r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:.*)?$", "")
        hashes = hashes * np.uint64(31) + text.hash().to_numpy()
    return hashes


def gathered(values: pl.Series, positions: Ints) -> pl.Series:
    """The values at the positions, and missing for `NOWHERE`."""
    index = pl.Series(positions, dtype=pl.Int64)
    return values.gather(index.set(index < 0, None)) if len(values) else values.clear(len(index))


def first_repeat(*codes: NDArray[Any]) -> int | None:
    """The first row whose codes, the first of which must be somewhere, are those of an earlier row."""
    frame = pl.DataFrame({str(position): each for position, each in enumerate(codes)})
    repeats = ~frame.to_struct().is_first_distinct().to_numpy() & (codes[0] != NOWHERE)
    return int(repeats.argmax()) if repeats.any() else None


def key_parts(keys: Sequence[pl.Series], row: int) -> list[str | Quote]:
    """One row's key, for a finding."""
    parts: list[str | Quote] = []
    for name, value in {key.name.rstrip(): key[row] for key in keys}.items():
        label = label_of(value)
        parts += [" and ", f"{name!r} = ", Quote(repr(value) if isinstance(value, str) else label, label)]
    return parts[1:]


def key_at(keys: Sequence[pl.Series], row: int) -> str:
    """One row's key, for an error."""
    return "".join(map(str, key_parts(keys, row)))


def comparable(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Two columns as one type, in which equal values are equal however each side stored them."""
    if left.dtype == right.dtype:
        return left, right
    if not left.count() or not right.count():
        dtype = left.dtype if left.count() or right.dtype == pl.Null else right.dtype
        return _or_nulls(left, dtype), _or_nulls(right, dtype)
    types = {left.dtype.base_type(), right.dtype.base_type()}
    if left.dtype.is_integer() and right.dtype.is_integer():
        return left.cast(pl.Int128), right.cast(pl.Int128)
    if all(kind.is_numeric() or kind in (pl.String, pl.Boolean) for kind in types):
        return _spelt_as_numbers(left), _spelt_as_numbers(right)
    if types <= {pl.Date, pl.Datetime, pl.String}:
        return _same_clock(_as_dates(left), _as_dates(right))
    raise TabwrightError(
        f"{left.name!r} holds values such as {left.drop_nulls()[0]!r}, and the other table's {right.name!r} "
        f"holds {right.drop_nulls()[0]!r}. Give them one type with SetType."
    )


def _or_nulls(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    return values if values.count() else pl.Series(values.name, dtype=dtype).clear(len(values))


def _spelt_as_numbers(values: pl.Series) -> pl.Series:
    """`7`, `7.0` and `"007"` all as `7`. Text keeps every digit, which floats would not."""
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values.cast(pl.Int128).cast(pl.String)
    text = pl.first().cast(pl.String).str.strip_chars()
    text = text.str.to_lowercase().replace_strict({"true": "1", "false": "0"}, default=text)
    number = text.cast(pl.Float64, strict=False)
    whole = pl.coalesce(
        text.cast(pl.Int128, strict=False),
        pl.when(number == number.floor()).then(number.cast(pl.Int128, strict=False)),
    )
    return (
        values.to_frame().select(pl.coalesce(whole.cast(pl.String), number.cast(pl.String), text)).to_series()
    )


def _as_dates(values: pl.Series) -> pl.Series:
    try:
        if values.dtype == pl.String and values.str.contains(r"^\d{4}-\d\d-\d\d").all():
            return values.str.to_datetime()
    except pl.exceptions.PolarsError:
        pass
    if values.dtype == pl.String:
        raise TabwrightError(
            f"{values.name!r} holds text on one side and dates on the other. Make both dates with SetType."
        )
    return values


def _same_clock(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    zoned = [getattr(side.dtype, "time_zone", None) is not None for side in (left, right)]
    if zoned[0] != zoned[1]:
        raise TabwrightError(
            f"Only one of {left.name!r} and the other table's {right.name!r} has a time zone, so they cannot "
            "be compared. Write both with their offsets, or both without."
        )
    fine = "ns" in [getattr(side.dtype, "time_unit", None) for side in (left, right)]
    dtype = pl.Datetime("ns" if fine else "us", "UTC" if zoned[0] else None)
    return left.cast(dtype), right.cast(dtype)
