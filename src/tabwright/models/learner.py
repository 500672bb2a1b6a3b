"""What every learner shares: missing values, scaling, absent classes, class weights, the target's scale."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.objective import Objective
from tabwright.core.options import Options
from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.models.inputs import Inputs, learn_inputs
from tabwright.models.link import normalised
from tabwright.models.samples import FitOptions, RowIndex, Samples

TargetScale = Literal["plain", "log", "sqrt"]
SearchSpace = Mapping[str, Sequence[Any]]
NOT_MONOTONE = "cannot keep to --increasing or --decreasing. Choose linear, boosting or a forest."


class Predictor(Record, eq=False):
    """What a learner learned, as plain data."""

    rows_at_once: ClassVar[int] = 20_000
    """The most that it is given to predict. Fewer stay in the cache, where a call costs little."""

    def predict(self, x: Floats) -> Floats:
        """A column of values, or a column of probabilities for each class."""
        raise NotImplementedError

    def predict_at(self, x: Floats, index: RowIndex) -> Floats:
        """What a predictor implements in place of `predict`, if it needs each row's time or series."""
        return self.predict(x)


Tuned = Mapping[str, float]
"""The values that a fit found for its open hyperparameters."""


def typical_values(tuned: Sequence[Tuned], growth: float) -> Tuned:
    values = {}
    for name in {name for found in tuned for name in found}:
        found = [each[name] for each in tuned if name in each]
        typical = math.exp(np.mean(np.log(found)))
        values[name] = max(round(typical * growth**0.7), 1) if isinstance(found[0], int) else typical
    return values


class Constant(Predictor, eq=False):
    value: Floats

    def predict(self, x: Floats) -> Floats:
        return np.tile(self.value, (len(x), 1))


class Adapted(Predictor, eq=False):
    """A predictor, with the way into its inputs and back from its outputs."""

    inputs: Inputs
    inner: Predictor
    spread: Floats
    """Maps the inner outputs to the outer: to all classes at their true shares, or to the target's unit."""
    shift: Floats
    scale: TargetScale = "plain"
    limit: float = math.inf
    """On a curved scale, the largest training value: undoing the curve would magnify any overshoot."""
    correction: float = 1.0
    floor: float = -math.inf
    """Under a deviance, a small part of the mean: a prediction of zero could be infinitely wrong."""

    @cached_property
    def _factors(self) -> Floats | None:
        """The diagonal, if that is all of `spread`. With many classes, a product of matrices is costly."""
        factors = self.spread.diagonal()
        return factors if np.array_equal(np.diag(factors), self.spread) else None

    def predict(self, x: Floats) -> Floats:
        return self.predict_at(x, RowIndex())

    def predict_at(self, x: Floats, index: RowIndex) -> Floats:
        size = self.inner.rows_at_once
        if 0 < len(x) <= size:
            result = self.inner.predict_at(self.inputs.apply(x), index)
        else:
            result = np.empty((len(x), len(self.spread)))
            for rows in (slice(start, start + size) for start in range(0, len(x), size)):
                result[rows] = self.inner.predict_at(self.inputs.apply(x[rows]), index[rows])
        result = (result @ self.spread if self._factors is None else result * self._factors) + self.shift
        if result.shape[1] > 1:
            return normalised(result)
        result = np.minimum(result, self.limit)
        if self.scale != "plain":
            result = np.expm1(result) if self.scale == "log" else np.maximum(result, 0) ** 2
        return self.correction * np.maximum(result, self.floor)


