"""The time between two dates."""

from collections.abc import Sequence
from itertools import combinations

from tabwright.core.expr import col, where
from tabwright.core.operations import Compute
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.step import ExpressionStep


class DateDifferences(ExpressionStep[None]):
    """Add the days between each pair of dates, and the hours from each time of day to each later column's.

    Hours run forwards, past midnight if need be. The columns stay.

    >>> from datetime import date
    >>> demo(DateDifferences(), sent=[date(2024, 2, 27)], paid=[date(2024, 3, 1)])["days from sent to paid"]
    [3.0]
    """

    accepts = ("date", "time")
    learns = False

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        outputs, fresh = {}, namer(schema.names)
        for start, end in combinations(columns, 2):
            if start.kind != end.kind:
                continue
            seconds, span = col(end).as_number() - col(start).as_number(), f"from {start.name} to {end.name}"
            if start.kind == "date":
                outputs[fresh(f"days {span}")] = seconds / 86_400
            else:
                outputs[fresh(f"hours {span}")] = where(seconds < 0, seconds + 86_400, seconds) / 3600
        return Compute(outputs)
