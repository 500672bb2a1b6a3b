"""Why a model scores as it does: what it leans on, and whether more rows or another setting would help."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabwright.automl.budget import Clock
from tabwright.core.errors import TabwrightError
from tabwright.core.result import Result
from tabwright.core.schema import series
from tabwright.core.threads import parallel_map
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import compare
from tabwright.evaluation.cross_validation import Fit, FoldCache, held_out_outcomes
from tabwright.evaluation.metrics import Metric, mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold
from tabwright.models.learner import FitOptions, OutOfTime

_PERMUTED_ROWS = 24_000
_DOMINANT = 1 / 3
"""The share of the gain over the baseline from which one column is asked about."""


class Importance(Result):
    column: str
    loss: float
    """How much the log loss or RMSE of held-out rows rises when the column is shuffled."""
    share: float


class CurvePoint(Result):
    at: float
    training: float
    held_out: float


class Diagnosis(Result):
    candidate: str
    metric: str
    importance: tuple[Importance, ...]
    learning_curve: tuple[CurvePoint, ...]
    option: str | None
    validation_curve: tuple[CurvePoint, ...]
    """For values of `option`, from stiff to flexible."""
    verdicts: tuple[str, ...]
    """Any of `too_simple`, `overfitting` and `more_rows`."""
    advice: str


@dataclass(frozen=True)
class Examination:
    """One candidate, as fitted on some folds."""

    candidate: Candidate
    benches: Sequence[FoldCache]
    fits: Sequence[Fit]
    clock: Clock
    threads: int

    @property
    def metric(self) -> Metric:
        return metric_named(None, self.benches[0].data.classes)

    def outcomes(self, fits: Sequence[Fit] | None) -> Outcomes:
        """For None, the baseline's."""
        predicted = np.concatenate([fit.predicted for fit in fits]) if fits else None
        return held_out_outcomes(self.benches[0].data, [bench.fold for bench in self.benches], predicted)

    def importance(self) -> tuple[Importance, ...]:
        sources = {name for fit in self.fits for c in fit.model.recipe.outputs.features for name in c.sources}
        names = [name for name in self.benches[0].data.schema.names if name in sources]
        affordable = _PERMUTED_ROWS * np.clip(self.clock.left / 3, 0.2, 1)
        rows = int(np.clip(affordable / max(len(names), 1), 40, 1500)) // len(self.benches) + 1
        rises = np.mean(
            parallel_map(lambda k: self._rises(k, names, rows), range(len(self.fits)), self.threads), axis=0
        )
        total = np.maximum(rises, 0).sum() or 1.0
        order = np.argsort(-rises, kind="stable")
        return tuple(Importance(names[i], float(rises[i]), float(max(rises[i], 0) / total)) for i in order)

    def _rises(self, fold: int, names: list[str], most: int) -> list[float]:
        bench, random = self.benches[fold], np.random.default_rng(fold)
        # Rows repeat in a small fold, each time with another donor, which steadies the result.
        rows = bench.held_out.take(
            np.resize(random.permutation(len(bench.held_out)), min(most, 8 * len(bench.held_out)))
        )
        donors = bench.data.frame[random.integers(len(bench.data), size=len(rows))]
        truth = Outcomes(rows.y, np.empty(0), rows.weight, rows.units)
        losses = []
        for start in range(-1, len(names), 40):
            frames = [
                rows.frame if i < 0 else rows.frame.with_columns(donors.get_column(names[i]))
                for i in range(start, min(start + 40, len(names)))
            ]
            predicted = self.fits[fold].model.predict(pl.concat(frames, rechunk=True))
            losses += [self.metric(truth.with_predictions(part)) for part in np.split(predicted, len(frames))]
        return [loss - losses[0] for loss in losses[1:]]

    def without_if_dominant(self, importance: Importance) -> Outcomes | None:
        """The outcomes without a column, if that loses much of the gain over the baseline."""
        own, baseline = (mean_loss(self.outcomes(fits)) for fits in (self.fits, None))
        if importance.share < 0.15 or own > 0.95 * baseline:
            return None
        if compare(self.metric, self.outcomes(self.fits), self.outcomes(None), "baseline").gain.low <= 0:
            return None  # There is no sure gain to lose.
        # Shuffling a column takes away what it knows, and leaves any recipe that names it working.
        data = self.benches[0].data
        blind = replace(
            data,
            frame=data.frame.with_columns(
                series(data.frame, importance.column).shuffle(0).alias(importance.column)
            ),
        )

        def refit(bench: FoldCache) -> Fit:
            return FoldCache(blind, bench.fold, bench.seed).fit(
                self.candidate, FitOptions(bench.seed), tune_on_held_out=True
            )

        without = self.outcomes(parallel_map(refit, self.benches, self.threads))
        return without if mean_loss(without) - own >= _DOMINANT * (baseline - own) else None

    def diagnose(
        self, importance: tuple[Importance, ...], vary: tuple[str, Sequence[float]] | None = None
    ) -> Diagnosis:
        """Curves are left out if the time runs out."""
        learner = self.candidate.learner
        option, values = vary or learner.flexibility or (None, ())
        jobs = [(share, self.candidate) for share in (0.5, 0.25, 0.125)]
        if option:
            settled = learner.settled([fit.tuned for fit in self.fits])
            jobs += [
                (1.0, replace(self.candidate, learner=settled.replace(**{option: value}))) for value in values
            ]
        points = parallel_map(lambda job: self._point(*job), jobs, self.threads)
        full = self._errors(self.benches, self.fits)
        learning = tuple(point for point in (*reversed(points[:3]), full) if point)
        validation = tuple(
            replace(point, at=value) for point, value in zip(points[3:], values, strict=True) if point
        )
        verdicts = _verdicts(full, points[0], self.metric(self.outcomes(None)))
        advice = " ".join(_ADVICE[verdict] for verdict in verdicts) or _BALANCED
        return Diagnosis(
            self.candidate.name, self.metric.name, importance, learning, option, validation, verdicts, advice
        )

    def _point(self, share: float, candidate: Candidate) -> CurvePoint | None:
        benches, fits = [], []
        for bench in self.benches:
            if not self.clock.left:
                return None
            if share < 1:
                training = np.random.default_rng(0).permutation(bench.fold.training)
                fold = Fold(np.sort(training[: max(int(share * len(training)), 2)]), bench.fold.held_out)
                bench = FoldCache(bench.data, fold, bench.seed)
            fit_options = FitOptions(bench.seed, deadline=self.clock.deadline, stop=self.clock.stop)
            try:
                fits.append(bench.fit(candidate, fit_options, tune_on_held_out=True))
            except (TabwrightError, OutOfTime):  # Some steps need more rows than this.
                return None
            benches.append(bench)
        return self._errors(benches, fits) if self.clock.left else None

    def _errors(self, benches: Sequence[FoldCache], fits: Sequence[Fit]) -> CurvePoint:
        seen = benches[0].prepare(self.candidate.steps).training.at_most(2000, 0)
        own = Outcomes(seen.y, fits[0].model.predict_matrix(seen.x), seen.weight, np.arange(len(seen.y)))
        return CurvePoint(len(benches[0].fold.training), self.metric(own), self.metric(self.outcomes(fits)))


def _verdicts(full: CurvePoint, half: CurvePoint | None, baseline: float) -> tuple[str, ...]:
    gap = 1 - full.training / max(full.held_out, 1e-300)
    improving = half is not None and half.held_out > 1.03 * full.held_out
    found = {
        "too_simple": gap < 0.1 and not improving and full.held_out > 0.5 * baseline,
        "overfitting": gap > 0.35 and full.held_out > 0.1 * baseline,
        "more_rows": improving and full.held_out < baseline,
    }
    return tuple(verdict for verdict, holds in found.items() if holds)


_ADVICE = {
    "too_simple": "Too simple, or the columns know no more (high bias): it does little better on its own "
    "training rows than on new ones. More rows will not help much; better columns or a more flexible model "
    "might.",
    "overfitting": "Overfitting (high variance): it does much better on its own training rows than on new "
    "ones. The reported score allows for that.",
    "more_rows": "Likely to gain from more rows: the error was still falling when the rows were doubled.",
}
_BALANCED = "Neither too simple nor overfitting, and no sign that more rows would change much."
