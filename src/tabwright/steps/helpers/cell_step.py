"""The base of the steps that read each distinct cell of a text column, and add columns beside it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.operations import Block
from tabwright.core.schema import Column, Schema, namer, safe_name
from tabwright.core.stats import Learning
from tabwright.core.step import BlockStep, Rows, S

_MOST_CELLS = 20_000
"""The distinct cells that are learned from: the commonest, and an even spread of the others."""


class CellStep(BlockStep[dict[str, S]]):
    accepts = ("category", "text")
    makes: ClassVar[Literal["number", "category"]] = "number"

    def learn(self, cells: Mapping[str, int]) -> S:
        """From the rows of each distinct cell."""
        raise NotImplementedError

    def declare(self, suffix: str) -> Mapping[str, Any]:
        """Fields of `Column` to set on an output."""
        return {}

    def suffixes(self, state: S) -> Sequence[str]:
        raise NotImplementedError

    def read(self, cell: str, state: S) -> Sequence[Any]:
        """A value for each suffix."""
        raise NotImplementedError

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, S]]:
        found = yield [stats.counts(col(column)) for column in columns]
        return {c.name: self.learn(_some(cells)) for c, cells in zip(columns, found, strict=True)}

    def plan(self, columns: Sequence[Column], state: dict[str, S], schema: Schema) -> Block:
        fresh, names = namer(schema.names), [c.name for c in columns if self.suffixes(state[c.name])]
        outputs = [
            Column(fresh(f"{name}_{suffix}"), self.makes, sources=(name,), **self.declare(suffix))
            for name in names
            for suffix in self.suffixes(state[name])
        ]
        return Block(names, outputs, (), partial(self._read_all, state), partial(self._read_one, state))

    def _read_one(self, state: dict[str, S], name: str, cell: str | None) -> Sequence[Any]:
        if cell is None:
            return [None] * len(self.suffixes(state[name]))
        values = self.read(cell, state[name])
        return [v if v is None else float(v) for v in values] if self.makes == "number" else values

    def _read_all(self, state: dict[str, S], frame: pl.DataFrame) -> pl.DataFrame:
        made: list[pl.Series] = []
        for name, cells in zip(frame.columns, map(safe_name, frame.iter_columns()), strict=True):
            distinct, width = cells.drop_nulls().unique().cast(pl.String), len(self.suffixes(state[name]))
            places = cells.cast(pl.String).cast(pl.Enum(distinct)).to_physical()
            rows = [self.read(cell, state[name]) for cell in distinct.to_list()]
            dtype = pl.Float64 if self.makes == "number" else pl.String
            for values in zip(*rows, strict=True) if rows else [()] * width:
                made.append(pl.Series(str(len(made)), values, dtype).gather(places))
        return pl.DataFrame(made)

    def describe(self, columns: Sequence[Column], state: dict[str, S]) -> Rows:
        return [{"column": name, "reads": each} for name, own in state.items() for each in self.suffixes(own)]


def _some(cells: dict[str, int]) -> dict[str, int]:
    if len(cells) <= _MOST_CELLS:
        return cells
    listed, half = list(cells.items()), _MOST_CELLS // 2
    return dict([*listed[:half], *listed[half :: len(listed) // half]])
