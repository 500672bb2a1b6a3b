"""What `train`, `cluster` and `load` return: a model, with its summary beside it.

Predicting needs the model alone, so the code of the summary and the report is imported only on use.
"""

import json
import warnings
from collections.abc import Callable, Mapping, Sized
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    cast,
    overload,
)

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from tabwright.api.folder import DESIGN_FILE, MODEL_FILE, SUMMARY_FILE, run_folder
from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.formatting import as_json, as_plain
from tabwright.core.frames import only
from tabwright.core.signatures import method_taking
from tabwright.core.stats import Floats
from tabwright.io.files.inputs import one_job, remembers_inputs
from tabwright.io.frames import as_row, is_frame, like_input, unnamed_columns
from tabwright.io.saved import archive
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.missing import without
from tabwright.options import ENGINE, MonitorOptions, NewRowOptions, PredictOptions, RefitOptions
from tabwright.prediction.model import Model, SupervisedModel
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.new_rows import NewRows

if TYPE_CHECKING:
    from tabwright.analysis.new_rows_score import Evaluation
    from tabwright.analysis.summary import Summary
    from tabwright.api.monitor import Monitoring
    from tabwright.clustering.summary import ClusterSummary
    from tabwright.prediction.reasons.explainer import Explainer
    from tabwright.report.drawing import Chart

M = TypeVar("M", bound=Model)
S = TypeVar("S")
P = ParamSpec("P")
Predicted: TypeAlias = tuple[Any, list[Finding], pl.Series | None]
"""A frame or `Partitions`, what was noticed, and where each row was if they have been ranked."""
_DEFAULTS = NewRowOptions(), PredictOptions()
_SCALARS = frozenset({str, int, float, bool, date, datetime, NoneType})


class _Predict(Protocol[P]):
    """For type checkers: predictions come in the kind of table that was given."""

    @overload
    def __call__(self, table: str | PathLike[str], /, *more: P.args, **options: P.kwargs) -> pl.DataFrame: ...
    @overload
    def __call__(self, table: Mapping[str, Any], /, *more: P.args, **options: P.kwargs) -> dict[str, Any]: ...
    @overload
    def __call__(self, table: S, /, *more: P.args, **options: P.kwargs) -> S: ...


def _like_its_input(method: Callable[Concatenate[Any, Any, P], Any]) -> _Predict[P]:
    return cast(_Predict[P], method)


def _is_record(rows: Any) -> bool:
    if not isinstance(rows, Mapping):
        return False
    return _SCALARS.issuperset(map(type, rows.values())) or not any(map(np.ndim, rows.values()))


def _as_table(rows: Any) -> Any:
    return as_row(rows) if _is_record(rows) else rows


def _like(table: Any, rows: Any, origins: pl.Series | None = None) -> Any:
    if not isinstance(table, pl.DataFrame):
        return table.to_frame()
    return table.row(0, named=True) if _is_record(rows) else like_input(table, rows, None, origins)


