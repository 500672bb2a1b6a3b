"""A user's own step declares the history that it needs."""

import polars as pl
import pytest

from tabwright import Recipe, TabwrightError
from tabwright.core.errors import UsageError
from tabwright.core.operations import Across, History
from tabwright.core.schema import Column
from tabwright.core.step import TableStep
from tabwright.recipe.new_rows import take_in

ROWS = pl.DataFrame({"shop": list("aaab"), "day": [1, 2, 3, 3], "sales": [1.0, 2.0, 4.0, 8.0]})


class Change(TableStep[None]):
    sentence: str | None = None

    def plan(self, columns, state, schema):
        def change(frame, context):
            return frame.with_columns(change=pl.col("sales").diff(2).over("shop", order_by="day"))

        history = self.sentence or History(["shop"], "day", rows=2)
        return Across(schema.names, [Column("change", "number")], (), change, ["shop"], history=history)


def test_a_declared_history_gives_the_sentence_and_the_check():
    fitted, need = Recipe([Change()]).fit(ROWS), "the 2 rows before the first new one, for each 'shop'"
    rows = take_in(fitted, ROWS, history="required")
    assert rows.lacks_history.to_list() == [True, True, False, True]
    assert rows.notes[1:3].to_list() == [f"no history: Change needs {need}", None]
    with pytest.raises(TabwrightError, match=f"No row .* {need}"):
        take_in(fitted, ROWS.head(2), history="required")


def test_a_sentence_is_shown_but_not_checked():
    fitted = Recipe([Change(sentence="two earlier days")]).fit(ROWS)
    assert not take_in(fitted, ROWS.head(2), history="required").lacks_history.any()
    with pytest.raises(TabwrightError, match="Use transform with two earlier days"):
        fitted.transform_record(ROWS.row(0, named=True))


@pytest.mark.parametrize(
    "fields", [{"rows": 2}, {"order_by": "t"}, {"order_by": "t", "rows": 1, "duration": 1}]
)
def test_a_window_needs_an_order_and_one_length(fields):
    with pytest.raises(UsageError, match="either rows or duration"):
        History(**fields)
