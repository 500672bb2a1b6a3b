"""How a model treats the groups of a sensitive column, and which columns stand in for it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.analysis.error_analysis import mean_within, row_errors
from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Finding, Quote
from tabwright.core.formatting import figure, percent
from tabwright.core.result import Result
from tabwright.core.schema import Schema
from tabwright.core.stats import Floats
from tabwright.evaluation.confidence_intervals import Estimate
from tabwright.evaluation.outcomes import Outcomes
from tabwright.profiling.columns import ColumnProfile, describe, groups_of
from tabwright.profiling.relations import Association, Relations

_STANDS_IN = 0.3
_MOST_CLASSES = 6


class GroupRates(Result):
    group: str
    rows: int
    rates: dict[str, Estimate]
    """A rate that the group has no rows for is absent."""


class Fairness(Result):
    column: str
    is_used: bool
    """Whether the model reads the column itself."""
    measures: tuple[str, ...]
    groups: tuple[GroupRates, ...]
    proxies: tuple[Association, ...]


def sensitive_column(name: str, frame: pl.DataFrame, schema: Schema, source: str) -> ColumnProfile:
    if name not in schema:
        raise TabwrightError(
            f"--sensitive: {source} has no column {name!r}. {suggestion(name, schema.names)}"
        )
    column = schema[name]
    if column.role == "target":
        raise UsageError(f"--sensitive names the target, {name!r}. Name a column of groups, such as sex.")
    found = describe(frame.get_column(name), replace(column, role="feature"))
    if column.role == "identifier" or found.withheld or not (found.levels or found.numbers):
        raise TabwrightError(
            f"--sensitive: {name!r} in {source} has no groups to compare: it is empty, or holds "
            "identifiers or free text. Name a column of categories or numbers."
        )
    return found


def fairness_of(
    values: pl.Series,
    column: ColumnProfile,
    outcomes: Outcomes,
    classes: Sequence[str],
    relations: Relations,
    inputs: Collection[str],
) -> Fairness:
    codes, labels = groups_of(values, column, 20, 4)
    measures, groups = _measures(outcomes, classes), []
    for code in np.unique(codes):
        rates = {
            name: mean_within(counted, outcomes, rows, is_share=bool(classes))
            for name, (counted, among) in measures.items()
            if (rows := among & (codes == code)).any()
        }
        groups.append(GroupRates(labels[code], int((codes == code).sum()), rates))
    proxies = [
        each
        for each in relations.with_one(column.name)
        if each.second in inputs and each.strength >= max(_STANDS_IN, 3.5 / each.rows**0.5)
    ]
    return Fairness(column.name, column.name in inputs, tuple(measures), tuple(groups), tuple(proxies[:5]))


def _measures(outcomes: Outcomes, classes: Sequence[str]) -> dict[str, tuple[Floats, NDArray[np.bool_]]]:
    """What each one averages, and over which rows."""
    wrong, positive = row_errors(outcomes), outcomes.decision.positive
    every = np.ones(len(wrong), bool)
    if not classes:
        return {
            "mean absolute error": (wrong, every),
            "mean over-prediction": (outcomes.errors, every),
            "mean prediction": (outcomes.predicted[:, 0], every),
        }
    if positive is None:
        commonest = np.sort(np.argsort(-np.bincount(outcomes.truth))[:_MOST_CLASSES])
        selected = {
            f"selection rate of {classes[k]!r}": ((outcomes.decided == k) * 1.0, every) for k in commonest
        }
        return {"error rate": (wrong, every), **selected}
    return {
        "error rate": (wrong, every),
        "selection rate": ((outcomes.decided == positive) * 1.0, every),
        "actual rate": ((outcomes.truth == positive) * 1.0, every),
        "false positive rate": (wrong, outcomes.truth != positive),
        "false negative rate": (wrong, outcomes.truth == positive),
    }


def fairness_findings(fairness: Fairness, *, are_shares: bool) -> Iterator[Finding]:
    written, name = percent if are_shares else figure, fairness.column
    differences: list[object] = []
    for measure in fairness.measures:
        rates = {group.group: group.rates[measure] for group in fairness.groups if measure in group.rates}
        if not rates or measure == "actual rate":
            continue
        top, bottom = max(rates, key=lambda g: rates[g].low), min(rates, key=lambda g: rates[g].high)
        if rates[top].low > rates[bottom].high:
            differences += ["; ", f"{measure} {written(rates[top].value)} for ", Quote(repr(top), top)]
            differences += [f" against {written(rates[bottom].value)} for ", Quote(repr(bottom), bottom)]
    if differences:
        opening = f"The groups of {name!r} fare differently, beyond their intervals: "
        yield Finding.of("disparity", opening, *differences[1:], ".", columns=(name,), serious=True)
    if proxies := tuple(each.second for each in fairness.proxies):
        effect = "leaving it out would not hide it" if fairness.is_used else "it is not hidden"
        message = f"{quoted(proxies)} can stand in for {name!r}, so {effect} from the model."
        yield Finding("proxy", message, (name, *proxies))
