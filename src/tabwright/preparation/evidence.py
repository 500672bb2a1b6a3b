"""Quick tests of whether a way to group the training rows says anything of the target."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import level_numbers
from tabwright.core.schema import Schema, series
from tabwright.core.stats import Floats

_SURE = 4.0
"""Standard deviations beyond chance."""
_MOST_CLASSES = 10


class Evidence:
    def __init__(self, target: pl.Series, has_classes: bool) -> None:
        self.target, self.has_classes = target, has_classes

    @cached_property
    def _outcomes(self) -> Floats:
        """Standardised: the indicators of the commonest classes, or ranks, which no outlier sways."""
        if self.has_classes:
            classes = level_numbers(self.target)
            values = classes[:, None] == np.argsort(-np.bincount(classes), kind="stable")[:_MOST_CLASSES]
        else:
            values = self.target.rank().fill_null(0).to_numpy()[:, None]
        return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)

    def differs_by(self, prefixes: pl.Series, values: pl.Series) -> bool:
        """Analysis of variance, in which each distinct value counts once: any prefix splits their rows."""
        levels = np.unique(level_numbers(values), return_index=True, return_inverse=True)
        means = _means(levels[2], self._outcomes)[1]
        sizes, centres, within = _means(level_numbers(prefixes)[levels[1]], means - means.mean(axis=0))
        freedom = max(len(sizes) - 1, 1)
        chance = 2 / freedom + 2 / max(sizes.sum() - len(sizes), 1)
        return bool(sizes @ (centres**2).mean(axis=1) / freedom / within > 1 + _SURE * chance**0.5)

    def jumps_along(self, numbers: pl.Series) -> bool:
        """Whether neighbouring numbers differ as codes do, by more than a smooth curve and chance would."""
        rows, means, within = _means(
            numbers.rank("dense").fill_null(0).to_numpy().astype(np.intp), self._outcomes
        )
        bends = ((means[1:-1] - (means[:-2] + means[2:]) / 2) ** 2).mean(axis=1)
        chance = within * (1 / rows[1:-1] + (1 / rows[:-2] + 1 / rows[2:]) / 4)
        # A curve may have a few sharp bends, so no level counts for much by itself.
        return bool(np.minimum(bends / chance, 9).mean() > 1.1 + _SURE * (3 / len(bends)) ** 0.5)


def _means(groups: NDArray[np.intp], outcomes: Floats) -> tuple[Floats, Floats, float]:
    """Each group's rows and mean outcomes, and the variance within groups."""
    rows = np.bincount(groups).astype(float)
    means = np.column_stack([np.bincount(groups, each) for each in outcomes.T]) / np.maximum(rows, 1)[:, None]
    freedom = max(len(groups) - np.count_nonzero(rows), 1)
    within = ((outcomes - means[groups]) ** 2).mean(axis=1).sum() / freedom
    return rows[rows > 0], means[rows > 0], max(float(within), 1e-9)


def evidence_of(frame: pl.DataFrame, schema: Schema) -> Evidence | None:
    target = schema.with_role("target")
    return Evidence(series(frame, target.name), target.kind != "number") if target else None
