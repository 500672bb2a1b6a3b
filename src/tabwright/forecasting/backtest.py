"""Backtests from several origins. The earlier ones weight the candidates, and the last ones are the test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.ensemble_weights import greedy_weights
from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.outcomes import Outcomes
from tabwright.forecasting.blend import ForecastBlend, banded, blended
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.candidates import WITH_PAST, Candidate, Lessons, training_windows
from tabwright.forecasting.intervals import StepIntervals
from tabwright.forecasting.members import Forecaster
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.scores import Backtest
from tabwright.forecasting.windows import Windows, context_of, latest_units, windows_of

LEAST_PERIODS = 6
_FOLDS = 2
"""How often the models across series are refitted among the validation origins."""
_CELLS, _ROWS = 1e7, 300_000
"""The most periods in all the test's windows, and the most steps. The validation gets a share of that."""
_VALIDATION_SHARE, _FEWEST_SERIES = 0.2, 20
_MOST_WEIGHED = 20_000
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Plan:
    horizon: int
    metric: str
    level: float
    candidates: Sequence[Candidate]
    """The baseline is first."""
    priors: Floats
    """A candidate with a negative one is scored, and gets no weight."""
    member: str | None
    categories: tuple[int, ...]
    effort: float
    """From 0 to 1: how much of the largest sample a short budget leaves time for."""
    seed: int
    threads: int


@dataclass(frozen=True)
class Searched:
    blend: ForecastBlend
    test: Backtest
    validation_origins: Ints
    scores: list[float | None]
    """Of each candidate that there was time for, on the validation origins."""
    seconds: list[float]
    weights: Floats


