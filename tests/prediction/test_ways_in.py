"""One row has one prediction, however it arrives."""

import warnings
from datetime import UTC, datetime, timedelta, timezone
from functools import partial

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.core.findings import TabwrightWarning
from tabwright.io.write.table import write_table
from tabwright.testing import assert_same
from tests.databases import TABLE, as_frame, connect_duckdb, on_duckdb, on_sqlite
from tests.postgres import postgres_url  # noqa: F401
from tests.ways_in import OTHER_ZONES, ZONE, as_text, command, orders, respelt

pytestmark = pytest.mark.usefixtures("small_parts")


def duckdb_in(zone):
    connection = connect_duckdb()
    connection.execute(f"SET TimeZone = '{zone}'")
    return partial(on_duckdb, connection)


def by_sql(fitted, rows, like, zone="Asia/Tokyo"):
    for dialect, run in (("duckdb", duckdb_in(zone)), ("sqlite", on_sqlite)):
        yield dialect, as_frame(run(rows, fitted.to_sql(TABLE, dialect)), like)


def features(fitted, rows):
    return pl.DataFrame(rows).select(column.name for column in fitted.outputs.features)


def files_of(rows, folder):
    for name in ("rows.csv", "rows.parquet", "rows.xlsx", "rows.jsonl"):
        write_table(rows, folder / name, overwrite=True)
        yield folder / name


def by_command(job, saved, path, engine, *options):
    out = path.with_name("out.parquet")
    assert command(job, saved, path, "--out", out, "--engine", engine, "--overwrite", *options) == 0
    return pl.read_parquet(out)


@pytest.mark.parametrize("seed", range(1, 5))
def test_every_way_in_gives_the_same_predictions(orders_run, tmp_path, seed):
    run, random, rows = tw.load(orders_run), np.random.default_rng(seed), orders(24, seed).drop("y")
    expected = run.predict(rows)
    assert expected["prediction"].n_unique() == 24 and not expected["notes"].count()
    typed = respelt(rows, random)
    for given in (typed, as_text(typed, random)):
        found = {
            "Polars": run.predict(given),
            "lazy": run.predict(given.lazy()).collect(),
            "pandas": pl.from_pandas(run.predict(given.to_pandas())),
            "Arrow": pl.DataFrame(run.predict(given.to_arrow())),
            "records": pl.DataFrame(run.predict(given.to_dicts())),
            "record": pl.DataFrame([run.predict(row) for row in given.head(5).to_dicts()]),
        }
        for path in files_of(given, tmp_path):
            found[path.name] = run.predict(path)
            found[f"streamed {path.name}"] = by_command("predict", orders_run, path, "streaming")
        for way, result in found.items():
            own = expected.head(5 if way == "record" else 24)
            assert_same(result.drop("notes"), own.drop("notes"), way, 1e-10)


@pytest.mark.parametrize("seed", range(1, 5))
def test_every_way_in_gives_the_same_features(orders_run, tmp_path, seed):
    fitted, random, rows = tw.load(orders_run).recipe, np.random.default_rng(seed), orders(24, seed).drop("y")
    expected, typed = features(fitted, fitted.transform(rows)), respelt(rows, random)
    found = dict(by_sql(fitted, typed, expected, OTHER_ZONES[seed]))
    for given in (typed, text := as_text(typed, random)):
        found |= {
            f"frame {given is text}": fitted.transform(given),
            f"pandas {given is text}": pl.from_pandas(fitted.transform(given.to_pandas())),
            f"record {given is text}": [fitted.transform_record(row) for row in given.to_dicts()],
        }
    text.write_csv(path := tmp_path / "rows.csv")
    found |= {engine: by_command("apply", orders_run, path, engine) for engine in ("local", "streaming")}
    for way, result in found.items():
        assert_same(features(fitted, result), expected, way, 1e-9)


def test_a_plain_time_keeps_its_clock_in_sql(orders_run):
    """Around both changes of the clocks, with the hour that is skipped and the one that comes twice."""
    days = (datetime(2024, 3, 10), datetime(2024, 11, 3))
    clocks = [day + timedelta(minutes=30 * half) for day in days for half in range(8)]
    fitted, rows = tw.load(orders_run).recipe, orders(16, 1).drop("y").with_columns(at=pl.Series(clocks))
    expected = features(fitted, fitted.transform(rows))
    for dialect, found in by_sql(fitted, rows, expected):
        assert_same(found, expected, dialect, 1e-9)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_a_recipe_that_was_fitted_on_a_frame_converts_to_its_zone(tmp_path, zone):
    rows = orders(40, 1).select("at")
    fitted = tw.Recipe([steps.DateParts(parts=["day", "hour", "minute"])]).fit(rows)
    fitted.save(saved := tmp_path / "recipe.tabwright")
    expected, moved = fitted.transform(rows), rows.select(pl.col("at").dt.convert_time_zone(zone))
    assert expected["at_hour"].to_list() == rows["at"].dt.hour().to_list()
    found = dict(by_sql(fitted, moved, expected)) | {
        "frame": tw.load(saved).transform(moved),
        "record": [fitted.transform_record(row) for row in moved.to_dicts()],
        "text": [fitted.transform_record({"at": at.isoformat()}) for at in moved["at"]],
        "pandas record": [fitted.transform_record(row) for row in moved.to_pandas().to_dict("records")],
        "plain": fitted.transform(rows.select(pl.col("at").dt.replace_time_zone(None))),
    }
    write_table(moved, path := tmp_path / "rows.csv")
    found |= {engine: by_command("apply", saved, path, engine) for engine in ("local", "streaming")}
    for way, result in found.items():
        assert_same(features(fitted, result), expected, way)


