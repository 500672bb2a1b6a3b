import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from tabwright.algorithms.trees import Trees
from tabwright.io.saved.archive import load, save

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(5000, 4)) * [1, 1e-6, 1, 1e3] + [0, 1, 0, 1.7e9]
Y = X[:, 0] + X[:, 2] ** 2 + 1.7e9
GAPPY = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize("training", [X, GAPPY])
def test_forests_agree_with_scikit_learn_with_gaps_seen_or_not(training, tmp_path):
    forest = RandomForestClassifier(12, random_state=0).fit(training[:400], Y[:400].astype(int) % 3)
    save(Trees.of(forest.estimators_), tmp_path / "trees")
    np.testing.assert_allclose(load(tmp_path / "trees").mean(GAPPY), forest.predict_proba(GAPPY), atol=1e-12)
    forest = ExtraTreesRegressor(12, random_state=0).fit(training[:400], Y[:400])
    np.testing.assert_allclose(
        Trees.of(forest.estimators_).mean(GAPPY)[:, 0], forest.predict(GAPPY), rtol=1e-15
    )


def test_values_on_a_threshold_go_the_same_way():
    tree = DecisionTreeRegressor(random_state=0).fit(X[:300, :1], X[:300, 2])
    edges = tree.tree_.threshold[:, None]
    np.testing.assert_array_equal(Trees.of([tree]).mean(edges)[:, 0], tree.predict(edges))


def test_given_values_a_lone_leaf_and_any_batch():
    trees = [DecisionTreeRegressor(max_depth=3).fit(X[:99], y[:99]) for y in (X[:, 0], np.ones(99))]
    flat = Trees.of(trees, [np.arange(tree.tree_.node_count) / 7 for tree in trees])
    np.testing.assert_allclose(flat.mean(X)[:, 0], sum(tree.apply(X) for tree in trees) / 14)
    assert flat.mean(X[5:6]) == flat.mean(X)[5]
    assert flat.mean(X[:0]).shape == (0, 1)
