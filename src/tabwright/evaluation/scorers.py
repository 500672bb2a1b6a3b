"""Scikit-learn's scorers as metrics. Higher is better, as there."""

import inspect
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import numpy as np

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.stats import Floats
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.weightings import Weightings

SAME_AS = {
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_root_mean_squared_log_error": "rmsle",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_mean_poisson_deviance": "poisson",
    "matthews_corrcoef": "mcc",
}
"""Scorers that are metrics of ours. By that name, they also set the learners' loss."""
OWN = "scorer:"
_MOST_RESAMPLES = 200
"""A scorer takes one weighting at a time. An interval leaves out the others."""


class Scorer(str):
    """A metric's name that carries its scorer. A saved run keeps only the name."""

    scorer: Any
    classes: Sequence[Any] = ()

    @classmethod
    def of(cls, given: Any, classes: Sequence[Any] = ()) -> Self | None:
        """From a scorer or its name in scikit-learn. `classes` are as the user's target spells them."""
        from sklearn.metrics import get_scorer, get_scorer_names

        if isinstance(given, cls):
            name, scorer, classes = str(given), given.scorer, classes or given.classes
        elif isinstance(given, str):
            if given not in get_scorer_names():
                return None
            name, scorer = given, get_scorer(given)
        else:
            name, scorer = OWN + _name_of(given), given
        made = cls(name)
        made.scorer, made.classes = scorer, classes
        return made

    @property
    def needs_decision(self) -> bool:
        return "predict_proba" not in repr(self.scorer)

    def weighted(self, outcomes: Outcomes, weights: Weightings) -> Floats:
        scores = np.full(len(weights), np.nan)
        for place, weight in enumerate(islice(weights, _MOST_RESAMPLES)):
            try:
                scores[place] = self._score(outcomes, weight)
            except Exception as error:  # The user's code may raise anything.
                if len(weights) == 1:  # A resample may just lack a class.
                    raise TabwrightError(
                        f"The metric {self} failed: {type(error).__name__}: {error}"
                    ) from error
        return scores

    def _score(self, outcomes: Outcomes, weight: Floats) -> float:
        model = _Predictions(outcomes, self.classes)
        truth, rows = model.truth, np.arange(len(outcomes.truth))
        if (weight % 1).any():
            try:
                return self.scorer(model, rows, truth, sample_weight=weight)
            except TypeError:  # It takes no weights, so each row is repeated about that often.
                weight = np.diff(weight.cumsum().round(), prepend=0)
        rows = rows.repeat(weight.astype(np.intp))
        return self.scorer(model, rows, truth[rows])


def with_classes(metric: Any, classes: Sequence[Any]) -> Any:
    """A user's own scorer gets the classes as the target spells them."""
    is_own = isinstance(metric, Scorer) or not isinstance(metric, str | None)
    return Scorer.of(metric, classes) if is_own else metric


def _name_of(scorer: Any) -> str:
    parameters = list(inspect.signature(scorer).parameters) if callable(scorer) else []
    if len(parameters) < 3 or parameters[0] in ("y_true", "y1"):
        raise UsageError(
            "A metric is a name, or a scorer that takes an estimator, X and y. For a function of the truth "
            "and the predictions, use sklearn.metrics.make_scorer."
        )
    made = re.match(r"make_scorer\(\W*(\w+)", repr(scorer))
    return made[1] if made else getattr(scorer, "__name__", type(scorer).__name__).strip("<>")


class _Predictions:
    """What a scorer takes for an estimator. It looks up the held-out predictions by the rows' positions."""

    def __init__(self, outcomes: Outcomes, classes: Sequence[Any]) -> None:
        self.outcomes, self.labels = outcomes, np.array(classes or range(outcomes.classes))
        self.classes_ = np.sort(self.labels)
        self.truth = self.labels[outcomes.truth] if outcomes.classes else outcomes.truth

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("classifier" if self.outcomes.classes else "regressor", TargetTags(required=True))

    def predict(self, rows: Any) -> Any:
        outcomes = self.outcomes
        return self.labels[outcomes.decided[rows]] if outcomes.classes else outcomes.predicted[rows, 0]

    def predict_proba(self, rows: Any) -> Floats:
        return self.outcomes.predicted[rows][:, np.argsort(self.labels)]
