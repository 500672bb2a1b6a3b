"""Whole numbers that floats cannot tell apart."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabwright as tw
from tabwright import Recipe, steps
from tabwright.core.frames import row_hashes
from tabwright.engines.choose import spark_engine
from tabwright.engines.partitioned.streaming import Streaming
from tabwright.sklearn import RecipeTransformer
from tests.databases import TABLE, as_frame, connect_duckdb, on_duckdb, on_sqlite
from tests.simulated import QUICK

LEVELS = [1234567890123456789 + step for step in range(4)]
PLACES = np.repeat(np.arange(4), [10, 15, 25, 30])
ROWS = pl.DataFrame(
    {"k": [LEVELS[i] for i in PLACES], "y": PLACES * 10 + np.random.default_rng(0).normal(size=80)}
)


def in_parts(frame):
    return Streaming().gather([lambda part=part: (part, ()) for part in frame.iter_slices(30)])


@pytest.mark.parametrize(
    "encoding",
    [
        [steps.OneHot(["k"])],
        [steps.Ordinal(["k"], order="appearance")],
        [steps.CountEncode(["k"])],
        [steps.TargetEncode(["k"])],
        [steps.HashEncode(["k"], buckets=200)],
        [steps.PoolRare(["k"])],
        [steps.SetType(["k"], type="nominal"), steps.Impute(method="mode"), steps.OneHot()],
    ],
    ids=lambda encoding: encoding[0].title,
)
def test_each_encoder_keeps_four_levels_on_each_engine(encoding):
    new, fitted = pl.DataFrame({"k": LEVELS}), Recipe(encoding).fit(ROWS, "y")
    expected = fitted.transform(new)
    assert expected.n_unique() == 4
    assert [fitted.transform_record({"k": level}) for level in LEVELS] == expected.to_dicts()
    streamed = Recipe(encoding).fit(in_parts(ROWS), "y").transform(new)
    assert streamed.columns == expected.columns and streamed.n_unique() == 4
    if not isinstance(encoding[0], steps.HashEncode):
        with connect_duckdb() as connection:
            assert as_frame(on_duckdb(connection, new, fitted.to_sql(TABLE)), expected).n_unique() == 4
        assert as_frame(on_sqlite(new, fitted.to_sql(TABLE, "sqlite")), expected).n_unique() == 4


def test_groups_and_duplicates_tell_them_apart():
    rows = ROWS.with_columns(x=PLACES * 1.0).drop("y")
    means = Recipe([steps.GroupStats(["x"], by=["k"], method="mean")]).fit_transform(rows)[1]
    assert means.to_series(-1).n_unique() == 4
    assert Recipe([steps.Deduplicate(["k"])]).fit_transform(rows)[1]["k"].to_list() == LEVELS


@pytest.mark.parametrize("more", [[], [steps.Scale(["tier"])]])
def test_they_join_exactly(more):
    other = pl.DataFrame({"k": LEVELS[::-1], "tier": [3, 2, 1, 0]})
    fitted, joined = Recipe([steps.Join(["k"], table="other"), *more], tables={"other": other}).fit_transform(
        ROWS
    )
    assert (joined["tier"].rank("dense") - 1).to_list() == PLACES.tolist()
    assert fitted.transform(ROWS).equals(joined)


def test_a_code_that_no_step_reads_passes_through():
    fitted, prepared = Recipe([steps.Scale()]).fit_transform(ROWS)
    assert prepared["k"].to_list() == ROWS["k"].to_list() and fitted.transform(ROWS).equals(prepared)


def test_hashes_differ_and_still_agree_with_floats():
    assert len(set(row_hashes(ROWS, ["k"]))) == 4
    whole = pl.DataFrame({"k": [3, None, 2**60, LEVELS[0]]})
    assert (row_hashes(whole, ["k"])[:3] == row_hashes(whole.cast(pl.Float64), ["k"])[:3]).all()


def test_nanoseconds_stay_numbers():
    ticks = 1_700_000_000_000_000_000 + np.arange(50) * 1_000_000_007
    table = pl.DataFrame({"seen": np.tile(ticks // 1000 * 1000, 2), "ts": np.tile(ticks, 2)})
    assert tw.read(table).equals(table)
    assert Recipe([steps.Scale()]).fit_transform(table)[1]["ts"].dtype == pl.Float64


def test_one_long_amount_among_short_ones_makes_no_codes():
    table = pl.DataFrame({"n": [2**62 + 1, -3, 0] * 3})
    assert tw.read(table).equals(table)


def test_a_model_learns_from_them(tmp_path):
    ROWS.write_csv(file := tmp_path / "rows.csv")
    run = tw.train(file, "y", model="linear", candidates=1, independent=True, keep=["k"])
    predicted = [run.predict({"k": level})["prediction"] for level in LEVELS]
    assert predicted == pytest.approx([0, 10, 20, 30], abs=2)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64"])
def test_they_are_four_classes(dtype):
    table = pd.DataFrame({"k": pd.array(ROWS["k"].to_list(), dtype), "x": ROWS["y"].to_numpy()})
    run = tw.train(table, "k", keep=["x"], **QUICK)
    assert run.predict(table)["prediction"].tolist() == ROWS["k"].to_list()


def test_an_array_of_objects_keeps_them():
    X = np.array([[level] for level in LEVELS * 2], dtype=object)
    assert RecipeTransformer([steps.OneHot(["x0"])]).fit_transform(X).shape == (8, 4)


@pytest.mark.slow
@pytest.mark.xdist_group("spark")
def test_spark_keeps_four_levels(require):
    pytest.importorskip("pyspark")
    require(shutil.which("java"), "Java")
    session = spark_engine(master="local[1]").session
    try:
        rows = session.createDataFrame(ROWS.to_arrow())
        prepared = Recipe([steps.CountEncode(["k"])]).fit(rows).transform(rows)
        assert {row["k"] for row in prepared.collect()} == {10, 15, 25, 30}
    finally:
        session.stop()
