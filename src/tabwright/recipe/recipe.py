"""A recipe: the design of a preparation, before it has seen any rows."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from typing import Any

from tabwright.core.errors import TabwrightError
from tabwright.core.forks import refuse_if_forked
from tabwright.core.schema import Schema
from tabwright.core.signatures import method_taking
from tabwright.core.step import RowStep, Step
from tabwright.engines.choose import is_spark_frame, spark_engine
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Partitions
from tabwright.engines.partitioned.table import ROW, PartitionedTable, with_positions
from tabwright.io.declared_categories import declared_in, with_declared
from tabwright.io.files.inputs import remembers_inputs
from tabwright.io.frames import as_polars, library_of, like_input
from tabwright.options import RecipeOptions
from tabwright.recipe.code_columns import give_back, take_codes
from tabwright.recipe.display import recipe_html
from tabwright.recipe.file import read_recipe, to_toml
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.order import check_buckets, checked_steps
from tabwright.recipe.other_tables import OtherTable, with_other_tables
from tabwright.recipe.runner import Fitting


class Recipe:
    """Steps to run in order, and the other tables that they may name.

    >>> import polars as pl
    >>> from tabwright import steps
    >>> fitted = Recipe([steps.Impute(), steps.Scale()]).fit(pl.DataFrame({"age": [20, None, 40]}))
    >>> fitted.transform_record({"age": None})
    {'age': 0.0}
    """

    def __init__(
        self,
        steps: Iterable[Step[Any]] = (),
        *,
        tables: Mapping[str, Any] | None = None,
        reasons: Iterable[str] = (),
    ) -> None:
        self.steps, self.reasons = checked_steps(steps, reasons)
        self.tables = {
            name: table if isinstance(table, OtherTable) else OtherTable(table)
            for name, table in (tables or {}).items()
        }
        own = {name: table.steps for name, table in self.tables.items()}
        check_buckets(chain(self.steps, *own.values()), own)

    @staticmethod
    @remembers_inputs
    def read(path: str | PathLike[str], *, tables: Mapping[str, Any] | None = None) -> "Recipe":
        """Read a recipe file. `tables` takes the place of the paths that it gives."""
        steps, reasons, others = read_recipe(path, tables)
        return Recipe(steps, tables=others, reasons=reasons)

    def to_toml(self, folder: str | PathLike[str] | None = None) -> str:
        """The text of a recipe file. Paths are absolute, or relative to the `folder` that will hold it."""
        return to_toml(self.steps, self.reasons, self.tables, folder)

    def with_steps(self, steps: Iterable[Step[Any]], reasons: Iterable[str] = ()) -> "Recipe":
        """Other steps on the same tables."""
        return Recipe(steps, tables=self.tables, reasons=reasons)

    def __repr__(self) -> str:
        return "Recipe([" + "".join(f"\n    {step!r}," for step in self.steps) + "\n])"

    def _repr_html_(self) -> str:
        return recipe_html(self.steps, self.reasons)

    @remembers_inputs
    @method_taking(RecipeOptions)
    def fit(self, table: Any, options: RecipeOptions) -> FittedRecipe:
        """Learn from training rows."""
        return self._fitted(table, options)[0]

    @method_taking(RecipeOptions)
    def fit_transform(self, table: Any, options: RecipeOptions) -> tuple[FittedRecipe, Any]:
        """`fit`, and return the training rows prepared too: cross-fitted, filtered and resampled."""
        fitted, rows = self._fitted(table, options)
        if isinstance(rows, LocalTable):
            origins = rows.frame.get_column(ROW, default=None)
            frame = rows.frame if origins is None else rows.frame.drop(ROW)
            return fitted, like_input(frame, table, rows.own_arrays, origins)
        partitions = rows.materialized()
        return fitted, partitions if isinstance(table, Partitions) else partitions.to_frame()

    def _fitted(
        self, table: Any, options: RecipeOptions
    ) -> tuple[FittedRecipe, LocalTable | PartitionedTable]:
        refuse_if_forked()
        table = spark_engine(table).take_in(table) if is_spark_frame(table) else table
        source = table if isinstance(table, Partitions) else as_polars(table)
        if not source.height:
            raise TabwrightError("The table has no rows to learn from.")
        source, codes = take_codes(source, self.steps, {*options.identifiers, options.time, options.weight})
        rows: Any = PartitionedTable.of(source) if isinstance(source, Partitions) else LocalTable.of(source)
        schema = (
            rows.schema()
            if isinstance(source, Partitions)
            else with_declared(Schema.of(source), source, declared_in(table))
        )
        if library_of(table) == "pandas" and any(isinstance(step, RowStep) for step in self.steps):
            # Outside the schema, so that no step sees it. Each row that is left keeps its label in the index.
            rows = LocalTable(with_positions(rows.frame, 0))
        start = Fitting(rows, schema, task=options.task, seed=options.seed)
        start = start.with_roles(options.by_column(options.identifiers))
        end = with_other_tables(start, self.tables).through(self.steps)
        end.check_roles()
        fitted = end.fitted()
        return fitted, give_back(end.table, fitted, codes)
