"""Training on related tables and predicting from them, from every kind of source and on every engine."""

import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabwright as tw
from tabwright import TabwrightError, TabwrightWarning
from tabwright.cli import main
from tabwright.engines.partitioned.streaming import Streaming
from tabwright.io.write.table import write_table
from tabwright.options import NewRowOptions
from tabwright.recipe import table_reading
from tabwright.recipe.new_rows import take_in
from tests.postgres import PASSWORD, postgres_url  # noqa: F401
from tests.shop import assembled, features, said, shop

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
QUICK = {"model": "linear", "candidates": 1, "threads": 1}
NORTHWIND = ("customers", "orders", "order_details", "products")


def command(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code


def written(tables, folder):
    folder.mkdir()
    for name, frame in tables.items():
        frame.write_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rows, tables = shop(people=140)
    # Undated, and made from the answers.
    tables["ratings"] = rows.group_by("customer_id").agg(stars=pl.col("y").first() * 2 + 1)
    rows = rows.with_columns(pl.col("y").first().over("customer_id"))
    tables["customers"] = tables["customers"].with_columns(surname=pl.format("Surname{}", "customer_id"))
    tw.train(rows, "y", time="date", related=tables, **QUICK).save(
        folder := tmp_path_factory.mktemp("r") / "run"
    )
    return rows, tables, folder


def test_the_model_learns_from_the_history_and_not_from_a_leak(trained):
    summary = tw.load(trained[2]).summary
    assert "restates the target" in summary.excluded["ratings_stars"]
    assert 0.5 < summary.test["r2"].value < 0.95


def test_a_summary_that_is_filled_only_for_one_class_is_no_leak_if_it_is_of_the_past():
    rows, tables = shop(people=100)
    rows = rows.with_columns(y=(pl.col("customer_id") <= 20) | (pl.int_range(pl.len()) % 3 == 0))
    orders = tables["orders"].filter(pl.col("customer_id") <= 20).select("customer_id", "placed_at", "total")
    prepared = tw.prepare(rows, "y", time="date", related={"orders": orders})
    assert not [found for found in prepared.findings if found.kind == "leak" and "orders" in found.message]


def test_rows_that_are_among_the_tables_are_their_own_history_but_for_the_target(tmp_path):
    _, tables = shop(people=20)
    tables["orders"] = orders = tables["orders"].rename({"total": "y", "placed_at": "date"})
    found = features((folder := written(tables, tmp_path / "tables")) / "orders.csv", folder)
    previous = orders.select(pl.col("date").rank("min").over("customer_id") > 1).to_series()
    assert found["orders_since_last"].is_not_null().to_list() == previous.to_list()
    assert not [name for name in found.columns if name.startswith("orders_y")]


def test_a_column_of_a_related_table_can_be_dropped():
    rows, tables = shop(people=20)
    prepared = tw.prepare(rows, "y", time="date", related=tables, drop="orders.total")
    (dropped,) = [found for found in prepared.findings if "on request" in found.message]
    assert {"orders_total_mean", "orders_total_last"} < {*dropped.columns}
    assert not [name for name in prepared.train.columns if "total" in name]


def test_only_the_features_that_the_model_uses_are_computed(trained):
    rows, tables, folder = trained
    model, without = tw.load(folder).model, {n: t for n, t in tables.items() if n != "ratings"}
    made = model.read(rows, NewRowOptions(related=without)).table.frame
    assert {n for n in made.columns if n[0] != "\x1f"} == {*rows.columns, *model.inputs}
    assert len(model.inputs) < len(model.assembly.outputs.features) / 3
    assert_frame_equal(
        made.select(model.inputs), features(rows, tables).select(model.inputs), check_dtypes=False
    )


def test_the_model_file_holds_no_related_table(trained):
    with zipfile.ZipFile(trained[2] / "model.tabwright") as file:
        assert not any(b"Surname" in file.read(name) for name in file.namelist())
    assembly = tw.load(trained[2]).model.assembly
    assert all(origin.snapshot.is_empty() and origin.given is None for origin in assembly.origins.values())


def test_an_absent_table_is_named(trained):
    rows, tables, folder = trained
    with pytest.raises(TabwrightError, match=r"No copy of a related table.*--related"):
        tw.load(folder).predict(rows)
    with pytest.raises(TabwrightError, match=r"'orders'.*not among the related tables"):
        tw.load(folder).predict(rows, related={n: t for n, t in tables.items() if n != "orders"})
    with pytest.raises(TabwrightError, match=r"'orders'.*no rows"):
        tw.load(folder).predict(rows, related=tables | {"orders": tables["orders"].clear()})
    with pytest.raises(TabwrightError, match=r"'orders'.*lacks the column 'placed_at'"):
        tw.load(folder).predict(rows, related=tables | {"orders": tables["orders"].drop("placed_at")})


@pytest.mark.parametrize(
    ("kept", "words"),
    [(pl.col("placed_at").dt.month() < 9, "is stale"), (pl.col("placed_at").dt.month() > 6, "starts at")],
)
def test_a_stale_or_shortened_table_is_named(trained, kept, words):
    rows, tables, folder = trained
    with pytest.warns(TabwrightWarning, match=f"The table 'orders' {words}"):
        tw.load(folder).predict(rows, related=tables | {"orders": tables["orders"].filter(kept)})


def test_the_recipe_can_be_edited_and_used_again(trained, tmp_path):
    rows, tables, folder = trained
    text = (folder / "recipe.toml").read_text()
    assert 'of_rows = ["rate", "since_last"]' in text
    (tmp_path / "mine.toml").write_text(
        text.replace('of_rows = ["rate", "since_last"]', 'of_rows = ["count", "rate", "since_last"]')
    )
    result = assembled(rows, written(tables, tmp_path / "tables"), recipe=tmp_path / "mine.toml")
    assert "related" not in said(result)
    assert (
        result.fitting.table.frame["orders_rows"].sum() > result.fitting.table.frame["orders_rows_91d"].sum()
    )


@pytest.mark.slow
def test_prepare_and_apply_take_several_sources(tmp_path):
    rows, tables = shop()
    rows.write_csv(data := tmp_path / "rows.csv")
    files = sorted(written(tables, tmp_path / "tables").iterdir())
    flags = ["--target", "y", "--time", "date", "--related", *files, "--out", tmp_path / "out"]
    assert command("prepare", data, *flags) == 0
    moved = (tmp_path / "tables").rename(tmp_path / "moved")
    assert command("apply", tmp_path / "out", data, "--out", tmp_path / "new.parquet") == 1
    assert (
        command("apply", tmp_path / "out", data, "--related", moved, "--out", tmp_path / "new.parquet") == 0
    )
    test, new = pl.read_parquet(tmp_path / "out/test.parquet"), pl.read_parquet(tmp_path / "new.parquet")
    assert_frame_equal(new.tail(test.height), test, check_dtypes=False)


def test_a_workbook_and_yearly_files_give_the_same_features(tmp_path):
    import xlsxwriter

    rows, tables = shop(people=20)
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as book:
        for name, frame in tables.items():
            frame.write_excel(book, name)
    expected, orders = features(rows, tables), tables.pop("orders")
    folder = written(
        tables | {"orders_2023": orders.head(90), "orders_2024": orders.slice(90)}, tmp_path / "f"
    )
    for source in (tmp_path / "shop.xlsx", folder):
        assert_frame_equal(features(rows, source), expected, check_column_order=False)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_northwind_is_the_same_from_files_and_from_a_database(kind, real_data, tmp_path, request):
    files = {name: real_data / f"northwind_{name}.csv" for name in NORTHWIND}
    rows = tw.outcomes(files["orders"], entity="customerID", time="orderDate", ahead="90d", outcome="none")
    rows = rows.rename({"outcome": "y"})
    url = f"sqlite:///{tmp_path}/northwind.db"
    if kind == "postgres":
        import psycopg

        with psycopg.connect(
            server := request.getfixturevalue("postgres_url"), autocommit=True
        ) as connection:
            connection.execute("CREATE DATABASE northwind")
        url = server.removesuffix("postgres") + "northwind"
    for name, file in files.items():
        write_table(tw.read(file), url, table=name)
    expected, found = assembled(rows, files), assembled(rows, url)
    assert said(found).keys() == said(expected).keys() == {"related"}
    assert {*found.recipe.tables} == {*NORTHWIND}
    assert PASSWORD not in found.recipe.to_toml()
    assert_frame_equal(found.fitting.table.frame, expected.fitting.table.frame, check_column_order=False)
    assert_frame_equal(expected.assembly.transform(rows, related=url), expected.assembly.transform(rows))


@pytest.mark.slow
def test_tables_in_partitions_give_the_same_values(tmp_path, monkeypatch):
    rows, tables = shop(people=30)
    tables["orders"] = tables["orders"].with_columns(pl.col("customer_id").cast(pl.String).str.zfill(4))
    folder = written(tables, tmp_path / "tables")
    expected = assembled(rows, folder)
    monkeypatch.setattr(table_reading, "SHARED_OUT_ABOVE_CELLS", 200)
    monkeypatch.setattr(Streaming.__init__, "__defaults__", (2000, 10**9))
    found = assembled(rows, folder, engine="streaming")
    assert {*found.start.tables.large} == {"orders", "lines"}
    assert_frame_equal(found.fitting.table.frame, expected.fitting.table.frame, check_exact=True)
    new = take_in(expected.assembly, rows, NewRowOptions(engine="streaming")).frame
    assert_frame_equal(new, expected.assembly.transform(rows), check_exact=True)
