"""The jobs of `commands.py` that read and prepare tables."""

from pathlib import Path

import by_hand
import numpy as np
import polars as pl
import tables
from polars.testing import assert_frame_equal
from processes import Bench, Pair, call, command, job

_MOST_BYTES = 1.5e9


def _cleaning(bench: Bench, source: Path, pattern: Path) -> Pair:
    ours, theirs = bench.out / "ours.parquet", bench.out / "theirs.parquet"

    def check(*_: str) -> None:
        assert_frame_equal(pl.read_parquet(ours).cast({pl.Date: pl.String}), pl.read_parquet(theirs))

    peer = call(by_hand.convert, pattern, theirs)
    return Pair(command("clean", source, "--out", ours), peer, "Polars, read and write", check)


@job(small=1000, large=2_000_000)
def clean(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows)
    return _cleaning(bench, table, table)


@job(small=15, large=1500, goal=4)
def clean_folder(bench: Bench, files: int) -> Pair:
    def write(folder: Path) -> None:
        folder.mkdir()
        for number in range(files):
            tables.customers(100, number).write_csv(folder / f"day-{number:04}.csv")

    folder = bench.cached(f"days-{files}", write)
    return _cleaning(bench, folder, folder / "*.csv")


@job(small=200, large=5000, goal=3)
def clean_wide(bench: Bench, columns: int) -> Pair:
    """2,000 rows of measurements, with a count in every fifth column and a label in every fiftieth."""

    def write(path: Path) -> None:
        random, made = np.random.default_rng(0), {}
        for i in range(columns):
            values = random.normal(size=2000).round(4) if i % 5 else random.poisson(20, 2000)
            made[f"v{i}"] = values if i % 50 else random.choice(["north", "south", "east"], 2000)
        pl.DataFrame(made).write_csv(path)

    table = bench.cached(f"wide-{columns}.csv", write)
    return _cleaning(bench, table, table)


def _preparing(bench: Bench, rows: int, suffix: str, *recipe: object) -> Pair:
    table, ours, theirs = tables.standard(bench, rows, suffix), bench.out / "ours", bench.out / "theirs"

    def check(*_: str) -> None:
        """Each side draws its own split, so the rows differ."""
        for folder in (ours, theirs):
            train, test = (pl.scan_parquet(folder / f"{side}.parquet") for side in ("train", "test"))
            assert sum(side.select(pl.len()).collect().item() for side in (train, test)) == rows
            values = train.select("n0").collect().to_series().to_numpy()
            assert abs(values.mean()) < 0.05 and abs(values.std() - 1) < 0.05
            if recipe:  # A tenth of the values were filled, so their exact median is still in the middle.
                assert (values < np.median(values)).sum() == (values > np.median(values)).sum()
                assert abs(values.mean()) < 1e-9 and abs(values.std() - 1) < 1e-9
        if recipe:
            assert len({frozenset(pl.read_parquet_schema(f / "train.parquet")) for f in (ours, theirs)}) == 1

    own = command("prepare", table, "--target", "y", *recipe, "--out", ours)
    against = "The same in streaming Polars" if recipe else "The standard recipe in Polars"
    return Pair(own, call(by_hand.prepare, table, theirs), against, check)


@job(small=1000, large=4_000_000, huge=20_000_000, goal=1.75, most_bytes=_MOST_BYTES)
def prepare(bench: Bench, rows: int) -> Pair:
    return _preparing(bench, rows, ".parquet", "--recipe", tables.standard_recipe(bench))


@job(large=500_000)
def prepare_csv_with_automatic_plan(bench: Bench, rows: int) -> Pair:
    return _preparing(bench, rows, ".csv")


def _applying(bench: Bench, rows: int, suffix: str) -> Pair:
    """Both sides are fitted on all the rows of one table, so their results are equal."""
    table, ours, theirs = (
        tables.standard(bench, rows, suffix),
        bench.out / "a.parquet",
        bench.out / "b.parquet",
    )

    def check(*_: str) -> None:
        both = [pl.scan_parquet(path) for path in (ours, theirs)]
        assert [side.select(pl.len()).collect().item() for side in both] == [rows, rows]
        for start in (0, rows // 2, rows - 1000):
            assert_frame_equal(*(side.slice(start, 1000) for side in both), check_column_order=False)

    fitted = tables.standard_fitted(bench)
    peer = call(by_hand.apply, fitted / "by-hand" / "state.json", table, theirs)
    return Pair(command("apply", fitted, table, "--out", ours), peer, "The same in streaming Polars", check)


@job(small=1000, large=4_000_000, huge=20_000_000, goal=1.25, most_bytes=_MOST_BYTES)
def apply(bench: Bench, rows: int) -> Pair:
    return _applying(bench, rows, ".parquet")


@job(large=500_000)
def apply_csv(bench: Bench, rows: int) -> Pair:
    return _applying(bench, rows, ".csv")
