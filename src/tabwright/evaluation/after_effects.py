"""Whether a column on which a model rests may be a result of the target, and so unknown beforehand."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from tabwright.core.disclosure import FEW_LEVELS
from tabwright.core.frames import level_numbers
from tabwright.core.schema import series
from tabwright.core.stats import Floats
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import METRICS
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.structure import CALENDAR_WORDS
from tabwright.io.values.identifiers import words_of

_AFTERWARDS = {"actual", "after", "cancelled", "closed", "final", "outcome", "recovered", "recoveries"}
_AFTERWARDS |= {"refund", "refunded", "resolution", "resolved", "result", "settled"}
_ENDED_BY_AN_EVENT = {"duration", "followup"}
_BEFOREHAND = {"age", "area", "gender", "height", "length", "rooms", "sex", "size", "sqft", "weight", "width"}


def could_follow_target(data: Dataset, name: str) -> bool:
    """A date, a store or a text describes the row."""
    column, timeline = data.schema[name], data.timeline
    if column.role != "feature" or (timeline and name in timeline.names):
        return False
    is_label = column.kind == "category" and series(data.frame, name).n_unique() <= FEW_LEVELS
    return is_label or column.kind in ("number", "boolean")


def seems_to_follow_target(data: Dataset, name: str, with_it: Outcomes, without: Outcomes) -> bool:
    """By its name, its strength, or because the other columns tell of it only through the target.

    Given the target, a cause is related to the other causes: where it explains less, they explain more.
    `without` holds what the other columns predict for the rows of `data`.
    """
    words = {*words_of(name)}
    if words & _AFTERWARDS or (data.classes and words & _ENDED_BY_AN_EVENT):
        return True
    if data.classes > 2 or words & _BEFOREHAND or words & CALENDAR_WORDS:
        return False
    auc = METRICS["roc_auc"]
    if data.classes and (alone := auc(without)) > 0.57 and 1 - auc(with_it) < min((1 - alone) / 3, 0.13):
        return True  # Among columns that each tell a little, one that tells nearly all is out of place.
    values = series(data.frame, name)
    if data.schema[name].kind != "number":
        codes = level_numbers(values)
        values = pl.Series((np.bincount(codes, data.y) / np.maximum(np.bincount(codes), 1))[codes])
    known = values.is_not_null().to_numpy()
    three = [each[known] for each in (values.to_numpy(), without.predicted[:, -1], data.y)]
    if known.sum() < 50 or not all(np.ptp(each) for each in three):
        return False
    (_, with_others, with_target), (_, _, others_with_target), _ = np.corrcoef(
        list(map(_normal_scores, three))
    )
    through_target = with_target * others_with_target
    noise = ((1 - with_target**2) * (1 - others_with_target**2) / known.sum()) ** 0.5
    slack = 2 * noise + 0.1 * abs(through_target)
    return bool(abs(with_others - through_target) < slack < 0.3 * abs(through_target))


def _normal_scores(values: Floats) -> Floats:
    return ndtri(pl.Series(values).rank().to_numpy() / (len(values) + 1))
