"""A fitted recipe with a fitted learner, and an ensemble that combines and calibrates those."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, reduce
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.expr import col
from tabwright.core.frames import as_labels, only
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, series
from tabwright.core.stats import Floats
from tabwright.core.threads import cores, parallel_map
from tabwright.engines.local.table import LocalTable
from tabwright.io.frames import records_of
from tabwright.models.learner import Predictor
from tabwright.models.link import softmax
from tabwright.models.samples import RowIndex
from tabwright.prediction.record_matrices import RecordMatrices, Records
from tabwright.prediction.shared_steps import Starts, shared_starts
from tabwright.recipe.fitted import FittedRecipe

_CELLS_AT_ONCE = 1_000_000
_LEAST_ROWS_PER_THREAD = 4000
_LIMITING = Lock()
_FEW_ROWS = 8
"""Up to this many, recipes run sooner on each row than on a frame."""


class Blend(Record, eq=False):
    """The mean of two ensembles: an average found by greedy selection, and a stack with penalised weights."""

    average: Floats
    sharpness: float
    """Calibrates the average of probabilities."""
    average_bias: Floats
    stack: Floats
    """Weights of values, or of log-probabilities."""
    stack_bias: Floats

    @property
    def weights(self) -> Floats:
        return (self.average + (self.stack / self.stack.sum() if self.stack.any() else self.average)) / 2

    def combine(self, predictions: Sequence[Floats]) -> Floats:
        averaged = sum(weight * each for weight, each in zip(self.average, predictions, strict=True))
        if predictions[0].shape[1] == 1:
            stacked = sum(weight * each for weight, each in zip(self.stack, predictions, strict=True))
            return (averaged + stacked + self.stack_bias) / 2
        stacked = sum(weight * log_of(each) for weight, each in zip(self.stack, predictions, strict=True))
        return (
            softmax(self.sharpness * log_of(averaged) + self.average_bias)
            + softmax(stacked + self.stack_bias)
        ) / 2


def log_of(probabilities: Any) -> Floats:
    return np.log(probabilities + 1e-5)


class Pipeline(Record, eq=False):
    recipe: FittedRecipe
    predictor: Predictor
    class_correction: Floats | None = None
    """Takes probabilities from the class shares of resampled rows back to the true ones."""
    index_columns: tuple[Column, ...] = ()
    """The time and group columns, if the predictor uses them."""

    def predict(self, frame: pl.DataFrame) -> Floats:
        return self.predict_matrix(self.matrix(frame), index_of(frame, self.index_columns))

    def matrix(self, frame: pl.DataFrame) -> Floats:
        return matrix_of(self.recipe.apply(frame, {})[0], self.recipe.outputs)

    def predict_matrix(self, x: Floats, index: RowIndex) -> Floats:
        predicted = self.predictor.predict_at(x, index)
        if self.class_correction is None:
            return predicted
        corrected = predicted * self.class_correction
        return corrected / corrected.sum(axis=1, keepdims=True)


class Ensemble(Record, eq=False):
    members: tuple[tuple[Pipeline, ...], ...]
    """For each member, the models whose predictions are averaged."""
    blend: Blend

    @property
    def models(self) -> list[Pipeline]:
        return [model for member in self.members for model in member]

    @property
    def inputs(self) -> set[str]:
        """The columns that some member uses."""
        columns = (c for model in self.models for c in (*model.recipe.outputs.features, *model.index_columns))
        return {name for column in columns for name in column.sources}

    @cached_property
    def _starts(self) -> Starts:
        return shared_starts(model.recipe for model in self.models)

    @cached_property
    def _sharing(self) -> dict[FittedRecipe, list[Pipeline]]:
        sharing: dict[FittedRecipe, list[Pipeline]] = {}
        for model in self.models:
            sharing.setdefault(model.recipe, []).append(model)
        return sharing

    @cached_property
    def takes_records(self) -> bool:
        return all(model.recipe.stands_alone and not model.index_columns for model in self.models)

    @cached_property
    def _record_matrices(self) -> RecordMatrices:
        return RecordMatrices(self._sharing)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(replace(self)))  # Without what was compiled, which cannot be copied to workers.

    def predict(self, frame: pl.DataFrame, threads: int | None = None) -> Floats:
        if frame.height <= _FEW_ROWS and self.takes_records and (records := records_of(frame)):
            return self.predict_records(records)
        workers = max(min(threads or cores(), frame.height // _LEAST_ROWS_PER_THREAD), 1)
        with _one_blas_thread() if workers > 1 else nullcontext():
            return self._in_slices(frame, workers, threads)

    def _in_slices(self, frame: pl.DataFrame, workers: int, threads: int | None) -> Floats:
        """As many slices for each worker, of a size that bounds the memory."""
        most = max(_CELLS_AT_ONCE // max(frame.width, len(self.blend.average_bias), 20), 1000)
        size = math.ceil(frame.height / workers / max(math.ceil(frame.height / workers / most), 1))
        slices = (frame.slice(start, size) for start in range(0, max(frame.height, 1), max(size, 1)))
        return np.concatenate(parallel_map(lambda rows: self._predict(rows, threads), slices, workers))

    def predict_records(self, records: Records) -> Floats:
        """For a few assembled rows as dicts."""
        matrices, index = self._record_matrices.of(records), RowIndex()
        return self._combined(lambda model: model.predict_matrix(matrices[model.recipe], index))

    def _predict(self, frame: pl.DataFrame, threads: int | None) -> Floats:
        started = {
            start: start.apply(frame, {})[0] for start in {s for s, _ in self._starts.values()} if start
        }

        def through_one_recipe(models: list[Pipeline]) -> dict[Pipeline, Floats]:
            start, rest = self._starts[models[0].recipe]
            x = matrix_of(rest.apply(started[start] if start else frame, {})[0], rest.outputs)
            return {model: model.predict_matrix(x, index_of(frame, model.index_columns)) for model in models}

        parts = parallel_map(through_one_recipe, self._sharing.values(), threads if frame.height > 200 else 1)
        return self._combined({model: values for part in parts for model, values in part.items()}.__getitem__)

    def _combined(self, predicted: Callable[[Pipeline], Floats]) -> Floats:
        return self.blend.combine([reduce(np.add, map(predicted, own)) / len(own) for own in self.members])


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The slices take the cores. The limit is the whole process's, so only one call at a time sets it."""
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        if _LIMITING.acquire(blocking=False):
            stack.callback(_LIMITING.release)
            stack.enter_context(threadpool_limits(1, "blas"))
        yield


def index_of(frame: pl.DataFrame, columns: tuple[Column, ...]) -> RowIndex:
    times, labels = None, None
    for column in columns:
        if column.role == "time":
            times = LocalTable.of(only(frame, [column.name])).values(col(column).as_number()).to_numpy()
        else:
            labels = as_labels(series(frame, column.name)).to_numpy()
    return RowIndex(times, labels)


def matrix_of(frame: pl.DataFrame, schema: Schema) -> Floats:
    if unready := [column.name for column in schema.features if column.kind not in ("number", "boolean")]:
        raise TabwrightError(f"A model needs numbers, but the recipe does not encode {quoted(unready)}.")
    if not schema.features:
        return np.empty((frame.height, 0))
    matrix = (
        only(frame, [column.name for column in schema.features])
        .cast(pl.Float64)
        .to_numpy(order="c", writable=True)
    )
    matrix[np.isinf(matrix)] = np.nan
    return matrix
