"""Do the reported scores and intervals hold? A study on simulated tables, whose truth can be drawn afresh.

    python benchmarks/honesty.py [--tables 500] [--drifting 40] [--candidates 2]

Each table is trained on with no option but the target and the candidates. Its true score is that of the saved
model on 10,000 fresh rows: new groups for a grouped table, and the next period for a drifting one. Optimism
is how much better the reported log loss or RMSE is than the true one, as a share of the interval's width.
That width is given as a share of the score.
"""

import argparse
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
import polars as pl

import tabwright as tw

KINDS = ("plain", "grouped", "duplicated", "imbalanced", "small")
FRESH_ROWS = 10_000


class World:
    """One random relation between a few columns and a target."""

    def __init__(self, kind: str, seed: int) -> None:
        self.kind, self.random = kind, np.random.default_rng(seed)
        self.is_regression = kind != "imbalanced" and seed // len(KINDS) % 2 == 0
        self.slopes = self.random.normal(size=5) * self.random.uniform(0.3, 0.8)
        self.bend, self.levels = self.random.uniform(0, 0.8), self.random.normal(0, 0.5, 4)
        self.wander = self.random.normal(0, 0.12, 450).cumsum()
        self.rows = int(self.random.integers(60, 300) if kind == "small" else self.random.integers(600, 1600))

    def draw(self, rows: int, fresh: bool) -> pl.DataFrame:
        random, extra = self.random, {}
        x, level, own = random.normal(size=(rows, 5)), random.integers(4, size=rows), 0.0
        if self.kind == "grouped":
            group = random.integers(rows // 8, size=rows)
            x[:, :2] = random.normal(size=(rows, 2))[group] + x[:, :2] / 20
            own = random.normal(0, 1.5, rows)[group]
            extra["site"] = [f"{'new' if fresh else 'site'}{each}" for each in group]
        if self.kind == "drifting":
            day = random.integers(360, 450, rows) if fresh else random.integers(360, size=rows)
            own, extra["day"] = self.wander[day], np.datetime64("2023-01-01") + day
        signal = x @ self.slopes + self.bend * x[:, 2] * x[:, 3] + self.levels[level] + own
        if self.is_regression:
            y = 50 + 10 * (signal + random.standard_t(8, rows))
        else:
            odds = np.exp(signal - 3.5 * (self.kind == "imbalanced"))
            y = np.where(random.random(rows) < odds / (1 + odds), "yes", "no")
        x[random.random(x.shape) < 0.03] = np.nan
        table = pl.DataFrame(x).with_columns(
            kind=np.array(list("pqrs"))[level], y=y, **{k: pl.Series(v) for k, v in extra.items()}
        )
        return (
            table[random.integers(rows, size=2 * rows)] if self.kind == "duplicated" and not fresh else table
        )


def trial(kind: str, seed: int, candidates: int) -> dict[str, object]:
    warnings.simplefilter("ignore", tw.TabwrightWarning)
    world = World(kind, seed)
    run = tw.train(world.draw(world.rows, fresh=False), "y", candidates=candidates, threads=1)
    truth = run.evaluate(world.draw(FRESH_ROWS, fresh=True))
    reported, main = run.summary.test, run.summary.metric
    promised = ("rmse", "mae", "r2") if world.is_regression else ("log_loss", "accuracy", "roc_auc")
    known = [name for name in promised if name in reported and name in truth.test]  # One class has no AUC.
    covers = {name: reported[name].low <= truth.test[name].value <= reported[name].high for name in known}
    return {
        "kind": kind,
        "main metric covered": float(covers[main]),
        "all three covered": float(np.mean(list(covers.values()))),
        "optimism": (truth.test[main].value - reported[main].value)
        / (reported[main].high - reported[main].low),
        "width": (reported[main].high - reported[main].low) / reported[main].value,
        "rows in 90% interval": truth.interval_coverage,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--drifting", type=int, default=40)
    parser.add_argument("--candidates", type=int, default=2)
    options = parser.parse_args()
    kinds = [KINDS[i % len(KINDS)] for i in range(options.tables)] + ["drifting"] * options.drifting
    os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        trials = pl.DataFrame(
            list(pool.map(trial, kinds, range(len(kinds)), repeat(options.candidates))),
            infer_schema_length=None,
        )
    pooled = trials.filter(pl.col("kind") != "drifting").with_columns(kind=pl.lit("pooled, but for drifting"))
    means = (
        pl.concat([trials, pooled])
        .group_by("kind", maintain_order=True)
        .agg(pl.len().alias("tables"), pl.all().mean().round(3))
    )
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_width_chars=200,
    ):
        print(means)


if __name__ == "__main__":
    main()
