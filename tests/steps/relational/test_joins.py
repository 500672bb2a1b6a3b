from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics.pairwise import haversine_distances

from tabwright import OtherTable, Recipe, TabwrightError
from tabwright.demo import demo
from tabwright.steps import Aggregate, Harmonise, Join, JoinAggregate


def fit(step, rows, other, **roles):
    other, rows = pl.DataFrame(other), pl.DataFrame(rows)
    return Recipe([step], tables={"o": other}).fit_transform(rows, **roles)


def test_a_repeated_key_is_named():
    with pytest.raises(TabwrightError, match="Join: The table 'o' has 2 rows with the key 'k' = 1"):
        fit(Join("k", table="o"), {"k": [2]}, {"k": [1, 2, 1], "v": [1, 2, 3]})
    fitted, _ = fit(Join("k", table="o"), {"k": [2]}, {"k": [2], "v": [1]})
    with pytest.raises(TabwrightError, match="'k' = 2"):
        fitted.transform(pl.DataFrame({"k": [2]}), tables={"o": pl.DataFrame({"k": [2, 2], "v": [1, 2]})})


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_missing_keys_never_match_and_are_audited(gap):
    fitted, joined = fit(Join("k", table="o"), {"k": [gap, 1.0, 5.0]}, {"k": [gap, gap, 1.0], "v": [1, 2, 3]})
    assert joined["v"].to_list() == [None, 3, None]
    kinds = ["missing_keys", "missing_keys", "unmatched_keys", "holds_table"]
    assert [finding.kind for finding in fitted.findings] == kinds
    assert "1 of 3 rows" in fitted.findings[2].message and "'k' = 5" in fitted.findings[2].message


def test_a_long_shuffled_table_keeps_its_order():
    keys = np.random.default_rng(0).permutation(300_000)
    _, joined = fit(Join("k", table="o"), {"k": keys}, {"k": np.arange(300_000), "v": -np.arange(300_000)})
    assert np.array_equal(joined["k"], keys) and np.array_equal(joined["v"], -keys)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([7, 8], ["007", "x"]),
        (["7.0", "8"], [7, 9]),
        ([7.0, 7.5], pl.Series([7, 8], dtype=pl.UInt8)),
        ([2**62, 2**62 + 1], [str(2**62), "1"]),
        (pl.Series([1, -1], dtype=pl.Int8), pl.Series([1, 2**64 - 1], dtype=pl.UInt64)),
        ([date(2024, 1, 2), date(2024, 1, 3)], [datetime(2024, 1, 2), datetime(2024, 1, 3, 9)]),
        ([date(2024, 1, 2), date(2024, 1, 3)], ["2024-01-02", "2024-03-01"]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), ["a", "B"]),
        ([True, False], [1, 2]),
    ],
)
def test_keys_of_different_types_match_by_value(ours, theirs):
    _, joined = fit(Join("k", table="o", other_on="j"), {"k": ours}, {"j": theirs, "v": [1, 2]})
    assert joined["v"].to_list() == [1, None]


def test_keys_that_become_equal_as_numbers_are_repeats():
    with pytest.raises(TabwrightError, match="2 rows with the key"):
        fit(Join("k", table="o"), {"k": [7]}, {"k": ["07", "7"], "v": [1, 2]})


@pytest.mark.parametrize(("strict", "oldest"), [(False, None), (True, None), (False, 5)])
def test_as_of_agrees_with_pandas(strict, oldest):
    random = np.random.default_rng(1)
    left = pd.DataFrame({"g": random.integers(5, size=300), "t": random.integers(100, size=300)})
    right = pd.DataFrame(
        {"g": random.integers(4, size=80), "t": random.integers(100, size=80), "v": range(80)}
    )
    right = right.drop_duplicates(["g", "t"])
    step = Join(["g", "t"], table="o", method="asof", strictly_earlier=strict, max_distance=oldest)
    options = {"on": "t", "by": "g", "allow_exact_matches": not strict, "tolerance": oldest}
    expected = pd.merge_asof(left.reset_index().sort_values("t"), right.sort_values("t"), **options)
    np.testing.assert_array_equal(fit(step, left, right)[1]["v"], expected.sort_values("index")["v"])


