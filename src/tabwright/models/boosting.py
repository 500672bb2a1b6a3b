"""Gradient-boosted trees, from LightGBM."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tabwright.algorithms.leaf_tables import FEW_ROWS, LeafTables
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.objective import Objective
from tabwright.core.options import Count, NonNegative, Portion, Positive
from tabwright.core.stats import Floats
from tabwright.models.inputs import Inputs, learn_inputs
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.link import softmax
from tabwright.models.losses import slopes
from tabwright.models.samples import FitOptions, Samples, Worker

_MOST_ROUNDS = 3000
_MINUTES_TO_WAIT = 20
"""For another worker, before the fit fails."""
_BOOKKEEPING = re.compile(r"\n(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*")
"""Lines that are optional in LightGBM's format, and make up half of its size."""
_RANGES, _RANGE = re.compile(r"\nfeature_infos=.*"), re.compile(r"\[\S*\]")
"""Each column's extremes, which are single rows' values, and which prediction does not read."""


@lru_cache(32)
def _tables_of(text: str) -> LeafTables | None:
    with suppress(ValueError, IndexError):  # LightGBM then says that the text is damaged.
        return LeafTables.of(text) if text.rstrip().endswith("end of trees") else None
    return None


class BoostedTrees(Predictor, eq=False):
    text: str
    """LightGBM's own model format."""
    classes: int
    categories: tuple[tuple[int, ...], ...] = ()
    """Each set of one-hot columns that is read as one category."""

    rows_at_once = 4096

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        try:
            return lightgbm.Booster(model_str=self.text)
        except lightgbm.basic.LightGBMError as error:
            raise TabwrightError(
                "The model's trees are damaged or were edited. Restore it from a copy, or train again."
            ) from error

    @cached_property
    def _tables(self) -> LeafTables | None:
        return _tables_of(self.text)

    @cached_property
    def _has_log_link(self) -> bool:
        return "\nobjective=tweedie" in self.text

    def predict(self, x: Floats) -> Floats:
        x = _rejoined(x, self.categories)
        # A search holds hundreds of models, so only one that predicts single rows keeps its tables.
        if tables := self._tables if len(x) <= FEW_ROWS else _tables_of(self.text):
            scores = tables.sums(x, self.classes if self.classes > 2 else 1)
        else:
            scores = self._booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)
        return softmax(scores) if self.classes else np.exp(scores) if self._has_log_link else scores

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(replace(self)))


