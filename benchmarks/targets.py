"""Counts, amounts that are mostly zero and a quantile, beside a tuned LightGBM with the matching objective.

    python benchmarks/targets.py [--rows 8000] [--seeds 2] [--candidates N]

Each table is simulated, with a curved effect, an interaction, a category and noise columns. Both models learn
from `--rows` rows and are scored on 40,000 fresh ones. LightGBM gets the best of nine settings by four-fold
cross-validation with early stopping. Without `--candidates`, we train for 60 s and both cores must be idle.
"""

import argparse
import warnings
from itertools import product
from typing import Any

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import tabwright as tw

JOBS: dict[str, dict[str, Any]] = {
    "poisson": {"objective": "poisson"},
    "tweedie": {"objective": "tweedie", "tweedie_variance_power": 1.5},
    "quantile:0.9": {"objective": "quantile", "alpha": 0.9},
}


def simulated(metric: str, rows: int, seed: int) -> tuple[pl.DataFrame, Any]:
    """The table, and its features as a matrix."""
    random = np.random.default_rng(seed)
    x, region = random.normal(size=(rows, 7)), random.integers(10, size=rows)
    effect = (
        0.5 * x[:, 0]
        + 0.5 * np.sin(2 * x[:, 1])
        + 0.6 * (x[:, 2] > 0) * (x[:, 3] > 0)
        + 0.3 * np.cos(5 * region)
    )
    y: Any = random.poisson(0.28 * np.exp(effect))
    if metric == "tweedie":
        y = (random.gamma(2 * y + 1e-9, 150 * np.exp(0.3 * x[:, 4])) * (y > 0)).round(2)
    elif metric != "poisson":
        y = 100 * np.exp(effect + random.normal(size=rows) * (0.3 + 0.3 * (x[:, 4] > 0)))
    table = pl.DataFrame(x).with_columns(region=pl.Series([chr(65 + each) for each in region]), y=y)
    return table, np.column_stack([region, x])


def tuned_lightgbm(objective: dict[str, Any], x: Any, y: Any) -> Any:
    tried = []
    for leaves, least in product((4, 8, 31), (20, 60, 200)):
        settings = objective | {"num_leaves": leaves, "min_data_in_leaf": least, "learning_rate": 0.05}
        settings |= {"feature_fraction": 0.7, "num_threads": 1, "verbosity": -1}
        rows, stop = (
            lightgbm.Dataset(x, y, categorical_feature=[0]),
            lightgbm.early_stopping(40, verbose=False),
        )
        curve: Any = next(
            iter(lightgbm.cv(settings, rows, 1500, nfold=4, stratified=False, callbacks=[stop]).values())
        )
        tried.append((curve[-1], len(curve), settings))
    _, rounds, settings = min(tried, key=lambda each: each[0])
    return lightgbm.train(settings, lightgbm.Dataset(x, y, categorical_feature=[0]), rounds)


def loss(metric: str, y: Any, predicted: Any) -> float:
    if metric.startswith("quantile"):
        return float(mean_pinball_loss(y, predicted, alpha=0.9))
    return float(mean_tweedie_deviance(y, predicted, power=1 if metric == "poisson" else 1.5))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--candidates", type=int)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tw.TabwrightWarning)
    print(
        "| Metric | Seed | Loss over LightGBM's | Total over true | Rows at or under | In the 90% interval |"
    )
    print("|---|---|---|---|---|---|")
    for (metric, objective), seed in product(JOBS.items(), range(args.seeds)):
        (table, x), (new, new_x) = simulated(metric, args.rows, seed), simulated(metric, 40_000, 100 + seed)
        threads = 1 if args.candidates else None
        made = tw.train(table, "y", metric=metric, candidates=args.candidates, threads=threads).predict(new)
        y, ours = new["y"].to_numpy(), made["prediction"].to_numpy()
        theirs = tuned_lightgbm(objective, x, table["y"].to_numpy()).predict(new_x, num_threads=1)
        inside = new["y"].is_between(made["low"], made["high"]).to_numpy().mean()
        aim = (
            f"| {(y <= ours).mean():.1%}"
            if metric.startswith("quantile")
            else f"{ours.sum() / y.sum():.3f} |"
        )
        ratio = loss(metric, y, ours) / loss(metric, y, theirs)
        print(f"| {metric} | {seed} | {ratio:.3f} | {aim} | {inside:.1%} |", flush=True)


if __name__ == "__main__":
    main()
