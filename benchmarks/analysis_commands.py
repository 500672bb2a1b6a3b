"""The jobs of `commands.py` that describe a table, or work with a saved run, and the public calls."""

import json
from collections.abc import Callable
from datetime import date
from pathlib import Path

import by_hand
import calls
import numpy as np
import polars as pl
import tables
from polars.testing import assert_frame_equal
from processes import Bench, Pair, Process, call, command, job

_ROWS = {"small": 1000, "large": 200_000}
_FEWER_ROWS = {"small": 1000, "large": 50_000}
_QUICK = ("--target", "left", "--candidates", 2)


def _holds(test: Callable[[str, str], object]) -> Callable[[str, str], None]:
    def check(ours: str, theirs: str) -> None:
        assert test(ours, theirs), f"{ours[:80]} against {theirs[:80]}"

    return check


_EQUAL = _holds(str.__eq__)
_CLOSE = _holds(lambda ours, theirs: abs(float(ours) - float(theirs)) < 0.05)


def _run(bench: Bench, seed: int = 0) -> Path:
    table = tables.customers_file(bench, 5000, seed)
    return bench.cached(f"run-{seed}", lambda path: command("train", table, *_QUICK, "--out", path).run())


def _predicting(bench: Bench, table: Path) -> Process:
    return command("predict", _run(bench), table, "--out", bench.out / "predicted.parquet")


def _check_accuracy(bench: Bench, table: Path, accuracy: float) -> None:
    right = pl.read_parquet(bench.out / "predicted.parquet")["prediction"] == pl.read_csv(table)["left"]
    np.testing.assert_allclose(accuracy, right.mean())


@job(small=1)
def help(bench: Bench, _: int) -> Pair:
    check = _holds(lambda ours, _: "train" in ours)
    return Pair(command("--help"), Process(("-m", "typer", "--help")), "Typer's own help", check)


@job(**_ROWS)
def profile(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows)

    def check(ours: str, theirs: str) -> None:
        assert {each["name"]: each["missing"] for each in json.loads(ours)["columns"]} == json.loads(theirs)

    ours = command("profile", table, "--json", "--out", bench.out / "profile.html")
    return Pair(ours, call(by_hand.describe, table), "Polars, read and `describe`", check)


@job(small=5000)
def explain(bench: Bench, _: int) -> Pair:
    check = _holds(lambda ours, features: f"It makes {int(features)} features" in ours)
    return Pair(command("explain", _run(bench)), call(calls.load, _run(bench)), "`tw.load`", check)


@job(small=1000)
def export(bench: Bench, rows: int) -> Pair:
    table, fitted, out = tables.standard(bench, rows), tables.standard_fitted(bench), bench.out / "a.parquet"

    def check(query: str, _: str) -> None:
        import duckdb

        duckdb.read_parquet(str(table)).create_view("new")
        assert_frame_equal(duckdb.sql(query).pl(), pl.read_parquet(out).drop("y"), check_dtypes=False)

    ours = command("export", fitted, "--sql", "duckdb", "--table", "new")
    return Pair(ours, command("apply", fitted, table, "--out", out), "`apply`", check)


@job(**_ROWS)
def monitor(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows, seed=2)

    def check(ours: str, _: str) -> None:
        _check_accuracy(bench, table, json.loads(ours)["evaluation"]["test"]["accuracy"]["value"])

    return Pair(
        command("monitor", _run(bench), table, "--json"), _predicting(bench, table), "`predict`", check
    )


@job(**_ROWS)
def compare(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows, seed=2)

    def check(ours: str, _: str) -> None:
        _check_accuracy(bench, table, json.loads(ours)["first"]["accuracy"]["value"])

    ours = command("compare", _run(bench), _run(bench, 1), table, "--json")
    return Pair(ours, _predicting(bench, table), "`predict`, with one of the two", check)


@job(small=1000, large=20_000)
def refit(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows, seed=2)
    return Pair(
        command("refit", _run(bench), table, "--out", bench.out / "refitted", "--json"),
        command("train", table, *_QUICK, "--out", bench.out / "trained", "--json"),
        "`train`, two candidates",
        lambda *both: _CLOSE(*(json.loads(each)["test"]["roc_auc"]["value"] for each in both)),
    )


@job(**_ROWS)
def cluster(bench: Bench, rows: int) -> Pair:
    def write(path: Path) -> None:
        random = np.random.default_rng(0)
        x = random.normal(0, 6, (4, 8))[random.integers(4, size=rows)] + random.normal(size=(rows, 8))
        pl.DataFrame(x.round(4), [f"x{i}" for i in range(8)]).write_csv(path)

    def check(*_: str) -> None:
        from sklearn.metrics import adjusted_rand_score

        both = (pl.read_csv(path)["cluster"] for path in (ours / "clusters.csv", theirs))
        assert adjusted_rand_score(*both) > 0.99

    table, ours, theirs = bench.cached(f"blobs-{rows}.csv", write), bench.out / "run", bench.out / "b.csv"
    peer = call(calls.k_means, table, theirs)
    return Pair(command("cluster", table, "--out", ours), peer, "scikit-learn, k-means of 2 to 10", check)


