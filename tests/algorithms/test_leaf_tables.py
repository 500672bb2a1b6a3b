import re

import lightgbm
import numpy as np
import pytest

from tabwright.algorithms.leaf_tables import LeafTables


def rows(count, seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.integers(40, size=count), random.normal(size=(count, 4))])
    x[:, 3:] = x[:, 3:].round()
    x[random.random(count) < 0.2, 1] = np.nan
    return x, x[:, 0] % 3 + np.nan_to_num(x[:, 1], nan=2) * x[:, 2] + x[:, 3] - x[:, 4] ** 2


@pytest.mark.parametrize(("leaves", "linear"), [(2, False), (8, True), (9, False), (33, True), (64, False)])
@pytest.mark.parametrize("classes", [1, 3])
def test_the_sums_are_lightgbms(leaves, linear, classes):
    x, y = rows(1000, leaves)
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "min_data_per_group": 5, "verbosity": -1}
    if classes > 1:  # One class never occurs, so its trees have a single leaf.
        y, settings = y > 0, settings | {"objective": "multiclass", "num_class": classes}
    training = lightgbm.Dataset(x, y, categorical_feature=[0])
    booster = lightgbm.train(
        settings | {"num_threads": 1, "linear_tree": linear and classes == 1}, training, 12
    )
    tables, (new, _), random = (
        LeafTables.of(booster.model_to_string()),
        rows(600, 0),
        np.random.default_rng(0),
    )
    thresholds = map(float, " ".join(re.findall("\nthreshold=(.*)", booster.model_to_string())).split()[:20])
    odd = random.random(new.shape) < 0.3
    new[odd] = random.choice([np.nan, np.nan, -1, -0.5, 0, 1.5, 64, 1e6, *thresholds], odd.sum())
    expected = booster.predict(new, raw_score=True, num_threads=1).reshape(len(new), -1)
    assert np.allclose(tables.sums(new, classes), expected, rtol=1e-12, atol=1e-12)
    assert np.array_equal(tables.sums(new[:5], classes), tables.sums(new, classes)[:5])


@pytest.mark.parametrize("settings", [{"num_leaves": 65}, {"zero_as_missing": True}])
def test_other_trees_are_left_to_lightgbm(settings):
    settings = {"min_data_in_leaf": 2, "verbosity": -1, "num_threads": 1, **settings}
    booster = lightgbm.train(settings, lightgbm.Dataset(*rows(500, 0)), 3)
    assert LeafTables.of(booster.model_to_string()) is None
