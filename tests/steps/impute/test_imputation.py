import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from feature_engine.imputation import DropMissingData
from scipy.stats import chi2_contingency, ks_2samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabwright as tw
from tabwright import Recipe, TabwrightError, steps
from tabwright.demo import demo
from tabwright.io.saved.archive import load


def with_gaps(rows, width, share=0.15, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, width)) + random.normal(size=(rows, 1))
    return np.where(random.random(values.shape) < share, np.nan, values)


def mixed(rows=300):
    numbers = with_gaps(rows, 4)
    return pl.DataFrame(
        {
            "*": pl.Series(numbers[:, 0], nan_to_null=True),
            "^n$": pl.Series(numbers[:, 1].round(), nan_to_null=True),
            "size [cm]": [None if v != v else "abc"[int(v > -1) + int(v > 1)] for v in numbers[:, 2]],
            'is "on"': [None if v != v else bool(v > 0) for v in numbers[:, 3]],
            "constant": 0.1,
        }
    )


def prepared(step, rows, new=None):
    fitted, result = Recipe([step]).fit_transform(pl.DataFrame(rows))
    return result if new is None else fitted.transform(pl.DataFrame(new))


def test_constants_agree_with_scikit_learn():
    rows = with_gaps(50, 3)
    expected = SimpleImputer(strategy="constant", fill_value=-1).fit_transform(rows)
    np.testing.assert_array_equal(prepared(steps.Impute(method="constant", value=-1), rows), expected)


def test_default_constants_and_values_out_of_range():
    gaps = {"n": [5, 9, None], "s": ["missing", "a", None], "b": [True, True, None]}
    assert prepared(steps.Impute(method="constant"), gaps).row(2) == (0, "missing", False)
    assert prepared(steps.Impute(method="out_of_range"), gaps).row(2) == (1, "missing_2", None)
    assert prepared(steps.Impute(method="out_of_range"), {"n": [1e18, None]})["n"][1] < 1e18
    with pytest.raises(TabwrightError, match="'n' is a number column"):
        prepared(steps.Impute(["n"], method="constant", value="none"), gaps)


def test_the_default_suits_each_scale():
    declare = [steps.SetType(["zip"]), steps.SetType(["size"], type="ordinal", order=["S", "M", "L"])]
    given = {"zip": [1, 1, 5, 7, 9, None], "size": ["S", "S", "M", "L", "L", None], "b": [True] * 5 + [None]}
    assert [values[-1] for values in demo([*declare, steps.Impute()], **given).values()] == [1, "M", True]


@pytest.mark.parametrize("method", ["median", "mean"])
def test_groups_agree_with_pandas(method):
    table = mixed()
    frame, keys = table.to_pandas(), ["size [cm]", "^n$"]
    expected = frame["*"].fillna(frame.groupby(keys)["*"].transform(method)).fillna(frame["*"].agg(method))
    np.testing.assert_allclose(
        prepared(steps.Impute(["*"], method=method, by=keys), table).get_column("*"), expected
    )


@pytest.mark.parametrize(
    "step",
    [
        steps.Impute(by="y"),
        steps.ImputeKNN(using=["y"]),
        steps.ImputeModel(using=["y"]),
        steps.GroupStats(by="y"),
    ],
)
def test_the_target_never_fills_a_feature(step):
    with pytest.raises(TabwrightError, match=r"'y'.*any score would be false"):
        demo(step, target="y", x=[1, None], y=[0, 1])


def test_donors_come_from_another_table():
    tables = {"census": {"pay": [10, 30, 80, float("nan")], "job": ["a", "a", "b", "b"]}}
    rows = {"pay": [None, None, None], "job": ["a", "b", "c"]}
    assert demo(steps.Impute(["pay"], by="job", donors="census"), tables=tables, **rows)["pay"] == [
        20,
        80,
        30,
    ]
    drawn = demo(
        steps.Impute(["pay"], method="random", by="job", donors="census"),
        tables=tables,
        pay=[None, 1],
        job=["b", "a"],
    )
    assert drawn["pay"] == [80, 1]
    with pytest.raises(TabwrightError, match="'census' has no number column 'age'"):
        demo(steps.Impute(donors="census"), tables=tables, age=[1])


