"""The first planning stage: after the table is read, and before any other table is read or joined.

It settles the time column, and then collects the steps that lead the recipe. `planner.py` is the second
stage, which sees only training rows. This one sees all rows, so it must not choose by the target's values.
"""

from collections.abc import Callable, Sequence
from os import PathLike

from tabwright.core.errors import UsageError
from tabwright.engines.local.table import LocalTable
from tabwright.options import DataOptions
from tabwright.recipe.order import split_assembly
from tabwright.recipe.other_tables import OtherTable
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.runner import Fitting
from tabwright.steps import FutureTarget, Lag, Rolling

Proposer = Callable[[Fitting[LocalTable], DataOptions], Recipe | None]
"""From the table with its roles, and options whose `time` is settled, to steps and the tables they name."""


def users_recipe(table: Fitting[LocalTable], options: DataOptions) -> Recipe | None:
    return options.recipe


PROPOSERS: Sequence[Proposer] = (users_recipe,)
"""In the order of their steps. The user's recipe is last, since only its steps may learn."""


def with_recipe_read(options: DataOptions) -> DataOptions:
    if isinstance(options.recipe, str | PathLike):
        return options.replace(recipe=Recipe.read(options.recipe, tables=options.tables), tables=None)
    if options.tables:
        raise UsageError("tables goes with a recipe file. Give a tw.Recipe its tables when you make it.")
    if not isinstance(options.recipe, Recipe | None):
        raise UsageError("recipe is a tw.Recipe, or the path of a recipe file.")
    return options


def plan_leading_steps(
    table: Fitting[LocalTable], options: DataOptions
) -> tuple[Fitting[LocalTable], Recipe | None]:
    """The table with its columns' roles, and the recipe to run on it, if any steps were proposed."""
    options = options.replace(time=_time_column(options))
    table = table.with_roles(options.by_column())
    proposed = [recipe for propose in PROPOSERS if (recipe := propose(table, options))]
    return table, _chained(proposed) if proposed else None


def _time_column(options: DataOptions) -> str | None:
    """The one that was named, or else the one along which the user's recipe looks back or ahead."""
    if options.time or options.independent or options.recipe is None:
        return options.time
    leading = split_assembly(options.recipe.steps)[0]
    ordered = [step for step in leading if isinstance(step, FutureTarget | Lag | Rolling)]
    return ordered[-1].order_by if ordered else None


def _chained(recipes: Sequence[Recipe]) -> Recipe:
    tables: dict[str, OtherTable] = {}
    for recipe in recipes:
        for name in tables.keys() & recipe.tables.keys():
            raise UsageError(f"Two tables are named {name!r}. Rename the one in the recipe.")
        tables |= recipe.tables
    steps = [step for recipe in recipes for step in recipe.steps]
    return Recipe(steps, tables=tables, reasons=[reason for recipe in recipes for reason in recipe.reasons])
