"""Features from a table of events: speed beside featuretools, and time and memory at scale.

    python benchmarks/related.py peer [--python PYTHON] [--events 200000] [--dates 12]
    python benchmarks/related.py scale [--events 1000000 10000000]

The events are simulated: a year of purchases. `peer` builds the same features both ways, for all the past and
for 28 days, and checks that they agree. PYTHON is an interpreter that has featuretools and pyarrow. `scale`
finds the links and builds the default features for one row to every 20 events, from Parquet files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

GOAL_RATIO, GOAL_BYTES = 100, 4e9
AMOUNTS = ("amount", "quantity", "discount")
SUMMARIES = ("sum", "mean", "min", "max", "last", "trend")
START, YEAR = np.datetime64("2024-01-01", "us"), 365 * 86_400


def write_tables(folder: Path, events: int, customers: int, dates: int) -> None:
    random = np.random.default_rng(0)
    keenness = random.gamma(2, size=customers)
    (folder / "tables").mkdir()
    pd.DataFrame(
        {
            "customer_id": random.choice(customers, events, p=keenness / keenness.sum()),
            "time": START + np.sort(random.integers(YEAR * 10**6, size=events)).astype("timedelta64[us]"),
            "amount": random.lognormal(3, 1, events).round(2),
            "quantity": random.integers(1, 9, events),
            "discount": random.choice([0, 0.1, 0.25], events),
            "product_id": random.integers(5000, size=events),
            "channel": pd.Categorical.from_codes(random.integers(3, size=events), ["web", "shop", "phone"]),
        }
    ).to_parquet(folder / "tables" / "purchases.parquet")
    days = START + np.linspace(100, 360, dates).astype("timedelta64[D]")
    who = np.tile(np.arange(customers), dates)
    rows = {"customer_id": who, "date": np.repeat(days, customers), "y": random.poisson(keenness[who] * 9)}
    pd.DataFrame(rows).to_parquet(folder / "rows.parquet")


def with_featuretools(folder: Path) -> float:
    import featuretools as ft

    rows, events = (pd.read_parquet(folder / f"{name}.parquet") for name in ("rows", "tables/purchases"))
    started = time.perf_counter()
    tables = ft.EntitySet()
    tables.add_dataframe(rows[["customer_id"]].drop_duplicates(), "customers", "customer_id")
    kinds = {"product_id": "Categorical", **dict.fromkeys(AMOUNTS, "Double")}
    tables.add_dataframe(events, "purchases", "line", kinds, make_index=True, time_index="time")
    tables.add_relationship("customers", "customer_id", "purchases", "customer_id")
    tables.add_last_time_indexes()
    cutoffs = rows[["customer_id", "date"]].rename(columns={"date": "time"})
    primitives = [*SUMMARIES, "count", "num_unique", "time_since_first", "time_since_last"]
    options = {
        "agg_primitives": primitives,
        "trans_primitives": [],
        "max_depth": 1,
        "include_cutoff_time": False,
    }
    options |= {"entityset": tables, "target_dataframe_name": "customers", "cutoff_time": cutoffs}
    made = [
        ft.dfs(training_window=window, **options)[0].reset_index(drop=True) for window in (None, "28 days")
    ]
    seconds = time.perf_counter() - started
    made[0].join(made[1].add_suffix("_28d")).select_dtypes("number").to_parquet(folder / "theirs.parquet")
    return seconds


def with_tabwright(folder: Path) -> tuple[float, Any]:
    import polars as pl

    import tabwright as tw

    rows, events = (pl.read_parquet(folder / f"{name}.parquet") for name in ("rows", "tables/purchases"))
    options: dict[str, Any] = {
        "take": AMOUNTS,
        "method": SUMMARIES,
        "per_column": dict.fromkeys(("product_id", "channel"), "distinct"),
        "of_rows": ("count", "since_first", "since_last"),
        "windows": ("all", "28d"),
    }
    step = tw.steps.JoinAggregate("customer_id", table="purchases", time="time", before="date", **options)
    recipe, started = tw.Recipe([step], tables={"purchases": events}), time.perf_counter()
    made = recipe.fit_transform(rows, "y")[1]
    return time.perf_counter() - started, made


def agreeing(ours: Any, theirs: pd.DataFrame) -> int:
    """How many features were compared. featuretools' trend counts whole days, and so is another number."""
    pairs = {"purchases_rows": "COUNT(purchases)"}
    pairs |= {f"purchases_{c}_{m}": f"{m.upper()}(purchases.{c})" for c in AMOUNTS for m in SUMMARIES[:-1]}
    pairs |= {f"purchases_{c}_distinct": f"NUM_UNIQUE(purchases.{c})" for c in ("product_id", "channel")}
    pairs |= {f"{own}_28d": f"{other}_28d" for own, other in pairs.items() if f"{own}_28d" in ours}
    pairs |= {
        f"purchases_since_{end}": f"TIME_SINCE_{end.upper()}(purchases.time)" for end in ("first", "last")
    }
    for own, other in pairs.items():
        expected = theirs[other].astype(float) / (86_400 if "since" in own else 1)
        expected = expected.fillna(0) if "distinct" in own else expected
        np.testing.assert_allclose(ours[own].to_numpy(), expected, rtol=1e-9, atol=1e-9, err_msg=own)
    return len(pairs)


