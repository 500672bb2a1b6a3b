"""Listing the rows whose label is most likely wrong. No label is ever changed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tabwright.analysis.headline_score import Scored
from tabwright.automl import portfolio
from tabwright.automl.ensembling import fit_blend
from tabwright.automl.selection import Chosen, screen
from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.core.schema import unused_name
from tabwright.core.signatures import taking
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.cross_validation import FoldCache, held_out_outcomes
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.evaluation.splits import Fold, KFold
from tabwright.labels.suspects import Doubts, doubts
from tabwright.models import Boosting, Linear, as_learner
from tabwright.models.learner import FitOptions
from tabwright.options import ENGINE, ModelOptions
from tabwright.preparation.problem import Problem, frame_problem

_MOST_LISTED = 1000


@taking(ModelOptions, without=("metric", "positive", "cost", "threshold", "threads", *ENGINE))
def wrong_labels(table: Any, options: ModelOptions) -> pl.DataFrame:
    """The labelled rows, those whose label is most likely wrong first.

    Each row is predicted by models that did not learn from it: `model`, or by default a blend of a linear
    model and boosting.
    """
    problem, seed, model = frame_problem(table, options), options.seed, options.model
    screened = screen(problem.data, problem.assembled, seed)
    learners = [Linear(), Boosting(learning_rate=0.1, leaves=12)] if model is None else [as_learner(model)]
    candidates = [screened.designer.candidate("", portfolio.usual_style(each), each) for each in learners]
    data, folds = screened.data, KFold().folds_of(screened.data, seed)

    def predict(fold: Fold) -> list[Floats]:
        bench = FoldCache(data, fold, seed)
        return [bench.fit(each, FitOptions(seed), tune_on_held_out=True).predicted for each in candidates]

    with threadpool_limits(1):
        predictions = [np.concatenate(parts) for parts in zip(*parallel_map(predict, folds), strict=True)]
        members, blend = fit_blend(predictions, held_out_outcomes(data, folds))
    return _ranked(problem, [(data, folds, blend.combine([predictions[each] for each in members]))])


def found_in_training(problem: Problem, chosen: Chosen, scored: Scored) -> tuple[pl.DataFrame, list[Finding]]:
    """The top of the ranking, from the predictions that training made anyway, and what to say about it."""
    folds = [bench.fold for bench in chosen.benches]
    parts = [
        (chosen.screened.data, folds, chosen.held_out.predicted),
        (scored.data, scored.folds, scored.outcomes.predicted),
    ]
    ranked = _ranked(problem, parts)
    suspects = int(ranked["suspect"].sum())
    top = ranked.head(max(suspects, min(ranked.height // 10, _MOST_LISTED)))
    if not suspects:
        return top, []
    message = (
        f"Held-out predictions speak strongly against the {problem.data.target.name!r} of {suspects:,} of "
        f"the {counted(ranked.height, 'row')} checked. Those labels are wrong, or the cases unusual. None "
        "was changed; wrong_labels.csv (run.wrong_labels in Python) ranks them."
    )
    return top, [Finding("wrong_labels", message, (problem.data.target.name,))]


def _ranked(problem: Problem, parts: Sequence[tuple[Dataset, Sequence[Fold], Floats]]) -> pl.DataFrame:
    """Each part has predictions for its folds' held-out rows. A row that is predicted twice gets the mean."""
    data = problem.data
    totals, counts = np.zeros((len(data), max(data.classes, 1))), np.zeros(len(data))
    for part, folds, predicted in parts:
        assert part.origins is not None
        origins = part.origins[np.concatenate([fold.held_out for fold in folds])]
        is_own = origins >= 0
        np.add.at(totals, origins[is_own], predicted[is_own])
        np.add.at(counts, origins[is_own], 1)
    rows = np.flatnonzero(counts)
    found = doubts(data.y[rows], totals[rows] / counts[rows, None])
    return _table(problem, rows[found.ranking], found)


def _table(problem: Problem, rows: Positions, found: Doubts) -> pl.DataFrame:
    data, order = problem.data, found.ranking
    suggested, classes = found.suggested[order], problem.classes.alias("")
    columns = {
        "label": classes.gather(data.y[rows])
        if data.classes
        else data.frame.get_column(data.target.name).alias("").gather(rows),
        "suggested": classes.gather(suggested) if data.classes else suggested,
        "doubt": found.doubt[order].round(4),
        "suspect": found.is_suspect[order],
    }
    keys = {
        unused_name(name, ["row", *columns]): data.frame.get_column(name).alias("").gather(rows)
        for name in problem.assembled.row_keys
        if name in data.frame
    }
    return pl.DataFrame({"row": problem.row_numbers.gather(rows), **keys, **columns})
