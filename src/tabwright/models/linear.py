"""Learners whose prediction is a weighted sum of the columns, or of splines of them."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tabwright.core.options import Positive, Share
from tabwright.core.stats import Floats
from tabwright.models.inputs import Inputs, learn_inputs
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.linear_solver import loss_and_gradient, minimised, minimised_on_all
from tabwright.models.link import fit_link, softmax
from tabwright.models.losses import mean_of
from tabwright.models.samples import FitOptions, Samples

_SHRINKAGES = (0.001, 0.004, 0.015, 0.05, 0.15, 0.4)
_MANY_PRODUCTS = 2_000_000
"""In each step of a logistic regression. From here on, it watches the clock and computes in 32 bits."""


class WeightedSum(Predictor, eq=False):
    coefficients: Floats
    intercept: Floats
    classifies: bool
    has_log_link: bool = False

    def predict(self, x: Floats) -> Floats:
        scores = x @ self.coefficients + self.intercept
        return softmax(scores) if self.classifies else mean_of(scores) if self.has_log_link else scores


class SplineLearner(Learner):
    knots: Annotated[int, Field(ge=0, le=64)] = 0
    """Let each number column bend at this many of its quantiles."""

    always_squashes: ClassVar[bool] = False

    def inputs(self, rows: Samples) -> Inputs:
        squash = self.always_squashes or self.knots > 0
        return learn_inputs(rows.x, rows.stats, self.standardize, fill=True, squash=squash, knots=self.knots)


class Linear(SplineLearner):
    """Linear, logistic, Poisson, Tweedie or quantile regression, with an L2 (ridge) or L1 (lasso) penalty."""

    penalty: Literal["l2", "l1"] = "l2"
    """`l2` shrinks all coefficients, and `l1` sets some to zero."""
    strength: Positive | None = None
    """The penalty against the loss summed over rows: scikit-learn's 1/C, and its alpha for ridge."""

    name = "linear"
    simplicity = 1
    tunable = ("strength",)
    flexibility = ("strength", (1000.0, 100.0, 10.0, 1.0, 0.1))
    search_space: ClassVar[SearchSpace] = {"knots": (0, 2, 5, 10, 20)}
    takes_objective = can_be_monotone = True
    scales_by = "total"

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        fitted, tuned = self._learn_in_memory(rows, fit_options)
        if not fit_options.all_rows:
            return fitted, tuned
        start, strength = (
            np.vstack([fitted.coefficients, fitted.intercept]),
            self.strength or tuned["strength"],
        )
        weights = minimised_on_all(fit_options.all_rows, start, rows, strength, self.penalty == "l1")
        return _as_predictor(weights, rows), tuned

    def _learn_in_memory(self, rows: Samples, fit_options: FitOptions) -> tuple[WeightedSum, Tuned]:
        if self.strength is not None:
            return next(self._path(rows, [self.strength], fit_options)), {}
        assert fit_options.validation
        strengths = (200 * 0.2 ** np.arange(8)).tolist()
        tried: list[tuple[float, float, WeightedSum]] = []
        for strength, fitted in zip(strengths, self._path(rows, strengths, fit_options), strict=True):
            loss = fit_options.validation.loss(fitted.predict(fit_options.validation.x))
            levelled = (
                bool(tried) and strength < 5 and loss > 0.998 * tried[-1][0] - 1e-3 * bool(rows.classes)
            )
            tried.append((loss, strength, fitted))
            if levelled or fit_options.is_spent:
                break
        _, strength, fitted = min(tried, key=lambda each: each[0])
        return fitted, {"strength": strength}

    def _path(self, rows: Samples, strengths: list[float], fit_options: FitOptions) -> Iterator[WeightedSum]:
        from scipy.linalg import LinAlgWarning
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import Lasso, LogisticRegression, Ridge

        if any(rows.directions) or rows.objective.kind != "squared":
            yield from _bounded_path(rows, strengths, self.penalty == "l1")
            return
        # Stopping at the iteration limit is a further mild penalty, and held-out rows judge the result.
        for category in (ConvergenceWarning, LinAlgWarning):
            warnings.filterwarnings("ignore", category=category, module="sklearn.linear_model")
        is_lasso = self.penalty == "l1"
        if rows.classes:
            # Newton's method needs few steps, but each costs the square of the number of coefficients.
            is_narrow = rows.x.shape[1] * (rows.classes if rows.classes > 2 else 1) <= 120
            solver: dict[str, Any] = {"solver": "newton-cholesky" if is_narrow else "lbfgs"}
            solver |= {"solver": "saga", "l1_ratio": 1.0} if is_lasso else {}
            model = LogisticRegression(warm_start=True, max_iter=200, random_state=fit_options.seed, **solver)
            if model.solver == "lbfgs" and rows.x.size * rows.classes > _MANY_PRODUCTS:
                model.set_callbacks(_Deadline(fit_options))
                rows = replace(rows, x=rows.x.astype(np.float32))
        else:
            model = Lasso(warm_start=True) if is_lasso else Ridge()
        for strength in strengths:
            if rows.classes:
                model.set_params(C=1 / strength)
            else:
                model.set_params(alpha=strength / len(rows.y) if is_lasso else strength)
            model.fit(rows.x, rows.y, sample_weight=rows.weight)
            coefficients = np.atleast_2d(model.coef_).T.astype(np.float64, "C")
            yield WeightedSum(
                coefficients, np.array(model.intercept_, np.float64, ndmin=1), bool(rows.classes)
            )


