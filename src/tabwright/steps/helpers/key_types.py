"""Bringing the key columns of two tables to one type."""

import polars as pl

from tabwright.core.errors import TabwrightError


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
