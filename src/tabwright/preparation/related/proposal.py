"""From the rows and `--related` to a recipe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabwright.core import selectors
from tabwright.core.errors import TabwrightError
from tabwright.core.frames import random_rows
from tabwright.core.schema import series
from tabwright.core.step import Step
from tabwright.engines.local.table import LocalTable
from tabwright.options import DataOptions
from tabwright.preparation.related.diagram import about_times, about_unused, diagram
from tabwright.preparation.related.features import PathFeatures, Planned
from tabwright.preparation.related.links import Links, find_links
from tabwright.preparation.related.paths import Path, brought_name, find_paths
from tabwright.preparation.related.table_steps import TablePlan
from tabwright.preparation.related.tables import MAIN, read_tables
from tabwright.preparation.related.times import find_times
from tabwright.recipe.other_tables import OtherTable, with_other_tables
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.runner import Fitting
from tabwright.steps import DateParts, SelectByModel
from tabwright.steps.helpers.child_rows import in_days

_MOST_FEATURES, _LEAST_FEATURES, _MOST_CELLS = 1200, 120, 120_000_000
_MOST_FOR_A_PATH = 400
_MOST_KEPT, _FEW_DATES = 100, 60
_SAMPLED_ROWS = 5000


@dataclass(frozen=True)
class Proposal:
    recipe: Recipe
    start: Fitting[LocalTable]
    """The rows with the recipe's tables, which are not read a second time."""
    closing: Recipe
    """The choice among the features, which learns, and so comes after every step that does not."""


def propose(rows: Fitting[LocalTable], source: Any, options: DataOptions) -> Proposal:
    tables, findings = read_tables(rows.table.frame, rows.schema, source, options)
    links = find_links(tables, options.link)
    times = find_times(links, options.related_time or {}, _within_reach(links))
    plan = TablePlan(links, times, find_paths(links, times))
    unused = list(about_unused(links, plan.tables_for(plan.paths)))

    others = {name: _other_table(name, plan) for name in plan.tables_for(plan.paths)}
    start = with_other_tables(rows, others, already_read={name: tables[name].read for name in others})
    # The steps are tried on a few rows, which shows the keys that lookups bring and counts the features.
    trial = replace(
        start, table=LocalTable(random_rows(rows.table.frame, _SAMPLED_ROWS)), tables=dict(start.tables)
    )
    planned: list[tuple[Step[Any], str]] = []
    made, reaches, rooms = {}, {}, _rooms(plan, rows.table.height)
    for path in plan.paths:
        if any(name not in trial.schema for name in path.ours):
            continue  # The lookup that would bring its key gave nothing.
        features = PathFeatures(path, plan, trial.table.frame, start.tables[path.table], rooms[path])
        steps = list(features.steps(_carried(path, plan)))
        before = len(trial.schema.names)
        trial = _tried(trial, [step for step, _ in steps], runs=bool(_carried(path, plan)))
        planned += steps
        made[path], reaches[path] = len(trial.schema.names) - before, features.reach

    if not (used := plan.tables_for(path for path in made if made[path])):
        why = " ".join(finding.message for finding in about_times(plan, reaches))
        raise TabwrightError(
            f"The related tables give no feature. {why or 'Check their keys and their times.'}"
        )
    idle = tuple(f"{name}." for name in others if name not in used)
    others = {name: others[name] for name in used}
    findings = [diagram(plan, made), *findings, *unused, *plan.findings, *about_times(plan, reaches)]
    findings += [found for name in others for found in times[name].findings]
    start = replace(
        start, findings=(*findings, *(f for f in start.findings if not "".join(f.columns).startswith(idle)))
    )
    closing = [*_selection(plan, rows, trial, options), *(() if options.recipe else _snapshot_dates(rows))]
    return Proposal(_as_recipe(planned, tables=others), start, _as_recipe(closing))


