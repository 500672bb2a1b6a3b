"""A fitted model: all that `predict` needs, and nothing of its report. These records are the saved format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.errors import TabwrightError, counted, suggestion
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import as_labels
from tabwright.core.record import Record
from tabwright.core.schema import namer, series
from tabwright.core.stats import Floats
from tabwright.core.target import Target
from tabwright.io.values.missing import without
from tabwright.options import NewRowOptions
from tabwright.prediction.class_ranges import class_range
from tabwright.prediction.decision import Decision
from tabwright.prediction.drift import ColumnReference, drift_findings
from tabwright.prediction.ensemble import Ensemble
from tabwright.prediction.intervals import COVERAGE, PredictionIntervals
from tabwright.prediction.seen_rows import SeenRows
from tabwright.prediction.timeline import Period
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.history import REMEDY
from tabwright.recipe.new_rows import NewRows, take_in

if TYPE_CHECKING:
    from tabwright.engines.partitioned.partitions import Partitions
    from tabwright.prediction.one_record import RecordPredictor


class Model(Record, eq=False):
    """What supervised models and clusterings share."""

    assembly: FittedRecipe
    """How the training file was read, and the leading steps that join, aggregate or make the target."""
    inputs: tuple[str, ...]
    """The assembled columns that the model uses."""
    keys: tuple[str, ...]
    """The columns that tell which row a prediction is for."""
    numbered: bool
    """Whether the training table had no key, so that only its position tells which row is which."""
    recipe: FittedRecipe
    """The whole recipe of the best single member, for `apply`, `export` and `explain`."""
    reference: tuple[ColumnReference, ...]

    def __init_subclass__(cls, **options: Any) -> None:
        cls.__repr__ = Model.__repr__  # type: ignore[method-assign]  # Or the dataclass would list every array.
        super().__init_subclass__(**options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({counted(len(self.inputs), 'input column')})"

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(replace(self)))  # Without what was compiled, which cannot be copied to workers.

    @property
    def for_records(self) -> "RecordPredictor | None":
        """A quicker `predict` for one row, with the default options."""
        return None

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        """Its own columns for assembled rows, ending in `notes`."""
        raise NotImplementedError

    def read(self, source: Any, options: NewRowOptions, *also: str, keys: Sequence[str] = ()) -> NewRows:
        """New rows with the model's inputs, and `also` these columns."""
        return take_in(
            self.assembly,
            source,
            options,
            options.tables,
            outputs=(*self.inputs, *also),
            keys=keys,
            keep=options.keep,
            history="noted" if options.without_history else "required",
        )

    def drift(self, frame: pl.DataFrame, *also: str) -> list[Finding]:
        # Counts and ages of related records grow as a matter of course. Their tables have other checks.
        names = {*self.inputs, *also} - self.assembly.related_features
        return drift_findings((column for column in self.reference if column.name in names), frame)

    def predict(
        self,
        source: Any,
        options: NewRowOptions,
        *,
        typed_keys: bool = False,
        numbered: bool = False,
        finish: Callable[[NewRows, pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None,
    ) -> tuple["pl.DataFrame | Partitions", list[Finding]]:
        """The predictions on the engine that holds `source`, and all that was noticed.

        `finish` remakes each partition, from its rows, the model's own columns and the whole of it.
        """
        incoming = self.read(source, options, keys=() if typed_keys else self.keys)
        keep, without_history = options.keep, options.without_history

        def predicted(rows: NewRows) -> pl.DataFrame:
            made = self.predictions(rows)
            if not without_history and (refused := self._refused(rows)).any():
                made = made.with_columns(without(v, refused) for v in made.drop("notes"))
            beside = self._beside(rows, keep)
            fresh = namer(made.columns)
            columns = [*(values.alias(fresh(name)) for name, values in beside.items()), *made]
            if numbered and self.numbered:
                columns.append(pl.int_range(1, made.height + 1, eager=True).alias(fresh("row")) + rows.start)
            return finish(rows, made, pl.DataFrame(columns)) if finish else pl.DataFrame(columns)

        findings = [*incoming.findings, *self.drift(incoming.sample())]
        if not without_history and incoming.history.columns and (refused := incoming.count(self._refused)):
            fact = "There is no prediction for ", Tally(refused, "row"), " whose earlier rows are absent; "
            remedy = f"the notes say which are needed. {REMEDY}"
            findings.append(
                Finding.of("no_history", *fact, remedy, serious=True, options=("without_history",))
            )
        return incoming.each(predicted), findings

    def _refused(self, rows: NewRows) -> pl.Series:
        """Rows that lack their history. One whose target is known was given as history, and asks nothing."""
        target = self.assembly.outputs.with_role("target")
        if target is None or target.name not in rows.frame:
            return rows.lacks_history
        return rows.lacks_history & series(rows.frame, target.name).is_null()

    def _beside(self, rows: NewRows, keep: Sequence[str]) -> dict[str, pl.Series]:
        made = {name: series(rows.frame, name) for name in self.keys if name in rows.frame}
        if not self.assembly.keeps_rows:
            for name in keep:
                if name not in rows.frame:
                    raise TabwrightError(
                        f"The recipe merges or reshapes rows, and its result has no column {name!r} to keep. "
                        + suggestion(name, rows.frame.columns)
                    )
                made[name] = series(rows.frame, name)
        return made | dict(rows.kept)


class Interpolator(Record, eq=False):
    """For rows dated within the training period, or of a known entity.

    An ensemble that carries on well to later dates or to new entities fits those loosely.
    """

    ensemble: Ensemble
    intervals: PredictionIntervals | None
    known: pl.DataFrame | None = None
    """One column: the entities that it knows."""


class SupervisedModel(Model, eq=False):
    target: Target
    classes: pl.DataFrame
    """One column, typed and spelt as in the training file."""
    labels: tuple[str, ...]
    """The classes as they appear in the names of the probability columns."""
    ensemble: Ensemble
    decision: Decision
    intervals: PredictionIntervals | None
    baseline: Floats
    """The constant prediction that `evaluate` compares with."""
    metric: str
    best_constant: float | None = None
    """Where another constant than the baseline suits the metric better."""
    entity: str | None = None
    """The column by which the score was found to need grouping."""
    period: Period | None = None
    """For a model that was chosen by time."""
    within: Interpolator | None = None
    seen: SeenRows | None = None
    predictions_reference: ColumnReference | None = None
    """What the held-out predictions were like."""
    level: float = COVERAGE
    """For ordered classes: the probability that `low` to `high` hold."""

    @property
    def placing(self) -> tuple[str, ...]:
        """The columns that pick a row's ensemble and widen its interval."""
        return self.period.timeline.names if self.period else (self.entity,) if self.entity else ()

    def parts(
        self, frame: pl.DataFrame
    ) -> list[tuple[NDArray[np.intp], Ensemble, PredictionIntervals | None]]:
        """The positions of the rows that each ensemble predicts, with its intervals."""
        if not (self.within and frame.height):
            return [(np.arange(frame.height), *self.side(True))]
        are_new = self.are_new(frame)
        sides = ((np.flatnonzero(are_new == is_new), *self.side(is_new)) for is_new in (True, False))
        return [side for side in sides if len(side[0])]

    def are_new(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        """Which rows are dated outside the training period, or are of an unknown entity."""
        if self.period:
            return self.period.distances(frame) > 0
        assert self.entity and self.within and self.within.known is not None
        known = as_labels(series(frame, self.entity)).is_in(self.within.known.to_series().implode())
        return ~known.fill_null(False).to_numpy()

    def side(self, is_new: bool) -> tuple[Ensemble, PredictionIntervals | None]:
        own = self if is_new or not self.within else self.within
        return own.ensemble, own.intervals

    def bounds(self, frame: pl.DataFrame, predicted: Floats) -> Floats:
        """The low and the high end of each row's prediction interval."""
        ahead, ends = self.period.distances(frame) if self.period else None, np.empty((2, frame.height))
        for rows, _, intervals in self.parts(frame):
            assert intervals
            ends[:, rows] = intervals.around(predicted[rows, 0], None if ahead is None else ahead[rows])
        return ends

    @cached_property
    def for_records(self) -> "RecordPredictor | None":
        from tabwright.prediction.one_record import RecordPredictor

        return RecordPredictor.of(self)

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        predicted = self.predicted(rows.frame)
        bounds = tuple(self.bounds(rows.frame, predicted)) if self.intervals else ()
        made = [
            self.classes.to_series().gather(v).alias(name) if v.dtype.kind == "i" else pl.Series(name, v)
            for name, v in self.columns(predicted, bounds).items()
        ]
        notes = self.period.noted(rows.frame, rows.notes) if self.period else rows.notes
        return pl.DataFrame([*made, notes.alias("notes")])

    def columns(self, predicted: Floats, bounds: Sequence[Floats]) -> dict[str, NDArray[Any]]:
        """Its own columns but the notes. A class is given as its position, the only whole number here."""
        if self.intervals:
            values = self.intervals.rounded(np.array([predicted[:, 0], *bounds]))
            return dict(zip(("prediction", "low", "high"), values, strict=True))
        made: dict[str, NDArray[Any]] = {"prediction": (decided := self.decision.classes_of(predicted))}
        made |= {f"probability_{label}": v for label, v in zip(self.labels, predicted.T, strict=True)}
        if self.target.ranks:
            made["low"], made["high"] = class_range(predicted, decided, self.target.ranks, self.level)
        return made

    def predicted(self, frame: pl.DataFrame) -> Floats:
        """Values or probabilities for assembled rows."""
        if len(parts := self.parts(frame)) == 1:
            return self.tidied(parts[0][1].predict(frame))
        predicted = np.empty((frame.height, len(self.labels) or 1))
        for rows, ensemble, _ in parts:
            predicted[rows] = ensemble.predict(frame[rows])
        return self.tidied(predicted)

    def tidied(self, predicted: Floats) -> Floats:
        """An ensemble's predictions, changed in place to what the model gives."""
        if self.intervals:
            return np.maximum(predicted, self.intervals.floor, out=predicted)
        # Matrix products differ in their last bits with the size of the batch. Rounding hides that.
        return np.maximum(predicted.round(10, out=predicted), 1e-10, out=predicted)
