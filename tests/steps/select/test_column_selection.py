from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from feature_engine.selection import MRMR, DropConstantFeatures
from scipy import stats
from sklearn import feature_selection as peers
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from skrebate import ReliefF
from statsmodels.multivariate.manova import MANOVA

from tabwright import Recipe, TabwrightError, steps
from tabwright.algorithms.subset_search import LinearScorer
from tabwright.demo import demo

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 7)) + RANDOM.normal(size=(300, 1)) / 2
AMOUNT = X[:, :4] @ [3, -2, 1, 0.5] + RANDOM.normal(size=300)
THREE = stats.rankdata(AMOUNT, "ordinal").astype(int) * 3 // 301
TWO = (AMOUNT > 1).astype(int)
STANDARD = stats.zscore(X)
FOLDS = np.random.default_rng(0).permutation(300) * 5 // 300
WEATHER = {
    "outlook": list("ssorrrossrsoor"),
    "humidity": list("hhhhnnnhnnnhnh"),
    "windy": [c == "t" for c in "ftfffttfffttft"],
    "y": list("nnyyynynyyyyyn"),
}


def learned(step, x, y=None, **options):
    frame = pl.DataFrame(x) if y is None else pl.DataFrame(x).with_columns(y=pl.Series(y))
    return Recipe([step]).fit(frame, "y" if "y" in frame else None, **options).learned()[0][1]


def kept(step, x, y=None):
    return learned(step, x, y)["kept"].arg_true().to_list()


def test_variances_and_constant_columns():
    rows = {"a": [1, 2, 3], "b": [1000, 1500, 1000], "c": [0.1] * 3, "d": [1.7e9, 1.7e9, 1.7e9 + 1]}
    table = learned(steps.DropConstant(), rows)
    np.testing.assert_allclose(table["variance"][:3], [0.667, 55555.56, 0], atol=5e-3)
    assert table["kept"].to_list() == [True, True, False, True]
    expected = peers.VarianceThreshold(1.25).fit(X).get_support(indices=True).tolist()
    assert 0 < len(expected) < 7 and kept(steps.DropConstant(threshold=1.25), X) == expected


def test_nearly_constant_columns_agree_with_feature_engine():
    frame = pl.DataFrame(
        {"a": [5] * 9 + [1], "b": [5] * 8 + [1, 9], "c": [*"xxxxxxxxxy"], "d": [*"xxxxxxxxyz"]}
    )
    expected = DropConstantFeatures(tol=0.9).fit_transform(frame.to_pandas()).columns.tolist()
    assert list(demo(steps.DropConstant(max_share=0.9), **frame.to_dict())) == expected == ["b", "d"]


def test_the_same_correlated_columns_go_whatever_their_order_or_names():
    a, c = X[:, 0], 0.8 * X[:, 0] + 0.5 * X[:, 1]
    values = [a, a + c, -c, X[:, 2], 2 * X[:, 2] + 1.7e9]
    for order in list(permutations(range(5)))[::11]:
        positions = kept(steps.DropCorrelated(), np.column_stack([values[i] for i in order]))
        assert {order[position] for position in positions} == {0, 2, 4}


@pytest.mark.parametrize(("method", "gaps"), [("pearson", 0), ("pearson", 0.15), ("spearman", 0)])
def test_correlations_agree_with_pandas_on_shared_rows(method, gaps):
    frame = pl.DataFrame(np.where(RANDOM.random(X.shape) < gaps * (np.arange(7) % 3), np.nan, np.exp(X / 2)))
    expected = frame.to_pandas().corr(method)
    dropped = learned(steps.DropCorrelated(threshold=0.1, method=method), frame + 1e6).drop_nulls()
    assert dropped.height > 3
    for name, _, like, correlation in dropped.rows():
        assert correlation == pytest.approx(expected.loc[name, like])