def test_as_of_compares_instants_and_refuses_to_guess_a_zone():
    step, nine = Join("t", table="o", method="asof"), pl.Series([datetime(2024, 7, 1, 9)])
    other = {"t": [datetime(2024, 7, 1, hour, tzinfo=UTC) for hour in (7, 8)], "v": [7, 8]}
    assert fit(step, {"t": nine.dt.replace_time_zone("Europe/Paris")}, other)[1]["v"].to_list() == [7]
    with pytest.raises(TabwrightError, match="time zone"):
        fit(step, {"t": nine}, other)


def test_the_nearest_place_is_that_of_the_haversine_formula():
    random = np.random.default_rng(2)
    here, there = (random.uniform([-90, -180], [90, 180], (rows, 2)) for rows in (100, 40))
    step = Join(["lat", "lon"], table="o", method="nearest", max_distance=1500)
    other = {"lat": there[:, 0], "lon": there[:, 1], "place": range(40)}
    _, joined = fit(step, {"lat": here[:, 0], "lon": here[:, 1]}, other)
    km = haversine_distances(np.radians(here), np.radians(there)) * 6371.0088
    near = km.min(axis=1) <= 1500
    assert 0 < near.sum() < 100
    np.testing.assert_array_equal(joined["place"], np.where(near, km.argmin(axis=1), np.nan))
    np.testing.assert_allclose(joined["o_distance"], np.where(near, km.min(axis=1), np.nan))


def test_fuzzy_matches_spellings_but_not_other_things():
    known = ["N102UW", "São Paulo", "Iran", "Marston", "Marsten", "Route 66"]
    asked = {"n102-uw": 0, "N102US": None, "N103UW": None, "SAO PUALO": 1, "Iraq": None, "Marstan": None}
    asked |= {"Marston": 3, "Ruote 66": 5, "Route 65": None, "": None}
    step = Join("k", table="o", method="fuzzy", max_distance=2)
    assert fit(step, {"k": list(asked)}, {"k": known, "v": range(6)})[1]["v"].to_list() == [*asked.values()]


def test_the_target_cannot_come_back_through_a_join():
    rows = {"k": [1, 2], "y": [5.5, 6.5]}
    for step in (Join("k", table="o"), JoinAggregate("k", table="o"), Join("k", table="o", method="asof")):
        fitted, _ = fit(step, rows, rows, target="y")
        assert not any("o.y" in column.sources for column in fitted.outputs)
        with pytest.raises(TabwrightError, match="own target"):
            fit(step.replace(take="y"), rows, rows, target="y")
    with pytest.raises(TabwrightError, match="by the target 'y'"):
        fit(Join("y", table="o"), rows, rows, target="y")
    past = Join("k", table="o", method="asof", strictly_earlier=True)
    assert fit(past, rows, rows, target="y")[1]["o_y"].to_list() == [None, 5.5]
    with pytest.raises(TabwrightError, match="same values as the target"):
        fit(JoinAggregate("k", table="o", method=["sum", "max"]), {"k": [1]}, rows, target="o_y_sum")


def test_a_child_table_is_summarised_only_before_each_cut_off():
    random = np.random.default_rng(3)
    child = pd.DataFrame({"k": random.integers(6, size=200), "at": random.integers(50, size=200)})
    child["x"] = random.integers(9, size=200)
    parents = pd.DataFrame({"k": random.integers(7, size=40), "t": random.integers(50, size=40)})
    step = JoinAggregate("k", table="o", time="at", window=20, method=["sum", "median", "distinct"])
    _, joined = fit(step, parents, child, time="t")
    for key, time, *summaries in joined.iter_rows():
        x = child.x[(child.k == key) & (child["at"] < time) & (child["at"] >= time - 20)]
        assert summaries == [len(x), x.sum(), x.median() if len(x) else None, x.nunique()]


