"""A second ensemble, where a time or an entity was found and not named: new rows may still be familiar."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tabwright.automl.budget import Clock
from tabwright.automl.scoring_plan import ScoringPlan
from tabwright.automl.screening import CandidateBuilder
from tabwright.automl.selection import Selection
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.frames import as_labels
from tabwright.core.schema import series
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.stricter_splits import names_of
from tabwright.options import TrainOptions
from tabwright.prediction.model import Interpolator


def fit_interpolator(
    plan: ScoringPlan,
    rows: Dataset,
    select: Callable[[CandidateBuilder], Selection],
    options: TrainOptions,
    clock: Clock,
) -> tuple[Interpolator | None, list[Selection]]:
    """It predicts no scored row, so all `rows` may choose it. The `clock` limits its final fit."""
    structure, entity, known = plan.data.structure, plan.data.entity, None
    if not structure or options.member or dict(rows.target.directions).keys() & names_of(structure):
        return None, []
    builder = plan.screened
    left_out = builder.assembled.named_in(builder.left_out)
    if entity and (entity in left_out or (known := _known(rows, entity)) is None):
        return None, []
    selection = select(replace(builder, data=rows.without(builder.data.removed - {entity})))
    intervals = selection.held_out.prediction_intervals(options.level)
    ensemble = selection.refit(rows, clock)[0]
    return Interpolator(ensemble, intervals and intervals.for_target(rows.y), known), [selection]


def _known(rows: Dataset, entity: str) -> pl.DataFrame | None:
    """The entities that a model may name. None if they have under a quarter of the rows."""
    counts = as_labels(series(rows.frame, entity)).drop_nulls().alias("entity").value_counts()
    counts = counts.filter(pl.col("count") >= (LEAST_ROWS if rows.shareable else 1))
    return counts.select("entity").sort("entity") if 4 * counts["count"].sum() >= len(rows) else None
