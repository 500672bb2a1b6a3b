"""The options of the commands that learn from a table, as keyword arguments for their jobs."""

from pathlib import Path
from typing import Annotated, Any

from tabwright.cli.options import Engine, Master, Tables, Task, named_tables, option
from tabwright.core.errors import UsageError


def _column(name: str, help: str) -> Any:
    return option(name, "COL", help, "Columns")


RecipeFile = Annotated[
    Path | None, option("--recipe", "FILE", "A recipe file, in place of the automatic plan.")
]
Seed = Annotated[int, option("--seed", "N", "Sets every random choice. The default is 0.")]
Drop = Annotated[list[str] | None, _column("--drop", "Leave a column out. Repeat it for several.")]
Keep = Annotated[list[str] | None, _column("--keep", "Use a column that looks like a leak or an identifier.")]
Time = Annotated[str | None, _column("--time", "Learn from earlier rows and score on later ones.")]
Group = Annotated[str | None, _column("--group", "Score on groups that training has not seen.")]
Weight = Annotated[str | None, _column("--weight", "How much each row counts.")]


def planning_options(
    recipe: RecipeFile = None, tables: Tables = None, seed: Seed = 0, drop: Drop = None, keep: Keep = None
) -> dict[str, Any]:
    options = {"recipe": recipe, "seed": seed, "drop": drop or (), "keep": keep or ()}
    if not tables:
        return options
    if recipe is None:
        raise UsageError("--with gives a file for one of a recipe's tables. Name the recipe with --recipe.")
    from tabwright.recipe.recipe import Recipe

    return options | {"recipe": Recipe.read(recipe, tables=named_tables(tables))}


def splitting_options(
    task: Task = None,
    time: Time = None,
    group: Group = None,
    weight: Weight = None,
    engine: Engine = None,
    master: Master = None,
) -> dict[str, Any]:
    return {"task": task, "time": time, "group": group, "weight": weight, "engine": engine, "master": master}
