"""Counts, amounts that are mostly zero, quantiles, ordered classes and monotone constraints."""

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model
from sklearn import metrics as peers

import tabwright as tw
from tabwright import models, steps
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.objective import Objective
from tabwright.evaluation.metrics import metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.thresholds import positive_class
from tabwright.models.ordered import Ordered
from tabwright.models.samples import FitOptions, Samples
from tabwright.options import TrainOptions
from tabwright.preparation.problem import read_problem

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
QUICK = {"candidates": 2, "threads": 1}


def table(kind, rows=1500, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    risk = np.exp(0.6 * a - 0.3 * b)
    events, wavy = random.poisson(0.32 * risk), a + 1.5 * np.sin(3 * a) - b + random.normal(size=rows)
    y = {
        "count": events,
        "amount": random.gamma(2 * events + 1e-9, 200) * (events > 0),
        "skewed": risk * random.lognormal(0, 0.5, rows),
        "wavy": wavy,
        "binary": np.where(wavy > 0.5, "fire", "not fire"),
        "grade": np.array(["low", "medium", "high"])[np.digitize(wavy, [-1, 1])],
    }[kind]
    return pl.DataFrame({"a": a, "b": b, "kind": random.choice(["x", "y", "z"], rows), "y": y})


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("poisson", peers.mean_poisson_deviance),
        ("tweedie", lambda *a, **k: peers.mean_tweedie_deviance(*a, power=1.5, **k)),
        ("tweedie:1.2", lambda *a, **k: peers.mean_tweedie_deviance(*a, power=1.2, **k)),
        ("rmsle", peers.root_mean_squared_log_error),
        ("mape", peers.mean_absolute_percentage_error),
        ("mae", peers.mean_absolute_error),
        ("quantile:0.9", lambda *a, **k: peers.mean_pinball_loss(*a, alpha=0.9, **k)),
    ],
)
def test_a_metric_agrees_with_scikit_learn_and_no_constant_beats_its_best(name, peer):
    y, predicted, weight = np.random.default_rng(0).lognormal(size=(3, 200))
    y[:30] *= name == "mape"
    metric, rows = metric_named(name, 0), Outcomes(y, predicted[:, None], weight, np.arange(200))
    assert metric(rows) == pytest.approx(peer(y, predicted, sample_weight=weight))
    best, *others = (
        peer(y, np.full(200, constant), sample_weight=weight)
        for constant in (metric.best_constant(y, weight), *np.linspace(0.05, 6, 40))
    )
    assert best <= min(others)


@pytest.mark.parametrize("classes", [2, 4])
def test_mcc_agrees_with_scikit_learn(classes):
    random = np.random.default_rng(0)
    y, weight = random.integers(classes, size=200), random.random(200)
    chances = random.random((200, classes)) + 0.3 * np.eye(classes)[y]
    expected = peers.matthews_corrcoef(y, chances.argmax(axis=1), sample_weight=weight)
    assert metric_named("mcc", classes)(Outcomes(y, chances, weight, np.arange(200))) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["fire", "not fire"], "fire"),
        (["Non-smoker", "Smoker"], "Smoker"),
        (["nonspam", "spam"], "spam"),
        (["NotFraud", "Fraud"], "Fraud"),
        (["no-recurrence-events", "recurrence-events"], "recurrence-events"),
        (["didn't buy", "bought"], "bought"),
        (["none", "some"], "some"),
        (["abnormal", "normal"], "abnormal"),
        (["F", "M"], "F"),
    ],
)
def test_the_class_that_the_other_denies_is_positive(labels, positive):
    is_denial = positive not in ("abnormal", "F")  # Those are positive only by being the rarer.
    counts = [90 if (label == positive) == is_denial else 10 for label in labels]
    assert labels[positive_class(labels, counts)] == positive


@pytest.mark.parametrize("rows", [150, 1000, 20_000])
@pytest.mark.parametrize("mean", [0.15, 0.4, 1.5])
def test_a_count_is_not_classes(rows, mean):
    y = np.random.default_rng(rows).poisson(mean, rows)
    target = read_problem(pl.DataFrame({"x": np.arange(rows) % 7, "y": y}), TrainOptions("y")).data.target
    assert (target.task, target.objective) == ("regression", Objective("deviance"))


