"""Metrics. Each is worked out for many weightings of the rows at once, which is how intervals resample."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from tabwright.core.errors import UsageError, suggestion
from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.evaluation.areas import Curve
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.scorers import OWN, SAME_AS, Scorer
from tabwright.evaluation.weightings import MANY_ROWS, Weightings

Scope = Literal["classification", "binary", "regression"]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    scope: Scope
    higher_is_better: bool
    weighted: Callable[[Outcomes, Weightings], Floats] | None = None
    """Gives a value for each weighting."""
    losses: Callable[[Outcomes], Floats] | None = None
    """In place of `weighted`, for a metric that is a mean over the rows."""
    finish: Callable[[Floats], Floats] = np.asarray
    trials: Callable[[Outcomes], float] | None = None
    """For a share from 0 to 1: about how many independent rows it rests on, for Wilson's interval."""
    is_explained_share: bool = False
    """Whether it is 1 less a ratio of errors, and so varies on the log scale."""
    needs_decision: bool = False
    tunes_threshold: bool = True
    """False where it alone would be best served by a useless threshold."""
    balances_classes: bool = False
    """Whether, with many classes, it is best served by taking each as equally common."""
    objective: Objective = field(default_factory=Objective)
    """For regression: the loss to learn by, so that predictions suit the metric."""
    is_always_reported: bool = True

    def best_constant(self, values: Floats, weight: Floats) -> float:
        """For regression: the one prediction that scores best on these rows, such as their median."""
        return self.objective.best_constant(values, weight)

    def under(self, outcomes: Outcomes, weights: Weightings) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.losses:
                return self.finish(weights.totals(self.losses(outcomes)) / weights.totals())
            assert self.weighted
            return self.weighted(outcomes, weights)

    def __call__(self, outcomes: Outcomes) -> float:
        """NaN where it is undefined, such as the AUC of one class."""
        return float(self.under(outcomes, Weightings(outcomes.weight))[0])

    def badness(self, value: float) -> float:
        """Lower is better, and an undefined value is worst."""
        return np.inf if np.isnan(value) else -value if self.higher_is_better else value

    def suits(self, classes: int) -> bool:
        return {"regression": classes == 0, "binary": classes == 2, "classification": classes > 0}[self.scope]


def confusion(outcomes: Outcomes) -> Floats:
    """The weight of each true class (rows) that was taken for each class (columns)."""
    classes = outcomes.classes
    cells = np.bincount(outcomes.truth * classes + outcomes.decided, outcomes.weight, classes**2)
    return cells.reshape(classes, classes).astype(np.float64)


def _log_losses(outcomes: Outcomes) -> Floats:
    return -np.log(np.maximum(outcomes.chance_of_truth, 1e-15))


def _brier_losses(outcomes: Outcomes) -> Floats:
    own = outcomes.chance_of_truth
    squares = np.einsum("ij,ij->i", outcomes.predicted, outcomes.predicted) - own**2 + (1 - own) ** 2
    return squares / 2 if outcomes.classes == 2 else squares


def _hits(outcomes: Outcomes) -> Floats:
    return (outcomes.decided == outcomes.truth) * 1.0


def _costs(outcomes: Outcomes) -> Floats:
    false_positive, false_negative = outcomes.decision.costs or (1.0, 1.0)
    price = np.where(outcomes.truth == outcomes.decision.positive, false_negative, false_positive)
    return price * (outcomes.decided != outcomes.truth)


def _r2(outcomes: Outcomes, weights: Weightings) -> Floats:
    centred = outcomes.truth - outcomes.truth.mean()
    spread = weights.totals(centred**2) - weights.totals(centred) ** 2 / weights.totals()
    return np.where(spread > 0, 1 - weights.totals(outcomes.errors**2) / spread, np.nan)


def _by_class(outcomes: Outcomes, weights: Weightings) -> tuple[Floats, Floats, Floats]:
    """The weight of each class's rows, of those taken for it, and of those rightly taken for it."""
    truth, decided, classes = outcomes.truth, outcomes.decided, outcomes.classes
    both = weights.totals_by(2 * truth + (truth == decided), 2 * classes)
    return both[:, ::2] + both[:, 1::2], weights.totals_by(decided, classes), both[:, 1::2]


