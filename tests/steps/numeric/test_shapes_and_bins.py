from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from feature_engine.discretisation import DecisionTreeDiscretiser
from scipy import stats
from sklearn import preprocessing
from sklearn.datasets import load_iris

from tabwright import Recipe, TabwrightError, steps
from tabwright.core.errors import UsageError
from tabwright.demo import demo

RANDOM = np.random.default_rng(0)
SKEWED = RANDOM.lognormal(size=(6000, 1))
SIGNS = np.hstack([SKEWED, SKEWED - 1, -SKEWED, 30 - SKEWED**0.5, RANDOM.poisson(2, SKEWED.shape)])
NEW = np.linspace(-4, 40, 45)[:, None].repeat(SIGNS.shape[1], axis=1)


def fitted(step, rows, **options):
    return Recipe([step]).fit(pl.DataFrame(rows), **options)


def prepared(step, rows, new=None):
    return fitted(step, rows).transform(pl.DataFrame(rows if new is None else new)).to_numpy()


@pytest.mark.parametrize("method", ["l1", "l2"])
@pytest.mark.parametrize("width", [3, 40])
def test_normalize_agrees_with_scikit_learn_and_skips_gaps(method, width):
    rows = RANDOM.normal(size=(20, width))
    rows[0], rows[1, 0] = 0, np.nan
    expected = preprocessing.normalize(np.nan_to_num(rows), method)
    expected[1, 0] = np.nan
    np.testing.assert_allclose(prepared(steps.Normalize(method=method), rows), expected)


@pytest.mark.parametrize("rows", [200, 6000])
def test_yeo_johnson_agrees_with_scikit_learn_also_on_unseen_signs(rows):
    peer, ours = preprocessing.PowerTransformer().fit(SIGNS[:rows]), fitted(steps.Transform(), SIGNS[:rows])
    np.testing.assert_allclose(ours.learned()[0][1]["lambda"], peer.lambdas_, rtol=1e-5)
    np.testing.assert_allclose(
        ours.transform(pl.DataFrame(SIGNS)), peer.transform(SIGNS), rtol=1e-5, atol=1e-5
    )
    np.testing.assert_allclose(ours.transform(pl.DataFrame(NEW)), peer.transform(NEW), rtol=1e-4, atol=1e-4)


def test_box_cox_agrees_with_scipy_and_is_the_logarithm_at_zero():
    for values in (SKEWED + 1, np.exp(np.linspace(-3, 3, 50))[:, None]):
        expected = stats.zscore(stats.boxcox(values[:, 0])[0])
        np.testing.assert_allclose(
            prepared(steps.Transform(method="box_cox"), values)[:, 0], expected, atol=1e-5
        )


@pytest.mark.parametrize("method", ["yeo_johnson", "box_cox"])
@pytest.mark.parametrize(
    "values",
    [
        list(range(2015, 2023)),
        [2015, 2016, 2017, *[2021] * 9, *[2022] * 50],
        [*[2015] * 50, 2016, 2017, 2022],
        [1.7e9 + i**2 for i in range(9)],
        [1.7e9 + i**3 * 1e3 for i in range(9)],
        [*[1] * 990, *range(100, 1100, 100)],
        [1e-12, 2e-12, 9e-12],
        [1.0, 1e50, 1e100],
    ],
)
def test_powers_stay_finite_distinct_and_in_order(method, values):
    step, rows = steps.Transform(method=method), {"x": values}
    result = prepared(step, rows)[:, 0]
    assert (stats.rankdata(result) == stats.rankdata(values)).all()
    np.testing.assert_allclose([result.mean(), result.std()], [0, 1], atol=1e-5)
    far = [1e-30, 1.0, 1e4, 1e200] if method == "box_cox" else [-1e200, -5.0, 0.0, 1e4, 1e200]
    beyond = prepared(step, rows, {"x": far})[:, 0]
    assert np.isfinite(beyond).all() and (np.diff(beyond) >= -1e-9).all()


@pytest.mark.parametrize(("method", "bad"), [("log", 0), ("log1p", -1), ("sqrt", -0.5), ("box_cox", 0)])
def test_values_outside_the_domain_are_refused_in_training_and_missing_later(method, bad):
    step = steps.Transform(method=method)
    with pytest.raises(TabwrightError, match=r"'x' holds .*yeo_johnson"):
        demo(step, x=[bad, 2, 3])
    assert demo(step, x=[1, 2, 5], new={"x": [bad]}) == {"x": [None]}
    if method != "box_cox":
        np.testing.assert_allclose(prepared(step, SKEWED), getattr(np, method)(SKEWED))


def test_the_target_and_the_log_of_an_interval_are_refused():
    with pytest.raises(TabwrightError, match="'y' is the target"):
        demo(steps.Transform(["y"], method="log"), target="y", y=[1.5, 2.5])
    with pytest.raises(TabwrightError, match="declared interval"):
        demo([steps.SetType(["x"], type="interval"), steps.Transform(["x"], method="log")], x=[1, 2])


