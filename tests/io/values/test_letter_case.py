"""Case is a slip in a word, and a meaning in a key or a code."""

import polars as pl
import pytest

import tabwright as tw
from tabwright import Recipe, steps
from tabwright.demo import demo
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table
from tabwright.steps.helpers.spelling_rules import spelling_merges

pytestmark = pytest.mark.filterwarnings("ignore:.*rare spelling")

CODES = [
    ("0015g00000AbCdE", "0015g00000AbCde"),
    ("MW", "mW"),
    ("mW", "MW"),
    ("5 MW", "5 mW"),
    ("MB", "Mb"),
    ("mg", "Mg"),
    ("MPa", "mPa"),
    ("AB-123", "ab-123"),
    ("dQw4w9WgXcQ", "dqw4w9wgxcq"),
    ("xKcDq", "xkcdq"),
    ("AA", "Aa"),
]
WORDS = [
    ("basic", "BASIC"),
    ("Low Fat", "low fat"),
    ("Tier 1", "TIER 1"),
    ("Type2", "type2"),
    ("PayPal", "paypal"),
    ("McDonald", "MCDONALD"),
    ("PhD", "phd"),
    ("kWh", "KWH"),
    ("NY", "ny"),
    ("1st", "1ST"),
    (">50K", ">50k"),
    ("2 BHK", "2 bhk"),
    ("Zürich", "ZÜRICH"),
]


def column(usual, rare):
    return [usual] * 20 + [rare] + ["other"] * 20


@pytest.mark.parametrize(("usual", "rare"), CODES + WORDS)
def test_reading_and_the_step_merge_only_words(usual, rare):
    values = column(usual, rare)
    expected = values if (usual, rare) in CODES else column(usual, usual)
    assert tw.read(pl.DataFrame({"v": values}))["v"].to_list() == expected
    assert demo(steps.MergeSpellings(), v=values)["v"] == expected


@pytest.mark.parametrize(("known", "new"), CODES + WORDS)
def test_new_rows_match_only_words(known, new):
    values, rows = column(known, known), [new, f" {known} "]
    expected = [new if (known, new) in CODES else known, known]
    format = read_table(pl.DataFrame({"v": values})).format
    assert read_like(pl.DataFrame({"v": rows}), format, needed=["v"]).frame["v"].to_list() == expected
    assert demo(steps.MergeSpellings(), v=values, new={"v": rows})["v"] == expected


def test_a_key_seen_twice_does_not_absorb_its_neighbour(tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "account,n\n0015g00000AbCdE,1\n0015g00000AbCdE,2\n0015g00000AbCde,3\n"
    )
    assert tw.read(file)["account"].n_unique() == 2


@pytest.mark.parametrize("name", ["user_id", "CustomerID", "promo code"])
def test_words_in_a_column_named_like_a_key_are_keys(name):
    table = pl.DataFrame({name: column("anna", "Anna")})
    assert tw.read(table)[name].n_unique() == 3
    assert Recipe([steps.MergeSpellings()]).fit_transform(table)[1].equals(table)


def test_a_word_among_keys_is_a_key():
    values = ["a1b2c", "Zk9pQ", "77xYz", "q0Lm3", "p4RRt", "abcde"] * 4 + ["Abcde"]
    assert tw.read(pl.DataFrame({"v": values}))["v"].to_list() == values


def test_letters_common_in_both_cases_are_codes_unless_they_are_answers():
    assert spelling_merges({"a": 30, "A": 40, "b": 30, "B": 20}) == {}
    assert spelling_merges({"m": 30, "M": 40, "f": 30, "F": 20}) == {"m": "M", "F": "f"}


def test_the_plan_gives_each_code_a_flag():
    table = pl.DataFrame({"unit": column("MW", "mW") * 8, "y": [i / 7 % 3 for i in range(328)]})
    assert {"unit_MW", "unit_mW"} <= set(tw.prepare(table, "y").train.columns)


def test_joins_and_groups_keep_keys_apart(tmp_path):
    keys = ["0015g00000AbCdE", "0015g00000AbCde"]
    pl.DataFrame({"account": keys, "tier": [1, 2]}).write_csv(file := tmp_path / "accounts.csv")
    rows = tw.read(pl.DataFrame({"account": [keys[0]] * 9 + [keys[1]]}))
    joined = Recipe([steps.Join(["account"], table="accounts")], tables={"accounts": file}).fit_transform(
        rows
    )[1]
    assert joined["tier"].to_list() == [1] * 9 + [2]


def test_text_keys_keep_their_case_beside_numbers():
    other = pl.DataFrame({"k": ["7", "ab", "AB"], "tier": [1, 2, 3]})
    recipe = Recipe([steps.Join(["k"], table="other")], tables={"other": other})
    assert recipe.fit_transform(pl.DataFrame({"k": [7]}))[1]["tier"].to_list() == [1]
