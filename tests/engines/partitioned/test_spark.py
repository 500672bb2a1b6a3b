"""A real Spark, against the local result. One session serves them all."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from unittest.mock import Mock, patch

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import Recipe, TabwrightError, steps
from tabwright.cli import main
from tabwright.core.operations import Compute
from tabwright.engines.choose import spark_engine
from tabwright.engines.partitioned import joins
from tabwright.models import Boosting, Linear
from tabwright.preparation import sampling
from tabwright.recipe import table_reading
from tabwright.recipe.new_rows import take_in
from tabwright.testing import all_steps, assert_same
from tests import parted_cases, shop, sql_cases, ways_in
from tests.databases import BRIEF_JAVA, on_spark
from tests.learning_cases import orders
from tests.parted_cases import in_any_order, sales
from tests.trials import trials_of

pytestmark = [pytest.mark.xdist_group("spark"), pytest.mark.filterwarnings("ignore:.*cannot hold")]
MASTER = "local[2]"


@pytest.fixture(scope="module")
def engine(require):
    pytest.importorskip("pyspark")
    require(shutil.which("java"), "Java")
    with patch.dict(os.environ, BRIEF_JAVA):
        engine = spark_engine(master=MASTER)
    # Each of these plans is run once, on a few rows.
    engine.session.conf.set("spark.sql.codegen.wholeStage", "false")
    engine.session.conf.set("spark.sql.adaptive.enabled", "false")
    engine.session.conf.set("spark.sql.shuffle.partitions", "2")
    engine.session.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield engine
    engine.session.stop()


def to_spark(engine, frame):
    from pyspark.sql.pandas.types import from_arrow_schema

    arrow = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    arrow = arrow.rename_columns([f"c{i}" for i in range(frame.width)])
    schema = from_arrow_schema(arrow.schema, prefer_timestamp_ntz=True)
    batches = arrow.from_batches(arrow.to_batches(max_chunksize=frame.height // 2 + 1), arrow.schema)
    return engine.session.createDataFrame(batches, schema).toDF(*frame.columns)


def from_spark(frame):
    plain = pl.DataFrame(frame.toDF(*(f"c{i}" for i in range(len(frame.columns)))).toArrow())
    return pl.DataFrame([values.alias(name) for values, name in zip(plain, frame.columns, strict=True)])


@pytest.mark.slow
def test_statistics_are_exact(engine):
    parted_cases.check_statistics(engine, 301)


@pytest.mark.slow
def test_a_related_table_that_stays_on_spark_gives_the_same_values(engine, monkeypatch):
    rows, tables = shop.shop(people=30)
    step = steps.JoinAggregate(
        "customer_id", table="orders", time="placed_at", before="date", method=["sum", "trend"], window="90d"
    )
    events = tables["orders"].select("customer_id", "placed_at", "total")
    fitted, expected = Recipe([step], tables={"orders": tw.OtherTable(events, related=True)}).fit_transform(
        rows
    )
    monkeypatch.setattr(table_reading, "SHARED_OUT_ABOVE_CELLS", 200)
    monkeypatch.setattr(joins, "joined", shuffled := Mock(wraps=joins.joined))
    found = fitted.transform(to_spark(engine, rows), related={"orders": to_spark(engine, events)})
    assert from_spark(found).equals(expected)
    shuffled.assert_called_once()


def test_spark_frames_go_in_and_come_out_in_order(engine):
    rows, recipe = (
        sales(400).with_columns(
            at=pl.lit(datetime(2024, 3, 10, 7, tzinfo=UTC)).dt.convert_time_zone(ways_in.ZONE)
        ),
        parted_cases.standard_recipe(),
    )
    recipe = recipe.with_steps([*recipe.steps, steps.DateParts(["day", "at"], parts=["hour"])])
    local, expected = recipe.fit_transform(rows, "y")
    fitted, prepared = recipe.fit_transform(to_spark(engine, rows), "y")
    assert_same(from_spark(prepared), expected, "training rows", 1e-9)
    assert_same(fitted.transform(rows), local.transform(rows), "fitted on Spark, run locally", 1e-9)
    assert_same(from_spark(local.transform(to_spark(engine, rows))), local.transform(rows), "the reverse")
    assert from_spark(local.transform(to_spark(engine, rows).limit(0))).columns == expected.columns


@pytest.mark.slow
def test_steps_that_read_other_rows_and_tables_are_distributed(engine):
    rows = sales(300).unique(["shop", "day"], maintain_order=True).drop("Shop")
    regions = pl.DataFrame({"shop": ["shop 1", "shop 2"], "region": ["north", "south"]})
    recipe = Recipe(
        [steps.Join(["shop"], table="regions"), steps.Lag(["items"], by="shop", order_by="day")],
        tables={"regions": regions},
    )
    expected_fit, expected = recipe.fit_transform(rows)
    fitted, parts = recipe.fit_transform(parted_cases.in_parts(engine, rows))
    assert_same(parted_cases.whole(parts), expected, "join and lag")
    counts = [
        sorted(f.message.split(" such as")[0] for f in each.findings) for each in (fitted, expected_fit)
    ]
    assert counts[0] == counts[1] != []
    summary = Recipe([steps.Aggregate(["items"], by="shop")]).fit(rows)
    found = parted_cases.whole(take_in(summary, parted_cases.in_parts(engine, rows)).prepared())
    assert_same(in_any_order(found), in_any_order(summary.transform(rows)), "aggregate", 1e-12)


@pytest.mark.slow
def test_an_error_on_an_executor_is_the_products_own(engine):
    fitted = Recipe([steps.Scale(["items"])]).fit(sales(20))
    with pytest.raises(TabwrightError, match=r"^'items' was a number column.* now holds 'many'"):
        fitted.transform(to_spark(engine, pl.DataFrame({"items": ["many"]})))


@pytest.mark.slow
def test_a_file_that_changed_is_not_answered_from_the_cache(engine, tmp_path):
    fitted, path = Recipe([steps.Scale()]).fit(pl.DataFrame({"x": [-1.0, 1.0]})), tmp_path / "rows.parquet"
    for value in (1.0, 5.0):
        pl.DataFrame({"x": [value]}).write_parquet(path)
        assert fitted.transform(engine.session.read.parquet(str(path))).first().x == value


@pytest.mark.slow
def test_another_thread_finds_the_running_session(engine):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(spark_engine).result().session is engine.session
        with pytest.raises(TabwrightError, match="already running"):
            pool.submit(spark_engine, master="local[1]").result()


@pytest.mark.slow
def test_every_fitted_step_runs_on_an_executor(engine):
    trials = [trial for step in all_steps() for trial in trials_of(step)]

    def job(fitted, rows, expected):
        def work():
            assert_same(fitted.apply(rows)[0], expected, repr(fitted), 1e-12)
            return pl.DataFrame({"rows": [rows.height]}), ()

        return work

    parts = engine.gather([job(example.fitted, rows, example.transform(rows)) for example, rows in trials])
    assert parts.height == len(trials)


@pytest.mark.slow
def test_sql_for_every_operation(engine):
    sql_cases.check_operations(partial(on_spark, engine.session), "spark")


@pytest.mark.slow
def test_sql_at_the_edges(engine):
    sql_cases.check_edges(partial(on_spark, engine.session), "spark")


@pytest.mark.slow
def test_sql_text_means_the_same_under_other_settings(engine):
    session, rows = engine.session.newSession(), pl.DataFrame({"c": ["it's", "a\\b\x7f", "pro", "Pro"]})
    session.conf.set("spark.sql.parser.escapedStringLiterals", "true")
    session.conf.set("spark.sql.ansi.enabled", "false")
    table = session.createDataFrame(rows.to_arrow()).selectExpr("c COLLATE UTF8_LCASE AS c")
    table.createOrReplaceTempView("t")
    fitted = Recipe([steps.Ordinal(["c"], order=tuple(rows["c"]))]).fit(rows)
    assert [row.c for row in session.sql(fitted.to_sql("t", "spark")).collect()] == [0, 1, 2, 3]


@pytest.mark.slow
def test_sql_for_the_steps_of_automatic_recipes(engine):
    sql_cases.check_automatic_steps(partial(on_spark, engine.session), "spark")


@pytest.mark.slow
def test_a_table_is_cleaned_trains_predicts_and_is_scored(engine, real_data, tmp_path, capsys):
    data, on_spark = str(next(real_data.rglob("telco_churn.csv"))), ["--engine", "spark", "--master", MASTER]
    run, quick = str(tmp_path / "run"), ["--model", "linear", "--candidates", "1", "--independent"]
    for arguments in (
        ["train", data, "--target", "Churn", "--out", run, *quick, *on_spark],
        ["predict", run, data, "--out", str(tmp_path / "spark.parquet"), *on_spark],
        ["predict", run, data, "--out", str(tmp_path / "local.parquet")],
        ["clean", data, "--out", str(tmp_path / "clean.parquet"), *on_spark],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["test"]["roc_auc"]["value"] > 0.8
    assert summary["rows"]["used"] == summary["rows"]["read"] == 7043
    found, expected = (pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("spark", "local"))
    assert_same(found, expected, "predictions", 1e-9)
    assert pl.read_parquet(tmp_path / "clean.parquet").equals(tw.read(data))
    scores = []
    for engine_flags in ([], on_spark):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(["evaluate", run, data, "--json", *engine_flags])
        scores.append(json.loads(capsys.readouterr().out)["test"]["log_loss"]["value"])
    assert scores[1] == pytest.approx(scores[0])


@pytest.mark.slow
def test_a_spark_frame_is_read_and_profiled(engine):
    rows = pl.DataFrame({"price": ["$1.50", "$2", None], "plan": ["pro", "basic", "pro"]})
    assert from_spark(tw.read(to_spark(engine, rows))).equals(tw.read(rows))
    assert tw.profile(to_spark(engine, rows)).columns == tw.profile(rows).columns


@pytest.mark.slow
def test_a_session_that_refuses_to_cache_gets_a_remedy(engine):
    from pyspark.errors import AnalysisException

    refusal = AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")
    with (
        patch.object(type(engine.session.range(1)), "persist", side_effect=refusal),
        pytest.raises(TabwrightError, match=r"--engine streaming.*PERSIST TABLE"),
    ):
        parted_cases.in_parts(engine, sales(3))


@pytest.mark.slow
def test_dynamic_allocation_rules_out_barrier_mode_on_a_cluster_only(engine):
    session = Mock(conf={"spark.dynamicAllocation.enabled": "true"})
    for master, is_refused in (("yarn", True), ("local[4]", False)):
        session.sparkContext.master = master
        assert bool(type(engine)(session).why_not_together) == is_refused


@pytest.mark.slow
def test_one_machine_learns_from_all_rows_and_opens_no_port(engine, monkeypatch):
    monkeypatch.setattr(sampling, "_most_rows", lambda *_: 700)
    rows = orders(12_000).drop("shop")
    assert parted_cases.in_parts(engine, rows).together(lambda _, *worker: worker) == (2, 0, [])
    models = [Boosting(learning_rate=0.3), Linear()]
    run = tw.train(to_spark(engine, rows), "y", model=models, candidates=2, recipe=Recipe(), independent=True)
    assert run.summary.rows["used"] > 11_000


def test_a_spark_frame_trains_and_is_predicted(engine):
    rows = sales(300).with_columns(order_id=pl.int_range(300))
    run = tw.train(to_spark(engine, rows), "y", model="linear", candidates=1, independent=True)
    assert_same(from_spark(run.predict(to_spark(engine, rows))), run.predict(rows), "predictions", 1e-9)


@pytest.mark.slow
def test_a_spark_frame_is_evaluated_as_in_memory(engine):
    rows = sales(300).with_columns(order_id=pl.int_range(300))
    run = tw.train(rows, "y", model="linear", candidates=1, independent=True)
    rows = pl.concat([rows, rows[:100]])
    found, expected = run.evaluate(to_spark(engine, rows)), run.evaluate(rows)
    assert found.rows == expected.rows
    assert vars(found.test[run.model.metric]) == pytest.approx(vars(expected.test[run.model.metric]))


@pytest.mark.slow
def test_sql_for_every_step_that_has_a_form(engine):
    run = partial(on_spark, engine.session)
    ran = {step for step in all_steps() if sql_cases.check_step(run, "spark", step)}
    assert ran >= {steps.Scale, steps.Impute, steps.Bin, steps.MergeSpellings, steps.Derive}


@pytest.mark.slow
def test_every_step_beyond_expressions_runs_in_parts(engine):
    for step in all_steps():
        example, rows = trials_of(step)[0]
        if any(not isinstance(operation, Compute) for _, operation in example.fitted.plan()):
            parted_cases.check_new_rows(engine, example, rows)


@pytest.fixture(scope="module")
def orders_run():
    return tw.train(ways_in.orders(600, 0), "y", model="linear", candidates=1, independent=True)


@pytest.mark.slow
@pytest.mark.parametrize("zone", ["America/Los_Angeles", "UTC", "+05:30", "PST"])
def test_a_row_has_one_prediction_whatever_the_sessions_zone(engine, orders_run, zone):
    """`at` was trained as an instant and `opened` as a plain time, which Spark puts in the session's zone."""
    session, rows = engine.session, ways_in.orders(30, 1).drop("y")
    expected, fitted = orders_run.predict(rows), orders_run.recipe
    plain = Recipe([steps.DateParts(["opened"], parts=["hour"])]).fit(rows.select("opened"))
    before = session.conf.get("spark.sql.session.timeZone")
    session.conf.set("spark.sql.session.timeZone", zone)
    try:
        given = to_spark(engine, ways_in.respelt(rows, np.random.default_rng(0)))
        given = given.withColumn("opened", given["opened"].cast("timestamp"))
        found = from_spark(orders_run.predict(given, keep="paid"))
        hours = from_spark(plain.transform(given.select("opened")))
        given.createOrReplaceTempView("orders")
        selected = from_spark(session.sql(fitted.to_sql("orders", "spark")))
    finally:
        session.conf.set("spark.sql.session.timeZone", before)
    assert found["paid"].equals(rows["paid"])
    assert_same(found.drop("paid", "notes"), expected.drop("notes"), zone, 1e-10)
    assert hours["opened_hour"].to_list() == rows["opened"].dt.hour().to_list()
    assert_same(selected, fitted.transform(rows).select(selected.columns), "SQL", 1e-9)
