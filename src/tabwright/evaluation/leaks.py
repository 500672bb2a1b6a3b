"""Target leakage: columns that give the target away, found on training rows."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import bdtrc

from tabwright.core.errors import quoted
from tabwright.core.expr import col
from tabwright.core.findings import Finding, Quote
from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, series
from tabwright.core.stats import Floats
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.dataset import Dataset, Positions

_MOST_ROWS = 20_000
_LEAST_ROWS = 20
_ERROR_LEFT = 0.02
"""A column restates the classes if, alone, it leaves no more than this share of the baseline's errors."""
_VARIANCE_LEFT = 0.002
_CHANCE = 1e-6


def find_leaks(data: Dataset, kept: Collection[str] = ()) -> list[Finding]:
    """One finding for each column, or set of columns, that has to be left out."""
    if len(data) < _LEAST_ROWS or np.ptp(data.y) == 0:
        return []
    # One row of each set of duplicates: they would lend any column false support.
    rows = np.arange(len(data)) if data.grouped else np.unique(data.units, return_index=True)[1]
    data = data.take(np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]))
    findings, others = [], []
    for column in data.schema.features:
        if column.kind == "other":
            continue
        if evidence := _restates(column, data):
            findings.append(_finding((column.name,), evidence))
        elif found := _shows_by_presence(column, data):
            findings.append(found)
        elif column.kind in ("number", "boolean"):
            others.append(column)
    if not data.classes:
        findings += _sums(others, data)
    restating = [found for found in findings if len(found.columns) == 1]
    if len(restating) == len(data.schema.features) > 1:
        return []  # Where every column tells the answer, the task is easy, and none of them is a leak.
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


def _restates(column: Column, data: Dataset) -> str | None:
    codes = level_numbers(series(data.frame, column.name))
    if not data.classes:
        return _restates_number(column, codes, data)
    baseline_errors = len(data) - np.bincount(data.y).max()
    errors = _errors_by_level(codes, data)
    if column.kind == "number":
        errors = min(errors, _errors_by_range(codes, data))
        if errors <= _ERROR_LEFT * baseline_errors and _is_only_very_strong(column, data, baseline_errors):
            return None
    if baseline_errors >= _LEAST_ROWS / 2 and errors <= _ERROR_LEFT * baseline_errors:
        return (
            f"restates the target: alone, it gives the class of {len(data) - errors:,} of {len(data):,} rows"
        )
    return None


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
    return bool(is_natural and any(_errors_by_range(codes, data) < baseline_errors / 3 for codes in others))


def _errors_by_level(codes: Positions, data: Dataset) -> int:
    """Rows outside their value's usual class. A value seen once predicts nothing."""
    cells, counts = np.unique(codes * data.classes + data.y, return_counts=True)
    most = np.zeros(codes.max() + 1, int)
    np.maximum.at(most, cells // data.classes, counts)
    alone = np.bincount(codes)[codes] == 1
    right_by_default = (alone & (data.y == np.bincount(data.y).argmax())).sum()
    return int(len(codes) - most[most > 1].sum() - right_by_default)


def _errors_by_range(codes: Positions, data: Dataset) -> int:
    """The errors of the best rule that gives each class one range of values."""
    y, ranks = data.y[codes > 0], codes[codes > 0]
    missing_errors = len(codes) - len(y) - np.bincount(data.y[codes == 0]).max(initial=0)
    sizes = np.bincount(y, minlength=data.classes)
    right = np.zeros(codes.max() + 1)
    for each in np.argsort(np.bincount(y, ranks, data.classes) / np.maximum(sizes, 1)):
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


def _sums(columns: list[Column], data: Dataset) -> Iterator[Finding]:
    """Sets of columns whose sum, with signs, is the target."""
    table = LocalTable(data.frame)
    x = np.empty((len(data), len(columns)))
    for position, column in enumerate(columns):
        x[:, position] = table.values(col(column).as_number().fill(0)).to_numpy()
    x, y = x - x.mean(axis=0), data.y - data.y.mean()
    while len(signs := _signs(x, y)) >= 2:
        misses = y - x[:, list(signs)] @ list(signs.values())
        exact = (np.abs(misses - np.median(misses)) <= 0.005 * np.abs(y - np.median(y)).mean()).mean()
        if exact < 0.95:
            return
        terms = " ".join(f"{'+' if sign > 0 else '-'} {columns[i].name}" for i, sign in sorted(signs.items()))
        evidence = f"add up to the target: it is {terms.removeprefix('+ ')} in {exact:.0%} of rows"
        yield _finding(tuple(columns[i].name for i in sorted(signs)), evidence)
        x[:, list(signs)] = 0


def _signs(x: Floats, y: Floats, most: int = 16) -> dict[int, float]:
    """The columns whose coefficient is about 1 or -1, in a regression built up one column at a time."""
    rest, left = x.copy(), y.copy()
    chosen: list[int] = []
    sizes = np.einsum("ij,ij->j", x, x)
    while len(chosen) < min(most, x.shape[1], len(y) // 4) and left @ left > 1e-12 * (y @ y):
        norms = np.einsum("ij,ij->j", rest, rest)
        gains = np.where(norms > 1e-10 * sizes, (left @ rest) ** 2 / np.maximum(norms, 1e-300), 0)
        if gains[best := int(gains.argmax())] <= 0.01 * (left @ left):
            break
        chosen.append(best)
        direction = rest[:, best] / np.sqrt(norms[best])
        left -= direction * (direction @ left)
        rest -= np.outer(direction, direction @ rest)
    coefficients = np.linalg.lstsq(x[:, chosen], y)[0]
    return {i: float(np.sign(c)) for i, c in zip(chosen, coefficients, strict=True) if abs(abs(c) - 1) < 0.25}
