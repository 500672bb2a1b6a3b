"""Time and memory of reading a clean CSV file, beside `polars.read_csv`.

    python benchmarks/reading.py [--megabytes 20 200] [--repeats 5]

Each reading runs in a fresh process, after its imports. The best of the repeats is shown.
"""

import argparse
import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

BLOCK_ROWS = 10_000


def block(index: int) -> pl.DataFrame:
    """Rows of a customer table: a key, numbers with gaps, categories, a date and a flag."""
    random, size = np.random.default_rng(index), BLOCK_ROWS
    return pl.DataFrame(
        {
            "id": np.arange(size) + index * size,
            "age": random.integers(18, 90, size),
            "income": pl.Series(random.lognormal(10, 1, size).round(2)).scatter(np.arange(0, size, 17), None),
            "score": random.normal(size=size).round(6),
            "ratio": random.random(size).round(4),
            "visits": random.poisson(4, size),
            "plan": random.choice(["basic", "plus", "premium"], size),
            "city": np.char.add("City of ", random.integers(500, size=size).astype(str)),
            "joined": np.datetime64("2015-01-01") + random.integers(3650, size=size),
            "active": random.random(size) < 0.7,
        }
    )


def write_sample(path: Path, megabytes: int) -> None:
    with path.open("wb") as file:
        index = 0
        while file.tell() < megabytes * 10**6:
            file.write(block(index).write_csv(include_header=index == 0).encode())
            index += 1


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (10**6 if sys.platform == "darwin" else 10**3)


def measure(reader: str, path: str) -> None:
    import chardet  # noqa: F401

    from tabwright.io.read.table import read_table

    before, wall, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    frame = pl.read_csv(path) if reader == "polars" else read_table(path).frame
    spent = {"seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    print(json.dumps(spent | {"memory": peak_megabytes() - before, "rows": frame.height}))


def best_of(repeats: int, path: Path) -> dict[str, dict[str, float]]:
    runs: dict[str, list[dict[str, float]]] = {"polars": [], "tabwright": []}
    for _ in range(repeats):
        for reader, results in runs.items():
            command = [sys.executable, __file__, "--measure", reader, str(path)]
            results.append(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))
    return {reader: {key: min(run[key] for run in each) for key in each[0]} for reader, each in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
        return
    print(f"{os.cpu_count()} cores, {platform.machine()}, Polars {pl.__version__}\n")
    print("| File | Rows | Polars | Tabwright | Ratio | Ratio of CPU time | Tabwright's extra memory |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in arguments.megabytes:
            write_sample(path := Path(folder) / "customers.csv", megabytes)
            peer, ours = best_of(arguments.repeats, path).values()
            assert peer["rows"] == ours["rows"]
            print(
                f"| {megabytes} MB | {ours['rows']:,} | {peer['seconds']:.2f} s | {ours['seconds']:.2f} s "
                f"| {ours['seconds'] / peer['seconds']:.1f} | {ours['cpu'] / peer['cpu']:.1f} "
                f"| {ours['memory']:,.0f} MB |"
            )


if __name__ == "__main__":
    main()
