import math

import numpy as np
import polars as pl
import pytest

from tabwright import TabwrightError
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.operations import Compute
from tabwright.core.schema import Schema
from tabwright.engines import record as python_expr
from tabwright.engines.local.table import LARGE, LocalTable
from tests.expressions import awkward_rows, every_operation

ROWS = awkward_rows(600)
OPERATIONS = every_operation()


def computed(frame, outputs):
    return LocalTable.of(frame).run(Compute(outputs), Context("test", Schema.of(frame))).frame


@pytest.mark.parametrize("rows", [ROWS, ROWS.drop_nulls()], ids=["gaps", "full"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_polars_and_python_give_the_same_bits(name, rows):
    function = python_expr.as_output(OPERATIONS[name])
    batch = computed(rows, {"out": OPERATIONS[name]})["out"].to_list()
    assert batch == [function(row) for row in rows.iter_rows(named=True)]


def test_a_row_alone_equals_the_row_in_a_batch():
    batch = computed(ROWS, OPERATIONS)
    for index in range(0, ROWS.height, 23):
        assert computed(ROWS[index], OPERATIONS).row(0) == batch.row(index)


def test_work_on_distinct_values_equals_work_on_rows():
    large = pl.concat([ROWS] * (LARGE // ROWS.height + 1))
    assert computed(large, OPERATIONS).tail(ROWS.height).equals(computed(ROWS, OPERATIONS))


def test_small_integers_do_not_wrap():
    frame = pl.DataFrame(
        {"a": [1_500_000_000], "b": [3], "c": [5]}, {"a": pl.Int32, "b": pl.UInt32, "c": pl.UInt32}
    )
    a, b, c = map(col, Schema.of(frame))
    assert computed(frame, {"a": a + a, "b": b - c}).row(0)[:2] == (3e9, -2)


def test_undefined_results_are_missing():
    frame = pl.DataFrame({"x": [0.0, -1.0]})
    (x,) = map(col, Schema.of(frame))
    result = computed(frame, {"log": x.math("log"), "over": x / (x * 0), "root": (x - 1) ** 0.5})
    assert result.drop("x").rows() == [(None, None, None)] * 2


def test_arithmetic_on_text_names_the_column():
    (name,) = map(col, Schema.of(pl.DataFrame({"name": ["a"]})))
    with pytest.raises(TabwrightError, match="'name' is text, but a number is needed"):
        name + 1


def test_a_filled_column_is_the_same_before_and_after_it_is_stored():
    frame = pl.DataFrame({"^x$": [1, None, 4] * 50_000})
    (x,) = map(col, Schema.of(frame))
    context = Context("test", Schema.of(frame))
    filled = LocalTable.of(frame).run(Compute({"^x$": x.fill(7)}), context)
    assert filled.answer([stats.count(x), stats.mean(x), stats.counts(x)]) == [
        150_000,
        4.0,
        {1.0: 50_000, 4.0: 50_000, 7.0: 50_000},
    ]
    later = filled.run(Compute({"double": x * 2, "root": x.math("sqrt")}), context).frame
    assert later.rows()[-2:] == [(7.0, 14.0, 7**0.5), (4.0, 8.0, 2.0)]


@pytest.mark.parametrize("exponent", [-1.0, 0.5, 2.0, 0.3141])
def test_powers_have_the_same_bits_at_any_place_in_a_batch(exponent):
    frame = pl.DataFrame({"x": np.random.default_rng(0).lognormal(0, 3, 125_001)})
    (x,) = map(col, Schema.of(frame))
    alone = python_expr.as_output(x**exponent * 1.0)
    batch = computed(frame, {"numpy": x**exponent * 1.0, "polars": x**exponent})
    assert batch["numpy"].equals(batch["polars"], check_names=False)
    assert batch["numpy"].tail(3000).to_list() == [alone(row) for row in frame.tail(3000).to_dicts()]
    np.testing.assert_allclose(
        batch["numpy"], [math.pow(value, exponent) for value in frame["x"]], rtol=1e-15
    )