def test_quantiles_agree_with_scikit_learn():
    peer = preprocessing.QuantileTransformer(n_quantiles=129, subsample=None).fit(SIGNS)
    step, both = steps.Transform(method="quantile", quantiles=129), np.vstack([SIGNS, NEW])
    np.testing.assert_allclose(prepared(step, SIGNS, both), peer.transform(both), atol=1e-9)
    normal = preprocessing.quantile_transform(SKEWED, output_distribution="normal", subsample=None)
    ours = prepared(steps.Transform(method="quantile", distribution="normal"), SKEWED)
    np.testing.assert_allclose(ours[abs(normal) < 2.5], normal[abs(normal) < 2.5], atol=2e-3)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("frequency", "quantile"), ("width", "uniform"), ("kmeans",) * 2]
)
def test_bins_agree_with_scikit_learn(ours, theirs):
    rows = np.hstack([SKEWED[:500] ** 0.3, RANDOM.random((500, 1))])
    peer = preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy=theirs, quantile_method="linear")
    numbers, step = peer.fit_transform(rows), steps.Bin(method=ours, bins=4)
    np.testing.assert_array_equal(prepared(step, rows), numbers)
    np.testing.assert_array_equal(prepared(step, rows + 1.7e9), numbers)
    np.testing.assert_allclose(prepared(step.replace(output="centre"), rows), peer.inverse_transform(numbers))


def test_bins_of_a_size_are_left_closed_and_label_what_lies_beyond():
    step, rows = steps.Bin(method="width", size=1000), {"x": [1000, 1500, 2000]}
    assert demo(step, **rows) == {"x": [0, 0, 1]}
    assert demo(step.replace(output="mean"), **rows) == {"x": [1250, 1250, 2000]}
    assert demo(step.replace(output="label"), new={"x": [5, 2999, 3000, None]}, **rows) == {
        "x": ["(-inf, 1000)", "[2000, 3000)", "[3000, inf)", "missing"]
    }
    assert demo(step.replace(size=0.1, output="label"), x=[0.0, 0.3])["x"][1] == "[0.3, 0.4)"
    with pytest.raises(TabwrightError, match=r"'x'.*larger size"):
        demo(step, x=[0, 1e12])


def test_given_edges_agree_with_numpy():
    step = steps.Bin(method="edges", edges=[-np.inf, 1, 2, 4])
    np.testing.assert_array_equal(prepared(step, SIGNS), np.digitize(SIGNS, [1, 2, 4]))


def test_bins_of_gaps_zeros_and_ties():
    assert len(set(demo(steps.Bin(), x=[1, 2, None])["x"]) - {None}) == 3
    assert demo(steps.Bin(), x=[-0.0, 0.0]) == {"x": [0, 0]}
    assert demo(steps.Bin(method="edges", edges=[0]), x=[-0.0, 0.0]) == {"x": [1, 1]}
    assert demo(steps.Bin(bins=4), x=[0] * 8 + [5, 9]) == {"x": [0] * 8 + [1, 1]}
    assert demo(steps.Bin(bins=4), x=[1, 5] + [9] * 18) == {"x": [0, 0] + [1] * 18}
    assert demo(steps.Bin(bins=4), x=[1] + [5] * 18 + [9]) == {"x": [0] + [1] * 18 + [2]}
    assert "2 bins" in fitted(steps.Bin(), {"x": [0] * 98 + [5, 9]}).findings[0].message


def test_chimerge_agrees_with_merging_by_scipys_test():
    x, y = load_iris(return_X_y=True)
    (values, _), counts = stats.contingency.crosstab(x[:, 0], y)
    edges, counts = list((values[1:] + values[:-1]) / 2), list(counts)
    while True:
        pairs = [np.array(pair)[:, sum(pair) > 0] for pair in pairwise(counts)]
        scores = [stats.chi2_contingency(pair, correction=False).statistic for pair in pairs]
        if min(scores) >= stats.chi2.isf(0.05, 2):
            break
        first = int(np.argmin(scores))
        counts[first : first + 2] = [counts[first] + counts[first + 1]]
        del edges[first]
    ours = fitted(steps.Bin(method="chimerge", bins=50, p_value=0.05), {"x": x[:, 0], "y": y}, target="y")
    assert ours.stages[0].state["x"].edges == pytest.approx(edges)


@pytest.mark.parametrize("method", ["chimerge", "tree"])
def test_supervised_bins_find_where_the_class_changes_despite_an_offset(method):
    x = np.arange(3000)
    rows = {"x": x + 1.7e9, "y": (x >= 900) & (x < 2100)}
    assert fitted(steps.Bin(method=method, bins=3), rows, target="y").stages[0].state["x"].edges == (
        1.7e9 + 899.5,
        1.7e9 + 2099.5,
    )


def test_tree_bins_agree_with_feature_engine():
    x = SKEWED[:300, 0]
    frame = pl.DataFrame({"x": x, "y": np.sin(x) + RANDOM.normal(size=300) / 9})
    grid = {"max_leaf_nodes": [4], "min_samples_leaf": [15]}
    peer = DecisionTreeDiscretiser(bin_output="bin_number", param_grid=grid, precision=9)
    expected = peer.fit_transform(frame.select("x").to_pandas(), frame["y"].to_pandas())["x"]
    ours = Recipe([steps.Bin(method="tree", bins=4)]).fit_transform(frame, "y")[1]
    np.testing.assert_array_equal(ours["x"], expected)


@pytest.mark.parametrize(
    "options",
    [{"size": 2}, {"method": "edges"}, {"method": "edges", "edges": [2, 1]}, {"bins": 1}, {"p_value": 0.1}],
)
def test_wrong_bin_options_are_refused(options):
    with pytest.raises(UsageError, match="Bin"):
        steps.Bin(**options)


def test_a_far_outlier_leaves_the_other_bins_their_means():
    step = steps.Bin(method="edges", edges=[0, 5], output="mean")
    assert prepared(step, {"x": [-1e20, 1, 2, 6, 8]}).ravel().tolist() == [-1e20, 1.5, 1.5, 7, 7]
