"""A recipe that has learned, ready for new rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from os import PathLike
from typing import Any, TypeVar

import polars as pl

from tabwright import steps
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.operations import Across, Block, ColumnOperation, Compute
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.engines.choose import is_spark_frame
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Rows
from tabwright.io.frames import as_polars, like_input
from tabwright.io.saved.archive import save
from tabwright.io.table_format import TableFormat
from tabwright.options import NewRowOptions
from tabwright.recipe.conform import conform_column, empty_column
from tabwright.recipe.large_tables import OpenTables, run_operation
from tabwright.recipe.new_rows import take_in
from tabwright.recipe.stage import Stage, blaming
from tabwright.recipe.table_origins import TableOrigin, open_for_new_rows, tables_read
from tabwright.recipe.table_pruning import related_features, without_unused

T = TypeVar("T")


class FittedRecipe(Record, eq=False):
    inputs: Schema
    outputs: Schema
    stages: tuple[Stage, ...]
    findings: tuple[Finding, ...] = ()
    """What the steps noticed while they learned."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """The other tables that new rows need, as they were in training after their own steps."""
    origins: Mapping[str, TableOrigin] = field(default_factory=dict)
    format: TableFormat | None = None
    """How the training file was read, where `train` or `prepare` read one."""

    def __repr__(self) -> str:
        return f"FittedRecipe([{', '.join(stage.step.title for stage in self.stages)}])"

    def _repr_html_(self) -> str:
        from tabwright.recipe.display import fitted_html

        return fitted_html(self.stages, len(self.inputs.columns), len(self.outputs.features))

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(replace(self)))  # Without the cached closures, which cannot be copied to workers.

    @fork_safe
    def transform(self, table: T, *, tables: Mapping[str, Any] | None = None, related: Any = None) -> T:
        """Prepare new rows, dropping none, and return the kind of table that was given.

        `tables` replaces any of the recipe's other tables by a frame or a path. `related` says where the
        related tables are now.
        """
        source = table if is_spark_frame(table) else as_polars(table)
        rows = take_in(self, source, NewRowOptions(related=related), tables)
        warn_of(rows.findings)
        if isinstance(rows.table, LocalTable):
            return like_input(rows.prepared(), table, rows.table.own_arrays)
        return rows.prepared().to_frame()

    def open_tables(
        self, given: Mapping[str, Any] | None = None, options: NewRowOptions | None = None
    ) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
        """The other tables for new rows: each as given, or else from its file, or else from its snapshot."""
        if isinstance(given, OpenTables):  # From an earlier call.
            return given, []
        self._check_table_names(given)
        if options and options.related is not None and not self.has_related:
            raise UsageError("This was trained with no related tables. Leave out --related.")
        stages, origins = self._in_use
        return open_for_new_rows(origins, tables_read(stages, origins), given or {}, options)

    def apply(
        self, frame: pl.DataFrame, tables: Mapping[str, pl.DataFrame] | None = None
    ) -> tuple[pl.DataFrame, list[Finding]]:
        """The steps alone, on rows that have been read, with their findings. `tables` is as for `run`."""
        leaving = self.leaving(frame.columns)
        table, findings = self.run(LocalTable.of(self.entering(frame)), tables)
        return leaving(table.frame), findings

    def entering(self, frame: pl.DataFrame) -> pl.DataFrame:
        """New rows with each column that the steps read, in the kind that they were fitted on."""
        present = {values.name: values for values in frame.iter_columns()}
        for column in self.read_by_steps:
            given = present.get(column.name)
            present[column.name] = (
                empty_column(column, frame.height) if given is None else conform_column(given, column)
            )
        return frame.with_columns(present.values())

    def leaving(self, present: Collection[str]) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """What puts the result in order, less the outputs that the `present` inputs cannot give."""
        unmade, names = self.unmade(set(present)), self.outputs.names

        def arranged(frame: pl.DataFrame) -> pl.DataFrame:
            made = {values.name: values for values in frame.iter_columns() if values.name not in unmade}
            ordered = [made.pop(name) for name in names if name in made] + list(made.values())
            return pl.DataFrame(ordered or None, height=frame.height)

        return arranged

    def run(
        self,
        table: Rows,
        tables: Mapping[str, pl.DataFrame] | None = None,
        amended: Callable[[Stage, ColumnOperation], ColumnOperation] = lambda _, operation: operation,
    ) -> tuple[Rows, list[Finding]]:
        """Carry out the plan on any engine's table, which already has the fitted columns and types.

        `tables` is what `open_tables` gave. By default, they are opened now.
        `amended` may add to an operation.
        """
        self._check_table_names(tables)
        tables, findings = self.open_tables() if tables is None else (tables, [])
        tables = OpenTables(tables)
        tables.update((name, copy) for name, copy in self.tables.items() if name not in tables)
        for stage, operation in self.plan():
            context = Context(stage.step.title, stage.before, tables=tables)
            with blaming(stage.step):
                table = run_operation(table, amended(stage, operation), context)
            findings += context.findings
        return table, findings

    @fork_safe
    def transform_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Prepare one record, with the same result as in a batch. Other tables are read only once."""
        return self._record_function(record)

    def to_sql(self, table: str | Sequence[str], dialect: str = "duckdb", *, keep: Sequence[str] = ()) -> str:
        """One SELECT of the features, for `duckdb`, `postgres`, `sqlite` or `spark`.

        `table` is an exact name, or a list such as `["schema", "table"]`. `keep` names other columns to
        select, such as a key or the target.
        """
        from tabwright.engines.sql.query import as_select
        from tabwright.recipe.sql_reading import reading_of

        known = self.inputs.updated(self.outputs)
        kept = [known[name].name for name in ([keep] if isinstance(keep, str) else keep)]
        names = [name for name in kept if name not in self.outputs]
        names += [column.name for column in self.outputs if column.role == "feature" or column.name in kept]
        plan = [(stage.step.title, operation) for stage, operation in self.plan()]
        return as_select(plan, self.inputs, names, table, dialect, reading_of(self.inputs, self.format), kept)

    def inputs_behind(self, names: Collection[str]) -> list[str]:
        traced = set(self.outputs.sources_of(names))
        return [name for name in self.inputs.names if name in traced]

    def for_outputs(self, names: Collection[str]) -> "FittedRecipe":
        """The same recipe, needing only the input columns behind these outputs."""
        if (wanted := frozenset(names)) not in self._narrowed:
            outputs = self.outputs.without(self.related_features - wanted)
            roles = (replace(c, role="feature" if c.name in wanted else "identifier") for c in outputs)
            self._narrowed[wanted] = replace(self, outputs=Schema(tuple(roles)))
        return self._narrowed[wanted]

    @cached_property
    def _narrowed(self) -> dict[frozenset[str], "FittedRecipe"]:
        """Kept, since each works out its plan once and may then serve many calls."""
        return {}

    @cached_property
    def related_features(self) -> set[str]:
        return related_features(self.stages, self.origins, self.outputs)

    def followed_by(self, later: "FittedRecipe") -> "FittedRecipe":
        """One recipe from two, of which the later was fitted on some of this one's outputs."""
        stages, schema = list(self.stages), self.outputs
        for stage in later.stages:
            stages.append(replace(stage, before=schema))
            schema = stages[-1].after
        return replace(self, outputs=schema, stages=tuple(stages), findings=self.findings + later.findings)

    def keeping(self, names: Collection[str]) -> "FittedRecipe":
        """The same recipe, passing on columns that it dropped, such as a key."""
        stages, schema = [], self.inputs
        for stage in self.stages:
            kept = [name for name in stage.columns if name in names and isinstance(stage.step, steps.Drop)]
            columns = tuple(name for name in stage.columns if name not in kept)
            stages.append(replace(stage, before=schema, columns=columns))
            schema = stages[-1].after.assign("identifier", *kept)
        for name in names:
            if self.inputs[name].name not in schema:
                raise TabwrightError(f"A step makes features of {name!r}, so it cannot be kept. Use a key.")
        roles = (replace(c, role=self.outputs[c.name].role) if c.name in self.outputs else c for c in schema)
        return replace(self, outputs=Schema(tuple(roles)), stages=tuple(stages))

    def learned(self) -> list[tuple[str, pl.DataFrame]]:
        """Each step's name, and what it learned as a table."""
        return [(stage.step.title, stage.learned()) for stage in self.stages]

    def lineage(self) -> dict[str, tuple[str, ...]]:
        """The input columns behind each output column."""
        return {column.name: column.sources for column in self.outputs}

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        save(self, path, overwrite=overwrite)

    @property
    def keeps_rows(self) -> bool:
        """Whether new rows come out as they went in: none aggregated or reshaped."""
        return all(op.keeps_rows for _, op in self.plan() if isinstance(op, Across))

    @property
    def stands_alone(self) -> bool:
        """Whether no step reads other rows or other tables."""
        return not any(isinstance(operation, Across) for _, operation in self.plan())

    def plan(self) -> Iterator[tuple[Stage, ColumnOperation]]:
        """What happens to new rows: every stage but those for training rows only."""
        for stage in self._in_use[0]:
            if isinstance(operation := stage.for_new_rows, Compute | Block | Across):
                yield stage, operation

    @property
    def has_related(self) -> bool:
        return any(origin.related for origin in self.origins.values())

    @cached_property
    def _in_use(self) -> tuple[Sequence[Stage], Mapping[str, TableOrigin]]:
        """The steps and the tables, less the features of related tables that no output needs."""
        if not self.has_related:
            return self.stages, self.origins
        return without_unused(self.stages, self.origins, self.outputs.names)

    @cached_property
    def needed(self) -> list[str]:
        """The inputs behind the features. After a frame, one that no step reads may be left out."""
        sources = {source for column in self.outputs.features for source in column.sources}
        return [c.name for c in (self.inputs if self.format else self.read_by_steps) if c.name in sources]

    @cached_property
    def read_by_steps(self) -> list[Column]:
        sources = {source for stage, op in self.plan() for source in stage.before.sources_of(op.reads)}
        return [column for column in self.inputs if column.name in sources]

    def _check_table_names(self, given: Mapping[str, Any] | None) -> None:
        for name in (given or {}).keys() - self.tables.keys():
            raise TabwrightError(f"New rows need no table named {name!r}. {suggestion(name, self.tables)}")

    def unmade(self, present: Collection[str]) -> set[str]:
        """The columns that cannot be made from those present, such as the target of new rows."""
        if absent := [name for name in self.needed if name not in present]:
            raise TabwrightError(
                f"The recipe needs {quoted(absent)}, which the new rows do not have. "
                "Add the column, with empty cells where the value is unknown."
            )
        lacking = {column.name for column in self.inputs if column.name not in present}
        unmade = {column.name for column in self.outputs if not lacking.isdisjoint(column.sources)}
        unknown = set(present) if self.drops_unknown else set()
        return unmade | ((lacking | unknown) - set(self.outputs.names))

    @cached_property
    def drops_unknown(self) -> bool:
        return any(stage.step.drops_unknown for stage in self.stages)

    @cached_property
    def _record_function(self) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
        from tabwright.recipe.one_record import record_function

        return record_function(self)
