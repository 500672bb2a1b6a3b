"""A model's predictions as one more column, whose drift can be measured like any other's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.core.schema import Column
from tabwright.core.stats import Floats
from tabwright.evaluation.outcomes import Outcomes
from tabwright.prediction.decision import Decision
from tabwright.prediction.drift import ColumnReference
from tabwright.profiling.columns import describe

NAME = "prediction"


def as_column(predicted: Floats, labels: Sequence[str], decision: Decision) -> pl.Series:
    """The value, the positive class's probability, or among several classes the one that is predicted."""
    if len(labels) > 2:
        return pl.Series(NAME, np.array(labels)[decision.classes_of(predicted)])
    return pl.Series(NAME, predicted[:, decision.positive or 0])


def reference_of(held_out: Outcomes, labels: Sequence[str]) -> ColumnReference:
    values, has_classes = as_column(held_out.predicted, labels, held_out.decision), len(labels) > 2
    column = Column(NAME, "category" if has_classes else "number")
    return ColumnReference.of(describe(values, column, as_classes=has_classes), len(values))
