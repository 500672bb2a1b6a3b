"""Every choice that training makes. Only training rows are passed in, so no other row can sway one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.ensembling import MOST_MEMBERS, fit_blend
from tabwright.automl.proposals import Designer, Proposals
from tabwright.automl.racing import SCORED, CandidateSearch, Entry
from tabwright.automl.self_training import pass_over_idle_self_training
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.findings import Finding
from tabwright.core.threads import parallel_map
from tabwright.evaluation.cross_validation import FoldCache, held_out_outcomes
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.leaks import find_leaks
from tabwright.evaluation.metrics import Metric, mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, KFold
from tabwright.evaluation.thresholds import positive_class, tune
from tabwright.models.learner import FitOptions, OutOfTime
from tabwright.options import ModelOptions, TrainOptions
from tabwright.prediction.blend import Blend
from tabwright.prediction.decision import Decision
from tabwright.prediction.ensemble import Ensemble, Pipeline
from tabwright.prediction.intervals import PredictionIntervals
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.planner import only_rare, unusable
from tabwright.preparation.problem import Problem

_ENOUGH_HELD_OUT_ROWS = 2800
_NEARLY_AS_GOOD = 0.05
"""The share of the best single model's gain over the baseline that the simplest may give up."""
_MOST_SEEDS = 3
_SHORT = 2500
"""A table with fewer held-out rows than this is short."""


@dataclass(frozen=True)
class Screened:
    data: Dataset
    left_out: list[Finding]
    """With those that were out before any value was seen."""
    designer: Designer


def screen(training: Dataset, assembled: Assembled, seed: int, *, may_be_empty: bool = False) -> Screened:
    """Leave out the columns that are useless, or that give the target away."""
    # A user's recipe may have its own use for an empty or a constant column.
    left_out = [] if assembled.recipe else unusable(training.frame, training.schema)
    if training.shareable and not assembled.steps_to_do:
        left_out += only_rare(training.frame, training.schema.without(assembled.kept))
    left_out += find_leaks(training.without(assembled.named_in(left_out)), assembled.kept)
    data = training.without(assembled.named_in(left_out))
    left_out = [*assembled.left_out, *left_out]
    if not (data.schema.features or data.schema.with_role("time") or assembled.recipe or may_be_empty):
        reasons = " ".join(finding.message for finding in left_out[:6])
        raise TabwrightError(
            f"{assembled.reading.name} has no column left to learn from. {reasons} "
            "Add columns, or put one back with --keep."
        )
    return Screened(data, left_out, Designer(data, assembled, seed))


def judging_of(problem: Problem, options: ModelOptions) -> tuple[Metric, Decision]:
    """The metric, and the decision rule before any tuning."""
    classes = problem.data.classes
    if classes != 2 and (options.cost or options.threshold is not None):
        raise UsageError("--cost and --threshold need a target with exactly two classes.")
    counts = np.bincount(problem.data.y).tolist() if classes else []
    positive = positive_class(problem.labels, counts, options.positive)
    threshold = 0.5 if options.threshold is None else options.threshold
    return metric_named(options.metric, classes), Decision(positive, threshold, options.cost)


def tuned_decision(metric: Metric, held_out: Outcomes, options: ModelOptions) -> Decision:
    if options.threshold is not None or not held_out.classes:
        return held_out.decision
    return tune(metric_named("cost", 2) if options.cost else metric, held_out)


