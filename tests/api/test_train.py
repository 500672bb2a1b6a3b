import json
import os
import signal
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import tabwright as tw
from tabwright import steps
from tabwright.api import training as job
from tabwright.io.saved import archive
from tabwright.preparation.holdout import holdout_fold
from tabwright.preparation.problem import read_problem
from tests.simulated import QUICK, churn, spend

NEW = churn(60, seed=1)


@pytest.fixture(scope="module")
def run():
    return tw.train(churn(), "churned", candidates=6)


def test_the_summary_has_the_promised_keys(run, tmp_path):
    run.save(tmp_path / "run")
    files = {"model.tabwright", "recipe.toml", "report.html", "summary.json"}
    assert files <= {path.name for path in (tmp_path / "run").iterdir()}
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["task"], summary["target"], summary["classes"]) == ("binary", "churned", ["no", "yes"])
    assert (summary["rows"]["read"], summary["rows"]["used"]) == (800, 800)
    assert summary["features"] == ["age", "tenure", "plan", "noise"]
    assert list(summary["excluded"]) == ["customer_id"]
    for name in ("log_loss", "accuracy", "roc_auc"):
        assert summary["test"][name]["low"] < summary["test"][name]["value"] < summary["test"][name]["high"]
    assert summary["test"]["log_loss"]["value"] < summary["baseline"]["log_loss"]["low"]
    assert {"baseline", "linear", "boosting"} <= {line["name"] for line in summary["leaderboard"]}
    with zipfile.ZipFile(tmp_path / "run" / "model.tabwright") as zipped:
        assert {name.rpartition(".")[2] for name in zipped.namelist()} <= {"json", "npy", "parquet", "toml"}


def test_predictions_are_the_same_reloaded_alone_and_rearranged(run, tmp_path):
    batch = run.predict(NEW)
    assert batch.columns == ["customer_id", "prediction", "probability_no", "probability_yes", "notes"]
    run.save(tmp_path / "model.tabwright")
    assert tw.load(tmp_path / "model.tabwright").predict(NEW).equals(batch)
    assert pl.concat([run.predict(NEW[i]) for i in range(0, 60, 6)]).equals(batch[::6])
    rearranged = (
        NEW.select(reversed(NEW.columns)).drop("churned").rename({"age": " AGE"}).with_columns(extra=1)
    )
    assert run.predict(rearranged).equals(batch)


def test_sealed_rows_sway_nothing_before_the_final_refit(monkeypatch, tmp_path):
    problem = read_problem(churn(), job.TrainOptions(target="churned"))
    fold, data = holdout_fold(problem.data, 0), problem.data
    other = read_problem(churn(seed=5), job.TrainOptions(target="churned")).data
    is_sealed = np.isin(np.arange(len(data)), fold.held_out)
    mixed = data.frame.select(
        pl.when(is_sealed).then(other.frame[n]).otherwise(data.frame[n]).alias(n) for n in data.frame.columns
    )
    changed = replace(
        data,
        frame=mixed.with_columns(pl.when(is_sealed).then(1e6).otherwise("age").alias("age")),
        y=np.where(is_sealed, other.y, data.y),
    )
    learned, choose = [], job.choose

    def recording(*given):
        chosen = choose(*given)
        models = [trial.models for trial in chosen.trials]
        archive.save((models, chosen.blend, chosen.held_out.decision), tmp_path / "learned", overwrite=True)
        with zipfile.ZipFile(tmp_path / "learned") as zipped:
            learned.append([zipped.read(name) for name in zipped.namelist()])
        return chosen

    monkeypatch.setattr(job, "choose", recording)
    monkeypatch.setattr("tabwright.preparation.holdout.holdout_fold", lambda *_: fold)
    runs = []
    for rows in (data, changed):
        monkeypatch.setattr(job, "affordable_problem", lambda *_, rows=rows: replace(problem, data=rows))
        runs.append(tw.train(churn(), "churned", candidates=4, metric="f1"))
    assert learned[0] == learned[1]
    assert runs[0].summary.test != runs[1].summary.test
    assert not runs[0].predict(NEW).equals(runs[1].predict(NEW))


def test_the_same_seed_and_candidates_give_the_same_model_on_any_threads(run):
    again = tw.train(churn(), "churned", candidates=6, threads=1)
    assert again.predict(NEW).equals(run.predict(NEW))
    assert again.summary.test == run.summary.test


def test_the_written_recipe_gives_the_same_design(run, tmp_path):
    (tmp_path / "recipe.toml").write_text(run.recipe_text)
    again = tw.train(churn(), "churned", recipe=tmp_path / "recipe.toml", **QUICK)
    assert again.recipe_text == run.recipe_text
    assert again.recipe.transform(NEW).equals(run.recipe.transform(NEW))
    assert all(step.reason for step in run.summary.recipe)


def test_prediction_intervals_hold_on_fresh_rows():
    run, fresh = tw.train(spend(), "spend", **QUICK), spend(3000, seed=1)
    predicted = run.predict(fresh)
    assert predicted.columns == ["customer_id", "prediction", "low", "high", "notes"]
    assert fresh["spend"].is_between(predicted["low"], predicted["high"]).mean() == pytest.approx(
        0.9, abs=0.035
    )


