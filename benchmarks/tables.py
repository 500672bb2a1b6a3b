"""The generated inputs of `commands.py`."""

from collections.abc import Iterator
from pathlib import Path

import by_hand
import numpy as np
import polars as pl
from processes import Bench, command
from recipe_jobs import Standard

from tabwright.io.write.table import write_partitions

STANDARD = Standard(0, 30)
_BLOCK_ROWS = 250_000


def standard(bench: Bench, rows: int, suffix: str = ".parquet") -> Path:
    """The table of the standard recipe, written a block at a time."""

    def write(path: Path) -> None:
        write_partitions(lambda _: _standard_blocks(rows), next(_standard_blocks(1)).schema, path)

    return bench.cached(f"standard-{rows}{suffix}", write)


def standard_recipe(bench: Bench) -> Path:
    return bench.cached("standard.toml", lambda path: path.write_text(STANDARD.recipe.to_toml()))


def standard_fitted(bench: Bench) -> Path:
    """The recipe fitted on all of 200,000 rows: by `prepare`, and in the inner folder `by-hand`."""

    def fit(folder: Path) -> None:
        table, options = standard(bench, 200_000), ("--recipe", standard_recipe(bench), "--test-share", 0)
        command("prepare", table, "--target", "y", *options, "--out", folder).run()
        by_hand.prepare(str(table), str(folder / "by-hand"), held_out=False)

    return bench.cached("standard-fitted", fit)


def _standard_blocks(rows: int) -> Iterator[pl.DataFrame]:
    levels = dict.fromkeys(STANDARD.few, 10) | dict.fromkeys(STANDARD.many, 5000)
    random = np.random.default_rng(0)
    effects = {name: random.normal(size=count) for name, count in levels.items()}
    for start in range(0, rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, rows - start)
        columns, signal = [], random.normal(size=size)
        for name in STANDARD.numbers:
            values = np.where(random.random(size) < 0.1, np.nan, random.lognormal(size=size))
            columns.append(pl.Series(name, values, nan_to_null=True))
        for name, count in levels.items():
            codes = random.integers(count, size=size)
            signal += effects[name][codes]
            columns.append(pl.Series(name, [f"level{i}" for i in range(count)]).gather(codes))
        yield pl.DataFrame([*columns, pl.Series("y", (signal > 0).astype(np.int64))])


def customers(rows: int, seed: int = 0) -> pl.DataFrame:
    """A key, numbers with missing values, categories, a date, a flag, and the target `left`."""
    random = np.random.default_rng(seed)
    age, score, plan = random.integers(18, 90, rows), random.normal(size=rows), random.integers(3, size=rows)
    return pl.DataFrame(
        {
            "id": np.arange(rows) + seed * rows + 1,
            "age": age,
            "income": pl.Series(random.lognormal(10, 1, rows).round(2)).scatter(np.arange(0, rows, 17), None),
            "score": score.round(6),
            "ratio": random.random(rows).round(4),
            "visits": random.poisson(4, rows),
            "plan": pl.Series(["basic", "plus", "premium"]).gather(plan),
            "city": pl.Series([f"City of {i}" for i in range(500)]).gather(random.integers(500, size=rows)),
            "joined": np.datetime64("2015-01-01") + random.integers(3650, size=rows),
            "active": random.random(rows) < 0.7,
            "left": (score - plan + age / 50 + random.logistic(size=rows) > 1).astype(np.int64),
        }
    )


def customers_file(bench: Bench, rows: int, seed: int = 0) -> Path:
    return bench.cached(f"customers-{rows}-{seed}.csv", lambda path: customers(rows, seed).write_csv(path))


def classes_file(bench: Bench, rows: int) -> Path:
    """The target `kind` has 300 classes."""

    def write(path: Path) -> None:
        centres, random = np.random.default_rng(0).normal(size=(300, 12)), np.random.default_rng(rows)
        classes = random.permutation(rows) % len(centres)
        x = (centres[classes] + random.normal(0, 0.8, (rows, centres.shape[1]))).round(4)
        pl.DataFrame(x).with_columns(kind="class " + pl.Series(classes).cast(pl.String)).write_csv(path)

    return bench.cached(f"classes-{rows}.csv", write)
