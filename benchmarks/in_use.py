"""The cost of reasons, refit against a new search, and monitor's false alarms and catches.

    python benchmarks/in_use.py FOLDER [--only reasons refit monitor] [--budget 60]

FOLDER holds the public tables. With --candidates in place of a budget, the scores can be repeated exactly.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

import tabwright as tw

TABLES = {
    "telco_churn.csv": "Churn",
    "ames_train.csv": "SalePrice",
    "big_mart_train.csv": "Item_Outlet_Sales",
    "bank_additional.csv": "y",
    "pima_diabetes.csv": "Outcome",
}


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = perf_counter()
    return work(*arguments, **options), perf_counter() - started


def shuffled(folder: Path, name: str) -> pl.DataFrame:
    return tw.read(folder / name).sample(fraction=1, shuffle=True, seed=0)


def reasons(folder: Path, search: dict[str, Any]) -> None:
    table = tw.read(folder / "telco_churn.csv")
    run = tw.train(table, "Churn", **search)
    plain = min(timed(run.predict, table)[1] for _ in range(3))
    explained = timed(run.predict, table, reasons=3)[1]  # The first call, which fits the surrogate.
    print(f"predict {plain:.2f} s, with reasons {explained:.2f} s: {explained / plain:.1f} times")


def refit(folder: Path, search: dict[str, Any]) -> None:
    """The first run has half of the rows. The refit and the new search have 70%, and the rest score both."""
    for name, target in TABLES.items():
        table = shuffled(folder, name)
        known, rest = table.head(cut := int(0.7 * table.height)), table[cut:]
        first, searching = timed(tw.train, table.head(table.height // 2), target, **search)
        again, refitting = timed(first.refit, known, threads=search["threads"])
        metric, anew = first.summary.metric, tw.train(known, target, **search)
        own, theirs = (run.evaluate(rest).test[metric].value for run in (again, anew))
        times = f"{refitting:.1f} s against {searching:.1f} ({refitting / searching:.0%})"
        print(
            f"{name}: {times}; {metric} {own:.4g} against {theirs:.4g} ({own / theirs - 1:+.1%})", flush=True
        )


def monitor(folder: Path, search: dict[str, Any]) -> None:
    """Each of four models of a table is checked on ten draws from the rows that it has not seen."""
    for name, target in TABLES.items():
        alarms: dict[str, list[bool]] = {"unchanged": [], "shuffled": [], "units": [], "empty": []}
        for seed in range(4):
            table = tw.read(folder / name).sample(fraction=1, shuffle=True, seed=seed)
            half = table.height // 2
            run, rest = tw.train(table[:half], target, **search | {"candidates": 2}), table[half:]
            for size in np.geomspace(50, rest.height, 10).astype(int).tolist():
                alarms["unchanged"].append(not run.monitor(rest.sample(size, seed=size)).holds)
            ranked = [each.column for each in run.monitor(rest).columns]
            number = next(n for n in ranked if rest[n].dtype.is_numeric() and rest[n].n_unique() > 20)
            faults = {
                "shuffled": pl.col(target).shuffle(0),
                "units": pl.col(number) * 2.2,
                "empty": pl.lit(None).alias(ranked[0]),
            }
            for kind, fault in faults.items():
                alarms[kind].append(not run.monitor(rest.with_columns(fault)).holds)
        print(
            name, ", ".join(f"{kind} {sum(each)} of {len(each)}" for kind, each in alarms.items()), flush=True
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (reasons, refit, monitor)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(studies), default=list(studies))
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--candidates", type=int)
    parser.add_argument("--threads", type=int)
    given = vars(parser.parse_args())
    folder, only = given.pop("folder"), given.pop("only")
    warnings.simplefilter("ignore", tw.TabwrightWarning)
    for study in only:
        studies[study](folder, given)