@dataclass(frozen=True)
class Chosen:
    screened: Screened
    benches: Sequence[FoldCache]
    entries: Sequence[Entry]
    ranked: Sequence[Entry]
    """Those that were scored on every fold, best first."""
    simplest: Entry
    members: Sequence[Entry]
    blend: Blend
    held_out: Outcomes
    """The blend's cross-validated predictions, with the tuned decision rule."""

    @cached_property
    def bands(self) -> PredictionIntervals | None:
        return (
            None
            if self.held_out.classes
            else PredictionIntervals.of(self.held_out.truth, self.held_out.predicted[:, 0]).for_target(
                self.screened.data.y
            )
        )

    @property
    def lead(self) -> Entry:
        """The best single member, whose recipe stands for the run."""
        return next(entry for entry in self.ranked if entry in self.members)

    @property
    def weights(self) -> dict[Entry, float]:
        return dict(zip(self.members, self.blend.weights.tolist(), strict=True))

    def only(self, entry: Entry) -> "Chosen":
        """One candidate, calibrated, in place of the blend."""
        return replace(self, members=[entry], blend=fit_blend([entry.predicted], self.held_out)[1])

    def bagged(self) -> Ensemble:
        """The models that were fitted on the folds."""
        return Ensemble(tuple(tuple(fit.model for fit in entry.fits) for entry in self.members), self.blend)

    def refit(
        self, rows: Dataset, clock: Clock, threads: int, seed: int, seeds: int = _MOST_SEEDS
    ) -> tuple[Ensemble, list[str]]:
        """The members fitted anew on other rows, and the names of those for which the time ran out."""
        bench = FoldCache.on_all(rows.without(self.screened.data.removed), seed)
        growth = len(rows) / np.mean([len(each.fold.training) for each in self.benches])

        def fit(job: tuple[Entry, int]) -> Pipeline | None:
            entry, repeat = job
            learner = entry.candidate.learner.settled([each.tuned for each in entry.fits], float(growth))
            if rows.y.min() < 0:  # Rows that took no part in the choice can have no logarithm or root.
                learner = learner.replace(target_scale="plain")
            fit_options = FitOptions(seed + repeat, deadline=clock.deadline, stop=clock.stop)
            try:
                fitted = clock.left and bench.fit(replace(entry.candidate, learner=learner), fit_options)
            except OutOfTime:
                return None
            return fitted.model if fitted and not fit_options.is_spent else None

        weights = self.weights
        slowest_first = sorted(self.members, key=lambda entry: -entry.seconds_per_fit)
        jobs = [
            (e, repeat) for repeat in range(seeds) for e in slowest_first if repeat < _fits_of(e, weights[e])
        ]
        models = dict(zip(jobs, parallel_map(fit, jobs, threads), strict=True))
        fresh = [tuple(m for r in range(seeds) if (m := models.get((e, r)))) for e in self.members]
        members = tuple(new or old for new, old in zip(fresh, self.bagged().members, strict=True))
        late = [entry.candidate.name for entry, new in zip(self.members, fresh, strict=True) if not new]
        return Ensemble(members, self.blend), late


def _fits_of(entry: Entry, weight: float) -> int:
    """Networks depend much on their seed, and so do boosted trees on few rows, so several are averaged."""
    family, is_short = entry.candidate.learner.name, len(entry.predicted) < _SHORT
    wanted = {"network": 2 + is_short, "boosting": 1 + is_short}.get(family, 1)
    return min(wanted, 1 + int(weight / (0.08 if is_short else 0.15)))


