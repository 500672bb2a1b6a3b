"""Racing: candidates are cross-validated until the time is up, and poor ones stop after the first folds."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.ensemble_weights import greedy_weights
from tabwright.core.errors import TabwrightError
from tabwright.core.stats import Floats
from tabwright.core.threads import worker_pool
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import CrossValidation, Status, Trial, attempt
from tabwright.evaluation.fold_cache import FoldCache, FoldFit
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.monotone import BrokenConstraint
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models.samples import FitOptions, OutOfTime

_FIRST_FOLDS = 2
_LEAST_ROWS_TO_STOP = 150
_CLOSE = 1.01
_LIKELY = 0.04
_QUEUED = 2
"""Candidates whose first folds are queued at once. It is fixed, so that results do not depend on threads."""
Weights = Mapping[Trial, float]


@dataclass
class Race:
    cv: CrossValidation
    clock: Clock
    reserve: Callable[[Weights], float]
    """The seconds to keep back for what follows, given the likely members of the ensemble."""
    trials: list[Trial] = field(default_factory=list)
    _pending: dict[Trial, list[Future[FoldFit | Exception]]] = field(default_factory=dict)
    _first_folds: dict[Trial, Floats] = field(default_factory=dict)
    """The predictions of those that went on."""
    _weights: Weights = field(default_factory=dict)
    """In an ensemble of those predictions."""

    def run(self, propose: Callable[[Weights], Candidate | None]) -> list[Trial]:
        """`propose` gives the next candidate from the weights so far, or None when there are no more."""
        rows = self.cv.first(_FIRST_FOLDS).baseline
        queue: deque[Trial] = deque()
        with worker_pool(self.cv.threads) as pool:
            try:
                while True:
                    while len(queue) < _QUEUED and (trial := self._admit(propose(self._weights))):
                        self._submit(pool, trial, slice(_FIRST_FOLDS))
                        queue.append(trial)
                    if not queue:
                        break
                    if self._passes(trial := queue.popleft(), rows):
                        self._submit(pool, trial, slice(_FIRST_FOLDS, None))
                for trial in self._first_folds:
                    self._collect(trial)
            except KeyboardInterrupt:
                pool.shutdown(cancel_futures=True)
                raise
        return self.trials

    def _spare(self, weights: Weights) -> float:
        queued = sum(
            t.seconds_per_fit * sum(not f.done() for f in self._pending.get(t, ())) for t in self._first_folds
        )
        likely = {trial: weight for trial, weight in weights.items() if weight > _LIKELY}
        return self.clock.left - queued / self.cv.threads - self.reserve(likely)

    def _admit(self, candidate: Candidate | None) -> Trial | None:
        least = 0.04 * min(self.clock.seconds, 1e3)
        if candidate is None or not (candidate.is_required or self._spare(self._weights) > least):
            return None
        self.trials.append(Trial(candidate, self.cv))
        return self.trials[-1]

    def _submit(self, pool: Executor, trial: Trial, folds: slice) -> None:
        cv, candidate, required = self.cv, trial.candidate, trial.candidate.is_required
        # No candidate may take more than a fair share, nor more than would let it finish all its folds.
        fits_per_thread = len(cv.folds) / min(cv.threads, len(cv.folds))
        # A new one shares the spare time with its own final fit, and with the other queued candidate.
        spare = self._spare(self._weights) / (fits_per_thread if trial.fits else 1.5 * (fits_per_thread + 1))
        limit = min(self.clock.seconds / (4 if required else 7) / fits_per_thread, spare)
        limit = max(limit, 0.3 if required else 0.0, *(1.2 * fit.seconds for fit in trial.fits))
        stop = None if required else self.clock.stop

        def fit(cache: FoldCache) -> FoldFit:
            if not required and not self.clock.left:
                raise OutOfTime
            cache.prepare(candidate)
            fit_options = FitOptions(
                cv.seed + cv.caches.index(cache), deadline=monotonic() + limit, stop=stop
            )
            fitted = cache.fit(candidate, fit_options, tune_on_held_out=True)
            if stop and stop.is_set():
                raise OutOfTime
            return fitted

        self._pending[trial] = [pool.submit(attempt, fit, cache) for cache in cv.caches[folds]]

    def _collect(self, trial: Trial) -> None:
        trial.add(future.result() for future in self._pending.pop(trial))
        if isinstance(trial.error, BrokenConstraint) and trial.candidate.is_required:
            raise trial.error  # It is in the user's own steps, which every candidate has.
        if not trial.error and not np.isfinite(trial.predicted).all():
            trial.fail(TabwrightError("some of its predictions are not numbers"))

    def _passes(self, trial: Trial, rows: Outcomes) -> bool:
        """Whether the candidate is close to the best, or adds to the ensemble, and there is time for it."""
        self.clock.announce(f"Trying {trial.candidate.name} (candidate {self.trials.index(trial) + 1})")
        self._collect(trial)
        if trial.error:
            return False
        predictions = self._first_folds | {trial: trial.predicted}
        found = greedy_weights(np.stack(list(predictions.values())), rows, bags=4)
        losses = [mean_loss(rows.with_predictions(predicted)) for predicted in predictions.values()]
        cost = trial.seconds_per_fit * (len(self.cv.folds) - len(trial.fits)) / self.cv.threads
        is_poor = (
            not found[-1] and losses[-1] > _CLOSE * min(losses) and len(rows.truth) >= _LEAST_ROWS_TO_STOP
        )
        weights = dict(zip(predictions, found.tolist(), strict=True))
        if not trial.candidate.is_required and (is_poor or cost > self._spare(weights)):
            trial.status = Status.STOPPED_EARLY if is_poor else Status.OUT_OF_TIME
            return False
        self._first_folds, self._weights = predictions, weights
        return True
