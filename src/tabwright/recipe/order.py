"""Orders of steps that give a wrong result, refused before anything runs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.step import RowStep, Step, TableStep
from tabwright.steps import Aggregate, FutureTarget, ImputeOrdered, Join, JoinAggregate, Reshape


def checked_steps(
    steps: Iterable[Step[Any]] | Step[Any], reasons: Iterable[str]
) -> tuple[tuple[Step[Any], ...], tuple[str, ...]]:
    """Steps in a valid order, and a reason for each."""
    steps = (steps,) if isinstance(steps, Step) else tuple(steps)
    for step in steps:
        if not isinstance(step, Step):
            raise UsageError(f"A recipe is a list of steps, such as steps.Impute(), and {step!r} is not one.")
    reasons = tuple(reasons) or ("",) * len(steps)
    if len(reasons) != len(steps):
        raise UsageError(
            f"Give one reason for each step, not {len(reasons)} for {counted(len(steps), 'step')}."
        )
    check_order(steps)
    return steps, reasons


def check_order(steps: Sequence[Step[Any]]) -> None:
    for first, second in combinations(steps, 2):
        if first.rebalances and (second.scales or second.supervised) and not second.rebalances:
            raise _refusal(first, second, "learn from made-up class shares and repeated rows")
        if (
            isinstance(first, RowStep)
            and (first.learns or first.rebalances)
            and isinstance(second, TableStep)
        ):
            raise _refusal(first, second, "see other rows in training than it does later")
        _check_future(first, second)


def _check_future(first: Step[Any], second: Step[Any]) -> None:
    """Nothing from the window of a `FutureTarget` may reach the features."""
    if isinstance(first, FutureTarget) and (
        isinstance(second, Aggregate) or (isinstance(second, Reshape) and second.method == "wide")
    ):
        raise _refusal(first, second, "put later rows' values beside the targets that were made from them")
    for step, future in ((first, second), (second, first)):
        if isinstance(future, FutureTarget) and isinstance(step, ImputeOrdered) and step.reads_later_rows:
            raise TabwrightError(
                f"ImputeOrdered with method={step.method!r} reads later rows, from which FutureTarget makes "
                "the target. Use method='carry_forward'."
            )
    if isinstance(second, FutureTarget) and second.table and _labels_by_start(first, second.order_by):
        raise TabwrightError(
            f"Aggregate names each bucket of {second.order_by!r} by its start, so its summaries would "
            "overlap the window of FutureTarget. Give Aggregate label='end'."
        )


def _labels_by_start(step: Step[Any], time: str | None) -> bool:
    return isinstance(step, Aggregate) and bool(step.every) and (step.time, step.label) == (time, "start")


def check_buckets(steps: Iterable[Step[Any]], steps_of_tables: Mapping[str, Sequence[Step[Any]]]) -> None:
    """A bucket named by its start holds values from after that time, which a cut-off would let through."""
    for step in steps:
        if isinstance(step, JoinAggregate) or (isinstance(step, Join) and step.method == "asof"):
            time = step.time if isinstance(step, JoinAggregate) else step.other_keys[-1]
            if any(_labels_by_start(own, time) for own in steps_of_tables.get(step.table, ())):
                raise TabwrightError(
                    f"{step.title} reads the table {step.table!r} by {time!r}, which names each bucket by "
                    "its start, so it would see the future. Give that table's Aggregate label='end'."
                )


def split_assembly(steps: Sequence[Step[Any]]) -> tuple[Sequence[Step[Any]], Sequence[Step[Any]]]:
    """The leading steps that learn nothing, which run once before any split, and the steps of each fold."""
    first_learner = next((i for i, step in enumerate(steps) if step.learns), len(steps))
    for step in steps[first_learner:]:
        if isinstance(step, TableStep):
            raise _refusal(steps[first_learner], step, "run on each fold apart, without the rows around it")
    return steps[:first_learner], steps[first_learner:]


def _refusal(first: Step[Any], second: Step[Any], harm: str) -> TabwrightError:
    return TabwrightError(
        f"{second.title} comes after {first.title}, so it would {harm}. "
        f"Put {second.title} before {first.title}."
    )
