"""What is found in a dated table, and what is refused."""

from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.core.errors import UsageError
from tabwright.engines.choose import open_partitioned
from tests.forecasting.tables import kinds, quick, shops, split, wape

pytestmark = pytest.mark.filterwarnings(
    "ignore::tabwright.core.findings.TabwrightWarning", "error::RuntimeWarning"
)


def dated(start, every, count):
    kind = pl.datetime_range if isinstance(start, datetime) else pl.date_range
    return kind(
        start,
        pl.select(pl.lit(start).dt.offset_by(f"{count * int(every[0])}{every[1:]}")).item(),
        every,
        eager=True,
    )


def wave(count, season):
    return (
        50
        + 10 * np.sin(2 * np.pi * np.arange(count) / season)
        + np.random.default_rng(0).normal(0, 0.3, count)
    )


@pytest.mark.parametrize(
    ("dates", "period", "season"),
    [
        (dated(datetime(2024, 1, 1), "1h", 200), "hour", 24),
        (dated(date(2024, 1, 1), "1d", 60), "day", 7),
        (
            dated(date(2024, 1, 1), "1d", 90).to_frame("d").filter(pl.col("d").dt.weekday() < 6)["d"],
            "business day",
            5,
        ),
        (dated(date(2020, 1, 3), "1w", 170), "week", 52.18),
        (dated(date(2019, 1, 1), "1mo", 60), "month", 12),
        (dated(date(2019, 1, 1), "1mo", 60).dt.month_end(), "month", 12),
        (dated(date(2019, 1, 15), "1mo", 60), "month", 12),
        (dated(date(2010, 3, 1), "3mo", 40).dt.month_end(), "quarter", 4),
        (dated(date(1990, 1, 1), "1y", 30), "year", None),
        (
            dated(datetime(2024, 3, 25), "1h", 200)
            .dt.replace_time_zone("UTC")
            .dt.convert_time_zone("Europe/Berlin"),
            "hour",
            24,
        ),
        (
            dated(datetime(2024, 10, 20), "1h", 300)
            .dt.replace_time_zone("UTC")
            .dt.convert_time_zone("Europe/Berlin"),
            "hour",
            24,
        ),
    ],
)
def test_the_period_and_the_next_dates(dates, period, season):
    past, later = split(pl.DataFrame({"date": dates, "sales": wave(len(dates), season or 1)}), 4)
    run = quick(past, horizon=4, candidates=2)
    assert (run.summary.period, next(iter(run.summary.seasons), None)) == (period, season)
    forecast = run.predict()
    assert forecast.columns == ["date", "prediction", "low", "high", "notes"]
    assert forecast["date"].to_list() == later["date"].to_list()
    assert wape(forecast, later["sales"]) < 0.04


MONTHS = dated(date(2018, 1, 1), "1mo", 49)
WEEKS = dated(date(2019, 1, 7), "1w", 103)
HOURS = dated(datetime(2024, 1, 1), "1h", 97)


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"year": MONTHS.dt.year(), "month": MONTHS.dt.month()}, "year"),
        ({"Year": MONTHS.dt.year(), "Month": MONTHS.dt.strftime("%B")}, "Month"),
        ({"sale_year": MONTHS.dt.year(), "sale_month": MONTHS.dt.month()}, "sale_year,sale_month"),
        (
            {"year": [2010 + n // 4 for n in range(30)], "quarter": [f"Q{n % 4 + 1}" for n in range(30)]},
            "year",
        ),
        ({"year": WEEKS.dt.iso_year(), "week": WEEKS.dt.week()}, "week"),
        ({"week": WEEKS.dt.strftime("%G-W%V")}, "week"),
        ({"period": MONTHS.dt.year() * 100 + MONTHS.dt.month()}, "period"),
        ({"season": [f"{n}/{(n + 1) % 100:02}" for n in range(2013, 2040)]}, "season"),
        ({"day": HOURS.dt.date(), "hour": HOURS.dt.hour()}, "day"),
        ({"day": HOURS.dt.date(), "hour": HOURS.dt.hour() + 1}, "day"),
        ({"Date": HOURS.dt.date(), "Time": HOURS.dt.time()}, "Date"),
        ({"year": range(1990, 2020)}, "year"),
        ({"step": range(5, 200, 5)}, "step"),
    ],
)
def test_other_ways_to_write_a_date_come_back_as_they_were(columns, named):
    table = pl.DataFrame(columns)
    table = table.with_columns(sales=wave(table.height, 12))
    run = quick(table.head(-3), time=named, horizon=3, candidates=1)
    later = table.tail(3).drop("sales")
    assert run.predict().select(later.columns).rows() == later.rows()
    assert run.predict(later)["prediction"].equals(run.predict()["prediction"])