def test_a_small_table_is_scored_on_all_its_rows_and_a_lone_class_survives():
    table = churn(90).with_columns(
        pl.when(pl.int_range(90) == 7).then(pl.lit("Gone")).otherwise("churned").alias("churned")
    )
    run = tw.train(table, "churned", **QUICK)
    assert "90 rows by nested cross-validation" in run.summary.scored_on
    assert run.predict(NEW)["probability_Gone"].is_between(1e-9, 0.2).all()


def test_costs_move_the_threshold_and_a_given_one_is_kept():
    tuned = tw.train(churn(1500), "churned", cost=(1, 5), **QUICK)
    fixed = tw.train(churn(1500), "churned", cost=(1, 5), threshold=0.7, **QUICK)
    assert tuned.summary.threshold == pytest.approx(1 / 6, abs=0.08)
    assert tuned.summary.test["cost"].high < fixed.summary.test["cost"].low
    predicted = fixed.predict(NEW)
    assert ((predicted["prediction"] == "yes") == (predicted["probability_yes"] >= 0.7)).all()


def test_rows_count_by_their_weight():
    wrong = churn(seed=2).with_columns(pl.col("churned").replace({"yes": "no", "no": "yes"}), trust=0.01)
    run = tw.train(pl.concat([churn().with_columns(trust=1.0), wrong]), "churned", weight="trust", **QUICK)
    assert "trust" not in run.summary.features
    assert run.evaluate(churn(2000, seed=3)).test["roc_auc"].value > 0.72


def test_a_test_file_is_scored_and_its_copies_do_not_teach(tmp_path):
    pl.concat([churn(300, seed=1), churn().head(50)]).write_csv(tmp_path / "test.csv")
    summary = tw.train(churn(), "churned", test=tmp_path / "test.csv", **QUICK).summary
    assert (summary.rows["training"], summary.rows["test"], summary.rows["used"]) == (750, 350, 800)
    with pytest.raises(tw.TabwrightError, match="repeats the training rows"):
        tw.train(churn(), "churned", test=churn(), **QUICK)


def test_one_member_can_be_shipped_in_place_of_the_blend():
    summary = tw.train(churn(), "churned", candidates=2, member="boosting").summary
    assert {line.name: line.weight for line in summary.leaderboard if line.weight} == {"boosting": 1}
    assert summary.best_single == summary.simplest == "linear"


def test_a_users_estimator_predicts_but_is_not_saved(tmp_path):
    run = tw.train(churn(), "churned", model=LogisticRegression())
    assert run.predict(NEW).height == NEW.height
    with pytest.raises(tw.TabwrightError, match="LogisticRegression cannot be saved"):
        run.save(tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_recipe_that_drops_rows_still_predicts_for_every_row():
    run = tw.train(churn(), "churned", recipe=tw.Recipe([steps.DropOutliers(["tenure"])]), **QUICK)
    assert run.predict(churn(733, seed=4)).height == 733


def test_what_the_target_was_made_from_is_left_out():
    recipe = tw.Recipe([steps.Derive({"big": "spend + tenure > 130"})])
    assert tw.train(spend(), "big", recipe=recipe, **QUICK).summary.features == ("age", "plan", "noise")


def test_odd_column_names_are_ordinary():
    names = {"age": "^gain$", "tenure": "*", "plan": 'size [cm], "x"', "churned": "y:{0}"}
    odd = tw.train(churn().rename(names), "y:{0}", candidates=2).predict(NEW.rename(names))
    plain = tw.train(churn(), "churned", candidates=2).predict(NEW)
    np.testing.assert_allclose(odd["probability_yes"], plain["probability_yes"])


def test_an_interrupt_keeps_the_best_so_far():
    sent = []

    def interrupt(activity, _):
        if "candidate 4" in activity and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))

    run = tw.train(churn(), "churned", budget=600, progress=interrupt)
    assert "interrupted" in [finding.kind for finding in run.summary.findings]
    assert len(run.summary.leaderboard) < 8
    assert run.evaluate(churn(2000, seed=3)).test["roc_auc"].value > 0.72


def test_a_table_too_large_for_the_budget_is_sampled_and_says_so():
    summary = tw.train(churn(30_000), "churned", budget=1, threads=1, **QUICK).summary
    assert (summary.rows["read"], summary.rows["used"]) == (30_000, 20_000)
    assert "sampled" in [finding.kind for finding in summary.findings]


def test_a_few_large_errors_are_named_in_place_of_no_gain():
    random = np.random.default_rng(0)
    x = random.normal(size=1300)
    rows = pl.DataFrame({"x": x, "y": 10 * x + random.normal(size=1300)})
    test = rows[1000:].with_columns(y=pl.col("y") + 900 * (pl.int_range(300) == 7))
    summary = tw.train(rows[:1000], "y", test=test, model="linear", candidates=1).summary
    found = {finding.kind: finding.message for finding in summary.findings}
    assert found["few_large_errors"].startswith("1 of the 300 scored rows made 100% of the squared error")
    assert "no_gain" not in found
