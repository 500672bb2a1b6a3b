from datetime import date, datetime, timedelta

import polars as pl
import pytest

from tabwright import Recipe, TabwrightError, columns, steps
from tabwright.core.errors import UsageError
from tabwright.demo import demo


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ({}, "\ufeff Ｆｉne\xa0\n ﬁsh\x00\ufffd ", "fine fish"),
        ({"fold_case": False, "unicode": "NFC"}, "E\u0301 ﬁ", "É ﬁ"),
        ({"remove_accents": True}, "Crème 한글", "creme 한글"),
        ({"max_length": 4}, " abc def", "abc"),
        ({"trim": False, "remove_garbage": False}, " A\x07", " a\x07"),
        ({}, "\u200b", None),
    ],
)
def test_clean_text(options, given, expected):
    fitted, prepared = Recipe([steps.CleanText(**options)]).fit_transform(pl.DataFrame({"x": [given]}))
    assert prepared["x"][0] == fitted.transform_record({"x": given})["x"] == expected


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ({"mapping": {"1": "one"}}, [1, 2, None], ["one", "2", None]),
        ({"mapping": {1: 10, 2: None}}, [1, 2, 3], [10, None, 3]),
        ({"mapping": {"y": True}, "default": False}, ["y", "n", None], [True, False, None]),
        ({"mapping": {"true": "on", "false": "off"}}, [True, False], ["on", "off"]),
        ({"mapping": {"a": "b", "b": "a"}}, ["a", "b"], ["b", "a"]),
    ],
)
def test_recode(options, given, expected):
    assert demo(steps.Recode(["x"], **options), x=given)["x"] == expected


def test_recode_loses_no_training_value_in_silence():
    step = steps.Recode(["x"], mapping={"low": 1})
    with pytest.raises(TabwrightError, match="'x' holds 'high'"):
        demo(step, x=["low", "high"])
    assert demo(step, x=["low"], new={"x": ["low", "high"]})["x"] == [1, None]


def test_mark_missing():
    assert demo(steps.MarkMissing(), x=["?", "NA", "N/A"], n=[0, 1, 2]) == {
        "x": [None, "NA", None],
        "n": [0, 1, 2],
    }
    marked = demo(steps.MarkMissing(values=[0]), n=[0, 1], b=[False, True], s=["0", "1"])
    assert marked == {"n": [None, 1], "b": [False, True], "s": ["0", "1"]}
    assert demo(steps.MarkMissing(low=0, high=2), n=[-1, 0, 2, 3])["n"] == [None, 0, 2, None]
    days = [date(1900, 1, 1), date(2020, 1, 1)]
    assert demo(steps.MarkMissing(low="1950-01-01"), d=days)["d"] == [None, datetime(2020, 1, 1)]


def test_dates_from_epochs_and_from_text():
    moments = [datetime(1899, 12, 31, 23, 59, 58) + timedelta(days=37 * i, seconds=i) for i in range(2000)]
    assert demo(steps.SetType(["t"], type="date"), t=[str(moment) for moment in moments])["t"] == moments
    texts = ["2024-02-29", "2024-02-29T01:02Z", "2024-02-29 01:02:03.5Z", "86400", "2023-02-29", "soon", None]
    assert demo(steps.SetType(["t"], type="date"), t=["0"], new={"t": texts})["t"] == [
        *(datetime(2024, 2, 29), datetime(2024, 2, 29, 1, 2), datetime(2024, 2, 29, 1, 2, 3, 500_000)),
        *(datetime(1970, 1, 2), None, None, None),
    ]
    in_milliseconds = steps.SetType(["t"], type="date", unit="milliseconds")
    assert demo(in_milliseconds, t=[1_700_000_000_000])["t"] == [datetime(2023, 11, 14, 22, 13, 20)]


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({"type": "ratio"}, ["1", "x9"], "'x9', which cannot be read as numbers"),
        ({"type": "date"}, [1.7e15], "Check the unit"),
        ({"type": "ordinal", "order": ["low"]}, ["low", "high"], "'high', which the order does not list"),
    ],
)
def test_set_type_refuses_to_lose_values(options, values, message):
    with pytest.raises(TabwrightError, match=message):
        demo(steps.SetType(["x"], **options), x=values)


