"""The planning stage before joins, and a user's recipe combined with the automatic plan."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import Recipe, steps
from tabwright.cli import main
from tabwright.core.errors import UsageError
from tabwright.options import DataOptions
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


VISITS = {"visits": pl.DataFrame({"town": ["p", "p", "q"], "day": [100, 300, 200]})}


def test_related_tables_are_cut_off_at_the_time_of_the_users_lag(rows):
    recipe = Recipe([steps.Lag(["b"], order_by="day")])
    assembled = assemble(rows, DataOptions("y", recipe=recipe, related=VISITS, link="town=visits.town"))
    assert assembled.recipe.steps[0].before == "day"
    assert titles(assembled.recipe)[-1] == "Lag"


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_the_steps_for_related_tables_lead_the_recipe_and_the_plan_still_follows(rows, engine):
    prepared = tw.prepare(rows, "y", time="day", engine=engine, related=VISITS, link="town=visits.town")
    assert (titles(prepared.recipe)[0], titles(prepared.recipe)[-1]) == ("JoinAggregate", "Scale")
    new = prepared.fitted.transform(
        rows.head(3).with_columns(town=pl.lit("p"), day=pl.Series([150, 250, 310]))
    )
    assert new["visits_since_last"].rank().to_list() == [2, 3, 1]


def test_a_related_table_never_replaces_the_users(rows):
    with pytest.raises(UsageError, match="Two tables are named 'visits'"):
        tw.prepare(rows, "y", recipe=Recipe(tables=VISITS), related=VISITS, link="town=visits.town")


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
