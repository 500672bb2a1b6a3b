"""The refit job: `train`, with an earlier run's design in place of the search."""

import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.analysis.run_findings import by_gravity
from tabwright.analysis.summary import Summary
from tabwright.analysis.two_models import against_old
from tabwright.api.folder import DESIGN_FILE
from tabwright.api.training import Trained, train_model
from tabwright.automl.design import Design
from tabwright.automl.replay import Replay
from tabwright.core.disclosure import masked
from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.findings import Finding, Quote, warn_of
from tabwright.evaluation.scorers import OWN, Scorer
from tabwright.options import NewRowOptions, RefitOptions, TrainOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.recipe.recipe import Recipe

_FOR_ANY_FILE = ("types", "missing", "not_missing", "keep_sentinels")
_NO_CURVES = "This is a refit of an earlier design. The first run's report has its learning curves."


def refit(old: SupervisedModel, summary: Summary, table: Any, given: RefitOptions) -> Trained:
    design = summary.design
    if design is None:
        raise TabwrightError(
            "This run was saved without its design, by an earlier release. Train once more, and the new run "
            "can be refitted."
        )
    # How a file is laid out and written carries over only to another of its kind.
    is_alike = (
        isinstance(table, str | Path) and Path(table).suffix.lower() == Path(summary.source).suffix.lower()
    )
    read = {name: value for name, value in design.read.items() if is_alike or name in _FOR_ANY_FILE}
    keywords: dict[str, Any] = (
        design.options | given.given() | {"tables": None, "read": read | dict(given.read)}
    )
    options = TrainOptions(
        **keywords,
        task="classification" if summary.classes else "regression",
        positive=summary.positive,
        metric=_metric(old, design),
        recipe=_recipe(design, given),
    )
    replay = Replay(design, old, summary.excluded)
    model, new, recipe_text, wrong_labels = train_model(table, options, replay)
    assert replay.problem and replay.scored
    tables = {name: each for name, each in (given.tables or {}).items() if name in old.assembly.tables}
    related = given.related if old.assembly.has_related else None
    reading = NewRowOptions(tables=tables, related=related, without_history=True)
    try:
        compared, findings = against_old(old, replay.problem, replay.scored, reading)
    except TabwrightError as error:
        cause = Finding.of("not_compared", "The old model cannot score these rows: ", Quote(str(error)))
        compared, findings = [], [masked(cause, ())]  # An error may show a cell.
    new = replace(
        new,
        comparisons=(*new.comparisons[:1], *compared),
        findings=tuple(by_gravity([*findings, *new.findings])),
        diagnosis=new.diagnosis and replace(new.diagnosis, verdicts=(), advice=_NO_CURVES),
        is_refit=True,
    )
    warn_of(new.findings)
    return model, new, recipe_text, wrong_labels


def _metric(old: SupervisedModel, design: Design) -> Any:
    """By default a target's shape sets the loss, which naming the default metric would change."""
    metric = old.metric
    if metric.startswith(OWN) and not isinstance(metric, Scorer):
        raise UsageError(
            f"The run was scored by your own {metric!r}, which is not saved. Train anew with it."
        )
    return metric if design.names_metric else None


def _recipe(design: Design, given: RefitOptions) -> Recipe | None:
    if design.recipe is None:
        if given.tables or given.related is not None:
            raise UsageError("This was trained with no other tables. Leave out --with and --related.")
        return None
    # Related tables are found by name, so any stand-in will do for their old places.
    tables = tomllib.loads(design.recipe).get("tables", {})
    frames = {name: each for name, each in tables.items() if isinstance(each, dict) and "path" not in each}
    found = {
        name: pl.DataFrame()
        for name, each in frames.items()
        if each.get("related") and given.related is not None
    }
    found |= given.tables or {}
    if absent := [name for name in frames if name not in found]:
        raise UsageError(
            f"Training was given {quoted(absent)} as a frame. Give it again, with --with or --related."
        )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, DESIGN_FILE)).write_text(design.recipe, encoding="utf-8")
        return Recipe.read(file, tables=found)
