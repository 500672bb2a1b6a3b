"""A type that the user declared outranks what the values look like."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabwright as tw
from tabwright import Recipe, steps
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table
from tabwright.sklearn import RecipeTransformer, TabwrightClassifier, TabwrightRegressor
from tests.simulated import QUICK

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.integers(3, size=150)
X = PLACES + RANDOM.normal(scale=0.1, size=150)
SIZES = ["tall", "grande", "venti"]


def saved(table, path):
    getattr(table, f"to_{path.suffix[1:]}")(path)
    return path


WAYS = {
    "pandas": lambda table, _: table,
    "arrow": lambda table, _: pa.table(table),
    "arrow in pandas": lambda table, _: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "parquet": lambda table, folder: saved(table, folder / "t.parquet"),
    "feather": lambda table, folder: saved(table, folder / "t.feather"),
}


@pytest.fixture(params=WAYS)
def as_source(request, tmp_path):
    return lambda table: WAYS[request.param](table, tmp_path)


def predicted(run, table):
    return list(run.predict(table)["prediction"])


def test_numbers_that_are_categories_get_flags(as_source):
    table = pd.DataFrame({"status": pd.Categorical(np.array([100, 200, 404])[PLACES]), "y": X % 2 + X})
    prepared = tw.prepare(as_source(table), "y", keep=["status"])
    assert set(prepared.train.columns) == {"status_100", "status_200", "status_404", "y"}


def test_an_order_is_kept(as_source):
    table = pd.DataFrame({"size": pd.Categorical.from_codes(PLACES, SIZES, ordered=True), "y": X})
    column = read_table(as_source(table)).schema["size"]
    assert (column.measure, column.order) == ("ordinal", tuple(SIZES))
    assert "Ordinal" in tw.prepare(as_source(table), "y", keep=["size"]).recipe.to_toml()


@pytest.mark.parametrize(("levels", "ordered"), [([20, 100, 404], False), ([5, 10, 50], True), (SIZES, True)])
def test_a_categorical_target_is_classes_in_order(as_source, levels, ordered):
    table = pd.DataFrame({"x": X, "y": pd.Categorical.from_codes(PLACES, levels, ordered=ordered)})
    run = tw.train(as_source(table), "y", keep=["x"], **QUICK)
    assert run.summary.classes == tuple(map(str, levels))
    assert predicted(run, table) == table["y"].tolist()
    assert run.evaluate(table).rows == 150


@pytest.mark.parametrize("dtype", [pl.Enum([*SIZES, "unused"]), pl.Categorical])
def test_a_polars_target_comes_back_in_its_type(dtype, tmp_path):
    table = pl.DataFrame({"x": X, "y": pl.Series(np.array(SIZES)[PLACES]).cast(dtype)})
    tw.train(table, "y", keep=["x"], **QUICK).save(tmp_path / "run")
    run = tw.load(tmp_path / "run")
    assert run.summary.classes == tuple(sorted(SIZES) if dtype == pl.Categorical else SIZES)
    assert run.predict(table)["prediction"].equals(table["y"], check_dtypes=True)


def test_stores_declared_in_any_way_do_as_well_as_text(tmp_path):
    random = np.random.default_rng(1)
    store = random.integers(1, 61, size=900)
    table = pd.DataFrame({"store": store, "y": random.normal(size=61)[store] + random.normal(size=900) / 2})
    table.to_csv(file := tmp_path / "t.csv", index=False)
    text = pl.from_pandas(table).with_columns(pl.col("store").cast(pl.String))

    def error(source, **options):
        return tw.train(source, "y", independent=True, **QUICK, **options).summary.test["rmse"].value

    errors = [
        error(file, read={"types": {"store": "category"}}),
        error(table.astype({"store": "category"})),
        error(text.cast({"store": pl.Categorical})),
        error(text.cast({"store": pl.Enum(list(map(str, range(1, 61))))})),
    ]
    assert errors == pytest.approx([error(text.with_columns("s" + pl.col("store")))] * 4, rel=0.03)


@pytest.mark.parametrize(
    "levels", [["basic", "BASIC"], ["N/A", "?"], ["2024-01-31", "2024-02-01"], ["1", "1.0"], ["yes", "no"]]
)
def test_declared_levels_are_not_guessed_at(levels):
    table = pd.DataFrame({"v": pd.Categorical([levels[0]] * 30 + [levels[1]])})
    reading = read_table(table)
    assert reading.frame["v"].to_list() == table["v"].tolist()
    assert read_like(table.astype(str), reading.format, needed=["v"]).frame.equals(reading.frame)


def test_an_order_is_kept_when_a_file_streams(tmp_path):
    table = pd.DataFrame({"size": pd.Categorical.from_codes(PLACES, SIZES, ordered=True), "y": X})
    prepared = tw.prepare(saved(table, tmp_path / "t.parquet"), "y", keep=["size"], engine="streaming")
    assert "Ordinal" in prepared.recipe.to_toml()


def test_a_file_whose_categories_pyarrow_cannot_open_is_still_read(tmp_path):
    table = pd.DataFrame({"band": pd.cut(X, 3), "x": X})
    assert tw.read(saved(table, tmp_path / "t.feather"))["x"].to_list() == X.tolist()


def test_an_alphabetical_enum_declares_no_order():
    table = pl.DataFrame(
        {"v": pl.Series(["low", "medium", "high"], dtype=pl.Enum(["high", "low", "medium"]))}
    )
    assert Recipe([steps.Ordinal()]).fit_transform(table)[1]["v"].to_list() == [0, 1, 2]


def test_an_option_outranks_the_type():
    table = pd.DataFrame({"v": pd.Categorical([100, 200, 404])})
    assert tw.read(table, types={"v": "number"})["v"].to_list() == [100, 200, 404]
    assert tw.read(table, missing=["404"])["v"].to_list() == ["100", "200", None]


def test_a_recipe_sees_the_declarations():
    table = pd.DataFrame(
        {
            "status": pd.Categorical([100, 200, 404]),
            "size": pd.Categorical(["venti", "tall", "grande"], SIZES, ordered=True),
        }
    )
    recipe = [steps.Ordinal(["size"]), steps.OneHot()]
    for prepared in Recipe(recipe).fit_transform(table)[1], RecipeTransformer(recipe).fit_transform(table):
        assert list(prepared) == ["size", "status_100", "status_200", "status_404"]
        assert prepared["size"].tolist() == [2, 0, 1]


def test_an_estimator_sees_the_declarations():
    table = pd.DataFrame({"status": pd.Categorical(np.array([100, 200, 404])[PLACES])})
    y = (PLACES == 1) * 2 + X % 1
    assert TabwrightRegressor(keep=["status"], **QUICK).fit(table, y).score(table, y) > 0.7


@pytest.mark.parametrize(
    "labels", [[" <=50K", " >50K"], ["ckd\t", "notckd "], ["0", "1"], ["1.50", "2.50"], [False, True]]
)
def test_classes_come_back_as_the_frame_spelt_them(labels, as_source):
    table = pd.DataFrame({"x": X, "y": [labels[place > 0] for place in PLACES.tolist()]})
    run = tw.train(as_source(table), "y", keep=["x"], **QUICK)
    assert predicted(run, table) == table["y"].tolist()
    assert run.predict({"x": 2.0})["prediction"] == labels[1]


def test_the_commonest_spelling_stands_for_its_class():
    table = pl.DataFrame({"x": X, "y": [" >50K" if place else " <=50K" for place in PLACES]})
    dirty = pl.concat([pl.DataFrame({"x": [2.0], "y": [">50K"]}), table])
    assert predicted(tw.train(dirty, "y", keep=["x"], **QUICK), table) == table["y"].to_list()


def test_a_classifier_gives_the_labels_that_it_was_given():
    table, y = pd.DataFrame({"x": X}), pd.Series([" >50K" if place else " <=50K" for place in PLACES])
    assert TabwrightClassifier(keep=["x"], **QUICK).fit(table, y).predict(table).tolist() == y.tolist()
