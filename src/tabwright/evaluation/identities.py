"""Small sets of columns from which arithmetic gives a numeric target.

On logarithms a product is a sum, and so is a per cent change. So each column is put in a few forms, and one
search looks for forms that add up, with signs, to a form of the target.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from tabwright.core.stats import Floats
from tabwright.io.values.identifiers import words_of

_GROUPS, _GROUP_ROWS = 6, 16
"""Formulas are tried on several groups of rows, so that a few wrong rows cannot hide one."""
_MOST_TERMS, _MOST_PAIRS, _BEAM = 4, 120_000, 48
_LEAST_ROWS, _ROWS_PER_TERM = 20, 12
_HOLDS = 0.9
_MOST_DECIMALS = 7
_COMPUTED_WORDS = {"per", "pct", "percent", "percentage", "ratio", "rate", "share", "change", "growth", "avg"}
_COMPUTED_WORDS |= {"average", "mean", "margin", "diff", "difference", "delta", "total", "yoy", "density"}


class Form(NamedTuple):
    written: str
    of: Callable[[Floats], Floats]
    suits: Callable[[float, float], bool] = lambda low, high: True
    """By the range of the column's usual values."""


def _changes(unit: int) -> list[Form]:
    part = "{0}" if unit == 1 else f"{{0}} / {unit}"
    return [
        Form(f"(1 + {part})", lambda x: np.log1p(x / unit), lambda a, b: -unit <= a and a < 20 * unit),
        Form(f"(1 - {part})", lambda x: np.log1p(-x / unit), lambda a, b: -5 * unit < a and b <= unit),
        Form(
            f"({{0}} / ({unit} - {{0}}))", lambda x: np.log(x / (unit - x)), lambda a, b: 0 <= a < b <= unit
        ),
    ]


_PLAIN, _LOG = Form("{0}", lambda x: x), Form("{0}", lambda x: np.log(np.abs(x)))
_FACTORS = (_LOG, *_changes(1), *_changes(100))


@dataclass(frozen=True, eq=False)
class _Numbers:
    name: str
    values: Floats

    @cached_property
    def present(self) -> Floats:
        return self.values[~np.isnan(self.values)][:2000]

    @cached_property
    def decimals(self) -> int:
        x = self.present
        fits = (d for d in range(-3, _MOST_DECIMALS) if (np.abs(x - x.round(d)) <= 1e-11 * np.abs(x)).all())
        return next(fits, _MOST_DECIMALS)

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.present))

    @cached_property
    def rounding(self) -> float:
        """How far a value may be from the true one. A column of few values is taken to be exact."""
        return 0.5 * 10.0**-self.decimals if self.distinct >= 20 else 0.0

    @cached_property
    def factors(self) -> list[Form]:
        low, high = np.quantile(self.present, [0.02, 0.98])
        return [form for form in _FACTORS if form.suits(low, high)]


class _Term(NamedTuple):
    column: _Numbers
    form: Form
    weight: float = 1.0

    def at(self, rows: slice = slice(None), shift: float = 0.0) -> Floats:
        values = self.weight * self.form.of(self.column.values[rows] + shift)
        return np.where(np.isfinite(values), values, np.nan)

    def slack(self) -> Floats:
        """How far each row may be off, through rounding."""
        return np.abs(self.at(shift=self.column.rounding) - self.at())


