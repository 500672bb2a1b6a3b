"""Which candidates to try, and in what order: diverse learners first, then variations of those that help."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from tabwright.core.errors import UsageError
from tabwright.evaluation.dataset import Dataset
from tabwright.models import (
    Baseline,
    Boosting,
    Discriminant,
    ExtraTrees,
    Kernel,
    Learner,
    Linear,
    Neighbours,
    Network,
)
from tabwright.models.learner import NOT_MONOTONE, TargetScale
from tabwright.models.ordered import Ordered
from tabwright.preparation.planner import PreprocessingOptions

DENSE = PreprocessingOptions()
"""For `prepare` and `cluster`, and to finish a user's recipe."""
SMOOTH = PreprocessingOptions(codes=True, text="scores")
COMPACT = replace(SMOOTH, one_hot_up_to=4)
TREES = replace(SMOOTH, one_hot_up_to=10, complete=False)
ENCODED = replace(TREES, one_hot_up_to=2)
CATEGORIES = replace(TREES, one_hot_up_to=60, text="both")
Design = tuple[PreprocessingOptions, Learner]
BASELINES = (Baseline,)
"""The learners whose candidates have the role of a baseline."""
_LEAST_ROWS_TO_COMBINE = 300


def usual_preprocessing(learner: Learner) -> PreprocessingOptions:
    learner = learner.regressor if isinstance(learner, Ordered) else learner
    return replace(TREES if learner.takes_missing or learner.is_tree_based else SMOOTH, text="both")


def opening(data: Dataset, has_groups: bool) -> Iterator[Design]:
    """In order of expected gain per second. The first two always run."""
    target, designs = data.target, list(_designs(data, has_groups))
    if target.ranks:
        regressors = [(SMOOTH, Linear(knots=5)), (TREES, Boosting(learning_rate=0.04, column_share=0.4))]
        regressors += [next(d for d in designs if isinstance(d[1], kind)) for kind in (ExtraTrees, Kernel)]
        ordered: list[Design] = [
            (each, Ordered(regressor=learner, ranks=target.ranks)) for each, learner in regressors
        ]
        designs = (
            ordered
            if target.directions
            else [*designs[:3], *ordered[:2], *designs[3:6], *ordered[2:], *designs[6:]]
        )
    # A learner of the mean is of use for the median, but not for other quantiles.
    is_skewed = target.objective.kind == "quantile" and target.objective.level != 0.5
    for preprocessing, learner in designs:
        if (learner.can_be_monotone or not target.directions) and (learner.takes_objective or not is_skewed):
            yield preprocessing, learner


def constrained(learner: Learner, data: Dataset) -> Learner:
    """A learner that the user named, in the form that keeps the monotone constraints."""
    if not data.target.directions:
        return learner
    if not learner.can_be_monotone:
        raise UsageError(f"{learner.title} {NOT_MONOTONE}")
    needs_order = data.classes > 2 and not isinstance(learner, (Ordered, *BASELINES))
    return Ordered(regressor=learner, ranks=data.target.ranks) if needs_order else learner


