"""After a search on a sample: its boosted and linear members, fitted on all the rows and weighed anew.

The rows that the search held out stay out of that fit, with their duplicates, groups and later times. They
stop the boosting, and set the weights, the calibration, the threshold and the intervals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabwright import steps
from tabwright.automl.budget import Clock
from tabwright.automl.ensemble_weights import fit_blend
from tabwright.automl.latest_level import at_latest_level
from tabwright.automl.selection import Selection, tuned_decision
from tabwright.core import selectors
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import compare
from tabwright.evaluation.cross_validation import Trial
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.evaluation.metrics import Metric, mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.partitioned_fit import PartitionedFits
from tabwright.evaluation.splits import Fold
from tabwright.models.learner import Tuned
from tabwright.options import TrainOptions
from tabwright.prediction.ensemble import Blend, Ensemble, Pipeline
from tabwright.preparation.unusable import many_levelled
from tabwright.preparation.whole_table import Mask, WholeTable

_MOST_MEMBERS = 4
"""Each costs many passes over the table, and on many rows a few do as well as a dozen."""
_MOST_HELD_BACK = 0.1
"""The share of the rows that the shipped model may go without, so as to be the very one that was scored."""


class SampleIsKept(Exception):
    """Its text says why."""


@dataclass(frozen=True)
class Refitted:
    selection: Selection
    """With the new members, weights and threshold. Its scores are still those of the search."""
    validated: Outcomes
    scored: Ensemble
    """It has seen no test row."""
    shipped: Ensemble
    rows: int
    """That the shipped ensemble learned from."""
    on_all: list[Trial]
    """The members that did. The others learned from the sample."""


@dataclass(frozen=True)
class AllRowsFit:
    whole: WholeTable
    labelled: Dataset
    """The sample."""
    metric: Metric
    options: TrainOptions
    clock: Clock
    means: Sequence[str]
    """Those by which a learner may scale here."""

    def refit(self, selection: Selection, data: Dataset, test: Fold | None) -> Refitted:
        """The search was on the training rows of `test`, or on all of `data`."""
        cv, whole, by_time = selection.cv, self.whole, data.times is not None
        searched = np.arange(len(data)) if test is None else test.training
        count = self._validating_folds(selection)
        held = np.concatenate([fold.held_out for fold in cv.folds[:count]])
        of_test = [] if test is None else self._tied_to(data, test.held_out, test.training)
        of_held = self._tied_to(data, searched[held], searched[cv.folds[0].training])
        candidates = self._candidates(selection)

        first, validating = self._fits([*of_test, *of_held], cv.data), cv.data.take(held)
        found = {trial: self._fit(first, each, validating) for trial, each in candidates.items()}
        of_search = selection.held_out.take(np.arange(len(held)))
        predictions = {trial: found[trial][0].predict(validating.frame) for trial in found}
        predictions |= {t: t.predicted[: len(held)] for t in selection.members if t not in found}
        members, blend, validated = self._weighed(predictions, of_search, cv.data)
        if not (on_all := [trial for trial in members if trial in found]):
            raise SampleIsKept("no model that was fitted on all the rows added to those of the sample")
        if compare(metric_named(None, data.classes), validated, of_search, "").gain.high < 0:
            raise SampleIsKept("the model that was fitted on all the rows did worse on held-out ones")
        held_out = replace(selection.held_out, decision=validated.decision)
        chosen = replace(selection, members=members, blend=blend, held_out=held_out)

        def again(fits: PartitionedFits, sample: Dataset) -> Ensemble:
            growth = fits.table.height / first.table.height
            models = {
                t: self._fit(fits, _settled(candidates[t], found[t][1], growth), None)[0] for t in on_all
            }
            return _joined(chosen, models, sample)

        fits = first
        scored = Ensemble(tuple((found[t][0],) if t in found else t.models for t in members), blend)
        if by_time and test:  # The latest training rows matter most.
            fits = self._fits(of_test, cv.data)
            scored = again(fits, data.take(searched))
        shipped = scored
        if fits.table.height < (1 if by_time else 1 - _MOST_HELD_BACK) * whole.rows.height:
            fits = self._fits([], cv.data)
            shipped = again(fits, self.labelled)
        for trial in on_all:
            trial.candidate = candidates[trial]
        return Refitted(chosen, validated, scored, shipped, fits.table.height, on_all)

    def _validating_folds(self, selection: Selection) -> int:
        """A fold of groups or of times stands for as large a share of the whole table as of the sample."""
        cv = selection.cv
        if cv.data.grouped or cv.data.times is not None:
            return 1
        sizes = np.cumsum([len(fold.held_out) for fold in cv.folds])
        return max(int((sizes <= _MOST_HELD_BACK / 2 * self.whole.rows.height).sum()), 1)

    def _tied_to(self, data: Dataset, held: Positions, training: Positions) -> list[Mask]:
        # A test file need not come after the table.
        by_time = data.times is not None and data.times[training].max() < data.times[held].min()
        return self.whole.tied_to(data, held, by_time=bool(by_time))

    def _fits(self, masks: Sequence[Mask], like: Dataset) -> PartitionedFits:
        table = self.whole.without(masks, like)
        if not table.height:
            raise SampleIsKept("every row is like a held-out one")
        return PartitionedFits(table, like, self.options.seed)

    def _fit(
        self, fits: PartitionedFits, candidate: Candidate, held: Dataset | None
    ) -> tuple[Pipeline, Tuned]:
        if self.clock.stop.is_set():
            raise SampleIsKept("training was interrupted")
        self.clock.announce(f"Fitting {candidate.name} on {fits.table.height:,} rows")
        return fits.fit(candidate, held)

    def _candidates(self, selection: Selection) -> dict[Trial, Candidate]:
        trials = scalable(selection, self.means, self.options)
        data = selection.cv.data
        # A column that had few levels in the sample may have somebody's name among the rest.
        planned = many_levelled(data.frame, data.schema)
        levelled = [c.name for c in data.schema.features if c.kind == "category" or c.measure == "nominal"]
        unpooled = [name for name in levelled if data.shareable and name not in planned]
        if not (names := self.whole.many_levelled(unpooled)):
            return {trial: trial.candidate for trial in trials}
        step = steps.PoolRare(selectors.named(*names), min_count=LEAST_ROWS)
        reason = f"Among all the rows, some levels have under {LEAST_ROWS}. Those share one label."
        return {
            t: replace(t.candidate, steps=[step, *t.candidate.steps], reasons=[reason, *t.candidate.reasons])
            for t in trials
        }

    def _weighed(
        self, predictions: Mapping[Trial, np.ndarray], rows: Outcomes, data: Dataset
    ) -> tuple[list[Trial], Blend, Outcomes]:
        ranked = sorted(predictions, key=lambda trial: mean_loss(rows.with_predictions(predictions[trial])))
        is_plain = bool(data.target.directions) and data.classes > 2
        positions, blend = fit_blend([predictions[trial] for trial in ranked], rows, plain=is_plain)
        members = [ranked[position] for position in positions]
        outcomes = rows.with_predictions(blend.combine([predictions[trial] for trial in members]))
        return members, blend, replace(outcomes, decision=tuned_decision(self.metric, outcomes, self.options))


def scalable(selection: Selection, means: Sequence[str], options: TrainOptions) -> list[Trial]:
    """The heaviest members that can learn from all rows. Boosting gains most, so its best is always tried."""
    able = [trial for trial in selection.ranked if trial.candidate.learner.scales_by in means]
    members = sorted((t for t in able if t in selection.members), key=lambda trial: -selection.weights[trial])
    boosted = [t for t in (*members, *able) if t.candidate.learner.scales_by == "together"]
    first = [] if options.member else (boosted or members or able)[:1]
    return list(dict.fromkeys([*first, *members]))[:_MOST_MEMBERS]


def _settled(candidate: Candidate, tuned: Tuned, growth: float) -> Candidate:
    return replace(candidate, learner=candidate.learner.settled([tuned], growth))


def _joined(selection: Selection, on_all: Mapping[Trial, Pipeline], sample: Dataset) -> Ensemble:
    """With the other members fitted on the sample."""
    members: dict[Trial, tuple[Pipeline, ...]] = {trial: (model,) for trial, model in on_all.items()}
    if rest := [trial for trial in selection.members if trial not in on_all]:
        weights = np.array([selection.weights[trial] for trial in rest])
        blend = Blend(weights, 1.0, np.zeros(1), weights, np.zeros(1))
        fitted = replace(selection, members=rest, blend=blend).refit(sample, Clock())[0]
        members |= zip(rest, fitted.members, strict=True)
    ensemble = Ensemble(tuple(members[trial] for trial in selection.members), selection.blend)
    if timeline := selection.cv.data.timeline:
        times = timeline.times(sample.frame) if sample.times is None else sample.times
        return at_latest_level(ensemble, sample, times)
    return ensemble
