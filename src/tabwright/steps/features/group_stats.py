"""Comparing a value with the others of its group."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import UsageError
from tabwright.core.expr import Expr, col, key_of
from tabwright.core.formula_functions import finite
from tabwright.core.options import Count, Names
from tabwright.core.record import Record
from tabwright.core.schema import Column, Measure
from tabwright.core.stats import Learning, reciprocal
from tabwright.core.step import NUMBERS, ColumnStep, Rows
from tabwright.steps.refusals import key_columns
from tabwright.steps.values import group_label, one_or_more

Method = Literal["difference", "ratio", "z_score", "mean", "median", "std", "minimum", "maximum", "count"]
_NEEDS = {"difference": ("mean",), "ratio": ("mean",), "z_score": ("mean", "std")}


class GroupSummary(Record):
    by: tuple[Column, ...]
    groups: dict[str, dict[Any, float]]
    """For each statistic, its value in each group."""
    overall: dict[str, float]


class GroupStats(ColumnStep[GroupSummary]):
    """Add how a value compares with its group of training rows, or a statistic of that group.

    A group that is unseen, missing or too small is compared with all training rows; its count is 0.

    >>> demo(GroupStats(["pay"], by="job"), job=["a", "a", "b"], pay=[10, 20, 70])["pay_difference_by_job"]
    [-5.0, 5.0, 0.0]
    """

    by: Names
    """The columns that make the groups."""
    method: Annotated[tuple[Method, ...], BeforeValidator(one_or_more), Field(min_length=1)] = ("difference",)
    """One or several. `difference`, `ratio` and `z_score` set the value against its group's mean."""
    min_count: Count = 1
    """The fewest values that a group needs."""

    accepts = NUMBERS
    keeps_source = True

    @property
    def least_measure(self) -> Measure:
        if set(self.method) <= {"median", "minimum", "maximum", "count"}:
            return "ordinal"
        return "ratio" if "ratio" in self.method else "interval"

    def validate(self) -> None:
        if not self.by:
            raise UsageError("by must name the columns that make the groups.")

    def suits(self, column: Column) -> bool:
        return super().suits(column) and column.name not in self.by

    def learn(self, column: Column, context: Context) -> Learning[GroupSummary]:
        x, by = col(column), tuple(key_columns(context.schema, dict.fromkeys(self.by)))
        names = list(dict.fromkeys(["count", *(n for m in self.method for n in _NEEDS.get(m, (m,)))]))
        requests = [getattr(stats, name)(x) for name in names]
        answers = yield [*requests, *(request.by(key_of(by)) for request in requests)]
        overall = {name: value or 0.0 for name, value in zip(names, answers, strict=False)} | {"count": 0.0}
        kept = [key for key, rows in answers[len(names)].items() if rows >= self.min_count]
        groups = {
            name: {key: float(values[key]) for key in kept}
            for name, values in zip(names, answers[len(names) :], strict=True)
        }
        return GroupSummary(by, groups, overall)

    def apply(self, x: Expr, state: GroupSummary) -> Mapping[str, Expr]:
        suffix = "_".join(column.name for column in state.by)
        return {f"{method}_by_{suffix}": self._output(method, x, state) for method in self.method}

    def _output(self, method: str, x: Expr, state: GroupSummary) -> Expr:
        key, name = key_of(state.by), _NEEDS.get(method, (method,))[0]
        statistic = key.lookup(state.groups[name], default=state.overall[name])
        if method == "ratio":
            return finite(x / statistic)
        if method != "z_score":
            return x - statistic if method == "difference" else statistic
        # A group with no spread of its own borrows that of the whole.
        means, whole = state.groups["mean"], reciprocal(state.overall["std"], near=state.overall["mean"])
        factors = {
            k: 1 / std for k, std in state.groups["std"].items() if not stats.is_constant(std, means[k])
        }
        return (x - statistic) * key.lookup(factors, default=whole)

    def explain(self, state: GroupSummary) -> Rows:
        return [
            *(
                {"group": group_label(key)} | {name: values[key] for name, values in state.groups.items()}
                for key in state.groups["count"]
            ),
            {"group": "(any other)", **state.overall},
        ]
