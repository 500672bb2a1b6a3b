"""95% intervals and paired comparisons, by resampling whole units of rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from tabwright.core.formatting import figure
from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.evaluation.metrics import Metric, reported_metrics
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.scorers import Scorer
from tabwright.evaluation.weightings import MANY_ROWS, Weightings

_CELLS = 600_000
"""Resamples times rows that are worth the time. Large tables need few, since their error is bell-shaped."""
_LEAST_SHARE, _HOPELESS = 1e-12, np.log(1e6)
_MOST_MARGIN = np.log(3.5)


class Estimate(Result):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{figure(self.value)} ({figure(self.low)} to {figure(self.high)})"


class Comparison(Result):
    other: str
    gain: Estimate
    """How much better the model is than the other, in the metric's unit."""

    @property
    def verdict(self) -> str:
        return "better" if self.gain.low > 0 else "worse" if self.gain.high < 0 else "cannot be told apart"

    @property
    def in_words(self) -> str:
        link = "is {} than" if self.verdict in ("better", "worse") else "{} from"
        return f"{link.format(self.verdict)} {self.other}"


def first_scores(scores: dict[str, Estimate]) -> str:
    return ", ".join([f"{name} {score}" for name, score in scores.items()][:3])


def estimates(metrics: Sequence[Metric], outcomes: Outcomes, widening: float = 1.0) -> dict[str, Estimate]:
    """Metrics that cannot be estimated on these rows are left out."""
    resamples, found = _Resamples(outcomes), {}
    for metric in metrics:
        if np.isnan(value := metric(outcomes)):
            continue
        if metric.losses and not metric.trials:
            low, high = metric.finish(resamples.studentised(metric.losses(outcomes), widening))
        elif metric.is_explained_share:
            draws = np.log(np.maximum(1 - metric.under(outcomes, resamples.weights), _LEAST_SHARE))
            ends = resamples.interval(np.log(max(1 - value, _LEAST_SHARE)), draws, widening)
            if ends[1] > _HOPELESS or np.isnan(draws).mean() > 0.025:  # The target hardly varies here.
                continue
            high, low = 1 - np.exp(ends)
        else:
            low, high = resamples.interval(value, metric.under(outcomes, resamples.weights), widening)
            high = high if isinstance(metric.name, Scorer) else min(high, 1.0)
        if metric.trials:  # It matters where resampling sees no error at all.
            least, most = wilson(value, metric.trials(outcomes) / widening**2)
            low, high = max(min(low, least), 0.0), max(high, most)
        found[metric.name] = Estimate(value, float(min(low, value)), float(max(high, value)))
    return found


def over_origins(
    found: dict[str, Estimate], metrics: Sequence[Metric], origins: Outcomes
) -> dict[str, Estimate]:
    """Wide enough for the score of a coming period, which differs as those of the earlier periods did."""
    assert origins.folds is not None
    periods, wider = [origins.take(origins.folds == k) for k in np.unique(origins.folds)], dict(found)
    for metric in (each for each in metrics if each.name in found):
        own, scores = found[metric.name], np.array([metric(period) for period in periods])
        if len(scores := scores[np.isfinite(scores)]) < 3:
            continue
        # An error, or what a share lacks, varies by a factor.
        errors = 1 - scores if metric.higher_is_better else scores
        logs = np.log(np.maximum(errors, errors.mean() / 10 + _LEAST_SHARE))
        # A level that moves leaves a ranking as it is, so an area under a curve needs less room.
        tail = 0.95 if metric.trials and not metric.needs_decision else 0.975
        margin = stdtrit(len(logs) - 1, tail) * logs.std(ddof=1) * (1 + 1 / len(logs)) ** 0.5
        ends = np.exp(logs.mean() + np.array([-1, 1]) * min(margin, _MOST_MARGIN))
        low, high = 1 - ends[::-1] if metric.higher_is_better else ends
        low = max(low, 0.0) if metric.trials else low
        wider[metric.name] = Estimate(own.value, float(min(own.low, low)), float(max(own.high, high)))
    return wider


