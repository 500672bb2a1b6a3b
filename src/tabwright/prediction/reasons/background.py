"""The rows that a prediction is compared with. They are made up from the saved summary of each column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.schema import Column
from tabwright.core.stats import Floats
from tabwright.prediction.drift import ColumnReference
from tabwright.prediction.model import Model
from tabwright.profiling.columns import PERCENTILES
from tabwright.recipe.conform import empty_column
from tabwright.recipe.fitted import FittedRecipe
from tabwright.steps.encode.tfidf import Vocabulary

_POINTS = 100
"""The values that stand for a column of numbers."""
_MOST_UNNAMED = 30
_UNSEEN = "\x1fother"


@dataclass(frozen=True)
class Source:
    """A column as the user knows it, with the model's inputs that come from it. They vary together."""

    name: str
    values: pl.DataFrame
    shares: Floats
    """Of the training rows, for each row of `values`."""
    typical: pl.DataFrame
    """One row: the median, or the commonest level."""
    shown: tuple[str, ...]
    """The inputs that a reason may name: not the indicator columns that reading adds."""

    @classmethod
    def of(cls, name: str, columns: Sequence[tuple[pl.Series, Floats]], extras: Collection[str]) -> Self:
        typical = pl.DataFrame([_typical(*column) for column in columns])
        shown = tuple(each for each in typical.columns if each not in extras) or tuple(typical.columns)
        if len(columns) == 1:
            return cls(name, columns[0][0].to_frame(), columns[0][1], typical, shown)
        random = np.random.default_rng(0)
        drawn = [values.gather(_draw(shares, _POINTS, random)) for values, shares in columns]
        return cls(name, pl.DataFrame(drawn), np.full(_POINTS, 1 / _POINTS), typical, shown)


def sources_of(model: Model) -> list[Source]:
    known = {column.name: column for column in model.reference}
    formats = model.assembly.format.columns if model.assembly.format else ()
    listed = {column.name: column.categories for column in formats}
    owners = {extra: column.name for column in formats for extra in column.extras}
    groups: dict[str, list[tuple[pl.Series, Floats]]] = {}
    for name in model.inputs:
        column = model.assembly.outputs[name]
        levels = _texts(model, known.get(name)) if column.kind == "text" else listed.get(name, ())
        values, shares = _distribution(column, known.get(name), levels)
        source = _main_source(model.assembly, name)
        groups.setdefault(owners.get(source, source), []).append((values.alias(name), shares))
    return [Source.of(name, columns, owners) for name, columns in groups.items()]


