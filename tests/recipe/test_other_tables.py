import os
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabwright as tw
from tabwright import OtherTable, Recipe, TabwrightError, steps
from tabwright.io.read.table import read_table
from tabwright.io.saved.archive import load

ORDERS = pl.DataFrame({"shop": ["007", "12"]})
JOIN = steps.Join("shop", table="shops")


@pytest.fixture
def shops(tmp_path):
    (path := tmp_path / "shops.csv").write_text("shop,size\n007,1.5\n12,2.5\n")
    return path


def sizes(fitted, **tables):
    return fitted.transform(ORDERS, tables=tables)["size"].to_list()


def test_given_then_the_file_then_the_snapshot(shops, tmp_path):
    Recipe([JOIN], tables={"shops": shops}).fit(ORDERS).save(tmp_path / "saved.tabwright")
    fitted = load(tmp_path / "saved.tabwright")
    shops.write_text('SIZE;shop\n"9,5";12\n')  # Read alone, this key would be a number.
    assert sizes(fitted) == [None, 9.5]
    (other := tmp_path / "other.csv").write_text("shop,size\n007,4\n")
    assert sizes(fitted, shops=other) == [4, None]
    assert sizes(fitted, shops=pd.DataFrame({"shop": ["12"], "size": [3]})) == [None, 3]
    shops.unlink()
    with pytest.warns(UserWarning, match="copy saved at training was used.*--with shops=FILE"):
        assert sizes(fitted) == [1.5, 2.5]


def test_a_wrong_table_is_explained(shops):
    fitted = Recipe([JOIN], tables={"shops": shops}).fit(ORDERS)
    with pytest.raises(TabwrightError, match="Did you mean 'shops'"):
        sizes(fitted, shop=shops)
    with pytest.raises(TabwrightError, match="In the table 'shops': The recipe needs 'size'"):
        sizes(fitted, shops=ORDERS)


def test_records_read_the_file_once(shops):
    fitted = Recipe([JOIN], tables={"shops": shops}).fit(ORDERS)
    assert fitted.transform_record({"shop": "12"}) == {"shop": "12", "size": 2.5}
    shops.write_text("shop,size\n12,0\n")
    assert fitted.transform_record({"shop": "12"})["size"] == 2.5


def test_a_saved_file_never_leads_to_a_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as database:
        database.executescript("create table s (shop text, size real); insert into s values ('007', 1.5)")
        table = OtherTable(f"sqlite:///{tmp_path}/shop.db", reading={"table": "s"})
        fitted = Recipe([JOIN], tables={"shops": table}).fit(ORDERS)
        database.execute("update s set size = 9")
    tables, findings = fitted.open_tables()
    assert tables["shops"]["size"].to_list() == [1.5] and findings[0].kind == "table_snapshot"
    assert sizes(fitted, shops=table.source[0]) == [9, None]


def test_a_saved_file_never_leads_to_a_pipe(shops):
    fitted = Recipe([JOIN], tables={"shops": shops}).fit(ORDERS)
    shops.unlink()
    os.mkfifo(shops)
    for places in ((str(shops),), ("-",)):
        origins = {"shops": replace(fitted.origins["shops"], places=places)}
        assert replace(fitted, origins=origins).open_tables()[1][0].kind == "table_snapshot"


def test_only_tables_that_new_rows_need_are_saved(shops, tmp_path):
    Recipe([JOIN], tables={"shops": shops, "spare": ORDERS}).fit(ORDERS).save(tmp_path / "saved.tabwright")
    with zipfile.ZipFile(tmp_path / "saved.tabwright") as saved:
        assert sum(name.endswith("parquet") for name in saved.namelist()) == 1


@pytest.mark.parametrize("kind", ["list", "pattern", "folder"])
def test_several_files_are_stacked(tmp_path, kind):
    files = [tmp_path / "part[1].csv", tmp_path / "part[2].csv"]
    files[0].write_text("shop,size,staff\n007,1.5,\n")
    files[1].write_text("shop,size,staff\n012,2.5,3\n")
    source = {"list": files, "pattern": tmp_path / "part[*.csv", "folder": tmp_path}[kind]
    rows = pl.DataFrame({"shop": ["012", "007"]})
    fitted, joined = Recipe([JOIN], tables={"shops": source}).fit_transform(rows)
    assert joined.rows() == fitted.transform(rows).rows() == [("012", 2.5, 3), ("007", 1.5, None)]


