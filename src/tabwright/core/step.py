"""The kinds of step. A step asks for statistics, keeps plain data and describes its output."""

from collections.abc import Mapping, Sequence
from dataclasses import field, fields, is_dataclass
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar, cast

from pydantic import InstanceOf

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, TabwrightError
from tabwright.core.expr import Expr, col
from tabwright.core.operations import Across, Block, Compute, Keep, Operation, Resample
from tabwright.core.options import Names, Options
from tabwright.core.schema import Column, Kind, Measure, Schema, namer
from tabwright.core.selectors import Selector, categorical
from tabwright.core.stats import Learning

S = TypeVar("S")
Columns: TypeAlias = Names | InstanceOf[Selector] | None
Rows: TypeAlias = list[dict[str, Any]]

NUMBERS: tuple[Kind, ...] = ("number",)
LEVELS: tuple[Kind, ...] = ("category", "boolean", "number", "text")
ANY_KIND: tuple[Kind, ...] = ("number", "boolean", "category", "text", "date", "time", "other")
_MEASURES: tuple[Measure, ...] = ("nominal", "ordinal", "interval", "ratio")


class Step(Options, Generic[S]):
    """What all steps share. `S` is the plain data that the step learns.

    The properties and class variables are traits, by which the runner checks and orders steps.
    """

    columns: Columns = field(default=None, kw_only=False)
    """Names or a selector. By default, every feature that the step suits."""

    @property
    def accepts(self) -> tuple[Kind, ...]:
        return ANY_KIND

    @property
    def least_measure(self) -> Measure:
        """The lowest declared level of measurement at which the step makes sense."""
        return "nominal"

    @property
    def learns(self) -> bool:
        """Whether a row's result depends on which rows the step was fitted on."""
        return True

    @property
    def supervised(self) -> bool:
        """Whether it reads `context.target`."""
        return False

    @property
    def holds_rows(self) -> bool:
        """Whether what it learns includes training rows, which a saved file would then hold."""
        return False

    scales: ClassVar[bool] = False
    rebalances: ClassVar[bool] = False
    drops_unknown: ClassVar[bool] = False
    """Whether columns that only the new rows have are dropped, rather than passed through."""

    def suits(self, column: Column) -> bool:
        """Whether the column is taken when none are named."""
        return column.kind in self.accepts and self._measure_suffices(column)

    def select(self, schema: Schema) -> list[Column]:
        if self.columns is None:
            return [column for column in schema.features if self.suits(column)]
        if isinstance(self.columns, Selector):
            chosen = self.columns.select(schema)
        else:
            chosen = [schema[name] for name in dict.fromkeys(self.columns)]
        for column in chosen:
            self.check(column)
        return chosen

    def check(self, column: Column) -> None:
        if column.kind not in self.accepts:
            raise TabwrightError(
                f"{column.name!r} is a {column.kind} column, and this takes {' or '.join(self.accepts)} "
                "columns. Encode or convert it first, choose another method, or leave it out of the step."
            )
        if not self._measure_suffices(column):
            meaningless = {"nominal": "order", "ordinal": "differences", "interval": "ratios"}
            raise TabwrightError(
                f"{column.name!r} is declared {column.measure}, so its {meaningless[str(column.measure)]} "
                f"cannot be relied on, and this needs the {self.least_measure} scale. "
                "Choose another method, encode the column first, or declare it otherwise."
            )

    def _measure_suffices(self, column: Column) -> bool:
        return _MEASURES.index(column.measure or "ratio") >= _MEASURES.index(self.least_measure)

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[S] | S:
        return cast(S, None)

    def plan(self, columns: Sequence[Column], state: S, schema: Schema) -> Operation:
        raise NotImplementedError

    def describe(self, columns: Sequence[Column], state: S) -> Rows:
        """What was learned, as the rows of a table."""
        return _as_rows(state)


class ExpressionStep(Step[S]):
    """Makes, renames or drops columns by expressions, so it runs everywhere, SQL included."""

    def plan(self, columns: Sequence[Column], state: S, schema: Schema) -> Compute:
        raise NotImplementedError


