import tomllib
from datetime import date
from typing import Any

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabwright import OtherTable, Recipe, TabwrightError, columns, steps
from tabwright.core.step import Step


class Holder(Step[None]):
    held: Any = 0


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "recipe.toml"

    def read_text(text):
        path.write_text(text, encoding="utf-8")
        return Recipe.read(path)

    return read_text


def test_a_file_as_a_person_would_write_it(read):
    recipe = read(
        """# About the whole file.

# Ages are skewed,
# so the median.
[[step]]
use = "Impute"   # Not a reason.
columns = "numeric() - ['zip']"

[[ step ]]
use = "PoolRare"
label = '''
# Nor this.
[[step]]'''
columns = "city"
"""
    )
    assert recipe.steps == (
        steps.Impute(columns.numeric() - "zip"),
        steps.PoolRare(["city"], label="# Nor this.\n[[step]]"),
    )
    assert recipe.reasons == ("Ages are skewed,\nso the median.", "")


TEXT = st.text() | st.sampled_from(
    ['"""', "\n[[step]]\nuse = 'Drop'", "pairs", "numeric()", "\x1b", "a\r\nb"]
)


@settings(max_examples=60, deadline=None)
@given(TEXT, TEXT)
def test_any_text_stays_text(read, name, reason):
    listed = [
        steps.Drop([name]),
        steps.Scale(columns.named(name) | ~columns.text()),
        Holder(held={name: name}),
    ]
    written = Recipe(listed, reasons=[reason] * 3, tables={name: "/data/a.csv"}).to_toml()
    again = read(written)
    assert again.steps == tuple(listed) and list(again.tables) == [name]
    assert again.to_toml() == written


@pytest.mark.parametrize(
    "held", [None, {1: "a", None: 2.5}, {"pairs": [1]}, {"a": {True: None}}, [date(2024, 1, 2)], {}, 1e-300]
)
def test_values_that_toml_lacks_come_back(read, held):
    assert read(Recipe([Holder(held=held)]).to_toml()).steps[0].held == held


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n[[step]]\nuse = "Imput"', "line 3: There is no step 'Imput'. Did you mean 'Impute'"),
        ('[[step]]\nuse = "Scale"\n[[step]]\nuse = "Scale"\nmetod = "x"', "line 5: .*Did you mean 'method'"),
        ('[[step]]\nuse = "Scale"\ncolumns = [\n"a",\n]\nmethod = "z"', "line 6: Scale: method='z'"),
        ('[[step]]\nuse = "Scale"\ncolumns = "numerc()"', "line 3: .*Did you mean 'numeric'"),
        ("[[step]]\nuse = 'Scale'\ncolumns = \"open('x').read()\"", "line 3: .* is not a selector"),
        ('[[step]]\nuse = "Drop"', "line 1: Drop needs 'columns'"),
        ('[[step]]\nmethod = "mean"', "line 1: Say which step"),
        ("[[step]]\nuse = Scale", "line 2: This is not valid TOML"),
        ('[[step]]\nuse = "Scale"\nuse = "Drop"\n\n\n', "line 3: This is not valid TOML"),
        ('[step]\nuse = "Scale"', r"line 1: Start each step with \[\[step\]\]"),
        ('\n[[steps]]\nuse = "Scale"', "line 2: .*Did you mean 'step'"),
        ('[[step]]\nuse = "os.system"', "line 2: There is no step"),
        ("[tables]\na = 3", "line 2: The table 'a' takes a path"),
        ('[tables.a]\npath = "a"\nshet = 1', "line 3: .*Did you mean 'sheet'"),
        ('[tables.a]\npath = "a"\n[[tables.a.step]]\nuse = "Scale"', "Scale learns from the rows"),
    ],
)
def test_mistakes_name_their_line(read, text, message):
    with pytest.raises(TabwrightError, match=message):
        read(text)


def test_paths_still_resolve_from_another_folder(tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    (tmp_path / "first/shops.csv").write_text("shop,size\na,1\nb,2\n")
    (tmp_path / "first/recipe.toml").write_text('[tables]\nshops = "shops.csv"')
    recipe, copy = Recipe.read(tmp_path / "first/recipe.toml"), tmp_path / "second/recipe.toml"
    assert tomllib.loads(recipe.to_toml(copy.parent)) == {"tables": {"shops": "../first/shops.csv"}}
    shops = pl.DataFrame({"shop": ["a", "b"]})
    for text in (recipe.to_toml(), recipe.to_toml(copy.parent)):
        copy.write_text(text)
        assert Recipe.read(copy).with_steps([steps.Join("shop", table="shops")]).fit_transform(shops)[
            1
        ].rows() == [("a", 1), ("b", 2)]


def test_a_table_keeps_its_steps_and_options(read):
    table = OtherTable(["/a.xlsx", "/b.xlsx"], [steps.Drop(["x"])], ["Unused."], {"sheet": 2})
    written = Recipe(tables={"a b": table, "frame": pl.DataFrame({"x": [1]})}).to_toml()
    again = read(written)
    assert vars(again.tables["a b"]) == vars(table) and again.to_toml() == written
    with pytest.raises(TabwrightError, match="'frame' has no path"):
        Recipe(tables={"frame": again.tables["frame"]}).fit(pl.DataFrame({"x": [1]}))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3@cret@localhost/shop?sslmode=require",
        "postgresql://ann@localhost/shop?password=s3cret&sslmode=require",
    ],
)
def test_a_password_is_never_written(url):
    written = Recipe(tables={"shop": url}).to_toml()
    assert tomllib.loads(written)["tables"]["shop"] == "postgresql://ann@localhost/shop?sslmode=require"