class SavedRun(Generic[M]):
    rows_file: ClassVar[str]

    def __init__(self, model: M, summary: Any, recipe_text: str, rows: pl.DataFrame | None = None) -> None:
        """`summary` may be JSON text. `rows` is a table that names training rows, so no model file has it."""
        self.model, self._summary, self.recipe_text, self._rows = model, summary, recipe_text, rows

    def _parsed(self, kind: type[S]) -> S:
        if not isinstance(self._summary, str):
            return self._summary
        try:
            return TypeAdapter(kind).validate_python(json.loads(self._summary))
        except (ValueError, ValidationError) as error:
            raise TabwrightError(
                "The model's summary is damaged. Restore the file, or train again."
            ) from error

    @property
    def summary(self) -> Any:
        raise NotImplementedError

    @property
    def recipe(self) -> FittedRecipe:
        return self.model.recipe

    @property
    def needed_columns(self) -> tuple[ColumnFormat, ...]:
        """The columns that new rows must have."""
        assembly = self.model.assembly
        assert assembly.format
        return assembly.format.only(assembly.for_outputs(self.model.inputs).needed).columns

    def empty_prediction(self, options: PredictOptions | None = None) -> pl.DataFrame:
        """For a row with no values. It shows the columns and types of any prediction."""
        empty = as_row({column.name: None for column in self.needed_columns})
        return self.predict_table(empty, replace(options or PredictOptions(), without_history=True))[0]

    def report(self) -> str:
        """The text of `report.html`."""
        raise NotImplementedError

    @_like_its_input
    @fork_safe
    @method_taking(PredictOptions, without=ENGINE)
    def predict(self, rows: Any, options: PredictOptions) -> Any:
        """A row of predictions for each row, in the kind of table that was given (Polars for a path).

        One record, as a dict, gives a dict, and a list of them a list.
        """
        if isinstance(rows, list | tuple) and not rows:
            return []
        if (one := self.predict_one(rows, options)) is not None:
            if isinstance(rows, Mapping | list | tuple):
                return one if isinstance(rows, Mapping) else [one]
            assert self.model.for_records
            return like_input(self.model.for_records.as_frame(one), rows)
        # A file's keys come back as `tw.read` gives them, which is what they will be joined to.
        is_path = isinstance(rows, str | PathLike)
        predictions, findings, origins = self.predict_table(_as_table(rows), options, typed_keys=is_path)
        warn_of(findings)
        return _like(predictions, rows, origins)

    def predict_one(self, rows: Any, options: NewRowOptions) -> dict[str, Any] | None:
        """The prediction, if `rows` is just one that has no need of `predict_table`, which is slower."""
        is_one = _is_record(rows) or (isinstance(rows, Sized) and len(rows) == 1 and is_frame(rows))
        # Tables are looked at first, as a frame cannot be compared with None.
        is_plain = options.related is None and options.tables is None and options in _DEFAULTS
        return (
            self.model.for_records.predict(rows) if is_one and is_plain and self.model.for_records else None
        )

    def predict_table(self, source: Any, options: PredictOptions, **manner: Any) -> Predicted:
        """What `predict`, its command and the server share. `manner` is as for `Model.predict`."""
        if options.reasons or options.top:
            raise UsageError(
                "--reasons and --top need a model that predicts a target from each row's columns."
            )
        return *self.model.predict(source, options, **manner), None

    def _repr_html_(self) -> str:
        from tabwright.report.page import framed

        return framed(self.report())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, or only the model if the path ends in `.tabwright`."""
        from tabwright.io.write.table import write_table

        if Path(path).suffix == ".tabwright":
            summary = json.dumps(as_plain(self.summary, exact=True), allow_nan=False)
            with one_job(self):
                beside = {SUMMARY_FILE: summary, DESIGN_FILE: self.recipe_text}
                archive.save(self.model, path, overwrite=overwrite, beside=beside)
            return
        with run_folder(path, self.recipe_text, overwrite, self) as folder:
            self.save(folder / MODEL_FILE)
            for finding in write_table(self._rows, folder / self.rows_file) if self._rows is not None else ():
                warnings.warn(finding.message, stacklevel=2)  # No command prints these itself.
            (folder / SUMMARY_FILE).write_text(as_json(self.summary), encoding="utf-8")
            (folder / "report.html").write_text(self.report(), encoding="utf-8")


class Run(SavedRun[SupervisedModel]):
    """A trained model, with all that is known about it."""

    rows_file = "wrong_labels.csv"

    @cached_property
    def summary(self) -> "Summary":
        from tabwright.analysis.summary import Summary

        return self._parsed(Summary)

    @property
    def wrong_labels(self) -> pl.DataFrame | None:
        """The rows whose label is most likely wrong. A loaded run has none."""
        return self._rows

    def __repr__(self) -> str:
        summary = self.summary
        score = f", {summary.metric} {summary.test[summary.metric]}" if summary.metric in summary.test else ""
        return f"Run({summary.task} model of {summary.target!r}{score})"

    @fork_safe
    @method_taking(NewRowOptions, without=("keep",))
    def evaluate(self, rows: Any, options: NewRowOptions) -> "Evaluation":
        """Score the model on new labelled rows."""
        from tabwright.analysis.new_rows_score import evaluate

        return evaluate(self.model, rows, options, self.summary.test.get(self.summary.metric))

    @remembers_inputs
    @method_taking(RefitOptions)
    def refit(self, rows: Any, options: RefitOptions) -> "Run":
        """A new run: this one's members, settings and weights, trained on these rows with no search."""
        from tabwright.api.refit import refit

        return Run(*refit(self.model, self.summary, rows, options))

    @fork_safe
    @method_taking(MonitorOptions, without=("keep", *ENGINE))
    def monitor(self, rows: Any, options: MonitorOptions) -> "Monitoring":
        """Whether the model still holds: the drift of new rows, and their score if they have labels."""
        from tabwright.api.monitor import monitor

        return monitor(self, rows, options)

    @cached_property
    def _explainer(self) -> "Explainer":
        from tabwright.prediction.reasons.explainer import Explainer

        return Explainer(self.model)

    def predict_table(self, source: Any, options: PredictOptions, **manner: Any) -> Predicted:
        if not (options.reasons or options.top):
            return super().predict_table(source, options, **manner)
        from tabwright.prediction.shortlist import Shortlist

        return Shortlist(self._explainer, options).predict(source, **manner)

    @fork_safe
    @method_taking(NewRowOptions, without=("keep", *ENGINE))
    def predict_proba(self, rows: Any, options: NewRowOptions) -> Floats:
        """An array with a row for each row, and a column for each class of `summary.classes`."""
        if not self.model.labels:
            raise UsageError(
                f"{self.model.target.name!r} is a number, so it has no probabilities. Use predict."
            )
        if isinstance(rows, list | tuple) and not rows:
            return np.empty((0, len(self.model.labels)))
        names = [f"probability_{label}" for label in self.model.labels]
        if (one := self.predict_one(rows, options)) is not None:
            return np.array([[one[name] for name in names]])
        table, findings = self.model.predict(_as_table(rows), options)
        warn_of(findings)
        whole = table if isinstance(table, pl.DataFrame) else table.collect(lambda part, _: part, names)
        return only(whole, names).to_numpy(writable=True)

    @_like_its_input
    @fork_safe
    @method_taking(NewRowOptions, without=("keep", *ENGINE))
    def contributions(self, rows: Any, options: NewRowOptions) -> Any:
        """Each source column's Shapley value in each row, and `base`, in the kind of table that was given.

        A row adds up to its prediction, or to the log-odds of the positive class. Among several classes, it
        adds up to those of the predicted one.
        """
        if isinstance(rows, list | tuple) and not rows:
            return []

        def explain(new: NewRows, made: pl.DataFrame, _: pl.DataFrame) -> pl.DataFrame:
            found, unpredicted = self._explainer.contributions(new.frame), made["prediction"].is_null()
            return pl.DataFrame({name: without(v, unpredicted) for name, v in unnamed_columns(found).items()})

        table, findings = self.model.predict(_as_table(rows), options, finish=explain)
        warn_of(findings)
        return _like(table, rows)

    def report(self) -> str:
        from tabwright.report.page import render
        from tabwright.report.reason_charts import reason_charts

        return render(self.summary, reason_charts(self.model))

    def charts(self) -> "dict[str, Chart]":
        """The report's charts by name, such as `roc`, `effect:age` and `column:age`."""
        from tabwright.report.page import charts_of

        return charts_of(self.summary)


class Clusters(SavedRun[Model]):
    """A clustering, which can assign new rows."""

    rows_file = "clusters.csv"

    @cached_property
    def summary(self) -> "ClusterSummary":
        from tabwright.clustering.summary import ClusterSummary

        return self._parsed(ClusterSummary)

    @property
    def assignments(self) -> pl.DataFrame | None:
        """The cluster of each row that was clustered. A loaded clustering has none."""
        return self._rows

    def __repr__(self) -> str:
        found = counted(len(self.summary.clusters), "cluster")
        return f"Clusters({found}{'' if self.summary.structure else ', no real structure'})"

    def report(self) -> str:
        from tabwright.report.cluster_page import render

        return render(self.summary)