def test_random_donors_keep_the_distribution_and_ignore_the_other_columns():
    random = np.random.default_rng(0)
    gap, other = random.random(6000) < 0.5, random.normal(size=6000) + 1.7e9
    x = np.where(gap, np.nan, random.lognormal(size=6000))
    drawn = prepared(steps.Impute(["x"], method="random"), {"x": x, "other": other})["x"].to_numpy()[gap]
    assert set(drawn) <= set(x[~gap])
    assert ks_2samp(drawn, x[~gap]).pvalue > 0.01
    ranks = [values.argsort().argsort() for values in (drawn, other[gap])]
    assert chi2_contingency(np.histogram2d(*ranks, bins=8)[0]).pvalue > 0.01


def test_random_donors_stay_within_their_group():
    rows = {"g": ["a", "b"] * 50, "x": [1, 10, 2, 20] * 5 + [None] * 80, "n": range(100)}
    filled = prepared(steps.Impute(["x"], method="random", by="g"), rows)["x"][20:]
    assert (set(filled[::2]), set(filled[1::2])) == ({1, 2}, {10, 20})


def test_flags_agree_with_scikit_learn():
    rows = np.column_stack([with_gaps(50, 2), np.ones(50)])
    np.testing.assert_array_equal(
        prepared(steps.FlagMissing(), rows)[:, 3:], MissingIndicator().fit_transform(rows)
    )


def test_a_named_column_is_always_flagged_and_an_unknown_condition_applies():
    assert demo(steps.FlagMissing(["x"]), x=[1], new={"x": [float("inf")]})["x_missing"] == [1]
    flagged = demo(steps.FlagMissing(["x"], applies_if="n > 0"), x=[None, None], n=[None, 0])
    assert (flagged["x_missing"], flagged["x_not_applicable"]) == ([1, 0], [0, 1])


@pytest.mark.parametrize("share", [None, 0.25, 0.5])
def test_dropping_rows_agrees_with_feature_engine(share):
    table = pl.DataFrame(with_gaps(100, 4, 0.3))
    peer = DropMissingData(missing_only=False, threshold=share and 1 - share)
    np.testing.assert_array_equal(
        prepared(steps.DropMissing(max_share=share), table), peer.fit_transform(table.to_pandas())
    )
    assert prepared(steps.DropMissing(max_share=share), table, new=table).height == 100


def test_dropping_every_row_is_refused():
    with pytest.raises(TabwrightError, match="No training row"):
        demo(steps.DropMissing(), a=[1, None], b=[None, 1])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("rows", "width", "share", "k"), [(1500, 6, 0.15, 5), (200, 3, 0.6, 3), (8, 2, 0.3, 20)]
)
def test_neighbours_agree_with_scikit_learn(weights, rows, width, share, k):
    scales = np.geomspace(1, 100, width)
    train, new = (with_gaps(rows, width, share, seed) * scales for seed in (0, 1))
    expected = KNNImputer(n_neighbors=k, weights=weights).fit(train).transform(new)
    np.testing.assert_allclose(
        prepared(steps.ImputeKNN(k=k, weights=weights), train, new), expected, rtol=1e-6
    )


def test_neighbours_lose_nothing_to_offsets_units_or_threads():
    rows = with_gaps(4000, 4)
    expected = (
        KNNImputer().fit(rows / np.nanstd(rows, axis=0)).transform(rows[:200] / np.nanstd(rows, axis=0))
    )
    moved = rows * [1e6, 1, 1e-6, 1e40] + [1.7e9, 0, 0, 0]
    ours = prepared(steps.ImputeKNN(standardize=True), moved).to_numpy()[:200]
    np.testing.assert_allclose((ours - [1.7e9, 0, 0, 0]) / np.nanstd(moved, axis=0), expected, atol=1e-8)


def test_gower_neighbours_agree_with_a_search_of_every_row():
    table = mixed(150)
    rows, spans = (
        table.rows(),
        [np.ptp(table.to_series(i).alias("x").drop_nulls().to_numpy()) for i in (0, 1)] + [0] * 3,
    )

    def distance(a, b):
        pairs = [(x, y, span) for x, y, span in zip(a, b, spans, strict=True) if None not in (x, y)]
        return np.mean([abs(x - y) * (1 / span) if span else x != y for x, y, span in pairs])

    for row, filled in zip(rows, prepared(steps.ImputeKNN(k=3), table).rows(), strict=True):
        for i in (i for i, value in enumerate(row) if value is None):
            near = [
                d[i]
                for d in sorted((d for d in rows if d[i] is not None), key=lambda d: distance(row, d))[:3]
            ]
            assert filled[i] == (pytest.approx(np.mean(near)) if spans[i] else max(near, key=near.count))


