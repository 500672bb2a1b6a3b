"""The findings and errors of steps, as data."""

import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.core.findings import Quote

SHOPS = {"shops": pl.DataFrame({"shop": ["a"], "size": [1]})}


@pytest.mark.parametrize(
    ("step", "rows", "kind", "count"),
    [
        (steps.MergeSpellings(), {"x": ["Secret", "Secret", "secret "]}, "spellings", None),
        (steps.MergeSpellings(), {"x": ["secret"] * 10 + ["secreet"]}, "typos", None),
        (steps.Join("shop", table="shops"), {"shop": ["a", "secret", "b"]}, "unmatched_keys", 2),
        (
            steps.Deduplicate(["x"], conflicts="keep"),
            {"x": ["secret"] * 2, "y": ["secret 1", "secret 2"]},
            "conflicting_labels",
            1,
        ),
        (steps.Smote(), {"x": [1, 2, 3, 4, 5], "y": ["a"] * 3 + ["secret"] * 2}, "few_neighbours", 2),
    ],
)
def test_cells_are_in_quotes_and_counts_are_fields(step, rows, kind, count):
    recipe = tw.Recipe([step], tables=SHOPS if kind == "unmatched_keys" else {})
    fitted = recipe.fit(pl.DataFrame(rows), "y" if "y" in rows else None)
    (finding,) = [each for each in fitted.findings if each.kind == kind]
    assert finding.count == count
    assert "secret" in finding.message
    assert not any("secre" in str(part).lower() for part in finding.parts if not isinstance(part, Quote))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (steps.Transform(method="log"), "^Transform: 'x' holds 0"),
        (steps.Bin(method="width", size=1e-9), "^Bin: In 'x': size="),
    ],
)
def test_an_error_names_its_column_once(step, message):
    with pytest.raises(tw.TabwrightError, match=message):
        tw.Recipe([step]).fit(pl.DataFrame({"x": [0, 1, 2]}))