@pytest.mark.parametrize("sizes", [(50, 50, 50), (700, 200, 100), (300, 20, 300, 4)])
def test_numbered_classes_stay_classes(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    frame = pl.DataFrame({"x": np.arange(len(y)) % 7, "y": y})
    assert read_problem(frame, TrainOptions("y")).data.classes == len(sizes)


@pytest.mark.parametrize(("kind", "metric"), [("count", "poisson"), ("amount", "tweedie")])
def test_predictions_are_positive_and_add_up(kind, metric):
    rows = table(kind)
    run = tw.train(rows, "y", **QUICK)
    predicted = run.predict(rows)["prediction"]
    assert predicted.min() > 0
    assert predicted.sum() == pytest.approx(rows["y"].sum(), rel=0.03)
    new = table(kind, 4000, seed=1)
    made = run.predict(new)
    assert made["low"].filter(made["prediction"] < 2 * new["y"].mean()).max() == 0
    assert new["y"].is_between(made["low"], made["high"]).mean() == pytest.approx(0.9, abs=0.03)
    assert run.summary.test[metric].value < run.summary.baseline[metric].value


def test_mae_on_an_amount_that_is_mostly_zero_is_no_worse_than_zero():
    run, new = tw.train(table("amount"), "y", metric="mae", **QUICK), table("amount", 5000, seed=1)
    scores = run.evaluate(new)
    assert run.model.best_constant == 0
    assert scores.test["mae"].value < new["y"].mean()


def test_a_quantile_and_the_intervals_cover_their_shares():
    run = tw.train(table("skewed", 2500), "y", metric="quantile:0.9", level=0.6, **QUICK)
    new = table("skewed", 5000, seed=1)
    predicted = run.predict(new)
    assert 0.88 <= (new["y"] <= predicted["prediction"]).mean() <= 0.92
    assert new["y"].is_between(predicted["low"], predicted["high"]).mean() == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize(
    ("objective", "peer"),
    [
        (Objective("deviance"), linear_model.PoissonRegressor(alpha=0)),
        (Objective("deviance", power=1.5), linear_model.TweedieRegressor(power=1.5, alpha=0, link="log")),
        (Objective("quantile", 0.8), linear_model.QuantileRegressor(quantile=0.8, alpha=0)),
    ],
)
def test_linear_links_agree_with_scikit_learn(objective, peer):
    rows = table("skewed", 600)
    x, y = rows.select("a", "b").to_numpy(), rows["y"].to_numpy()
    own = models.Linear(strength=1e-6).fit(Samples(x, y, np.ones(600), objective=objective), FitOptions())[0]
    np.testing.assert_allclose(own.predict(x)[:, 0], peer.fit(x, y).predict(x), rtol=0.03, atol=0.03)


def test_ordered_classes_gain_from_their_order():
    random = np.random.default_rng(0)
    x, ranks = random.normal(size=(2300, 12)), (3, 0, 5, 1, 4, 2)
    y = np.argsort(ranks)[np.digitize(x.sum(axis=1) + random.logistic(size=2300), [-4, -2, 0, 2, 4])]
    rows = Samples(x, y, np.ones(2300), 6)
    ordered, plain = (
        rows.take(np.arange(300, 2300)).loss(
            each.fit(rows.take(np.arange(300)), FitOptions())[0].predict(x[300:])
        )
        for each in (Ordered(regressor=models.Linear(), ranks=ranks), models.Linear())
    )
    assert ordered < 0.95 * plain


def test_ordered_classes_get_an_interval():
    run, new = tw.train(table("grade", 700), "y", level=0.7, **QUICK), table("grade", 2000, seed=1)
    made = run.predict(new)
    low, y, high = (
        each.cast(pl.Enum(["low", "medium", "high"])) for each in (made["low"], new["y"], made["high"])
    )
    assert ((low <= y) & (y <= high)).mean() > 0.7
    assert (low == high).mean() > 0.15


def breach(run, rising):
    """The largest move against `a` rising or `b` falling, on lines through rows and far beyond them."""
    grid, worst = np.concatenate([[-50], np.linspace(-3.5, 3.5, 60), [50]]), 0.0
    for name, sign in (("a", 1), ("b", -1)):
        starts = table("wavy", 25, seed=2).with_columns(pl.when(pl.int_range(25) > 3).then(pl.col("a", "b")))
        lines = starts.drop(name).join(pl.DataFrame({name: grid}), how="cross", maintain_order="left_right")
        for values in run.predict(lines).select(rising):
            worst = max(worst, -(sign * np.diff(values.to_numpy().reshape(25, -1))).min())
    return worst


@pytest.mark.parametrize(
    ("kind", "options", "rising"),
    [
        pytest.param("wavy", {"candidates": 11}, ["prediction", "low", "high"], marks=pytest.mark.slow),
        ("wavy", {"metric": "quantile:0.8"}, ["prediction", "low", "high"]),
        ("count", {}, ["prediction", "low", "high"]),
        ("binary", {"model": ["extra_trees", "linear"]}, ["probability_fire"]),
        ("grade", {}, [pl.col("probability_high"), -pl.col("probability_low")]),
    ],
)
def test_the_whole_model_is_monotone(kind, options, rising):
    rows = table(kind, 1100).with_columns(pl.when(pl.int_range(1100) % 15 > 0).then("a"))
    assert breach(tw.train(rows, "y", increasing="a", decreasing="b", **QUICK | options), rising) < 1e-9


def test_the_same_model_without_constraints_is_not_monotone():
    assert breach(tw.train(table("wavy", 1100), "y", **QUICK), ["prediction"]) > 0.1


@pytest.mark.parametrize(
    ("kind", "options", "error", "words"),
    [
        ("wavy", {"metric": "poisson"}, TabwrightError, "negative in"),
        ("count", {"metric": "mape"}, TabwrightError, "is 0 in"),
        ("wavy", {"metric": "quantile:90"}, UsageError, "between 0 and 1"),
        ("wavy", {"increasing": "kind"}, UsageError, "neither numbers nor ordered"),
        ("wavy", {"increasing": "a", "decreasing": "a"}, UsageError, "both"),
        (
            "wavy",
            {"increasing": "a", "recipe": tw.Recipe([steps.Derive({"c": "a * a"})])},
            UsageError,
            "could break",
        ),
        (
            "wavy",
            {"increasing": "a", "recipe": tw.Recipe([steps.Derive({"a": "-a"})])},
            UsageError,
            "could break",
        ),
        ("wavy", {"increasing": "a", "model": "knn"}, UsageError, "cannot keep"),
        (
            "wavy",
            {"increasing": "a", "recipe": tw.Recipe([steps.Spline(["a"])])},
            TabwrightError,
            "could break",
        ),
    ],
)
def test_what_cannot_hold_is_refused(kind, options, error, words):
    with pytest.raises(error, match=words):
        tw.train(table(kind, 200), "y", **QUICK, **options)