@dataclass(frozen=True)
class Identity:
    target: _Term
    terms: tuple[_Term, ...]
    constant: float
    share: float
    """Of the rows that have all its columns, those in which it holds."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(term.column.name for term in self.terms)

    def __str__(self) -> str:
        terms, is_sum = sorted(self.terms, key=lambda term: term.weight < 0), self.terms[0].form is _PLAIN
        text = ""
        for column, form, weight in terms:
            name, size = form.written.format(column.name), f"{abs(weight):.3g}"
            if is_sum:
                text += f" {'+' if weight > 0 else '-'} {name if size == '1' else f'{size} * {name}'}"
            else:
                text += f" {'*' if weight > 0 else '/'} {name if size == '1' else f'{name}^{size}'}"
        constant = f"{self.constant if is_sum else np.exp(self.constant):.3g}"
        text = f"{constant}{text}".removeprefix("0 + " if is_sum else "1 * ")
        text = f"log({text})" if not is_sum and self.target.form is _PLAIN else text
        return f"{self.target.form.written.format(self.target.column.name)} = {text}"

    @property
    def computed(self) -> tuple[str, ...]:
        """The column that looks computed from the others. If the target does, as a total, all its parts."""
        is_sum, adds = self.terms[0].form is _PLAIN, [term.weight > 0 for term in self.terms]
        with np.errstate(all="ignore"):
            parts = np.array([term.at() for term in (self.target, *self.terms)])
            related = np.nan_to_num(np.corrcoef(parts[:, ~np.isnan(parts).any(axis=0)]))
        # Two measurements seldom cancel out. A column that was worked out cancels what it was divided by.
        with_target = np.abs(related[0, 1:])
        cancels = (related[1:, 1:].min(axis=1) < -0.3) & (with_target == with_target.max())
        decimals = [term.column.decimals for term in self.terms]

        misses = np.abs(parts[0] - parts[1:].sum(axis=0) - self.constant)

        def cues(place: int) -> int:
            column, form, weight = self.terms[place]
            with np.errstate(all="ignore"):
                rounded_off = misses / self.terms[place].slack()
            rounded_off = rounded_off[np.isfinite(rounded_off)]
            return (
                # The errors of the formula are just what rounding this column took off.
                6 * (len(rounded_off) > 0 and 0.7 < np.quantile(rounded_off, 0.9) < 1.1)
                + 4 * (form not in (_PLAIN, _LOG))
                + 4 * (weight > 0 and sum(adds) == 1)
                + 3 * (not _COMPUTED_WORDS.isdisjoint(words_of(column.name)) or "%" in column.name)
                + 4 * (column.present.min() < 0 <= self.target.column.present.min())
                + (column.decimals == max(decimals) > self.target.column.decimals)
            )

        found = [cues(place) for place in range(len(self.terms))]
        if is_sum and all(adds) and min(found) == max(found):
            return self.names
        # Arithmetic makes new values, and its result is added at the end of a table.
        distinct = [round(10 * np.log(term.column.distinct)) for term in self.terms]
        return (self.names[max(zip(found + 3 * cancels, distinct, decimals, count(), strict=False))[-1]],)


def identities(columns: Mapping[str, Floats], target: str, y: Floats) -> Iterator[Identity]:
    """Each is found without the columns that the earlier ones called computed. Rows are in random order."""
    values, counts = np.unique(y, return_counts=True)
    # Rows of one common value, such as 0, would fit nearly any formula.
    rows = y != values[counts.argmax()] if counts.max() > 0.3 * len(y) else np.ones(len(y), bool)
    result = _Numbers(target, y[rows])
    left = [_Numbers(name, x[rows]) for name, x in columns.items()]
    left = [each for each in left if len(each.present) >= _LEAST_ROWS and np.ptp(each.present)]
    while len(left) > 1:
        with np.errstate(all="ignore"):
            found = _long_sum(result, left) or _short_formula(result, left)
        if found is None:
            return
        order = [each.name for each in left]
        found = replace(found, terms=tuple(sorted(found.terms, key=lambda t: order.index(t.column.name))))
        yield found
        left = [each for each in left if each.name not in found.computed]


def _checked(target: _Term, terms: Sequence[_Term]) -> Identity | None:
    """Whether the terms give the target but for rounding, and each of them is needed for that."""
    parts = np.array([term.at() for term in (target, *terms)])
    rows = ~np.isnan(parts).any(axis=0)
    if rows.sum() < max(_LEAST_ROWS, len(rows) / 5, _ROWS_PER_TERM * len(terms)):
        return None
    y, parts = parts[0, rows], parts[1:, rows]
    rest, spread = y - parts.sum(axis=0), _distances(y).mean()
    misses = _distances(rest)
    if not np.median(misses) < 0.05 * spread:
        return None
    slack = sum(term.slack()[rows] for term in (target, *terms))
    share, usual = (misses <= 1.2 * slack + 0.005 * spread).mean(), np.quantile(misses, _HOLDS)
    # One column alone may well equal the target in most rows, as a list price does.
    if share < (_HOLDS if len(terms) > 1 else 0.995) or any(
        (_distances(rest + p) > 3 * usual + 1e-9 * spread).mean() < 0.12 for p in parts
    ):
        return None
    constant = float(np.median(rest))
    return Identity(target, tuple(terms), constant * (abs(constant) > usual + 1e-9 * spread), float(share))


def _distances(values: Floats) -> Floats:
    return np.abs(values - np.median(values))


def _short_formula(target: _Numbers, columns: Sequence[_Numbers]) -> Identity | None:
    sums = [_Term(column, _PLAIN, sign) for column in columns for sign in (1, -1)]
    products = [
        _Term(column, form, power)
        for column in columns
        for form in (column.factors if len(columns) <= 200 else [_LOG])
        for power in ((1, -1, 2, -2) if form is _LOG else (1, -1))
    ]
    rows = slice(min(len(target.values) // _GROUP_ROWS, _GROUPS) * _GROUP_ROWS)
    if not rows.stop:
        return None
    for terms, forms in ((sums, [_PLAIN]), (products, [*target.factors, _PLAIN])):
        x = np.array([term.at(rows) for term in terms])
        for form in forms:
            if found := _search(_Term(target, form), terms, x, rows):
                return found
    return None


def _search(target: _Term, terms: Sequence[_Term], x: Floats, rows: slice) -> Identity | None:
    """A beam search. It is wide enough at first to try every pair of terms, unless the table is very wide."""
    y = target.at(rows)
    nothing = _variances_left(y[None], np.zeros((1, len(y))))
    # A term that hardly varies explains nothing, and would crowd the beam.
    usable = np.flatnonzero(_variances_left(0 * y[None], x)[:, 0].max(axis=0) > 1e-5 * np.nanmin(nothing))
    terms, x = [terms[i] for i in usable.tolist()], x[usable]
    names = np.unique([term.column.name for term in terms], return_inverse=True)[1]
    chosen, rests = np.empty((1, 0), np.intp), y[None]
    for size in range(1, _MOST_TERMS + 1 if terms else 0):
        left = np.nan_to_num(_variances_left(rests, x) / nothing, nan=9, posinf=9)
        left[:, (names[chosen][:, :, None] == names).any(axis=1)] = np.inf
        least = left.min(axis=0).ravel()
        for place in _lowest(least, 8):
            members = [terms[i] for i in [*chosen[place // len(x)], place % len(x)]]
            if least[place] < 0.01 and (found := _checked(target, members)):
                return found
        usual = np.minimum(left, 9).mean(axis=0).ravel() + least
        best = _lowest(usual, _BEAM if size > 1 else max(_MOST_PAIRS // len(x), _BEAM))
        before, added = np.divmod(best[np.isfinite(usual[best])], len(x))
        if not len(added):
            break
        chosen, rests = np.column_stack([chosen[before], added]), rests[before] - x[added]
    return None


def _lowest(values: Floats, most: int) -> np.ndarray:
    some = np.argpartition(values, min(most, len(values) - 1))[:most]
    return some[np.argsort(values[some], kind="stable")]


def _variances_left(rests: Floats, terms: Floats) -> Floats:
    """The variance of each rest less each term, in each group of rows, over the rows that have both."""

    def by_group(values: Floats) -> tuple[Floats, Floats]:
        values = values.reshape(len(values), -1, _GROUP_ROWS).swapaxes(0, 1)
        known = ~np.isnan(values)
        centre = np.nansum(values, axis=2, keepdims=True) / known.sum(axis=2, keepdims=True)
        return np.where(known, values - centre, 0), known * 1.0

    def products(left: Sequence[Floats], right: Sequence[Floats]) -> Floats:
        return np.concatenate(left, axis=2) @ np.concatenate(right, axis=2).swapaxes(1, 2)

    (r, has_r), (t, has_t) = by_group(rests), by_group(terms)
    rows, total = products([has_r], [has_t]), products([r, -has_r], [has_t, t])
    squares = products([r**2, -2 * r, has_r], [has_t, t, t**2])
    return np.where(rows >= 6, (squares - total**2 / rows) / (rows - 1), np.inf)


def _long_sum(target: _Numbers, columns: Sequence[_Numbers], most: int = 16) -> Identity | None:
    """A total or a mean of many parts, by a regression built up one column at a time. A missing part is 0."""
    filled = [_Numbers(column.name, np.nan_to_num(column.values)) for column in columns]
    x = np.column_stack([column.values[:4000] for column in filled])
    x, y = x - x.mean(axis=0), target.values[:4000] - target.values[:4000].mean()
    rest, left, sizes = x.copy(), y.copy(), np.einsum("ij,ij->j", x, x)
    chosen: list[int] = []
    while len(chosen) < min(most, x.shape[1], len(y) // 4) and left @ left > 1e-12 * (y @ y):
        norms = np.einsum("ij,ij->j", rest, rest)
        gains = np.where(norms > 1e-10 * sizes, (left @ rest) ** 2 / np.maximum(norms, 1e-300), 0)
        if gains[best := int(gains.argmax())] <= 0.01 * (left @ left):
            break
        chosen.append(best)
        direction = rest[:, best] / np.sqrt(norms[best])
        left -= direction * (direction @ left)
        rest -= np.outer(direction, direction @ rest)
    slopes = dict(zip(chosen, np.linalg.lstsq(x[:, chosen], y)[0], strict=True))
    signs = {i: float(np.sign(slope)) for i, slope in slopes.items() if abs(abs(slope) - 1) < 0.25}
    parts = [i for i, slope in slopes.items() if slope > max(slopes.values()) / 2]
    a_mean = {i: len(signs) + 1.0 for i, slope in slopes.items() if abs(slope - len(signs) - 1) < 0.25}
    for weights in (signs, {i: 1 / len(parts) for i in parts}, signs | a_mean):
        terms = [_Term(filled[i], _PLAIN, weight) for i, weight in weights.items()]
        if len(terms) > 1 and (found := _checked(_Term(target, _PLAIN), terms)):
            return found
    return None
