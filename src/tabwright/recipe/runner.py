"""The one runner. It owns the training rows, the folds and lineage, so that no step can leak."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, Self

import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.expr import Expr, col, literal, where
from tabwright.core.findings import Finding, Tally
from tabwright.core.operations import FOLD, Across, Block, Compute, Keep, Resample
from tabwright.core.options import TaskChoice
from tabwright.core.schema import Column, Role, Schema
from tabwright.core.stats import Learning, T
from tabwright.core.step import RowStep, Step, SupervisedBlockStep, SupervisedColumnStep
from tabwright.core.target import Target, learn_target
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Rows
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.large_tables import run_operation
from tabwright.recipe.stage import Stage, blaming
from tabwright.recipe.table_copies import with_saved_copies
from tabwright.recipe.table_origins import TableOrigin
from tabwright.steps.clean.columns import Drop

CROSS_FITTING_FOLDS = 5


@dataclass(frozen=True)
class Fitting(Generic[Rows]):
    """A recipe fitted up to some step. It is immutable, so recipes that start alike can share one."""

    table: Rows
    schema: Schema
    awaited: Mapping[str, Role] = field(default_factory=dict)
    """Roles of the columns that a step has yet to make."""
    task: TaskChoice | None = None
    known_target: Target | None = None
    seed: int = 0
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    origins: Mapping[str, TableOrigin] = field(default_factory=dict)
    """Where the other tables came from, and how they were read."""
    removed: frozenset[str] = frozenset()
    """Columns that were taken out as empty or as leaks. Later steps that list them pass them over."""
    stages: tuple[Stage, ...] = ()
    findings: tuple[Finding, ...] = ()

    def through(self, steps: Sequence[Step[Any]]) -> Self:
        return reduce(lambda fitting, step: fitting.then(step), steps, self)

    def then(self, step: Step[Any]) -> Self:
        with blaming(step):
            return self._fit(step)

    def fitted(self) -> FittedRecipe:
        """The steps so far, ready for new rows."""
        inputs = self.stages[0].before if self.stages else self.schema
        origins = {
            name: self.origins.get(name) or TableOrigin(frame, Schema.of(frame))
            for name, frame in self.tables.items()
        }
        return with_saved_copies(
            FittedRecipe(inputs, self.schema, self.stages, self.findings, self.tables, origins)
        )

    def with_roles(self, roles: Mapping[str, Role]) -> Self:
        schema = self.schema.updated(
            replace(self.schema[n], role=r) for n, r in roles.items() if n in self.schema
        )
        return replace(self, schema=schema, awaited={n: r for n, r in roles.items() if n not in schema})

    def check_roles(self) -> None:
        """Raise the error for a named column that never appeared."""
        for name in self.awaited:
            self.schema[name]

    def target(self) -> Target:
        column = self.schema.with_role("target")
        if column is None:
            self.check_roles()
            raise TabwrightError("This step learns from the target. Name one with target= or --target.")
        if self.known_target and self.known_target.column == column:
            return self.known_target
        return self.learn(learn_target(column, self.task))

    def learn(self, learning: Learning[T], context: Context | None = None) -> T:
        """Answer requests until the learning is done."""
        rounds, answers = stats.together([learning]), None
        while True:
            try:
                requests = stats.listed(rounds.send(answers))
            except StopIteration as finished:
                return finished.value[0]
            answers = self._answer(requests)
            limit = min((r.detail[0] for r in requests if r.name == "sample" and not r.table), default=None)
            if context and limit is not None and limit < self.table.height:
                context.note(
                    "sampled", f"learned from {limit:,} of the {self.table.height:,} rows, at random."
                )

    def _answer(self, requests: Sequence[stats.Statistic]) -> list[Any]:
        answers = {}
        for name in dict.fromkeys(request.table for request in requests):
            table = self.table if name is None else LocalTable.of(self.tables[name])
            answers[name] = iter(table.answer([request for request in requests if request.table == name]))
        return [next(answers[request.table]) for request in requests]

    def _fit(self, step: Step[Any]) -> Self:
        if isinstance(step.columns, tuple) and not self.removed.isdisjoint(step.columns):
            left = [name for name in step.columns if name in self.schema or name not in self.removed]
            if not left:
                return self
            step = step.replace(columns=left)
        columns = step.select(self.schema)
        if step.learns and not isinstance(step, RowStep):
            self._refuse_target(columns)
            if empty := self._empty_features(columns):
                note = Finding(
                    "empty_column", f"Dropped {quoted(empty)}: no training row has a value.", empty
                )
                kept = [column for column in columns if column.name not in empty]
                return replace(
                    self.then(Drop(empty)), findings=(*self.findings, note), removed=self.removed | set(empty)
                )._fit_on(step, kept)
        return self._fit_on(step, columns)

    def _fit_on(self, step: Step[Any], columns: Sequence[Column]) -> Self:
        target = self.target() if step.supervised else self.known_target
        shown = target if step.supervised else None
        context = Context(step.title, self.schema, self.seed, self.tables, shown, awaited=self.awaited)
        lineage = {name: origin.lineage(name) for name, origin in self.origins.items() if origin.related}
        context = replace(context, lineage=lineage) if lineage else context
        if isinstance(step, SupervisedBlockStep):
            folded, teachers = self._folded()
            state, cross_fitted = folded.learn(step.fit_folds(columns, context, teachers), context)
        else:
            state = self.learn(stats.as_learning(step.fit(columns, context)), context)
        stage = Stage(step, tuple(column.name for column in columns), state, self.schema)
        self._refuse_features_of_target(stage)
        if isinstance(step, SupervisedColumnStep) and columns:
            table = self._cross_fit(step, stage, context)
        elif isinstance(step, SupervisedBlockStep):
            table = folded.table.run(cross_fitted, context)
        else:
            table = run_operation(self.table, stage.operation, context)
        if isinstance(stage.operation, Keep | Resample):
            if not table.height:
                raise TabwrightError("No training row is left. Loosen this step's options.")
            context.note("rows", (Tally(self.table.height, "training row"), f" became {table.height:,}."))
        if not getattr(stage.operation, "keeps_rows", isinstance(stage.operation, Compute | Block)):
            stage = replace(stage, rows=table.height)
        fitting = replace(
            self,
            table=table,
            schema=stage.after,
            known_target=None if target and _writes(stage, target.name) else target,
            stages=(*self.stages, stage),
            findings=(*self.findings, *dict.fromkeys(context.findings)),
        )
        return fitting.with_roles(self.awaited) if self.awaited else fitting

    def _empty_features(self, columns: Sequence[Column]) -> tuple[str, ...]:
        features = [column for column in columns if column.role == "feature"]
        present = self.table.filled(features)
        return tuple(column.name for column, has_any in zip(features, present, strict=True) if not has_any)

    def _refuse_target(self, columns: Sequence[Column]) -> None:
        for column in columns:
            if column.role == "target":
                raise TabwrightError(
                    f"{column.name!r} is the target, and this step would learn from it or change it. "
                    "Leave it out: the model deals with the target's scale."
                )

    def _refuse_features_of_target(self, stage: Stage) -> None:
        target, operation = self.schema.with_role("target"), stage.operation
        if target is None or not isinstance(operation, Compute | Block) or target.name not in operation.reads:
            return
        if isinstance(operation, Compute):
            made = [name for name, expr in operation.outputs.items() if target.name in expr.columns]
        else:
            made = [column.name for column in operation.outputs]
        if leaking := [name for name in made if stage.after[name].role != "target"]:
            raise TabwrightError(
                f"{quoted(leaking)} would be made from the target {target.name!r}, which new rows lack, "
                "so any score would be false. Use another column."
            )

    def _folded(self) -> tuple[Self, list[tuple[int, ...]]]:
        """The rows with their folds, and the folds that teach each: the others, or by time, the earlier."""
        by_time, folds = self.schema.with_role("time") is not None, range(CROSS_FITTING_FOLDS)
        folded = replace(self, table=self.table.with_folds(len(folds), self.schema, self.seed))
        return folded, [tuple(j for j in folds if (j < k if by_time else j != k)) for k in folds]

    def _cross_fit(self, step: SupervisedColumnStep[Any], stage: Stage, context: Context) -> Rows:
        """Give each row what was learned from the other folds, or with a time column, the earlier ones."""
        by_time, folds = self.schema.with_role("time") is not None, range(CROSS_FITTING_FOLDS)
        folded, teachers = self._folded()
        teachers = [own or (0,) for own in teachers]
        quiet = replace(context, findings=[])
        states = folded.learn(stats.together([step.fit(stage.chosen, quiet) for _ in folds], within=teachers))
        plans = [step.plan(stage.chosen, state, self.schema) for state in states]
        outputs = {}
        for name, first in plans[0].outputs.items():
            # Nothing precedes the first period, so its rows are treated as never seen.
            outputs[name] = _blanked(first) if by_time else first
            for k in folds[1:]:
                outputs[name] = where(col(FOLD).equals(k), plans[k].outputs[name], outputs[name])
        return folded.table.run(replace(plans[0], outputs=outputs), context)


def _blanked(expr: Expr) -> Expr:
    """The expression for a value that training never saw."""
    if expr.op == "column":
        return literal(None, expr.type)
    if expr.op == "lookup":
        return _blanked(expr.args[1])
    return replace(expr, args=tuple(map(_blanked, expr.args)))


def _writes(stage: Stage, name: str) -> bool:
    operation = stage.operation
    return isinstance(operation, Across) or (isinstance(operation, Compute) and name in operation.outputs)
