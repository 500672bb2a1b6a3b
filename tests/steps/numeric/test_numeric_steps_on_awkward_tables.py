"""Every method of the numeric steps, on tables with little or nothing to learn from."""

from typing import get_args, get_type_hints

import numpy as np
import polars as pl
import pytest

from tabwright import Recipe, TabwrightError, steps
from tabwright.io.saved.archive import load

pytestmark = pytest.mark.filterwarnings("error")

NAMES = (
    "Normalize Transform Bin Clip DropOutliers FlagOutliers Undersample Oversample Smote DropConstant "
    "DropCorrelated SelectByScore SelectBySearch SelectByModel PCA KernelPCA"
)
STEPS = [
    kind(**({"method": method} if method else {}), **({"edges": [2]} if method == "edges" else {}))
    for kind in (getattr(steps, name) for name in NAMES.split())
    for method in get_args(get_type_hints(kind).get("method")) or [None]
]
RANDOM = np.random.default_rng(0)
AWKWARD = pl.DataFrame(
    {
        "^gain$": [np.nan, np.inf, None, *RANDOM.lognormal(size=27)],
        "*": RANDOM.integers(1, 100, 30, dtype=np.uint8),
        'size "cm"': 1.7e9 + RANDOM.random(30),
        "constant": [0.1] * 30,
        "once": [None] * 29 + [2.0],
        "empty": pl.Series([None] * 30, dtype=pl.Float64),
        "flag": [True, False, None] * 10,
        "label": [*"ab" * 14, None, "c"],
        "^y$": ["no", "no", "yes"] * 9 + [None, "no", "rare"],
    }
)
BARE = {
    "one row": {"x": [1.0], "^y$": ["a"]},
    "constants": {"x": [0.1] * 6, "z": [7] * 6, "^y$": [*"aaaabb"]},
    "one class": {"x": [1, 2, 3, 5, 8], "z": [1, 1, 2, 2, 4], "^y$": [*"aaaaa"]},
    "no columns": {"^y$": [*"aab"]},
    "twins": {"x": [1, 2, 3, 5, 8], "z": [1, 2, 3, 5, 8], "^y$": [0.5, 1, 1.5, 2.5, 4]},
    "apart": {"x": [1, 2, 3, None, None, None], "^y$": [None, None, None, "a", "a", "b"]},
}


def assert_finite(frame):
    assert all(values.alias("").is_finite().all() for values in frame if values.dtype.is_float())


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_awkward_values_and_names(step, tmp_path):
    fitted, training = Recipe([step]).fit_transform(AWKWARD, "^y$")
    fitted.save(tmp_path / "saved")
    batch = load(tmp_path / "saved").transform(AWKWARD)
    assert batch.equals(fitted.transform(AWKWARD)) and batch.columns == training.columns
    assert_finite(batch)
    assert_finite(training)
    for row in (3, 29):
        assert fitted.transform_record(AWKWARD.row(row, named=True)) == batch.row(row, named=True)
    assert fitted.transform(AWKWARD.clear()).schema == batch.schema
    assert all(fitted.lineage().values())
    assert fitted.learned()[-1][0] == step.title


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize("table", BARE)
def test_bare_tables_give_finite_results_or_a_reason(step, table):
    frame = pl.DataFrame(BARE[table], strict=False)
    try:
        fitted, training = Recipe([step]).fit_transform(frame, "^y$")
    except TabwrightError as error:
        reason = {"one row": "Fewer than two", "twins": "is numeric", "apart": "more rows"}[table]
        assert reason in str(error)
    else:
        assert_finite(training)
        assert fitted.transform(frame).height == frame.height
        assert fitted.learned()[0][0] == step.title


@pytest.mark.parametrize(
    "step",
    [
        steps.PCA(),
        steps.SelectBySearch(),
        steps.Smote(),
        steps.ImputeModel(),
        steps.Spline(),
        steps.Bin(method="kmeans"),
    ],
    ids=repr,
)
def test_the_largest_floats_are_refused_with_a_remedy(step):
    rows = pl.DataFrame(
        {"x": [-1.7e308, 1.7e308, *range(10)], "z": range(12), "y": [*"aaa", *"b" * 9]}, strict=False
    )
    with pytest.raises(TabwrightError, match=r"'x' holds numbers too large.*MarkMissing"):
        Recipe([step]).fit(rows, "y")
