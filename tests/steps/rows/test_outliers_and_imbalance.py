import numpy as np
import polars as pl
import pytest
from feature_engine.outliers import OutlierTrimmer, Winsorizer
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.ensemble import IsolationForest

from tabwright import Recipe, TabwrightError, steps
from tabwright.algorithms import smote
from tabwright.core.context import Context
from tabwright.demo import demo

RANDOM = np.random.default_rng(0)
TAILED = pl.DataFrame(RANDOM.standard_t(3, size=(733, 3)), schema=list("abc"))
CLASSES = RANDOM.choice(3, 733, p=[0.7, 0.2, 0.1])


@pytest.mark.parametrize(("side", "tail"), [("both", "both"), ("high", "right"), ("low", "left")])
@pytest.mark.parametrize(
    ("ours", "theirs", "fold"),
    [("iqr", "iqr", 1.5), ("zscore", "gaussian", 3), ("mad", "mad", 3.5), ("quantile", "quantiles", 0.01)],
)
def test_fences_agree_with_feature_engine(ours, theirs, fold, side, tail):
    def run(step):
        return Recipe([step(method=ours, side=side)]).fit_transform(TAILED)[1]

    capped = Winsorizer(theirs, tail, fold, add_indicators=False).fit_transform(TAILED.to_pandas())
    np.testing.assert_allclose(run(steps.Clip), capped, rtol=1e-5)
    np.testing.assert_array_equal(run(steps.FlagOutliers)[:, 3:], capped != TAILED.to_numpy())
    trimmed = OutlierTrimmer(theirs, tail, fold).fit_transform(TAILED.to_pandas())
    np.testing.assert_array_equal(run(steps.DropOutliers), trimmed)


@pytest.mark.parametrize(
    ("method", "values"), [("iqr", [0] * 8 + [5, 9]), ("mad", [0] * 8 + [5, 9]), ("zscore", [0] * 99 + [1])]
)
def test_a_column_without_spread_is_left_alone_with_a_note(method, values):
    for step in (steps.Clip, steps.DropOutliers):
        fitted, rows = Recipe([step(method=method)]).fit_transform(pl.DataFrame({"x": values}))
        assert rows["x"].to_list() == values
        assert "left alone" in fitted.findings[0].message


@pytest.mark.parametrize("share", [None, 0.05])
def test_isolation_forest_agrees_with_scikit_learn_despite_an_offset(share):
    odd = IsolationForest(contamination=share or "auto", random_state=0).fit_predict(TAILED.to_numpy()) < 0
    options, shifted = {"method": "isolation_forest", "share": share}, TAILED + 1.7e9
    np.testing.assert_array_equal(
        Recipe([steps.FlagOutliers(**options)]).fit_transform(shifted)[1]["outlier"], odd
    )
    fitted, kept = Recipe([steps.DropOutliers(**options)]).fit_transform(shifted)
    assert kept.equals(shifted.filter(~odd))
    assert fitted.transform(shifted).height == 733