def test_a_season_is_found_in_numbered_periods():
    table = pl.DataFrame({"t": range(100), "sales": np.resize([5.0, 9, 2, 7, 4, 1], 100) + wave(100, 1)})
    assert quick(table, time="t", candidates=1).summary.seasons == (6,)


def test_a_column_for_each_period(tmp_path):
    long = shops(days=40).drop("promotion")
    long.pivot("date", index="shop", values="sales").write_csv(tmp_path / "wide.csv")
    wide = quick(tmp_path / "wide.csv")
    assert wide.predict().equals(quick(long).predict())
    assert wide.predict(history=tmp_path / "wide.csv").equals(wide.predict())


def test_series_columns_are_told_from_the_others():
    random = np.random.default_rng(0)
    table = pl.concat([shops(4, 60, seed).with_columns(item=pl.lit(seed)) for seed in range(3)])
    table = table.with_columns(
        visitors=random.integers(0, 300, table.height),
        region=pl.col("shop").is_in(["shop 0", "shop 1"]).replace_strict({True: "north", False: "south"}),
    ).sample(fraction=1, shuffle=True, seed=0)
    summary = quick(table, candidates=1).summary
    assert (summary.series, summary.static, summary.series_count) == (("shop", "item"), ("region",), 12)


def test_series_that_keep_their_own_day():
    readings = [
        (f"meter {m}", date(2015 + n // 12, n % 12 + 1, 1 + 9 * m), 9.0 + n)
        for m in range(3)
        for n in range(40)
    ]
    summary = quick(pl.DataFrame(readings, ["meter", "date", "sales"], orient="row"), candidates=1).summary
    assert (summary.series, summary.period) == (("meter",), "month")


def test_awkward_names_and_nothing_to_learn():
    table = shops(days=30).select(prediction="shop", **{"^d.*$": "date", "*": pl.lit(0)})
    run = quick(table, "*", "^d.*$")
    assert run.predict().columns[:3] == ["prediction_2", "^d.*$", "prediction"]
    assert run.predict(table.with_columns(pl.nth(1).dt.offset_by("1mo")))["prediction"].sum() == 0
    assert "Every value in the test was zero" in run.report()


def test_a_clean_table_has_no_note():
    assert not quick(shops(), known="promotion").summary.findings


def test_two_rows_for_a_period_name_the_remedy():
    table = shops().drop("promotion")
    doubled = pl.concat([table, table[130]])
    with pytest.raises(tw.TabwrightError, match=r"2 rows for 2023-01-12 of shop shop 1.*--combine"):
        quick(doubled)
    assert quick(doubled, combine="mean").predict().equals(quick(table).predict())


def test_events_are_added_up_by_period():
    random = np.random.default_rng(0)
    seconds = random.integers(3 * 86_400, 200 * 86_400, 3000)
    events = pl.DataFrame(
        {
            "date": [datetime(2024, 1, 1) + timedelta(seconds=int(s)) for s in seconds],
            "sales": random.uniform(1, 9, 3000),
        }
    )
    with pytest.raises(tw.TabwrightError, match="--every day"):
        quick(events)
    run = quick(events, every="week", horizon=4)
    weeks = events.group_by(pl.col("date").dt.truncate("1w")).sum().sort("date")
    assert run.model.history.y[0] == pytest.approx(
        weeks["sales"][1:-1].to_numpy()
    )  # Both ends are part weeks.
    assert run.predict()["date"][0] == weeks["date"][-1]


def test_closed_days_and_gaps():
    table = shops(days=140).with_columns(
        sales=pl.when(pl.col("date").dt.weekday() == 7).then(0).otherwise("sales")
    )
    past, later = split(table, 7)
    run = quick(past.filter(np.random.default_rng(0).random(past.height) > 0.05), known="promotion")
    forecast = run.predict(later)
    assert "missing_periods" in kinds(run)
    assert forecast.filter(pl.col("date").dt.weekday() == 7)["high"].to_list() == [0, 0, 0]
    assert wape(forecast, later["sales"]) < 0.05


def test_a_known_flag_that_closes_the_shop():
    table = (
        shops()
        .with_columns(open=~pl.col("promotion"))
        .with_columns(sales=pl.col("sales") * pl.col("open"))
        .drop("promotion")
    )
    past, later = split(table, 14)
    assert wape(quick(past, horizon=14, known="open").predict(later), later["sales"]) < 0.05


def test_new_ended_constant_and_negative_series():
    table = shops(6).drop("promotion").with_columns(day=pl.int_range(pl.len()).over("shop"))
    shop, day = pl.col("shop").str.tail(1).cast(int), pl.col("day")
    table = table.with_columns(
        sales=pl.when(shop == 2).then(7.0).when(shop == 3).then(-pl.col("sales")).otherwise("sales")
    )
    table = table.filter(
        (shop != 0) | (day < 50), (shop != 1) | (day >= 119), (shop != 4) | (day < 119)
    ).drop("day")
    run = quick(table, candidates=5)
    assert {"ended_series", "short_series"} <= kinds(run)
    made = run.predict().partition_by("shop", as_dict=True)
    assert ("shop 0",) not in made
    assert all(each["date"].to_list() == made["shop 5",]["date"].to_list() for each in made.values())
    assert made["shop 1",]["prediction"].is_between(100, 400).all()
    assert (made["shop 1",]["high"] > 1.05 * made["shop 1",]["low"]).all()
    assert made["shop 2",]["prediction"].to_list() == pytest.approx([7] * 7)
    assert (made["shop 3",]["high"] < 0).all()
    asked = run.predict({"shop": "shop 0", "date": date(2023, 2, 25)})  # A Saturday, five days after its end.
    assert 135 < asked["prediction"] < 190 and "2023-02-20" in asked["notes"]


def test_intermittent_series_get_their_rate_even_where_zeros_have_no_row():
    random = np.random.default_rng(0)
    table = shops(20, 150).drop("promotion").with_columns(sales=random.poisson(0.3, 3000))
    for rows, candidates in ((table, 3), (table.filter(pl.col("sales") > 0), 2)):
        forecast = quick(rows, candidates=candidates).predict()
        assert forecast.height == 140 and forecast["low"].min() == 0
        assert forecast["prediction"].mean() == pytest.approx(0.3, abs=0.06)


def test_a_mistyped_year_is_set_aside():
    table = shops().drop("promotion")
    run = quick(pl.concat([table, table[0].with_columns(date=date(2203, 1, 2))]))
    assert "stray_dates" in kinds(run)
    assert run.predict().equals(quick(table).predict())


@pytest.mark.parametrize("periods", [6, 7, 9])
def test_very_short_tables(periods):
    table = pl.DataFrame({"year": range(2000, 2000 + periods), "sales": np.arange(periods) * 2.0 + 50})
    run = quick(table, time="year", horizon=6, candidates=5)
    assert "short_history" in kinds(run)
    assert run.predict()["prediction"].is_between(table["sales"][-3], 110).all()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"time": None}, UsageError, "--time"),
        ({"group": "shop"}, UsageError, "--series"),
        ({"known": "sales"}, UsageError, "named twice"),
        ({"metric": "f1"}, UsageError, "mase"),
        ({"model": "svm"}, UsageError, "theta"),
        ({"holidays": "Narnia"}, UsageError, "two-letter"),
        ({"every": "hour"}, UsageError, "shorter"),
        ({"series": "shpo"}, tw.TabwrightError, "'shop'"),
        ({"target": "shop"}, tw.TabwrightError, "numbers"),
        ({"time": "shop"}, tw.TabwrightError, "neither dates"),
        ({"horizon": 1000}, tw.TabwrightError, "twice"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        quick(shops(), **options)


def test_a_large_file_is_read_in_partitions_to_the_same_result(tmp_path, monkeypatch):
    table = (
        shops()
        .with_columns(
            region=pl.col("shop").str.replace("shop [01]", "north"),
            weather=pl.col("promotion").replace_strict({True: "sun", False: "rain"}),
        )
        .drop("promotion")
    )
    table.write_csv(file := tmp_path / "sales.csv")
    whole = quick(file, known="weather")
    monkeypatch.setattr(
        "tabwright.forecasting.reading.open_partitioned", partial(open_partitioned, engine="streaming")
    )
    parted = quick(file, known="weather")
    assert parted.summary.static == ("region",)
    assert parted.predict().equals(whole.predict())