def compare(
    metric: Metric, outcomes: Outcomes, other: Outcomes, name: str, widening: float = 1.0
) -> Comparison:
    """Both are resampled alike, so that the sampling noise cancels out."""
    resamples, sign = _Resamples(outcomes), 1 if metric.higher_is_better else -1
    gain = float(np.nan_to_num(sign * (metric(outcomes) - metric(other))))
    gains = sign * (metric.under(outcomes, resamples.weights) - metric.under(other, resamples.weights))
    return Comparison(name, Estimate(gain, *resamples.interval(gain, gains, widening)))


def scores_beside_baseline(
    metric: Metric, outcomes: Outcomes, baseline: Outcomes, widening: float = 1.0
) -> tuple[dict[str, Estimate], dict[str, Estimate], Comparison]:
    """The model's scores, the baseline's, and the paired comparison of the two on the main `metric`."""
    metrics = reported_metrics(metric, outcomes)
    own, theirs = (estimates(metrics, each, widening) for each in (outcomes, baseline))
    return own, theirs, compare(metric, outcomes, baseline, "the baseline", widening)


class _Resamples:
    def __init__(self, outcomes: Outcomes) -> None:
        self.unit = (np.cumsum(np.bincount(outcomes.units) > 0) - 1).take(outcomes.units)
        self.row_weight, self.count = outcomes.weight, int(self.unit.max()) + 1
        random = np.random.default_rng(0)
        if self.count > MANY_ROWS:  # Random groups of independent units are independent too.
            self.unit, self.count = (random.permutation(self.count) % MANY_ROWS).take(self.unit), MANY_ROWS
        draws = int(np.clip(_CELLS // (len(self.unit) * max(outcomes.classes // 3, 1)), 80, 1000))
        picks = random.integers(self.count, size=(draws, self.count))
        self.times = np.stack([np.bincount(pick, minlength=self.count) for pick in picks]).astype(np.float64)
        self.weights = Weightings(self.row_weight, self.unit, self.times)
        self.quantile = float(
            stdtrit(max(self.count - 1, 1), 0.975) * (self.count / max(self.count - 1, 1)) ** 0.5
        )

    def interval(self, value: float, draws: Floats, widening: float) -> tuple[float, float]:
        """The wider of the percentile interval, which follows skew, and Student's, which suits few units."""
        draws = draws[np.isfinite(draws)]
        if not len(draws):
            return value, value
        below, above = np.abs(np.quantile(draws, [0.025, 0.975]) - value)
        margin = self.quantile * draws.std()
        return float(value - widening * max(below, margin)), float(value + widening * max(above, margin))

    def studentised(self, losses: Floats, widening: float) -> Floats:
        """The bootstrap-t interval of a mean. Losses have a long upper tail, which a sample tends to miss."""
        mean = np.average(losses, weights=self.row_weight)
        sums = np.bincount(self.unit, self.row_weight * (losses - mean))
        sizes = np.bincount(self.unit, self.row_weight)
        error = np.sqrt(sums @ sums) / sizes.sum()
        totals = self.times @ sizes
        shifts = self.times @ sums / totals
        squares = (
            self.times @ sums**2
            - 2 * shifts * (self.times @ (sums * sizes))
            + shifts**2 * (self.times @ sizes**2)
        )
        pivots = shifts * totals / np.sqrt(np.maximum(squares, 1e-300))
        lower, upper = np.quantile(pivots, [0.025, 0.975])
        # With a handful of units the pivots have no bound.
        below, above = np.clip([upper, -lower], self.quantile, 4 * self.quantile)
        down = widening * error * below
        # Near zero, which no loss can pass, the lower end is taken on the log scale.
        return np.array(
            [max(mean - down, mean * np.exp(-2 * down / (mean or 1))), mean + widening * error * above]
        )


def wilson(share: float, trials: float, quantile: float = 1.96) -> tuple[float, float]:
    pull = quantile**2 / trials
    middle, margin = share + pull / 2, (pull * max(share * (1 - share), 0) + pull**2 / 4) ** 0.5
    low, high = (middle - margin) / (1 + pull), (middle + margin) / (1 + pull)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))
