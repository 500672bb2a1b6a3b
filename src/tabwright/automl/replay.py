"""In place of a search: an earlier run's members, settings and weights, on other rows.

Nothing is chosen, so one round of held-out predictions gives the score, the threshold and the intervals.
"""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from tabwright.automl.design import Design, Lineup, Member
from tabwright.automl.scoring_plan import ScoringPlan
from tabwright.automl.screening import CandidateBuilder
from tabwright.automl.selection import Selection, metric_and_decision, tuned_decision
from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.findings import Finding
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import CrossValidation, OutOfFold, Trial
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, HoldOut, KFold
from tabwright.io.options import read_options
from tabwright.io.read.load import load
from tabwright.models.learner import typical_values
from tabwright.options import TrainOptions
from tabwright.prediction.ensemble import Blend
from tabwright.prediction.intervals import floor_of
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.planner import PreprocessingOptions
from tabwright.preparation.problem import Problem
from tabwright.preparation.sampling import affordable_problem

_MOST_GROWTH = 10.0


@dataclass
class Replay:
    design: Design
    old: SupervisedModel
    excluded: dict[str, str]
    """Why the earlier run left each column out."""
    problem: Problem | None = None
    scored: OutOfFold | None = None
    """Both are kept, for the comparison with the old model."""

    def read(self, table: Any, options: TrainOptions) -> Problem:
        """With the earlier run's columns only. One that was left out, or is new, may be a leak."""
        table = load(table, read_options(options.read)) if isinstance(table, str) and table == "-" else table
        problem = affordable_problem(table, options)
        name, given = problem.assembled.reading.name, [c.name for c in problem.assembled.format.columns]
        needed = self.old.assembly.inputs_behind(self.old.inputs)
        if absent := [each for each in self.design.columns if each in needed and each not in given]:
            near = get_close_matches(absent[0], set(given) - set(self.design.columns), n=1)
            remedy = f"If {near[0]!r} is {absent[0]!r}, rename it." if near else "Add it, or train anew."
            raise TabwrightError(f"{name} lacks {quoted(absent)}, which the model uses. {remedy}")
        features = {column.name for column in problem.data.schema.features}
        if surplus := [each for each in given if each not in self.design.columns and each in features]:
            problem = affordable_problem(table, options.replace(drop=surplus))
            kept = [each for each in problem.assembled.left_out if each.columns[0] not in surplus]
            new = "{!r} is new since the first run. To use it, train anew."
            gone = [Finding("dropped", self.excluded.get(n) or new.format(n), (n,)) for n in surplus]
            problem = replace(problem, assembled=replace(problem.assembled, left_out=[*kept, *gone]))
        self.problem = problem
        return problem

    def selection(self, plan: ScoringPlan, options: TrainOptions) -> Selection:
        data = replace(plan.data.without(plan.screened.data.removed), shareable=plan.screened.data.shareable)
        folds = [plan.test] if plan.test else KFold().folds_of(data, options.seed)
        # Rows that are split at random are like the familiar rows of an earlier run.
        return self._fitted(data.times is None and not data.grouped, plan.screened, data, folds, options)

    def within(self, builder: CandidateBuilder, options: TrainOptions) -> Selection:
        return self._fitted(
            True, builder, builder.data, HoldOut().folds_of(builder.data, options.seed), options
        )

    def score(self, selection: Selection, options: TrainOptions, how: str) -> OutOfFold:
        """Each half of the rows is decided by the threshold that the other half gives."""
        assert self.problem
        outcomes, (metric, untuned) = selection.held_out, metric_and_decision(self.problem, options)
        is_odd = np.unique(outcomes.units, return_inverse=True)[1] % 2 == 1
        if outcomes.decision != untuned and is_odd.any():
            made = np.empty(len(is_odd), np.intp)
            for half in (is_odd, ~is_odd):
                rule = tuned_decision(metric, replace(outcomes.take(~half), decision=untuned), options)
                made[half] = rule.classes_of(outcomes.predicted[half])
            outcomes = replace(outcomes, made=made)
        way = "by cross-validation" if len(selection.cv.folds) > 1 else "held out before training"
        way = way if options.test is None else "of the test file"
        self.scored = OutOfFold(selection.cv, outcomes, f"{counted(len(is_odd), 'row')} {way}{how}")
        return self.scored

    def _fitted(
        self,
        is_within: bool,
        builder: CandidateBuilder,
        data: Dataset,
        folds: list[Fold],
        options: TrainOptions,
    ) -> Selection:
        assert self.problem
        old = self.old.within if is_within and self.old.within else self.old
        lineup = self.design.lineups[0 if old is self.old else -1]
        cv = CrossValidation(data, folds, options.seed, options.thread_count).keeping()
        trials = _trials(lineup, builder, cv)
        metric, decision = metric_and_decision(self.problem, options)
        blend = _recentred(old.ensemble.blend, data, cv, tuple(self.problem.labels) == self.old.labels)
        predicted = blend.combine([trial.predicted for trial in trials])
        if not data.classes:
            predicted = np.maximum(predicted, floor_of(data.y[folds[0].training]))
        held_out: Outcomes = replace(cv.outcomes(predicted), decision=decision)
        held_out = replace(held_out, decision=tuned_decision(metric, held_out, options))
        ranked = sorted(trials, key=lambda trial: mean_loss(trial.outcomes))
        return Selection(cv, trials, ranked, ranked[0], trials, blend, held_out)


def _trials(lineup: Lineup, builder: CandidateBuilder, cv: CrossValidation) -> list[Trial]:
    """Each keeps its hyperparameters open and its tuned values beside them, as after a search."""
    growth = float(np.clip(cv.training_size / lineup.training_size, 1 / _MOST_GROWTH, _MOST_GROWTH))
    candidates = [_candidate(member, builder, cv.data) for member in lineup.members]
    settled = [
        replace(candidate, learner=candidate.learner.settled(member.tuned, growth))
        for candidate, member in zip(candidates, lineup.members, strict=True)
    ]
    trials = cv.run(*settled)
    for trial, candidate, member in zip(trials, candidates, lineup.members, strict=True):
        tuned = typical_values(member.tuned, growth)
        trial.candidate, trial.fits = candidate, [replace(fit, tuned=tuned) for fit in trial.fits]
    return trials


def _candidate(member: Member, builder: CandidateBuilder, data: Dataset) -> Candidate:
    learner, preprocessing = (
        member.built(),
        TypeAdapter(PreprocessingOptions).validate_python(member.preprocessing),
    )
    if data.y.min() < 0:  # These rows can have no logarithm or root.
        learner = learner.replace(target_scale="plain")
    return builder.candidate(member.name, preprocessing, learner)


def _recentred(blend: Blend, data: Dataset, cv: CrossValidation, has_same_classes: bool) -> Blend:
    """The weights stay. What belongs to the old rows' mean, or to their classes, does not."""
    if data.classes:
        unbiased = np.zeros(1)
        return blend if has_same_classes else replace(blend, average_bias=unbiased, stack_bias=unbiased)
    if data.target.objective.kind != "squared":
        return blend
    rows = cv.folds[0].training
    mean = np.average(data.y[rows], weights=data.weight[rows])
    return replace(blend, stack_bias=np.array([mean * (1 - blend.stack.sum())]))
