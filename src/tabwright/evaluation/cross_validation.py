"""Cross-validation: the one loop that fits on each fold and gathers the held-out predictions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial
from itertools import product
from typing import Self, TypeVar

import numpy as np

from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.evaluation.fold_cache import FoldCache, FoldFit
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, Split
from tabwright.models.learner import Baseline
from tabwright.models.samples import FitOptions, OutOfTime, Samples
from tabwright.options import ModelOptions
from tabwright.prediction.decision import Decision
from tabwright.prediction.ensemble import Pipeline

T = TypeVar("T")
_WIDENING = 1.15
"""Folds share training rows, so their errors vary more than independent rows' would."""


@dataclass(frozen=True, eq=False)
class CrossValidation:
    data: Dataset
    folds: Sequence[Fold]
    seed: int
    threads: int
    caches: Sequence[FoldCache] = ()
    """Set by `keeping`. Without them, a fold's fitted recipes and models are freed once it is predicted."""

    @classmethod
    def of(cls, data: Dataset, split: Split, options: ModelOptions) -> Self:
        return cls(data, split.folds_of(data, options.seed), options.seed, options.thread_count)

    def keeping(self) -> Self:
        return replace(self, caches=[FoldCache(self.data, fold, self.seed) for fold in self.folds])

    def first(self, count: int) -> Self:
        return replace(self, folds=self.folds[:count], caches=self.caches[:count])

    def subsampled(self, size: Callable[[int], int], seed: int) -> Self:
        """With fewer training rows in each fold. `size` gives their number from the full one."""
        folds = [
            Fold(np.sort(np.random.default_rng(seed).permutation(training)[: size(len(training))]), held_out)
            for training, held_out in self.folds
        ]
        return replace(self, folds=folds, caches=())

    def run(
        self,
        *candidates: Candidate,
        fit_options: FitOptions | None = None,
        tune_on_held_out: bool = False,
        keep_going: bool = False,
    ) -> list["Trial"]:
        """Fit each candidate on every fold. With `keep_going`, an error fails its trial and is not raised."""
        options = fit_options or FitOptions(self.seed)

        def fit(candidate: Candidate, cache: FoldCache) -> FoldFit:
            if options.is_spent:
                raise OutOfTime
            fitted = cache.fit(candidate, options, tune_on_held_out=tune_on_held_out)
            return fitted if self.caches else replace(fitted, model=None)

        jobs = [partial(fit, candidate) for candidate in candidates]
        by_job = self._each_fold([partial(attempt, job) for job in jobs] if keep_going else jobs)
        trials = [Trial(candidate, self) for candidate in candidates]
        for trial, results in zip(trials, by_job, strict=True):
            trial.add(results)
        return trials

    def predict(
        self, method: Callable[[FoldCache], tuple[Floats, Decision]], decision: Decision | None = None
    ) -> "OutOfFold":
        """For a `method` that makes choices of its own in each fold, and gives predictions and their rule.

        `decision` is the rule to report. By default it has the median of the folds' thresholds.
        """
        (results,) = self._each_fold([method])
        predictions, rules = zip(*results, strict=True)
        threshold = float(np.median([rule.threshold for rule in rules]))
        decision = decision or replace(rules[0], threshold=threshold, balance=None)
        made = np.concatenate([rule.classes_of(predicted) for predicted, rule in results])
        return OutOfFold(
            self, replace(self.outcomes(np.concatenate(predictions)), decision=decision, made=made)
        )

    def _each_fold(self, jobs: Sequence[Callable[[FoldCache], T]]) -> list[list[T]]:
        """Each job's result on each fold. The jobs share the fold's cache."""
        results: list[list[T]] = [[] for _ in jobs]
        # A fold for each thread at a time bounds the memory. Threads share the folds that are left over.
        for start in range(0, len(self.folds), self.threads):
            some = slice(start, start + self.threads)
            caches = self.caches[some] or [FoldCache(self.data, fold, self.seed) for fold in self.folds[some]]
            done = parallel_map(lambda pair: pair[0](pair[1]), product(jobs, caches), self.threads)
            for position, result in enumerate(done):
                results[position // len(caches)].append(result)
        return results

    @cached_property
    def rows(self) -> Positions:
        """The held-out rows, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    @property
    def training_size(self) -> float:
        return float(np.mean([len(fold.training) for fold in self.folds]))

    @property
    def widening(self) -> float:
        """The factor for the width of confidence intervals."""
        return _WIDENING if len(self.folds) > 1 else 1.0

    def outcomes(self, predicted: Floats) -> Outcomes:
        return self._truth.with_predictions(predicted)

    @cached_property
    def _truth(self) -> Outcomes:
        data, rows, ahead = self.data, self.rows, None
        folds = np.repeat(np.arange(len(self.folds)), [len(fold.held_out) for fold in self.folds])
        if data.times is not None:
            ahead = (
                data.times[rows] - np.array([data.times[fold.training].max() for fold in self.folds])[folds]
            )
        known = data.y[rows], np.empty(0), data.weight[rows], data.independent_units(rows)
        return Outcomes(*known, objective=data.target.objective, folds=folds, ahead=ahead)

    @cached_property
    def baseline(self) -> Outcomes:
        """Of predicting the best constant for each fold's training rows."""
        data, predictions = self.data, []
        for training, held_out in self.folds:
            seen = Samples(
                np.empty((len(training), 0)),
                data.y[training],
                data.weight[training],
                data.classes,
                objective=data.target.objective,
            )
            predictions.append(Baseline().fit(seen, FitOptions())[0].predict(np.empty((len(held_out), 0))))
        return self.outcomes(np.concatenate(predictions))


def attempt(fit: Callable[[FoldCache], FoldFit], cache: FoldCache) -> FoldFit | Exception:
    try:
        return fit(cache)
    except Exception as error:  # A learner may raise anything, and the others must go on.
        return error


class Status(StrEnum):
    """The values are those that a leaderboard shows."""

    RUNNING = "running"
    SCORED = "scored"
    STOPPED_EARLY = "stopped early"
    OUT_OF_TIME = "out of time"
    FAILED = "failed"
    NO_GAIN_FROM_UNLABELLED = "no better than without the unlabelled rows"

    def described(self, error: object) -> str:
        return f"{self}: {error}" if self is Status.FAILED else self.value


@dataclass(eq=False)
class Trial:
    """One candidate in a cross-validation, with its fits on the folds so far."""

    candidate: Candidate
    cv: CrossValidation
    fits: list[FoldFit] = field(default_factory=list)
    status: Status = Status.RUNNING
    error: Exception | None = None

    def add(self, results: Iterable[FoldFit | Exception]) -> None:
        """The results of the next folds. An error ends the trial."""
        fits = []
        for result in results:
            if isinstance(result, Exception):
                self.fail(result)
                return
            fits.append(result)
        self.fits += fits
        if len(self.fits) == len(self.cv.folds):
            self.status = Status.SCORED

    def fail(self, error: Exception) -> None:
        self.status, self.error = Status.OUT_OF_TIME if isinstance(error, OutOfTime) else Status.FAILED, error

    def first(self, count: int) -> Self:
        return replace(self, cv=self.cv.first(count), fits=self.fits[:count])

    @property
    def predicted(self) -> Floats:
        return np.concatenate([fit.predicted for fit in self.fits])

    @property
    def outcomes(self) -> Outcomes:
        return self.cv.outcomes(self.predicted)

    @property
    def models(self) -> tuple[Pipeline, ...]:
        return tuple(fit.model for fit in self.fits if fit.model)

    @property
    def seconds_per_fit(self) -> float:
        return float(np.mean([fit.seconds + fit.preparing_seconds for fit in self.fits]))


@dataclass(frozen=True)
class OutOfFold:
    """Predictions for rows that took no part in fitting or in any choice: those that a score is from."""

    cv: CrossValidation
    outcomes: Outcomes
    method: str = ""
    """How the rows were held out, in words."""
    is_nested: bool = False
