"""The jobs of `commands.py` that use a trained model. The models are kept among the inputs.

The variable TABWRIGHT_TABLES names the folder of the public tables. Without it, their jobs are left out.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import model_calls
import numpy as np
import polars as pl
import tables
from polars.testing import assert_frame_equal
from processes import Bench, Pair, call, command, job

_PUBLIC = os.environ.get("TABWRIGHT_TABLES")
_RELEASE = "b6a4b12"
_CHURN = "telco_churn.csv", "Churn"


def _model(bench: Bench, table: Path, target: str, source: Path | None = None, **options: Any) -> Path:
    name = f"{table.stem}{'-released' if source else ''}.tabwright"
    return bench.cached(
        name, lambda path: call(model_calls.train, source, table, target, path, options).run()
    )


def _same_rows(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> None:
    """Some notes are about a whole column, so those of a batch differ."""
    frames = (pl.DataFrame(rows, infer_schema_length=None).drop("notes") for rows in (ours, theirs))
    assert_frame_equal(*frames, rel_tol=1e-9)


def _one_record(name: str, target: str, bench: Bench, count: int) -> Pair:
    """The median over records, with the default search's blend."""
    table = Path(str(_PUBLIC), name)
    return Pair(
        call(model_calls.predict_records, _model(bench, table, target), table, target, count),
        call(model_calls.lightgbm_rows, table, target, count),
        "LightGBM, 200 trees, given a pandas row",
        lambda ours, _: _same_rows(*json.loads(ours)),
    )


def predict_record(bench: Bench, count: int) -> Pair:
    return _one_record(*_CHURN, bench, count)


def predict_record_raw(bench: Bench, count: int) -> Pair:
    """Cells such as `1.37kg` and `128GB SSD + 1TB HDD`."""
    return _one_record("laptop_prices.csv", "Price", bench, count)


def predict_record_wide(bench: Bench, count: int) -> Pair:
    return _one_record("ames_train.csv", "SalePrice", bench, count)


def predict_batch(bench: Bench, rows: int) -> Pair:
    """Each column is resampled by itself, so that no row repeats. Each side has its own default blend."""
    table, target = Path(str(_PUBLIC), _CHURN[0]), _CHURN[1]

    def write(path: Path) -> None:
        random, known = np.random.default_rng(0), pl.read_csv(table).drop(target)
        pl.DataFrame([v.gather(random.integers(known.height, size=rows)) for v in known]).write_parquet(path)

    def unpack(folder: Path) -> None:
        folder.mkdir()
        archive = ["git", "-C", Path(__file__).parent.parent, "archive", f"{_RELEASE}:src"]
        subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(archive), check=True)

    def check(ours: str, theirs: str) -> None:
        assert abs(float(ours) - float(theirs)) < 0.05

    new, released = bench.cached(f"churn-{rows}.parquet", write), bench.cached(_RELEASE, unpack)
    ours, theirs = (
        call(model_calls.predict_frame, source, _model(bench, table, target, source), new)
        for source in (None, released)
    )
    return Pair(ours, theirs, f"Release {_RELEASE}", check)


def serve(bench: Bench, count: int) -> Pair:
    """The median over one client's requests."""
    table, target = Path(str(_PUBLIC), _CHURN[0]), _CHURN[1]
    arguments = _model(bench, table, target), table, target, count
    return Pair(
        call(model_calls.ask_server, *arguments),
        call(model_calls.ask_empty_server_and_predict, *arguments),
        "An empty Starlette endpoint, plus `run.predict`",
        lambda ours, theirs: _same_rows(json.loads(ours), json.loads(theirs)[0]),
    )


if _PUBLIC:
    for each in (predict_record, predict_record_raw, predict_record_wide, serve):
        job(small=20, large=1000, goal=2)(each)
    job(small=1000, large=100_000, goal=0.5)(predict_batch)


def _evaluating(bench: Bench, model: Path, table: Path, target: str) -> Pair:
    predicted = bench.out / "predictions.parquet"

    def check(ours: str, _: str) -> None:
        truth = pl.scan_csv(table).select(target).collect().to_series()
        accuracy = (pl.read_parquet(predicted, columns=["prediction"]).to_series() == truth).mean()
        assert abs(json.loads(ours)["test"]["accuracy"]["value"] - accuracy) < 1e-5

    peer = command("predict", model, table, "--out", predicted)
    return Pair(command("evaluate", model, table, "--json"), peer, "`predict`", check)


@job(small=1000, large=2_000_000, goal=3, memory_goal=3)
def evaluate(bench: Bench, rows: int) -> Pair:
    """The model is linear, so that predicting hides little of the scoring."""
    model = _model(
        bench, tables.customers_file(bench, 5000, 1), "left", drop=["city"], model="linear", candidates=1
    )
    return _evaluating(bench, model, tables.customers_file(bench, rows), "left")


@job(small=1000, large=100_000, goal=3, memory_goal=3)
def evaluate_classes(bench: Bench, rows: int) -> Pair:
    """300 classes, and a linear model."""
    training, table = (tables.classes_file(bench, n) for n in (6000, rows))
    return _evaluating(
        bench, _model(bench, training, "kind", model="discriminant", candidates=1), table, "kind"
    )