NORTHWIND = """
[tables]
customers = "northwind_customers.csv"
products = "northwind_products.csv"

[tables.details]
path = "northwind_order_details.csv"

[[tables.details.step]]
use = "Join"
columns = ["productID"]
table = "products"
take = ["categoryID", "unitPrice"]

[[tables.details.step]]
use = "Derive"
formulas = { value = "unitPrice * quantity * (1 - discount)" }

[[step]]
use = "JoinAggregate"
columns = ["orderID"]
table = "details"
per_column = { value = "sum", products_unitPrice = "max", categoryID = "distinct" }

[[step]]
use = "Join"
columns = ["customerID"]
table = "customers"
take = ["contactTitle"]
"""


def read_beside(real_data, tmp_path, text):
    for file in real_data.glob("*.csv"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "recipe.toml").write_text(text)
    return Recipe.read(tmp_path / "recipe.toml")


def test_four_northwind_tables_become_one_row_for_each_order(real_data, tmp_path):
    orders = read_table(real_data / "northwind_orders.csv").frame
    fitted, joined = read_beside(real_data, tmp_path, NORTHWIND).fit_transform(orders, "freight")
    details = pd.read_csv(real_data / "northwind_order_details.csv")
    value = (details.unitPrice * details.quantity * (1 - details.discount)).groupby(details.orderID).sum()
    np.testing.assert_allclose(joined["details_value_sum"], value[orders["orderID"].cast(int).to_list()])
    new = orders.head(1).drop("freight").with_columns(orderID=99)
    lines = pl.DataFrame({"orderID": 99, "productID": [1, 2], "unitPrice": 2, "quantity": 5, "discount": 0})
    made = fitted.transform(new, tables={"details": lines}).row(0, named=True)
    assert (made["details_value_sum"], made["details_products_unitPrice_max"]) == (20, 19)


SMELL = """
[tables.sensors]
path = "smell_sensor_feed_2*.csv"
step = [
    { use = "SetType", columns = ["EpochTime"], type = "date" },
    { use = "Aggregate", by = ["EpochTime"] },
]

[tables.reports]
path = "smell_reports.csv"
step = [
    { use = "SetType", columns = ["EpochTime"], type = "date" },
    { use = "FilterRows", condition = "smell_value >= 3" },
]

[[step]]
use = "SetType"
columns = ["EpochTime"]
type = "date"

[[step]]
use = "Join"
columns = ["EpochTime"]
table = "sensors"

[[step]]
use = "ImputeOrdered"
order_by = "EpochTime"

[[step]]
use = "Lag"
order_by = "EpochTime"
periods = ["1h", "2h"]

[[step]]
use = "FutureTarget"
columns = ["smell_value"]
table = "reports"
order_by = "EpochTime"
window = "8h"
method = "sum"
at_least = 40
name = "smell"
"""


def test_sensors_and_reports_become_a_table_to_forecast_from(real_data, tmp_path):
    hours = read_table(real_data / "smell_sensor_feed_3_north_braddock_achd.csv").frame
    fitted, made = read_beside(real_data, tmp_path, SMELL).fit_transform(hours, "smell", time="EpochTime")
    reports = pd.read_csv(real_data / "smell_reports.csv").query("smell_value >= 3")
    sample = made.drop_nulls("smell").gather_every(37)
    ahead = reports.EpochTime.to_numpy() - sample["EpochTime"].dt.epoch("s").to_numpy()[:, None]
    expected = ((ahead > 0) & (ahead <= 8 * 3600)) @ reports.smell_value.to_numpy() >= 40
    assert expected.any() and sample["smell"].to_list() == expected.tolist()
    assert "3.feed_28.H2S_PPM_lag_2h" in made and made.height == hours.height
    assert fitted.transform(hours).equals(made)


@pytest.mark.slow
def test_one_recipe_file_trains_on_northwind_and_predicts_for_new_orders(real_data, tmp_path):
    read_beside(real_data, tmp_path, NORTHWIND)
    orders = tmp_path / "northwind_orders.csv"
    run = tw.train(orders, "freight", recipe=tmp_path / "recipe.toml", model="linear", candidates=1)
    assert run.summary.test["r2"].value > 0.3
    run.save(tmp_path / "run")
    new = tw.read(orders)[[0, 0]].drop("freight").with_columns(orderID=pl.Series([1, 2]))
    lines = pl.DataFrame(
        {"orderID": [1, 2], "productID": 1, "unitPrice": 20, "quantity": [2, 120], "discount": 0}
    )
    small, large = tw.load(tmp_path / "run").predict(new, tables={"details": lines})["prediction"]
    assert large > small + 50


def test_training_refuses_a_table_step_after_one_that_learns():
    recipe = Recipe([tw.steps.Impute(), tw.steps.Lag(["x"], order_by="day")])
    with pytest.raises(tw.TabwrightError, match="Put Lag before Impute"):
        tw.train(pl.DataFrame({"day": range(30), "x": 1.0, "y": range(30)}), "y", recipe=recipe)
