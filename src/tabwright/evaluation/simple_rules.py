"""The rules that a user would try before any model: a constant, each group's own mean, the last value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.frames import level_numbers, row_hashes
from tabwright.core.objective import Objective
from tabwright.core.schema import series
from tabwright.core.stats import Floats
from tabwright.evaluation.cross_validation import CrossValidation, OutOfFold
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.evaluation.metrics import Metric, mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, HoldOut
from tabwright.prediction.timeline import DAY

_MOST_ROWS, _MOST_COLUMNS = 10_000, 100


@dataclass(frozen=True)
class _Rule:
    """It gives a row the usual target of the training rows that share its key."""

    name: str
    key: Positions
    latest: bool = False
    """Whether only the latest of those rows count."""
    otherwise: "_Rule | None" = None

    def predicted(self, data: Dataset, fold: Fold) -> Floats:
        rows, size = fold.training, self.key.max() + 1
        if self.latest and data.times is not None:
            last = np.full(size, -np.inf)
            np.maximum.at(last, self.key[rows], data.times[rows])
            rows = rows[data.times[rows] == last[self.key[rows]]]
        key, wanted, y, weight = self.key[rows], self.key[fold.held_out], data.y[rows], data.weight[rows]
        usual = self.otherwise.predicted(data, fold) if self.otherwise else None
        totals = np.bincount(key, weight, size)[wanted, None]
        if data.classes:
            counts = np.bincount(key * data.classes + y, weight, size * data.classes).reshape(size, -1)[
                wanted
            ]
            # One made-up row keeps a small group from being certain.
            return counts / totals if usual is None else (counts + usual) / (totals + 1)
        own = _centres(key, y, weight, size, data.target.objective)[wanted, None]
        if usual is not None and data.target.objective.kind == "deviance":  # It is infinite at 0.
            return (own * totals + usual) / (totals + 1)
        return own if usual is None else np.where(totals > 0, own, usual)


def _centres(key: Positions, y: Floats, weight: Floats, size: int, objective: Objective) -> Floats:
    if objective.aims_at_mean:
        return np.bincount(key, weight * y, size) / np.maximum(np.bincount(key, weight, size), 1e-300)
    centres, order = np.zeros(size), np.argsort(key, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
        centres[key[rows[0]]] = (
            objective.best_constant(y[rows], weight[rows]) if len(rows) > 2 else y[rows].mean()
        )
    return centres


def baseline_constant(data: Dataset) -> Floats:
    """What `baseline` stands for in results. Under the absolute error it is the mean too, not the median."""
    if data.classes:
        return data.constant()
    return np.array([_baseline_objective(data).best_constant(data.y, data.weight)])


def baseline_name(data: Dataset) -> str:
    return f"the training rows' {_centre_name(data, _baseline_objective(data))}"


def _baseline_objective(data: Dataset) -> Objective:
    return Objective() if data.target.objective == Objective("quantile") else data.target.objective


def baseline_of(scored: OutOfFold) -> Outcomes:
    cv = scored.cv
    constants = [np.tile(baseline_constant(cv.data.take(f.training)), (len(f.held_out), 1)) for f in cv.folds]
    return scored.outcomes.with_predictions(np.concatenate(constants))


def best_simple_rule(
    scored: OutOfFold, metric: Metric, columns: Collection[str], keys: Collection[str]
) -> tuple[str, Outcomes]:
    """Its name and its predictions. Training rows choose among `columns`, and `keys` may name the series.

    The few finalists are compared on the scored rows, which can only make the model look worse.
    """
    data, folds = scored.cv.data, scored.cv.folds
    centre = _centre_name(data, data.target.objective)
    constant = _Rule(f"the training rows' {centre}", np.zeros(len(data), np.intp))

    def own_mean(*names: str) -> _Rule:
        key = level_numbers(pl.Series(row_hashes(data.frame, names)))
        return _Rule(f"the {centre} for each {quoted(names)}", key, otherwise=constant)

    timeline = data.timeline if data.times is not None else None
    named = [name for name in keys if name in data.frame and not (timeline and name in timeline.names)]
    best = _best_column(data.take(folds[0].training), [*columns, *named], scored.cv.seed)
    groupings = [names for names in dict.fromkeys([best, tuple(named)]) if names]
    rules = [constant, *(own_mean(*names) for names in groupings)]
    if timeline and data.times is not None:
        for names, parent in zip([(), *groupings], list(rules), strict=True):
            whose = f" of each {quoted(names)}" if names else ""
            rules.append(_Rule(f"the last value{whose}", parent.key, True, parent))
            for season, phase in _seasons(data.times) if timeline.has_dates else ():
                key = level_numbers(pl.Series(parent.key * (phase.max() + 1) + phase))
                rules.append(_Rule(f"the value{whose} {season}", key, True, parent))
    tried = [
        (
            rule.name,
            scored.outcomes.with_predictions(np.concatenate([rule.predicted(data, f) for f in folds])),
        )
        for rule in rules
    ]
    return min(tried, key=lambda each: metric.badness(metric(each[1])))


def _centre_name(data: Dataset, objective: Objective) -> str:
    if data.classes:
        return "class shares"
    if objective.kind == "quantile":
        return "median" if objective.level == 0.5 else f"{objective.level:g} quantile"
    return "mean" if objective.aims_at_mean else "typical value"


def _best_column(training: Dataset, names: Collection[str], seed: int) -> tuple[str, ...]:
    data = training.take(np.sort(np.random.default_rng(seed).permutation(len(training))[:_MOST_ROWS]))
    if len(np.unique(data.units if data.times is None else data.times)) < 4:
        return ()
    cv = CrossValidation(data, HoldOut(share=0.3).folds_of(data, seed), seed, 1)
    losses, constant, present = {}, _Rule("", np.zeros(len(data), np.intp)), {*data.frame.columns}
    for name in [name for name in dict.fromkeys(names) if name in present][:_MOST_COLUMNS]:
        values = series(data.frame, name)
        is_label = data.schema[name].kind in ("category", "boolean") or values.dtype.is_integer()
        if is_label and (key := level_numbers(values)).max() <= len(data) / 3:
            losses[name] = mean_loss(
                cv.outcomes(_Rule("", key, False, constant).predicted(data, cv.folds[0]))
            )
    return (min(losses, key=losses.__getitem__),) if losses else ()


def _seasons(times: Floats) -> Iterator[tuple[str, Positions]]:
    """Each row's place in each season that suits the spacing of the times."""
    step = np.median(np.diff(np.unique(times))) / DAY if np.ptp(times) else np.inf
    hours = (times // 3600).astype(np.int64)
    if step < 1:
        yield "at the same hour of the last day", hours % 24
    if step < 7:
        yield "at the same time of the last week", hours % (24 * 7)
    if step <= 14:
        yield "52 weeks before", hours % (24 * 364)
    elif step < 360:
        yield "a year before", hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