def draw_rows(sources: Sequence[Source], count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """A Latin hypercube, as (rows, sources) positions among each source's values."""
    return np.array([_draw(source.shares, count, random) for source in sources], np.intp).T.reshape(count, -1)


def _draw(shares: Floats, count: int, random: np.random.Generator) -> NDArray[np.intp]:
    return np.searchsorted(shares.cumsum()[:-1], (random.permutation(count) + 0.5) / count)


def _main_source(assembly: FittedRecipe, name: str) -> str:
    """Steps list first the column whose values they take, and after it the keys and times that they go by."""
    sources = assembly.outputs[name].sources or (name,)
    return next((source for source in sources if source not in assembly.inputs), sources[0])


def _texts(model: Model, known: ColumnReference | None) -> list[str]:
    """Jumbles of the recipe's words, each as common as in training, at the usual lengths."""
    if known is None or not known.percentiles:
        return []
    learned = [stage.state.get(known.name) for stage in model.recipe.stages if isinstance(stage.state, dict)]
    chances: dict[str, float] = {}
    for each in (getattr(each, "vocabulary", each) for each in learned):
        if isinstance(each, Vocabulary) and not chances:
            # Runs of characters are padded with spaces and overlap, so only the longest count.
            by_characters = any(term.startswith(" ") for term in each.terms)
            longest = max(map(len, each.terms), default=0)
            for term, idf in zip(each.terms, each.idf, strict=True):
                if len(term) == longest if by_characters else " " not in term:
                    chances[term] = np.exp(1 - idf) / (longest if by_characters else 1)
    words = np.array(list(chances), object)
    random, lengths = np.random.default_rng(0), np.maximum(_quantiles(known), 1)
    usual = np.array(list(chances.values())) / lengths.mean()
    return [" ".join(words[random.random(len(words)) < usual * n]).ljust(int(n)) for n in lengths]


def _distribution(
    column: Column, known: ColumnReference | None, listed: Sequence[str]
) -> tuple[pl.Series, Floats]:
    """Values with their shares. A column that was not described, such as a key, counts as missing."""
    values, shares = empty_column(column, 0), np.empty(0)
    if known is None or not known.filled:
        pass
    elif column.kind == "text":
        values, shares = pl.Series(listed, dtype=pl.String), np.ones(len(listed))
    elif known.percentiles:
        numbers, repeats = np.unique(_quantiles(known), return_counts=True)
        values, shares = _typed(numbers, column), repeats / _POINTS
    elif column.kind == "boolean" and known.levels:
        values = pl.Series([level == "true" for level, _ in known.levels])
        shares = np.array([count for _, count in known.levels], np.float64)
    elif column.kind == "category":
        counts = dict(known.levels)
        rest = [level for level in listed if level not in counts]
        rest = rest[:: len(rest) // _MOST_UNNAMED + 1] or [_UNSEEN]
        unnamed = dict.fromkeys(rest, (known.filled - sum(counts.values())) / len(rest))
        values, shares = pl.Series([*counts, *unnamed]), np.array([*counts.values(), *unnamed.values()])
    missing = known.missing / known.rows if known and len(shares) else 1.0
    shares = np.append(shares / (shares.sum() or 1) * (1 - missing), missing)
    return values.extend_constant(None, 1).filter(shares > 0), shares[shares > 0]


def _quantiles(known: ColumnReference) -> Floats:
    """Evenly spaced quantiles, from the few percentiles that are saved."""
    from scipy.interpolate import PchipInterpolator
    from scipy.special import ndtri

    values, first = np.unique(known.percentiles, return_index=True)
    reached, wanted = np.array(known.at_or_below)[first], (np.arange(_POINTS) + 0.5) / _POINTS
    if len(values) == 1 or 0 < known.distinct <= len(values) + 2:  # No value lies between these.
        return values[np.searchsorted(reached[:-1], wanted)]
    # A value holds from the first percentile at which it appears, up to the share at or below it.
    knots = np.column_stack([np.array(PERCENTILES)[first] / 100, reached]).ravel()
    knots, distinct = np.unique(ndtri(np.clip(knots, 1e-4, 1 - 1e-4)).round(2), return_index=True)
    # Against normal scores, the usual shapes are nearly straight, and so are their tails.
    scores, size = np.clip(ndtri(wanted), knots[0], knots[-1]), np.abs(values).max()
    found = PchipInterpolator(knots, values.repeat(2)[distinct] / size)(scores) * size
    if (values == values.round()).all():
        found = found.round()
    if known.mean is not None:  # What the percentiles miss of the mean lies in a tail.
        lacking = (known.mean - (found / _POINTS).sum()) * _POINTS
        found[-1 if lacking > 0 else 0] += lacking
    return np.maximum(found, 0) if values[0] >= 0 else found


def _typed(numbers: Floats, column: Column) -> pl.Series:
    """The inverse of `as_numbers`."""
    if column.kind == "date":
        moments = pl.Series((numbers * 86_400_000).round()).cast(pl.Int64).cast(pl.Datetime("ms"))
        return moments.cast(pl.Datetime("us", column.time_zone))
    if column.kind == "time":
        return pl.Series((numbers * 3.6e12).round()).cast(pl.Int64).cast(pl.Time, strict=False)
    return pl.Series(numbers)


def _typical(values: pl.Series, shares: Floats) -> pl.Series:
    if values.dtype in (pl.String, pl.Boolean) or shares[-1] > 0.5:
        return values.slice(int(shares.argmax()), 1)
    filled = shares * values.alias("").is_not_null().to_numpy()
    return values.slice(int(np.searchsorted(filled.cumsum(), filled.sum() / 2)), 1)
