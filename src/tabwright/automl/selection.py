"""Model selection. Only training rows are passed in, so no other row can affect a choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.ensemble_weights import fit_blend
from tabwright.automl.latest_level import at_latest_level
from tabwright.automl.proposals import Proposals
from tabwright.automl.racing import Race, Weights
from tabwright.automl.screening import CandidateBuilder
from tabwright.automl.self_training import reject_unhelpful_self_training
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.cross_validation import CrossValidation, Status, Trial
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.fold_cache import FoldCache
from tabwright.evaluation.given_splits import inner_folds
from tabwright.evaluation.metrics import Metric, mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.scorers import with_classes
from tabwright.evaluation.splits import Fold, KFold
from tabwright.evaluation.thresholds import positive_class, tune
from tabwright.models.learner import Learner
from tabwright.models.samples import FitOptions, OutOfTime
from tabwright.options import ModelOptions, TrainOptions
from tabwright.prediction.decision import Decision
from tabwright.prediction.ensemble import Blend, Ensemble, Pipeline
from tabwright.preparation.problem import Problem

_ENOUGH_HELD_OUT_ROWS = 2800
_CELLS_PER_SECOND = 300_000
"""Of the budget, in all the folds of one candidate."""
_NEARLY_AS_GOOD = 0.05
"""The share of the best single model's gain over the baseline that the simplest may give up."""
_MOST_SEEDS, _USUAL_MEMBERS = 3, 6
_SMALL = 2500
"""A table with fewer held-out rows than this is small."""


def metric_and_decision(problem: Problem, options: ModelOptions) -> tuple[Metric, Decision]:
    """The metric, and the decision rule before any tuning."""
    classes = problem.data.classes
    if classes != 2 and (options.cost or options.threshold is not None):
        raise UsageError("--cost and --threshold need a target with exactly two classes.")
    counts = np.bincount(problem.data.y).tolist() if classes else []
    positive = positive_class(problem.labels, counts, options.positive)
    threshold = 0.5 if options.threshold is None else options.threshold
    metric = metric_named(with_classes(options.metric, problem.classes.to_list()), classes)
    return metric, Decision(positive, threshold, options.cost)


def tuned_decision(metric: Metric, held_out: Outcomes, options: ModelOptions) -> Decision:
    if options.threshold is not None or not held_out.classes:
        return held_out.decision
    return tune(metric_named("cost", 2) if options.cost else metric, held_out)


@dataclass(frozen=True)
class Selection:
    """What the search tried, and the ensemble that it chose."""

    cv: CrossValidation
    trials: Sequence[Trial]
    ranked: Sequence[Trial]
    """Those that were scored on every fold, best first."""
    simplest: Trial
    members: Sequence[Trial]
    blend: Blend
    held_out: Outcomes
    """The ensemble's cross-validated predictions, with the tuned decision rule."""

    @property
    def lead(self) -> Trial:
        """The best single member, whose recipe stands for the run."""
        return next(trial for trial in self.ranked if trial in self.members)

    def lead_of(self, ensemble: Ensemble) -> Pipeline:
        return ensemble.members[self.members.index(self.lead)][0]

    @property
    def learners(self) -> list[Learner]:
        return [trial.candidate.learner for trial in self.members]

    @property
    def weights(self) -> dict[Trial, float]:
        return dict(zip(self.members, self.blend.weights.tolist(), strict=True))

    def bagged(self) -> Ensemble:
        """The models that were fitted on the folds."""
        return Ensemble(tuple(trial.models for trial in self.members), self.blend)

    def refit(self, rows: Dataset, clock: Clock, seeds: int = _MOST_SEEDS) -> tuple[Ensemble, list[str]]:
        """The members fitted anew on other rows, and the names of those for which the time ran out."""
        cache = FoldCache.on_all(rows.without(self.cv.data.removed), self.cv.seed)
        growth = len(rows) / self.cv.training_size

        def fit(job: tuple[Trial, int]) -> Pipeline | None:
            trial, repeat = job
            learner = trial.candidate.learner.settled([each.tuned for each in trial.fits], growth)
            if rows.y.min() < 0:  # Rows that took no part in the choice can have no logarithm or root.
                learner = learner.replace(target_scale="plain")
            fit_options = FitOptions(self.cv.seed + repeat, deadline=clock.deadline, stop=clock.stop)
            try:
                fitted = clock.left and cache.fit(replace(trial.candidate, learner=learner), fit_options)
            except OutOfTime:
                return None
            return fitted.model if fitted and not fit_options.is_spent else None

        weights = self.weights
        slowest_first = sorted(self.members, key=lambda trial: -trial.seconds_per_fit)
        jobs = [
            (t, repeat)
            for repeat in range(seeds)
            for t in slowest_first
            if repeat < _seeds_for(t, weights[t])
        ]
        models = dict(zip(jobs, parallel_map(fit, jobs, self.cv.threads), strict=True))
        fresh = [tuple(m for r in range(seeds) if (m := models.get((t, r)))) for t in self.members]
        members = tuple(new or old for new, old in zip(fresh, self.bagged().members, strict=True))
        late = [trial.candidate.name for trial, new in zip(self.members, fresh, strict=True) if not new]
        ensemble, timeline = Ensemble(members, self.blend), self.cv.data.timeline
        if timeline:
            times = timeline.times(rows.frame) if rows.times is None else rows.times
            ensemble = at_latest_level(ensemble, rows, times)
        return ensemble, late


