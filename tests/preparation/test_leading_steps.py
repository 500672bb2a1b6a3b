"""The planning stage before joins, and a user's recipe combined with the automatic plan."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import Recipe, steps
from tabwright.cli import main
from tabwright.core.errors import UsageError
from tabwright.options import DataOptions
from tabwright.preparation import leading_steps
from tabwright.preparation.assembly import assemble

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
RATIO = steps.Derive(formulas={"ratio": "a / b"})


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    a, b = random.lognormal(size=600), random.uniform(1, 2, 600)
    frame = pl.DataFrame({"a": a, "b": b, "town": random.choice(list("pqr"), 600), "day": range(600)})
    return frame.with_columns(
        y=np.log(a / b) + random.normal(size=600), a=pl.when(pl.col("day") % 9 > 0).then("a")
    )


def titles(recipe):
    return [step.title for step in recipe.steps]


def propose(monkeypatch, proposer):
    monkeypatch.setattr(leading_steps, "PROPOSERS", (proposer, *leading_steps.PROPOSERS))


def test_a_proposer_sees_the_time_column_before_any_join(rows, monkeypatch):
    seen = []
    propose(monkeypatch, lambda table, options: seen.append((options.time, table)))
    towns = pl.DataFrame({"town": list("pqr"), "size": [1, 2, 3]})
    own = [steps.Join("town", table="towns"), steps.Lag(["b"], order_by="day")]
    assembled = assemble(rows, DataOptions("y", recipe=Recipe(own, tables={"towns": towns})))
    ((time, table),) = seen
    assert time == table.schema.with_role("time").name == "day"
    assert "size" not in table.schema
    assert "size" in assembled.fitting.schema


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_proposed_steps_lead_the_recipe_and_the_plan_still_follows(rows, monkeypatch, engine):
    def visits_so_far(table, options):
        step = steps.JoinAggregate("town", table="visits", time="at", before=options.time)
        visits = pl.DataFrame({"town": ["p", "p", "q"], "at": [100, 300, 200]})
        return Recipe([step], tables={"visits": visits}, reasons=["Earlier visits."])

    propose(monkeypatch, visits_so_far)
    prepared = tw.prepare(rows, "y", time="day", engine=engine)
    assert (titles(prepared.recipe)[0], prepared.recipe.reasons[0]) == ("JoinAggregate", "Earlier visits.")
    assert titles(prepared.recipe)[-1] == "Scale"
    new = prepared.fitted.transform(
        rows.head(3).with_columns(town=pl.lit("p"), day=pl.Series([50, 150, 350]))
    )
    assert new["visits_rows"].rank().to_list() == [1, 2, 3]


def test_a_proposed_table_never_replaces_the_users(rows, monkeypatch):
    propose(monkeypatch, lambda *_: Recipe(tables={"other": rows}))
    with pytest.raises(UsageError, match="Two tables are named 'other'"):
        tw.prepare(rows, "y", recipe=Recipe(tables={"other": rows}))


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_prepare_adds_the_plan_only_when_asked(rows, tmp_path, engine):
    rows.with_columns(same=1).write_csv(data := tmp_path / "rows.csv")
    (recipe := tmp_path / "mine.toml").write_text(Recipe([RATIO]).to_toml())
    assert titles(tw.prepare(data, "y", recipe=recipe, engine=engine).recipe)[-1] == "Derive"
    flags = ["--target", "y", "--recipe", str(recipe), "--plan", "--engine", engine]
    with pytest.raises(SystemExit) as ended:
        main(["prepare", str(data), *flags, "--out", str(tmp_path / "out")])
    assert ended.value.code == 0
    train = pl.read_parquet(tmp_path / "out/train.parquet")
    assert "same" not in train
    assert "town_p" in train
    assert (train["ratio"].null_count(), train["ratio"].mean()) == (0, pytest.approx(0, abs=1e-6))
    again = tw.prepare(data, "y", recipe=tmp_path / "out/recipe.toml")
    assert again.train["ratio"].to_numpy() == pytest.approx(train["ratio"].to_numpy(), abs=1e-5)


def test_the_search_varies_the_plan_after_the_users_steps(rows):
    def trained(model, **options):
        run = tw.train(
            rows, "y", recipe=Recipe([RATIO]), model=model, candidates=1, independent=True, **options
        )
        return [stage.step.title for stage in run.model.recipe.stages if stage.step.title != "Drop"]

    linear, trees = trained("linear", plan=True), trained("boosting", plan=True)
    assert linear[0] == trees[0] == "Derive"
    assert "Transform" in linear
    assert "FlagMissing" in trees
    assert "Transform" not in trees
    assert trained("linear") == ["Derive", "OneHot"]


def test_the_plan_copes_with_a_step_that_keeps_other_columns_in_each_fold():
    random = np.random.default_rng(0)
    noise = pl.DataFrame(random.lognormal(size=(600, 30))).with_columns(y=random.normal(size=600))
    recipe = Recipe([steps.SelectByScore(k=5)])
    run = tw.train(noise, "y", recipe=recipe, plan=True, model="linear", candidates=1)
    assert run.predict(noise.head(3))["prediction"].is_finite().all()
