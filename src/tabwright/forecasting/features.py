"""What the models across series learn from. Arrays are by window, step and feature."""

from collections.abc import Iterator, Sequence

import numpy as np

from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.decomposition import Decomposition
from tabwright.forecasting.panel import Array, carried_forward, mean_of
from tabwright.forecasting.seasonal import cycles_of, places_of

WILDEST = 12.0
"""Features and targets are cut at this many usual errors."""
_ALL = 10**9


def ahead(values: Array, steps: Ints) -> Array:
    """From values over the horizon, those at these steps."""
    return np.take_along_axis(values, steps - 1, axis=-1)


def effects_of(made: Decomposition, shared: Sequence[Array], steps: Ints) -> Array:
    """Corrections to the local forecast, in usual errors. Zero is none, so it stands for a missing one too.

    `shared` is each season's part in all series together, from the origin on.
    """
    length = made.adjusted.shape[1]
    level = ahead(made.damped + made.theta, steps) / 2
    effects = [ahead(made.damped - made.theta, steps), ahead(made.explained[:, length:], steps)]
    effects += [*_other_levels(made, level, steps), *_other_seasons(made, level, shared, steps)]
    effects = [each / made.scale for each in effects]
    # On logarithms, a known column is taken to move all series by the same share.
    per_unit = np.where(made.power == 0, 0.1 / (made.size * made.scale), 1).clip(0, 20)
    for column in made.regressors:
        usual = column[:, :length][:, -made.recent :].mean(axis=1, keepdims=True)
        effects.append((ahead(column[:, length:], steps) - usual) * per_unit)
    return np.nan_to_num(_stacked(effects, steps)).clip(-WILDEST, WILDEST)


def _other_levels(made: Decomposition, level: Array, steps: Ints) -> Iterator[Array]:
    """The latest values, means and medians of several lengths, and trends."""
    adjusted, main = made.adjusted, made.main
    filled = np.nan_to_num(carried_forward(adjusted))
    for lag in (1, 2, 3):
        yield filled[:, -lag:][:, :1] - level
    for width in sorted(
        {3, 6, 12, 24, _ALL, *(round(season * n) for season in made.seasons for n in (1, 2))}
    ):
        yield mean_of(adjusted[:, -width:])[:, None] - level
    for width in (5, made.recent):
        yield np.median(filled[:, -width:], axis=1, keepdims=True) - level
    changes = np.where(np.isnan(adjusted[:, 1:]), np.nan, np.diff(filled))
    for width in (max(main // 2, 2), max(main, 4), 3 * max(main, 3), _ALL):
        yield mean_of(changes[:, -width:])[:, None] * steps


def _other_seasons(
    made: Decomposition, level: Array, shared: Sequence[Array], steps: Ints
) -> Iterator[Array]:
    """The target's place in earlier cycles, and the seasons of all series together."""
    adjusted, length = made.adjusted, made.adjusted.shape[1]
    seasonal = sum(made.cyclic, np.zeros_like(made.explained))
    plain, centre = adjusted + seasonal[:, :length], level + ahead(seasonal[:, length:], steps)
    for season, whole, theirs in zip(made.seasons, made.cyclic, shared, strict=True):
        own = whole[:, length - 1 :]
        unlike = theirs * (made.power == 0) / made.size - own
        yield from (ahead(own[:, 1:], steps), own[:, :1], ahead(unlike[:, 1:], steps) - unlike[:, :1])
        yield from _left_over(adjusted, season, steps)
        # A year ago, on the same day of the week.
        aligned = season // made.main * made.main if season > 2 * made.main else round(season)
        if aligned != round(season):
            yield from _left_over(adjusted, aligned, steps)
        earlier = np.nan_to_num(
            _at(cycles_of(plain[:, -round(8 * aligned) :], aligned), aligned, steps) - centre[:, None]
        )
        yield from (earlier[:, 0], np.median(earlier[:, :3], axis=1), np.median(earlier, axis=1))


def _left_over(adjusted: Array, season: float, steps: Ints) -> Iterator[Array]:
    """What the seasonal indices missed at the target's place."""
    cycles = cycles_of(adjusted[:, -round(4 * season) - 3 :], season)
    at = _at(cycles, season, steps)
    for count in (1, 2, 4):
        yield mean_of(at[:, :count] - mean_of(cycles[:, :count])[..., None], axis=1)
    # How the series moved from the origin's place to the target's.
    moves = at[:, :-1] - mean_of(cycles[:, 1:, -max(round(season) // 12, 1) :], empty=np.nan)[..., None]
    yield from (mean_of(moves[:, :1], axis=1), mean_of(moves, axis=1))


def _at(cycles: Array, season: float, steps: Ints) -> Array:
    return np.take_along_axis(cycles, places_of(steps - 1, season)[:, None], axis=2)


def traits_of(made: Decomposition, others: Sequence[Array], steps: Ints) -> Array:
    """What kind of series and of period it is. `others` come last."""
    relative_error = np.where(made.power == 0, np.log(made.size * made.scale), np.nan)
    own = [steps, made.alpha[:, None], made.noise / made.scale, np.log(made.scale), made.zeros[:, None]]
    return _stacked([*own, relative_error, *others], steps)


def past_of(recent: Array) -> Array:
    """By window and feature: how unusual each other column has been lately. `recent` is by column first."""
    usual = mean_of(recent)
    spread = mean_of(np.abs(recent - usual[..., None])) + 1e-9
    lately = [(mean_of(recent[..., -width:], empty=np.nan) - usual) / spread for width in (1, 4)]
    return np.concatenate(lately).T.astype(np.float32)


def _stacked(features: Sequence[Array], steps: Ints) -> Array:
    return np.stack([np.broadcast_to(each, steps.shape) for each in features], axis=2, dtype=np.float32)
