"""Candidates compete by cross-validation until the time is up. Poor ones stop after the first folds."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.ensembling import greedy_weights
from tabwright.core.errors import TabwrightError
from tabwright.core.stats import Floats
from tabwright.core.threads import worker_pool
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import Fit, FoldCache, held_out_outcomes
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models.learner import FitOptions, OutOfTime

_FIRST_FOLDS = 2
_LEAST_ROWS_TO_JUDGE = 150
_CLOSE = 1.01
_LIKELY = 0.025
_ON_TRIAL = 2
"""Candidates whose first folds are queued at once. It is fixed, so that results do not depend on threads."""
SCORED = "scored"


@dataclass(eq=False)
class Entry:
    candidate: Candidate
    required: bool
    """It runs on every fold, whatever its first scores and the time."""
    pending: list[Future[Fit]] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    status: str = "running"
    promise: float = 0.0
    """Its weight in a trial blend on the first folds."""

    @property
    def predicted(self) -> Floats:
        return np.concatenate([fit.predicted for fit in self.fits])

    @property
    def seconds_per_fit(self) -> float:
        return float(np.mean([fit.seconds + fit.preparing_seconds for fit in self.fits]))


@dataclass
class CandidateSearch:
    benches: Sequence[FoldCache]
    clock: Clock
    threads: int
    reserve: Callable[[Mapping[Entry, float]], float]
    """The seconds to keep back for what follows, given the likely members of the blend and their weights."""
    entries: list[Entry] = field(default_factory=list)
    _first_folds: dict[Entry, Floats] = field(default_factory=dict)

    def run(self, propose: Callable[[Sequence[Entry]], tuple[Candidate, bool] | None]) -> list[Entry]:
        """`propose` gives the next candidate and whether it is required, or None when there are no more."""
        rows = held_out_outcomes(self.benches[0].data, [bench.fold for bench in self.benches[:_FIRST_FOLDS]])
        on_trial: deque[Entry] = deque()
        with worker_pool(self.threads) as pool:
            try:
                while True:
                    while len(on_trial) < _ON_TRIAL and (entry := self._admit(propose)):
                        self._submit(pool, entry, range(min(_FIRST_FOLDS, len(self.benches))))
                        on_trial.append(entry)
                    if not on_trial:
                        break
                    if self._passes(entry := on_trial.popleft(), rows):
                        self._submit(pool, entry, range(_FIRST_FOLDS, len(self.benches)))
                for entry in self.entries:
                    if entry.status == "running" and self._collect(entry):
                        entry.status = SCORED
            except KeyboardInterrupt:
                pool.shutdown(cancel_futures=True)
                raise
        return self.entries

    @property
    def _spare(self) -> float:
        return self._spare_with({entry: entry.promise for entry in self._first_folds})

    def _spare_with(self, promises: Mapping[Entry, float]) -> float:
        queued = sum(e.seconds_per_fit * sum(not f.done() for f in e.pending) for e in self._first_folds)
        likely = {entry: promise for entry, promise in promises.items() if promise > _LIKELY}
        return self.clock.left - queued / self.threads - self.reserve(likely)

    def _admit(self, propose: Callable[[Sequence[Entry]], tuple[Candidate, bool] | None]) -> Entry | None:
        proposal = propose(self.entries)
        if proposal is None or not (proposal[1] or self._spare > 0.04 * min(self.clock.seconds, 1e3)):
            return None
        self.entries.append(Entry(*proposal))
        return self.entries[-1]

    def _submit(self, pool: ThreadPoolExecutor, entry: Entry, folds: range) -> None:
        # No candidate may take more than a fair share, nor more than would let it finish all its folds.
        fits_per_thread = len(self.benches) / min(self.threads, len(self.benches))
        # A new one shares the spare time with its own final fit, and with the other candidate on trial.
        spare = self._spare / (fits_per_thread if entry.fits else 1.5 * (fits_per_thread + 1))
        limit = min(self.clock.seconds / (4 if entry.required else 7) / fits_per_thread, spare)
        limit = max(limit, 0.3 if entry.required else 0.0, *(1.2 * fit.seconds for fit in entry.fits))

        def work(fold: int) -> Fit:
            if not entry.required and not self.clock.left:
                raise OutOfTime
            bench, stop = self.benches[fold], None if entry.required else self.clock.stop
            bench.prepare(entry.candidate.steps)
            fit_options = FitOptions(bench.seed + fold, deadline=monotonic() + limit, stop=stop)
            fit = bench.fit(entry.candidate, fit_options, tune_on_held_out=True)
            if stop and stop.is_set():
                raise OutOfTime
            return fit

        entry.pending = [pool.submit(work, fold) for fold in folds]

    def _collect(self, entry: Entry) -> bool:
        try:
            entry.fits += [future.result() for future in entry.pending]
            if not np.isfinite(entry.predicted).all():
                raise TabwrightError("some of its predictions are not numbers")
        except OutOfTime:
            entry.status = "out of time"
        except Exception as error:  # A learner may raise anything, and the others must go on.
            entry.status = f"failed: {error}"
        entry.pending = []
        return entry.status == "running"

    def _passes(self, entry: Entry, rows: Outcomes) -> bool:
        """Whether the candidate is close to the best, or adds to the blend, and there is time for it."""
        self.clock.announce(f"Trying {entry.candidate.name} (candidate {self.entries.index(entry) + 1})")
        if not self._collect(entry):
            return False
        heats = self._first_folds | {entry: entry.predicted}
        weights = greedy_weights(np.stack(list(heats.values())), rows, bags=4)
        losses = [mean_loss(rows.with_predictions(predicted)) for predicted in heats.values()]
        cost = entry.seconds_per_fit * (len(self.benches) - len(entry.fits)) / self.threads
        is_poor = (
            not weights[-1] and losses[-1] > _CLOSE * min(losses) and len(rows.truth) >= _LEAST_ROWS_TO_JUDGE
        )
        promises = dict(zip(heats, weights.tolist(), strict=True))
        if not entry.required and (is_poor or cost > self._spare_with(promises)):
            entry.status = "stopped early" if is_poor else "out of time"
            return False
        self._first_folds = heats
        for each, promise in promises.items():
            each.promise = promise
        return True
