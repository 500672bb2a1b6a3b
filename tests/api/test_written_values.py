"""Values as people write them, from the file to the prediction."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.cli import main
from tabwright.core.findings import TabwrightWarning

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
QUICK = {"model": "linear", "candidates": 2}


def test_a_laboratory_column_predicts_alike_by_every_way(tmp_path):
    random = np.random.default_rng(0)
    level = random.uniform(0, 4, 300).round(2)
    y = np.where(level < 0.8, -10, 3 * level) + random.normal(0, 1.5, 300)
    table = pl.DataFrame({"crp": ["<0.8" if each < 0.8 else str(each) for each in level], "y": y})
    run = tw.train(table, "y", **QUICK)
    new = pl.DataFrame({"crp": ["<0.8", "0.8", "3"]})
    batch = run.predict(new)["prediction"].to_list()
    assert batch == pytest.approx([-10, 2.4, 9], abs=1)
    assert [run.predict({"crp": cell})["prediction"] for cell in ("<0.8", 0.8, 3)] == pytest.approx(batch)
    assert run.predict(tw.read(new))["prediction"].to_list() == pytest.approx(batch)
    prepared = [run.recipe.transform_record({"crp": cell}) for cell in ("<0.8", 0.8, 3)]
    assert prepared == run.recipe.transform(new).to_dicts()


def test_a_large_loss_in_the_target_is_learned_and_scored():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    profit = np.where(np.arange(300) % 10, 200 + 30 * x + random.normal(0, 20, 300), -500).round()
    with pytest.warns(TabwrightWarning, match="--missing 'profit=-500'"):
        run = tw.train(pl.DataFrame({"x": x, "profit": profit}), "profit", **QUICK)
    assert run.summary.rows["used"] == 300 and run.summary.test["rmse"].value > 100


def test_a_duration_as_the_target():
    random = np.random.default_rng(0)
    km = random.uniform(20, 200, 200).round(1)
    taken = (600 * km + random.normal(0, 5000, 200)).clip(60).astype(int)
    clock = [f"{each // 3600}:{each // 60 % 60:02}:{each % 60:02}" for each in taken]
    run = tw.train(pl.DataFrame({"km": km, "finish": clock}), "finish", **QUICK)
    assert run.predict({"km": 100})["prediction"] == pytest.approx(60_000, rel=0.05)


def test_each_job_tells_of_a_blanked_value_once(tmp_path, capsys, recwarn):
    random = np.random.default_rng(0)
    age = random.integers(20, 70, 200)
    table = pl.DataFrame({"age": [999, 999, *age[2:]], "y": age + random.normal(0, 9, 200)})
    with pytest.warns(TabwrightWarning, match="'999'"):
        run = tw.train(table, "y", **QUICK)
    for job in (run.predict, run.evaluate, tw.profile, lambda rows: tw.prepare(rows, "y")):
        with pytest.warns(TabwrightWarning, match="'999'"):
            job(table)
    assert "'999'" in run.predict({"age": 999})["notes"]

    table.write_csv(source := tmp_path / "rows.csv")
    recwarn.clear()
    for command in (["clean", "--out", tmp_path / "clean.csv"], ["prepare", "--out", tmp_path / "run"]):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, command), str(source)])
        assert capsys.readouterr().err.count("'999'") == 1 and not recwarn
    assert pl.read_csv(tmp_path / "clean.csv")["notes"][0] == "age: '999' read as missing"


def test_two_currencies_in_a_real_target_are_named(real_data):
    with pytest.raises(tw.TabwrightError, match=r"currency signs '€', '\$'"):
        tw.train(real_data / "bengaluru_homes.csv", "price", **QUICK)


@pytest.mark.parametrize("task", [None, "regression"])
@pytest.mark.parametrize(
    ("spell", "cause"),
    [
        (lambda n: f"{n} {'kg' if n % 2 else 'lb'}", "units 'lb', 'kg'|units 'kg', 'lb'"),
        (lambda n: str(n) if n % 3 else f"{n}-{n + 5}", r"no number in 20 of its cells.*'0-5'"),
        (lambda n: f"{n:04}", "leading zeros"),
        (lambda n: f"{10**22 + n}", "more digits"),
    ],
)
def test_a_target_that_stayed_text_says_why(spell, cause, task):
    table = pl.DataFrame({"x": np.arange(60) % 7, "y": [spell(n) for n in range(60)]})
    with pytest.raises(tw.TabwrightError, match=cause):
        tw.train(table, "y", task=task, **QUICK)
