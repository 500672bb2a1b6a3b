"""An example's rows and names, made as awkward as real ones are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal, get_origin, get_type_hints

import polars as pl

from tabwright.core.selectors import Selector
from tabwright.core.step import Step
from tabwright.testing.examples import Example

ODD_NAMES = ("*", "^gain$", 'it\'s "a" `size` [cm]; --', "a.b \\ é", "0", "select")


@lru_cache(maxsize=16)
def roughened(example: Example) -> Mapping[str, pl.DataFrame]:
    """Awkward versions of the rows, by what is awkward about them. The target is left as it is."""
    rows = example.rows

    def each(change: Any) -> pl.DataFrame:
        return rows.with_columns(
            change(values.alias(""), position).alias(values.name)
            for position, values in enumerate(rows)
            if values.name != example.target
        )

    return {
        "missing values": each(lambda values, position: _with_missing(values, position, None)),
        "NaN": each(lambda values, position: _with_missing(values, position, float("nan"))),
        "infinity": each(lambda values, position: _with_missing(values, position, (-1) ** position * 1e999)),
        "constant columns": each(lambda values, _: values.sort(nulls_last=True).gather([0] * len(values))),
        "empty columns": each(lambda values, _: values.clear(len(values))),
        "unseen values": each(lambda values, _: changed(values)),
        "one row": rows.head(1),
        "no rows": rows.clear(),
    }


def changed(values: pl.Series) -> pl.Series:
    """Other values of the same kind, which training never saw."""
    if values.dtype == pl.String:
        return values + " d'été"
    if values.dtype == pl.Boolean:
        return ~values
    if values.dtype.is_numeric():
        return values * -37 - 11
    return (
        values + timedelta(days=4000, hours=5) if values.dtype in (pl.Date, pl.Datetime) else values.reverse()
    )


def _with_missing(values: pl.Series, position: int, filler: float | None) -> pl.Series:
    holes = pl.Series([(row + position) % 3 == 0 for row in range(len(values))])
    return (
        values.cast(pl.Float64).set(holes, filler) if values.dtype.is_numeric() else values.set(holes, None)
    )


def oddly_named(example: Example) -> Iterator[Example]:
    """The example with odd column names. Names within a longer text, such as a formula, are left alone."""
    steps = (*example.earlier, example.step)
    texts = [text for step in steps for value in _free_options(step).values() for text in _texts(value)]
    every = dict.fromkeys(
        name for frame in (example.rows, *example.tables.values()) for name in frame.columns
    )
    names = [
        name
        for name in every
        if name not in example.tables and not any(t != name and re.search(re.escape(name), t) for t in texts)
    ]
    if any(isinstance(value, Selector) for step in steps for value in step.given().values()):
        names = []
    for turn in range(min(len(names), 2)):
        odd = [*ODD_NAMES, *(f"^{number}$" for number in range(len(names)))][: len(names)]
        mapping = dict(zip(names, odd[::-1] if turn else odd, strict=True))
        *earlier, step = (
            step.replace(**_renamed(_free_options(step), mapping, keys=False)) for step in steps
        )
        yield replace(
            example,
            step=step,
            earlier=tuple(earlier),
            rows=_with_names(example.rows, mapping),
            target=example.target and mapping.get(example.target, example.target),
            tables={name: _with_names(table, mapping) for name, table in example.tables.items()},
        )


def _with_names(frame: pl.DataFrame, mapping: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame([values.alias(mapping.get(values.name, values.name)) for values in frame])


def _free_options(step: Step[Any]) -> dict[str, Any]:
    """The options that could name a column."""
    hints = get_type_hints(type(step))
    return {name: value for name, value in step.given().items() if get_origin(hints[name]) is not Literal}


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping | list | tuple):
        parts = [*value, *value.values()] if isinstance(value, Mapping) else value
        return [text for part in parts for text in _texts(part)]
    return [value] if isinstance(value, str) else []


def _renamed(value: Any, mapping: Mapping[str, str], keys: bool = True) -> Any:
    if isinstance(value, Mapping):
        return {_renamed(k, mapping) if keys else k: _renamed(item, mapping) for k, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(_renamed(item, mapping) for item in value)
    return mapping.get(value, value) if isinstance(value, str) else value
