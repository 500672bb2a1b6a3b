"""What bounds the time on wide tables leaves the columns that matter."""

import numpy as np
import polars as pl

import tabwright as tw
from tabwright import models
from tabwright.automl import screening
from tests.simulated import QUICK


def noise(rows, columns):
    return pl.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)))


def test_importance_finds_a_few_columns_among_many():
    x = noise(700, 200)
    table = x.with_columns(
        y=4 * x["column_199"] + 2 * x["column_7"].abs() + x["column_120"] + x["column_0"] / 9
    )
    run = tw.train(table.drop("column_0"), "y", model=models.Boosting(rounds=150, leaves=4), candidates=1)
    found = [each.column for each in run.summary.diagnosis.importance]
    assert len(found) == 80
    assert set(found[:3]) == {"column_199", "column_7", "column_120"}


def test_a_very_wide_table_is_narrowed_but_for_what_is_kept(monkeypatch):
    monkeypatch.setattr(screening, "_VERY_WIDE", 20)
    monkeypatch.setattr(screening, "_NARROWED", 3)
    x = noise(600, 40)
    table = x.with_columns(y=x["column_30"] - x["column_9"] + x["column_0"] / 2).drop("column_0")
    run = tw.train(table, "y", keep=["column_1"], **QUICK)
    assert len(run.summary.features) == 4
    assert {"column_30", "column_9", "column_1"} < set(run.summary.features)
    used = table.select(run.summary.features)
    assert run.predict(used)["prediction"].equals(run.predict(table)["prediction"])
    assert tw.prepare(table, "y").train.width == table.width
