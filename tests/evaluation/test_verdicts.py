"""What a run says: against which rule, with which warnings, and when it says nothing."""

import re

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import models
from tests.simulated import QUICK, churn, coin, spend
from tests.ways_in import command

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")


def kinds(run):
    return {finding.kind: finding for finding in run.summary.findings}


@pytest.mark.slow
def test_store_sales_are_measured_against_last_year(real_data):
    run = tw.train(real_data / "walmart_store_sales.csv", "Weekly_Sales", **QUICK)
    sales = tw.read(real_data / "walmart_store_sales.csv").sort("Store", "Date")
    change = sales.select("Date", change=pl.col("Weekly_Sales").diff(52).over("Store"))
    latest = change.sort("Date").tail(run.summary.rows["test"])["change"]
    rule = run.summary.simple_rule
    assert rule.name == "the value of each 'Store' 52 weeks before"
    assert rule.scores["rmse"].value == pytest.approx((latest**2).mean() ** 0.5)
    assert run.summary.baseline["rmse"].value > 500_000
    assert "is worse than the best simple rule" in run.summary.verdict
    assert f"does not beat the best simple rule, {rule.name}" in kinds(run)["no_gain"].message
    assert "dominant_column" not in kinds(run)


def test_each_groups_own_mean_is_a_rule_to_beat():
    table = spend(2000).with_columns(pl.col("spend") + 200 * (pl.col("plan") == "pro"))
    old, new = table[:1500], table[1500:]
    rule = tw.train(old, "spend", test=new, **QUICK).summary.simple_rule
    means = new.join(old.group_by("plan").agg(mean=pl.mean("spend")), on="plan")
    assert rule.name == "the mean for each 'plan'"
    assert rule.scores["mae"].value == pytest.approx((means["spend"] - means["mean"]).abs().mean())


def test_always_zero_is_the_rule_for_the_absolute_error_of_rare_amounts():
    random = np.random.default_rng(0)
    x = random.normal(size=2500)
    table = pl.DataFrame({"x": x, "y": random.gamma(2, 300, 2500) * (coin(random, x / 3 - 2) == "yes")})
    run = tw.train(table[:2000], "y", metric="mae", test=table[2000:], candidates=2)
    summary, always_zero = run.summary, table[2000:]["y"].mean()
    assert summary.simple_rule.scores["mae"].value == pytest.approx(always_zero)
    assert summary.test["mae"].value < 1.02 * always_zero < summary.baseline["mae"].value
    assert "is better" not in summary.verdict
    assert run.evaluate(table[2000:]).state != "holds"


@pytest.mark.slow
def test_evaluate_ends_with_a_verdict(real_data, tmp_path):
    table = tw.read(real_data / "telco_churn.csv", types={"Churn": "category"})
    run, new = tw.train(table[:5000], "Churn", **QUICK), table[5000:]
    assert run.evaluate(new).state == "holds"
    assert run.evaluate(new[:6]).state == "unclear"
    run.save(tmp_path / "run")
    new.with_columns(pl.col("Churn").shuffle(0)).write_csv(tmp_path / "new.csv")
    with pytest.warns(tw.TabwrightWarning, match="no longer holds"):
        assert not run.evaluate(tmp_path / "new.csv").holds


def test_the_terminal_says_that_the_model_no_longer_holds(tmp_path, capsys):
    tw.train(churn(), "churned", **QUICK).save(tmp_path / "run")
    churn(seed=1).with_columns(pl.col("churned").shuffle(0)).write_csv(tmp_path / "new.csv")
    command("evaluate", tmp_path / "run", tmp_path / "new.csv")
    assert capsys.readouterr().out.splitlines()[-1].startswith("The model no longer holds: its log loss is")