def test_a_few_shared_rows_do_not_make_columns_redundant():
    rows = {"a": [1, 2, 3, 9, 4, 7, 1, *[None] * 4], "b": [1, 2, 3, *[None] * 4, 8, 2, 5, 5]}
    assert kept(steps.DropCorrelated(), rows) == [0, 1]


@pytest.mark.parametrize(("y", "peer"), [(AMOUNT, peers.f_regression), (THREE, peers.f_classif)])
def test_f_scores_agree_with_scikit_learn_despite_an_offset(y, peer):
    scores, p_values = peer(X, y)
    table = learned(steps.SelectByScore(method="f_test"), X + 1.7e9, y)
    np.testing.assert_allclose(table["score"], scores, rtol=1e-4)
    np.testing.assert_allclose(table["p_value"], p_values, rtol=1e-4)
    for limit, selector in (
        ({"k": 3}, peers.SelectKBest(peer, k=3)),
        ({"share": 4 / 7}, peers.SelectPercentile(peer, percentile=57)),
        ({"p_value": 0.001}, peers.SelectFpr(peer, alpha=0.001)),
        ({"threshold": np.sort(scores)[-2] - 0.01}, peers.SelectKBest(peer, k=2)),
    ):
        expected = selector.fit(X, y).get_support(indices=True).tolist()
        assert kept(steps.SelectByScore(method="f_test", **limit), X, y) == expected


@pytest.mark.parametrize("y", [AMOUNT, TWO])
def test_pearson_agrees_with_scipy_on_the_rows_with_both_values(y):
    x, gappy = X[:, :1].copy(), [None] * 20 + y[20:].tolist()
    x[-30:] = np.nan
    expected = stats.pearsonr(x[20:-30, 0], y[20:-30])
    table = learned(steps.SelectByScore(method="pearson"), x, gappy)
    assert table.select("score", "p_value").row(0) == pytest.approx(
        (abs(expected[0]), expected[1]), abs=0, rel=1e-8
    )


@pytest.mark.parametrize(
    ("y", "peer"), [(AMOUNT, peers.mutual_info_regression), (THREE, peers.mutual_info_classif)]
)
def test_mutual_information_agrees_with_scikit_learn(y, peer):
    x = np.column_stack([X, X[:, 0].round().clip(-2, 2)])
    expected = peer(x, y, discrete_features=[7], n_neighbors=4, random_state=0)
    np.testing.assert_allclose(learned(steps.SelectByScore(neighbours=4), x, y)["score"], expected, atol=1e-6)


def test_quinlans_weather_table():
    gains = learned(steps.SelectByScore(method="information_gain"), WEATHER)["score"]
    np.testing.assert_allclose(gains, [0.2467, 0.1518, 0.0481], atol=1e-4)
    for name, score, p_value in learned(steps.SelectByScore(method="chi2"), WEATHER)[
        "column", "score", "p_value"
    ].rows():
        expected = stats.chi2_contingency(
            stats.contingency.crosstab(WEATHER[name], WEATHER["y"]).count, False
        )
        assert (score, p_value) == pytest.approx(expected[:2])


@pytest.mark.parametrize("y", [TWO, THREE, AMOUNT])
def test_relief_agrees_with_skrebate(y):
    expected = ReliefF(n_neighbors=10).fit(X.copy(), y).feature_importances_
    np.testing.assert_allclose(
        learned(steps.SelectByScore(method="relief"), X, y)["score"], expected, atol=1e-9
    )


def test_mrmr_agrees_with_feature_engine():
    frame = pl.DataFrame(np.column_stack([X, X[:, 0] + X[:, 6] / 9]))
    for k in (2, 4):
        peer = MRMR(method="FCQ", max_features=k, regression=True).fit(frame.to_pandas(), AMOUNT)
        ours = kept(steps.SelectByScore(method="mrmr", k=k), frame, AMOUNT)
        assert [frame.columns[i] for i in ours] == peer.get_feature_names_out()


