"""Leaks by arithmetic and by bands, and the honest columns that resemble them."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.evaluation.leaks import find_leaks
from tabwright.options import DataOptions
from tabwright.preparation.problem import read_problem
from tests.simulated import QUICK

ROWS = 600
RANDOM = np.random.default_rng(3)
AREA, OTHER = RANDOM.integers(30, 200, ROWS), RANDOM.uniform(5, 90, ROWS).round(1)
PRICE = (AREA * RANDOM.lognormal(8, 0.4, ROWS)).round()
LAST_YEAR = (PRICE * RANDOM.lognormal(0, 0.8, ROWS)).round()
HOMES = pl.DataFrame({"area": AREA, "other": OTHER, "before": LAST_YEAR, "y": PRICE})
FORMULAS = {
    "ratio": (PRICE / AREA).round(2),
    "unrounded ratio": PRICE / AREA,
    "inverse": (1000 * AREA / PRICE).round(5),
    "product": (PRICE * OTHER).round(2),
    "over a square": (PRICE / OTHER**2).round(3),
    "over two": (PRICE / AREA / OTHER).round(3),
    "per cent change": (100 * (PRICE / LAST_YEAR - 1)).round(1),
    "change": (PRICE / LAST_YEAR - 1).round(3),
    "share": (PRICE / (PRICE + LAST_YEAR)).round(4),
    "difference": PRICE - LAST_YEAR,
    "total": PRICE + LAST_YEAR,
    "mean": (PRICE + LAST_YEAR) / 2,
}


def leaks(table, **options):
    problem = read_problem(table, DataOptions(target="y", **options))
    return {name: f.message for f in find_leaks(problem.data, problem.assembled.kept) for name in f.columns}


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("formula", FORMULAS)
def test_only_the_computed_column_is_left_out(formula, place):
    assert list(leaks(HOMES.clone().insert_column(place, pl.Series("z", FORMULAS[formula])))) == ["z"]


@pytest.mark.parametrize("formula", ["ratio", "per cent change", "difference"])
def test_missing_values_wrong_rows_and_many_columns_hide_no_formula(formula):
    random = np.random.default_rng(0)
    z = FORMULAS[formula] * np.where(random.random(ROWS) < 0.03, 7, 1)
    z = pl.Series("z", np.where(random.random(ROWS) < 0.2, np.nan, z))
    assert list(leaks(HOMES.hstack(pl.DataFrame(random.gamma(3, 9, (ROWS, 40)).round(2))).hstack([z]))) == [
        "z"
    ]


def test_the_formula_is_the_evidence():
    assert "y = area * z, in 100% of rows" in leaks(HOMES.with_columns(z=FORMULAS["ratio"]))["z"]
    assert "y = before * (1 + z / 100)," in leaks(HOMES.with_columns(z=FORMULAS["per cent change"]))["z"]


def test_a_logged_target_is_still_found_and_keep_puts_the_column_back():
    table = HOMES.with_columns(z=FORMULAS["ratio"], y=np.log(PRICE))
    assert list(leaks(table)) == ["z"]
    assert leaks(table, keep=["z"]) == {}


def test_every_part_of_a_total_is_left_out():
    part = (PRICE * RANDOM.uniform(0.1, 0.9, ROWS)).round()
    assert set(leaks(HOMES.with_columns(a=part, b=PRICE - part))) == {"a", "b"}


@pytest.mark.parametrize("formula", ["ratio", "per cent change"])
def test_the_score_is_the_one_without_the_leak(formula):
    with pytest.warns(tw.TabwrightWarning, match="'z' is tied to the target"):
        summary = tw.train(HOMES.with_columns(z=FORMULAS[formula]), "y", **QUICK).summary
    assert summary.test == tw.train(HOMES, "y", **QUICK).summary.test


@pytest.mark.parametrize("discounted", [1.0, 0.3])
def test_a_list_price_stays(discounted):
    cut = RANDOM.uniform(0, 0.1, ROWS) * (RANDOM.random(ROWS) < discounted)
    assert leaks(HOMES.with_columns(listed=(PRICE / (1 - cut)).round())) == {}


@pytest.mark.parametrize("digits", [0, 1, 4])
def test_the_bands_of_a_rating_are_left_out(digits):
    exact = np.clip(RANDOM.normal(3.3, 0.8, ROWS), 1, 5)
    band = np.digitize(exact if digits else exact.round(), [2.45, 3.45, 4.15])
    table = HOMES.with_columns(y=exact.round(digits), z=np.array(["Poor", "Fair", "Good", "Excellent"])[band])
    assert list(leaks(table)) == ["z"]


def test_kinds_that_lie_far_apart_and_a_steady_trend_are_no_bands():
    kind = RANDOM.integers(3, size=ROWS)
    assert leaks(HOMES.with_columns(z=np.array(list("abc"))[kind], y=RANDOM.normal(10 * kind))) == {}
    trend = HOMES.with_columns(year=2000 + np.arange(ROWS) // 30, y=np.arange(ROWS) + RANDOM.random(ROWS))
    assert leaks(trend) == {}


def test_goals_for_and_against_give_the_result():
    home, away = RANDOM.poisson(1.5, (2, ROWS))
    table = HOMES.with_columns(
        home=home, away=away, y=np.array(["draw", "win", "loss"])[np.sign(home - away)]
    )
    assert list(leaks(table)) == ["away"]
