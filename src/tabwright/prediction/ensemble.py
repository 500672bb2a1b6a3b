"""A fitted recipe with a fitted learner, and an ensemble of those."""

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.frames import only
from tabwright.core.record import Record
from tabwright.core.schema import Schema
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.models.learner import Predictor
from tabwright.prediction.blend import Blend
from tabwright.recipe.fitted import FittedRecipe

_CELLS_AT_ONCE = 1_000_000


class Pipeline(Record, eq=False):
    recipe: FittedRecipe
    predictor: Predictor
    class_correction: Floats | None = None
    """Takes probabilities from the class shares of resampled rows back to the true ones."""

    def predict(self, frame: pl.DataFrame) -> Floats:
        return self.predict_matrix(self.matrix(frame))

    def matrix(self, frame: pl.DataFrame) -> Floats:
        return matrix_of(self.recipe.apply(frame, {})[0], self.recipe.outputs)

    def predict_matrix(self, x: Floats) -> Floats:
        predicted = self.predictor.predict(x)
        if self.class_correction is None:
            return predicted
        corrected = predicted * self.class_correction
        return corrected / corrected.sum(axis=1, keepdims=True)


class Ensemble(Record, eq=False):
    members: tuple[tuple[Pipeline, ...], ...]
    """For each member of the blend, the models whose predictions are averaged."""
    blend: Blend

    @property
    def inputs(self) -> set[str]:
        """The columns that some member uses."""
        models = (model for member in self.members for model in member)
        return {
            name for model in models for column in model.recipe.outputs.features for name in column.sources
        }

    def predict(self, frame: pl.DataFrame, threads: int | None = None) -> Floats:
        size = max(_CELLS_AT_ONCE // max(frame.width, 20), 1000)
        starts = range(0, max(frame.height, 1), size)
        return np.concatenate([self._predict(frame.slice(start, size), threads) for start in starts])

    def _predict(self, frame: pl.DataFrame, threads: int | None) -> Floats:
        sharing: dict[FittedRecipe, list[Pipeline]] = {}
        for member in self.members:
            for model in member:
                sharing.setdefault(model.recipe, []).append(model)

        def through_one_recipe(models: list[Pipeline]) -> dict[Pipeline, Floats]:
            x = models[0].matrix(frame)
            return {model: model.predict_matrix(x) for model in models}

        parts = parallel_map(through_one_recipe, sharing.values(), threads if frame.height > 200 else 1)
        predicted = {model: values for part in parts for model, values in part.items()}
        return self.blend.combine(
            [np.mean([predicted[model] for model in each], axis=0) for each in self.members]
        )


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
