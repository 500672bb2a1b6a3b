"""An account of each step: why it is there, what it learned, and a column before and after."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import polars as pl

from tabwright.analysis.lineage import made_from
from tabwright.core.context import Context
from tabwright.core.formatting import short_number
from tabwright.core.frames import sample_of
from tabwright.core.operations import Block, Compute
from tabwright.core.result import Result
from tabwright.core.schema import as_spelt
from tabwright.core.step import Rows
from tabwright.core.target import label_of
from tabwright.engines.local.table import LocalTable
from tabwright.profiling.columns import ColumnProfile, describe
from tabwright.profiling.table import Profile
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.stage import Stage

_MOST_ROWS = 40
_HOLD_LEVELS = ("level", "group", "value", "into", "term")


class Change(Result):
    before: ColumnProfile
    after: ColumnProfile | None
    flags: tuple[tuple[str, float], ...] = ()
    """In place of `after`: the indicator columns that were made, with the share of rows that has each."""


class StepAccount(Result):
    step: str
    reason: str
    columns: tuple[str, ...]
    unnamed_columns: int
    """More columns that it takes, whose names hold a term or a rare level."""
    features_before: int
    features_after: int
    learned: tuple[dict[str, str], ...]
    unlisted: int
    """More rows of what it learned: too many, or about rare levels, identifiers or free text."""
    change: Change | None


def accounts_of(
    design: Recipe,
    whole: FittedRecipe,
    last: FittedRecipe,
    rows: pl.DataFrame,
    profile: Profile,
    first: Sequence[str],
) -> tuple[StepAccount, ...]:
    """`last` is the end of `whole` that `rows` have yet to go through. The `first` columns are preferred."""
    changes = [None] * (len(whole.stages) - len(last.stages)) + list(_changes(last, rows, profile, first))
    accounts, redactor = [], _Redactor(profile)
    for stage, reason, change in zip(whole.stages, _reasons(design, whole), changes, strict=True):
        learned = [] if stage.step.title == "Drop" else stage.step.describe(stage.chosen, stage.state)
        shown = list(islice(redactor.showable(learned, stage), _MOST_ROWS))
        columns = tuple(name for name in stage.columns if name not in redactor.revealing_names)
        redactor.follow(stage)
        accounts.append(
            StepAccount(
                stage.step.title,
                reason,
                columns,
                len(stage.columns) - len(columns),
                len(stage.before.features),
                len(stage.after.features),
                tuple(_written_row(row, stage) for row in shown),
                len(learned) - len(shown),
                change,
            )
        )
    return tuple(accounts)


class _Redactor:
    """Keeps out what the profile does not show, both from what steps learned and from the names they made."""

    def __init__(self, profile: Profile) -> None:
        self.levels = {level for column in profile.columns for level, _ in column.levels}
        self.levels |= {"(any other)", "other", "missing"}
        self.withheld = {column.name for column in profile.columns if column.withheld}
        self.revealing_names: set[str] = set()
        """Those such as `remark_divorced`, which hold a term or a rare level."""

    def follow(self, stage: Stage) -> None:
        hidden = self._hidden(stage)
        for name, reads in made_from(stage).items():
            if name in stage.before:
                continue
            level_of = stage.after[name].one_hot_of
            is_level = level_of in stage.before and stage.before[str(level_of)].kind == "category"
            if (is_level and name.removeprefix(f"{level_of}_") not in self.levels) or (
                hidden and any(read in hidden and read in name for read in reads)
            ):
                self.revealing_names.add(name)

    def showable(self, learned: Rows, stage: Stage) -> Iterator[dict[str, Any]]:
        hidden = self._hidden(stage)
        reads_hidden = not hidden.isdisjoint(stage.columns)
        for row in learned:
            if row.get("column") in hidden:
                continue
            # Text, such as a formula, could name any column that the step reads.
            texts = (
                key for key, value in row.items() if key != "column" and isinstance(value, str | tuple | list)
            )
            if all(
                row[key] in self.levels
                if key in _HOLD_LEVELS and isinstance(row[key], str)
                else not reads_hidden
                for key in texts
            ):
                yield row

    def _hidden(self, stage: Stage) -> set[str]:
        made_of_withheld = (
            c for c in stage.before if c.kind == "text" or not self.withheld.isdisjoint(c.sources)
        )
        return self.revealing_names | {column.name for column in made_of_withheld}


def _reasons(design: Recipe, fitted: FittedRecipe) -> Iterator[str]:
    """Fitting passes over some steps, narrows others and gathers the drops, so they do not pair off."""
    waiting = list(zip(design.steps, design.reasons, strict=True))
    for stage in fitted.stages:
        same = [i for i, (step, _) in enumerate(waiting) if step == stage.step]
        if stage.step.title == "Drop" and not same:
            yield "These columns are left out, each for its own reason."
        else:
            alike = same or [i for i, (step, _) in enumerate(waiting) if type(step) is type(stage.step)]
            yield waiting.pop(alike[0])[1] if alike else ""


def _written_row(row: Mapping[str, Any], stage: Stage) -> dict[str, str]:
    written = {key: _written(value) for key, value in row.items()}
    if "level" in written and written.get("column") in stage.before:
        written["level"] = as_spelt(written["level"], stage.before[written["column"]].words)
    return written


def _written(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(_written, value[:8])) + (", …" if len(value) > 8 else "")
    return "" if value is None else short_number(value) if isinstance(value, float) else label_of(value)


def _changes(
    recipe: FittedRecipe, rows: pl.DataFrame, profile: Profile, first: Sequence[str]
) -> Iterator[Change | None]:
    table = LocalTable(sample_of(rows, 100_000, 300, 3000))
    rank = {name: position for position, name in enumerate(first)}
    for stage in recipe.stages:
        if not isinstance(stage.operation, Compute | Block):
            yield None
            continue
        before, table = table.frame, table.run(stage.operation, Context(stage.step.title, stage.before))
        described = [
            column
            for column in stage.chosen
            if column.name in profile.by_name and not any(profile.by_name[s].withheld for s in column.sources)
        ]
        # A step that fills or marks missing values is best seen on a column that has some.
        about_missing = "Impute" in stage.step.title or "Missing" in stage.step.title
        described = [c for c in described if not about_missing or before.get_column(c.name).has_nulls()]
        column = min(described, key=lambda c: rank.get(c.name, len(rank)), default=None)
        made = [name for name, reads in made_from(stage).items() if column and column.name in reads]
        if column is None or not made:
            yield None
            continue
        old = describe(before.get_column(column.name), column)
        is_one_hot = stage.after[made[0]].one_hot_of
        if is_one_hot:
            made = [name for level, _ in old.levels if (name := f"{column.name}_{level}") in made]
        if is_one_hot or "Flag" in stage.step.title:
            shares = [(name, float(table.frame.get_column(name).to_numpy().mean())) for name in made[:6]]
            yield Change(old, None, tuple(shares)) if shares else None
        else:
            name = column.name if column.name in made else made[0]
            yield Change(old, describe(table.frame.get_column(name), stage.after[name]))