class Boosting(Learner):
    """Gradient-boosted trees."""

    rounds: Count | None = None
    """The boosting rounds. By default, found by early stopping."""
    learning_rate: Positive = 0.06
    """Shrinks each tree's contribution."""
    leaves: Annotated[int, Field(ge=2, le=4096)] = 16
    """The most leaves in a tree."""
    min_leaf: Count = 10
    """The fewest rows in a leaf. Small tables get fewer."""
    column_share: Portion = 0.6
    """The share of the columns that each tree may use."""
    row_share: Portion = 0.8
    """The share of the rows that each tree learns from."""
    bins: Annotated[int, Field(ge=2, le=1023)] = 255
    """The most thresholds in a column. Fewer are quicker and smoother."""
    l2: NonNegative = 1.0
    """The L2 penalty on the leaves' values."""
    random_splits: bool = False
    """Try one random threshold for each column, which gives smoother effects."""
    linear_leaves: bool = False
    """Fit a linear model in each leaf, in place of a constant."""
    whole_categories: bool = False
    """Split a one-hot encoded category by any set of its levels, and not only by one level."""
    loss: Literal["squared", "huber", "absolute"] | None = None
    """For regression. By default, the one that suits the metric and the target."""

    name = "boosting"
    simplicity = 6
    tunable = ("rounds",)
    takes_missing = is_tree_based = anchors_ensemble = True
    flexibility = ("leaves", (2, 4, 16, 64))
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": (0.015, 0.025, 0.04, 0.06, 0.1),
        "leaves": (3, 5, 8, 16, 32, 64, 128),
        "min_leaf": (2, 5, 10, 20, 50),
        "column_share": (0.15, 0.3, 0.45, 0.6, 0.9),
        "row_share": (0.5, 0.8, 1.0),
        "bins": (31, 63, 255, 1023),
        "l2": (0.1, 1.0, 5.0, 25.0),
        "random_splits": (False, True),
        "linear_leaves": (False, True),
        "whole_categories": (False, True),
    }
    seeds = (1, 2)
    can_be_monotone = True

    @property
    def takes_objective(self) -> bool:
        return self.loss is None

    @property
    def scales_by(self) -> Literal["together"] | None:
        return None if self.linear_leaves else "together"  # LightGBM fits those on one machine only.

    def validate(self) -> None:
        if self.linear_leaves and self.loss == "absolute":
            raise UsageError("linear_leaves cannot be fitted by the absolute loss. Use loss='huber'.")

    def inputs(self, rows: Samples) -> Inputs:
        if self.linear_leaves:
            return learn_inputs(rows.x, rows.stats, self.standardize, fill=True, squash=True)
        # LightGBM reads a missing value as 0 in a column where training had none. The others keep theirs.
        typical = np.quantile(rows.x[:: len(rows.x) // 1000 + 1], 0.5, axis=0, method="lower")
        return Inputs(np.where(np.isnan(rows.x.sum(axis=0)), np.nan, typical), fills=True, factors=None)

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        settings = self._settings(rows, fit_options)
        categories = _categories(rows) if self.whole_categories and not self.linear_leaves else ()
        if any(rows.directions):  # LightGBM does not constrain the slopes of linear leaves.
            others = np.delete(rows.directions, [column for each in categories for column in each]).tolist()
            settings |= {"monotone_constraints": [0] * len(categories) + others, "linear_tree": False}
        if not fit_options.all_rows:
            return self._boost(rows, settings, categories, fit_options)
        # With no clock and the same held-out rows, all workers stop at the same round.
        alike = FitOptions(fit_options.seed, fit_options.validation)
        return fit_options.all_rows.together(
            lambda share, worker: self._boost(share, settings | _as_worker(worker), categories, alike)
        )

    def _boost(
        self,
        rows: Samples,
        settings: dict[str, Any],
        categories: tuple[tuple[int, ...], ...],
        fit_options: FitOptions,
    ) -> tuple[Predictor, Tuned]:
        import lightgbm

        own_slopes = None
        # LightGBM sets a quantile's leaves after growing the tree, which breaks constraints and slopes.
        if settings["objective"] in ("quantile", "l1") and (self.linear_leaves or any(rows.directions)):
            settings["objective"], own_slopes = "custom", partial(_quantile_slopes, rows)
        x, coded = _rejoined(rows.x, categories), list(range(len(categories)))
        training = lightgbm.Dataset(x, rows.y, weight=rows.weight, categorical_feature=coded, params=settings)
        booster = lightgbm.Booster(settings, training)
        held = fit_options.validation if self.rounds is None else None
        if held:
            held_x = _rejoined(held.x, categories)
            booster.add_valid(training.create_valid(held_x, held.y, held.weight, params=settings), "held")
        best_loss, best, least_gain = np.inf, 1, 2e-6 * (10 if rows.classes else 1)

        def held_loss() -> float:
            def own(predicted: Floats, _: object) -> tuple[str, float, bool]:
                return "loss", held.loss(predicted[:, None]) if held else 0.0, False

            return float(booster.eval_valid(None if rows.classes else own)[-1][2])

        for done in range(1, (self.rounds or _MOST_ROUNDS) + 1):
            booster.update(fobj=own_slopes)
            if not held:
                best = done
            elif done % 4 == 1 and (loss := held_loss()) < best_loss * (1 - 2e-4) - least_gain:
                best_loss, best = loss, done
            if done > best * 1.15 + 2 / self.learning_rate or fit_options.is_spent:
                break
        if "machines" in settings:
            booster.free_network()
        # The text ends with tables of importance and settings, which prediction does not need.
        text = booster.model_to_string(num_iteration=best).partition("\nfeature_importances:")[0]
        text = _RANGES.sub(lambda ranges: _RANGE.sub("[0:1]", ranges[0]), _BOOKKEEPING.sub("", text))
        trees = BoostedTrees(text, rows.classes, categories)
        return trees, {"rounds": best} if held else {}

    def _settings(self, rows: Samples, fit_options: FitOptions) -> dict[str, Any]:
        if rows.classes > 2:
            objective = {"objective": "multiclass", "num_class": rows.classes, "max_delta_step": 2.0}
        elif rows.classes:
            objective = {"objective": "binary"}
        else:
            objective = {**_regression_settings(rows.objective, self.loss), "metric": "None"}
        return {
            **objective,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": min(self.min_leaf, 1 + len(rows.y) // 15),
            "min_data_in_bin": 1,
            "feature_fraction_bynode" if rows.x.shape[1] < 12 else "feature_fraction": self.column_share,
            "bagging_fraction": self.row_share if len(rows.y) > 30 else 1.0,
            "bagging_freq": 1,
            "lambda_l2": self.l2,
            "extra_trees": self.random_splits,
            "linear_tree": self.linear_leaves,
            "min_data_per_group": 20,
            "cat_smooth": 15,
            "linear_lambda": 10.0,
            # Every leaf scans every bin, which is most of the work on short, wide tables.
            "max_bin": self.bins if len(rows.y) > 30 * rows.x.shape[1] else min(self.bins, 63),
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": fit_options.seed,
            "verbosity": -1,
        }


def _as_worker(worker: Worker) -> dict[str, Any]:
    """LightGBM's data-parallel learner adds up the workers' histograms, so all grow the same trees."""
    network = {
        "tree_learner": "data",
        "pre_partition": True,
        "machines": ",".join(worker.addresses),
        "num_machines": len(worker.addresses),
        "local_listen_port": worker.port,
        "time_out": _MINUTES_TO_WAIT,
    }
    return {"num_threads": worker.threads} | (network if worker.addresses else {})


def _regression_settings(objective: Objective, loss: str | None) -> dict[str, Any]:
    if objective.kind == "deviance":
        # Tweedie's at the power 1 is Poisson's, without the damping that LightGBM gives that.
        return {"objective": "tweedie", "tweedie_variance_power": objective.power, "max_delta_step": 2.0}
    if objective.kind == "quantile":
        return {"objective": "quantile", "alpha": objective.level}
    return {"objective": {"huber": "huber", "absolute": "l1"}.get(loss or "", "l2")}


def _quantile_slopes(rows: Samples, scores: Any, _: object) -> tuple[Floats, Floats]:
    """The gradient, and for its curvature about the density of a standardised target."""
    objective = Objective("quantile", rows.objective.level)
    return slopes(objective, rows.y, scores) * rows.weight, 0.5 * rows.weight


def _categories(rows: Samples) -> tuple[tuple[int, ...], ...]:
    indicators: dict[str, list[int]] = {}
    for position, source in enumerate(rows.one_hot_of):
        if source is not None and rows.stats.is_indicator[position]:
            indicators.setdefault(source, []).append(position)
    return tuple(map(tuple, indicators.values()))


def _rejoined(x: Floats, categories: tuple[tuple[int, ...], ...]) -> Floats:
    """A code for each category, and then the other columns. An unseen level has the code 0."""
    if not categories:
        return x
    indicators, codes, others = _rejoining(categories, x.shape[1])
    return np.concatenate([x.take(indicators, axis=1) @ codes, x.take(others, axis=1)], axis=1)


@lru_cache(256)
def _rejoining(categories: tuple[tuple[int, ...], ...], width: int) -> tuple[Any, Floats, Any]:
    """The indicator columns, the matrix that takes them to codes, and the other columns."""
    indicators, sizes = np.concatenate(categories), [*map(len, categories)]
    levels = np.concatenate([np.arange(size) + 1.0 for size in sizes])
    codes = np.eye(len(sizes)).repeat(sizes, axis=0) * levels[:, None]
    return indicators, codes, np.delete(np.arange(width), indicators)
