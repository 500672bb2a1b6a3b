import numpy as np

from tabwright.evaluation.outcomes import Outcomes
from tabwright.prediction.decision import Decision


def outcomes_of(truth, predicted, decision=None):
    """For independent rows of equal weight."""
    rows = len(truth)
    predicted = np.reshape(predicted, (rows, -1))
    return Outcomes(np.asarray(truth), predicted, np.ones(rows), np.arange(rows), decision or Decision())