def _designs(data: Dataset, has_groups: bool) -> Iterator[Design]:
    rows, scale = len(data), _target_scale(data)
    # Where each of many classes has few rows, smooth learners win, and trees must be small.
    # With very many classes, a tree for each is too slow anyway.
    has_thin_classes = data.classes > 30 or (data.classes > 6 and rows < 150 * data.classes)
    is_large = rows > 8000

    def boosting(rate: float, leaves: int, **options: Any) -> Boosting:
        # A large table, or a tree for each of many classes, calls for a higher rate.
        pace = 4.0 if has_thin_classes else 1.7 if is_large or data.classes > 6 else 1.0
        size = 0.4 if has_thin_classes else 3 if is_large and data.classes <= 6 else 1
        return Boosting(learning_rate=round(rate * pace, 3), leaves=max(round(leaves * size), 3), **options)

    def combined(preprocessing: PreprocessingOptions) -> PreprocessingOptions:
        return replace(preprocessing, combine=rows >= _LEAST_ROWS_TO_COMBINE)

    def as_given(preprocessing: PreprocessingOptions) -> PreprocessingOptions:
        """What is read in cells may be noise, and a number may be just a number."""
        return replace(preprocessing, reads_cells=False, codes=False)

    if data.classes > 30:  # It takes one pass, where the others take many.
        yield SMOOTH, Discriminant()
    yield SMOOTH, Linear()
    if not has_thin_classes:
        yield TREES, boosting(0.06, 16)
    has_link = data.target.objective.kind == "deviance"
    additive: list[Design] = [(SMOOTH, Discriminant(knots=3))] * bool(data.classes)
    additive.append((SMOOTH, Linear(knots=5, target_scale=scale, log_link=not has_link)))
    additive += [(SMOOTH, Linear(knots=5))] * has_link
    # With many rows, trees and networks learn the same and more.
    waiting = additive if is_large and not has_thin_classes else []
    yield from () if waiting else additive
    if len(data.schema.features) > 150:
        best = min(50, rows // 5 + 1)
        yield replace(SMOOTH, keep_best=best), Linear()
        yield replace(TREES, keep_best=2 * best), boosting(0.06, 8)
    trees: list[Design] = [
        (
            combined(TREES),
            boosting(0.04, 16, column_share=0.4, bins=255 if is_large else 63, target_scale=scale),
        ),
        (
            CATEGORIES,
            boosting(0.04, 24, column_share=0.4, min_leaf=5, whole_categories=True, target_scale=scale),
        ),
        (
            as_given(combined(TREES if is_large else ENCODED)),
            boosting(0.04, 16, min_leaf=3, random_splits=True),
        ),
        (
            TREES,
            boosting(
                0.06,
                8,
                min_leaf=20,
                linear_leaves=True,
                random_splits=True,
                target_scale=scale,
                log_link=not has_link,
            ),
        ),
        (combined(TREES if is_large else ENCODED), ExtraTrees(trees=80, min_leaf=max(2, rows // 1500))),
        (TREES, boosting(0.05, 5, column_share=0.3, min_leaf=5, target_scale=scale)),
        (
            replace(TREES, by_groups=has_groups),
            boosting(0.05, 16, column_share=0.4, bins=255 if is_large else 31),
        ),
    ]
    networks: list[Design] = [
        (
            SMOOTH,
            Network(
                knots=15 if is_large else 7,
                learning_rate=0.01,
                dropout=0.0 if is_large else 0.1,
                target_scale=scale,
            ),
        ),
        (as_given(combined(SMOOTH)), Network(knots=3, learning_rate=0.008, target_scale=scale)),
        (SMOOTH, Network(knots=15, layers=(128, 128, 128), learning_rate=0.006, target_scale=scale)),
        (SMOOTH, Network(dropout=0.2, decay=0.3, learning_rate=0.006)),
    ]
    kernel = Kernel(holds_rows=False, centres=2500 if is_large else 3200) if data.shareable else Kernel()
    kernels: list[Design] = [
        (replace(SMOOTH, one_hot_up_to=12), kernel.replace(rotates=True, target_scale=scale)),
        (combined(COMPACT), kernel.replace(target_scale=scale)),
    ]
    if has_thin_classes:
        trees = [
            (ENCODED, boosting(0.06, 16, column_share=0.2, random_splits=True, l2=0.1)),
            trees[4],
            trees[0],
        ]
        families = [[*kernels, (COMPACT, kernel.replace(shape="rough", knots=3))], networks, trees]
    else:
        if not data.classes:  # Linear leaves follow a smooth target best.
            trees.insert(1, trees.pop(3))
        if rows > 2500 and not is_large:  # Where there is little noise, deep trees are quicker and better.
            trees.insert(1, (TREES, Boosting(leaves=64, min_leaf=4, column_share=0.5, target_scale=scale)))
        if has_link:  # Counts and claims are mostly chance, and need large leaves.
            trees.insert(0, (ENCODED, boosting(0.05, 4, min_leaf=100, column_share=0.8)))
        families = [trees, networks] if is_large else [trees, networks, kernels]
    in_turn = [*filter(None, chain.from_iterable(zip_longest(*families)))]
    yield from (*in_turn[:5], *waiting, *in_turn[5:])
    yield from kernels[:1] if is_large else ()
    if rows < 3000 and not data.shareable:
        yield COMPACT, Neighbours(by_distance=True)


def _may_change_scale(data: Dataset) -> bool:
    """A deviance and a log error set the scale themselves."""
    has_own = data.target.objective.kind in ("deviance", "squared_log")
    return not (data.classes or has_own or data.y.min() < 0)


def _target_scale(data: Dataset) -> TargetScale:
    """The scale on which a skewed target is most nearly symmetric."""
    if not _may_change_scale(data):
        return "plain"
    scales: dict[TargetScale, Any] = {"plain": data.y, "sqrt": np.sqrt(data.y), "log": np.log1p(data.y)}
    skews = {name: abs(np.mean(((y - y.mean()) / (y.std() or 1)) ** 3)) for name, y in scales.items()}
    return min(skews, key=lambda name: skews[name] + (0 if name == "plain" else 0.3))


def varied(design: Design, data: Dataset, random: np.random.Generator) -> Design:
    """A design near this one: a few hyperparameters move one step, and sometimes the preprocessing."""
    preprocessing, learner = design
    if isinstance(learner, Ordered):
        preprocessing, regressor = varied((preprocessing, learner.regressor), data, random)
        return preprocessing, learner.replace(regressor=regressor)
    ranges = dict(learner.search_space)
    if _may_change_scale(data):
        ranges["target_scale"] = ("plain", "sqrt", "log")
    if data.target.objective.kind == "deviance" and learner.takes_objective:
        ranges["log_link"] = (False, True)
    for option, values in ranges.items():
        if random.random() < 2 / len(ranges):
            learner = learner.replace(**{option: _nearby(getattr(learner, option), values, random)})
    choices: dict[str, Sequence[Any]] = {
        "one_hot_up_to": (2, 4, 10, 30, 60),
        "reads_cells": (False, True),
        "codes": (False, True),
        "text": ("scores", "both"),
        "combine": (False, len(data) >= _LEAST_ROWS_TO_COMBINE),
    }
    if preprocessing.complete:
        choices["skew_transform"] = (None, "yeo_johnson", "quantile")
    for option, values in choices.items():
        if random.random() < 0.2:
            preprocessing = replace(
                preprocessing, **{option: _nearby(getattr(preprocessing, option), values, random)}
            )
    return preprocessing, learner


def _nearby(value: Any, values: Sequence[Any], random: np.random.Generator) -> Any:
    if value in values:
        position = values.index(value)
    else:
        position = int(np.argmin([abs(math.log((each + 1e-9) / (value + 1e-9))) for each in values]))
    return values[random.choice([p for p in (position - 1, position + 1) if 0 <= p < len(values)])]