@job(small=1000, large=1_000_000)
def labels(bench: Bench, rows: int) -> Pair:
    def write(path: Path) -> None:
        random, item = np.random.default_rng(0), np.arange(rows) // 5
        truth, workers = random.integers(4, size=rows)[item], max(rows // 500, 10)
        worker = (random.integers(workers, size=rows)[item] + np.arange(rows) % 5) % workers
        label = np.where(random.random(rows) < 0.8, truth, random.integers(4, size=rows))
        pl.DataFrame({"item": item, "worker": worker, "label": label}).write_csv(path)

    def check(*_: str) -> None:
        own, peer = (pl.read_csv(path).sort("item")["label"] for path in (ours, theirs))
        assert (own == peer).mean() > 0.97

    table, ours, theirs = bench.cached(f"answers-{rows}.csv", write), bench.out / "a.csv", bench.out / "b.csv"
    own = command("labels", table, "--item", "item", "--worker", "worker", "--label", "label", "--out", ours)
    return Pair(own, call(by_hand.majority, table, theirs), "Polars, a majority vote", check)


@job(small=1000, large=2_000_000)
def outcomes(bench: Bench, rows: int) -> Pair:
    def write(path: Path) -> None:
        random = np.random.default_rng(0)
        days = np.datetime64("2023-01-01") + np.append(random.integers(731, size=rows - 1), 730)
        pl.DataFrame({"customer": random.integers(rows // 40, size=rows), "day": days}).write_csv(path)

    def check(*_: str) -> None:
        both = (pl.read_csv(path).drop_nulls() for path in (ours, theirs))
        assert_frame_equal(*both, check_row_order=False, check_dtypes=False)

    table, ours, theirs = bench.cached(f"events-{rows}.csv", write), bench.out / "a.csv", bench.out / "b.csv"
    options = ("--entity", "customer", "--time", "day", "--ahead", "1mo", "--outcome", "count")
    own = command("outcomes", table, *options, "--out", ours)
    return Pair(own, call(by_hand.counts_by_month, table, theirs), "The same in Polars", check)


@job(small=10, large=2000)
def predict_forecast(bench: Bench, series: int) -> Pair:
    """From a history of six years of each monthly series."""

    def write(path: Path) -> None:
        random, months = (
            np.random.default_rng(0),
            pl.date_range(date(2019, 1, 1), date(2024, 12, 1), "1mo", eager=True),
        )
        sales = random.uniform(50, 500, (series, 1)) * (3 + np.sin(np.arange(72) * np.pi / 6))
        rows = pl.DataFrame({"shop": [f"s{i}" for i in range(series)]}).join(
            months.to_frame("month"), how="cross"
        )
        rows.with_columns(sales=(sales * random.normal(1, 0.03, sales.shape)).ravel().round(2)).write_csv(
            path
        )

    def train(path: Path) -> None:
        options = (
            "--target",
            "sales",
            "--time",
            "month",
            "--series",
            "shop",
            "--horizon",
            12,
            "--budget",
            10,
        )
        command("train", table, *options, "--out", path).run()

    def check(*_: str) -> None:
        own, peer = (pl.read_csv(path).sort("shop", "month")["prediction"] for path in (ours, theirs))
        assert (own / peer - 1).abs().mean() < 0.05

    table, ours, theirs = bench.cached(f"sales-{series}.csv", write), bench.out / "a.csv", bench.out / "b.csv"
    own = command("predict", bench.cached(f"forecast-{series}", train), "--history", table, "--out", ours)
    return Pair(own, call(by_hand.seasonal_naive, table, theirs), "Polars, last year's values", check)


@job(small=1000, large=2_000_000)
def tw_read(bench: Bench, rows: int) -> Pair:
    table = tables.customers_file(bench, rows)
    return Pair(call(calls.read, table), call(calls.read_in_polars, table), "`polars.read_csv`", _EQUAL)


@job(small=1000, large=500_000)
def fit_transform(bench: Bench, rows: int) -> Pair:
    table = tables.standard(bench, rows)
    ours = call(calls.fit_transform, table, tables.standard_recipe(bench))
    return Pair(ours, call(calls.fit_transform_in_scikit_learn, table), "scikit-learn", _EQUAL)


def _beside_scikit_learn(bench: Bench, rows: int, *both: Callable[[str], None]) -> list[Process]:
    return [call(function, tables.customers_file(bench, rows)) for function in both]


@job(**_FEWER_ROWS)
def tw_assess(bench: Bench, rows: int) -> Pair:
    both = _beside_scikit_learn(bench, rows, calls.assess, calls.cross_val_score)
    return Pair(*both, "`cross_val_score`", _CLOSE)


@job(**_FEWER_ROWS)
def tw_search(bench: Bench, rows: int) -> Pair:
    return Pair(*_beside_scikit_learn(bench, rows, calls.search, calls.grid_search), "`GridSearchCV`", _CLOSE)


@job(**_FEWER_ROWS)
def tw_diagnose(bench: Bench, rows: int) -> Pair:
    both = _beside_scikit_learn(bench, rows, calls.diagnose, calls.curve_and_importance)
    return Pair(*both, "`learning_curve` and `permutation_importance`", _EQUAL)


@job(**_FEWER_ROWS)
def tw_wrong_labels(bench: Bench, rows: int) -> Pair:
    both = _beside_scikit_learn(bench, rows, calls.wrong_labels, calls.least_likely_labels)
    overlap = _holds(lambda ours, theirs: len({*ours.split()} & {*theirs.split()}) >= 25)
    return Pair(*both, "`cross_val_predict`", overlap)
