"""A category made from one column or several."""

from collections.abc import Sequence

from tabwright.core.expr import col, fold
from tabwright.core.operations import Compute
from tabwright.core.schema import Column, Schema, unused_name
from tabwright.core.selectors import categorical
from tabwright.core.step import LEVELS, ExpressionStep


class CombineLevels(ExpressionStep[None]):
    """Add one category that has a level for each combination of the columns' values. The columns stay.

    From one column of numbers it makes `<name>_code`, so that a model can use a store's number both as a
    quantity and as a label. The result is missing where any of the columns is.

    >>> demo(CombineLevels(["store", "day"]), store=[7, 12], day=["Mon", None])["store & day"]
    ['7 & Mon', None]
    """

    accepts = LEVELS
    learns = False

    def suits(self, column: Column) -> bool:
        return categorical().accepts(column)

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        if not columns:
            return Compute()
        name = " & ".join(column.name for column in columns) + "_code" * (len(columns) == 1)
        *others, last = (col(column).as_text() for column in columns)
        joined = fold("concat", [*(each.concat(" & ") for each in others), last])
        name = unused_name(name, schema.names)
        return Compute({name: joined}, declare={name: {"role": "feature", "declared": True}})
