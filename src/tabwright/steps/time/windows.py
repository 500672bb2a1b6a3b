"""Which earlier rows a `History` names, and how many of them each row has."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.core.operations import FULL_HISTORY, NO_HISTORY, SOME_HISTORY, History
from tabwright.steps.helpers.keys import NOWHERE, Ints
from tabwright.steps.helpers.ordered_step import Ordering
from tabwright.steps.helpers.timeline import moved


def lagged(history: History, ordering: Ordering, lag: float | str) -> Ints:
    """The position of the row that each row reads."""
    line, groups, earlier = ordering.line, ordering.groups, ordering.earlier
    if history.duration:
        early, late = moved(ordering.times, lag, -1)
        found, lowest = line.through(groups, late) - 1, line.before(groups, early)
    else:
        found, lowest = earlier - int(lag), line.start(groups)
    return np.where((found >= lowest) & (found < earlier), found, NOWHERE)


def window(history: History, ordering: Ordering) -> tuple[Ints, Ints]:
    """Where each row's window starts and ends."""
    line, groups, times, duration = ordering.line, ordering.groups, ordering.times, history.duration
    if duration and history.includes_current:
        return line.through(groups, moved(times, duration, -1).latest), line.through(groups, times)
    if duration:
        return line.since(groups, times, duration), ordering.earlier
    assert history.rows is not None
    ends = np.arange(len(groups)) + 1 if history.includes_current else ordering.earlier
    return np.maximum(ends - history.rows, line.start(groups)), ends


def shortfall(history: History, frame: pl.DataFrame, targets: Sequence[str]) -> pl.Series:
    """As `Across.shortfall`. A row whose target is empty is itself to be predicted, and so is no history."""
    assert history.order_by
    ordering = Ordering(frame, history.by, history.order_by)
    labelled = [ordering.values(name).is_not_null().to_numpy() for name in targets]
    short_of = _short_of_lags if history.lags else _short_of_window
    lacking, partial = short_of(history, ordering, labelled)
    levels = np.full(frame.height, NO_HISTORY, np.int8)
    levels[ordering.line.rows] = np.select([lacking, partial], [NO_HISTORY, SOME_HISTORY], FULL_HISTORY)
    return pl.Series(levels)


def _short_of_lags(
    history: History, ordering: Ordering, labelled: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    found = [lagged(history, ordering, lag) for lag in history.lags]
    missed = np.any([each == NOWHERE for each in found], axis=0)
    # Within the history that was given, a time with no row may be a holiday.
    lacking = ~_reaches_back(ordering, history.duration) if history.duration else missed
    for known in labelled:
        lacking = lacking | np.any([(each != NOWHERE) & ~known[each] for each in found], axis=0)
    return lacking, missed


def _short_of_window(
    history: History, ordering: Ordering, labelled: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    starts, ends = window(history, ordering)
    if history.duration:  # Where rows come at odd times, a full window need not have one at its start.
        lacking = ordering.earlier == ordering.line.start(ordering.groups)
        partial = ~_reaches_back(ordering, history.duration)
    else:
        lacking = partial = ends - starts < (history.rows or 0)
    for known in labelled:
        counts = np.append(0, known.cumsum())
        filled = counts[ends] - counts[starts]
        lacking = lacking | ((filled == 0) & (ends > starts))
        partial = partial | (filled < ends - starts)
    return lacking, partial


def _reaches_back(ordering: Ordering, span: float | str) -> np.ndarray:
    """Whether each row's group has a row that is at least that much earlier."""
    line, groups = ordering.line, ordering.groups
    return line.through(groups, moved(ordering.times, span, -1).latest) > line.start(groups)
