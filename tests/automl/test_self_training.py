"""Partly labelled tables. All the labels are simulated."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.evaluation import stricter_splits
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.fold_cache import FoldCache
from tabwright.evaluation.splits import KFold
from tabwright.models import Linear
from tabwright.models.samples import FitOptions, Samples
from tabwright.models.self_training import SelfTraining
from tabwright.options import TrainOptions
from tabwright.prediction.timeline import Timeline
from tabwright.preparation.holdout import holdout_fold, with_test_file
from tabwright.preparation.problem import read_problem


def table(x, y, labelled):
    return pl.DataFrame(x).with_columns(y=pl.Series([*y[:labelled].tolist(), *[None] * (len(y) - labelled)]))


def two_clouds(rows, seed, columns=40):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    return random.normal(size=(rows, columns)) + (y[:, None] - 0.5) * 3.2 / columns**0.5, y


def outcome(run):
    weight = sum(each.weight for each in run.summary.leaderboard if each.name.startswith("self_training"))
    return weight, next(each.message for each in run.summary.findings if each.kind == "self_training")


def test_it_is_chosen_where_it_helps(tmp_path):
    partly, new = table(*two_clouds(1000, 0), 60), table(*two_clouds(2000, 1), 2000)
    options = {"model": "discriminant", "candidates": 1, "test": new}
    run = tw.train(partly, "y", **options)
    weight, said = outcome(run)
    assert weight > 0.5
    assert "940 unlabelled rows. It helped" in said
    assert (run.summary.rows["unlabelled"], run.summary.rows["used"]) == (940, 60)
    run.save(tmp_path / "run")
    final, plain = tw.load(tmp_path / "run"), tw.train(partly.drop_nulls(), "y", **options)
    assert final.evaluate(new).test["log_loss"].value < 0.8 * plain.evaluate(new).test["log_loss"].value


def test_it_is_passed_over_where_it_hurts():
    """The unlabelled rows form two clouds that cut across the classes."""
    random = np.random.default_rng(0)
    x = random.normal(size=(1200, 4))
    y = (x[:, 0] + 0.3 * random.normal(size=1200) > 0).astype(int)
    x[200:, :2] += random.choice([-1, 1], (1000, 1)) * [1, 5]
    run = tw.train(table(x[80:], y[80:], 120), "y", candidates=1, test=table(x[:80], y[:80], 80))
    weight, said = outcome(run)
    assert weight == 0
    assert "passed over" in said
    assert run.summary.rows["training"] == 120


def test_a_few_unlabelled_rows_are_only_counted():
    problem = read_problem(table(*two_clouds(120, 0, 3), 100), TrainOptions(target="y"))
    assert problem.rows["unlabelled"] == 20
    assert problem.data.unlabelled is None


@pytest.fixture
def panel():
    """Every other row is unlabelled, and the last 30 are unlabelled copies of labelled ones."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "x": random.normal(size=400),
            "shop": random.integers(40, size=400),
            "day": random.integers(100, size=400),
            "y": [None if row % 2 else int(random.integers(2)) for row in range(400)],
        }
    )
    return pl.concat([rows, rows.drop_nulls().head(30).with_columns(y=None)])


@pytest.mark.parametrize("imposed", [False, True])
@pytest.mark.parametrize("role", [None, "group", "time"])
def test_no_fold_sees_rows_that_are_tied_to_held_out_ones(panel, role, imposed):
    name = {"group": "shop", "time": "day"}.get(role)
    data = read_problem(
        panel, TrainOptions(target="y", **({role: name} if role and not imposed else {}))
    ).data
    if role and imposed:
        column = data.schema[name]
        data = stricter_splits.imposed(Timeline((column,)) if role == "time" else column, data, data)
    sealing = holdout_fold(data, 0)
    training = data.take(sealing.training)
    for fold in KFold(folds=3).folds_of(training, 0):
        held = pl.concat([data.frame[sealing.held_out], training.frame[fold.held_out]])
        seen = training.take(fold.training).unlabelled.usable(data.schema)
        assert seen.height > 20
        assert set(seen["x"]).isdisjoint(held["x"])
        if role == "group":
            assert set(seen["shop"]).isdisjoint(held["shop"])
        if role == "time":
            assert seen["day"].max() < held["day"].min()
    assert FoldCache.on_all(data, 0).training.unlabelled.usable(data.schema).height == 230


def test_the_test_files_rows_are_not_guessed_at(panel):
    settings = TrainOptions(target="y", test=panel[1:100:2].with_columns(y=pl.int_range(50) % 2))
    problem = read_problem(panel, settings)
    data, fold, _ = with_test_file(problem, problem.data, settings)
    assert data.take(fold.training).unlabelled.usable(data.schema).height == 230 - 50


def test_the_recipe_learns_from_labelled_rows_alone(panel):
    shifted = panel.with_columns(x=pl.col("x") + 5 * pl.col("y").is_null())
    bench = FoldCache.on_all(read_problem(shifted, TrainOptions(target="y")).data, 0)
    model = bench.fit(Candidate("", [tw.steps.Scale(["x"])], SelfTraining.of(Linear())), FitOptions()).model
    assert model.recipe.transform(shifted.drop_nulls())["x"].mean() == pytest.approx(0, abs=1e-9)


def test_options_are_never_tuned_on_guessed_labels(monkeypatch):
    x, y = two_clouds(300, 0, 3)
    tuned_on, fit = [], Linear.fit

    def watched(self, rows, fit_options):
        tuned_on.append(fit_options.validation)
        return fit(self, rows, fit_options)

    monkeypatch.setattr(Linear, "fit", watched)
    SelfTraining.of(Linear()).fit_beside(Samples(x[:40], y[:40], np.ones(40), 2), x[40:], FitOptions())
    assert tuned_on
    assert all(np.isin(rows.x, x[:40]).all() for rows in tuned_on)
