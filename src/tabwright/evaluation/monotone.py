"""Carrying monotone constraints from a table's columns through a fitted recipe to a learner's inputs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from tabwright import steps
from tabwright.core.errors import UsageError
from tabwright.core.formula import Formula
from tabwright.core.operations import Compute, Keep, Resample
from tabwright.core.schema import Schema
from tabwright.recipe.stage import Stage


class BrokenConstraint(UsageError):
    """A step could make predictions move against a monotone constraint."""


def directions_after(stages: Sequence[Stage], outputs: Schema, given: Mapping[str, int]) -> tuple[int, ...]:
    """For each feature: 1 if predictions may only rise with it, -1 if only fall, and else 0."""
    check_order_is_kept(stages, given)
    return tuple(given.get(column.name, 0) for column in outputs.features) if given else ()


def check_order_is_kept(stages: Sequence[Stage], names: Iterable[str]) -> None:
    for name, stage in product(names, stages):
        if not _keeps_order(stage, name):
            raise BrokenConstraint(
                f"{stage.step.title} uses {name!r} in a way that could break its constraint. Leave the "
                "column out of that step, or out of --increasing and --decreasing."
            )


def _keeps_order(stage: Stage, name: str) -> bool:
    """Whether the step leaves the column's order as it is, and lets no other feature depend on its value."""
    step, operation = stage.step, stage.operation
    if isinstance(operation, Keep | Resample):
        return True
    if not isinstance(operation, Compute):
        return name not in stage.reads
    made = [output for output, expr in operation.outputs.items() if name in expr.columns]
    if isinstance(step, steps.FlagMissing):
        return not step.applies_if or name not in Formula(step.applies_if).condition(stage.before).columns
    in_place = (steps.Impute, steps.Scale, steps.Clip, steps.Transform, steps.Ordinal)
    return not made or (
        made == [name] and isinstance(step, (*in_place, steps.PoolRare, steps.MergeSpellings))
    )
