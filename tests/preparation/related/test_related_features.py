"""The features of related tables: their values, and that none looks ahead."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tabwright import Recipe, steps
from tabwright.steps.helpers import child_rows
from tests.databases import connect_duckdb
from tests.shop import assembled, at, features, said, shop

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")


def in_sql(rows, tables, selected, joined):
    with connect_duckdb() as database:
        for name, frame in {"r": rows.with_row_index("n"), **tables}.items():
            database.register(name, frame.to_arrow())
        columns = ", ".join(f'({sql})::DOUBLE AS "{name}"' for name, sql in selected.items())
        found = database.sql(f"SELECT {columns} FROM r {joined} GROUP BY n, r.date ORDER BY n").pl()
    return found.fill_nan(None)


def assert_agree(ours, theirs):
    assert_frame_equal(ours.select(theirs.columns).cast(pl.Float64), theirs, rel_tol=1e-7)


@pytest.mark.parametrize("rows_at_once", [150, 10**6])
def test_every_summary_agrees_with_sql(rows_at_once, monkeypatch):
    monkeypatch.setattr(child_rows, "_ROWS_AT_ONCE", rows_at_once)
    rows, tables = shop()
    step = steps.JoinAggregate(
        "customer_id",
        table="orders",
        take=["total"],
        method=["sum", "mean", "min", "max", "last", "rate", "change", "trend"],
        per_column={"channel": "distinct"},
        shares={"channel": ["web"]},
        of_rows=["count", "days", "rate", "change", "since_first", "since_last"],
        time="placed_at",
        before="date",
        windows=["60d", "all"],
    )
    ours = Recipe([step], tables={"orders": tables["orders"]}).fit_transform(rows, "y")[1]
    opened, day = "r.date - INTERVAL 60 DAY", "epoch(placed_at) / 86400"
    late = "CASE WHEN placed_at >= r.date - INTERVAL 30 DAY THEN 1 ELSE -1 END"
    selected = {
        "orders_since_first": f"epoch(r.date) / 86400 - min({day})",
        "orders_since_last": f"epoch(r.date) / 86400 - max({day})",
        "orders_total_last": "last(total ORDER BY placed_at, order_id)",
        "orders_rows_change_60d": f"coalesce(sum({late}) FILTER (placed_at >= {opened}), 0)",
        "orders_total_change_60d": f"coalesce(sum({late} * total) FILTER (placed_at >= {opened}), 0)",
    }
    for ending, first in {"_60d": opened, "": "TIMESTAMP '1900-01-01'"}.items():
        within = f"FILTER (placed_at >= {first})"
        days = f"epoch(r.date - greatest(min(placed_at), {first})) / 86400"
        for name, sql in {
            "rows": f"count(placed_at) {within}",
            "active_days": f"count(DISTINCT placed_at::DATE) {within}",
            "rows_rate": f"if(count(total) > 0, count(total) {within} / ({days}), NULL)",
            "total_rate": f"if(count(total) > 0, coalesce(sum(total) {within}, 0) / ({days}), NULL)",
            "total_sum": f"coalesce(sum(total) {within}, 0)",
            "total_mean": f"avg(total) {within}",
            "total_min": f"min(total) {within}",
            "total_max": f"max(total) {within}",
            "total_trend": f"regr_slope(total, {day}) {within}",
            "channel_distinct": f"count(DISTINCT channel) {within}",
            "channel_web_share": f"avg((channel = 'web')::INT) {within}",
        }.items():
            selected[f"orders_{name}{ending}"] = sql
    joined = "LEFT JOIN orders o ON o.customer_id = r.customer_id AND placed_at < r.date"
    assert {*ours.columns} - {*rows.columns} == {*selected}
    assert_agree(ours, in_sql(rows, tables, selected, joined))


def test_found_features_agree_with_sql_over_two_hops():
    rows, tables = shop()
    result = assembled(rows, tables)
    joined = """LEFT JOIN orders o ON o.customer_id = r.customer_id AND placed_at < r.date"""
    recently = "refunded_at < r.date AND refunded_at >= r.date - INTERVAL 182 DAY"
    refunds = {
        "orders_refunded_at_repaid_sum_182d": f"coalesce(sum(repaid) FILTER ({recently}), 0)",
        "orders_total_mean": "avg(total)",
    }
    lines = {
        "lines_quantity_mean": "avg(quantity)",
        "lines_products_price_max": "max(price)",
        "lines_products_aisle_toys_share": "avg((aisle = 'toys')::INT)",
    }
    ours = result.fitting.table.frame
    assert_agree(ours, in_sql(rows, tables, refunds, joined))
    joined += " LEFT JOIN lines USING (order_id) LEFT JOIN products USING (product_id)"
    assert_agree(ours, in_sql(rows, tables, lines, joined))
    sources = result.assembly.lineage()["lines_products_price_max"]
    assert sources[0] == "products.price"
    assert {"orders.placed_at", "orders.customer_id", "lines.order_id", "customer_id", "date"} < {*sources}
    assert said(result).keys() == {"related"}


def with_another_future(tables, moment, random):
    """Whatever happens from this moment on is changed, and more happens."""
    customers, orders, lines = (tables[name] for name in ("customers", "orders", "lines"))

    def changed(frame, is_future, **new):
        return frame.with_columns(pl.when(is_future).then(v).otherwise(n).alias(n) for n, v in new.items())

    def ahead(count):  # A third fall on the very moment.
        return at(random.integers(0, 3, count) * 100) - at([0] * count) + moment

    is_future, is_open = pl.col("placed_at") >= moment, ~(pl.col("refunded_at") < moment).fill_null(False)
    will_refund = pl.Series(random.random(orders.height) < 0.5)
    future = orders.filter(is_future)["order_id"]
    orders = changed(orders, is_future, total=999.0, channel=pl.lit("web"), placed_at=ahead(orders.height))
    orders = changed(
        orders,
        is_open,
        refunded_at=ahead(orders.height).set(~will_refund, None),
        repaid=will_refund * 7.0,
        outcome=pl.Series(np.where(will_refund, "refunded", "kept")),
    )
    # Not even a record whose refund is dated before the order itself may show.
    more = orders.head(200).with_columns(pl.col("order_id") + 10_000, placed_at=ahead(200))
    lines = changed(lines, pl.col("order_id").is_in(future.implode()), quantity=77, product_id=1)
    more_lines = more.select("order_id", product_id=pl.lit(2, pl.Int64), quantity=pl.lit(5, pl.Int64))
    return tables | {
        "customers": changed(
            customers, pl.col("signed_up") >= moment, region=pl.lit("west"), signed_up=moment
        ),
        "orders": pl.concat([more, orders]),
        "lines": pl.concat([lines, more_lines]),
    }


@pytest.mark.parametrize("seed", range(2))
def test_nothing_from_a_rows_time_on_changes_its_features(seed):
    rows, tables = shop(seed)
    recipe, random = assembled(rows, tables).assembly, np.random.default_rng(seed)
    for moment in rows["date"].unique().sort()[[0, 2]]:
        before, after = (
            recipe.transform(rows, related=each)
            for each in (tables, with_another_future(tables, moment, random))
        )
        is_earlier = rows["date"] <= moment
        assert before.width > 80
        assert_frame_equal(before.filter(is_earlier), after.filter(is_earlier), check_exact=True)
        assert not before.filter(~is_earlier).equals(after.filter(~is_earlier))


def log_of(**columns):
    return {"visits": pl.DataFrame({"user_id": ["ann", "ann", "ann", "bob"], **columns})}


def test_a_record_dated_by_the_day_is_known_only_when_the_day_is_over():
    rows = pl.DataFrame({"user_id": ["ann", "ann", "bob"], "date": at([36, 48, 48]), "y": [1, 2, 3]})
    days = [date(2022, 12, 25), date(2023, 1, 1), date(2023, 1, 2), date(2023, 1, 1)]
    assert features(rows, log_of(day=days))["visits_since_last"].to_list() == [1.5, 1.0, 2.0]


def test_a_window_with_a_delay_holds_as_many_days_as_it_names():
    visits = log_of(day=[date(2023, 1, day) for day in (1, 2, 8, 9)])
    rows = pl.DataFrame({"user_id": ["ann"] * 2, "date": at([8 * 24, 8 * 24 + 23])})
    step = steps.JoinAggregate("user_id", table="visits", time="day", before="date", window="7d", delay="1d")
    assert Recipe([step], tables=visits).fit_transform(rows)[1]["visits_rows"].to_list() == [2, 2]


@pytest.mark.parametrize(
    "clock",
    [
        {"year": [2019, 2020, 2021, 2020]},
        {"timestamp": [int(datetime(y, 12, 31).timestamp()) for y in (2019, 2020, 2021, 2020)]},
        {"at": [f"{year}-12-30T12:00:00+01:00" for year in (2019, 2020, 2021, 2020)]},
    ],
)
def test_other_clocks_are_put_on_that_of_the_rows(clock):
    days = [date(2020, 12, 30), date(2021, 1, 2), date(2021, 7, 1), date(2021, 7, 1)]
    rows = pl.DataFrame({"user_id": ["ann", "ann", "ann", "bob"], "date": days, "y": [1, 2, 3, 4]})
    found = features(rows, log_of(**clock, spent=[1.5, 2.5, 4.5, 8.5]))
    assert found["visits_spent_last"].to_list() == [1.5, 2.5, 2.5, 8.5]


def test_rows_by_year_see_only_earlier_years():
    rows = pl.DataFrame({"user_id": ["ann", "ann", "bob"], "season": [2020, 2021, 2021], "y": [1, 2, 3]})
    days = [date(2019, 5, 1), date(2020, 5, 1), date(2021, 1, 1), date(2020, 1, 1)]
    for clock in ({"day": days}, {"year": [day.year for day in days]}):
        found = features(rows, log_of(**clock, spent=[1.5, 2.5, 4.5, 8.5]), time="season")
        assert found["visits_spent_last"].to_list() == [1.5, 2.5, 8.5]


def test_a_date_that_is_overwritten_is_left_out():
    rows, tables = shop()
    latest = tables["orders"].group_by("customer_id").agg(last_order=pl.col("placed_at").max())
    tables["customers"] = tables["customers"].drop("signed_up").join(latest, on="customer_id", how="left")
    result = assembled(rows, tables)
    assert "left out: last_order" in said(result)["related"]
    assert "customers_region" in result.fitting.schema
    assert not [name for name in result.fitting.schema.names if "last_order" in name]


@pytest.mark.parametrize("on_clock", [pl.col("closed"), pl.col("closed").dt.epoch("s")])
def test_neither_a_later_time_nor_how_long_it_took_is_known_before_it(on_clock):
    rows, tables = shop()
    hours = pl.Series(np.random.default_rng(0).integers(1, 3000, tables["orders"].height))
    orders = tables["orders"].select("customer_id", "placed_at", wait=hours)
    orders = orders.with_columns(closed=pl.col("placed_at") + pl.duration(hours="wait"))
    recipe = assembled(rows, {"orders": orders.with_columns(closed=on_clock)}).assembly
    is_open, first = pl.col("closed") >= rows["date"].min(), rows.filter(pl.col("date") == rows["date"].min())
    longer = orders.with_columns(
        pl.when(is_open).then(pl.col("closed").dt.offset_by("9d")).otherwise("closed"),
        pl.col("wait") + is_open * 216,
    )
    before, after = (
        recipe.transform(first, related={"orders": each.with_columns(closed=on_clock)})
        for each in (orders, longer)
    )
    assert_frame_equal(before, after, check_exact=True)


def test_records_that_share_a_second_key_with_the_row_are_counted_apart():
    rows, tables = shop()
    rows = rows.with_columns(channel=pl.Series(["web", "shop"] * (rows.height // 2)))
    ours = features(rows, {"orders": tables["orders"]})
    joined = (
        "LEFT JOIN orders o ON (o.customer_id, o.channel) = (r.customer_id, r.channel) AND placed_at < r.date"
    )
    assert_agree(ours, in_sql(rows, tables, {"orders_same_channel_rows": "count(total)"}, joined))


def test_with_no_time_all_records_count_and_the_run_says_so():
    rows, tables = shop()
    result = assembled(rows.drop("date"), tables, time=None)
    assert "all the records" in said(result)["all_records"]
    selected = {"orders_rows": "count(total)", "orders_repaid_max": "max(repaid)"}
    assert_agree(
        result.fitting.table.frame, in_sql(rows, tables, selected, "LEFT JOIN orders USING (customer_id)")
    )


@pytest.mark.parametrize(("hours", "longest"), [(1, "3d"), (24, "91d")])
def test_windows_suit_the_pace_of_the_events(hours, longest):
    random = np.random.default_rng(0)
    moments = [datetime(2023, 1, 1) + timedelta(hours=hours * each) for each in random.uniform(0, 200, 3000)]
    log = pl.DataFrame({"user_id": random.integers(100, 120, 3000), "at": moments})
    rows = pl.DataFrame({"user_id": range(100, 120), "date": at([150 * hours] * 20), "y": range(20)})
    assert assembled(rows, {"log": log}).recipe.steps[0].windows[-1] == longest
