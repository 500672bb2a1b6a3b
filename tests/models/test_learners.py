import subprocess
import sys

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge

from tabwright import Recipe, TabwrightError, models, steps
from tabwright.core.record import RECORD_CLASSES
from tabwright.io.saved import archive
from tabwright.models import kernel, network
from tabwright.models.samples import FitOptions, Samples
from tabwright.prediction.ensemble import matrix_of

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(330, 4))
SIGNAL = X[:, 0] + X[:, 1] ** 2 / 2 + RANDOM.normal(0, 0.4, len(X))
TARGETS = {0: SIGNAL, 2: (SIGNAL > 0.4).astype(int), 3: np.digitize(SIGNAL, [0, 1])}
FAMILIES = {learner.name: learner for learner in models.by_name().values() if learner.name != "baseline"}
FAMILIES["linear"], FAMILIES["lasso"] = models.Linear(knots=3), models.Linear(penalty="l1")
FAMILIES |= {name: FAMILIES[name].replace(trees=25) for name in ("random_forest", "extra_trees", "adaboost")}
FAMILIES |= {
    "network": models.Network(layers=(16,), epochs=40),
    "kernel": models.Kernel(steps=8, rotates=True),
}
CASES = [(n, c) for n, learner in FAMILIES.items() for c in TARGETS if c or "regression" in learner.tasks]


def examples(classes, x=X):
    return Samples(x, TARGETS[classes], np.ones(len(x)), classes)


