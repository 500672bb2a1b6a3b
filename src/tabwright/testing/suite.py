"""Finding steps, and running each through every check, or on another engine against the local result."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeAlias

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.step import Step
from tabwright.recipe.fitted import FittedRecipe
from tabwright.testing import checks
from tabwright.testing.comparing import assert_same, under
from tabwright.testing.examples import Example, examples_of
from tabwright.testing.roughening import oddly_named, roughened

Check = Callable[[Example], None]

CHECKS: tuple[Check, ...] = (
    checks.input_is_unchanged,
    checks.learns_from_training_rows_only,
    checks.target_stays_out_of_features,
    checks.saving_changes_nothing,
    checks.a_row_alone_equals_the_batch,
    checks.rough_rows_have_a_defined_result,
    checks.odd_names_are_ordinary,
    checks.lineage_is_complete,
)
Engine: TypeAlias = Callable[[FittedRecipe, pl.DataFrame], pl.DataFrame | None]
"""Runs a fitted recipe on new rows, and gives them back in order; or None if it has no form for the step."""


def all_steps(package: str = "tabwright.steps") -> list[type[Step[Any]]]:
    """Every step defined in a module or under a package, except bases: those that other steps extend and
    that have no example of their own."""
    root = import_module(package)
    inner = [found.name for found in pkgutil.walk_packages(getattr(root, "__path__", []), f"{package}.")]
    found = [
        cls
        for module in (root, *map(import_module, inner))
        for cls in vars(module).values()
        if inspect.isclass(cls) and issubclass(cls, Step) and cls.__module__ == module.__name__
    ]
    steps = (cls for cls in found if not cls.__subclasses__() or ">>>" in (cls.__doc__ or ""))
    return sorted(steps, key=lambda cls: cls.__name__)


def check_step(
    step: type[Step[Any]], examples: Iterable[Example] | None = None, checks: Iterable[Check] = CHECKS
) -> None:
    """Raise `BrokenContract` unless the step keeps every promise, on its docstring's examples or on these."""
    with under(step.__name__):
        examples = examples_of(step) if examples is None else tuple(examples)
    for check in checks:
        for example in examples:
            with under(f"{check.__name__}, for {example!r}"):
                check(example)


def check_engine(step: type[Step[Any]], engine: Engine, *, tolerance: float = 0.0) -> int:
    """Compare an engine with the local one on plain and rough rows and odd names. Gives how many ran."""
    compared = 0
    for example in examples_of(step):
        trials = [("its own rows", example, example.rows)]
        trials += [(kind, example, rows) for kind, rows in roughened(example).items()]
        trials += [("odd names", odd, odd.rows) for odd in oddly_named(example)]
        for kind, trial, rows in trials:
            expected = None
            with suppress(TabwrightError):
                expected = trial.transform(rows)
            with under(f"{trial!r}, with {kind}"):
                if expected is not None and (found := engine(trial.fitted, rows)) is not None:
                    assert_same(found, expected, "the engine differs from the local one", tolerance)
                    compared += 1
    return compared
