from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as peer

from tabwright import TabwrightError
from tabwright.evaluation.confidence_intervals import compare, estimates
from tabwright.evaluation.curves import curves_of
from tabwright.evaluation.metrics import METRICS, confusion, metric_named
from tabwright.evaluation.thresholds import positive_class, tune
from tabwright.prediction.decision import Decision
from tests.outcomes import outcomes_of

RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.uniform(0.5, 2, 400)


def calibrated(classes, rows=400, random=RANDOM):
    # Whole counts make ties, which ranking metrics have to handle.
    counts = random.multinomial(30, random.dirichlet(np.ones(classes), rows)) + 1
    chances = counts / counts.sum(axis=1, keepdims=True)
    truth = (random.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return outcomes_of(truth, chances, Decision(positive=1 if classes == 2 else None))


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_metrics_agree_with_scikit_learn(classes):
    outcomes = replace(calibrated(classes), weight=WEIGHT)
    y, decided, w = outcomes.truth, outcomes.decided, {"sample_weight": WEIGHT}
    scores = outcomes.predicted[:, 1] if classes == 2 else outcomes.predicted
    mean = {"average": "binary" if classes == 2 else "macro", **w}
    expected = {
        "log_loss": peer.log_loss(y, scores, **w),
        "brier": peer.brier_score_loss(y, scores, **w),
        "roc_auc": peer.roc_auc_score(y, scores, multi_class="ovr", **w),
        "pr_auc": peer.average_precision_score(y, scores, **w),
        "accuracy": peer.accuracy_score(y, decided, **w),
        "balanced_accuracy": peer.balanced_accuracy_score(y, decided, **w),
        "precision": peer.precision_score(y, decided, **mean),
        "recall": peer.recall_score(y, decided, **mean),
        "f1": peer.f1_score(y, decided, **mean),
        "f0.5": peer.fbeta_score(y, decided, beta=0.5, **mean),
    }
    assert {name: metric_named(name, classes)(outcomes) for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(confusion(outcomes), peer.confusion_matrix(y, decided, **w))


def test_regression_metrics_agree_with_scikit_learn():
    y = 1.7e9 + RANDOM.normal(size=400)
    outcomes = replace(outcomes_of(y, y + RANDOM.normal(0, 0.5, 400)), weight=WEIGHT)
    peers = {
        "rmse": peer.root_mean_squared_error,
        "mse": peer.mean_squared_error,
        "mae": peer.mean_absolute_error,
        "r2": peer.r2_score,
    }
    for name, function in peers.items():
        assert METRICS[name](outcomes) == pytest.approx(function(y, outcomes.predicted, sample_weight=WEIGHT))


@pytest.mark.parametrize(
    ("hits", "alarms", "misses", "expected"),
    [(45, 20, 5, (0.692, 0.9, 0.783)), (40, 10, 10, (0.8, 0.8, 0.8)), (50, 50, 0, (0.5, 1, 0.667))],
)
def test_worked_precision_recall_and_f1(hits, alarms, misses, expected):
    truth, called = np.repeat([[1, 1], [0, 1], [1, 0], [0, 0]], [hits, alarms, misses, 30], axis=0).T
    outcomes = outcomes_of(truth, np.eye(2)[called], Decision(positive=1))
    assert [METRICS[name](outcomes) for name in ("precision", "recall", "f1")] == pytest.approx(
        expected, abs=5e-4
    )


def test_operating_points_count_both_errors():
    outcomes = calibrated(2)
    for point in curves_of(outcomes).operating_points[::9]:
        cells = peer.confusion_matrix(outcomes.truth, outcomes.predicted[:, 1] >= point.threshold).ravel()
        assert (
            point.true_negatives,
            point.false_positives,
            point.false_negatives,
            point.true_positives,
        ) == tuple(cells)


def test_an_interval_of_a_mean_agrees_with_students():
    errors = RANDOM.normal(10, 1, 400)
    found = estimates([METRICS["mae"]], outcomes_of(np.zeros(400), errors))["mae"]
    assert (found.low, found.high) == pytest.approx(
        stats.t.interval(0.95, 399, errors.mean(), stats.sem(errors)), abs=0.012
    )


def test_copies_do_not_narrow_an_interval():
    once = calibrated(2)
    thrice = once.take(np.tile(np.arange(400), 3))
    first, second = (estimates([METRICS["log_loss"]], each)["log_loss"] for each in (once, thrice))
    assert second.high - second.low == pytest.approx(first.high - first.low, rel=0.1)


def test_a_perfect_score_on_few_rows_is_still_uncertain():
    truth = np.arange(20) % 2
    found = estimates([METRICS["accuracy"]], outcomes_of(truth, np.eye(2)[truth], Decision(1)))["accuracy"]
    assert found.low == pytest.approx(stats.binomtest(20, 20).proportion_ci(method="wilson").low, abs=1e-3)


def test_a_paired_comparison_sees_a_small_steady_gain_and_no_false_one():
    y, errors = np.zeros(400), RANDOM.normal(size=400)
    ours = outcomes_of(y, errors)
    assert compare(METRICS["rmse"], ours, outcomes_of(y, errors * 1.01), "").verdict == "better"
    assert compare(METRICS["rmse"], ours, outcomes_of(y, errors[::-1]), "").verdict == "cannot be told apart"


def test_the_threshold_for_costs_is_near_the_theoretical_one():
    outcomes = replace(calibrated(2, 6000), decision=Decision(1, costs=(1.0, 4.0)))
    assert tune(METRICS["cost"], outcomes).threshold == pytest.approx(1 / (1 + 4), abs=0.04)


def test_prediction_intervals_cover_nine_in_ten_at_every_size():
    def rows():
        level = RANDOM.uniform(10, 100, 40_000)
        return outcomes_of(level * RANDOM.lognormal(0, 0.3, len(level)), level)

    intervals, new = rows().prediction_intervals(), rows()
    for part in (new.predicted[:, 0] < 40, new.predicted[:, 0] > 70):
        assert new.take(part).coverage(intervals) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("labels", "counts", "named", "expected"),
    [
        (["churn", "stay"], [3, 9], None, 0),
        (["No", "Yes"], [3, 9], None, 1),
        (["0", "1"], [1, 9], None, 1),
        (["a", "b"], [3, 9], "B", 1),
    ],
)
def test_the_positive_class(labels, counts, named, expected):
    assert positive_class(labels, counts, named) == expected


def test_a_wrong_metric_is_explained():
    with pytest.raises(TabwrightError, match="Did you mean 'accuracy'"):
        metric_named("acuracy", 2)
    with pytest.raises(TabwrightError, match="rmse is for regression"):
        metric_named("rmse", 2)
