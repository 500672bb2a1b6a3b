"""Kernel ridge regression that learns which columns matter: the mean of a Gaussian process."""

import hashlib
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.options import Count, Positive
from tabwright.core.stats import Floats
from tabwright.models.adam import Adam
from tabwright.models.learner import Predictor, SearchSpace, Tuned
from tabwright.models.linear import SplineLearner
from tabwright.models.link import both_classes, fit_link
from tabwright.models.samples import FitOptions, OutOfTime, Samples
from tabwright.models.similarity import (
    ROUNDING,
    Shape,
    SimilarityMachine,
    project,
    similarity,
    squared_distances,
)

_BATCH = 320
_BLOCK = 4096
_MOST_NEIGHBOURS = 6000
_LEAST_NOISE = 3e-4


class Kernel(SplineLearner):
    """Kernel ridge regression with a learned distance. It predicts by similarity to saved centres."""

    shape: Shape = "smooth"
    """The kernel: Matern 1/2 (`rough`), Matern 3/2 (`smooth`) or `gaussian`."""
    rotates: bool = False
    """Learn combinations of columns, and not only a weight for each."""
    steps: Count = 50
    """Gradient steps spent on learning the distance."""
    centres: Annotated[int, Field(ge=2)] = 2500
    """With more training rows than this, the solution is built on a sample of them."""
    holds_rows: bool = True
    """Whether the centres are training rows. If not, each is a mix of five: a little less exact."""
    smoothing: Positive = 1.0
    """Multiplies the learned noise."""

    name = "kernel"
    always_squashes = True
    flexibility = ("smoothing", (100.0, 10.0, 1.0, 0.1))
    search_space: ClassVar[SearchSpace] = {
        "shape": ("rough", "smooth", "gaussian"),
        "rotates": (False, True),
        "knots": (0, 2, 5),
        "steps": (25, 50, 100),
        "smoothing": (0.3, 1.0, 3.0),
    }

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        classifies, targets = rows.classes > 0, rows.outcomes[:, int(rows.classes == 2) :]
        mean = np.average(targets, axis=0, weights=rows.weight)
        targets = targets - mean
        projection, noise = self._learn_distance(rows.x, targets, fit_options)
        points = project(rows.x, projection).astype(np.float32)
        noises = max(noise * self.smoothing, _LEAST_NOISE) / rows.weight
        if self.holds_rows and len(points) <= self.centres:
            centres = points
            coefficients, left_out = solve_exactly(points, targets, noises, self.shape, classifies)
        else:
            count = min(self.centres // 2, 2 * len(points))
            centres = (
                points[np.random.default_rng(fit_options.seed).choice(len(points), count, replace=False)]
                if self.holds_rows
                else blended_centres(points, targets, count, fit_options.seed)
            )
            coefficients, left_out = solve_on(
                centres, points, targets, noises, self.shape, classifies, fit_options
            )
        if classifies:
            scores = both_classes(left_out + mean)
            spread = scores.std() or 1.0
            (slope,), bias = fit_link(scores[None] / spread, rows.y, rows.weight, bias_pull=0.3)
            coefficients = both_classes(coefficients) * slope / spread
            mean = both_classes(mean[None])[0] * slope / spread + bias
        return SimilarityMachine(projection, centres, coefficients, mean, self.shape, classifies), {}

    def _learn_distance(self, x: Floats, targets: Floats, fit_options: FitOptions) -> tuple[Floats, float]:
        """Climb the marginal likelihood of small batches of rows."""
        random, width = np.random.default_rng(fit_options.seed), x.shape[1]
        start = -0.5 * np.log(max(x.var(axis=0).sum(), 1e-6)) - (0.3 if self.shape == "smooth" else 1.0)
        logs = Adam(np.append(np.full(width, start), -2.5))
        turn = Adam(np.eye(width)) if self.rotates else None
        for step in range(self.steps):
            if fit_options.is_spent:
                raise OutOfTime
            scales, rate = np.exp(logs.values[:-1]), min(1.0, 2.2 - 2 * step / self.steps)
            batch = _batch(x, scales, random, local=step % 2 == 1)
            scaled = x[batch] * scales
            points = scaled @ turn.values if turn else scaled
            pull, noise_slope = _slopes(
                points, targets[batch], np.exp(logs.values[-1]) + _LEAST_NOISE, self.shape
            )
            if turn:
                slope, pull = scaled.T @ pull, pull @ turn.values.T
                if step >= self.steps // 3:
                    turn.step(slope, rate * 0.15 / width**0.5)
            logs.step(np.append((scaled * pull).sum(axis=0), noise_slope), rate * 0.15)
        scales = np.exp(logs.values[:-1])
        return scales[:, None] * turn.values if turn else scales, float(np.exp(logs.values[-1]))


def _batch(x: Floats, scales: Floats, random: np.random.Generator, local: bool) -> NDArray[np.intp]:
    """Random rows show the broad shape; rows near one another show the fine one and the noise."""
    pool = random.choice(len(x), min(len(x), 12 * _BATCH if local else _BATCH), replace=False)
    if len(pool) <= _BATCH:
        return pool
    points = x[pool] * scales
    return pool[np.argpartition(squared_distances(points, points[:4]).min(axis=1), _BATCH)[:_BATCH]]


def _slopes(points: Floats, targets: Floats, noise: float, shape: Shape) -> tuple[Floats, float]:
    """The negative log likelihood's gradient in the points and in log noise, at the best signal variance."""
    squares = squared_distances(points, points)
    distances = squares if shape == "gaussian" else np.sqrt(squares + ROUNDING)
    fading = np.exp(-distances)
    inverse = np.linalg.inv(
        (fading * (1 + distances) if shape == "smooth" else fading) + noise * np.eye(len(points))
    )
    solved = inverse @ targets
    weights = inverse - solved @ solved.T * (len(points) / max((solved * targets).sum(), 1e-12))
    noise_slope = np.trace(weights) * noise / 2
    weights *= fading / distances if shape == "rough" else fading * (2 if shape == "gaussian" else 1)
    return weights @ points - weights.sum(axis=1)[:, None] * points, noise_slope


def solve_exactly(
    points: NDArray[np.float32], targets: Floats, noise: Floats, shape: Shape, leave_out: bool
) -> tuple[Floats, Floats]:
    """The coefficients, and each row's prediction had it been left out."""
    from scipy.linalg import cho_solve, lapack

    lower = _factor(similarity(points, points, shape), noise)
    coefficients = cho_solve((lower, True), targets.astype(np.float32), check_finite=False).astype(np.float64)
    if not leave_out:
        return coefficients, targets
    inverse = lapack.strtri(lower, lower=True, overwrite_c=True)[0]
    return coefficients, targets - coefficients / np.einsum("ij,ij->j", inverse, inverse)[:, None]


def blended_centres(
    points: NDArray[np.float32], targets: Floats, count: int, seed: int
) -> NDArray[np.float32]:
    """Points that lie among the rows without being any: each is a random mix of several alike rows."""
    # The rows seed the draw, so that no reader of the model can repeat it and solve for them.
    random = np.random.default_rng([seed, *hashlib.sha256(points.tobytes()).digest()])
    pool = random.permutation(len(points))[:_MOST_NEIGHBOURS]
    pool = pool[np.unique(points[pool], axis=0, return_index=True)[1]]
    points, size = points[pool], min(LEAST_ROWS, len(pool))
    # Rows of one class, or with like targets, make a centre that could be a row of that kind.
    places = np.hstack([points, targets[pool] * 0.5 * np.sqrt(points.var(axis=0).sum())], dtype=np.float32)
    anchors = np.resize(random.permutation(len(pool)), count)
    nearest = np.argpartition(squared_distances(places[anchors], places), size - 1, axis=1)[:, :size]
    # Plain means would huddle inwards, and repeat. These weights keep the rows' own spread.
    weights = random.normal(0, 1.2 / size**0.5, nearest.shape)
    weights += (1 - weights.sum(axis=1, keepdims=True)) / size
    return np.einsum("ij,ijk->ik", weights.astype(np.float32), points[nearest])


def solve_on(
    centres: NDArray[np.float32],
    points: NDArray[np.float32],
    targets: Floats,
    noise: Floats,
    shape: Shape,
    leave_out: bool,
    fit_options: FitOptions,
) -> tuple[Floats, Floats]:
    """The same by Nystroem's method, whose time is linear in the rows."""
    from scipy.linalg import blas, cho_solve, lapack

    whiten = lapack.strtri(_factor(similarity(centres, centres, shape), np.float32(2e-4)), lower=True)[0]

    @lru_cache(1)
    def weighted_features(start: int) -> tuple[NDArray[np.float32], Floats]:
        """A column for each row of a block, and the rows' weights."""
        rows = slice(start, start + _BLOCK)
        near = similarity(points[rows], centres, shape).T
        features = blas.strmm(1.0, whiten, near, lower=True, overwrite_b=True)
        # What the centres cannot express of a row is partly noise to them, as in FITC.
        unexplained = np.maximum(1 - np.einsum("ij,ij->j", features, features), 0)
        roots = (noise[rows] + 0.3 * unexplained) ** -0.5
        features *= roots.astype(np.float32)
        return features, roots[:, None]

    starts = range(0, len(points), _BLOCK)
    gram, moments = np.zeros((len(centres), len(centres))), np.zeros((len(centres), targets.shape[1]))
    for start in starts:
        if fit_options.is_spent:
            raise OutOfTime
        features, roots = weighted_features(start)
        gram += features @ features.T
        moments += features @ (targets[start : start + _BLOCK] * roots).astype(np.float32)
    lower = _factor(gram, 1.0)
    solved = cho_solve((lower, True), moments, check_finite=False)
    if not leave_out:
        return whiten.T @ solved, targets
    left_out, back = targets.copy(), lapack.strtri(lower.astype(np.float32), lower=True)[0]
    for start in reversed(starts):
        (features, roots), rows = weighted_features(start), slice(start, start + _BLOCK)
        leverage = np.minimum((blas.strmm(1.0, back, features, lower=True) ** 2).sum(axis=0), 0.999)
        fitted = features.T @ solved.astype(np.float32) / roots
        left_out[rows] -= (targets[rows] - fitted) / (1 - leverage[:, None])
    return whiten.T @ solved, left_out


def _factor(matrix: NDArray[Any], diagonal: Any) -> NDArray[Any]:
    """The Cholesky factor of the matrix with a diagonal added, and more of it if rounding demands."""
    from scipy.linalg import get_lapack_funcs

    while True:
        matrix[np.diag_indices(len(matrix))] += diagonal
        lower, failed = get_lapack_funcs("potrf", (matrix,))(matrix.T, lower=True)
        if not failed or not np.isfinite(matrix).all():
            return lower
        diagonal = diagonal * 4
