"""Finding the links and the times of record, and asking where they are unsure."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tabwright import TabwrightError
from tabwright.core.errors import UsageError
from tests.shop import assembled, at, features, said, shop

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")


@pytest.fixture(scope="module")
def expected():
    return features(*shop())


def test_the_diagram():
    lines = [line.rpartition("; ")[0] or line for line in said(assembled(*shop()))["related"].split("\n")]
    assert lines == [
        "The related tables:",
        "  rows, at date",
        "  ├─ customers: one for each customer_id; dated by signed_up",
        "  └─ orders: many for each customer_id; dated by placed_at; known later: refunded_at; "
        "left out: outcome",
        "     └─ lines: many for each order_id; dated by orders_placed_at",
        "        └─ products: one for each product_id",
    ]


@pytest.mark.parametrize("name", ["CustomerID", "cust_no", "buyer", "billing_customer", "client_ref"])
def test_names_may_differ(name, expected):
    rows, tables = shop()
    tables["customers"] = tables["customers"].rename({"customer_id": "id"})
    tables["orders"] = tables["orders"].rename({"customer_id": name, "order_id": "id"})
    tables["products"] = tables["products"].rename({"product_id": "id"})
    assert_frame_equal(features(rows, tables), expected)


@pytest.mark.parametrize("spelt", [pl.format("K-{}", "customer_id"), pl.col("customer_id") ** 3 + 7919])
def test_values_alone_link_keys_that_chance_would_not_match(spelt, expected):
    rows, tables = shop()
    orders = tables["orders"].with_columns(who=spelt).drop("customer_id")
    customers = tables["customers"].with_columns(handle=spelt).drop("customer_id")
    found = features(rows.with_columns(customer_id=spelt), {"accounts": customers, "orders": orders})
    assert found["orders_total_mean"].equals(expected["orders_total_mean"])


@pytest.mark.parametrize("name", ["id", "ticket_id", "row_number"])
def test_two_counters_from_one_are_not_a_link(name):
    rows, tables = shop()
    rows = rows.with_row_index(name, 1)
    tables["notices"] = pl.DataFrame(
        {"id" if name == "ticket_id" else name: range(1, 241), "x": np.arange(240) / 7}
    )
    tables["tickets_2"] = pl.DataFrame({"seat_no": range(1, 61), "x": np.arange(60) / 7})
    result = assembled(rows, tables)
    assert list(result.recipe.tables) == ["customers", "orders", "products", "lines"]


def test_it_asks_about_a_doubtful_link_and_takes_the_answer(expected):
    rows, tables = shop()
    tables["customers"] = tables["customers"].rename({"customer_id": "id"})
    tables["orders"] = tables["orders"].rename({"customer_id": "who"})
    assert "pass --link orders.who=customers.id." in said(assembled(rows, tables))["unsure_link"]
    assert_frame_equal(features(rows, tables, link="orders.who=customers.id"), expected)
    with pytest.raises(UsageError, match=r"No link was found from 'rows' to 'orders'.*--link"):
        assembled(rows, {"orders": tables["orders"]})
    with pytest.raises(UsageError, match=r"'orders.whom', which is no table's column.*'orders.who'"):
        assembled(rows, tables, link="orders.whom=customers.id")


def test_a_link_can_be_denied():
    result = assembled(*shop(), link="lines.product_id!=products.product_id")
    assert "products" not in result.recipe.tables
    assert "'products'" in said(result)["unlinked_table"]


def test_declared_keys_need_no_help_from_names_or_values(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE b (p INT, q INT, size REAL, PRIMARY KEY (p, q))")
        database.execute("CREATE TABLE a (u INT, v INT, y REAL, FOREIGN KEY (u, v) REFERENCES b (p, q))")
        database.executemany("INSERT INTO b VALUES (?, ?, ?)", [(1, 1, 0.5), (1, 2, 1.5), (2, 1, 2.5)])
        database.executemany("INSERT INTO a VALUES (?, ?, ?)", [(2, 1, 0), (1, 2, 1), (1, 1, 2), (2, 1, 3)])
    found = features(tmp_path / "shop.db", tmp_path / "shop.db", time=None, read={"table": "a"})
    assert found["b_size"].to_list() == [2.5, 1.5, 0.5, 2.5]


def test_keys_typed_differently_match(expected):
    rows, tables = shop()
    tables["orders"] = tables["orders"].with_columns(pl.col("customer_id").cast(pl.String).str.zfill(5))
    tables["lines"] = tables["lines"].cast({"order_id": pl.Float64})
    assert_frame_equal(features(rows, tables), expected)


def test_an_orphan_key_is_noted_and_changes_no_other_row(expected):
    rows, tables = shop()
    tables["lines"] = tables["lines"].vstack(
        tables["lines"].head(2).with_columns(order_id=pl.lit(9000, pl.Int64))
    )
    result = assembled(rows, tables)
    assert "2 of" in said(result)["unmatched_keys"]
    assert_frame_equal(result.fitting.table.frame, expected)


def test_a_repeated_parent_key_adds_no_row_and_is_named_if_its_rows_differ(expected):
    rows, tables = shop()
    products = tables["products"]
    twice = assembled(rows, tables | {"products": pl.concat([products, products])})
    assert "repeated_key" not in said(twice)
    assert_frame_equal(twice.fitting.table.frame, expected)
    differing = assembled(
        rows, tables | {"products": products.head(1).with_columns(price=0.5).vstack(products)}
    )
    assert "'product_id' with other values in 1 row" in said(differing)["repeated_key"]
    assert_frame_equal(differing.fitting.table.frame, expected)


def test_a_cycle_is_followed_once_round():
    staff = pl.DataFrame({"staff_id": [1, 2, 3, 4], "team_id": [7, 7, 8, 8], "pay": [1.5, 2.5, 3.5, 4.5]})
    teams = pl.DataFrame({"team_id": [7, 8], "lead_staff_id": [2, 3], "budget": [10.5, 20.5]})
    staff = staff.with_columns(boss=pl.Series([2, None, 2, 3]))
    rows = pl.DataFrame({"staff_id": [1, 4, 2], "y": [1, 2, 3]})
    found = features(rows, {"staff": staff, "teams": teams}, time=None, link="staff.boss=staff.staff_id")
    assert found["teams_by_staff_team_id_budget"].to_list() == [10.5, 20.5, 10.5]
    assert found["staff_by_staff_boss_pay"].to_list() == [2.5, 3.5, None]


def test_an_empty_table_and_a_copy_of_the_rows_are_left_out(expected):
    rows, tables = shop()
    result = assembled(rows, tables | {"returns": tables["orders"].clear(), "train": rows.clone()})
    assert "'returns' has no rows" in said(result)["empty_table"]
    with pytest.raises(TabwrightError, match="'returns' has no rows"):
        assembled(rows, {"returns": tables["orders"].clear()})
    assert_frame_equal(result.fitting.table.frame, expected)


def test_a_log_with_the_columns_of_the_rows_is_their_history():
    log = shop()[1]["orders"].select("customer_id", "total", date="placed_at")
    rows = log.tail(100).with_columns(y=pl.col("total") > 20)
    assert features(rows, {"log": log, "latest": rows.drop("y").tail(5)})["log_total_mean"].count() > 80


def test_an_unsure_time_is_taken_safely_and_asked_about(expected):
    rows, tables = shop()
    orders = tables["orders"].rename({"placed_at": "first"})
    tables["orders"] = orders.with_columns(second=pl.col("first").dt.offset_by("9d"))
    result = assembled(rows, tables)
    assert "dated by second" in said(result)["related"]
    assert "--related-time orders=first" in said(result)["unsure_time"]
    told = assembled(rows, tables, related_time={"orders": "first"})
    assert "unsure_time" not in said(told)
    assert told.fitting.table.frame["orders_total_mean"].equals(expected["orders_total_mean"])
    with pytest.raises(UsageError, match=r"no date or number 'frist'.*'first'"):
        assembled(rows, tables, related_time={"orders": "frist"})


def test_a_date_of_the_customer_in_each_order_is_not_its_time():
    rows, tables = shop()
    orders = (
        tables["orders"]
        .rename({"placed_at": "when"})
        .with_columns(created=at(-tables["orders"]["customer_id"]))
    )
    assert "dated by when" in said(assembled(rows, {"orders": orders}))["related"]


def test_a_record_whose_time_cannot_be_read_is_noted():
    rows, tables = shop()
    times = tables["orders"]["placed_at"].dt.to_string("%F %T").scatter(3, "soon")
    found = said(assembled(rows, {"orders": tables["orders"].with_columns(times)}))
    assert "'soon'" in found["unreadable"]
    assert "missing in 1 record" in found["undated_records"]


def test_an_undated_child_is_warned_of():
    rows, tables = shop()
    result = assembled(rows, {"orders": tables["orders"].select("customer_id", "total")})
    assert "--related-time orders=COL" in said(result)["undated_table"]


def test_dates_cannot_be_cut_off_at_a_bare_number():
    rows, tables = shop()
    with pytest.raises(TabwrightError, match=r"cannot be compared with 'date'.*--related-time"):
        assembled(rows.with_columns(date=pl.col("date").rank("dense")), tables)