def _seeds_for(trial: Trial, weight: float) -> int:
    """How many fits of a member are averaged. A small weight does not repay many."""
    is_small = len(trial.predicted) < _SMALL
    return min(trial.candidate.learner.seeds[is_small], 1 + int(weight / 0.3))


def choose(
    problem: Problem,
    builder: CandidateBuilder,
    options: TrainOptions,
    clock: Clock,
    refits: float,
) -> Selection:
    """The clock must leave time to fit all members again, on `refits` times the rows."""
    data, threads = builder.data, options.thread_count
    metric, decision = metric_and_decision(problem, options)
    cv = CrossValidation(data, _folds(data, options), options.seed, threads).keeping()
    # A final fit has more rounds than a fold's, but spends none on finding where to stop.
    growth = len(data) / cv.training_size

    def reserve(likely: Weights) -> float:
        top = sorted(likely, key=lambda trial: -likely[trial])[:_USUAL_MEMBERS]
        seconds = [t.fits[0].seconds for t in top for _ in range(_seeds_for(t, likely[t]))]
        # Their recipes share most of their steps.
        preparing = max((trial.fits[0].preparing_seconds for trial in top), default=0) * len(top) ** 0.3
        return growth * refits * (preparing + max(sum(seconds) / threads, *seconds, 0))

    trials = Race(cv, clock, reserve).run(Proposals(builder, options.model, options.candidates))
    reject_unhelpful_self_training(trials)
    baseline = replace(cv.baseline, decision=decision)
    scored = {t: baseline.with_predictions(t.predicted) for t in trials if t.status is Status.SCORED}
    if all(trial.candidate.is_baseline for trial in scored) and len(scored) < len(trials):
        failures = (f"{t.candidate.name} {t.status.described(t.error)}" for t in trials if t not in scored)
        raise TabwrightError(f"No model could be trained: {'; '.join(failures)[:600]}")

    losses = {trial: mean_loss(outcomes) for trial, outcomes in scored.items()}
    ranked = sorted(scored, key=lambda t: (metric.badness(score_of(metric, scored[t], options)), losses[t]))
    best, floor = losses[ranked[0]], mean_loss(baseline)
    near = [trial for trial in ranked if losses[trial] <= best + _NEARLY_AS_GOOD * max(floor - best, 0)]
    simplest = min(near, key=lambda trial: trial.candidate.learner.simplicity)
    # The baseline joins the ensemble only where the others gain next to nothing.
    eligible = [t for t in ranked if not t.candidate.is_baseline or best > 0.98 * floor]
    if options.member:
        eligible = [_named(options.member, ranked, simplest, trials)]
    predictions, anchors = [trial.predicted for trial in eligible], _anchors(eligible, losses)
    is_plain = bool(data.target.directions) and data.classes > 2
    positions, blend = fit_blend(predictions, baseline, anchors=anchors, plain=is_plain)
    members = [eligible[position] for position in positions]
    held_out = baseline.with_predictions(_blended(members, blend))
    held_out = replace(held_out, decision=tuned_decision(metric, held_out, options))
    return Selection(cv, trials, ranked, simplest, members, blend, held_out)