def test_evaluate_resamples_copies_and_periods_as_train_does():
    def width(run, rows):
        score = run.evaluate(rows).test["mae"]
        return score.high - score.low

    run, new = tw.train(spend(), "spend", **QUICK), spend(200, seed=1)
    assert width(run, pl.concat([new] * 9)) == pytest.approx(width(run, new), rel=0.2)
    dated = spend(1600).with_columns(day=np.arange(1600) // 8)
    by_time = tw.train(dated[:800], "spend", time="day", **QUICK)
    later = dated[800:].with_columns(pl.col("spend") + 80 * (pl.col("day") // 20 % 2))
    assert width(by_time, later) > 3 * width(run, later)


@pytest.mark.parametrize("copies", [2, 5])
def test_an_equal_target_tells_a_copy(copies):
    random = np.random.default_rng(0)
    ranges = {"age": (18, 65), "region": (0, 4), "children": (0, 5)}
    table = pl.DataFrame({name: random.integers(*ends, 2000) for name, ends in ranges.items()})
    table = table.with_columns(y=random.normal(100, 20, 2000).round(2))
    run = tw.train(
        pl.concat([table] * copies), "y", model=models.ExtraTrees(trees=20, min_leaf=1), candidates=1
    )
    assert run.summary.test["r2"].value < 0.01
    assert kinds(run).keys() >= {"copies", "no_gain"}


def test_a_constant_ranks_nothing_whatever_the_folds():
    table = churn(120).with_columns(churned=pl.Series(["yes"] * 3 + ["no"] * 117))
    summary = tw.train(table, "churned", metric="roc_auc", candidates=1).summary
    assert summary.baseline["roc_auc"].value == 0.5
    assert [row.score for row in summary.leaderboard if row.name == "baseline"] == [0.5]


@pytest.mark.parametrize("unlike", [0, 1])
def test_a_constant_target_has_no_explained_share(unlike, tmp_path, capsys):
    table = spend().with_columns(day=np.arange(800))
    table = table.with_columns(pl.when(pl.col("day") < 600).then("spend").otherwise(0.1).alias("spend"))
    table[799, "spend"] += unlike
    table.write_csv(tmp_path / "t.csv")
    command(
        "train",
        tmp_path / "t.csv",
        "--target",
        "spend",
        "--time",
        "day",
        "--candidates",
        1,
        "--out",
        tmp_path / "run",
    )
    shown = capsys.readouterr().out
    assert re.search(r"R² +cannot be estimated", shown)
    assert not re.search(r"[\d,]{12}", shown)


def test_levels_that_only_the_test_set_has_plan_nothing():
    sizes = np.array(["low", "medium", "high", "very high"])
    table = spend().with_columns(size=sizes[np.arange(800) % 3])
    tests = table[600:], table[600:].with_columns(size=sizes[np.arange(200) % 4])
    first, second = (tw.train(table[:600], "spend", test=each, **QUICK) for each in tests)
    assert first.recipe_text == second.recipe_text
    assert first.summary.leaderboard[0].score == second.summary.leaderboard[0].score


def test_it_says_when_no_row_is_predicted_positive():
    finding = kinds(tw.train(churn(6000, shift=-6.5), "churned", **QUICK))["no_positives"]
    assert finding.serious and "no row is predicted 'yes'" in finding.message
    assert "--threshold" in finding.message


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_clean_table_gives_no_note(seed):
    day = np.datetime64("2024-01-01") + np.random.default_rng(seed).integers(700, size=1500)
    for table, target in ((churn(1500, seed), "churned"), (spend(1500, seed), "spend")):
        table = table.drop("customer_id").with_columns(day=day)
        assert tw.train(table, target, candidates=2).summary.findings == ()


def test_a_floor_area_and_a_long_tail_raise_no_question():
    random = np.random.default_rng(0)
    area, age = random.integers(30, 200, 1500), random.integers(60, size=1500)
    price = (3000 * area - 1000 * age) * random.lognormal(0, 0.1 + 0.5 * (random.random(1500) < 0.03))
    run = tw.train(pl.DataFrame({"area": area, "age": age, "price": price}), "price", **QUICK)
    assert "with_column" in [score.kind for score in run.summary.other_scores]
    assert not kinds(run).keys() & {"dominant_column", "wrong_labels"}


def test_an_amount_that_follows_from_the_target_is_asked_about():
    table = spend(1500)
    table = table.with_columns(tip=table["spend"] / 10 + np.random.default_rng(5).normal(0, 0.4, 1500))
    assert kinds(tw.train(table, "spend", **QUICK))["dominant_column"].columns == ("tip",)


@pytest.mark.slow
def test_the_terminal_shows_five_findings_with_the_gravest_first(tmp_path, capsys):
    table, random = churn(), np.random.default_rng(0)
    spellings = ["Low Fat", "low fat", "LF", "Regular", "reg"]
    table = table.with_columns(
        *(pl.Series(f"kind {n}", random.choice(spellings, 800)) for n in range(8)),
        *(
            pl.Series(f"size {n}", [*map(str, range(n, 799 + n * 799, n + 1)), "x"][-800:]).shuffle(n)
            for n in range(6)
        ),
        closed=pl.col("churned") == "yes",
    )
    table.write_csv(tmp_path / "t.csv")
    command("train", tmp_path / "t.csv", "--target", "churned", "--candidates", 2, "--out", tmp_path / "run")
    out, err = capsys.readouterr()
    lines = re.findall(r"(?m)^(?:Note|Warning): .*", err)
    assert 1 <= len(lines) <= 5 and "'closed' restates the target" in lines[0]
    assert sum("MergeSpellings" in each.message for each in tw.load(tmp_path / "run").summary.findings) == 1
    assert "By log loss, the model is better than" in out


def test_the_rival_that_is_named_is_in_the_table(tmp_path, capsys):
    churn().write_csv(tmp_path / "t.csv")
    options = "--target", "churned", "--candidates", 3, "--member", "best", "--out", tmp_path / "run"
    command("train", tmp_path / "t.csv", *options)
    shown = capsys.readouterr().out
    rival = re.search(r"the runner-up, (.*)\.", shown)[1]
    assert re.search(rf"(?m)^{re.escape(rival)} .*runner-up", shown)


def test_the_report_opens_for_a_manager_and_spells_yes_and_no(tmp_path):
    churn().with_columns(partner=np.where(np.arange(800) % 3, "Yes", "No")).write_csv(tmp_path / "t.csv")
    run = tw.train(tmp_path / "t.csv", "churned", test=churn(seed=1).with_columns(partner=True), **QUICK)
    page, made = run.report(), run.predict(churn(seed=1).with_columns(partner=True))
    ranked = churn(seed=1)["churned"].gather(made["probability_yes"].arg_sort(descending=True)) == "yes"
    assert "It catches" in page[: page.index("<nav")]
    assert page.index("Lift by decile") < page.index('id="deployment"') < page.index("(PCA)")
    assert ">Yes<" in page and not re.search(r'(partner</td><td>|"row">)true', page)
    deciles = run.summary.curves.deciles
    assert deciles[0].lift == pytest.approx(ranked[:80].mean() / ranked.mean(), abs=0.1)
    assert deciles[2].gain == pytest.approx(ranked[:240].sum() / ranked.sum(), abs=0.02)


def test_evaluate_warns_of_rows_that_the_model_learned_from():
    run = tw.train(churn(), "churned", **QUICK)
    with pytest.warns(tw.TabwrightWarning, match="learned from about 100% of these rows"):
        run.evaluate(churn())
    assert not run.evaluate(churn(seed=1)).findings