def test_declared_types_steer_later_steps():
    declare = [steps.SetType(["zip"]), steps.SetType(["id"], type="identifier")]
    prepared = demo([*declare, steps.OneHot(), steps.Scale(["n"])], zip=[501, 7], id=["a", "b"], n=[1, 3])
    assert prepared == {"id": ["a", "b"], "n": [-1, 1], "zip_7": [0, 1], "zip_501": [1, 0]}
    ordered = steps.SetType(["x"], type="ordinal", order=["z", "y", "x"])
    assert demo([ordered, steps.Recode(["x"], mapping={"y": "z"}), steps.Ordinal()], x=["x", "y", "z"])[
        "x"
    ] == [1, 0, 0]
    with pytest.raises(TabwrightError, match="declared ordinal"):
        demo([steps.SetType(["x"], type="ordinal"), steps.Impute(["x"], method="mean")], x=[1, 5])


def test_select_drops_columns_that_only_new_rows_have():
    table = pl.DataFrame({"a": [1], "b": [2], "id": [3], "y": [4]})
    fitted = Recipe([steps.Select(["a"])]).fit(table, "y", identifiers=["id"])
    new = {"extra": 0, "a": 5, "id": 6}
    assert fitted.transform(pl.DataFrame([new])).to_dicts() == [{"a": 5, "id": 6}]
    assert fitted.transform_record(new) == {"a": 5, "id": 6}


def test_rename_swaps_and_keeps_roles():
    assert demo(steps.Rename({"a": "*", "*": "a"}), **{"a": [1], "*": [2]}) == {"*": [1], "a": [2]}
    fitted = Recipe([steps.Rename({"y": "label"})]).fit(pl.DataFrame({"a": [1], "y": [2]}), "y")
    assert fitted.outputs["label"].role == "target"
    assert fitted.transform_record({"a": 3}) == {"a": 3}
    with pytest.raises(TabwrightError, match="already a column 'b'"):
        demo(steps.Rename({"a": "b"}), a=[1], b=[2])


def test_filter_rows_counts_what_is_unknown_and_spares_new_rows():
    table = pl.DataFrame({"age": [10, None, 30]})
    fitted, prepared = Recipe([steps.FilterRows("age > 18")]).fit_transform(table)
    assert prepared["age"].to_list() == [30]
    assert "dropped 1 row" in fitted.findings[0].message
    assert fitted.transform(table).equals(table)
    assert demo(steps.FilterRows("age > 18", keep_unknown=True), age=[10, None, 30]) == {"age": [None, 30]}
    with pytest.raises(TabwrightError, match="true or false"):
        demo(steps.FilterRows("age"), age=[1])


@pytest.mark.parametrize("keep", ["first", "last"])
def test_deduplicate_agrees_with_pandas(keep):
    table = pl.DataFrame({"*": [1, 2, None, 1, None, 2, 1], "^b$": ["x", "x", None, "x", None, "y", "x"]})
    repeated = table.to_pandas().duplicated(keep=keep).to_numpy()
    assert Recipe([steps.Deduplicate(keep=keep)]).fit_transform(table)[1].equals(table.filter(~repeated))


LABELLED = {"id": [1, 2, 1, 1, 2, None, None], "y": [0, None, 3, 3, 5, 6, 7]}


@pytest.mark.parametrize(
    ("conflicts", "labels"),
    [("majority", [3, 5, 6, 7]), ("mean", [2, 5, 6, 7]), ("drop", [5, 6, 7]), ("keep", [0, 5, 6, 7])],
)
def test_conflicting_labels_are_resolved(conflicts, labels):
    assert demo(steps.Deduplicate(["id"], conflicts=conflicts), target="y", **LABELLED)["y"] == labels


def test_conflicting_labels_are_refused_by_default():
    with pytest.raises(TabwrightError, match="where 'id' is 1, it is 0, 3"):
        demo(steps.Deduplicate(["id"]), target="y", **LABELLED)
    by_features = steps.Deduplicate(columns.everything(), conflicts="drop")
    assert demo(by_features, target="y", **LABELLED) == {"id": [2], "y": [5]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: steps.SetType(["x"], order=["a"]),
        lambda: steps.Recode(["x"], mapping={"a": 1, "b": "two"}),
        lambda: steps.MarkMissing(low=2, high=1),
        lambda: steps.Rename({"a": "c", "b": "c"}),
        lambda: steps.Impute(value=0),
        lambda: steps.Impute(method="constant", by="a"),
        lambda: steps.Impute(method="constant", value=float("nan")),
        lambda: steps.TfIdf(ngrams=(3, 2)),
        lambda: steps.Interact(method="sum", powers=True),
        lambda: steps.GroupStats(by=[]),
    ],
)
def test_senseless_options_are_refused(make):
    with pytest.raises(UsageError):
        make()