@pytest.mark.parametrize(
    ("step", "peer"), [(steps.Undersample, RandomUnderSampler), (steps.Oversample, RandomOverSampler)]
)
def test_random_resampling_gives_imbalanced_learns_class_sizes_from_real_rows(step, peer):
    for y, ratio in ((CLASSES, 1.0), (CLASSES // 2, 0.5)):
        frame = TAILED.with_columns(y=y)
        fitted, rows = Recipe([step(ratio=ratio)]).fit_transform(frame, "y")
        expected = peer(sampling_strategy="auto" if ratio == 1 else ratio).fit_resample(TAILED.to_numpy(), y)[
            1
        ]
        np.testing.assert_allclose(np.bincount(rows["y"]), np.bincount(expected), atol=ratio < 1)
        assert set(rows.rows()) <= set(frame.rows())
        assert rows.n_unique() == min(rows.height, frame.height)
        assert fitted.transform(frame).equals(frame)


@pytest.mark.parametrize("step", [steps.Undersample(), steps.Oversample(), steps.Smote()], ids=repr)
def test_resampling_in_parts_gives_nearly_the_same_class_sizes(step):
    frame = TAILED.with_columns(y=CLASSES)
    fitted, whole = Recipe([step]).fit_transform(frame, "y")
    operation = fitted.stages[0].operation
    parts = frame.partition_by(operation.together) if operation.together else frame.iter_slices(250)
    pieced = pl.concat(operation.function(part, Context("", fitted.inputs)) for part in parts)
    np.testing.assert_allclose(np.bincount(pieced["y"]), np.bincount(whole["y"]), atol=3)


@pytest.mark.parametrize("width", [3, 12])
def test_smote_makes_the_rows_that_imbalanced_learn_does_despite_an_offset(width):
    x = RANDOM.normal(size=(1500, width))
    y = RANDOM.choice(3, 1500, p=[0.6, 0.3, 0.1])
    expected, labels = SMOTE(random_state=7).fit_resample(x, y)
    rows = Recipe([steps.Smote()]).fit_transform(pl.DataFrame(x + 1.7e9).with_columns(y=y), "y", seed=7)[1]
    np.testing.assert_allclose(rows.drop("y") - 1.7e9, expected, atol=1e-5)
    np.testing.assert_array_equal(rows["y"], labels)


def test_smote_with_a_category_agrees_with_smote_nc():
    frame, y = TAILED.with_columns(level=RANDOM.random(733) < 0.4), CLASSES // 2
    expected = SMOTENC([3], random_state=0).fit_resample(frame.to_numpy(), y)[0]
    rows = Recipe([steps.Smote()]).fit_transform(frame.with_columns(y=y), "y")[1]
    np.testing.assert_allclose(rows.drop("y").to_numpy(), expected)


def test_smote_keeps_categories_one_hot_groups_flags_and_identifiers_valid():
    levels = {name: RANDOM.choice(list("pqrs"), 733) for name in ("plan", "city")}
    frame = TAILED.with_columns(y=CLASSES, flag=RANDOM.integers(2, size=733), id=np.arange(733), **levels)
    recipe = Recipe([steps.OneHot(["plan"]), steps.Scale(), steps.Smote()])
    rows = recipe.fit_transform(frame, "y", identifiers=["id"])[1]
    assert ((rows.select("^plan_.*$").to_numpy() > 0).sum(axis=1) == 1).all()
    assert [rows[name].n_unique() for name in ("plan_p", "flag", "city", "id")] == [2, 2, 4, 733]
    assert rows["a"].n_unique() == rows.height > 733


@pytest.mark.parametrize(
    ("x", "note"),
    [
        ([*range(9), 20, 21, 25], "only 3 rows, so it uses 2 neighbours"),
        ([*range(11), 20], "that row is copied"),
        ([*"abcabcxyxyxx"], "no numeric column to interpolate"),
    ],
)
def test_smote_adapts_to_few_rows_and_to_categories_alone(x, note):
    y = [value >= (20 if isinstance(value, int) else "x") for value in x] + [False]
    fitted, rows = Recipe([steps.Smote()]).fit_transform(pl.DataFrame({"x": [*x, x[0]], "y": y}), "y")
    assert any(note in finding.message for finding in fitted.findings)
    assert rows["y"].mean() == 0.5
    assert rows.filter("y")["x"].min() == x[y.index(True)]


def test_smote_searches_a_large_class_in_pools(monkeypatch):
    monkeypatch.setattr(smote, "POOL_ROWS", 100)
    line = np.arange(1000.0)[:, None]
    parents = smote.choose_parents(line, np.empty((1000, 0), dtype=np.int64), 500, 2, 0)
    gaps = abs(parents.bases - parents.partners)
    assert gaps.min() >= 1 and 3 < gaps.mean() < 20


def test_resampling_refuses_amounts_and_a_wrong_order():
    with pytest.raises(TabwrightError, match="no classes"):
        demo(steps.Smote(), target="y", x=[1, 2, 3], y=[0.5, 1.5, 2.7])
    for later in (steps.Transform(), steps.PCA(), steps.SelectByScore(), steps.Bin(method="tree")):
        with pytest.raises(TabwrightError, match=f"Put {later.title} before Oversample"):
            Recipe([steps.Oversample(), later])
