"""Labelled rows from a log of events."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import tabwright as tw
from tabwright import TabwrightError, TabwrightWarning
from tabwright.cli import main
from tabwright.core.errors import UsageError
from tests.shop import shop

LOG = pl.DataFrame(
    {
        "who": ["ann", "bob", "ann", "cy", "ann"],
        "day": [date(2024, 1, day) for day in (1, 3, 11, 21, 30)],
        "paid": [1.0, 2.0, 4.0, 8.0, 16.0],
    }
)


def outcomes(log=LOG, **options):
    return tw.outcomes(log, **{"entity": "who", "time": "day", "ahead": "10d", "outcome": "none"} | options)


def test_a_worked_example():
    days = [date(2024, 1, day) for day in (11, 11, 21, 21, 31, 31, 31)]
    assert outcomes().to_dict(as_series=False) == {
        "who": ["ann", "bob", "ann", "bob", "ann", "bob", "cy"],
        "date": days,
        "outcome": [0, 1, 0, 1, None, None, None],
    }
    assert outcomes(LOG.to_pandas(), outcome="sum:paid")["outcome"].tolist()[:4] == [4, 0, 16, 0]


@pytest.mark.parametrize("outcome", ["none", "any", "count", "sum:total"])
def test_each_row_against_a_plain_loop(outcome):
    orders = shop(people=15)[1]["orders"]
    rows = outcomes(orders, entity="customer_id", time="placed_at", ahead="45d", outcome=outcome)
    events, expected = orders.select("customer_id", "placed_at", "total").rows(), []
    for day in rows["date"].unique().sort():
        start = datetime(day.year, day.month, day.day)
        end = start + timedelta(45)
        for who in sorted({who for who, when, _ in events if when < start}):
            totals = [total for other, when, total in events if other == who and start <= when < end]
            value = {"none": not totals, "any": bool(totals), "count": len(totals)}.get(outcome, sum(totals))
            expected.append(
                (who, day, pytest.approx(float(value)) if end <= orders["placed_at"].max() else None)
            )
    assert rows.rows() == expected
    assert set(rows["date"].unique().sort().diff().drop_nulls()) == {timedelta(45)}


def test_overlapping_periods_are_warned_of_and_no_unfinished_one_has_a_label():
    with pytest.warns(TabwrightWarning, match="overlap"):
        rows = outcomes(every="5d")
    assert rows.filter(pl.col("outcome").is_null())["date"].min() == date(2024, 1, 26)


def test_months_numbers_and_a_given_end():
    assert outcomes(ahead="1mo", until="2024-03-01")["date"].unique().sort().dt.day().to_list() == [1, 1]
    rows = outcomes(LOG.with_columns(pl.col("day").dt.day()), ahead=10)
    assert (rows["date"].to_list(), rows["outcome"].to_list()) == (
        [11, 11, 21, 21, 31, 31, 31],
        outcomes()["outcome"].to_list(),
    )


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"ahead": "1y"}, TabwrightError, "too short"),
        ({"ahead": "soon"}, UsageError, "length of time"),
        ({"ahead": 10}, UsageError, "a unit"),
        ({"ahead": "1s"}, UsageError, "longer --every"),
        ({"outcome": "sum"}, UsageError, "sum:COL"),
        ({"outcome": "sum:who"}, TabwrightError, "no sum"),
        ({"entity": "whom"}, TabwrightError, "no column 'whom'.*'who'"),
        ({"until": "May"}, UsageError, "a date such as"),
    ],
)
def test_a_wrong_call_is_explained(options, error, words):
    with pytest.raises(error, match=words):
        outcomes(**options)


def test_a_stray_late_date_does_not_make_everyone_lapse():
    orders = shop()[1]["orders"].select(who="customer_id", day="placed_at")
    stray = orders.head(1).with_columns(pl.col("day").dt.offset_by("9y"))
    with pytest.raises(TabwrightError, match=r"but for 1 event.*--until"):
        outcomes(orders.vstack(stray))


def test_the_command_writes_the_latest_rows_too(tmp_path, capsys):
    LOG.write_csv(log := tmp_path / "log.csv")
    flags = ["--entity", "who", "--time", "day", "--ahead", "10d", "--outcome", "count"]
    with pytest.raises(SystemExit, match="0"):
        main(
            ["outcomes", str(log), *flags, "--out", f"{tmp_path}/rows.csv", "--latest", f"{tmp_path}/now.csv"]
        )
    assert (tmp_path / "rows.csv").read_text().splitlines()[:2] == ["who,date,outcome", "ann,2024-01-11,1"]
    assert tw.read(tmp_path / "now.csv")["who"].to_list() == ["ann", "bob", "cy"]
    assert "--task regression" in capsys.readouterr().out
