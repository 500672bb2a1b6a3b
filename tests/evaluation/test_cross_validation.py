"""The one loop over folds, and what a candidate gets to see in it."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.automl import portfolio
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import CrossValidation, Status
from tabwright.evaluation.splits import KFold
from tabwright.models import Baseline, Learner, Linear
from tabwright.models.learner import Predictor
from tabwright.options import TrainOptions
from tabwright.preparation.problem import read_problem


class Lines(Predictor, eq=False):
    slope: float
    levels: dict[str, float]

    def predict_at(self, x, index):
        levels = [self.levels.get(name, 0.0) for name in index.series]
        return (self.slope * index.times + levels)[:, None]


class LinePerSeries(Learner):
    """One trend in time, at each series' own level. It reads nothing of the matrix."""

    name = "lines"
    uses_index = True

    def learn(self, rows, fit_options):
        names, position = np.unique(rows.index.series, return_inverse=True)
        slope, *levels = np.linalg.lstsq(np.c_[rows.index.times, np.eye(len(names))[position]], rows.y)[0]
        return Lines(float(slope), dict(zip(names.tolist(), map(float, levels), strict=True))), {}


class Broken(Learner):
    name = "broken"

    def learn(self, rows, fit_options):
        raise ValueError("no good")


class Naive(Baseline):
    name = "naive"


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    shop, day = np.tile(np.arange(10), 70), np.repeat(np.arange(70), 10)
    return pl.DataFrame(
        {
            "shop": [f"shop {each}" for each in shop],
            "day": day,
            "noise": random.normal(size=700),
            "sales": 100 + 2 * day + 10 * (shop % 3) + random.normal(0, 0.1, 700),
        }
    ).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture
def cv(sales):
    options = TrainOptions(target="sales", drop=["shop"])
    return CrossValidation.of(read_problem(sales, options).data, KFold(folds=3), options)


@pytest.mark.parametrize("steps", [[], [tw.steps.FilterRows("noise > 0")]], ids=["all rows", "filtered"])
def test_a_learner_sees_time_and_series_in_fitting_and_at_prediction(sales, steps, tmp_path):
    recipe = tw.Recipe([tw.steps.Scale(["noise"]), *steps])
    run = tw.train(
        sales, "sales", time="day", group="shop", model=LinePerSeries(), candidates=1, recipe=recipe
    )
    assert {"day", "shop"} <= set(run.model.inputs)
    run.save(tmp_path / "model.tabwright")
    new = pl.DataFrame({"shop": ["shop 0", "shop 2", "shop 2"], "day": [100, 100, 120], "noise": 0.5})
    first, other_shop, later = tw.load(tmp_path / "model.tabwright").predict(new)["prediction"]
    # The calibration, which is fitted on unseen shops, may stretch both a little.
    assert (other_shop - first, later - other_shop) == pytest.approx((20, 40), rel=0.15)


def test_other_learners_need_neither_column(sales):
    run = tw.train(sales, "sales", group="shop", model=Linear(), candidates=1)
    assert "shop" not in run.model.inputs


def test_a_baseline_is_a_role_and_not_a_name(sales, monkeypatch):
    monkeypatch.setattr(portfolio, "BASELINES", (Naive,))
    summary = tw.train(sales, "sales", candidates=1, independent=True).summary
    assert [row.name for row in summary.leaderboard] == ["linear", "naive"]
    assert [each.other for each in summary.comparisons] == ["the baseline"]


def test_an_error_fails_only_its_own_trial(cv):
    candidates = Candidate("", [], Broken()), Candidate("", [], Linear())
    broken, linear = cv.run(*candidates, keep_going=True)
    assert (broken.status, str(broken.error)) == (Status.FAILED, "no good")
    assert linear.status is Status.SCORED
    assert np.corrcoef(linear.predicted[:, 0], cv.data.y[cv.rows])[0, 1] > 0.9
    with pytest.raises(ValueError, match="no good"):
        cv.run(*candidates)


def test_models_are_freed_unless_they_are_kept(cv):
    (freed,), (kept,) = (each.run(Candidate("", [], Linear())) for each in (cv, cv.keeping()))
    assert (len(freed.models), len(kept.models)) == (0, 3)
    np.testing.assert_array_equal(freed.predicted, kept.predicted)
