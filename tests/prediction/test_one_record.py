"""The quick way for one record gives what the way for tables does."""

import pickle
import warnings
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabwright as tw
from tabwright.core.errors import TabwrightError
from tabwright.io.frames import as_row

WORDS = ["late", "good", "très bon", "broken", "İYİ", "fast!", "as new", "a"]
ODD = {
    "id": [7, "7", "007", " x1", 7.0, 2**70],
    "day": [date(2023, 5, 6), datetime(2023, 5, 6, 7), "2023-05-06", "6 May 2023", "05/26/2023", "1/1/2031"],
    "weight": [
        "2kg",
        "0.0kg",
        "-1.25kg",
        "1,250kg",
        "1,5kg",
        "1500 g",
        "<2kg",
        1.5,
        np.float32(2),
        1e9,
        "2-3",
    ],
    "price": ["$1,200.50", "$0.00", "($1,200.50)", "1.200,50", "$1.2k", "1,200", 5, -999, "-999", np.inf],
    "share": ["15%", "0.5%", 0.5, 50, "0.5", "-15%"],
    "plan": ["BASIC", " pro ", "gold", 7, True, "NA"],
    "paid": ["no", "TRUE", 1, 0.0, np.True_, "maybe"],
    "disk": ["3TB SSD", "128gb ssd", "unknown", 12],
    "review": [" good ", "GOOD, good...\x1cgood", "naïve ſtraße", 3.5],
}
MISSING = [None, np.nan, "", " ", "N/A", "-", "gone"]


def sales(count, seed):
    """As people write them. Every column tells on `y`, and its level moves with time."""
    random = np.random.default_rng(seed)
    days, weight, price = np.sort(random.integers(600, size=count)), *random.uniform(1, 3, (2, count))
    plan, paid, disk, share = (random.integers(size, size=count) for size in (3, 2, 24, 90))
    words = random.integers(len(WORDS), size=(count, 6))
    y = (
        days / 40
        + 3 * weight
        + 2 * price
        + plan
        + 2 * paid
        + disk / 4
        + share / 30
        + (words == 1).sum(axis=1)
    )
    return pl.DataFrame(
        {
            "id": np.arange(count) + 1000 * seed,
            "day": [f"{date(2022, 1, 1) + timedelta(int(each)):%d/%m/%Y}" for each in days],
            "weight": [f"{each:.2f}kg" for each in weight],
            "price": [f"${1000 * each:,.2f}" if i % 25 else "-999" for i, each in enumerate(price)],
            "share": [f"{each + 5}%" for each in share],
            "plan": np.array(["basic", "pro", "7"])[plan],
            "paid": np.array(["No", "Yes"])[paid],
            "disk": [f"{64 * (each + 1)}GB {'SSD' if each % 3 else 'HDD + 1TB HDD'}" for each in disk],
            "review": [" ".join(WORDS[each] for each in own) for own in words],
            "y": y + random.normal(0, 0.3, count),
        }
    )


@pytest.fixture(scope="module", params=["number", pytest.param("classes", marks=pytest.mark.slow)])
def run(request):
    rows, options = sales(400, 0), {"time": "day"}
    if request.param == "classes":
        grades = pl.Series(["low", "middle", "high"]).gather((rows["y"].rank("ordinal") - 1) * 3 // 400)
        rows, options = rows.with_columns(y=grades), {"independent": True}
    with warnings.catch_warnings(action="ignore"):
        return tw.train(
            rows[::2], "y", test=rows[1::2], candidates=2, read={"missing": ["gone"]}, threads=1, **options
        )


def outcome(predict, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return predict(rows), [str(each.message) for each in caught]
        except TabwrightError as error:
            return str(error), []


def nearly(row):
    if isinstance(row, str):  # An error.
        return row
    return {
        name: pytest.approx(v, rel=1e-9, nan_ok=True) if isinstance(v, float) else v
        for name, v in row.items()
    }


def test_records_equal_their_batch(run):
    rows = sales(30, 1).drop("y")
    with warnings.catch_warnings(action="ignore"):
        batch, alone = run.predict(rows), [run.predict(record) for record in rows.to_dicts()]
        assert_frame_equal(pl.DataFrame(alone, schema=batch.schema), batch, rel_tol=1e-9)
    assert sum(run.model.for_records.predict(record) is not None for record in rows.to_dicts()) > 25
    assert pickle.loads(pickle.dumps(run)).predict(rows.row(1, named=True)) == alone[1]


@pytest.mark.slow
def test_odd_records_get_the_values_notes_and_warnings_of_a_table(run):
    random, records, quick = np.random.default_rng(0), sales(50, 2).drop("y").to_dicts(), 0
    changes = [(name, value) for name, values in ODD.items() for value in (*values, *MISSING[::3])]
    for name, value in changes:
        record = records[1 + random.integers(24)] | {name: value}
        if random.random() < 0.3:
            record[random.choice(list(ODD))] = MISSING[random.integers(len(MISSING))]
        record = {key.upper(): record[key] for key in random.permutation(list(record)).tolist()}
        quick += run.model.for_records.predict(record) is not None
        found, warned = outcome(run.predict, record)
        # A lazy frame takes the way for tables.
        expected, due = outcome(
            lambda row: run.predict(row).collect().row(0, named=True), as_row(record).lazy()
        )
        assert found == nearly(expected) and warned == due, record
    assert len(changes) / 2 < quick < len(changes)


def test_a_table_of_one_row_comes_back_as_any_table(run):
    rows = sales(12, 3).drop("y")[1:]
    assert_frame_equal(run.predict(rows[:1]), run.predict(rows)[:1], rel_tol=1e-9)
    one, whole = (run.predict(rows.to_pandas().iloc[3:end]) for end in (4, None))
    assert one.index.tolist() == [3] and one.iloc[0].to_dict() == nearly(whole.iloc[0].to_dict())
    assert run.predict(rows[:1].to_dicts()) == [run.predict(rows.row(0, named=True))]


def test_a_date_that_python_cannot_hold(run):
    rows = sales(12, 3).drop("y")[1:].with_columns(day=pl.lit(5_000_000).cast(pl.Date))
    with warnings.catch_warnings(action="ignore"):
        assert_frame_equal(run.predict(rows[:1]), run.predict(rows)[:1], rel_tol=1e-9)