def choose(
    screened: Screened,
    options: TrainOptions,
    judging: tuple[Metric, Decision],
    clock: Clock,
    refits: float,
    lead_refits: int = 0,
) -> Chosen:
    """The clock must leave time to fit all members again `refits` times, and the best `lead_refits` more."""
    data, threads, (metric, decision) = screened.data, options.thread_count, judging
    folds = _folds(data, options)
    benches = [FoldCache(data, fold, options.seed) for fold in folds]
    growth = 1.35 * len(data) / np.mean([len(fold.training) for fold in folds])

    def reserve(likely: Mapping[Entry, float]) -> float:
        top = sorted(likely, key=lambda entry: -likely[entry])[:MOST_MEMBERS]
        seconds = [entry.seconds_per_fit for entry in top for _ in range(_fits_of(entry, likely[entry]))]
        lead = top[0].seconds_per_fit * lead_refits / min(threads, lead_refits) if top and lead_refits else 0
        return float(growth) * (refits * max(sum(seconds) / threads, *seconds, 0) + 0.8 * lead)

    proposals = Proposals(screened.designer, options.model, options.candidates)
    entries = CandidateSearch(benches, clock, threads, reserve).run(proposals)
    baseline = replace(held_out_outcomes(data, folds), decision=decision)
    pass_over_idle_self_training(entries, baseline)
    scored = {
        entry: baseline.with_predictions(entry.predicted) for entry in entries if entry.status == SCORED
    }
    if all(entry.candidate.learner.name == "baseline" for entry in scored) and len(scored) < len(entries):
        failures = "; ".join(f"{e.candidate.name} {e.status}" for e in entries if e.status != SCORED)
        raise TabwrightError(f"No model could be trained: {failures[:600]}")

    ranked = sorted(
        scored,
        key=lambda entry: (
            metric.badness(score_of(metric, scored[entry], options)),
            mean_loss(scored[entry]),
        ),
    )
    best, floor = mean_loss(scored[ranked[0]]), mean_loss(baseline)
    near = [e for e in ranked if mean_loss(scored[e]) <= best + _NEARLY_AS_GOOD * max(floor - best, 0)]
    simplest = min(near, key=lambda entry: entry.candidate.learner.simplicity)
    # The baseline joins the blend only where the others gain next to nothing.
    eligible = [e for e in ranked if e.candidate.learner.name != "baseline" or best > 0.98 * floor]
    if options.member:
        eligible = [_named(options.member, ranked, simplest, entries)]
    positions, blend = fit_blend(
        [entry.predicted for entry in eligible],
        baseline,
        absolute=metric.name == "mae",
        anchors=_anchors(eligible, scored),
    )
    members = [eligible[position] for position in positions]
    held_out = baseline.with_predictions(blend.combine([entry.predicted for entry in members]))
    held_out = replace(held_out, decision=tuned_decision(metric, held_out, options))
    return Chosen(screened, benches, entries, ranked, simplest, members, blend, held_out)


def _anchors(ranked: Sequence[Entry], scored: Mapping[Entry, Outcomes]) -> list[int]:
    """For an amount in a short table: the first boosted trees that were tried, if they are near the best.

    There a few far-out rows make much of the squared error, and a long search fits their luck. These
    candidates were not picked by the folds, and trees stay sane where other learners overshoot.
    """
    best = scored[ranked[0]]
    if best.classes or len(best.truth) >= _SHORT:
        return []
    trees = [entry for entry in scored if entry in ranked and entry.candidate.learner.name == "boosting"]
    return [ranked.index(entry) for entry in trees[:3] if mean_loss(scored[entry]) <= 1.35 * mean_loss(best)]


def score_of(metric: Metric, held_out: Outcomes, options: ModelOptions) -> float:
    """A candidate's score under the decision rule that suits it, as it would have if it were shipped."""
    if metric.needs_decision:
        held_out = replace(held_out, decision=tuned_decision(metric, held_out, options))
    return metric(held_out)


def _folds(data: Dataset, options: TrainOptions) -> list[Fold]:
    """More folds teach from more rows. Large tables need only some of them to judge a candidate."""
    count = 4 if data.times is not None or len(data) < 400 or options.budget < 20 else 6
    folds = KFold(folds=count).folds_of(data, options.seed)
    enough = 2 * int(np.ceil(_ENOUGH_HELD_OUT_ROWS / len(folds[0].held_out) / 2))
    rarest = np.bincount(data.y).min() if data.classes == 2 else len(data)
    return folds if rarest < 300 else folds[:enough]


def _named(name: str, ranked: Sequence[Entry], simplest: Entry, entries: Sequence[Entry]) -> Entry:
    known = {"best": ranked[0], "simplest": simplest} | {entry.candidate.name: entry for entry in ranked}
    if name not in known:
        status = next((f" ({e.status})" for e in entries if e.candidate.name == name), "")
        raise UsageError(f"No candidate named {name!r} was scored{status}. {suggestion(name, known)}")
    return known[name]
