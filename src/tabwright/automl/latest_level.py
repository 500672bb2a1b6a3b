"""Starting a model that was chosen by time from the level of its latest rows (an intercept correction).

Learners that carry on well into the future are stiff, so where the level wanders they end above or below it.
"""

from dataclasses import replace

import numpy as np

from tabwright.core.stats import Floats
from tabwright.evaluation.dataset import Dataset
from tabwright.prediction.ensemble import Ensemble

_MOST_ROWS, _LEAST_ROWS = 5000, 100
_WINDOWS = (0.005, 0.02, 0.08)
_AHEAD = 0.1
"""Both are shares of the rows."""


def at_latest_level(ensemble: Ensemble, rows: Dataset, times: Floats) -> Ensemble:
    """`rows` are those that it learned from. It moves only as far as such moves would have helped there."""
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    if len(order) < _LEAST_ROWS or rows.classes > 2 or rows.target.objective.kind != "squared":
        return ensemble
    order = order[:: -(len(order) // _MOST_ROWS + 1)][::-1]
    predicted = ensemble.predict(rows.frame[order], 1)[:, -1]
    # With classes, the move is one Newton step in the log-odds.
    curvature = predicted * (1 - predicted) if rows.classes else np.ones(len(order))
    move = _move(rows.y[order] - predicted, curvature, times[order])
    blend = ensemble.blend
    if rows.classes:
        moved = np.array([0, np.clip(move, -3, 3)])
        blend = replace(blend, average_bias=blend.average_bias + moved, stack_bias=blend.stack_bias + moved)
    else:
        blend = replace(blend, stack_bias=blend.stack_bias + 2 * move)
    return replace(ensemble, blend=blend)


def _move(errors: Floats, curvature: Floats, times: Floats) -> float:
    """The level of the latest errors, shrunk by how well such levels foretold the errors after them."""
    count, ahead = len(errors), int(_AHEAD * len(errors))
    error_sums, curvature_sums = (np.append(0, each.cumsum()) for each in (errors, curvature))

    def level(start: np.ndarray, end: np.ndarray) -> Floats:
        return (error_sums[end] - error_sums[start]) / (curvature_sums[end] - curvature_sums[start] + 1)

    # Rows of one time stay together.
    origins = np.searchsorted(times, times[np.linspace(ahead, count - ahead, 60).astype(int)])
    origins = np.append(np.unique(origins[origins > 0]), count)
    after = level(origins[:-1], origins[:-1] + ahead)
    best_gain, best_move = 0.01 * (errors @ errors) / (curvature @ curvature), 0.0
    for window in _WINDOWS if len(after) >= 5 else ():
        starts = np.searchsorted(times, times[np.maximum(origins - max(int(window * count), 3), 0)])
        *earlier, latest = level(starts, origins)
        before = np.array(earlier)
        share = np.clip(before @ after / max(before @ before, 1e-300), 0, 1)
        if (gain := np.mean(after**2 - (after - share * before) ** 2)) > best_gain:
            best_gain, best_move = gain, float(share * latest)
    return best_move
