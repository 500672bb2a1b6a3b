"""Peak memory of prepare, apply and predict on the standard table, Parquet to Parquet.

    python benchmarks/streaming.py [--rows 20000000] [--folder DIR]

Each command runs in its own process. The folder and TMPDIR need about 2 KB of disk for each row between them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from recipe_jobs import Standard

from tabwright.io.write.table import write_partitions

GOAL_BYTES = 1.5e9
BLOCK_ROWS = 250_000
STANDARD = Standard(0, 30)


def blocks(rows: int) -> Iterator[pl.DataFrame]:
    levels = dict.fromkeys(STANDARD.few, 10) | dict.fromkeys(STANDARD.many, 5000)
    random = np.random.default_rng(0)
    effects = {name: random.normal(size=count) for name, count in levels.items()}
    for start in range(0, rows, BLOCK_ROWS):
        size = min(BLOCK_ROWS, rows - start)
        columns, signal = [], random.normal(size=size)
        for name in STANDARD.numbers:
            values = np.where(random.random(size) < 0.1, np.nan, random.lognormal(size=size))
            columns.append(pl.Series(name, values, nan_to_null=True))
        for name, count in levels.items():
            codes = random.integers(count, size=size)
            signal += effects[name][codes]
            columns.append(pl.Series(name, [f"level{i}" for i in range(count)]).gather(codes))
        yield pl.DataFrame([*columns, pl.Series("y", (signal > 0).astype(np.int64))])


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak resident bytes of a Python process."""
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read()}")
    return time.monotonic() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def check(folder: Path, rows: int) -> None:
    def scan(name: str) -> pl.LazyFrame:
        return pl.scan_parquet(folder / f"{name}.parquet")

    names = ("standard/train", "standard/test", "automatic/train", "automatic/test", "applied", "predicted")
    heights = [scan(name).select(pl.len()).collect().item() for name in names]
    assert heights[0] + heights[1] == heights[2] + heights[3] == heights[4] == heights[5] == rows, heights
    # A tenth of the values were filled, so the exact median of the training rows is still in the middle.
    values = scan("standard/train").select(STANDARD.numbers[0]).collect().to_series().to_numpy()
    filled = values == np.median(values)
    assert filled.mean() > 0.09
    assert (values < values[filled][0]).sum() == (values > values[filled][0]).sum()
    assert abs(values.mean()) < 1e-9 and abs(values.std() - 1) < 1e-9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--folder", help="Where to put the table and the results for the time being.")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_partitions(lambda _: blocks(options.rows), next(blocks(1)).schema, options.write)
        return
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        table, recipe = folder / "table.parquet", folder / "recipe.toml"
        recipe.write_text(STANDARD.recipe.to_toml(), encoding="utf-8")
        # In a process of its own, since a child's peak starts from its parent's.
        measure(__file__, "--rows", options.rows, "--write", table)
        learning, quick = (table, "--target", "y"), ("--model", "linear", "--budget", 10)
        jobs = {
            "prepare, standard recipe": (
                "prepare",
                *learning,
                "--recipe",
                recipe,
                "--out",
                folder / "standard",
            ),
            "apply": ("apply", folder / "standard", table, "--out", folder / "applied.parquet"),
            "train, on a sample": ("train", *learning, *quick, "--out", folder / "run"),
            "predict": ("predict", folder / "run", table, "--out", folder / "predicted.parquet"),
            "prepare, automatic plan": ("prepare", *learning, "--out", folder / "automatic"),
        }
        print(f"{options.rows:,} rows, {table.stat().st_size / 1e9:.1f} GB of Parquet")
        peaks = []
        for title, arguments in jobs.items():
            seconds, peak = measure("-m", "tabwright", *arguments)
            peaks += [] if arguments[0] == "train" else [peak]  # Its memory follows its budget.
            print(f"{title:26}{seconds:7.0f} s{peak / 1e9:7.2f} GB", flush=True)
        check(folder, options.rows)
    if max(peaks) > GOAL_BYTES:
        sys.exit(f"The goal of {GOAL_BYTES / 1e9} GB was missed.")


if __name__ == "__main__":
    main()
