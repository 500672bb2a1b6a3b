"""Predicting from the nearest training rows."""

from typing import ClassVar, Literal

import numpy as np

from tabwright.core.options import Count
from tabwright.core.stats import Floats
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.samples import FitOptions, Samples

Distance = Literal["euclidean", "manhattan", "hamming", "cosine"]


class NearestRows(Predictor, eq=False):
    x: Floats
    outcomes: Floats
    weight: Floats
    k: int
    distance: Distance
    by_distance: bool

    def predict(self, x: Floats) -> Floats:
        size = max(4_000_000 // len(self.x), 1)
        return np.concatenate([self._block(x[start : start + size]) for start in range(0, len(x), size)])

    def _block(self, x: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        metric = "cityblock" if self.distance == "manhattan" else self.distance
        # A row of zeros has no angle.
        distances = np.nan_to_num(cdist(x, self.x, metric), nan=1.0, copy=False)
        nearest = np.argpartition(distances, self.k - 1, axis=1)[:, : self.k]
        votes = self.weight[nearest]
        if self.by_distance:
            votes = votes / np.maximum(np.take_along_axis(distances, nearest, axis=1), 1e-12)
        return (self.outcomes[nearest] * votes[..., None]).sum(axis=1) / votes.sum(axis=1, keepdims=True)


class Neighbours(Learner):
    """k-nearest neighbours. The saved model holds the prepared training rows."""

    k: Count = 15
    """How many neighbours vote."""
    distance: Distance = "euclidean"
    """How the distance between two rows is measured."""
    by_distance: bool = False
    """Give nearer rows a greater vote."""

    name = "knn"
    simplicity = 3
    counts_votes = holds_rows = True
    flexibility = ("k", (60, 20, 5, 1))
    search_space: ClassVar[SearchSpace] = {
        "k": (3, 7, 15, 30, 60),
        "distance": ("euclidean", "manhattan"),
        "by_distance": (False, True),
    }

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        k = min(self.k, len(rows.y))
        return NearestRows(rows.x, rows.outcomes, rows.weight, k, self.distance, self.by_distance), {}
