"""`train` on all the rows of a table on Spark. The streaming engine stands in for it, so no JVM is needed."""

import zipfile
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.api import training
from tabwright.engines import choose
from tabwright.engines.partitioned.streaming import FilePartitions, Streaming
from tabwright.evaluation.partitioned_fit import PartitionedFits
from tabwright.models import Boosting, Linear, Tree
from tabwright.preparation import sampling
from tests.learning_cases import orders, rmse

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")
ROWS, SAMPLED = 16_000, 700
TREES = Boosting(learning_rate=0.3)


class Cluster(Streaming):
    why_not_together = None


@pytest.fixture(autouse=True)
def fits(monkeypatch):
    """The rows that each fit on the cluster was given."""
    for module in (choose, sampling):
        monkeypatch.setattr(module, "spark_engine", lambda *_: Cluster(partition_cells=20_000))
    monkeypatch.setattr(sampling, "_most_rows", lambda *_: SAMPLED)
    monkeypatch.setattr(FilePartitions, "together", lambda self, job: job(self.frames(), 1, 0, []), False)
    monkeypatch.setattr(training, "diagnose_best", lambda *_: None)  # It takes longer than all the rest.
    tables, fit = [], PartitionedFits.fit

    def recording(self, candidate, held_out):
        tables.append(self.table.materialized().collect(lambda frame, _: frame))
        return fit(self, candidate, held_out)

    monkeypatch.setattr(PartitionedFits, "fit", recording)
    return tables


@pytest.fixture
def test_rows(monkeypatch):
    found, score = [], training.score_test_set

    def recording(selection, data, fold, *rest):
        found.append(data.frame[fold.held_out])
        return score(selection, data, fold, *rest)

    monkeypatch.setattr(training, "score_test_set", recording)
    return found


def train(rows, **options):
    return tw.train(rows, "y", **{"engine": "spark", "model": TREES, "candidates": 1, "threads": 1} | options)


def said(run, kind):
    return " ".join(each.message for each in run.summary.findings if each.kind == kind)


def test_the_shipped_model_is_the_scored_one_and_far_beats_the_samples(fits, test_rows, tmp_path):
    rows, new = orders(ROWS), orders(3000, 1)
    train(rows, model=[TREES, Linear(), Tree()], candidates=3, independent=True).save(tmp_path / "run")
    run, (held,) = tw.load(tmp_path / "run"), test_rows
    assert rmse(run, new) < 0.5 * rmse(train(rows, engine="streaming", independent=True), new)
    assert run.summary.test["rmse"].value == pytest.approx(rmse(run, held))
    assert {each.height for each in fits} == {run.summary.rows["used"]}
    assert 0.9 * ROWS < fits[0].height < ROWS and fits[0].join(held, on="a").is_empty()
    assert f"{fits[0].height:,} rows" in said(run, "all_rows") and not said(run, "sampled")
    assert f"fitted on {fits[0].height:,} rows" in run.report()
    predicted = run.predict(new)
    assert 0.85 < new["y"].is_between(predicted["low"], predicted["high"]).mean() < 0.96
    assert predicted["notes"].null_count() == new.height  # No shop counts as unseen.
    assert run.model.seen.suspects(rows)[0].all() and not run.model.seen.suspects(new)[0].any()