def _f_score(beta: float, outcomes: Outcomes, weights: Weightings, every_class: bool = False) -> Floats:
    """Precision at beta 0, and recall at infinity."""
    classes = np.flatnonzero(np.bincount(outcomes.truth)) if every_class else outcomes.sought
    if outcomes.decision.positive is None and not every_class:
        classes = np.union1d(classes, np.flatnonzero(np.bincount(outcomes.decided)))
    actual, claimed, right = (each[:, classes] for each in _by_class(outcomes, weights))
    towards_claimed = 1 / (1 + beta**2)
    whole = towards_claimed * claimed + (1 - towards_claimed) * actual
    return np.where(whole > 0, right / whole, 0.0).mean(axis=1)


def _mcc(outcomes: Outcomes, weights: Weightings) -> Floats:
    actual, claimed, right = _by_class(outcomes, weights)
    total = actual.sum(axis=1)
    agreement = right.sum(axis=1) * total - (actual * claimed).sum(axis=1)
    spread = (total**2 - (actual**2).sum(axis=1)) * (total**2 - (claimed**2).sum(axis=1))
    return np.where(spread > 1e-12 * total**4, agreement / np.sqrt(spread), 0.0)


def _area(curve: Curve, outcomes: Outcomes, weights: Weightings) -> Floats:
    if len(outcomes.truth) <= MANY_ROWS:
        areas = np.mean([ranking.area(curve) for ranking in outcomes.rankings(weights)], axis=0)
    else:  # A resample moves the area so little that its slopes give it. They sum to zero over the rows.
        area, slopes = outcomes.areas[curve]
        areas = area + weights.totals(slopes) if len(weights) > 1 else np.array([area])
    return np.clip(areas, 0, 1)


def _trials_by_class(outcomes: Outcomes) -> float:
    """For a mean over the classes, in which the rarest weigh most."""
    counts = np.bincount(outcomes.truth)
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum())


def _trials_of_positives(beta: float, outcomes: Outcomes) -> float:
    if (positive := outcomes.decision.positive) is None:
        return _trials_by_class(outcomes)
    claimed, actual = (outcomes.decided == positive).sum(), (outcomes.truth == positive).sum()
    return float(max(claimed * (beta < np.inf) + actual * (beta > 0), 1))


def _share(name: str, label: str, **fields: Any) -> Metric:
    return Metric(name, label, "classification", True, **fields)


def _f_metric(name: str, label: str, beta: float, **fields: Any) -> Metric:
    weighted, trials = partial(_f_score, beta), partial(_trials_of_positives, beta)
    return _share(name, label, weighted=weighted, trials=trials, needs_decision=True, **fields)


def _error(name: str, label: str, objective: Objective, **fields: Any) -> Metric:
    """A metric that is the objective's own loss, averaged."""

    def losses(outcomes: Outcomes) -> Floats:
        return objective.losses(outcomes.truth, outcomes.predicted[:, 0])

    fields = {"losses": losses, "is_always_reported": False, **fields}
    return Metric(name, label, "regression", False, objective=objective, **fields)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", "classification", False, losses=_log_losses),
        _share("accuracy", "accuracy", losses=_hits, trials=lambda o: len(o.truth), needs_decision=True),
        _share("roc_auc", "ROC AUC", weighted=partial(_area, "roc"), trials=_trials_by_class),
        _share(
            "pr_auc",
            "precision-recall area",
            weighted=partial(_area, "precision"),
            trials=partial(_trials_of_positives, 1),
        ),
        _share(
            "balanced_accuracy",
            "balanced accuracy",
            weighted=partial(_f_score, np.inf, every_class=True),
            trials=_trials_by_class,
            needs_decision=True,
            balances_classes=True,
        ),
        _f_metric("precision", "precision", 0, tunes_threshold=False),
        _f_metric("recall", "recall", np.inf, tunes_threshold=False),
        _f_metric("f1", "F1", 1),
        Metric("brier", "Brier score", "classification", False, losses=_brier_losses),
        Metric("cost", "cost per row", "binary", False, losses=_costs, needs_decision=True),
        _share("mcc", "Matthews correlation", weighted=_mcc, needs_decision=True, is_always_reported=False),
        _error("rmse", "RMSE", Objective(), finish=np.sqrt, is_always_reported=True),
        _error(
            "mae",
            "mean absolute error",
            Objective("quantile"),
            losses=lambda o: np.abs(o.errors),
            is_always_reported=True,
        ),
        Metric("r2", "R²", "regression", True, _r2, is_explained_share=True),
        _error("mse", "mean squared error", Objective()),
        _error("poisson", "Poisson deviance", Objective("deviance")),
        _error("tweedie", "Tweedie deviance", Objective("deviance", power=1.5)),
        _error("rmsle", "RMSLE", Objective("squared_log"), finish=np.sqrt),
        _error("mape", "mean relative error (MAPE)", Objective("relative")),
    )
}
_OTHER_NAMES = {
    "auc": "roc_auc",
    "average_precision": "pr_auc",
    "logloss": "log_loss",
    "brier_score": "brier",
}


