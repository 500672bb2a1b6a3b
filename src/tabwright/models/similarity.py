"""Kernels, and predicting by similarity to stored rows."""

from functools import cached_property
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
        _kernel(squared_distances(a[start : start + size], b), shape, result[start : start + size])
    return result


def _kernel(squares: NDArray[Any], shape: Shape, out: NDArray[Any]) -> NDArray[Any]:
    """From squared distances, which it overwrites."""
    distances = squares
    if shape != "gaussian":
        distances += ROUNDING
        np.sqrt(distances, out=distances)
    np.exp(np.negative(distances, out=out), out=out)
    if shape == "smooth":
        distances += 1
        out *= distances
    return out


class SimilarityMachine(Predictor, eq=False):
    projection: Floats
    """A weight for each column, or a matrix whose columns are directions."""
    centres: NDArray[Any]
    coefficients: Floats
    intercept: Floats
    shape: Shape
    classifies: bool

    rows_at_once = 256

    @cached_property
    def _centres(self) -> Floats:
        """As columns, whose product with a point, its squared length and 1 gives squared distances."""
        centres = self.centres.astype(np.float64).T
        return np.vstack([-2 * centres, np.ones(centres.shape[1]), (centres * centres).sum(axis=0)])

    def predict(self, x: Floats) -> Floats:
        points, size = project(x, self.projection), max(50_000 // len(self.centres), 16)
        scores = np.empty((len(x), self.coefficients.shape[1]))
        for start in range(0, len(x), size):
            block = points[start : start + size]
            ends = (block * block).sum(axis=1, keepdims=True), np.ones((len(block), 1))
            squares = np.concatenate([block, *ends], axis=1) @ self._centres
            near = _kernel(np.maximum(squares, 0, out=squares), self.shape, np.empty_like(squares))
            scores[start : start + size] = near @ self.coefficients
        return softmax(scores + self.intercept) if self.classifies else scores + self.intercept


def project(x: NDArray[Any], projection: NDArray[Any]) -> NDArray[Any]:
    return x * projection if projection.ndim == 1 else x @ projection
