"""Missing-value indicators, and dropping the rows or columns that have missing values."""

import math
from collections.abc import Sequence
from typing import Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.expr import col, fold, literal
from tabwright.core.findings import Tally
from tabwright.core.formula import Formula
from tabwright.core.operations import Compute, Keep
from tabwright.core.options import Share
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.selectors import Selector
from tabwright.core.stats import Learning
from tabwright.core.step import ExpressionStep, Rows, RowStep
from tabwright.steps.refusals import refuse_reserved


def _missing_shares(columns: Sequence[Column]) -> Learning[dict[str, float]]:
    rows, *present = yield [stats.rows(), *(stats.count(col(column)) for column in columns)]
    return {c.name: (rows - count) / max(rows, 1) for c, count in zip(columns, present, strict=True)}


class FlagMissing(ExpressionStep[dict[str, float]]):
    """Add a 0/1 missing-value indicator, `<name>_missing`. Put it before any step that imputes.

    Each named column gets an indicator. Otherwise only those with missing values in the training rows do.

    >>> demo(FlagMissing(["year"], applies_if="garages > 0"), garages=[1, 1, 0], year=[1990, None, None])
    {'garages': [1, 1, 0], 'year': [1990, None, None],
     'year_missing': [0, 1, 0], 'year_not_applicable': [0, 0, 1]}
    """

    applies_if: str | None = None
    """A formula, as in `Derive`. Where it is false, a missing value sets `<name>_not_applicable` instead."""

    @property
    def learns(self) -> bool:
        return self.columns is None or isinstance(self.columns, Selector)

    def validate(self) -> None:
        if self.applies_if is not None:
            Formula(self.applies_if)

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, float]]:
        return (yield from _missing_shares(columns))

    def plan(self, columns: Sequence[Column], state: dict[str, float], schema: Schema) -> Compute:
        applies = None if self.applies_if is None else Formula(self.applies_if).condition(schema).fill(True)
        outputs, fresh = {}, namer(schema.names)
        for column in columns:
            if self.learns and not state[column.name]:
                continue
            missing = col(column).is_missing()
            tests = {"missing": missing}
            if applies is not None:
                tests = {"missing": missing & applies, "not_applicable": missing & ~applies}
            for suffix, test in tests.items():
                outputs[fresh(f"{column.name}_{suffix}")] = test.flag()
        return Compute(outputs)

    def describe(self, columns: Sequence[Column], state: dict[str, float]) -> Rows:
        return [
            {"column": name, "share missing": share, "flagged": bool(share) or not self.learns}
            for name, share in state.items()
        ]


class DropMissing(RowStep[dict[str, float]]):
    """Drop the training rows with missing values, or the columns that are mostly missing. New rows all stay.

    >>> demo(DropMissing(), a=[1, None, 3], b=["x", "y", None])
    {'a': [1], 'b': ['x']}
    >>> demo(DropMissing(method="columns"), a=[1, None, 3], b=["x", None, None])
    {'a': [1, None, 3]}
    """

    method: Literal["rows", "columns"] = "rows"
    """What to drop."""
    max_share: Share | None = None
    """The share of a row or a column that may be missing. By default none of a row, and half of a column."""

    @property
    def learns(self) -> bool:
        return self.method == "columns"

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, float]]:
        shares = yield from _missing_shares(columns)
        if self.method == "columns" and (dropped := self._dropped(shares)):
            for name in dropped:
                refuse_reserved(context.schema[name])
            reason = f" with too many missing values: {quoted(dropped)}."
            context.note("mostly_missing", ("dropped ", Tally(len(dropped), "column"), reason), *dropped)
        elif not self.max_share and (empty := [name for name, share in shares.items() if share == 1]):
            raise TabwrightError(
                f"No training row has a value in {quoted(empty)}, so none would be left. "
                "Drop such columns first, with method='columns'."
            )
        return shares

    def _dropped(self, shares: dict[str, float]) -> list[str]:
        most = 0.5 if self.max_share is None else self.max_share
        return [name for name, share in shares.items() if share > most]

    def plan(  # type: ignore[override]  # The one row step that may drop columns instead.
        self, columns: Sequence[Column], state: dict[str, float], schema: Schema
    ) -> Keep | Compute:
        if self.method == "columns":
            return Compute(drop=self._dropped(state))
        missing = fold("add", [literal(0), *(col(column).is_missing().flag() for column in columns)])
        return Keep(missing <= math.floor((self.max_share or 0) * len(columns) + 1e-9))

    def describe(self, columns: Sequence[Column], state: dict[str, float]) -> Rows:
        dropped = set(self._dropped(state) if self.method == "columns" else ())
        return [{"column": n, "share missing": share, "dropped": n in dropped} for n, share in state.items()]
