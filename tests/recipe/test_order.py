import polars as pl
import pytest

from tabwright import Recipe, TabwrightError, steps
from tabwright.recipe.order import split_assembly

LAG = steps.Lag(order_by="t")
FUTURE = steps.FutureTarget("x", order_by="t", window=1)
BUCKETS = steps.Aggregate(time="t", every=5)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (steps.Smote(), steps.Scale()),
        (steps.Oversample(), steps.TargetEncode()),
        (steps.Undersample(), steps.SelectByScore(k=1)),
        (steps.Oversample(), LAG),
        (steps.DropOutliers(), LAG),
        (FUTURE, BUCKETS),
        (FUTURE, steps.Reshape(by="g")),
    ],
)
def test_a_wrong_order_is_refused_with_the_right_one(first, second):
    with pytest.raises(TabwrightError, match=f"Put {second.title} before {first.title}"):
        Recipe([first, steps.Drop(["z"]), second])
    assert Recipe([second, first]).steps == (second, first)


def test_the_window_of_a_future_target_reaches_no_feature():
    linear, events = steps.ImputeOrdered(order_by="t", method="linear"), FUTURE.replace(table="events")
    for listed in ([linear, FUTURE], [FUTURE, linear]):
        with pytest.raises(TabwrightError, match="carry_forward"):
            Recipe(listed)
    with pytest.raises(TabwrightError, match="label='end'"):
        Recipe([BUCKETS, events])
    assert len(Recipe([BUCKETS.replace(label="end"), events]).steps) == 2


def test_imputing_by_the_class_is_refused():
    with pytest.raises(TabwrightError, match="target 'y'"):
        Recipe([steps.Impute(by=["y"])]).fit(pl.DataFrame({"x": [1, None], "y": ["a", "b"]}), "y")


def test_table_steps_run_before_any_split():
    assert split_assembly([LAG, steps.Scale()]) == ([LAG], [steps.Scale()])
    with pytest.raises(TabwrightError, match="Put Lag before Scale"):
        split_assembly([steps.Scale(), LAG])


def test_a_recipe_file_gives_the_line_of_a_wrong_order(tmp_path):
    (path := tmp_path / "recipe.toml").write_text('[[step]]\nuse = "Smote"\n\n[[step]]\nuse = "Scale"\n')
    with pytest.raises(TabwrightError, match="line 4: Scale comes after Smote"):
        Recipe.read(path)
