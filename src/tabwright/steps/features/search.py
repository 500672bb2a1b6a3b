"""Searching for sums, differences, products and ratios that trees would struggle to build."""

from collections.abc import Sequence

from tabwright.algorithms.combinations import SIGNS, Combination, find_combinations
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.operations import Compute
from tabwright.core.options import Count
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.stats import Learning
from tabwright.core.step import NUMBERS, ExpressionStep, Rows

_MOST_ROWS = 12_000


class SearchFeatures(ExpressionStep[list[Combination]]):
    """Add the sums, differences, products and ratios that best explain what boosted trees leave unexplained.

    It combines the strongest columns, and then the combinations that it found.

    >>> weight, height = [50 + i * 7 % 45 for i in range(400)], [150 + i * 11 % 47 for i in range(400)]
    >>> load = [w / h for w, h in zip(weight, height)]
    >>> list(demo(SearchFeatures(count=1), target="load", weight=weight, height=height, load=load))
    ['weight', 'height', 'load', 'weight / height']
    """

    count: Count = 12
    """The most columns to add."""
    among: Count = 10
    """How many of the strongest columns to combine."""

    accepts = NUMBERS
    least_measure = "interval"
    supervised = True

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[list[Combination]]:
        if len(columns) < 2:
            return []
        target = context.target
        sample = (yield stats.sample([*map(col, columns), target.as_number()], _MOST_ROWS)).to_numpy()
        return find_combinations(
            sample[:, :-1], sample[:, -1], len(target.classes), self.count, self.among, context.seed
        )

    def plan(self, columns: Sequence[Column], state: list[Combination], schema: Schema) -> Compute:
        terms, fresh = [col(column) for column in columns], namer(schema.names)
        outputs: dict[str, Expr] = {}
        for (left, sign, right), formula in zip(state, _formulas(columns, state), strict=True):
            terms.append(SIGNS[sign](terms[left], terms[right]))
            outputs[fresh(formula)] = terms[-1]
        return Compute(outputs)

    def describe(self, columns: Sequence[Column], state: list[Combination]) -> Rows:
        return [{"formula": formula} for formula in _formulas(columns, state)]


def _formulas(columns: Sequence[Column], found: list[Combination]) -> list[str]:
    terms = [column.name for column in columns]
    for left, sign, right in found:
        terms.append(f"({terms[left]} {sign} {terms[right]})")
    return [term[1:-1] for term in terms[len(columns) :]]
