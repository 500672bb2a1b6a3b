"""Target leakage: columns that give the target away, found on training rows."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import bdtrc

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Quote
from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, series
from tabwright.core.stats import Floats
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.evaluation.identities import identities
from tabwright.evaluation.structure import timelines_in

_MOST_ROWS = 20_000
_LEAST_ROWS = 20
_ERROR_LEFT = 0.02
"""A column restates the classes if, alone, it leaves no more than this share of the baseline's errors."""
_VARIANCE_LEFT = 0.0005
"""A copy with a little noise leaves less than this, and a list price beside a sale price more."""
_MOST_BANDS, _MOST_COMPARED = 30, 80
_CHANCE = 1e-6


def find_leaks(data: Dataset, kept: Collection[str] = (), of_the_past: Collection[str] = ()) -> list[Finding]:
    """One finding for each column, or set of columns, that has to be left out.

    Whether a column `of_the_past` is filled was settled before the row's time.
    """
    if len(data) < _LEAST_ROWS or np.ptp(data.y) == 0:
        return []
    # One row of each set of duplicates: they would lend any column false support.
    rows = np.arange(len(data)) if data.grouped else np.unique(data.units, return_index=True)[1]
    # A steady trend follows the calendar closely, and is no leak.
    times = set() if data.classes else {c.name for each in timelines_in(data) for c in each.columns}
    data = data.take(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    findings, others = [], []
    for column in data.schema.features:
        if column.kind == "other":
            continue
        if evidence := _restates(column, data, is_time=column.name in times):
            findings.append(_finding((column.name,), evidence))
        elif column.name not in of_the_past and (found := _shows_by_presence(column, data)):
            findings.append(found)
        elif column.kind in ("number", "boolean"):
            others.append(column)
    if len(findings) == len(data.schema.features) > 1:
        return []  # Where every column tells the answer, the task is easy, and none of them is a leak.
    numbers = {column.name: series(data.frame, column.name).cast(float).to_numpy() for column in others}
    findings += _computed(numbers, data) if _is_numeric(data) else _compared(numbers, data)
    return [
        replace(found, columns=gone, serious=True)
        for found in findings
        if (gone := tuple(name for name in found.columns if name not in kept))
    ]


def with_remedy(finding: Finding) -> Finding:
    if finding.kind != "leak":
        return finding
    keeps = " ".join(f"--keep {name!r}" for name in finding.columns)
    remedy = f" Left out; if it is known at prediction time, pass {keeps}."
    return replace(finding.saying(finding, remedy), options=("keep",))


def _finding(names: tuple[str, ...], *evidence: object) -> Finding:
    return Finding.of("leak", f"{quoted(names)} ", *evidence, ".", columns=names)


def _is_numeric(data: Dataset) -> bool:
    """Ratings and other whole numbers count, though they are taken as classes."""
    return not data.classes or (data.classes > 2 and data.target.column.kind == "number")


def _restates(column: Column, data: Dataset, *, is_time: bool) -> str | None:
    codes = level_numbers(series(data.frame, column.name))
    if not data.classes:
        return None if is_time else _restates_number(column, codes, data) or _cuts_target(codes, data.y)
    baseline_errors = len(data) - np.bincount(data.y).max()
    errors = _errors_by_level(codes, data)
    if column.kind == "number":
        errors = min(errors, _errors_by_range(codes, data.y))
        if errors <= _ERROR_LEFT * baseline_errors and _is_only_very_strong(column, data, baseline_errors):
            return None
    if baseline_errors >= _LEAST_ROWS / 2 and errors <= _ERROR_LEFT * baseline_errors:
        return (
            f"restates the target: alone, it gives the class of {len(data) - errors:,} of {len(data):,} rows"
        )
    return _cuts_target(codes, _target_numbers(data)) if _is_numeric(data) else None


def _is_only_very_strong(column: Column, data: Dataset, baseline_errors: int) -> bool:
    """Whether the classes are simply far apart, as species are.

    Then each has its own spread of values with a gap between, and other columns show them too. A class that
    was cut from the column leaves no gap, and a copy of the class has next to no spread.
    """
    x = series(data.frame, column.name).cast(float).to_numpy()
    groups = [x[(data.y == each) & ~np.isnan(x)] for each in np.unique(data.y)]
    if any(len(np.unique(group)) < 4 for group in groups):
        return False
    groups.sort(key=np.mean)
    spread = np.concatenate([group - group.mean() for group in groups]).std()
    gap = min(upper.min() - lower.max() for lower, upper in pairwise(groups))
    others = (
        level_numbers(series(data.frame, c.name))
        for c in data.schema.features
        if c.kind == "number" and c != column
    )
    is_natural = gap > spread / 4 and spread > 0.1 * np.nanstd(x)
    return bool(is_natural and any(_errors_by_range(codes, data.y) < baseline_errors / 3 for codes in others))


def _errors_by_level(codes: Positions, data: Dataset) -> int:
    """Rows outside their value's usual class. A value seen once predicts nothing."""
    cells, counts = np.unique(codes * data.classes + data.y, return_counts=True)
    most = np.zeros(codes.max() + 1, int)
    np.maximum.at(most, cells // data.classes, counts)
    alone = np.bincount(codes)[codes] == 1
    right_by_default = (alone & (data.y == np.bincount(data.y).argmax())).sum()
    return int(len(codes) - most[most > 1].sum() - right_by_default)


def _errors_by_range(codes: Positions, classes: Positions) -> int:
    """The errors of the best rule that gives each class one range of values."""
    y, ranks = classes[codes > 0], codes[codes > 0]
    missing_errors = len(codes) - len(y) - np.bincount(classes[codes == 0]).max(initial=0)
    sizes = np.bincount(y)
    right = np.zeros(codes.max() + 1)
    for each in np.argsort(np.bincount(y, ranks) / np.maximum(sizes, 1)):
        gained = np.bincount(ranks[y == each], minlength=len(right)).cumsum()
        right = gained + np.maximum.accumulate(right - gained)
    return int(len(y) - right[-1] + missing_errors)


def _restates_number(column: Column, codes: Positions, data: Dataset) -> str | None:
    present = codes > 0
    if present.sum() < max(_LEAST_ROWS, len(data) / 10) or np.ptp(y := data.y[present]) == 0:
        return None
    if column.kind == "number" and np.ptp(codes[present]):
        x = series(data.frame, column.name).cast(float).to_numpy()[present]
        ranks = [pl.Series(values).rank().to_numpy() for values in (x, y)]
        for pair, what in (([x, y], "correlation"), (ranks, "rank correlation")):
            if 1 - (r := np.corrcoef(pair)[0, 1]) ** 2 <= _VARIANCE_LEFT:
                return f"restates the target: their {what} is {r:.4f}"
    _, level, sizes = np.unique(codes[present], return_inverse=True, return_counts=True)
    if len(y) - len(sizes) < max(_LEAST_ROWS, len(y) / 2):
        return None
    within = ((y - (np.bincount(level, y) / sizes)[level]) ** 2).sum() / (len(y) - len(sizes))
    if within <= 1e-4 * y.var():
        return "restates the target: each of its values goes with one target value"
    return None


def _shows_by_presence(column: Column, data: Dataset) -> Finding | None:
    filled = series(data.frame, column.name).is_not_null().to_numpy()
    if not data.classes or filled.all() or not filled.any():
        return None
    counts = np.bincount(data.y[filled], minlength=data.classes)
    top, rows = int(counts.argmax()), int(counts.sum())
    usual, share = (data.y == top).mean(), counts.max() / rows
    nearly_all = share >= 0.95 and 1 - share <= (1 - usual) / 10
    if nearly_all and bdtrc(counts.max() - 1, rows, usual) < _CHANCE:
        fact = f"gives the target away by being filled in: {counts.max():,} of its {rows:,} filled rows are "
        label = Quote.of(data.target.labels[top])
        return _finding((column.name,), fact, label, f", against {usual:.0%} of all rows")
    return None


def _computed(numbers: Mapping[str, Floats], data: Dataset) -> Iterator[Finding]:
    for identity in identities(numbers, data.target.name, _target_numbers(data)):
        verb = "is" if len(identity.computed) == 1 else "are"
        evidence = f"{verb} tied to the target by arithmetic: {identity}, in {identity.share:.0%} of rows"
        yield _finding(identity.computed, evidence)


def _compared(numbers: Mapping[str, Floats], data: Dataset) -> Iterator[Finding]:
    """Two columns of which the larger gives the class, as goals for and against give the result."""
    names, baseline_errors = list(numbers)[:_MOST_COMPARED], len(data) - np.bincount(data.y).max()
    if len(names) < 2 or data.classes > 3 or baseline_errors < _LEAST_ROWS:
        return
    glance = np.array([numbers[name][:300] for name in names])
    signs, classes = np.sign(glance[:, None] - glance), np.eye(data.classes)[data.y[:300]]
    right = sum(((signs == sign) @ classes).max(axis=2) for sign in (-1, 0, 1))
    first, second = sorted(np.unravel_index(np.argmax(right), (len(names),) * 2))
    difference = numbers[names[first]] - numbers[names[second]]
    errors = _errors_by_level(level_numbers(pl.Series(np.sign(difference), nan_to_null=True)), data)
    if errors <= _ERROR_LEFT * baseline_errors and _are_cut(difference, data.y):
        evidence = f"gives the class of {len(data) - errors:,} of {len(data):,} rows by being above or below"
        yield _finding((names[second],), f"{evidence} {names[first]!r}")


def _target_numbers(data: Dataset) -> Floats:
    return np.array(data.target.classes, dtype=float)[data.y] if data.classes else data.y


def _cuts_target(codes: Positions, y: Floats) -> str | None:
    """Whether each of the column's levels has a range of the target to itself."""
    level, y = codes[codes > 0] - 1, y[codes > 0]
    sizes = np.bincount(level)
    baseline_errors = len(y) - sizes.max(initial=0)
    if len(sizes) > min(_MOST_BANDS, len(y) / 8) or baseline_errors < _LEAST_ROWS / 2 or not np.ptp(y):
        return None
    _, value, ties = np.unique(y, return_inverse=True, return_counts=True)
    # Bands may have been cut before the target was rounded, so a rare value can be in two of them.
    order = np.argsort(np.argsort(np.bincount(level, value) / sizes))
    ranks = level_numbers(pl.Series(value * len(sizes) + order[level] * (ties[value] < 0.08 * len(y))))
    errors = _errors_by_range(ranks, level)
    if errors > _ERROR_LEFT * baseline_errors or not _are_cut(y, level):
        return None
    return f"cuts the target into {len(sizes)} ranges, which fit {len(y) - errors:,} of {len(y):,} rows"


def _are_cut(values: Floats, groups: Positions) -> bool:
    """Whether the groups meet, as ranges that were cut do. Natural groups with no overlap lie far apart."""
    known = ~np.isnan(values)
    parts = sorted((values[known & (groups == each)] for each in np.unique(groups[known])), key=np.mean)
    if any(len(part) >= _LEAST_ROWS and not np.ptp(part) for part in parts):
        return True  # Such as the rows with no claim.
    step = np.diff(np.unique(values[known])).min()
    spreads = [(part.var() + step**2 / 12) ** 0.5 for part in parts]
    return bool(np.median(np.diff([part.mean() for part in parts]) / np.add(spreads[1:], spreads[:-1])) < 2.1)