def _blended(members: Sequence[Trial], blend: Blend) -> Floats:
    """Its predictions on the folds. By time, each starts from its latest level, as a refit does."""
    if members[0].cv.data.times is None:
        return blend.combine([trial.predicted for trial in members])
    by_fold = []
    for k, cache in enumerate(members[0].cv.caches):
        ensemble, rows = Ensemble(tuple((trial.models[k],) for trial in members), blend), cache.training
        assert rows.times is not None
        by_fold.append(
            at_latest_level(ensemble, rows, rows.times).blend.combine(
                [trial.fits[k].predicted for trial in members]
            )
        )
    return np.concatenate(by_fold)


def _anchors(ranked: Sequence[Trial], losses: Mapping[Trial, float]) -> list[int]:
    """For a numeric target with few rows other than zeros: the first boosted trees, if near the best.

    There a few outliers make much of the squared error, and a long search overfits them. These candidates
    were not picked by the folds, and trees stay in range where other learners overshoot.
    """
    best = ranked[0]
    if best.cv.data.classes or np.count_nonzero(best.cv.data.y[best.cv.rows]) >= _SMALL:
        return []
    trees = [trial for trial in losses if trial in ranked and trial.candidate.learner.anchors_ensemble]
    return [ranked.index(trial) for trial in trees[:3] if losses[trial] <= 1.35 * losses[best]]


def score_of(metric: Metric, held_out: Outcomes, options: ModelOptions) -> float:
    """A candidate's score under the decision rule that suits it, as it would have as the final model."""
    if metric.needs_decision:
        held_out = replace(held_out, decision=tuned_decision(metric, held_out, options))
    return metric(held_out)


def _folds(data: Dataset, options: TrainOptions) -> list[Fold]:
    """More folds leave more rows to train on. Large tables need only some of them to score a candidate."""
    if folds := inner_folds(options.split, data, options.seed):
        return folds
    count = 4 if data.times is not None or len(data) < 400 or options.budget < 20 else 6
    folds = KFold(folds=count).folds_of(data, options.seed)
    # A short search gains most from more candidates, and a long one from a surer choice among them.
    wanted = _ENOUGH_HELD_OUT_ROWS * (options.budget / 60) ** 0.5
    if data.target.objective.kind == "deviance":  # A zero says little.
        wanted /= max(np.count_nonzero(data.y) / len(data), 0.1)
    enough = 2 * max(round(wanted / len(folds[0].held_out) / 2), 1)
    rarest = np.bincount(data.y).min() if data.classes == 2 else len(data)
    # Where each fit is slow, every fold costs a few candidates.
    cells = len(data) * max(len(data.schema.features), 4 * data.classes, 1)
    affordable = 2 * max(int(_CELLS_PER_SECOND * options.budget / cells / 2), 1)
    return folds[: min(len(folds) if rarest < 300 else enough, affordable)]


def _named(name: str, ranked: Sequence[Trial], simplest: Trial, trials: Sequence[Trial]) -> Trial:
    known = {"best": ranked[0], "simplest": simplest} | {trial.candidate.name: trial for trial in ranked}
    if name not in known:
        status = next((f" ({t.status.described(t.error)})" for t in trials if t.candidate.name == name), "")
        raise UsageError(f"No candidate named {name!r} was scored{status}. {suggestion(name, known)}")
    return known[name]
