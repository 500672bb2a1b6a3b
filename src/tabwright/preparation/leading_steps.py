"""The first planning stage: after the table is read, and before any other table is joined.

It settles the time column, and then collects the steps that lead the recipe. `planner.py` is the second
stage, which sees only training rows. This one sees all rows, so it must not choose by the target's values.
"""

from dataclasses import replace
from os import PathLike
from typing import Any

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.engines.local.table import LocalTable
from tabwright.io.catalog import find_table, tables_in
from tabwright.options import DataOptions
from tabwright.recipe.order import split_assembly
from tabwright.recipe.other_tables import with_other_tables
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.runner import Fitting
from tabwright.recipe.stage import prefixed
from tabwright.steps import FutureTarget, Lag, Rolling


def with_recipe_read(options: DataOptions) -> DataOptions:
    if isinstance(options.recipe, str | PathLike):
        options = options.replace(recipe=Recipe.read(options.recipe, tables=options.tables), tables=None)
    if options.tables:
        raise UsageError("tables goes with a recipe file. Give a tw.Recipe its tables when you make it.")
    if not isinstance(options.recipe, Recipe | None):
        raise UsageError("recipe is a tw.Recipe, or the path of a recipe file.")
    return options


def plan_leading_steps(
    table: Fitting[LocalTable], source: Any, options: DataOptions
) -> tuple[Fitting[LocalTable], Recipe | None]:
    """The table with its columns' roles and the other tables, and any recipe to run on it."""
    options = options.replace(time=_time_column(options))
    table, recipe = table.with_roles(options.by_column()), options.recipe
    if options.related is not None:
        if recipe and any(each.related for each in recipe.tables.values()):
            recipe = _with_tables_found(recipe, options)
        else:
            return _with_related(table, source, options)
    return with_other_tables(table, recipe.tables if recipe else {}, options.engine, options.master), recipe


def _time_column(options: DataOptions) -> str | None:
    """The one that was named, or else the one along which the user's recipe looks back or ahead."""
    if options.time or options.independent or options.recipe is None:
        return options.time
    leading = split_assembly(options.recipe.steps)[0]
    ordered = [step for step in leading if isinstance(step, FutureTarget | Lag | Rolling)]
    return ordered[-1].order_by if ordered else None


def _with_tables_found(recipe: Recipe, options: DataOptions) -> Recipe:
    """A recipe that has related tables is used as it stands, and `--related` only says where they are now."""
    if options.link or options.related_time:
        raise UsageError("The recipe already has its links and times. Edit those, or leave out --recipe.")
    offered, tables = tables_in(options.related), dict(recipe.tables)
    for name, table in recipe.tables.items():
        if table.related:
            try:
                found = find_table(name, offered)
            except TabwrightError as error:
                raise prefixed(f"In the table {name!r}: ", error) from None
            reading = {key: value for key, value in table.reading.items() if key not in ("sheet", "table")}
            tables[name] = replace(table, source=found.source, reading=reading | dict(found.reading))
    return Recipe(recipe.steps, tables=tables, reasons=recipe.reasons)


def _with_related(
    table: Fitting[LocalTable], source: Any, options: DataOptions
) -> tuple[Fitting[LocalTable], Recipe]:
    """The steps for the related tables, and then the user's own, which may use their features."""
    from tabwright.preparation.related.proposal import propose

    if options.time in table.awaited:
        raise UsageError(
            f"--related needs the time {options.time!r} among the table's own columns. "
            + suggestion(options.time or "", table.schema.names)
        )
    if (time := table.schema.with_role("time")) and time.kind not in ("date", "number"):
        raise TabwrightError(
            f"{time.name!r} holds neither dates nor numbers, so no record can be told to lie before it. "
            f"Read it as one with --type {time.name + '=date'!r}, or choose another --time."
        )
    own, proposal = options.recipe or Recipe(), propose(table, source, options)
    for name in own.tables.keys() & proposal.recipe.tables.keys():
        raise UsageError(f"Two tables are named {name!r}. Rename the one in the recipe.")
    selects = (options.plan or options.recipe is None) and not any(step.rebalances for step in own.steps)
    parts = [proposal.recipe, own, *[proposal.closing] * selects]
    recipe = Recipe(
        [step for part in parts for step in part.steps],
        tables=proposal.recipe.tables | own.tables,
        reasons=[reason for part in parts for reason in part.reasons],
    )
    return with_other_tables(proposal.start, own.tables), recipe
