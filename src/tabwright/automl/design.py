"""What a search chose, as plain data in the summary, so that it can be trained again on other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, field
from typing import Any, Self

from tabwright.automl.selection import Selection
from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.core.record import RECORD_CLASSES, record_name
from tabwright.core.result import Result
from tabwright.models import Learner, define
from tabwright.options import TrainOptions
from tabwright.preparation.problem import Problem

_OPTIONS = (
    *("target", "time", "group", "weight", "seed", "independent", "keep", "plan", "budget", "level"),
    *("cost", "threshold", "increasing", "decreasing", "keep_rows", "use", "sensitive"),
)
"""Those that still hold for other rows, and are plain data."""


class Member(Result):
    name: str
    preprocessing: dict[str, Any]
    learner: dict[str, Any]
    tuned: tuple[dict[str, int | float], ...]
    """What each fold found for the hyperparameters that were left open, such as the boosting rounds."""
    live: Any = field(default=None, compare=False, metadata={"saved": False})
    """The learner itself, which may hold an estimator that cannot be saved."""

    def built(self) -> Learner:
        return self.live or _built(self.learner)


class Lineup(Result):
    members: tuple[Member, ...]
    training_size: float
    """Of the folds on which they were tuned."""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        members = []
        for trial in selection.members:
            made = trial.candidate
            tuned = tuple(
                {k: v if isinstance(v, int) else float(v) for k, v in f.tuned.items()} for f in trial.fits
            )
            members.append(
                Member(made.name, asdict(made.preprocessing), _described(made.learner), tuned, made.learner)
            )
        return cls(tuple(members), selection.cv.training_size)


class Design(Result):
    """The members' weights are those of the model's ensembles."""

    options: dict[str, Any]
    read: dict[str, Any]
    recipe: str | None
    """The text of the user's own recipe, with the steps for any related tables."""
    columns: tuple[str, ...]
    """Those of the table that were offered to the search."""
    lineups: tuple[Lineup, ...]
    """For the ensemble, and then for any that predicts within the training period."""
    names_metric: bool

    @classmethod
    def of(
        cls, problem: Problem, options: TrainOptions, left_out: Sequence[Finding], *selections: Selection
    ) -> Self:
        assembled = problem.assembled
        given = {name: value for name, value in options.given().items() if name in _OPTIONS}
        given["plan"] = assembled.automatic and assembled.recipe is not None
        gone = {name for each in left_out if each.kind in ("leak", "dropped") for name in each.columns}
        return cls(
            given,
            {name: value for name, value in options.read.items() if name not in ("query", "table")},
            assembled.recipe.to_toml() if assembled.recipe else None,
            tuple(column.name for column in assembled.format.columns if column.name not in gone),
            tuple(map(Lineup.of, selections)),
            options.metric is not None,
        )


def _described(value: Any) -> Any:
    if isinstance(value, Learner):
        return {"use": record_name(type(value))} | {k: _described(v) for k, v in value.given().items()}
    if isinstance(value, tuple | list):
        return list(map(_described, value))
    return value if isinstance(value, str | int | float | None) else repr(value)


def _built(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    options = {name: _built(each) for name, each in value.items() if name != "use"}
    cls = define(value["use"]) or RECORD_CLASSES.get(value["use"])
    if not (cls and issubclass(cls, Learner)):
        raise TabwrightError(
            f"The learner {value['use']!r} is not defined here. Name its module with --import."
        )
    return cls(**options)
