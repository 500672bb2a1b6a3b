"""The jobs of `commands.py` that time the whole `train` command against its budget."""

import json
from argparse import Namespace
from pathlib import Path

import forecasts
import numpy as np
import polars as pl
import related
import tables
from processes import Bench, Pair, Process, command, job

BUDGET = 30
GOAL = 1.1 + 3 / BUDGET
_BESIDE_A_BUSY_CORE = """
import subprocess, sys
busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
try:
    sys.exit(subprocess.call([sys.executable, *sys.argv[1:]]))
finally:
    busy.kill()
"""


def _training(bench: Bench, table: Path, target: str, *options: object, is_busy: bool = False) -> Pair:
    out = bench.out / "run"
    ours = command("train", table, "--target", target, "--budget", BUDGET, "--out", out, *options)

    def beats_the_baseline(*_: str) -> None:
        summary = json.loads((out / "summary.json").read_text())
        own, baseline = (summary[part][summary["metric"]]["value"] for part in ("test", "baseline"))
        assert own < baseline, f"{summary['metric']} is {own}, and the baseline's {baseline}"

    ours = Process(("-c", _BESIDE_A_BUSY_CORE, *ours.arguments)) if is_busy else ours
    return Pair(ours, BUDGET, "the budget", beats_the_baseline)


@job(large=13_000, goal=GOAL)
def budget(bench: Bench, rows: int) -> Pair:
    return _training(bench, tables.customers_file(bench, rows), "left")


@job(large=100_000, goal=GOAL)
def budget_beside_a_busy_core(bench: Bench, rows: int) -> Pair:
    return _training(bench, tables.customers_file(bench, rows), "left", is_busy=True)


@job(large=1000, huge=5000, goal=GOAL)
def budget_wide(bench: Bench, columns: int) -> Pair:
    """3,000 rows, in which ten columns matter."""

    def write(path: Path) -> None:
        random = np.random.default_rng(1)
        x = random.normal(size=(3000, columns)).round(3)
        y = np.tanh(x[:, :10]) @ random.normal(size=10) + random.normal(size=len(x))
        pl.DataFrame(x).with_columns(y=y.round(3)).write_csv(path)

    return _training(bench, bench.cached(f"sparse-{columns}.csv", write), "y")


@job(large=100_000, goal=GOAL)
def budget_classes(bench: Bench, rows: int) -> Pair:
    """300 classes, on one thread."""
    return _training(bench, tables.classes_file(bench, rows), "kind", "--threads", 1)


@job(large=10_000, goal=GOAL)
def budget_forecast(bench: Bench, series: int) -> Pair:
    """Series of 1,000 days."""
    table = bench.cached(
        f"sales-{series}.parquet", lambda path: forecasts.write_sales(Namespace(series=series, file=path))
    )
    return _training(bench, table, "sales", "--time", "date", "--horizon", 28)


@job(large=1_000_000, goal=GOAL)
def budget_related(bench: Bench, events: int) -> Pair:
    def write(folder: Path) -> None:
        folder.mkdir()
        related.write_tables(folder, events, events // 100, 5)

    folder = bench.cached(f"related-{events}", write)
    return _training(bench, folder / "rows.parquet", "y", "--time", "date", "--related", folder / "tables")