@pytest.mark.parametrize("as_flags", [True, False])
def test_relief_and_backward_search_keep_an_xor_that_pearson_misses(as_flags):
    x = np.random.default_rng(1).normal(size=(400, 10))
    y = (x[:, 3] > 0) ^ (x[:, 8] > 0)
    x = (x > 0).astype(int) if as_flags else x
    assert not {3, 8} & set(kept(steps.SelectByScore(method="pearson", p_value=0.01), x, y))
    assert kept(steps.SelectByScore(method="relief", k=2), x, y) == [3, 8]
    assert kept(steps.SelectBySearch(method="backward", k=2), x, y) == [3, 8]
    assert kept(steps.SelectBySearch(method="backward"), x, y) == [3, 8]


def refitted_loss(subset, outcomes=AMOUNT[:, None]):
    predicted = cross_val_predict(LinearRegression(), X[:, subset], outcomes, cv=PredefinedSplit(FOLDS))
    return np.square(predicted - outcomes).mean() / outcomes.var(axis=0).mean()


def test_gram_matrices_give_the_losses_of_refitting():
    flags = np.eye(3)[THREE]
    judge = LinearScorer(STANDARD, flags, FOLDS)
    assert judge.with_each([1, 4], [0, 6]) == pytest.approx([refitted_loss([1, 4, j], flags) for j in (0, 6)])
    assert judge.without_each([0, 5]) == pytest.approx([refitted_loss([j], flags) for j in (5, 0)])


@pytest.mark.parametrize("method", ["forward", "backward", "recursive"])
def test_searches_agree_with_scikit_learn_despite_an_offset(method):
    options = {"direction": method, "cv": PredefinedSplit(FOLDS), "scoring": "neg_mean_squared_error"}
    peer = peers.RFE if method == "recursive" else peers.SequentialFeatureSelector
    peer = peer(LinearRegression(), n_features_to_select=5, **({} if method == "recursive" else options))
    expected = peer.fit(STANDARD, AMOUNT).get_support(indices=True).tolist()
    assert kept(steps.SelectBySearch(method=method, k=5), X + 1.7e9, AMOUNT + 1.7e9) == expected
    assert kept(steps.SelectBySearch(method=method), X, AMOUNT) == [0, 1, 2, 3]


def test_stepwise_search_drops_a_stand_in_that_forward_search_keeps():
    x = np.column_stack([X[:, :3], X[:, :3].sum(axis=1) + RANDOM.normal(size=300) / 2, X[:, 3]])
    y = X[:, :4] @ [1, 1, 1, 0.1]
    assert 3 in kept(steps.SelectBySearch(method="forward"), x, y)
    assert kept(steps.SelectBySearch(method="stepwise"), x, y) == [0, 1, 2, 4]


def test_elimination_by_p_value_agrees_with_statsmodels():
    subset = list(range(7))
    while (p_values := sm.OLS(AMOUNT, sm.add_constant(X[:, subset])).fit().pvalues[1:]).max() > 0.05:
        subset.pop(p_values.argmax())
    table = learned(steps.SelectBySearch(method="p_value"), X, AMOUNT)
    assert table["kept"].arg_true().to_list() == subset
    np.testing.assert_allclose(table.filter("kept")["p_value"], p_values, rtol=1e-4)
    tests = MANOVA(np.eye(3)[THREE][:, 1:], sm.add_constant(X)).mv_test().results
    expected = [tests[f"x{i}"]["stat"].loc["Wilks' lambda", "Pr > F"] for i in range(1, 8)]
    ours = learned(steps.SelectBySearch(method="p_value", k=7), X, THREE)["p_value"]
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_exhaustive_search_finds_the_best_subset_and_counts_them():
    best = min(map(list, combinations(range(7), 2)), key=refitted_loss)
    assert kept(steps.SelectBySearch(method="exhaustive", k=2), X, AMOUNT) == best
    for width, subsets in ((3, "7"), (4, "15"), (10, "1,023")):
        frame = pl.DataFrame(RANDOM.normal(size=(40, width))).with_columns(y=AMOUNT[:40])
        fitted = Recipe([steps.SelectBySearch(method="exhaustive", model="linear")]).fit(frame, "y")
        assert f"compared {subsets} subsets" in fitted.findings[0].message
    with pytest.raises(TabwrightError, match=r"8,191 subsets.*stepwise"):
        kept(steps.SelectBySearch(method="exhaustive"), RANDOM.normal(size=(300, 13)), AMOUNT)


