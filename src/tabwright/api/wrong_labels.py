"""Listing the rows whose label is most likely wrong. No label is ever changed."""

from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tabwright.automl import portfolio
from tabwright.automl.ensemble_weights import fit_blend
from tabwright.automl.screening import screen
from tabwright.automl.selection import Selection
from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.core.schema import unused_name
from tabwright.core.signatures import taking
from tabwright.core.stats import Floats
from tabwright.evaluation.cross_validation import CrossValidation, OutOfFold
from tabwright.evaluation.splits import KFold
from tabwright.labels.suspects import Doubts, doubts
from tabwright.models import Boosting, Linear, as_learner
from tabwright.options import ENGINE, ModelOptions
from tabwright.preparation.problem import Problem, read_problem

_MOST_LISTED = 1000


@taking(ModelOptions, without=("metric", "positive", "cost", "threshold", "threads", *ENGINE))
def wrong_labels(table: Any, options: ModelOptions) -> pl.DataFrame:
    """The labelled rows, those whose label is most likely wrong first.

    Each row is predicted by models that did not learn from it: `model`, or by default an ensemble of a
    linear model and boosting.
    """
    problem, model = read_problem(table, options), options.model
    builder = screen(problem.data, problem.assembled, options.seed)
    learners = [Linear(), Boosting(learning_rate=0.1, leaves=12)] if model is None else [as_learner(model)]
    candidates = [builder.candidate("", portfolio.usual_preprocessing(each), each) for each in learners]
    cv = CrossValidation.of(builder.data, KFold(), options)
    with threadpool_limits(1):
        predictions = [trial.predicted for trial in cv.run(*candidates, tune_on_held_out=True)]
        members, blend = fit_blend(predictions, cv.baseline)
    return _ranked(problem, (cv, blend.combine([predictions[each] for each in members])))[0]


def found_in_training(
    problem: Problem, selection: Selection, scored: OutOfFold
) -> tuple[pl.DataFrame, list[Finding]]:
    """The top of the ranking, from the predictions that training made anyway, and what to say about it."""
    ranked, found = _ranked(
        problem, (selection.cv, selection.held_out.predicted), (scored.cv, scored.outcomes.predicted)
    )
    suspects = int(ranked["suspect"].sum())
    top = ranked.head(max(suspects, min(ranked.height // 10, _MOST_LISTED)))
    if not found.excess:
        return top, []
    name, (unlikely, expected) = problem.data.target.name, found.excess
    message = (
        f"Held-out predictions speak strongly against the {name!r} of {unlikely:,} of the "
        f"{counted(ranked.height, 'row')} checked, where chance would give about {expected:,.0f}. "
        "None was changed; wrong_labels.csv (run.wrong_labels in Python) ranks them."
    )
    return top, [Finding("wrong_labels", message, (name,), count=unlikely)]


def _ranked(problem: Problem, *sources: tuple[CrossValidation, Floats]) -> tuple[pl.DataFrame, Doubts]:
    """Each source has predictions for its held-out rows. A row that is predicted twice gets the mean."""
    data = problem.data
    totals, counts = np.zeros((len(data), max(data.classes, 1))), np.zeros(len(data))
    for cv, predicted in sources:
        assert cv.data.origins is not None
        origins = cv.data.origins[cv.rows]
        is_own = origins >= 0
        np.add.at(totals, origins[is_own], predicted[is_own])
        np.add.at(counts, origins[is_own], 1)
    rows = np.flatnonzero(counts)
    found = doubts(data.y[rows], totals[rows] / counts[rows, None])
    order, rows = found.ranking, rows[found.ranking]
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
    return pl.DataFrame({"row": problem.row_numbers.gather(rows), **keys, **columns}), found
