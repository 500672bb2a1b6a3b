import numpy as np
import pandas as pd
import pytest

from tabwright import Recipe, steps
from tabwright.engines.local.table import LARGE


@pytest.mark.parametrize("rows", [200, LARGE])
def test_writing_to_a_result_changes_nothing_else(rows):
    random = np.random.default_rng(0)
    x, gaps = random.normal(size=rows), np.where(random.random(rows) < 0.1, np.nan, 1.0)
    table = pd.DataFrame({"x": x, "gappy": x * gaps, "plain": x, "plan": random.choice(["a", "b"], rows)})
    recipe = Recipe(
        [
            steps.Scale(["x", "gappy"]),
            steps.Derive({"twin": "x"}),
            steps.OneHot(["plan"]),
            steps.Impute(["x"], method="random"),
        ]
    )
    before = table.copy()
    fitted, prepared = recipe.fit_transform(table)
    expected = fitted.transform(table.assign(x=x * gaps)).copy()
    for result in (prepared, fitted.transform(table)):
        assert result["gappy"].isna().equals(table["gappy"].isna())
        for position, name in enumerate(result):
            others = result.drop(columns=name).copy()
            result.iloc[:, position] = 0
            pd.testing.assert_frame_equal(result.drop(columns=name), others)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(fitted.transform(table.assign(x=x * gaps)), expected)
