"""A table with a column for each period, as spreadsheets have it, made into a row for each."""

import re
from typing import Any

import polars as pl

from tabwright.core.frames import only
from tabwright.core.schema import kind_of, unused_name
from tabwright.forecasting.time_columns import MONTHS
from tabwright.io.options import ReadOptions
from tabwright.io.read.reading import Reading
from tabwright.io.read.table import read_table

_LEAST_COLUMNS = 4
_PART = re.compile(
    rf"(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?|q[1-4]", re.IGNORECASE
)
_NUMBERED = re.compile(r"(\D*)(\d{1,6})")


def lengthened(
    source: Any, options: ReadOptions, time: str, target: str
) -> tuple[pl.DataFrame, Reading] | None:
    """None if the table has the `target` or is not wide. The new columns are named `time` and `target`.

    If the table has a `time` column, that holds the year, and the headings are its months or quarters.
    """
    reading = read_table(source, options)
    frame = reading.frame.filter(~reading.bad_rows)
    if target in frame:
        return None
    names = [each.name for each in frame if kind_of(each) == "number" or each.null_count() == len(each)]
    if time in frame:
        periods: dict[str, Any] = {name: name for name in names if _PART.fullmatch(name)}
        time = unused_name("month" if len(periods) > 4 else "quarter", frame.columns)
        periods = {name: name for name in periods if (name[0] in "Qq") == time.startswith("quarter")}
    else:
        periods = _dates(names) or _numbers(names)
    if len(periods) < _LEAST_COLUMNS:
        return None
    rest = only(frame, [name for name in frame.columns if name not in periods])
    parts = [
        pl.DataFrame(
            [
                *rest,
                pl.Series(time, [period] * frame.height),
                frame.get_column(name).cast(pl.Float64).alias(target),
            ]
        )
        for name, period in periods.items()
    ]
    return pl.concat(parts), reading


def _dates(names: list[str]) -> dict[str, Any]:
    dated = [
        name for name in names if len(re.findall(r"\d+|[^\W\d]+", name)) > 1 and re.search(r"\d\d", name)
    ]
    # The commonest shape is that of the dates, and not that of a heading such as "Total 2024".
    shapes = pl.Series(
        [re.sub(r"\d+", "0", re.sub(r"\b[^\W\d]{3}\b", "a", name)) for name in dated], dtype=pl.String
    )
    for chosen in (
        dated,
        [name for name, same in zip(dated, shapes == shapes.mode().min(), strict=True) if same]
        if dated
        else [],
    ):
        if len(chosen) >= _LEAST_COLUMNS:
            values = read_table(pl.DataFrame({"date": chosen}), ReadOptions()).frame.to_series()
            if kind_of(values) == "date":
                return {name: value for name, value in zip(chosen, values, strict=True) if value}
    return {}


def _numbers(names: list[str]) -> dict[str, Any]:
    """Such as 1960 and 1961, or d_1 and d_2."""
    found = [each for name in names if (each := _NUMBERED.fullmatch(name))]
    prefixes = [each[1] for each in found]
    usual = max(set(prefixes), key=prefixes.count, default="")
    return {each[0]: int(each[2]) for each in found if each[1] == usual}
