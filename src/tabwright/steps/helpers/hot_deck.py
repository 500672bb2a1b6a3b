"""Hot-deck imputation. The donor is drawn by a hash of the row, so it is the same in any engine or batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, Type, col, fold, literal
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Learning, reciprocal
from tabwright.core.step import LEVELS

_MOST_LEVELS = 2000
_MOST_HASHED = 6
_ENOUGH_OUTCOMES = 10**6


class DonorValues(Record):
    """The donors' values, sorted by group, as runs of equal values."""

    values: tuple[Any, ...]
    ends: tuple[int, ...]
    groups: dict[Any, tuple[int, int]]
    """Where each group starts, and its number of donors."""

    @classmethod
    def of(cls, sample: pl.DataFrame) -> "DonorValues | None":
        """From a frame of values and, if there are groups, their keys."""
        runs = sample.drop_nulls("0").group_by(sample.columns).len().sort(sample.columns[::-1])
        ends = runs["len"].cum_sum().to_list()
        groups: dict[Any, tuple[int, int]] = {}
        for key, rows, end in zip(runs.get_column("1", default=[]), runs["len"], ends, strict=False):
            if key is not None:
                start, _ = groups.get(key, (end - rows, 0))
                groups[key] = start, end - start
        return cls(tuple(runs["0"]), tuple(ends), groups) if ends else None

    @property
    def size(self) -> int:
        return self.ends[-1]

    def draw(self, chance: Expr, key: Expr | None, type: Type) -> Expr:
        place = chance * self.size
        if key is not None and self.groups:
            start = key.lookup({group: float(start) for group, (start, _) in self.groups.items()}, 0)
            size = key.lookup({group: float(size) for group, (_, size) in self.groups.items()}, self.size)
            place = start + (chance * size).math("floor")
        return place.bucket(self.ends[:-1]).lookup(dict(enumerate(self.values)), type=type)


class HashedColumn(Record):
    """One column as a number that moves a long way when the column's value changes."""

    column: Column
    centre: float
    factor: float
    levels: tuple[str, ...]

    def value(self) -> Expr:
        x = col(self.column)
        if x.type == "text":
            x = x.lookup({level: -1.0 - i for i, level in enumerate(self.levels)}, default=x.length())
        reach = 1e9 / self.factor
        return ((x.as_number() - self.centre).clip(-reach, reach) * self.factor).fill(0.5)


class HashSampler(Record):
    faces: tuple[HashedColumn, ...]
    phase: float

    def uniform(self) -> Expr:
        """A number from 0 up to 1, evenly spread: the late digits of a sine."""
        angle = fold("add", [literal(self.phase), *(hashed.value() for hashed in self.faces)])
        wave = (angle.math("sin") + 1) * 43_758.5453
        return wave - wave.math("floor")


def learn_samplers(columns: Sequence[Column], context: Context) -> Learning[dict[str, HashSampler]]:
    """For each column, a sampler that hashes the few other features that best tell rows apart."""
    random = np.random.default_rng(context.seed)
    features = [column for column in context.schema.features if column.kind in (*LEVELS, "date", "time")]
    ranked = yield from stats.together(
        [_learn_hashed(column, random.uniform(100, 1000)) for column in features]
    )
    ranked.sort(key=lambda pair: -pair[0])
    samplers = {}
    for column in columns:
        chosen: list[HashedColumn] = []
        outcomes = 1
        for distinct, hashed in ranked:
            if outcomes >= _ENOUGH_OUTCOMES or len(chosen) == _MOST_HASHED:
                break
            if distinct > 1 and hashed.column.name != column.name:
                chosen.append(hashed)
                outcomes *= distinct
        if not chosen:
            message = f"no other feature varies, so all missing values of {column.name!r} get the same donor."
            context.note("one_donor", message, column.name)
        samplers[column.name] = HashSampler(tuple(chosen), random.uniform(0, 100))
    return samplers


def _learn_hashed(column: Column, speed: float) -> Learning[tuple[int, HashedColumn]]:
    x = col(column)
    if x.type == "text":
        levels = tuple((yield stats.counts(x, most=_MOST_LEVELS)) or ())
        return len(levels) or 2, HashedColumn(column, 0.0, speed, levels)
    x = x.as_number()
    counts, mean, std = yield stats.counts(x, most=_MOST_LEVELS), stats.mean(x), stats.std(x)
    hashed = HashedColumn(column, mean or 0.0, speed * reciprocal(std or 0.0, near=mean or 0.0) or speed, ())
    return _MOST_LEVELS if counts is None else len(counts), hashed
