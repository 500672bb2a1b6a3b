"""The engine for a table that fits in memory, on Polars and NumPy."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.context import Context
from tabwright.core.expr import Expr
from tabwright.core.operations import FOLD, Block, Compute, Keep, Operation
from tabwright.core.schema import Column, Schema, safe_name
from tabwright.core.stats import Statistic
from tabwright.core.threads import parallel_map
from tabwright.engines.local import statistics as local_stats
from tabwright.engines.local.codes import Codes, encode, of_small_integers
from tabwright.engines.local.expressions import as_operand, as_output
from tabwright.engines.local.numpy_ops import Made, short_cut, short_cuts
from tabwright.engines.table import View

LARGE = 30_000
"""From this many rows, threads and work on distinct values pay for their set-up."""


class _Filled(NamedTuple):
    """A column that is imputed each time it is read. That is quicker than keeping a second copy."""

    values: pl.Series
    filler: float

    def whole(self, name: str) -> pl.Series:
        return safe_name(self.values).cast(pl.Float64).fill_null(self.filler).alias(name)


class _Coded(NamedTuple):
    """Text that is held as categories, and spelt out only when it is read."""

    values: pl.Series

    def whole(self, name: str) -> pl.Series:
        return safe_name(self.values).cast(pl.String).alias(name)


_Columns = dict[str, pl.Series | _Filled | _Coded]


class LocalTable:
    """Its columns are put together as a frame only when one is asked for."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.height = frame.height
        self._frame: pl.DataFrame | None = frame
        self._columns: _Columns = dict(zip(frame.columns, frame.get_columns(), strict=True))
        self._codes: dict[str, Codes] = {}  # Each column is hashed once, for statistics and outputs alike.
        self.own_arrays: dict[str, NDArray[Any]] = {}
        """The memory of columns that nothing else holds. Whoever uses the table last may take it over."""

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "LocalTable":
        table = cls(frame)
        stored = {name: table._stored(name) for name in table._columns}
        entered = parallel_map(on_entry, stored.values(), None if table.is_large else 1)
        changed = {
            name: new for (name, old), new in zip(stored.items(), entered, strict=True) if new is not old
        }
        return table._with(changed) if changed else table

    @classmethod
    def of_coded(cls, frame: pl.DataFrame) -> "LocalTable":
        """For rows that have entered, and whose text was then coded as categories."""
        coded = {values.name: _Coded(values) for values in frame if isinstance(values.dtype, pl.Categorical)}
        table = cls(frame)
        if coded:
            table._frame, table._columns = None, table._columns | coded
        return table

    def coded(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        """These columns, or all, with any coded text still as categories."""
        columns = ((name, self._columns[name]) for name in names or self._columns)
        held = [
            column.values if isinstance(column, _Coded) else self._stored(name) for name, column in columns
        ]
        return pl.DataFrame(held or None, height=self.height)

    @property
    def is_large(self) -> bool:
        return self.height >= LARGE

    @property
    def frame(self) -> pl.DataFrame:
        if self._frame is None:
            self._frame = self._framed(self._columns)
            self._columns = LocalTable(self._frame)._columns
        return self._frame

    def present(self, name: str) -> int:
        column = self._columns[name]
        if isinstance(column, _Filled):
            return self.height
        return (column.values if isinstance(column, _Coded) else column).count()

    def filled(self, columns: Sequence[Column]) -> list[bool]:
        return [self.present(column.name) > 0 for column in columns]

    def values(self, x: Expr) -> pl.Series:
        if x.op == "column" and x.type != "date":
            stored = safe_name(self._stored(x.data[0]))
            is_ready = x.type != "number" or isinstance(stored.dtype, pl.Float64)
            return stored if is_ready else stored.cast(pl.Float64)
        if (quick := short_cut(x, self)) is not None:
            return quick
        return _evaluate(self._framed(x.columns), {"value": as_operand(x)})["value"]

    def codes(self, x: Expr) -> Codes:
        if x.op != "column":
            return encode(self.values(x))
        if (name := x.data[0]) not in self._codes:
            column = self._columns[name]
            if isinstance(column, _Coded):
                self._codes[name] = encode(column.values)
            else:
                may_be_classes = self.is_large and x.type == "number" and isinstance(column, pl.Series)
                quick = of_small_integers(self._stored(name)) if may_be_classes else None
                self._codes[name] = quick or encode(self.values(x))
        return self._codes[name]

    def head(self, x: Expr, rows: int) -> pl.Series:
        """The first values, or others that are equal where those are."""
        column = self._columns[x.data[0]] if x.op == "column" and x.type != "date" else None
        if isinstance(column, pl.Series | _Coded):
            return safe_name(column.values if isinstance(column, _Coded) else column).head(rows)
        return self.values(x).head(rows)

    def answer(self, requests: Sequence[Statistic]) -> list[Any]:
        # A step may keep its sample, which shares the memory.
        sampled = (x for request in requests if request.name == "sample" for x in request.of)
        for name in (name for x in sampled for name in x.columns):
            self.own_arrays.pop(name, None)
        return local_stats.answer(self, requests)

    def with_folds(self, count: int, schema: Schema, seed: int) -> "LocalTable":
        time, group = schema.with_role("time"), schema.with_role("group")
        random = np.random.default_rng(seed)
        if time:
            ranks = safe_name(self._stored(time.name)).rank("min").fill_null(1).to_numpy().astype(np.int64)
            folds = (ranks - 1) * count // max(self.height, 1)
        elif group:
            groups = encode(self._stored(group.name))
            folds = np.roll(random.permutation(len(groups.levels)) % count, -1)[groups.positions]
        else:
            folds = random_folds(self.height, count, random)
        return self._with({FOLD.name: pl.Series(FOLD.name, folds.astype(np.int8, copy=False))})

    def without(self, name: str) -> "LocalTable":
        """Unlike an operation, this keeps the folds."""
        return self._with({n: column for n, column in self._columns.items() if n == FOLD.name}, [name])

    def folds(self) -> Any:
        return self._stored(FOLD.name).to_numpy()

    def run(self, operation: Operation, context: Context) -> "LocalTable":
        if isinstance(operation, Compute):
            quick = short_cuts(operation.outputs, self)
            table = self._with(self._compute(operation.outputs, quick), operation.drop)
            table.own_arrays |= {name: array for name, (_, array) in quick.items()}
            return table
        if isinstance(operation, Block):
            made = operation.function(self._framed(operation.reads))
            pairs = zip(operation.outputs, made.get_columns(), strict=True)
            return self._with({c.name: on_entry(values.alias(c.name)) for c, values in pairs}, operation.drop)
        if isinstance(operation, Keep):
            return LocalTable(self.frame.filter(self.values(operation.condition)))
        return LocalTable.of(operation.function(self.frame, context))

    def map_partitions(self, view: View) -> pl.DataFrame:
        return view(self.frame, 0)

    viewed = map_partitions

    def _stored(self, name: str) -> pl.Series:
        column = self._columns[name]
        return column if isinstance(column, pl.Series) else column.whole(name)

    def _framed(self, names: Iterable[str]) -> pl.DataFrame:
        columns = parallel_map(self._stored, names, None if self.is_large else 1)
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=self.height)

    def _with(
        self, made: Mapping[str, pl.Series | _Filled | _Coded], drop: Sequence[str] = ()
    ) -> "LocalTable":
        gone = {*drop, FOLD.name}
        table = object.__new__(LocalTable)
        table.height, table._frame = self.height, None
        table._columns = {name: c for name, c in self._columns.items() if name not in gone} | dict(made)
        changed = gone | made.keys()
        table._codes = {name: codes for name, codes in self._codes.items() if name not in changed}
        table.own_arrays = {name: array for name, array in self.own_arrays.items() if name not in changed}
        return table

    def _compute(self, outputs: Mapping[str, Expr], quick: Made) -> _Columns:
        made: _Columns = {name: values for name, (values, _) in quick.items()}
        if self.is_large:
            made |= {
                name: _Filled(self._stored(x.args[0].data[0]), x.args[1].data[0])
                for name, x in outputs.items()
                if _is_plain_filling(x)
            }
        by_source: dict[str | None, dict[str, Expr]] = defaultdict(dict)
        for name, expr in outputs.items():
            if name not in made:
                by_source[self._only_text_source(expr) if self.is_large else None][name] = expr
        if direct := by_source.pop(None, None):
            read = self._framed(Compute(direct).reads)
            made |= _evaluate(read, {name: as_output(expr) for name, expr in direct.items()})
        for columns in parallel_map(lambda item: self._on_levels(*item), by_source.items()):
            made |= columns
        return {name: made[name] for name in outputs}

    def _only_text_source(self, expr: Expr) -> str | None:
        sources = [name for name in expr.columns if name != FOLD.name]
        column = self._columns[sources[0]] if len(sources) == 1 and expr.op != "column" else None
        is_text = isinstance(column, _Coded) or (isinstance(column, pl.Series) and column.dtype == pl.String)
        return sources[0] if is_text else None

    def _on_levels(self, source: Any, outputs: Mapping[str, Expr]) -> dict[str, pl.Series]:
        """Work the expressions out once for each distinct value (and fold), then spread them over rows."""
        codes = self.codes(Expr("column", "text", data=(source,)))
        distinct = pl.Series(source, codes.levels, dtype=pl.String).to_frame()
        index = codes.positions.astype(np.uint32)
        if any(FOLD.name in expr.columns for expr in outputs.values()):
            count = int(self.folds().max()) + 1
            numbers = pl.DataFrame({FOLD.name: range(count)})
            distinct = distinct.join(numbers, how="cross", maintain_order="left_right")
            index *= count
            index += self.folds().view(np.uint8)
        results = _evaluate(distinct, {name: as_output(expr) for name, expr in outputs.items()})
        positions = pl.Series(index)
        return {name: safe_name(values).gather(positions).alias(name) for name, values in results.items()}


def random_folds(height: int, count: int, random: np.random.Generator) -> NDArray[Any]:
    if height >= LARGE:
        return random.integers(count, size=height, dtype=np.int8)
    return random.permutation(height) % count


def on_entry(values: pl.Series) -> pl.Series:
    """NaN and infinity become missing, and categories become strings."""
    dtype = values.dtype
    if dtype.is_float():
        # A finite sum is the quickest proof that there is nothing to do.
        if math.isfinite(values.sum()):
            return values
        return safe_name(values).set(~safe_name(values).is_finite().fill_null(True), None).alias(values.name)
    return values.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else values


def _is_plain_filling(expr: Expr) -> bool:
    if expr.op != "fill" or expr.type != "number":
        return False
    values, filler = expr.args
    return values.op == "column" and filler.op == "literal" and filler.data[0] is not None


def _evaluate(frame: pl.DataFrame, exprs: Mapping[str, pl.Expr]) -> dict[str, pl.Series]:
    # `with_columns` stretches constants to the height of the frame, which `select` does not.
    result = frame.with_columns(expr.alias(name) for name, expr in exprs.items())
    return {name: result.get_column(name) for name in exprs}
