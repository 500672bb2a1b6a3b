"""Long tables get their intervals from sums and slopes. These agree with resampling the rows."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as peer

from tabwright.evaluation import confidence_intervals, metrics
from tabwright.evaluation.areas import Ranking
from tabwright.evaluation.metrics import METRICS
from tabwright.evaluation.weightings import Weightings
from tests.evaluation.test_metrics import calibrated

NAMES = ("roc_auc", "pr_auc", "f1", "balanced_accuracy", "mcc", "log_loss", "brier")


@pytest.mark.parametrize("classes", [2, 30])
def test_a_weighting_scores_as_rows_with_those_weights_do(classes):
    random = np.random.default_rng(0)
    outcomes = calibrated(classes, 600, random)
    weights = Weightings(
        random.uniform(1, 2, 600), np.arange(600) // 2, random.integers(1, 4, (3, 300)) * 1.0
    )
    for name in NAMES:
        expected = [METRICS[name](replace(outcomes, weight=weight)) for weight in weights]
        assert METRICS[name].under(outcomes, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("curve", "area"), [("roc", peer.roc_auc_score), ("precision", peer.average_precision_score)]
)
def test_slopes_are_the_changes_in_scikit_learns_area(curve, area):
    random = np.random.default_rng(0)
    scores, truth, weight = random.integers(9, size=30) / 9, random.random(30) < 0.3, random.uniform(1, 2, 30)
    before = area(truth, scores, sample_weight=weight)
    changes = [area(truth, scores, sample_weight=weight + step) - before for step in np.eye(30) * 1e-6]
    slopes = Ranking(scores, truth, Weightings(weight)).slopes(curve)
    assert slopes == pytest.approx(np.array(changes) / 1e-6, abs=1e-6)


@pytest.mark.parametrize("classes", [2, 5])
def test_intervals_are_as_wide_either_way(classes, monkeypatch):
    outcomes, chosen = calibrated(classes, 1500, np.random.default_rng(1)), [METRICS[name] for name in NAMES]
    resampled = confidence_intervals.estimates(chosen, outcomes)
    for module in (metrics, confidence_intervals):
        monkeypatch.setattr(module, "MANY_ROWS", 500)
    for name, found in confidence_intervals.estimates(chosen, outcomes).items():
        assert found.value == pytest.approx(resampled[name].value)
        assert found.high - found.low == pytest.approx(resampled[name].high - resampled[name].low, rel=0.2)
