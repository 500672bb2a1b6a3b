"""Reading the table, and running the steps that come before any split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Finding, warn_of
from tabwright.core.operations import Across, Compute
from tabwright.core.schema import Schema
from tabwright.core.step import Step, TableStep
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Rows
from tabwright.io.frames import index_hint
from tabwright.io.options import read_options
from tabwright.io.read.reading import Reading
from tabwright.io.read.table import read_table
from tabwright.io.table_format import TableFormat
from tabwright.options import DataOptions
from tabwright.preparation.leading_steps import plan_leading_steps, with_recipe_read
from tabwright.preparation.row_keys import natural_key
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.order import split_assembly
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.runner import Fitting
from tabwright.recipe.stage import Stage, blaming
from tabwright.recipe.table_pruning import related_features
from tabwright.steps import Aggregate, Drop, FutureTarget, JoinAggregate, Reshape
from tabwright.steps.helpers.join_step import JoinedColumn, LinkStep
from tabwright.steps.helpers.ordered_step import OrderedStep
from tabwright.steps.refusals import is_reserved

_KEY_ROLES = ("identifier", "group", "time")


@dataclass(frozen=True)
class Assembled:
    """The well-formed rows in memory, or a sample of a large table's, after the steps before any split."""

    reading: Reading
    start: Fitting[LocalTable]
    """The table before any step, with its roles and the other tables."""
    assembly: FittedRecipe
    """The leading steps that join, aggregate or make the target, with the format of the file."""
    fitting: Fitting[LocalTable]
    """Its columns are their own sources."""
    recipe: Recipe | None
    automatic: bool
    """Whether the whole automatic plan follows the recipe. If not, its output is only encoded."""
    steps_done: int
    left_out: list[Finding]
    kept: frozenset[str]
    gap: float
    row_keys: tuple[str, ...]
    """The columns that tell which row a prediction is for."""
    numbered: bool
    """Whether the table has no key, so that only its position tells which row is which."""
    level_counts: Mapping[str, Mapping[Any, int]] = field(default_factory=dict)
    """The rows of each level in the whole table, where a model learned from more than this sample."""

    @property
    def format(self) -> TableFormat:
        assert self.assembly.format
        return self.assembly.format

    def file_columns(self, names: Sequence[str]) -> list[str]:
        """The columns behind these, as the user knows them: other tables' too, and no indicator columns."""
        own = [column.name for column in self.format.only(self.assembly.inputs_behind(names)).columns]
        return own + [
            name for name in self.assembly.outputs.sources_of(names) if name not in self.assembly.inputs
        ]

    def recipe_with(self, steps: Sequence[Step[Any]], reasons: Sequence[str]) -> Recipe:
        """The steps that were run here, and then these."""
        given, done = self.recipe or Recipe(), self.steps_done
        return given.with_steps([*given.steps[:done], *steps], [*given.reasons[:done], *reasons])

    @property
    def steps_to_do(self) -> Sequence[Step[Any]]:
        return self.recipe.steps[self.steps_done :] if self.recipe else ()

    @property
    def from_earlier_events(self) -> set[str]:
        """Summaries that are missing only where nothing had happened yet, which gives no future away."""
        return {each.column.name for each in _of_earlier_events(self.assembly.stages)}

    @property
    def dropped_by_recipe(self) -> list[str]:
        return _leading_drops(self.steps_to_do, self.fitting.schema)

    def repeated_on(self, table: Rows, format: TableFormat) -> tuple["Assembled", Rows]:
        """For a sample: the same steps, fitted on all the rows on their engine, and those rows after them."""
        start: Fitting[Any] = self.start
        end = replace(start, table=table).through(self.recipe.steps[: self.steps_done] if self.recipe else ())
        fitting = replace(self.fitting, schema=_as_sources(end.schema))
        return replace(self, assembly=replace(end.fitted(), format=format), fitting=fitting), end.table

    def named_in(self, findings: Sequence[Finding]) -> list[str]:
        """The findings' columns, with the marker and offset columns that reading added beside them."""
        names = [name for finding in findings for name in finding.columns]
        own = self.format.only(names).columns
        extras = [name for c in own if c.name in names for name in c.extras]
        return [*names, *(name for name in extras if name in self.fitting.schema)]


