import numpy as np
import pytest

from tabwright.automl.ensemble_weights import fit_blend
from tabwright.models.link import softmax
from tests.outcomes import outcomes_of

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.normal(0, 10, 4000)
ROWS = outcomes_of(TRUTH, TRUTH)
GUESSES = [(TRUTH + RANDOM.normal(0, noise, len(TRUTH)))[:, None] for noise in (1, 2, 30)]


def test_independent_errors_are_weighted_by_their_precision():
    members, blend = fit_blend(GUESSES, ROWS)
    assert members == [0, 1]
    assert blend.weights == pytest.approx([0.8, 0.2], abs=0.04)


def test_members_that_make_no_difference_are_dropped():
    twins = [GUESSES[0] + RANDOM.normal(0, 0.01, (len(TRUTH), 1)) for _ in range(5)]
    assert len(fit_blend(twins, ROWS)[0]) <= 2  # It takes two to be rescaled by the stack.
    assert 5 in fit_blend([*twins, GUESSES[1]], ROWS)[0]


def test_an_anchor_keeps_its_share():
    members, blend = fit_blend(GUESSES, ROWS, anchors=[2])
    assert members == [0, 1, 2]
    assert blend.weights[2] == pytest.approx(0.25, abs=0.01)


def test_overconfident_probabilities_are_calibrated():
    log_odds = RANDOM.normal(size=(4000, 1))
    true, sure = softmax(log_odds), softmax(3 * log_odds)
    rows = outcomes_of((RANDOM.random(4000) < true[:, 1]) * 1, true)
    assert np.abs(fit_blend([sure], rows)[1].combine([sure]) - true).mean() < 0.02