class Learner(Options):
    """A way to learn from a table of numbers. Hyperparameters left as None are tuned on held-out rows."""

    standardize: bool = True
    """Centre the columns, and scale those that are not indicator columns."""
    class_weight: Literal["balanced"] | None = None
    """Weigh each class equally while learning. Probabilities are corrected back to the true shares."""
    target_scale: TargetScale = "plain"
    """For regression: learn the logarithm or the root of the target, and undo it in predictions."""
    log_link: bool = True
    """Under a Poisson or Tweedie deviance: let effects multiply. If not, they add up, by squared error."""

    name: ClassVar[str]
    simplicity: ClassVar[int] = 5
    """A rank for telling which of two models is easier to explain. Lower is simpler."""
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    tunable: ClassVar[tuple[str, ...]] = ()
    takes_missing: ClassVar[bool] = False
    standardizes_target: ClassVar[bool] = True
    counts_votes: ClassVar[bool] = False
    """Whether its probabilities are shares of votes, which can be exactly zero."""
    flexibility: ClassVar[tuple[str, Sequence[float]] | None] = None
    """The hyperparameter for a validation curve, with values from stiff to flexible."""
    search_space: ClassVar[SearchSpace] = {}
    """The values, in order, among which `train` varies each hyperparameter."""
    is_tree_based: ClassVar[bool] = False
    uses_index: ClassVar[bool] = False
    """Whether it needs each row's time and series, as `Samples.index` and in `Predictor.predict_at`."""
    seeds: ClassVar[tuple[int, int]] = (1, 1)
    """How many fits with different seeds are worth averaging, on a large table and on a small one."""
    anchors_ensemble: ClassVar[bool] = False
    """Whether it is safe enough on a small regression table to be given a fixed part of the weight."""

    @property
    def holds_rows(self) -> bool:
        """Whether a saved model would hold prepared training rows."""
        return False

    @property
    def takes_objective(self) -> bool:
        """Whether `learn` follows `rows.objective`. If not, it is given squared error."""
        return False

    @property
    def can_be_monotone(self) -> bool:
        """Whether `learn` follows `rows.directions`."""
        return False

    @property
    def scales_by(self) -> Literal["total", "together"] | None:
        """The method of `AllRows` by which `learn` can use rows that are not in memory."""
        return None

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        """Fit on adapted rows: every class is present, and a numeric target is standardised.

        Under a deviance, the target is scaled to a mean of 1 instead.
        """
        raise NotImplementedError

    def inputs(self, rows: Samples) -> Inputs:
        # Scikit-learn's monotone constraints do not hold across missing values.
        fill = not self.takes_missing or any(rows.directions)
        return learn_inputs(rows.x, rows.stats, self.standardize, fill=fill)

    def open_options(self) -> list[str]:
        return [name for name in self.tunable if getattr(self, name) is None]

    def settled(self, tuned: Sequence[Tuned], growth: float = 1.0) -> Self:
        """With the open hyperparameters fixed near what was tuned, for `growth` times the rows."""
        return self.replace(**typical_values(tuned, growth))

    def fit(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        task = "classification" if rows.classes else "regression"
        if task not in self.tasks:
            raise TabwrightError(f"{self.title} is not for {task}. Choose another learner.")
        if any(rows.directions) and not self.can_be_monotone:
            raise UsageError(f"{self.title} {NOT_MONOTONE}")
        if any(rows.directions) and rows.classes > 2:
            raise UsageError("With over two classes, only an `Ordered` learner can be monotone.")
        if not (rows.x.shape[1] or self.uses_index) or np.ptp(rows.y) == 0:
            return Baseline().fit(rows, fit_options)
        if self.open_options() and not fit_options.can_tune:
            return self._tune_then_fit(rows, fit_options, type(self).fit)
        outer, adapt = (_adapter_for_classes if rows.classes else _adapter_for_values)(self, rows)
        own = fit_options.on(adapt)
        if own.validation and not len(own.validation.y):
            own = replace(own, validation=adapt(rows))  # It held only classes that training lacks.
        inner, tuned = self.learn(adapt(rows), own)
        adapted = replace(outer, inner=inner)
        is_deviance = rows.objective.kind == "deviance"
        if is_deviance or (adapted.scale != "plain" and rows.objective.aims_at_mean):
            # Undoing a curved scale gives a middle value, which lies below the mean.
            some = rows if is_deviance else rows.at_most(1000, fit_options.seed)
            totals = partial(_actual_and_predicted, adapted)
            actual, predicted = fit_options.all_rows.total(totals) if fit_options.all_rows else totals(some)
            adapted = replace(adapted, correction=float(actual / predicted) if predicted > 0 else 1.0)
        return adapted, tuned

    def _tune_then_fit(
        self,
        rows: Samples,
        fit_options: FitOptions,
        fit: Callable[[Self, Samples, FitOptions], tuple[Predictor, Tuned]],
    ) -> tuple[Predictor, Tuned]:
        order = np.lexsort((np.random.default_rng(fit_options.seed).random(len(rows.y)), rows.y))
        held = np.isin(np.arange(len(order)), order[1::4])
        tuned = fit(self, rows.take(~held), replace(fit_options, validation=rows.take(held)))[1]
        return fit(self.settled([tuned], 4 / 3), rows, replace(fit_options, validation=rows))[0], tuned


class Baseline(Learner):
    """Always the constant that suits the metric, such as the mean. Any useful model beats it."""

    name = "baseline"
    simplicity = 0
    takes_objective = can_be_monotone = True

    def fit(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        value = rows.constant()
        if rows.classes:
            value = np.where(value > 0, value, 0.5 / len(rows.y))
        return Constant(value / value.sum() if rows.classes else value), {}


def _actual_and_predicted(predictor: Predictor, rows: Samples) -> Floats:
    return np.array([rows.weight @ rows.y, rows.weight @ predictor.predict_at(rows.x, rows.index)[:, 0]])


_Adapter = tuple[Adapted, Callable[[Samples], Samples]]
"""An adapter that has no inner predictor yet, and the function that adapts rows for `learn`.

That function may be sent to other machines, so it holds no rows.
"""


def _adapter_for_classes(learner: Learner, rows: Samples) -> _Adapter:
    inputs, shares = learner.inputs(rows), rows.constant()
    present = np.flatnonzero(shares)
    boost = 1 / (len(present) * shares[present]) if learner.class_weight else np.ones(len(present))
    position = np.full(rows.classes, -1)
    position[present] = range(len(present))

    directions = inputs.directions(rows.directions)

    def adapt(some: Samples) -> Samples:
        some = some if (position[some.y] >= 0).all() else some.take(position[some.y] >= 0)
        x, y = inputs.apply(some.x), position[some.y]
        return replace(
            some, x=x, y=y, weight=some.weight * boost[y], classes=len(present), directions=directions
        )

    spread = np.eye(rows.classes)[present] / boost[:, None]
    # A class that training lacks keeps the chance of half a row, and one with no votes a tenth of one.
    shift = np.where(shares > 0, 0.1 * learner.counts_votes, 0.5) / len(rows.y)
    return Adapted(inputs, Predictor(), spread, shift), adapt


def _adapter_for_values(learner: Learner, rows: Samples) -> _Adapter:
    """Squared log error is squared error on the log scale, and relative error a weighted absolute one."""
    inputs, scale, outer = learner.inputs(rows), learner.target_scale, rows.objective
    inner = {"squared_log": Objective(), "relative": Objective("quantile")}.get(outer.kind, outer)
    if not learner.takes_objective or (inner.kind == "deviance" and not learner.log_link):
        inner = Objective()
    scale = "log" if outer.kind == "squared_log" else "plain" if inner.kind == "deviance" else scale
    if scale != "plain" and rows.y.min() < 0:
        raise TabwrightError(
            f"The target has negative values, so it has no {scale}. Use target_scale='plain'."
        )

    def rescaled(y: Floats) -> Floats:
        return y if scale == "plain" else (np.log1p if scale == "log" else np.sqrt)(np.maximum(y, 0))

    y, has_link = rescaled(rows.y), inner.kind == "deviance"
    centre, unit = (y.mean(), y.std() or 1.0) if learner.standardizes_target else (0.0, 1.0)
    if has_link:
        centre, unit = 0.0, rows.constant()[0]
    elif inner.kind == "quantile":
        centre = inner.best_constant(y, outer.row_weights(rows.y, rows.weight))
    directions, mean_weight = inputs.directions(rows.directions), outer.mean_weight(rows.y, rows.weight)

    def adapt(some: Samples) -> Samples:
        x, y = inputs.apply(some.x), (rescaled(some.y) - centre) / unit
        weight = outer.row_weights(some.y, some.weight, mean_weight)
        return replace(some, x=x, y=y, weight=weight, objective=inner, directions=directions)

    limit = math.inf if scale == "plain" and not has_link else y.max()
    floor = rows.y.mean() * (1e-4 if has_link else 0.02) if outer.kind == "deviance" else -math.inf
    spread, shift = np.array([[unit]]), np.array([centre])
    return Adapted(inputs, Predictor(), spread, shift, scale, limit, floor=floor), adapt