class ColumnStep(ExpressionStep[dict[str, S]]):
    """Treats each column alone. Write `learn` and `apply`."""

    keeps_source: ClassVar[bool] = False
    """Whether a column stays beside the several outputs made from it."""

    def learn(self, column: Column, context: Context) -> Learning[S] | S:
        return cast(S, None)

    def apply(self, x: Expr, state: S) -> Expr | Mapping[str, Expr]:
        """One expression to replace the column, or several by the suffixes of their names."""
        raise NotImplementedError

    def declare(self, column: Column, state: S) -> Mapping[str, Any]:
        """Fields of `Column` to set on each output."""
        return {}

    def explain(self, state: S) -> Rows:
        """What was learned about one column."""
        return _as_rows(state)

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, S]]:
        states = yield from stats.together([self._learn_naming(column, context) for column in columns])
        return {column.name: state for column, state in zip(columns, states, strict=True)}

    def _learn_naming(self, column: Column, context: Context) -> Learning[S]:
        try:
            return (yield from stats.as_learning(self.learn(column, context)))
        except ColumnError:
            raise
        except TabwrightError as error:
            raise TabwrightError(f"In {column.name!r}: {error}") from None

    def plan(self, columns: Sequence[Column], state: dict[str, S], schema: Schema) -> Compute:
        outputs: dict[str, Expr] = {}
        declared: dict[str, Mapping[str, Any]] = {}
        drop, fresh = [], namer(schema.names)
        for column in columns:
            result = self.apply(col(column), state[column.name])
            if isinstance(result, Expr):
                made = {column.name: result}
            else:
                made = {fresh(f"{column.name}_{suffix}"): expr for suffix, expr in result.items()}
                if column.role == "feature" and not self.keeps_source:
                    drop.append(column.name)
            outputs |= made
            if changes := self.declare(column, state[column.name]):
                declared |= dict.fromkeys(made, changes)
        return Compute(outputs, drop, declared)

    def describe(self, columns: Sequence[Column], state: dict[str, S]) -> Rows:
        return [{"column": name, **row} for name, own in state.items() for row in self.explain(own) or [{}]]


class CategoryStep(ColumnStep[S]):
    """A column step for levels. It takes categories by default, and numbers or free text when named."""

    @property
    def accepts(self) -> tuple[Kind, ...]:
        return LEVELS

    def suits(self, column: Column) -> bool:
        return categorical().accepts(column)


class SupervisedColumnStep(ColumnStep[S]):
    """A column step that writes the target into its output, so the runner cross-fits it.

    Each training row gets the result learned from the other folds. `learn` must cope with a fold in which
    the column is empty.
    """

    @property
    def supervised(self) -> bool:
        return True


class BlockStep(Step[S]):
    """Needs several columns at once as arrays, such as a search for neighbours."""

    def plan(self, columns: Sequence[Column], state: S, schema: Schema) -> Block:
        raise NotImplementedError


class SupervisedBlockStep(BlockStep[S]):
    """A block step that writes the target into its output. It has `fit_folds` in place of `fit`."""

    @property
    def supervised(self) -> bool:
        return True

    def fit_folds(
        self, columns: Sequence[Column], context: Context, teachers: Sequence[tuple[int, ...]]
    ) -> Learning[tuple[S, Block]]:
        """What all rows teach, and the operation for the training rows, whose fold is in the column `FOLD`.

        A row of fold `k` may get only what the folds `teachers[k]` teach.
        """
        raise NotImplementedError


class RowStep(Step[S]):
    """Drops or adds training rows. New rows pass untouched."""

    def plan(self, columns: Sequence[Column], state: S, schema: Schema) -> Keep | Resample:
        raise NotImplementedError


class TableStep(Step[S]):
    """Reads other rows or other tables: a join, an aggregate, a lag. The same happens to new rows."""

    @property
    def learns(self) -> bool:
        return False

    def plan(self, columns: Sequence[Column], state: S, schema: Schema) -> Across:
        raise NotImplementedError


def _as_rows(state: Any) -> Rows:
    if state is None:
        return []
    if isinstance(state, Mapping):
        return [{"level": level, "value": value} for level, value in state.items()]
    if is_dataclass(state):
        return [{item.name: getattr(state, item.name) for item in fields(state)}]
    return [{"value": value} for value in (state if isinstance(state, tuple | list) else [state])]
