"""Kernels, and predicting by similarity to stored rows."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.models.learner import Predictor
from tabwright.models.link import softmax

Shape = Literal["rough", "smooth", "gaussian"]
"""The Matern kernels 1/2 and 3/2, and their limit."""
ROUNDING = 1e-4
"""Added to squared distances, so that the root does not magnify rounding errors near zero."""


def squared_distances(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    squares = (-2 * a) @ b.T
    squares += (a * a).sum(axis=1)[:, None]
    squares += (b * b).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def similarity(a: NDArray[Any], b: NDArray[Any], shape: Shape) -> NDArray[Any]:
    result = np.empty((len(a), len(b)), a.dtype)
    size = max(100_000 // max(len(b), 1), 16)  # Blocks that stay in the cache.
    for start in range(0, len(a), size):
        distances, out = squared_distances(a[start : start + size], b), result[start : start + size]
        if shape != "gaussian":
            distances += ROUNDING
            np.sqrt(distances, out=distances)
        np.exp(np.negative(distances, out=out), out=out)
        if shape == "smooth":
            distances += 1
            out *= distances
    return result


class SimilarityMachine(Predictor, eq=False):
    projection: Floats
    """A weight for each column, or a matrix whose columns are directions."""
    centres: NDArray[Any]
    coefficients: Floats
    intercept: Floats
    shape: Shape
    classifies: bool

    def predict(self, x: Floats) -> Floats:
        points, centres = project(x, self.projection), self.centres.astype(np.float64)
        blocks = [points[start : start + 256] for start in range(0, len(x), 256)]
        scores = np.concatenate(
            [similarity(block, centres, self.shape) @ self.coefficients for block in blocks]
        )
        return softmax(scores + self.intercept) if self.classifies else scores + self.intercept


def project(x: NDArray[Any], projection: NDArray[Any]) -> NDArray[Any]:
    return x * projection if projection.ndim == 1 else x @ projection
