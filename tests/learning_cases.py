"""Tables on which more rows give a better model, and a stand-in for rows in partitions."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabwright.core.objective import Objective
from tabwright.models.samples import Samples, Worker

ROWS = 6000


@dataclass(frozen=True)
class InParts:
    rows: Samples
    changes: tuple = ()

    def mapped(self, change):
        return replace(self, changes=(*self.changes, change))

    def changed(self, rows):
        for change in self.changes:
            rows = change(rows)
        return rows

    def total(self, summand):
        parts = np.array_split(np.argsort(self.rows.y), 3)  # As unlike each other as can be.
        return sum(summand(self.changed(self.rows.take(part))) for part in parts)

    def together(self, work):
        return work(self.changed(self.rows), Worker(1, 0, ()))


def samples(kind, seed=0):
    random = np.random.default_rng(seed)
    x = np.column_stack(
        [random.normal(size=(ROWS, 4)), np.arange(ROWS) > ROWS - 60]
    )  # One sampled row has it.
    score = x @ [1, -0.5, 0.2, 0, 2]
    noisy, weight = score + random.logistic(size=ROWS), random.uniform(0.5, 1.5, ROWS)
    if kind in (2, 3):
        return Samples(x, np.digitize(noisy, [0, 1.5][: kind - 1]), weight, kind)
    y = {"deviance": random.poisson(np.exp(score / 2)), "relative": np.exp(noisy / 4)}.get(kind, noisy)
    return Samples(
        x, y.astype(float), weight, objective=Objective(kind, level=0.5 + 0.3 * (kind == "quantile"))
    )


def orders(rows, seed=0):
    random = np.random.default_rng(seed)
    shop, a, b = random.integers(200, size=rows), *random.normal(size=(2, rows))
    y = np.random.default_rng(9).normal(size=200)[shop] + a * b + a + 0.3 * random.normal(size=rows)
    return pl.DataFrame({"shop": [f"shop {each}" for each in shop], "a": a, "b": b, "y": y})


def rmse(run, rows):
    return float(np.sqrt(((run.predict(rows)["prediction"] - rows["y"]) ** 2).mean()))