def test_search_folds_keep_groups_whole():
    groups = np.arange(300) // 6
    rows = {"tag": X[groups, 6], "real": X[:, 0], "group": groups, "y": X[:, 0] + 1.5 * X[groups + 99, 5]}
    step = steps.SelectBySearch(["tag", "real"], k=1, model="neighbours")
    assert kept(step, rows) == [0]
    assert learned(step, rows, group="group")["kept"].to_list() == [False, True]


def test_lasso_agrees_with_scikit_learn():
    expected = abs(Lasso(0.3).fit(STANDARD, AMOUNT).coef_)
    np.testing.assert_allclose(
        learned(steps.SelectByModel(penalty=0.3), X, AMOUNT)["score"], expected, atol=1e-3
    )
    peer = LogisticRegression(C=1 / (0.03 * 300), l1_ratio=1, solver="saga", random_state=0).fit(
        STANDARD, TWO
    )
    ours = learned(steps.SelectByModel(penalty=0.03), X, TWO)["score"]
    np.testing.assert_allclose(ours, abs(peer.coef_[0]), atol=0.02)


def test_forest_importances_agree_with_scikit_learn():
    forest = RandomForestClassifier(max_samples=300, random_state=0).fit(STANDARD, TWO)
    ours = learned(steps.SelectByModel(method="trees"), X + 1.7e9, TWO)
    np.testing.assert_allclose(ours["score"], forest.feature_importances_, atol=1e-3)
    assert ours["kept"].to_list() == peers.SelectFromModel(forest, prefit=True).get_support().tolist()
    held = np.random.default_rng(0).permutation(300) >= 225
    forest.set_params(max_samples=225).fit(X[~held], TWO[~held])
    rises = permutation_importance(forest, X[held], TWO[held], scoring="neg_brier_score", random_state=0)
    ours = learned(steps.SelectByModel(method="permutation"), X, TWO)
    np.testing.assert_allclose(ours["score"], rises.importances_mean / TWO.var(), atol=0.1)
    assert ours["kept"][:2].all() and not ours["kept"][4:].any()


@pytest.mark.parametrize("y", [AMOUNT, THREE])
def test_a_tuned_lasso_keeps_the_signal_and_not_all_the_noise(y):
    assert {0, 1, 2} <= set(kept(steps.SelectByModel(), X, y)) < set(range(7))


@pytest.mark.parametrize("method", ["trees", "permutation"])
def test_one_far_outlier_does_not_hide_a_column_from_trees(method):
    noise, x = np.random.default_rng(0).normal(size=(2, 500))
    rows = pl.DataFrame({"noise": noise, "x": [1e12, *x[1:]], "y": x > 0})
    fitted = Recipe([steps.SelectByModel(method=method, k=1)]).fit(rows, "y")
    assert fitted.stages[-1].state.evidence["score"][1] > 0.5


def test_a_column_whose_squares_overflow_scores_nothing():
    rows = {"huge": [1e200, -1e200, 3e200, 0.0], "x": [1, 2, 3, 5], "y": [1.5, 2.5, 3.5, 4.5]}
    with np.errstate(all="ignore"):
        fitted = Recipe([steps.SelectByScore(method="f_test", k=2)]).fit(pl.DataFrame(rows), "y")
    assert fitted.stages[-1].state.evidence["score"][0] == 0
