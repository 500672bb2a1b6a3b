"""From the options and the target's values to what a model aims at, and the constraints that it keeps."""

from dataclasses import replace

import numpy as np

from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.objective import Objective
from tabwright.core.schema import series
from tabwright.core.target import Target
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import METRICS, metric_named
from tabwright.evaluation.monotone import check_order_is_kept
from tabwright.evaluation.thresholds import positive_class
from tabwright.options import ModelOptions
from tabwright.recipe.fitted import FittedRecipe
from tabwright.steps.helpers.known_orders import recognise_order

_MANY_ZEROS = 0.15
_LARGEST_TYPICAL_COUNT = 10


def aimed_target(
    data: Dataset, labels: list[str], options: ModelOptions, assembly: FittedRecipe | None = None
) -> Target:
    """`assembly` holds the leading steps, which made `data`."""
    target = replace(data.target, ranks=_ranks(data.target))
    if not data.classes:
        target = replace(target, objective=_objective(data, options))
    if not (options.increasing or options.decreasing):
        return target
    if data.classes > 2 and not target.ranks:
        raise UsageError(
            f"The classes of {target.name!r} have no order, so a prediction can neither rise nor fall. Leave "
            "--increasing and --decreasing out, or give the target as an ordered category."
        )
    for name in set(options.increasing) & set(options.decreasing):
        raise UsageError(f"{name!r} is named by both --increasing and --decreasing. Leave one of them out.")
    directions = dict.fromkeys(options.increasing, 1) | dict.fromkeys(options.decreasing, -1)
    directions = {name: way for name, way in directions.items() if name not in data.removed}
    for name in directions:
        _check_constrained(data, name)
    if assembly:
        check_order_is_kept(assembly.stages, directions)
    counts = np.bincount(data.y).tolist() if data.classes else []
    sign = -1 if data.classes and positive_class(labels, counts, options.positive) == 0 else 1
    return replace(target, directions=tuple((name, sign * way) for name, way in directions.items()))


def _objective(data: Dataset, options: ModelOptions) -> Objective:
    y, name = data.y, data.target.name
    if options.metric is None:
        # A log link may not suit. The default search tries both ways, but a named learner has only one.
        if options.model is not None or y.min() < 0 or (y == 0).mean() < _MANY_ZEROS:
            return Objective()
        # The mean is still the aim, as RMSE asks. A deviance learns it from such rows with less noise.
        is_count = not (y % 1).any() and np.median(y[y > 0]) <= _LARGEST_TYPICAL_COUNT
        return METRICS["poisson" if is_count else "tweedie"].objective
    metric = metric_named(options.metric, 0)
    if (undefined := np.isnan(metric.objective.losses(y, np.ones(len(y))))).any():
        fault, other = ("0", "mae") if metric.objective.kind == "relative" else ("negative", "rmse")
        raise TabwrightError(
            f"{name!r} is {fault} in {counted(int(undefined.sum()), 'row')}, for which {metric.name} has no "
            f"value. Correct or remove those rows, or choose another metric, such as {other}."
        )
    return metric.objective


def _ranks(target: Target) -> tuple[int, ...]:
    column, classes = target.column, target.classes
    if len(classes) <= 2 or column.measure == "nominal":
        return ()
    if column.order or column.kind == "number":
        return tuple(range(len(classes)))
    order = None if column.declared else recognise_order(classes, letters=False)
    return tuple(map(order.index, classes)) if order else ()


def _check_constrained(data: Dataset, name: str) -> None:
    column = data.schema[name]
    remedy = "Leave it out of --increasing and --decreasing"
    if column.role != "feature":
        raise UsageError(f"{name!r} is the {column.role} column, and not a feature. {remedy}.")
    is_ordered = column.kind in ("number", "boolean") or bool(column.order)
    if column.kind == "category" and not column.declared and not is_ordered:
        levels = series(data.frame, name).drop_nulls().unique().to_list()
        is_ordered = recognise_order(levels, letters=False) is not None
    if not is_ordered or column.measure == "nominal":
        raise UsageError(
            f"{name!r} holds neither numbers nor ordered levels. {remedy}, or derive a number from it first."
        )
