import polars as pl
from polars.testing import assert_frame_equal

from tabwright import steps
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.prediction.shared_steps import shared_starts
from tabwright.recipe.runner import Fitting


def test_a_shared_start_and_the_rest_give_what_the_whole_recipe_does():
    rows = pl.DataFrame({"size": [1.0, None, 4.0], "kind": ["a", "b", "a"]})
    empty = Fitting(LocalTable(rows), Schema.of(rows))
    filled = empty.then(steps.Impute(["size"]))
    longer = filled.through([steps.Scale(["size"]), steps.OneHot()])
    recipes = [
        each.fitted() for each in (longer, filled.then(steps.OneHot()), filled, empty.then(steps.OneHot()))
    ]
    starts = shared_starts(recipes)
    assert [start and len(start.stages) for start, _ in starts.values()] == [1, 1, 1, None]
    for recipe, (start, rest) in starts.items():
        assert_frame_equal(rest.apply(start.apply(rows)[0] if start else rows)[0], recipe.apply(rows)[0])