def test_a_dated_child_needs_a_cut_off_when_rows_are_split_by_time():
    rows, child = (
        {"k": [1], "t": [date(2024, 1, 1)]},
        {"k": [1, 1], "at": [date(2023, 1, 1), date(2025, 1, 1)]},
    )
    with pytest.raises(TabwrightError, match="may hold later ones"):
        fit(JoinAggregate("k", table="o"), rows, child, time="t")
    assert fit(JoinAggregate("k", table="o", all_times=True), rows, child, time="t")[1]["o_rows"][0] == 2
    assert (
        fit(JoinAggregate("k", table="o", time="at", before=date(2024, 6, 1)), rows, child)[1]["o_rows"][0]
        == 1
    )


def test_buckets_named_by_their_start_cannot_be_joined_as_of():
    def joined(label):
        other = OtherTable(
            pl.DataFrame({"t": [1, 9], "x": [1, 3]}), [Aggregate(time="t", every=10, label=label)]
        )
        recipe = Recipe([Join("t", table="o", method="asof")], tables={"o": other})
        return recipe.fit_transform(pl.DataFrame({"t": [5, 10]}))[1]["x"].to_list()

    assert joined("end") == [None, 2.0]
    with pytest.raises(TabwrightError, match="label='end'"):
        joined("start")


MAIN = pl.DataFrame({"weight_kg": [70.0], "temp_c": [37.0], "sex": ["female"], "y": [1]})
CLINIC = pl.DataFrame({"Weight (lb)": [220.462262], "TempF": [212], "gender": ["F"], "y": [0], "room": [4]})


def test_a_draft_dictionary_finds_names_terms_and_units():
    fitted, stacked = fit(
        Harmonise.suggest(MAIN, {"o": CLINIC}).replace(source_as="from"), MAIN, CLINIC, target="y"
    )
    expected = {"weight_kg": [70.0, 100.0], "temp_c": [37.0, 100.0], "sex": ["female"] * 2, "y": [1, 0]}
    assert_frame_equal(stacked, pl.DataFrame(expected | {"from": ["main", "o"]}))
    assert "'room'" in fitted.findings[0].message


def test_nothing_is_stacked_under_new_rows():
    step = Harmonise(tables="o", dictionary={"sex": {"main": {"terms": {"female": "F"}}, "o": "gender"}})
    fitted, _ = fit(step, MAIN, CLINIC, target="y")
    expected = {"weight_kg": 70.0, "temp_c": 37.0, "sex": "F"}
    assert fitted.transform(MAIN.drop("y")).to_dicts() == [expected] and not fitted.tables
    assert fitted.transform_record(MAIN.drop("y").row(0, named=True)) == expected


def test_sources_must_agree_on_a_kind():
    with pytest.raises(TabwrightError, match="'a' is a number column in 'main' and a category column in 'o'"):
        demo(Harmonise(tables="o"), tables={"o": {"a": ["x"]}}, a=[1])
    coded = Harmonise(tables="o", dictionary={"a": {"main": {"terms": {1: "x"}}}})
    assert demo(coded, tables={"o": {"a": ["x"]}}, a=[1, 2, None]) == {"a": ["x", "2", None, "x"]}


def test_equally_near_places_go_to_the_first_in_any_batch():
    grid = [(key, north, east) for key in range(20) for north in (-1.0, 1.0) for east in range(-20, 20, 2)]
    places = pl.DataFrame(grid, ["key", "north", "east"], orient="row").with_columns(side="north")
    rows = {"key": np.arange(200) % 20, "north": np.zeros(200), "east": np.arange(200) // 10 * 2 - 20}
    fitted, batch = fit(Join(["key", "north", "east"], table="o", method="nearest"), rows, places)
    assert batch["side"].to_list() == [-1.0] * 200
    assert all(fitted.transform(pl.DataFrame(rows)[i]).equals(batch[i]) for i in range(0, 200, 9))
