import numpy as np
import pandas as pd
import polars as pl
import pytest
from feature_engine.creation import RelativeFeatures
from feature_engine.encoding import CountFrequencyEncoder
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from tabwright import Recipe, TabwrightError, steps
from tabwright.demo import demo
from tabwright.io.saved.archive import load

RANDOM = np.random.default_rng(0)
NUMBERS = pl.DataFrame(RANDOM.lognormal(size=(200, 3)), schema=["a", "b", "c"])
LABELS = RANDOM.choice(["Leeds", "York", "Ély", "Bath"], size=200).tolist()
WORDS = ["Free", "call", "now!", "a", "café", "win_2", "call,me", "prize", "ok"]
TEXTS = [" ".join(RANDOM.choice(WORDS, size=RANDOM.integers(8))) for _ in range(80)]


def prepared(step, rows, new=None):
    fitted, result = Recipe([step]).fit_transform(pl.DataFrame(rows))
    return result if new is None else fitted.transform(pl.DataFrame(new))


def test_small_integers_do_not_wrap():
    table = pl.DataFrame(
        {"big": pl.Series([1_500_000_000], dtype=pl.Int32), "u": pl.Series([3], dtype=pl.UInt32)}
    )
    assert prepared(steps.Derive({"big": "big + big", "u": "u - 5"}), table).row(0) == (3e9, -2)


def test_formulas_build_on_one_another_and_can_make_the_target():
    recipe = Recipe(
        [steps.Derive({"area": "w * h", "half": "area / 2", "late": "days > 3"}), steps.Drop(["days"])]
    )
    fitted = recipe.fit(pl.DataFrame({"w": [2, 1], "h": [3, 1], "days": [5, 1]}), "late")
    assert fitted.outputs["late"].role == "target"
    assert fitted.lineage()["half"] == ("w", "h")
    assert fitted.transform_record({"w": 4, "h": 1}) == {"w": 4, "h": 1, "area": 4, "half": 2}


@pytest.mark.parametrize("formula", ["y", "y * 2"])
def test_no_feature_is_made_from_the_target(formula):
    with pytest.raises(TabwrightError, match="made from the target"):
        demo(steps.Derive({"x": formula}), target="y", y=[1, 2])


@pytest.mark.parametrize("powers", [False, True])
def test_products_agree_with_scikit_learn(powers):
    expected = PolynomialFeatures(3, interaction_only=not powers, include_bias=False).fit_transform(NUMBERS)
    np.testing.assert_allclose(prepared(steps.Interact(degree=3, powers=powers), NUMBERS), expected)


@pytest.mark.parametrize(("ours", "theirs"), [("ratio", "div"), ("sum", "add"), ("difference", "sub")])
def test_pairs_agree_with_feature_engine(ours, theirs):
    expected = RelativeFeatures(["a", "b"], ["c"], [theirs]).fit_transform(NUMBERS.to_pandas())
    np.testing.assert_allclose(prepared(steps.Interact(method=ours, others="c"), NUMBERS), expected)


def test_too_many_interactions_are_refused():
    with pytest.raises(TabwrightError, match="19,900 new ones"):
        prepared(steps.Interact(), np.ones((2, 200)))


@pytest.mark.parametrize(("knots", "degree"), [(2, 1), (2, 3), (5, 2), (5, 3), (9, 5)])
@pytest.mark.parametrize("method", ["uniform", "quantile"])
def test_splines_agree_with_scikit_learn(knots, degree, method):
    places = "uniform" if method == "uniform" else np.quantile(NUMBERS, np.linspace(0, 1, knots), axis=0)
    new = pl.concat([NUMBERS, NUMBERS * 3 - 2])
    expected = SplineTransformer(knots, degree, knots=places).fit(NUMBERS).transform(new)
    ours = prepared(steps.Spline(knots=knots, degree=degree, method=method), NUMBERS, new)
    np.testing.assert_allclose(ours, expected, atol=1e-10)


def test_splines_of_offsets_ties_gaps_and_constants():
    x = np.array([0, 0, 0, 0, 0, 1, 2, 5, np.nan])
    curves = prepared(steps.Spline(), {"x": x})
    assert curves.equals(prepared(steps.Spline(), {"x": x + 1.7e9}))
    assert curves.row(-1) == (None,) * 5
    np.testing.assert_allclose(curves[:-1].sum_horizontal(), 1)
    assert demo(steps.Spline(), x=[0.1] * 3) == {"x": [0.1] * 3}
    assert demo(steps.Spline(keep=True), x=[1, 2])["x"] == [1, 2]


def test_group_statistics_agree_with_pandas():
    table = pd.DataFrame({"x": NUMBERS["a"].to_numpy(), "g": LABELS})
    x, of = table["x"], table.groupby("g")["x"].transform
    expected = {
        "difference": x - of("mean"),
        "ratio": x / of("mean"),
        "z_score": (x - of("mean")) / of("std", ddof=0),
        "std": of("std", ddof=0),
        "minimum": of("min"),
        "maximum": of("max"),
        **{name: of(name) for name in ("mean", "median", "count")},
    }
    ours = prepared(steps.GroupStats(by="g", method=list(expected)), table)
    for method, values in expected.items():
        np.testing.assert_allclose(ours[f"x_{method}_by_g"], values)