def _within_reach(links: Links) -> list[str]:
    reached = {MAIN}
    for _ in range(3):  # Two hops, and then the lookups of a table of events.
        reached |= {
            key.table for name in reached for own in links.keys_of(name) for key in links.same_as(own)
        }
    return [name for name in links.tables if name in reached - {MAIN}]


def _other_table(name: str, plan: TablePlan) -> OtherTable:
    table, planned = plan.tables[name], plan.steps_of(name)
    time = plan.times[name].time if name in plan.events and plan.links.is_timed else None
    steps, reasons = [step for step, _ in planned], [reason for _, reason in planned]
    return OtherTable(table.source.source, steps, reasons, table.source.reading, related=True, time=time)


def _carried(path: Path, plan: TablePlan) -> list[str]:
    wanted = {name for each in plan.paths if each.after == path for name in each.ours}
    own = (column for key in plan.links.keys_of(path.table) for column in key.columns)
    return [
        name
        for name in own
        if path.is_lookup and brought_name(path, name, plan.times, plan.links.is_timed) in wanted
    ]


def _tried(trial: Fitting[LocalTable], steps: Sequence[Step[Any]], runs: bool) -> Fitting[LocalTable]:
    if runs:
        return trial.through(steps)
    empty = replace(trial, table=LocalTable(trial.table.frame.clear()))
    return replace(empty.through(steps), table=trial.table)


def _rooms(plan: TablePlan, rows: int) -> Mapping[Path, int]:
    """The features that each path may make. A key of few values, such as a team, has little to tell apart."""
    main = plan.tables[MAIN]
    sizes = {path: main.distinct(*path.ours) for path in plan.paths if not path.after and not path.narrows}
    weights = {
        path: 1.0 if sizes.get((path.bridge and path.after) or path, 0) * 10 >= max(sizes.values()) else 0.2
        for path in plan.paths
        if not path.narrows
    }
    total = min(max(_MOST_CELLS // max(rows, 1), _LEAST_FEATURES), _MOST_FEATURES)
    each = min(total / max(sum(w for path, w in weights.items() if not path.is_lookup), 1), _MOST_FOR_A_PATH)
    return {path: 100 if path.is_lookup else int(each * weights.get(path, 0.1)) for path in plan.paths}


def _selection(
    plan: TablePlan, rows: Fitting[LocalTable], made: Fitting[LocalTable], options: DataOptions
) -> Planned:
    prefixes = sorted({re.escape(path.prefix) for path in plan.paths})
    chosen = selectors.numeric() & selectors.matches(f"^({'|'.join(prefixes)})_")
    own = [column.name for column in chosen.select(rows.schema)]
    if spared := [*own, *(name for name in options.keep if name not in rows.schema)]:
        chosen -= selectors.named(*spared)
    most = min(max(rows.table.height // 25, 12), _MOST_KEPT)
    if options.target is not None and len(chosen.select(made.schema)) > most:
        reason = (
            "Most features of the related tables are noise or near copies. Each fold makes its own choice."
        )
        yield SelectByModel(chosen, method="boosting", k=most), reason


def _snapshot_dates(rows: Fitting[LocalTable]) -> Planned:
    """Rows are often taken at a few dates, whose days and weekdays would only tell those dates apart."""
    time = rows.schema.with_role("time")
    if (
        time
        and time.kind == "date"
        and len(dates := series(rows.table.frame, time.name).unique()) <= _FEW_DATES
    ):
        has_seasons = (
            dates.dt.month().n_unique() in range(2, len(dates) // 2 + 1) and np.ptp(in_days(dates)) > 700
        )
        step = DateParts([time.name], parts=("month", "elapsed") if has_seasons else ("elapsed",))
        yield step, "So few dates can show a trend, but not the effect of a day or a weekday."


def _as_recipe(planned: Sequence[tuple[Step[Any], str]], **tables: Any) -> Recipe:
    return Recipe([step for step, _ in planned], reasons=[reason for _, reason in planned], **tables)
