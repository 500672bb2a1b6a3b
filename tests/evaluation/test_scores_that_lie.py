"""Mistakes that inflate a score elsewhere. Here the default agrees with fresh rows, or refuses."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import models, steps
from tests.simulated import QUICK, churn, coin, drifting, patients

MEMORISING = {"model": models.ExtraTrees(trees=20, min_leaf=1), "candidates": 1}


def assert_honest(run, fresh):
    reported, actual = run.summary.test["roc_auc"], run.evaluate(fresh).test["roc_auc"].value
    assert reported.low <= actual <= reported.high
    assert reported.high - reported.low < 0.25


def kinds(run):
    return {finding.kind: finding for finding in run.summary.findings}


@pytest.mark.parametrize("rebalance", [steps.Oversample(), steps.Smote()], ids=repr)
def test_oversampling(rebalance):
    table, fresh = churn(1500, shift=-1.5), churn(4000, seed=1, shift=-1.5)
    run = tw.train(table, "churned", recipe=tw.Recipe([steps.Impute(), rebalance]), **MEMORISING)
    assert_honest(run, fresh)
    assert run.predict(fresh)["probability_yes"].mean() == pytest.approx(
        (fresh["churned"] == "yes").mean(), abs=0.03
    )


def test_resampling_does_not_raise_probabilities_even_without_calibration():
    table = churn(1500, shift=-1.5)
    result = tw.assess(
        table, "churned", recipe=tw.Recipe([steps.Impute(), steps.Smote()]), model=models.Linear(strength=1)
    )
    assert result.outcomes.predicted[:, 1].mean() == pytest.approx(
        (table["churned"] == "yes").mean(), abs=0.02
    )


@pytest.mark.slow
def test_choosing_among_noise_columns():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(150, 2000))).with_columns(y=coin(random, np.zeros(150)))
    recipe = tw.Recipe([steps.SelectByScore(method="f_test", k=20)])
    score = tw.assess(
        table, "y", recipe=recipe, model=models.Linear(strength=1), split=tw.splits.KFold(folds=3)
    ).scores["roc_auc"]
    assert score.low < 0.5 < score.high < 0.7


def test_every_row_twice():
    table = churn(900)
    twice = pl.concat([table, table.with_columns(customer_id="again " + pl.col("customer_id"))])
    assert_honest(tw.train(twice, "churned", **MEMORISING), churn(4000, seed=1))


def test_target_encoding_of_random_levels():
    def table(seed):
        random = np.random.default_rng(seed)
        return pl.DataFrame(
            {"level": [f"L{i}" for i in random.integers(1000, size=3000)], "y": coin(random, np.zeros(3000))}
        )

    run = tw.train(table(0), "y", recipe=tw.Recipe([steps.TargetEncode(smoothing=1)]), **QUICK)
    assert_honest(run, table(1))
    assert "no_gain" in kinds(run)


def test_imputing_by_the_targets_class():
    with pytest.raises(tw.TabwrightError, match=r"Impute: .*target 'churned'"):
        tw.train(churn(), "churned", recipe=tw.Recipe([steps.Impute(["age"], by=["churned"])]), **QUICK)


def test_rebalancing_before_scaling():
    with pytest.raises(tw.TabwrightError, match="Put Scale before Smote"):
        tw.Recipe([steps.Smote(), steps.Scale()])


@pytest.mark.parametrize("named", [{"time": "day"}, {}], ids=["named", "noticed"])
def test_time_in_unsorted_rows(named):
    run = tw.train(drifting(4000), "late", **named, **MEMORISING)
    assert_honest(run, drifting(6000, seed=1, start=300, days=60))
    assert named or "--time 'day'" in kinds(run)["time_split"].message


def test_independent_rows_keep_the_shuffled_score():
    assert_honest(tw.train(drifting(), "late", independent=True, **MEMORISING), drifting(4000, seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("named", [{"group": "patient"}, {}], ids=["named", "noticed"])
def test_repeated_entities(named):
    run = tw.train(patients(300, 6), "ill", **named, **MEMORISING)
    assert_honest(run, patients(1500, 2, seed=1))
    assert named or "--group 'patient'" in kinds(run)["group_split"].message


def test_a_column_known_only_after_the_event():
    table = churn(1500)
    table = table.with_columns(
        calls=(table["churned"] == "yes") * 2.5 + np.random.default_rng(0).normal(size=1500)
    )
    run = tw.train(table, "churned", **QUICK)
    scores = {each.kind: each.scores["roc_auc"].value for each in run.summary.other_scores}
    honest = (
        tw.train(table, "churned", drop=["calls"], **QUICK)
        .evaluate(churn(4000, seed=1))
        .test["roc_auc"]
        .value
    )
    assert kinds(run)["dominant_column"].columns == ("calls",)
    assert scores["with_column"] > 0.95
    assert scores["without_column"] == pytest.approx(honest, abs=0.05)


@pytest.mark.parametrize("positive", [None, "churn", "stay"])
def test_either_positive_class_gives_the_right_auc(positive):
    table = churn(shift=-1).with_columns(pl.col("churned").replace({"yes": "churn", "no": "stay"}))
    summary = tw.train(table, "churned", positive=positive, **QUICK).summary
    assert summary.positive == (positive or "churn")
    assert summary.test["roc_auc"].value > 0.7
