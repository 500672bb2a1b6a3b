import polars as pl
import pytest

from tabwright import Recipe, steps
from tabwright.demo import demo
from tabwright.steps.helpers.spelling_rules import spelling_merges

STATES = "AL AK AZ AR CA CO CT DE FL GA MA MD ME MI MN MO NC ND NE NY"


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"basic": 9, "BASIC": 2, " basic\t": 20}, {"BASIC": "basic", " basic\t": "basic"}),
        (
            {"Full time": 9, "full-time": 2, "FullTime": 1},
            {"full-time": "Full time", "FullTime": "Full time"},
        ),
        ({"M": 50, "m": 3, "F": 40, "Male": 5, "Female": 4}, {"m": "Male", "M": "Male", "F": "Female"}),
        ({"Y": 5, "N": 5, "Yes": 50, "No": 50}, {"Y": "Yes", "N": "No"}),
        ({"U.S.A.": 2, "United States of America": 9}, {"U.S.A.": "United States of America"}),
        (
            {"Oak St.": 2, "Oak Street": 9, "Elm Rd": 1, "Elm Road": 1},
            {"Oak St.": "Oak Street", "Elm Rd": "Elm Road"},
        ),
        ({"lf": 1, "LF": 2, "Low Fat": 3}, {"lf": "Low Fat", "LF": "Low Fat"}),
    ],
)
def test_variants_and_abbreviations_are_merged(counts, expected):
    assert spelling_merges(counts) == expected


@pytest.mark.parametrize(
    "levels",
    [
        [*STATES.split(), "Missing", "Not Disclosed"],
        ["A", "B", "C", "D", "F", "Absent", "A+", "A-"],
        ["XS", "S", "M", "L", "XL", "XXL", "XXXL", "Standard"],
        ["A", "AB", "B", "O"],
        ["A", "AA", "AAA", "AAAA"],
        ["I", "II", "III", "IV"],
        ["AA", "Aa", "aa"],
        ["mW", "MW"],
        ["dQw4w9Wg", "DqW4w9wG"],
        ["Stone_Brook", "Brookside"],
        ["No", "Yes", "No internet service", "Normal"],
        ["Car", "Caravan"],
        ["Con", "ConLD"],
        ["Twnhs", "TwnhsE"],
        ["reg", "Regular", "Regional"],
        ["LF", "Low Fat", "Lactose Free"],
        ["Oak St.", "Oak Street", "Oak Station"],
        ["1 2", "12", "1-2", "1.2"],
        ["", "?", "-"],
    ],
    ids="/".join,
)
def test_real_categories_stay_apart(levels):
    assert spelling_merges(dict.fromkeys(levels, 30)) == {}


def test_big_mart_ends_with_two_fat_contents(real_data):
    table = pl.read_csv(real_data / "big_mart_train.csv")
    prepared = Recipe([steps.MergeSpellings()]).fit_transform(table)[1]
    assert set(prepared["Item_Fat_Content"]) == {"Low Fat", "Regular"}
    assert prepared.drop("Item_Fat_Content").equals(table.drop("Item_Fat_Content"))


@pytest.mark.parametrize("rows", [50, 300, 1460])
def test_nothing_in_ames_is_merged(real_data, rows):
    table = pl.read_csv(real_data / "ames_train.csv", infer_schema=False).head(rows)
    assert Recipe([steps.MergeSpellings()]).fit_transform(table)[1].equals(table)


def test_typos_are_proposed_and_applied_on_request():
    colours = ["green"] * 20 + ["type1"] * 20 + ["gren", "geren", "type2", "grey"]
    fitted, prepared = Recipe([steps.MergeSpellings()]).fit_transform(pl.DataFrame({"c": colours}))
    assert prepared["c"].to_list() == colours
    assert fitted.learned()[0][1].rows() == [
        ("c", typo, "green", "typo", False) for typo in ("geren", "gren")
    ]
    assert "typos=True" in fitted.findings[0].message
    merged = demo(steps.MergeSpellings(typos=True, keep=["geren"]), c=colours)["c"]
    assert merged[-4:] == ["green", "geren", "type2", "grey"]


def test_new_rows_take_the_trained_spelling():
    new = {"plan": ["BASIC ", "l.f.", "lf", "Unseen ", None, "Aa"]}
    trained = ["basic", "Low Fat", "LF", "LF", "l.f.", "Aa", "AA"]
    expected = ["basic", "Low Fat", "Low Fat", "Unseen ", None, "Aa"]
    assert demo(steps.MergeSpellings(), plan=trained, new=new)["plan"] == expected