def origins_of(length: int, horizon: int, series: int) -> tuple[Ints, Ints]:
    """The columns from which to validate and to test. No validation target is later than a test origin."""
    reach = min(horizon, length // 3)
    # Many series are evidence in themselves. A few need more origins.
    wanted = max(
        horizon * np.clip(16 / series, 0.5, 6), min(length / 20, 30 * horizon) * min(4 / series, 1), 2
    )
    extra = min(round(wanted), max(length // 5 - reach, reach // 3, 2), length // 2 - reach)
    last = length - 1 - reach
    test = _spaced(last - extra, last, int(np.clip(60 // series, 3, 24)))
    end = test[0] - min(reach, max(test[0] // 3, 1))
    span = horizon * int(np.clip(100 // series, 2, 26)) + 4
    return _spaced(max(end - span, min(length // 3, end), 1), end, int(np.clip(400 // series, 6, 120))), test


def _spaced(first: int, last: int, most: int) -> Ints:
    """The gaps are uneven, so that the origins do not all fall on one day of the week."""
    count = min(most, max(last - first + 1, 0))
    gap = (last - first) / max(count - 1, 1)
    nudges = (np.arange(count) * 0.618 % 1 * gap / 2) * (np.arange(count) < count - 1)
    return np.unique(np.round(last - gap * np.arange(count) - nudges).astype(np.int64))


def search(panel: Panel, plan: Plan, clock: Clock) -> Searched:
    horizon = plan.horizon
    validation_origins, test_origins = origins_of(
        panel.length, horizon, int(np.count_nonzero(panel.ends >= panel.length * 0.6))
    )
    clock.announce("Smoothing each series")
    validation = _sampled(panel, validation_origins, plan, _VALIDATION_SHARE)
    test = _sampled(panel, test_origins, plan, 1.0)
    training = training_windows(panel, horizon, plan.effort, plan.seed, plan.threads)

    # Each fold's models learn only what was known at its first origin. The last fold is the final fit.
    held = [
        validation.take(np.isin(validation.origins, some))
        for some in np.array_split(np.unique(validation.origins), _FOLDS)
    ]
    held = [*(each for each in held if len(each)), test]
    cutoffs = [int(each.origins.min(initial=test_origins[-1])) for each in held] + [panel.length - 1]
    folds = [
        Lessons.until(cutoff, training, panel, horizon, plan.categories, plan.seed) for cutoff in cutoffs
    ]
    final: list[Forecaster] = []
    forecasts: list[list[Floats]] = []
    seconds: list[float] = []
    for candidate in plan.candidates:
        needed = max(seconds[-1:] or [0.0]) * (2 if candidate.learner == "boosting" else 0)
        if (
            candidate.learner in ("linear", "boosting")
            and clock.left <= needed
            and plan.priors[: len(final)].max() >= 0
        ):
            break
        clock.announce(f"Backtesting {candidate.name}")
        started, share = monotonic(), 0.8 * clock.left * min(plan.threads, len(folds)) / len(folds)

        def tried(
            fold: int, candidate: Candidate = candidate, share: float = share
        ) -> tuple[Forecaster, Floats]:
            member = candidate.fit(folds[fold], Clock(min(share, clock.left), stop=clock.stop))
            return member, member.forecast(held[fold]) if fold < len(held) else np.empty(0)

        members, made = zip(*parallel_map(tried, range(len(folds)), plan.threads), strict=True)
        final.append(members[-1])
        forecasts.append([np.concatenate([np.empty((0, horizon)), *made[:-2]]), made[-2]])
        seconds.append(monotonic() - started)

    clock.announce("Weighting the candidates")
    validated, tested = ([each[part] for each in forecasts] for part in (0, 1))
    truth = np.where(
        validation.origins[:, None] + validation.steps <= test_origins[0], validation.truth(panel), np.nan
    )
    scores = [Backtest.of(validation, truth, each).score(plan.metric) for each in validated]
    weights = _weights(validated, validation, truth, scores, plan)
    earlier = validation, truth, blended(validated, weights, validation)
    later = test, test.truth(panel), blended(tested, weights, test)
    bands = banded(later[2], test, _intervals([earlier], plan))
    # With the yardstick of the shipped forecast, the test's MASE can be compared with a later one.
    outcome = Backtest.of(replace(test, unit=latest_units(panel, test.series)), later[1], *bands)
    kept = np.flatnonzero(weights.any(axis=0))
    blend = ForecastBlend(
        horizon, tuple(final[i] for i in kept), weights[:, kept], _intervals([earlier, later], plan)
    )
    regular = 1 - test.intermittent.mean() if len(test) else 1.0
    shown = weights.T @ [regular, 1 - regular]
    return Searched(blend, outcome, np.unique(validation.origins), scores, seconds, shown)


def _sampled(panel: Panel, origins: Ints, plan: Plan, share: float) -> Windows:
    """The windows that end in a value at these origins, in their order. Of very many, a sample."""
    length = min(context_of(panel.calendar), panel.length)
    room = int(share * plan.effort * min(_CELLS / length, _ROWS / plan.horizon))
    fewest = min(len(panel.y), _FEWEST_SERIES)
    if len(origins) > (affordable := max(room // fewest, 3)):
        origins = _spaced(origins[0], origins[-1], affordable)
    most = max(room // max(len(origins), 1), fewest)
    seen = ~np.isnan(panel.y[:, origins])
    shuffled = np.random.default_rng(plan.seed).permutation(len(seen))
    some = np.sort(shuffled[seen[shuffled].sum(axis=1) > 0][:most])
    at, rows = np.nonzero(seen[some].T)
    return windows_of(panel, some[rows], origins[at], plan.horizon, threads=plan.threads)


def _evidence(windows: Sequence[Windows], horizon: int) -> float:
    """About how many independent forecasts these are. Series that move together count for less."""
    series, origins = (
        np.concatenate([getattr(each, name) for each in windows]) for name in ("series", "origins")
    )
    return (
        float(len(np.unique(series)) ** 0.5 * min(1 + np.ptp(origins) / horizon, len(np.unique(origins))))
        if len(series)
        else 0.0
    )


def _weights(
    forecasts: list[Floats], windows: Windows, truth: Floats, scores: list[float | None], plan: Plan
) -> Floats:
    """Greedy ensemble weights, drawn towards the prior ones as far as the evidence is thin."""
    priors, names = plan.priors[: len(forecasts)], [each.name for each in plan.candidates]
    allowed = np.flatnonzero(priors >= 0).tolist()
    if WITH_PAST in names[: len(priors)] and plan.member != WITH_PAST:
        # Columns that add nothing are better not asked for again.
        place = names.index(WITH_PAST)
        if (scores[place] or np.inf) > 0.97 * (scores[place - 1] or 0):
            allowed.remove(place)
    weights = np.zeros((2, len(forecasts)))
    if plan.member:
        best = min(allowed[::-1], key=lambda i: scores[i] or 0.0)
        weights[:, names.index(plan.member) if plan.member in names[: len(priors)] else best] = 1
        return weights
    for is_intermittent in (False, True):
        # The least absolute error of a series that is mostly zero is at zero, which is no use for planning.
        squared = plan.metric == "rmse" or is_intermittent
        scale = windows.unit[:, None] if plan.metric == "mase" else np.ones((len(windows), 1))
        usable = ~np.isnan(truth) & (scale > 0) & (windows.intermittent == is_intermittent)[:, None]
        prior = priors[allowed] + 1e-6
        if is_intermittent:
            prior *= np.where(
                [plan.candidates[i].learner in ("smoothing", "theta") for i in allowed], 1, 1e-3
            )
        found = prior / prior.sum()
        if usable.any():
            rows, steps = np.nonzero(usable)
            some = np.random.default_rng(0).permutation(len(rows))[:_MOST_WEIGHED]
            errors = np.array([((forecasts[i] - truth)[rows, steps] / scale[rows, 0])[some] for i in allowed])
            # A shock that every candidate missed says little about which is best.
            sizes = np.abs(errors).min(axis=0)
            weight = 1 / np.maximum(sizes / (np.quantile(sizes, 0.99) + 1e-300), 1) ** (1 + squared)
            outcomes = Outcomes(
                np.zeros(len(some)),
                errors[:1].T,
                weight,
                rows[some],
                objective=Objective() if squared else Objective("quantile", 0.5),
            )
            greedy = greedy_weights(errors[..., None], outcomes, 12)
            evidence = _evidence([windows.take(usable.any(axis=1))], plan.horizon)
            before, after = (np.abs(each @ errors) ** (1 + squared) @ weight for each in (found, greedy))
            # On real tables, a small gain in one stretch of time seldom lasts into the next.
            odds = evidence * (1 / 150 + max(1 - after / (before or 1), 0) ** 2 / 2)
            found += (greedy - found) * odds / (1 + odds)
        found[found < _LEAST_WEIGHT] = 0
        weights[int(is_intermittent), allowed] = found / found.sum()
    return weights


def _intervals(backtests: Sequence[tuple[Windows, Floats, Floats]], plan: Plan) -> tuple[StepIntervals, ...]:
    """From the windows, the truth and the forecast of each backtest."""
    errors = np.concatenate(
        [
            np.where(w.closed | ~(w.unit[:, None] > 0), np.nan, w.standardised(truth) - w.standardised(made))
            for w, truth, made in backtests
        ]
    )
    intermittent = np.concatenate([windows.intermittent for windows, *_ in backtests])
    found = []
    for kind in (False, True):
        pooled = (intermittent == kind).sum() < 10
        chosen = [w if pooled else w.take(w.intermittent == kind) for w, *_ in backtests]
        own = errors if pooled else errors[intermittent == kind]
        found.append(StepIntervals.of(own.clip(-50, 50), _evidence(chosen, plan.horizon), plan.level))
    return tuple(found)
