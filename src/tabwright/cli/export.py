"""`tabwright export`."""

import warnings
from typing import Annotated

from tabwright.cli.arguments import Saved, option
from tabwright.cli.terminal import say


def export(
    saved: Saved,
    sql: Annotated[str, option("--sql", "DIALECT", "duckdb, postgres, sqlite or spark.")],
    table: Annotated[str, option("--table", "NAME", "The table that the query reads, by its exact name.")],
    schema: Annotated[
        list[str] | None,
        option("--schema", "NAME", "The table's schema. Give a catalogue first, if need be."),
    ] = None,
    keep: Annotated[
        list[str] | None, option("--keep", "COL", "Also select this column, such as a key.")
    ] = None,
) -> None:
    """Print a fitted recipe as one SELECT of its features."""
    from tabwright.api.load import load_recipe

    recipe = load_recipe(saved)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        print(recipe.to_sql(table=[*(schema or ()), table], dialect=sql, keep=keep or ()))
    for warning in caught:
        say(f"Warning: {warning.message}", "yellow")
