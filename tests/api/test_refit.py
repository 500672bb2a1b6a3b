import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import tabwright as tw
from tabwright import models, steps
from tabwright.automl import selection
from tabwright.core.schema import Schema
from tabwright.prediction.seen_rows import SeenRows
from tests.simulated import QUICK, churn, drifting, spend
from tests.ways_in import command

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    learners = [models.Boosting(leaves=4, learning_rate=0.2), models.Linear()]
    run = tw.train(
        churn(1100), "churned", model=learners, candidates=2, cost=(1, 4), drop=["noise"], threads=1
    )
    run.save(folder := tmp_path_factory.mktemp("refit") / "old")
    return folder


def members(run):
    return {each.name: (each.learner, each.weight) for each in run.summary.leaderboard if each.weight}


def test_the_design_is_trained_again_with_no_search(old, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(selection.Race, "run", lambda *_: pytest.fail("It searched."))
    later = churn(1500, seed=1, shift=-1.5)
    later.with_columns(refund=pl.col("churned") == "yes").write_csv(file := tmp_path / "later.csv")
    assert command("refit", old, file, "--out", tmp_path / "new") == 0
    assert "It is better than the old model, on 300 rows that neither has seen" in capsys.readouterr().out

    first, new = tw.load(old), tw.load(tmp_path / "new")
    assert members(new) == members(first) and new.summary.features == first.summary.features
    assert "is new since the first run" in new.summary.excluded["refund"]
    assert new.summary.costs == (1, 4) and new.summary.threshold == pytest.approx(0.2, abs=0.08)
    fresh, score = churn(4000, seed=2, shift=-1.5), new.summary.test["log_loss"]
    assert score.low < log_loss(fresh["churned"], new.predict_proba(fresh)) < score.high
    assert members(new.refit(churn(300, seed=3))) == members(first)


def test_rows_that_the_old_model_learned_from_are_not_compared(old):
    summary = tw.load(old).refit(pl.concat([churn(1100), churn(900, seed=1)])).summary
    compared = int(summary.comparisons[1].other.split()[4])
    assert 70 < compared < 0.45 * summary.rows["test"]
    assert "seen_rows" in [finding.kind for finding in summary.findings]
    again = tw.load(old).refit(churn(1100)).summary
    assert len(again.comparisons) == 1 and "not_compared" in [finding.kind for finding in again.findings]


def test_no_seen_row_is_taken_for_a_new_one_and_a_match_proves_little():
    rows, others = churn(3000).drop("customer_id"), churn(3000, seed=1).drop("customer_id")
    seen = SeenRows.of(rows, Schema.of(rows).columns)
    assert not seen.suspects(others)[0].any()
    suspects, share = seen.suspects(
        pl.concat([rows.cast({"age": pl.Float32}), others], how="vertical_relaxed")
    )
    assert suspects[:3000].all() and share == pytest.approx(0.5, abs=0.03)
    assert suspects[3000:].mean() == pytest.approx(0.39, abs=0.03)


def test_a_number_on_another_level_with_a_recipe_and_its_table(tmp_path):
    prices = pl.DataFrame({"plan": ["basic", "plus", "pro"], "price": [9.0, 19.0, 49.0]})
    recipe = tw.Recipe(
        [steps.Join(["plan"], table="prices"), steps.Drop(["plan"])], tables={"prices": prices}
    )
    run = tw.train(spend(400), "spend", recipe=recipe, model=[Ridge(), "linear"], candidates=2, threads=1)
    later = spend(400, seed=1).with_columns(pl.col("spend") - 5000)
    with pytest.raises(tw.TabwrightError, match="'prices' as a frame"):
        run.refit(later)
    new = run.refit(later, tables={"prices": prices})
    assert "prices.price" in new.summary.features and new.summary.test["rmse"].value < 20
    assert new.predict(later)["prediction"].mean() == pytest.approx(later["spend"].mean(), abs=2)


def test_a_run_by_time_is_scored_by_time():
    run = tw.train(drifting(600), "late", time="day", **QUICK)
    new = run.refit(pl.concat([drifting(600), drifting(600, seed=1, start=300)]))
    assert "by time" in new.summary.scored_on and new.model.period.last > run.model.period.last


def test_what_cannot_be_refitted_is_explained(old, tmp_path, capsys):
    churn().drop("tenure").write_csv(file := tmp_path / "rows.csv")
    assert command("refit", old, file, "--out", tmp_path / "new") == 1
    assert "lacks 'tenure', which the model uses" in capsys.readouterr().err
    assert command("refit", old, file, "--out", old, "--overwrite") != 0
    assert (
        command("refit", "tests/io/saved/version-1/classes.tabwright", file, "--out", tmp_path / "new") == 1
    )
    assert "by an earlier release" in capsys.readouterr().err


@pytest.mark.slow
def test_compare_gives_the_paired_difference(old, tmp_path, capsys):
    weak = tw.train(churn().select("tenure", "churned"), "churned", positive="no", **QUICK)
    weak.save(tmp_path / "weak")
    rows = churn(1000, seed=5)
    rows.write_csv(file := tmp_path / "rows.csv")
    assert command("compare", tmp_path / "weak", old, file, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    is_yes = (rows["churned"] == "yes").to_numpy().astype(int)
    first, second = (-np.log(run.predict_proba(rows)[range(1000), is_yes]) for run in (weak, tw.load(old)))
    mean, margin = (second - first).mean(), 1.96 * (second - first).std() / 1000**0.5
    assert found["difference"]["log_loss"]["value"] == pytest.approx(mean)
    assert list(found["difference"]["log_loss"].values())[1:] == pytest.approx(
        [mean - margin, mean + margin], abs=margin / 5
    )
    assert found["better"] == "second" and not found["findings"]

    assert tw.compare(old, weak, rows, metric="roc_auc").better == "first"
    assert tw.compare(old, old, rows).better is None
    assert "no fair test" in tw.compare(weak, old, churn(1100)).verdict
    with pytest.raises(tw.TabwrightError, match="cannot be compared"):
        tw.compare(old, tw.train(spend(100), "spend", **QUICK), rows)