def fitted(learner, classes, x=X):
    return learner.fit(examples(classes, x).take(np.arange(230)), FitOptions())[0]


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_it_learns_and_is_saved_as_data(name, classes, tmp_path):
    x = np.where(np.random.default_rng(1).random(X.shape) < 0.03, np.nan, X)
    predictor, new = fitted(FAMILIES[name], classes, x), examples(classes, x).take(np.arange(230, 330))
    predicted = predictor.predict(new.x)
    assert predicted.shape == (100, classes or 1)
    if classes:
        assert (predicted.argmax(axis=1) == new.y).mean() > new.constant().max() + 0.15
    else:
        assert new.loss(predicted) < 0.6 * new.y.var()
    archive.save(predictor, tmp_path / "model")
    np.testing.assert_array_equal(archive.load(tmp_path / "model").predict(new.x), predicted)
    np.testing.assert_allclose(predictor.predict(new.x[7:8]), predicted[7:8], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", FAMILIES)
def test_an_offset_costs_no_accuracy(name):
    x, truth = X.round(2), TARGETS[2][230:]
    plain, shifted = (
        fitted(FAMILIES[name], 2, x + offset).predict(x[230:] + offset) for offset in (0, 1.7e9)
    )
    assert (shifted.argmax(axis=1) == truth).mean() == pytest.approx(
        (plain.argmax(axis=1) == truth).mean(), abs=0.041
    )


RAW = {"standardize": False}
PEERS = [
    (models.Linear(strength=2, **RAW), 0, linear_model.Ridge(alpha=2)),
    (models.Linear(strength=2, **RAW), 2, linear_model.LogisticRegression(C=0.5)),
    (models.Linear(strength=2, **RAW), 3, linear_model.LogisticRegression(C=0.5)),
    (
        models.Linear(strength=9, penalty="l1", **RAW),
        2,
        linear_model.LogisticRegression(C=1 / 9, l1_ratio=1, solver="saga"),
    ),
    (models.Discriminant(shrinkage=0, sharpness=1, **RAW), 3, LinearDiscriminantAnalysis(solver="lsqr")),
    (models.NaiveBayes(), 3, naive_bayes.GaussianNB()),
    (models.Tree(**RAW), 3, tree.DecisionTreeClassifier(max_depth=6, min_samples_leaf=5, random_state=0)),
    (
        models.RandomForest(trees=30, **RAW),
        2,
        ensemble.RandomForestClassifier(30, min_samples_leaf=2, max_features=0.4, random_state=0),
    ),
    (
        models.ExtraTrees(trees=30, **RAW),
        3,
        ensemble.ExtraTreesClassifier(30, min_samples_leaf=2, max_features=0.6, random_state=0),
    ),
    *(
        (
            models.AdaBoost(trees=20, **RAW),
            classes,
            ensemble.AdaBoostClassifier(
                tree.DecisionTreeClassifier(max_depth=3), n_estimators=20, learning_rate=0.5, random_state=0
            ),
        )
        for classes in (2, 3)
    ),
    *(
        (
            models.Neighbours(k=5, distance=distance, **RAW),
            3,
            neighbors.KNeighborsClassifier(5, metric=distance),
        )
        for distance in ("euclidean", "manhattan", "cosine")
    ),
    (
        models.Neighbours(k=5, by_distance=True, **RAW),
        0,
        neighbors.KNeighborsRegressor(5, weights="distance"),
    ),
]


@pytest.mark.parametrize(("learner", "classes", "peer"), PEERS, ids=[f"{p[0].name}-{p[1]}" for p in PEERS])
def test_it_agrees_with_scikit_learn(learner, classes, peer):
    peer.fit(
        X[:230],
        TARGETS[classes][:230],
        **({"sample_weight": np.ones(230)} if learner.name == "random_forest" else {}),
    )
    expected = peer.predict_proba(X[230:]) if classes else peer.predict(X[230:])[:, None]
    np.testing.assert_allclose(fitted(learner, classes).predict(X[230:]), expected, atol=3e-3)


@pytest.mark.parametrize(
    ("learner", "peer"),
    [
        (models.SVM(gamma=0.3, **RAW), svm.SVR(gamma=0.3)),
        (
            models.AdaBoost(trees=9, **RAW),
            ensemble.AdaBoostRegressor(
                tree.DecisionTreeRegressor(max_depth=3), n_estimators=9, learning_rate=0.5, random_state=0
            ),
        ),
    ],
)
def test_it_agrees_with_scikit_learn_on_a_standardised_target(learner, peer):
    mean, std = SIGNAL[:230].mean(), SIGNAL[:230].std()
    expected = peer.fit(X[:230], (SIGNAL[:230] - mean) / std).predict(X[230:]) * std + mean
    np.testing.assert_allclose(fitted(learner, 0).predict(X[230:])[:, 0], expected, atol=1e-6)


def test_hamming_distance_counts_unequal_columns():
    rows = Samples(np.array([[0.0, 0, 9], [1, 1, 1]]), np.array([0, 1]), np.ones(2), 2)
    predictor = models.Neighbours(k=1, distance="hamming").fit(rows, FitOptions())[0]
    assert predictor.predict(np.array([[0.0, 0, 1]]))[0, 0] > 0.9


@pytest.mark.parametrize(("smoothing", "expected"), [(0, 0.2046), (1, 0.2799)])
def test_naive_bayes_on_the_weather_table(smoothing, expected):
    # Quinlan (1986): outlook, temperature, humidity, windy and play, by their first letters.
    days = [
        "shhfn",
        "shhtn",
        "ohhfy",
        "rmhfy",
        "rcnfy",
        "rcntn",
        "ocnty",
        "smhfn",
        "scnfy",
        "rmnfy",
        "smnty",
        "omhty",
        "ohnfy",
        "rmhtn",
    ]
    table = pl.DataFrame([list(day) for day in days], schema=list("othwp"), orient="row")
    recipe, prepared = Recipe([steps.OneHot()]).fit_transform(table, "p")
    groups = [column.one_hot_of for column in recipe.outputs.features]
    rows = Samples(
        matrix_of(prepared, recipe.outputs), (table["p"] == "y").to_numpy() * 1, np.ones(14), 2, groups
    )
    new = matrix_of(
        recipe.transform(pl.DataFrame([list("scht")], schema=list("othw"), orient="row")), recipe.outputs
    )
    predictor = models.NaiveBayes(smoothing=smoothing).fit(rows, FitOptions())[0]
    assert predictor.predict(new)[0, 1] == pytest.approx(expected, abs=1e-4)


def test_kernel_solutions_agree_with_kernel_ridge():
    points, y, noise = X[:60].astype(np.float32), SIGNAL[:60, None], np.full(60, 0.2)
    gram = Matern(length_scale=3**0.5, nu=1.5)(points)
    others = [np.arange(60) != i for i in range(60)]
    left_out = [
        KernelRidge(0.2, kernel="precomputed").fit(gram[o][:, o], y[o]).predict(gram[~o][:, o])[0]
        for o in others
    ]
    for _, ours in (
        kernel.solve_exactly(points, y, noise, "smooth", True),
        kernel.solve_on(points, points, y, noise, "smooth", True, FitOptions()),
    ):
        np.testing.assert_allclose(ours, left_out, atol=0.03)


def test_the_kernel_learns_which_columns_matter():
    weights = fitted(models.Kernel(steps=30), 0).inner.projection
    assert weights[:2].min() > 3 * weights[2:].max()


def test_the_networks_gradient_matches_finite_differences():
    rows = examples(3).take(np.arange(20))
    training = network.Training(models.Network(layers=(5, 4), dropout=0), rows, np.random.default_rng(0))
    values = training.adam.values
    values += np.random.default_rng(1).normal(0, 0.3, len(values)).astype(np.float32)
    training.backpropagate(np.arange(20))
    nudges = np.eye(len(values)) * 1e-5
    losses = [
        [20 * rows.loss(training.predictor(values + s * n).predict(rows.x)) for n in nudges] for s in (1, -1)
    ]
    np.testing.assert_allclose(training.gradient, np.subtract(*losses) / 2e-5, atol=1e-3)


def test_a_class_that_training_lacks_keeps_a_small_chance():
    rows = Samples(X, TARGETS[2] * 2, np.ones(len(X)), 3)
    predicted = models.Linear().fit(rows, FitOptions())[0].predict(X)
    assert predicted[:, 1].min() > 0
    assert predicted[:, 1].max() < 0.01
    np.testing.assert_allclose(predicted.sum(axis=1), 1)


def test_class_weights_leave_the_mean_probability_true():
    rows = Samples(X, (SIGNAL + RANDOM.normal(size=len(X)) > 2) * 1, np.ones(len(X)), 2)
    predicted = models.Linear(class_weight="balanced", strength=1).fit(rows, FitOptions())[0].predict(X)
    assert predicted[:, 1].mean() == pytest.approx(rows.y.mean(), abs=0.02)


def test_a_log_scale_is_undone_without_bias():
    rows = Samples(X, 100 * np.exp(X[:, 0] / 2 + RANDOM.normal(0, 0.6, len(X))), np.ones(len(X)))
    predicted = models.Linear(target_scale="log").fit(rows, FitOptions())[0].predict(X)
    assert predicted.mean() == pytest.approx(rows.y.mean(), rel=0.01)
    with pytest.raises(TabwrightError, match="negative"):
        fitted(models.Linear(target_scale="log"), 0)


def test_a_log_scale_is_undone_to_the_weighted_mean():
    y, weight = np.resize([10.0, 100.0], len(X)), np.resize([0.1, 1.9], len(X))
    predictor = models.Linear(strength=1e6, target_scale="log").fit(Samples(X, y, weight), FitOptions())[0]
    assert predictor.predict(X).mean() == pytest.approx(95.5, rel=0.01)


@pytest.mark.parametrize("classes", TARGETS)
@pytest.mark.parametrize("options", [{}, {"linear_leaves": True}, {"whole_categories": True}], ids=str)
def test_the_shortened_model_text_predicts_as_lightgbm_did(classes, options, monkeypatch):
    boosters, update = [], lightgbm.Booster.update
    monkeypatch.setattr(lightgbm.Booster, "update", lambda self, **_: boosters.append(self) or update(self))
    level = np.digitize(X[:, 0], [-1, 0, 1])
    others = np.where(X[:, 1:] > 1.5, np.nan, X[:, 1:])
    rows = Samples(
        np.hstack([np.eye(4)[level], others]),
        TARGETS[classes],
        np.ones(len(X)),
        classes,
        ["c"] * 4 + [None] * 3,
    )
    trees = models.Boosting(rounds=10, **options).learn(rows, FitOptions())[0]
    expected = boosters[0].predict(np.column_stack([level + 1, others]) if trees.categories else rows.x)
    np.testing.assert_allclose(
        trees.predict(rows.x)[:, -1], expected.reshape(len(X), -1)[:, -1], rtol=0, atol=1e-14
    )


def test_lightgbm_knows_every_setting_by_its_main_name():
    for rows in map(examples, TARGETS):
        settings = models.Boosting()._settings(rows, FitOptions())
        text = lightgbm.train(settings, lightgbm.Dataset(rows.x, rows.y), 1).model_to_string()
        assert [name for name in settings if f"[{name}: " not in text] == []


def test_a_loaded_boosting_model_prints_nothing(tmp_path):
    archive.save(fitted(models.Boosting(rounds=3), 2), tmp_path / "model")
    code = "import sys, numpy, tabwright.models, tabwright.io.saved.archive as a;"
    code += "a.read(sys.argv[1], tabwright.models.define)[0].predict(numpy.ones((2, 4)))"
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "model"], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_boosting_does_not_take_a_gap_that_training_lacked_for_zero():
    x = np.column_stack([X[:, 0] + 50, np.where(X[:, 1] > 1, np.nan, X[:, 1])])
    rows = Samples(x, x[:, 0] + 10 * np.isnan(x[:, 1]), np.ones(len(x)))
    predictor = models.Boosting(rounds=150).fit(rows, FitOptions())[0]
    assert predictor.predict(np.array([[np.nan, 0], [np.nan, np.nan]]))[:, 0] == pytest.approx(
        [50, 60], abs=1
    )


def test_options_that_the_solvers_cannot_take_are_refused():
    with pytest.raises(TabwrightError, match="linear_leaves"):
        models.Boosting(linear_leaves=True, loss="absolute")
    with pytest.raises(TabwrightError, match="centres"):
        models.Kernel(centres=1)


def test_every_saved_predictor_can_be_found_by_its_name():
    models.by_name()
    always_loaded = {"learner", "inputs", "estimator", "self_training"}  # Or never saved.
    for name, record in RECORD_CLASSES.items():
        package, _, module = record.__module__.rpartition(".")
        if package == "tabwright.models" and module not in always_loaded and name != "SplineLearner":
            assert models.define(name) is record
    assert models.define("os") is None


def test_a_learners_module_is_imported_on_first_use():
    code = "import sys, tabwright as tw; tw.models.Linear;"
    code += "print(*(f'tabwright.models.{name}' in sys.modules for name in ('linear', 'boosting')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