def test_one_named_column_is_filled_from_the_others():
    filled = demo(steps.ImputeKNN(["a"], k=1), a=[1, 9, None], b=[0, 5, 5], c=[None, 1, 1])
    assert filled == {"a": [1, 9, 9], "b": [0, 5, 5], "c": [None, 1, 1]}


def test_predicted_numbers_agree_with_scikit_learn():
    rows = with_gaps(300, 4, share=0)
    rows[::7, 0] = np.nan
    peer = IterativeImputer(Ridge(alpha=3), min_value=np.nanmin(rows[:, 0]), max_value=np.nanmax(rows[:, 0]))
    expected = make_pipeline(scaler := StandardScaler(), peer).fit_transform(rows)
    ours = prepared(steps.ImputeModel(penalty=3), rows + 1.7e9).to_numpy() - 1.7e9
    np.testing.assert_allclose(ours, scaler.inverse_transform(expected), atol=1e-5)


def test_predicted_labels_agree_with_scikit_learn():
    rows = with_gaps(400, 4, share=0)
    labels = np.array(["a", "b", "c"])[np.digitize(rows[:, 0], [-1, 0.5])]
    table = pl.DataFrame(rows[:, 1:]).with_columns(label=pl.Series([*labels[:300], *[None] * 100]))
    expected = (
        LinearDiscriminantAnalysis(solver="lsqr").fit(rows[:300, 1:], labels[:300]).predict(rows[300:, 1:])
    )
    assert prepared(steps.ImputeModel(["label"], penalty=1e-9), table)["label"][300:].to_list() == list(
        expected
    )


@pytest.mark.parametrize(
    "step",
    [
        steps.Impute(method="random"),
        steps.Impute(by=["size [cm]"]),
        steps.ImputeKNN(),
        steps.ImputeKNN(distance="euclidean"),
        steps.ImputeModel(),
    ],
    ids=repr,
)
def test_a_row_is_filled_alike_alone_in_a_batch_and_after_saving(step, tmp_path):
    fitted, table = Recipe([step]).fit(mixed()), mixed(40)
    table[0, "size [cm]"], table[1, "*"] = "unseen", 1e300
    batch = fitted.transform(table)
    assert not batch.get_column("*").has_nulls()
    assert batch["size [cm]"][0] == "unseen"
    fitted.save(tmp_path / "saved")
    saved = load(tmp_path / "saved")
    assert [saved.transform_record(row) for row in table.to_dicts()] == batch.to_dicts()
    assert saved.transform(table.clear()).schema == batch.schema
    assert "size [cm]" in fitted.lineage()["*"] or "^n$" in fitted.lineage()["*"]


@pytest.mark.parametrize(
    "step", [steps.Impute(method="random"), steps.ImputeKNN(), steps.ImputeModel()], ids=repr
)
def test_lone_constant_and_empty_columns(step):
    assert demo(step, x=[2, None, 2], s=["a", "a", None], empty=[None] * 3) == {"x": [2] * 3, "s": ["a"] * 3}
    assert demo(step, x=[2, None]) == {"x": [2, 2]}
    assert demo(step.replace(columns=[]), x=[2, None]) == {"x": [2, None]}


def test_among_many_equal_donors_the_earliest_count():
    random = np.random.default_rng(0)
    rows = np.where(random.random((400, 2)) < 0.1, np.nan, random.integers(3, size=(400, 2)))
    filled = prepared(steps.ImputeKNN(k=3), pl.DataFrame(rows, orient="row")).to_numpy()
    for row in np.flatnonzero(np.isnan(rows[:, 1]) & ~np.isnan(rows[:, 0])):
        equal = rows[(rows[:, 0] == rows[row, 0]) & ~np.isnan(rows[:, 1])]
        assert filled[row, 1] == pytest.approx(equal[:3, 1].mean())


def test_a_hot_deck_loads_in_a_process_that_has_not_imported_it(tmp_path):
    table, path = pl.DataFrame({"a": [5, None, 5], "b": [1, 2, 3]}), tmp_path / "recipe.tabwright"
    tw.Recipe([steps.Impute(method="random")]).fit(table).save(path)
    code = "import sys, tabwright as tw; print(tw.load(sys.argv[1]).transform_record(dict(a=None, b=2))['a'])"
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert float(done.stdout) == 5