def test_duplicates_of_test_rows_are_not_learned_from(fits, test_rows):
    train(pl.concat([orders(ROWS // 2)] * 2), independent=True)
    assert fits[0].height > 0.9 * ROWS and fits[0].join(test_rows[0], on="a").is_empty()


@pytest.mark.parametrize("name", ["rows.csv", "folder"])
def test_rows_that_are_alike_by_chance_are_all_learned_from_but_the_held_out(name, fits, tmp_path):
    rows = orders(ROWS).select(pl.col("a", "b").round(), y=pl.col("y") > 0)
    rows.write_csv(tmp_path / "rows.csv")
    (tmp_path / "folder").mkdir()
    for number, part in enumerate(rows.iter_slices(ROWS // 2)):
        part.write_parquet(tmp_path / "folder" / f"{number}.parquet")
    run = train(tmp_path / name, independent=True, metric="f1")
    counts = run.summary.rows  # The test rows stay out, and those of two or more of the search's six folds.
    assert counts["test"] + 0.3 * counts["training"] < ROWS - fits[0].height <= counts["sample"]
    assert run.summary.threshold != 0.5


@pytest.mark.slow
def test_test_groups_stay_out_until_the_last_fit(fits, test_rows):
    run = train(orders(ROWS), group="shop")
    assert fits[0].join(test_rows[0], on="shop").is_empty()
    assert [each.height for each in fits[1:]] == [ROWS] == [run.summary.rows["used"]]
    assert "before a last fit" in said(run, "all_rows")


@pytest.mark.slow
def test_later_times_stay_out_until_the_last_fit(fits, test_rows):
    days = [date(2020, 1, 1) + timedelta(days=each // 8) for each in range(ROWS)]
    rows = orders(ROWS).with_columns(day=pl.Series(days)).sample(fraction=1, shuffle=True, seed=0)
    run = train(rows, time="day")
    tuned, scored, shipped = (each["day"].max() for each in fits)
    assert tuned < scored < test_rows[0]["day"].min() < shipped == days[-1]
    assert (
        run.predict(rows.sort("day").head(5))["notes"].null_count() == 5
    )  # Its period starts with the table.


@pytest.mark.parametrize(
    "step",
    [steps.Lag(["a"], by="till", order_by="b"), steps.Aggregate(["a", "b", "y"], by="till", method="mean")],
)
@pytest.mark.slow
def test_leading_steps_run_on_all_rows(step, fits, test_rows):
    rows = orders(ROWS).with_columns(till=pl.int_range(ROWS) * 5 // 6).drop("shop")
    recipe = tw.Recipe([step])
    run = train(rows, recipe=recipe, independent=True)
    assert fits[0].height > 0.75 * ROWS and said(run, "all_rows")
    assert fits[0].join(test_rows[0], on="y").is_empty()


@pytest.mark.slow
def test_a_name_that_the_sample_missed_is_not_in_the_model(tmp_path):
    kinds = ["trade" if each % 2 else "retail" for each in range(ROWS)]
    kinds[:20] = [f"Mx Rare{each}" for each in range(20)]
    days = pl.int_range(ROWS)  # The sample is the latest rows.
    run = train(orders(ROWS).with_columns(kind=pl.Series(kinds), day=days), time="day")
    run.save(tmp_path / "run")
    assert "kind" in run.model.inputs and said(run, "all_rows")
    for file in (tmp_path / "run").iterdir():
        parts = [file.read_bytes()]
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                parts = [archive.read(name) for name in archive.namelist()]
        assert not any(b"Rare1" in part for part in parts), file


@pytest.mark.slow
def test_weights_constraints_and_resampling_carry_over():
    rows = orders(ROWS).with_columns(y=pl.col("y") > 1.5).with_columns(w=1 + 3.0 * pl.col("y"))
    recipe = tw.Recipe([steps.Undersample()])
    run = train(rows, weight="w", increasing=["b"], recipe=recipe, plan=True, independent=True)
    low, high = (run.predict_proba(rows.with_columns(b=b))[:, 1] for b in (-1.0, 1.0))
    assert said(run, "all_rows") and (low <= high).all()
    pipeline = run.model.ensemble.models[0]
    found = np.average(pipeline.predict(rows)[:, 1], weights=rows["w"])
    assert found == pytest.approx(np.average(rows["y"], weights=rows["w"]), abs=0.04)


@pytest.mark.slow
def test_without_barrier_mode_only_linear_models_learn_from_all_rows(monkeypatch):
    monkeypatch.setattr(Cluster, "why_not_together", "it is not allowed")
    run = train(orders(ROWS), model=[TREES, Linear()], candidates=2, independent=True)
    assert "Spark fitted 'linear' on" in said(run, "all_rows")
    assert said(run, "engine") == "Boosting learned from the sample alone: it is not allowed."


@pytest.mark.parametrize(
    ("options", "why"),
    [({"model": Tree()}, "only boosted and linear"), ({"split": tw.splits.KFold()}, "folds")],
)
def test_the_run_says_why_it_kept_to_the_sample(options, why, fits):
    run = train(orders(ROWS), independent=True, **options)
    assert why in said(run, "engine") and said(run, "sampled") and not fits
    assert run.summary.rows["used"] <= SAMPLED
