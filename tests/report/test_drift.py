import json

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.prediction.drift import ColumnReference, drift_findings


def moved(profile, *batches):
    found = drift_findings((ColumnReference.of(c, profile.rows) for c in profile.columns), pl.concat(batches))
    return {name: finding.message for finding in found for name in finding.columns}


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {f"x{i}": random.normal(size=rows) for i in range(8)}
        | {
            "count": random.poisson(0.4, rows),
            "town": [f"t{k}" for k in random.zipf(1.3, rows) % 200],
            "plan": random.choice(["a", "b", "c"], rows, p=[0.7, 0.28, 0.02]),
            "gappy": pl.Series(np.where(random.random(rows) < 0.3, np.nan, random.random(rows))).fill_nan(
                None
            ),
        }
    )


@pytest.mark.parametrize("training_rows", [15, 100, 3000])
def test_like_rows_raise_no_alarm(training_rows):
    for seed in range(8):
        profile = tw.profile(mixed(training_rows, seed))
        assert not any(moved(profile, mixed(rows, 100 * rows + seed)) for rows in (1, 10, 30, 50, 200, 6000))


def test_only_what_moved_is_named():
    profile = tw.profile(mixed(3000, 0))
    new = mixed(1000, 1).with_columns(
        pl.col("x0") + 0.5,
        pl.col("x1") * 2,
        pl.when(pl.col("x3") > -0.8).then("x2").alias("x2"),
        pl.col("x4") + 0.02,
        pl.col("plan").replace("b", "new"),
    )
    found = moved(profile, new)
    assert set(found) == {"x0", "x1", "x2", "plan"}
    assert f"{new['x2'].null_count() / 1000:.0%} of the new rows are missing, against 0%" in found["x2"]
    assert not moved(profile, new.head(20))


def test_batches_count_as_one_table():
    profile, new = tw.profile(mixed(3000, 0)), mixed(13_000, 1).sort("x0")
    assert not moved(profile, new.head(12_000), new.tail(1000))
    assert set(moved(profile, new.tail(1000))) == {"x0"}


def test_predict_and_evaluate_name_it_and_predictions_stay(
    run, folder, customers, command, tmp_path, recwarn
):
    new = customers(400, seed=1)
    old = new.filter(pl.col("age") > 60)
    everyone = run.predict(new)
    assert not [each for each in recwarn if "moved" in str(each.message)]
    with pytest.warns(UserWarning, match="'age' has moved"):
        assert run.predict(old).equals(everyone.filter(new["age"] > 60))
    old.write_csv(file := tmp_path / "old.csv")
    code, _, errors = command("predict", folder, file, "--out", tmp_path / "out.csv")
    assert code == 0 and "'age' has moved" in errors
    findings = json.loads(command("evaluate", folder, file, "--json")[1])["findings"]
    assert {f["columns"][0] for f in findings if f["kind"] == "drift"} == {"age", "left"}
