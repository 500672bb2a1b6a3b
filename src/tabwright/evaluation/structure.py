"""Which columns tell when a row happened, and which name an entity, such as a patient, whose rows repeat.

Values alone cannot tell a year of sale from a year of building, or a customer from a town, so names count.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, series
from tabwright.core.stats import Floats
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.io.values.identifiers import is_named_like_key, words_of
from tabwright.prediction.timeline import DAY, Timeline, part_numbers

_EPOCH_SECONDS = (6e8, 2.5e9)  # 1989 to 2049.
_LEAST_TIMES, _LEAST_ENTITIES, _LEAST_UNNAMED = 6, 8, 15
_YEAR = {"year", "yr", "yyyy", "jahr", "année", "annee", "año", "ano", "anno", "jaar", "season"}
_MONTH = {"month", "mo", "mon", "mnth", "mm", "monat", "mois", "mes", "mês", "mese", "maand"}
_DAY = {"day", "dd", "tag", "jour", "día", "dia", "giorno", "dag"}
_QUARTER = {"quarter", "qtr"}
CALENDAR_WORDS = {*_YEAR, *_MONTH, *_DAY, *_QUARTER, "week", "weekday", "date", "hour", "hr"}
_TIME = {*CALENDAR_WORDS, "time", "timestamp", "t", "period", "step"}
_OF_A_LIFE = {"birth", "born", "dob", "birthday", "birthdate", "built", "founded", "model", "vintage"}
_ENTITY = {"account", "animal", "applicant", "author", "borrower", "buyer", "case", "child", "client"}
_ENTITY |= {"clinic", "cluster", "company", "customer", "device", "doctor", "driver", "employee", "engine"}
_ENTITY |= {"family", "farm", "firm", "guest", "hospital", "hotel", "household", "individual", "litter"}
_ENTITY |= {"machine", "member", "owner", "participant", "patient", "person", "player", "pupil", "respondent"}
_ENTITY |= {"school", "seller", "sensor", "session", "shop", "site", "speaker", "station", "store", "student"}
_ENTITY |= {"subject", "supplier", "teacher", "unit", "user", "vehicle", "vendor", "visitor", "worker"}
_ATTRIBUTE = {"age", "amount", "area", "brand", "category", "city", "class", "colour", "color", "count"}
_ATTRIBUTE |= {"distance", "district", "duration", "genre", "income", "length", "level", "location", "make"}
_ATTRIBUTE |= {"mileage", "model", "neighborhood", "neighbourhood", "occupation", "postal", "postcode"}
_ATTRIBUTE |= {"price", "region", "route", "score", "size", "time", "title", "town", "type", "weight", "zip"}
_ATTRIBUTE |= {"zipcode", "zone"}
_QUANTITY_OR_LIST = r"^[^\w\s]?\d[\d.,]*(\s?[^\d\s_-]{1,9}\b|[%+:])|[,;|→>&]"
"""Such as `2h 50m`, `18.9 kmpl`, `13:15` and `Thai, Chinese`."""
_CODE = r"^[^\s,;|]*\d[^\s,;|]*$"


def timelines_in(data: Dataset) -> list[Timeline]:
    """Dates, whole or in parts; Unix times; and years and counts of periods that order the table."""
    columns = [
        column
        for column in data.schema
        if column.role in ("feature", "identifier")
        and _OF_A_LIFE.isdisjoint(words_of(column.name))
        and series(data.frame, column.name).null_count() <= len(data) / 10
    ]
    found = [Timeline((column,)) for column in columns if column.kind == "date"]
    found += _dates_in_parts(data.frame, columns)
    found = found or [Timeline((c,)) for c in columns if c.kind == "number" and _counts_time(c, data)]
    sizes = (np.unique(each.times(data.frame), return_counts=True)[1] for each in found)
    # Where most rows have one date, such as that of an import, there are no periods to hold out.
    return [
        t for t, n in zip(found, sizes, strict=True) if len(n) >= _LEAST_TIMES and n.max() < 0.4 * len(data)
    ]


def _dates_in_parts(frame: pl.DataFrame, columns: list[Column]) -> Iterator[Timeline]:
    def parts(words: set[str], low: int, high: int) -> dict[frozenset[str], Column]:
        """By the rest of their names, so that `sale_year` goes with `sale_month`."""
        named = (c for c in columns if c.kind in ("number", "category") and words & {*words_of(c.name)})
        return {
            frozenset(words_of(c.name)) - {*_TIME, "of"}: c
            for c in named
            if np.isin(part_numbers(series(frame, c.name)), np.arange(low, high + 1)).mean() >= 0.9
        }

    days, months, quarters = parts(_DAY, 1, 31), parts(_MONTH, 1, 12), parts(_QUARTER, 1, 4)
    for rest, year in parts(_YEAR, 1500, 2200).items():
        if rest in months:
            yield Timeline((year, months[rest], days[rest]) if rest in days else (year, months[rest]))
        elif rest in quarters:
            yield Timeline((year, quarters[rest]), 3)


def _counts_time(column: Column, data: Dataset) -> bool:
    values, words = series(data.frame, column.name).drop_nulls(), {*words_of(column.name)}
    is_named = bool(words & _TIME)
    if values.dtype.is_integer() and values.is_between(*_EPOCH_SECONDS).all():
        return column.role == "feature" or is_named
    are_years = is_named and values.is_between(1500, 2200).all()
    if not are_years:
        return is_named and values.is_sorted()
    # A car's year of make is in no order, and has no regular series to go with.
    is_in_order = values.is_sorted() or values.is_sorted(descending=True)
    steps = np.diff(values.unique().sort().to_numpy())
    if not is_in_order and len(steps) and (steps == np.median(steps)).mean() < 0.7:
        return False
    years = level_numbers(series(data.frame, column.name))
    labels = (series(data.frame, c.name) for c in data.schema if c != column and _is_label(c, data))
    return is_in_order or any(_is_series_key(level_numbers(each), years) for each in labels)


def _is_series_key(labels: Positions, times: Positions) -> bool:
    cells = np.unique(labels * (times.max() + 1) + times, return_counts=True)[1]
    is_even = cells.max() <= 1.5 * cells.mean() + 0.5
    return bool(labels.max() > 1 and is_even and len(cells) >= 0.4 * labels.max() * times.max())


def _is_label(column: Column, data: Dataset) -> bool:
    is_label = column.kind in ("category", "text") or series(data.frame, column.name).dtype.is_integer()
    return is_label and column.role in ("feature", "identifier")


def is_choice_of_dates(timeline: Timeline, data: Dataset) -> bool:
    """A few dates with many rows each, in no order and at no calendar interval, as in fares by day of travel.

    Such a date describes the row, as any category does. It is not when the row was recorded.
    """
    times = timeline.times(data.frame)
    times = times[~np.isnan(times)]
    distinct = np.unique(times)
    is_in_order = max((np.diff(times) >= 0).mean(), (np.diff(times) <= 0).mean()) > 0.8
    is_between_periods = timeline.has_dates and 2 <= np.median(np.diff(distinct)) / DAY <= 6
    return bool(is_between_periods and len(times) >= 50 * len(distinct) and not is_in_order)


def entities_in(data: Dataset, timelines: list[Timeline]) -> list[Column]:
    """Columns of many labels that repeat, those whose rows are most alike in their target first.

    Those that are seen throughout the period, as shops with weekly sales are, will return, and are no risk.
    """
    effects, times = {}, [level_numbers(pl.Series(each.times(data.frame))) for each in timelines]
    dated = {name for each in timelines for name in each.names}
    for column in (c for c in data.schema if _is_label(c, data) and c.name not in dated):
        codes = level_numbers(series(data.frame, column.name))
        sizes = np.bincount(codes)[1:]
        # A few levels with very many rows each, such as ten shops, are all the levels that there are.
        if len(sizes) < max(_LEAST_ENTITIES, len(data) ** 0.5 / 5) or sizes.max() > len(data) / 5:
            continue
        if sizes[sizes > 1].sum() < 0.3 * len(data) or any(_fills_grid(codes, each) for each in times):
            continue
        if _names_entities(column, codes, data):
            effects[column] = _entity_effect(codes, data)
    return sorted(effects, key=lambda column: -effects[column])


def _fills_grid(groups: Positions, times: Positions) -> bool:
    return bool(len(np.unique(groups * (times.max() + 1) + times)) >= 0.5 * groups.max() * times.max())


def _names_entities(column: Column, codes: Positions, data: Dataset) -> bool:
    """As against an attribute, which new rows will share with the old ones."""
    values, words = series(data.frame, column.name).drop_nulls(), words_of(column.name)
    if not {*words}.isdisjoint(_ATTRIBUTE) or words[-1] in _TIME:
        return False
    is_named = words[-1] in _ENTITY or (words[-1] == "name" and words[0] in _ENTITY)
    if is_named or is_named_like_key(column.name):
        return True
    text, sizes = values.head(2000).cast(pl.String), np.bincount(codes)[1:]
    is_text = not values.dtype.is_numeric()
    if len(sizes) < _LEAST_UNNAMED or (
        is_text and text.str.contains(_QUANTITY_OR_LIST).sum() > 0.3 * len(text)
    ):
        return False
    # Rows that are drawn at random from some levels fall less evenly than those that a study plans.
    is_planned = sizes.mean() >= 2 and sizes.var() < 0.5 * (sizes.mean() - 1)
    if is_planned and np.count_nonzero(np.diff(codes)) < 2 * len(
        sizes
    ):  # It was written down level by level.
        return True
    if _entity_effect(codes, data) <= 0.05:
        return False
    if not is_text and np.ptp(values.to_numpy()) >= 1.2 * len(sizes):
        return is_planned and _has_own_measures(column, codes, data)
    is_code = is_text and text.str.contains(_CODE).sum() >= 0.9 * len(text)
    return is_planned or is_code or _has_own_measures(column, codes, data)


def _has_own_measures(column: Column, codes: Positions, data: Dataset) -> bool:
    """Whether each level has values of its own in other columns, as a patient has a height and a weight."""
    measures = 0
    for other in (c for c in data.schema.features if c.kind == "number" and c != column):
        ranks = level_numbers(series(data.frame, other.name))
        if ranks.max() >= min(codes.max() / 2, 30):
            measures += _share_between(np.where(ranks > 0, codes, 0), ranks[:, None].astype(float)) > 0.75
    return measures >= 2


def _entity_effect(codes: Positions, data: Dataset) -> float:
    return _share_between(codes, np.eye(data.classes)[data.y] if data.classes else data.y[:, None])


def _share_between(codes: Positions, values: Floats) -> float:
    """The share of the values' variance by which a level differs from the next, beyond chance.

    Levels of a measurement such as age score about 0, since their neighbours are alike.
    """
    values = values[codes > 0]
    _, level, sizes = np.unique(codes[codes > 0], return_inverse=True, return_counts=True)
    if len(sizes) < 2 or len(values) == len(sizes):
        return 0.0
    means = np.column_stack([np.bincount(level, column) for column in values.T]) / sizes[:, None]
    within = ((values - means[level]) ** 2).sum() / (len(values) - len(sizes))
    chance = 1 / sizes[1:] + 1 / sizes[:-1]
    between = np.average((np.diff(means, axis=0) ** 2).sum(axis=1) - within * chance, weights=1 / chance) / 2
    return float(between / max(values.var(axis=0).sum(), 1e-300))