def test_unseen_and_small_groups_are_set_against_all_rows():
    step = steps.GroupStats(by="g", method=["mean", "count"], min_count=2)
    made = demo(step, g=["a", "a", "b"], x=[1, 3, 8], new={"g": ["a", "b", "z", None], "x": [0] * 4})
    assert (made["x_mean_by_g"], made["x_count_by_g"]) == ([2, 4, 4, 4], [2, 0, 0, 0])


@pytest.mark.parametrize(("ours", "theirs"), [("count", "count"), ("share", "frequency")])
def test_counts_agree_with_feature_engine(ours, theirs):
    expected = CountFrequencyEncoder(theirs).fit_transform(pd.DataFrame({"x": LABELS}, dtype=object))
    np.testing.assert_allclose(prepared(steps.CountEncode(method=ours), {"x": LABELS}), expected)


def test_missing_is_counted_as_a_level():
    assert demo(steps.CountEncode(), x=["a", None, None], new={"x": [None, "z"]}) == {"x": [2, 0]}


def test_hashes_agree_with_scikit_learn():
    peer = FeatureHasher(7, input_type="string", alternate_sign=False)
    expected = peer.transform([label] for label in LABELS).toarray()
    np.testing.assert_array_equal(prepared(steps.HashEncode(buckets=7), {"x": LABELS}), expected)
    codes = prepared(steps.HashEncode(["x"], buckets=7), {"x": [501]}, new={"x": [501.0]})
    np.testing.assert_array_equal(codes, peer.transform([["501"]]).toarray())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        (
            {"ngrams": (1, 3), "min_count": 2, "sublinear": True},
            {"ngram_range": (1, 3), "min_df": 2, "sublinear_tf": True},
        ),
        ({"unit": "characters"}, {"analyzer": "char_wb", "ngram_range": (2, 4)}),
        ({"unit": "characters", "ngrams": (4, 5)}, {"analyzer": "char_wb", "ngram_range": (4, 5)}),
    ],
)
def test_term_weights_agree_with_scikit_learn(ours, theirs):
    peer, new = TfidfVectorizer(**theirs).fit(TEXTS[:60]), [*TEXTS[60:], "never seen"]
    made = prepared(steps.TfIdf(["t"], **ours), {"t": TEXTS[:60]}, {"t": new})
    assert made.columns == [f"t_{term}" for term in peer.get_feature_names_out()]
    np.testing.assert_allclose(made, peer.transform(new).toarray())


def test_components_agree_with_scikit_learn():
    expected = TruncatedSVD(3, algorithm="arpack").fit_transform(TfidfVectorizer().fit_transform(TEXTS))
    np.testing.assert_allclose(prepared(steps.TfIdf(["t"], components=3), {"t": TEXTS}), expected, atol=1e-4)


def test_texts_with_few_terms_or_none():
    assert demo(steps.TfIdf(["t"], components=5), t=["aa bb", "aa bb"]) == {"t_svd1": [1, 1]}
    assert demo(steps.TfIdf(["t"], components=5), t=["?", ""], n=[1, 2]) == {"n": [1, 2]}
    assert demo(steps.TfIdf(["t"], max_terms=1), t=["aa bb", "bb"]) == {"t_bb": [1, 1]}


def test_reduced_characters_find_spam(real_data):
    table = pl.read_csv(real_data / "sms_spam.csv", encoding="utf8-lossy").select("v1", "v2")
    fitted, train = Recipe([steps.TfIdf(unit="characters", components=32)]).fit_transform(table[:3000], "v1")
    test, model = fitted.transform(table[3000:]), LogisticRegression(C=10).fit(train.drop("v1"), train["v1"])
    assert roc_auc_score(test["v1"] == "spam", model.decision_function(test.drop("v1"))) > 0.98


@pytest.mark.parametrize(
    "step",
    [
        steps.TfIdf(["*"], ngrams=(1, 2)),
        steps.TfIdf(["*"], unit="characters", components=4, sublinear=True),
        steps.HashEncode(["*", "^n$"]),
        steps.Spline(),
        steps.GroupStats(by="*", method=["z_score", "ratio"]),
        steps.Derive({"^x$": "`^n$` / length(`*`)"}),
    ],
    ids=repr,
)
def test_a_row_is_the_same_alone_in_a_batch_and_after_saving(step, tmp_path):
    table = pl.DataFrame({"*": [None, *TEXTS], "^n$": [*NUMBERS["a"][:80], None]})
    fitted, batch = Recipe([step]).fit_transform(table)
    fitted.save(tmp_path / "saved")
    saved = load(tmp_path / "saved")
    assert [saved.transform_record(row) for row in table[:12].to_dicts()] == batch[:12].to_dicts()
    assert saved.transform(table.clear()).schema == batch.schema
    assert saved.learned()[0][1].height


def test_the_search_finds_a_ratio_in_sorted_rows():
    random = np.random.default_rng(0)
    a, b = np.sort(random.integers(10, 20, 3000)), random.uniform(10, 20, 3000)
    rows = pl.DataFrame({"a": a, "b": b, "y": np.sin(6 * a / b)})
    assert Recipe([steps.SearchFeatures(count=1)]).fit_transform(rows, "y")[1].columns[-1] == "a / b"


def test_an_order_is_read_as_the_column_holds_it():
    assert demo(steps.Ordinal(order=[3, 1, 2]), a=["1", "2", "3"]) == {"a": [1, 2, 0]}