def metric_named(name: Any, classes: int) -> Metric:
    """By default log loss or RMSE. F-beta is written as `f2`; others take a number as `quantile:0.9`."""
    if name is None or (type(name) is str and name.startswith(OWN)):  # A saved run has lost its own scorer.
        return METRICS["log_loss" if classes else "rmse"]
    key = name.lower().replace("-", "_") if type(name) is str else ""
    key = (_OTHER_NAMES | SAME_AS).get(key, key)
    suitable = [metric.name for metric in METRICS.values() if metric.suits(classes)]
    if key in METRICS:
        metric = METRICS[key]
    elif re.fullmatch(r"f\d+(\.\d+)?", key):
        metric = _f_metric(key, key.upper(), float(key[1:]))
    elif key.partition(":")[0] in ("quantile", "tweedie"):
        metric = _with_number(*key.partition(":")[::2])
    elif scorer := Scorer.of(name):
        scope: Scope = "classification" if classes else "regression"
        label = scorer.removeprefix(OWN)
        metric = Metric(
            scorer, label, scope, True, scorer.weighted, needs_decision=scorer.needs_decision and classes > 0
        )
    else:
        raise UsageError(f"There is no metric named {name!r}. {suggestion(name, suitable or METRICS)}")
    if not metric.suits(classes):
        task = f"has {classes} classes" if classes else "is a number"
        raise UsageError(
            f"{metric.name} is for {metric.scope} tasks, and the target {task}. "
            f"Choose from {', '.join(suitable)}, or set the task with --task."
        )
    return metric


def _with_number(family: str, text: str) -> Metric:
    number = float(text) if re.fullmatch(r"\s*\d*\.?\d+", text) else np.nan
    name = f"{family}:{number:g}"
    if family == "quantile" and 0 < number < 1:
        return _error(name, f"pinball loss at {number:g}", Objective("quantile", level=number))
    if family == "tweedie" and 1 < number < 2:
        return _error(name, f"Tweedie deviance of power {number:g}", Objective("deviance", power=number))
    wanted, example = (
        ("a level between 0 and 1", 0.9) if family == "quantile" else ("a power between 1 and 2", 1.5)
    )
    raise UsageError(f"The metric {family} takes {wanted}, as in {family}:{example}.")


def reported_metrics(main: Metric, outcomes: Outcomes) -> list[Metric]:
    """The main metric, then the others that apply."""
    hidden = {main.name, *([] if outcomes.decision.costs else ["cost"])}
    others = (m for m in METRICS.values() if m.suits(outcomes.classes) and m.name not in hidden)
    # A target that is learned by a deviance is scored by it too.
    deviance = outcomes.objective if outcomes.objective.kind == "deviance" else None
    return [main, *(m for m in others if m.is_always_reported or m.objective == deviance)]


def mean_loss(rows: Outcomes) -> float:
    """What ensembles and learners minimise: log loss, or the objective's loss."""
    if rows.classes:
        return METRICS["log_loss"](rows)
    return float(np.average(rows.objective.losses(rows.truth, rows.predicted[:, 0]), weights=rows.weight))
