"""Every step keeps the contract, and every check of the contract can fail."""

import ctypes
import itertools
from typing import Literal

import polars as pl
import pytest

from tabwright import Recipe, steps
from tabwright.core import stats
from tabwright.core.expr import col
from tabwright.core.operations import Across, Block
from tabwright.core.schema import Column
from tabwright.core.step import BlockStep, ColumnStep, SupervisedColumnStep, TableStep
from tabwright.engines.local.table import LARGE
from tabwright.testing import (
    CHECKS,
    BrokenContract,
    Example,
    all_steps,
    check_engine,
    check_step,
    checks,
    examples_of,
)
from tabwright.testing.examples import methods_of


@pytest.mark.parametrize("step", all_steps(), ids=lambda step: step.__name__)
def test_a_step_keeps_the_contract(step):
    check_step(step)


def test_every_step_is_found_and_exported():
    exported = {getattr(steps, name) for name in dir(steps)}
    assert set(all_steps()) == exported, "Run: make steps"


def test_every_method_has_an_example():
    assert {example.step.method for example in examples_of(steps.Scale)} == set(methods_of(steps.Scale))
    assert len(methods_of(steps.Rolling)) == 10


def test_odd_names_are_ordinary_in_long_tables_and_with_roles():
    def prepared(city, time, y):
        rows = pl.DataFrame({city: ["a", "b", "b"] * LARGE, time: range(3 * LARGE), y: [0.5, 1, 2] * LARGE})
        recipe = Recipe([steps.TargetEncode()])
        return [recipe.fit_transform(rows, y, **{role: time})[1].rows() for role in ("time", "group")]

    assert prepared("^a$", "^b$", "^c$") == prepared("a", "b", "c")


ROWS = pl.DataFrame({"x": [1.0, 2.0, 4.0, 8.0], "z": [3.0, 1.0, 3.0, 1.0], "y": [0.5, 1.5, 2.5, 9.5]})
COUNTER = itertools.count()
SHARED = {}


class Plain(ColumnStep[float]):
    def learn(self, column, context):
        return (yield stats.mean(col(column)))

    def apply(self, x, state):
        return x - state


class Unrepeatable(Plain):
    def learn(self, column, context):
        return float(next(COUNTER))


class SecretlyLearns(Plain):
    learns = False


class Unsaveable(Plain):
    def learn(self, column, context):
        return {1.0}

    def apply(self, x, state):
        return x * len(state)


class TripsOnConstants(Plain):
    def learn(self, column, context):
        return 1 / (yield stats.std(col(column)))


class NotCrossFitted(SupervisedColumnStep[float]):
    def learn(self, column, context):
        SHARED["means"] = [*SHARED.get("means", [])[-5:], (yield stats.mean(col(context.target.column)))]
        return sum(SHARED["means"])

    def apply(self, x, state):
        return x + state


def block(function, sources=()):
    class Bad(BlockStep[None]):
        learns = False

        def plan(self, columns, state, schema):
            names = [column.name for column in columns]
            made = [Column("made", "number", sources=sources)]
            return Block(names, made, (), lambda frame: pl.DataFrame([function(frame, names)]))

    return Bad()


def across(function, **declared):
    class Bad(TableStep[None]):
        def plan(self, columns, state, schema):
            made = [Column("made", "number")]
            options = {"history": "all rows"} | declared
            return Across(schema.names, made, (), lambda frame, context: function(frame), **options)

    return Bad()


def overwrite(frame, names):
    ctypes.memset(frame.to_series().to_numpy().ctypes.data, 0, 8)
    return frame.to_series()


def remember(frame, names):
    SHARED["highest"] = max(SHARED.get("highest", 0), frame.to_series().abs().max())
    return frame.to_series() / SHARED["highest"]


ALONE, ROUGH = checks.a_row_alone_equals_the_batch, checks.rough_rows_have_a_defined_result
BAD = [
    (checks.input_is_unchanged, block(overwrite), "the input was changed"),
    (checks.learns_from_training_rows_only, block(remember), "new rows changed what it had learned"),
    (checks.learns_from_training_rows_only, Unrepeatable(), "a second fit"),
    (checks.learns_from_training_rows_only, SecretlyLearns(), "`learns` is false"),
    (checks.target_stays_out_of_features, across(lambda f: f.with_columns(made="y")), "its own target"),
    (checks.target_stays_out_of_features, NotCrossFitted(["x"]), "a training row's features"),
    (checks.saving_changes_nothing, Unsaveable(), "cannot be saved"),
    (ALONE, block(lambda f, _: f["x"] - (f["x"].mean() or 0)), "a row alone differs"),
    (ALONE, across(lambda f: f.with_columns(made=1).reverse()), "`keeps_rows` is untrue"),
    (ALONE, across(lambda f: f.with_columns(made=pl.len()), together=["z"]), "`together` is untrue"),
    (ALONE, across(lambda f: f.with_columns(made=1), history=None), "`history`"),
    (ROUGH, TripsOnConstants(), "training rows with gaps|constant columns: it raised ZeroDivisionError"),
    (
        ROUGH,
        block(lambda f, _: f["x"] * (f.height // f.height)),
        "new rows with no rows",
    ),
    (checks.odd_names_are_ordinary, block(lambda f, names: f.select(names[1]).to_series()), "with the names"),
    (checks.lineage_is_complete, block(lambda f, _: f["x"] + f["z"], ("x",)), "'z' changes an output"),
    (checks.lineage_is_complete, block(lambda f, _: f["x"], ("x", "w")), "not inputs"),
    (checks.lineage_is_complete, block(lambda f, _: f["x"].cast(pl.String)), "declared number"),
    (checks.lineage_is_complete, across(lambda f: f.with_columns(made=1, more=2)), "it gives"),
]


@pytest.mark.parametrize(("check", "step", "complaint"), BAD)
def test_a_bad_step_is_caught(check, step, complaint):
    with pytest.raises(BrokenContract, match=complaint):
        check_step(type(step), [Example(step, ROWS, "y")], [check])


def test_each_check_has_a_bad_step_and_passes_a_good_one():
    assert {check for check, *_ in BAD} == set(CHECKS)
    check_step(Plain, [Example(Plain(), ROWS, "y")])


class HalfShown(Plain):
    """
    >>> demo(HalfShown(), x=[1, 2])
    {'x': [1.0, 2.0]}
    """

    method: Literal["usual", "other"] = "usual"

    def learn(self, column, context):
        return 0.0 if self.method == "usual" else context.table("absent")


@pytest.mark.parametrize(
    ("step", "complaint"), [(Plain, "needs a worked example"), (HalfShown, "method='other'")]
)
def test_a_step_or_method_without_an_example_is_not_passed_over(step, complaint):
    with pytest.raises(BrokenContract, match=complaint):
        check_step(step)


def test_another_engine_is_compared_with_the_local_one():
    assert check_engine(steps.OneHot, lambda fitted, rows: fitted.transform(rows.lazy()).collect()) > 10
    assert check_engine(steps.OneHot, lambda fitted, rows: None) == 0
    with pytest.raises(BrokenContract, match="differs from the local one"):
        check_engine(steps.OneHot, lambda fitted, rows: fitted.transform(rows.reverse()))