def test_one_instant_in_a_record(orders_run):
    run, row = tw.load(orders_run), orders(1, 1).drop("y").row(0, named=True)
    instant = datetime(2024, 1, 15, 19, tzinfo=UTC)
    spellings = ["2024-01-15 14:00", "2024-01-15T19:00Z", instant.astimezone(timezone(timedelta(hours=5.5)))]
    local = pl.Series([instant]).dt.convert_time_zone(ZONE)[0]
    assert len({run.predict(row | {"at": at})["prediction"] for at in (local, instant, *spellings)}) == 1


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["basic", "pro"], ["BASIC", " Pro\t", "basic.", "gold", "", "N/A", None]),
        (["Straße", "Café", "Men's"], ["STRASSE", "Cafe\u0301", "MEN’S", "CAFÉ"]),
        (["00501", "02134", "7b"], ["501", "2134.0", "00501", "9"]),
        (["MW", "kV", "other"], ["mW", "MW ", "KV", "OTHER"]),
        (["Yes", "No", "Maybe"], ["true", "FALSE", "maybe"]),
        (["aB3x", "Ab3X", "zz9Q"], ["aB3x", " Ab3X", "ab3x", "ZZ9Q"]),
    ],
)
def test_sql_matches_spellings_as_transform_does(levels, new):
    rows = pl.DataFrame({"plan": levels * 20})
    fitted = tw.prepare(rows, recipe=tw.Recipe([steps.OneHot(["plan"])]), test_share=0).fitted
    given = pl.DataFrame({"plan": levels + new})
    expected = features(fitted, fitted.transform(given))
    assert expected.tail(len(new)).sum_horizontal().sum() > 0
    for dialect, found in by_sql(fitted, given, expected):
        assert_same(found, expected, dialect)


def test_sql_selects_a_kept_column_as_the_table_holds_it(orders_run):
    rows = orders(3, 1).with_columns(plan=pl.lit(" BASIC"))
    names, found = on_sqlite(rows, tw.load(orders_run).recipe.to_sql(TABLE, "sqlite", keep=["plan"]))
    assert found[0][names.index("plan")] == " BASIC"


@pytest.mark.parametrize("type", ["TIMESTAMPTZ", "TIMESTAMP"])
def test_postgres_gives_the_same_features_in_any_session(orders_run, postgres_url, type):  # noqa: F811
    fitted, rows = tw.load(orders_run).recipe, orders(24, 1).drop("y")
    expected, given = features(fitted, fitted.transform(rows)), respelt(rows, np.random.default_rng(0))
    if type == "TIMESTAMP":
        given = given.with_columns(rows["at"].dt.replace_time_zone(None))
    with pytest.importorskip("psycopg").connect(postgres_url) as connection, connection.cursor() as cursor:
        cursor.execute("SET TIME ZONE 'Asia/Tokyo'")
        columns = f"id INT, at {type}, opened TIMESTAMP, plan TEXT, paid BOOLEAN, amount FLOAT8"
        cursor.execute(f"CREATE TEMPORARY TABLE orders ({columns})")
        cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s, %s, %s, %s)", given.rows())
        found = cursor.execute(fitted.to_sql("orders", "postgres")).fetchall()
    assert_same(as_frame((expected.columns, found), expected), expected, type, 1e-9)


def test_sql_blanks_the_missing_values_that_training_was_given():
    rows = pl.DataFrame({"age": [-1, 20, 30, 45] * 10, "town": ["none", "Ayr", "Ely", "Ayr"] * 10})
    recipe = tw.Recipe([steps.Impute(), steps.OneHot()])
    fitted = tw.prepare(rows, recipe=recipe, test_share=0, read={"missing": ["age=-1", "none"]}).fitted
    expected = features(fitted, fitted.transform(rows))
    assert expected["age"][0] == 30
    for dialect, found in by_sql(fitted, rows, expected):
        assert_same(found, expected, dialect)


def test_durations_and_lists_of_records():
    import pandas as pd

    waits = pd.to_timedelta(np.random.default_rng(0).integers(60, 9000, 80), unit="s")
    rows = pd.DataFrame({"wait": waits, "y": waits.total_seconds() / 60 + np.arange(80) % 17})
    run = tw.train(rows, "y", model="linear", candidates=1, keep=["wait"])
    expected, records = run.predict(rows.head(3))["prediction"].tolist(), rows.head(3).to_dict("records")
    assert [run.predict(record)["prediction"] for record in records] == expected
    assert [each["prediction"] for each in run.predict(records)] == expected
    assert run.predict([]) == []


@pytest.fixture(scope="module")
def per_cents():
    rates = np.random.default_rng(0).integers(5, 96, 120)
    rows = pl.DataFrame({"rate": [f"{rate}%" for rate in rates], "y": rates + np.arange(120) % 31 / 2})
    return tw.train(rows, "y", model="linear", candidates=1, keep=["rate"])


@pytest.mark.parametrize("rate", [0.5, "0.5", 1, 1.2])
def test_a_fraction_in_a_column_of_per_cents_is_noted(per_cents, rate):
    with pytest.warns(TabwrightWarning, match="give 50 or '50%'"):
        assert f"{rate}%, not as a fraction" in per_cents.predict({"rate": rate})["notes"]
    with pytest.warns(TabwrightWarning, match="give 50 or '50%'"):
        per_cents.recipe.transform_record({"rate": rate})


def test_per_cents_that_leave_no_doubt_get_no_such_note(per_cents):
    with warnings.catch_warnings(action="error"):
        assert per_cents.predict({"rate": 50}) == per_cents.predict({"rate": "50%"})
        for rates in (["0.5%"], [0], [0.5, 40.0, 60.0]):
            assert (
                not per_cents.predict(pl.DataFrame({"rate": rates}))["notes"].str.contains("fraction").any()
            )