def assemble(source: Any, options: DataOptions) -> Assembled:
    options = with_recipe_read(options)
    reading = read_table(source, read_options(options.read), target=options.target, for_model=True)
    warn_of(reading.findings)
    frame = reading.frame.with_columns(reading.markers).filter(~reading.bad_rows)
    schema = reading.schema.updated(Schema.of(reading.markers))
    schema = schema.assign("feature", *(name for name in options.keep if name in schema))

    start = Fitting(LocalTable.of(frame), schema, task=options.task, seed=options.seed)
    start, recipe = plan_leading_steps(start, source, options)
    steps = recipe.steps if recipe else ()
    leading = split_assembly(steps)[0]
    end, done = _run_leading(start, leading)
    for name in (*end.awaited, *options.drop, *options.keep):
        is_a_source = name in options.drop and _made_from(name, end.schema, schema)
        if name not in end.schema and (name in end.awaited or name not in schema) and not is_a_source:
            hint = index_hint(source, name) or suggestion(name, end.schema.names)
            raise TabwrightError(f"{reading.name} has no column {name!r}. {hint}")

    # What a step takes from earlier rows may be as close to the target as it likes.
    from_history = [
        name for s in end.stages if isinstance(op := s.operation, Across) and op.history for name in op.writes
    ]
    from_history += [each.column.name for each in _of_earlier_events(end.stages) if each.source is None]
    assembly = replace(end.fitted(), format=reading.format)
    is_keyed = end.schema.with_role("identifier") is not None or not assembly.keeps_rows
    own = end.schema.without(related_features(end.stages, end.origins, end.schema))
    key = () if is_keyed else natural_key(end.table.frame, own)
    of_steps = [name for stage in end.stages for name in _keys_of(stage.step)]
    of_steps += [name for stage in end.stages for name in _links_of(stage.step, end) if name in own]
    row_keys = [c.name for c in end.schema if c.role in _KEY_ROLES or c.name in (*key, *of_steps)]
    return Assembled(
        reading,
        start,
        assembly,
        replace(end, schema=_as_sources(end.schema), stages=(), findings=()),
        recipe,
        options.plan or options.recipe is None,
        done,
        _left_out(end, options, reading, steps[done:]),
        frozenset([*options.keep, *from_history]),
        max((step.horizon for step in leading if isinstance(step, FutureTarget)), default=0.0),
        tuple(row_keys),
        numbered=not (is_keyed or key),
    )


def _as_sources(schema: Schema) -> Schema:
    return Schema(tuple(replace(column, sources=(column.name,)) for column in schema))


def _keys_of(step: Step[Any]) -> Sequence[str]:
    if isinstance(step, Aggregate | OrderedStep):
        return step.keys
    return step.by if isinstance(step, Reshape) else ()


def _of_earlier_events(stages: Sequence[Stage]) -> Iterator[JoinedColumn]:
    """Not the facts of a record that is only looked up, which may have been filled in since."""
    for stage in stages:
        step, time = stage.step, stage.before.with_role("time")
        if isinstance(step, JoinAggregate) and time and step.before == time.name:
            yield from (each for each in stage.state if each.summary != "last" or len(step.method) > 1)


def _links_of(step: Step[Any], end: Fitting[LocalTable]) -> Sequence[str]:
    """A prediction from related tables is of no use without the key of whom it is for."""
    return step.columns if isinstance(step, LinkStep) and end.origins[step.table].related else ()


def _run_leading(start: Fitting[LocalTable], leading: Sequence[Step[Any]]) -> tuple[Fitting[LocalTable], int]:
    """Run as few steps as will do: a step that imputes, for one, could hide a leak from the audit."""
    current, needed, done = start, start, 0
    for count, step in enumerate(leading, start=1):
        before, current = current, current.then(step)
        roles = [{c.name: c.role for c in each.schema if is_reserved(c)} for each in (before, current)]
        operation = current.stages[-1].operation
        writes_role = isinstance(operation, Compute) and not roles[1].keys().isdisjoint(operation.outputs)
        if isinstance(step, TableStep) or writes_role or roles[0] != roles[1]:
            needed, done = current, count
    return needed, done


def _left_out(
    end: Fitting[LocalTable], options: DataOptions, reading: Reading, rest: Sequence[Step[Any]]
) -> list[Finding]:
    """The columns that are out whatever the values of the training rows."""
    found = {}

    def leave(kind: str, name: str, why: str) -> None:
        if name in end.schema and name not in found:
            found[name] = Finding(kind, f"{name!r} {why}.", (name,))

    for finding in reading.findings:
        if finding.kind == "identifier":
            found |= {
                n: finding for n in finding.columns if n in end.schema and end.schema[n].role == "identifier"
            }
    for column in end.schema:
        if column.role == "identifier":
            leave("identifier", column.name, "is an identifier")
    for name in options.drop:
        leave("dropped", name, "was dropped on request")
        if made := _made_from(name, end.schema, reading.schema):
            found |= dict.fromkeys(made, Finding("dropped", f"{name!r} was dropped on request.", made))
    for name in _leading_drops(rest, end.schema):
        leave("dropped", name, "is dropped by the recipe")
    for stage in end.stages:
        if (
            isinstance(stage.operation, Compute)
            and (formula := stage.operation.outputs.get(options.target or "")) is not None
        ):
            for name in set(formula.columns) - {options.target, *options.keep}:
                leave("leak", name, "is what the target was made from")
    return list(dict.fromkeys(found.values()))


def _made_from(source: str, schema: Schema, own: Schema) -> tuple[str, ...]:
    """The features from another table's column, which is named as `table.column`."""
    return () if source in own else tuple(c.name for c in schema.features if source in c.sources[:1])


def _leading_drops(steps: Sequence[Step[Any]], schema: Schema) -> list[str]:
    names = []
    for step in takewhile(lambda step: isinstance(step, Drop), steps):
        with blaming(step):
            names += [column.name for column in step.select(schema)]
    return names