@dataclass(frozen=True)
class _Deadline:
    """A callback for scikit-learn, which stops a fit when the time is up."""

    fit_options: FitOptions

    def setup(self, estimator: object, context: object) -> None: ...

    def on_fit_task_begin(self, estimator: object, context: object) -> None: ...

    def on_fit_task_end(self, estimator: object, context: object) -> bool:
        return self.fit_options.is_spent

    def teardown(self, estimator: object, context: object) -> None: ...


def _bounded_path(rows: Samples, strengths: list[float], is_lasso: bool) -> Iterator[WeightedSum]:
    """For any objective or two classes, and with the coefficients' signs set by `rows.directions`."""
    weights = np.zeros((rows.x.shape[1] + 1, 1))
    for strength in strengths:
        weights = minimised(partial(loss_and_gradient, rows), weights, rows, strength, is_lasso)
        yield _as_predictor(weights, rows)


def _as_predictor(weights: Floats, rows: Samples) -> WeightedSum:
    return WeightedSum(weights[:-1], weights[-1], bool(rows.classes), rows.objective.kind == "deviance")


class Discriminant(SplineLearner):
    """Linear discriminant analysis, with a shrunk covariance and a fitted temperature."""

    shrinkage: Share | None = None
    """How far the covariance is pulled towards that of unrelated columns."""
    sharpness: Positive | None = None
    """Multiplies the scores. The textbook method has 1, and is usually too sure."""

    name = "discriminant"
    simplicity = 2
    tasks = ("classification",)
    tunable = ("shrinkage", "sharpness")
    flexibility = ("shrinkage", (0.9, 0.3, 0.03, 0.003))
    search_space: ClassVar[SearchSpace] = {"knots": (0, 1, 3, 6, 10)}

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        from scipy.sparse import csr_array

        members = csr_array((rows.weight, (rows.y, np.arange(len(rows.y)))))
        means = members @ rows.x / members.sum(axis=1)[:, None]
        residuals = (rows.x - means[rows.y]) * np.sqrt(rows.weight / rows.weight.sum())[:, None]
        # One decomposition serves every shrinkage that is tried.
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        rotated, prior = axes.T @ means.T, np.log(rows.constant())
        tried = []
        for shrinkage in _SHRINKAGES if self.shrinkage is None else [self.shrinkage]:
            shrunk = np.maximum((1 - shrinkage) * variances + shrinkage * variances.mean(), 1e-10)
            coefficients = axes @ (rotated / shrunk[:, None])
            intercept = prior - (means.T * coefficients).sum(axis=0) / 2
            held, sharpness = fit_options.validation, self.sharpness or 1.0
            if held and self.sharpness is None:
                scores = (held.x @ coefficients + intercept)[None]
                sharpness = max(fit_link(scores, held.y, held.weight, pull=1, bias_pull=1e4)[0][0], 1e-3)
            fitted = WeightedSum(coefficients * sharpness, intercept * sharpness, True)
            tried.append((held.loss(fitted.predict(held.x)) if held else 0.0, shrinkage, sharpness, fitted))
            if fit_options.is_spent:
                break
        _, shrinkage, sharpness, fitted = min(tried, key=lambda each: each[0])
        found = {"shrinkage": shrinkage, "sharpness": float(sharpness)}
        return fitted, {name: found[name] for name in self.open_options()}