def found_features(folder: Path) -> float:
    from tabwright.options import DataOptions
    from tabwright.preparation.assembly import assemble

    options, started = DataOptions("y", time="date", related=folder / "tables"), time.perf_counter()
    rows, features = assemble(folder / "rows.parquet", options).fitting.table.frame.shape
    print(f"{rows:,} rows of {features - 3} features", end="", file=sys.stderr)
    return time.perf_counter() - started


def in_own_process(python: str, *words: object) -> tuple[float, float]:
    """The seconds that the job reports, and the peak resident bytes."""
    process = subprocess.Popen([python, "-W", "ignore", __file__, *map(str, words)], stdout=subprocess.PIPE)
    assert process.stdout
    printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words[0]} failed.")
    return float(printed), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["peer", "scale", "featuretools", "found", "write"])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--events", type=int, nargs="+")
    parser.add_argument("--dates", type=int, default=12)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.job == "write":
        write_tables(given.folder, given.events[0], given.events[0] // 100, given.dates)
        print(0)
    elif given.folder:
        print((with_featuretools if given.job == "featuretools" else found_features)(given.folder))
    else:
        for events in given.events or ([200_000] if given.job == "peer" else [10**6, 10**7]):
            with tempfile.TemporaryDirectory() as name:
                dates = given.dates if given.job == "peer" else 5
                # A child inherits its parent's peak, so the parent never holds the large tables.
                in_own_process(
                    sys.executable, "write", "--folder", name, "--events", events, "--dates", dates
                )
                (compare if given.job == "peer" else measure)(Path(name), events, given.python)


def compare(folder: Path, events: int, python: str) -> None:
    theirs, _ = in_own_process(python, "featuretools", "--folder", folder)
    ours, made = min((with_tabwright(folder) for _ in range(3)), key=lambda result: result[0])
    same = agreeing(made, pd.read_parquet(folder / "theirs.parquet"))
    print(f"{events:,} events, {made.height:,} rows, {made.width - 3} features, {same} compared and equal")
    print(
        f"featuretools {theirs:.1f} s, Tabwright {ours:.2f} s: {theirs / ours:.0f} times (goal {GOAL_RATIO})"
    )


def measure(folder: Path, events: int, _: str) -> None:
    seconds, peak = in_own_process(sys.executable, "found", "--folder", folder)
    print(
        f" from {events:,} events: {seconds:.1f} s, {peak / 1e9:.2f} GB (goal {GOAL_BYTES / 1e9:g})",
        flush=True,
    )


if __name__ == "__main__":
    main()
