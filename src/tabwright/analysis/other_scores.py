"""Scores beside the headline: under a stricter split, and without a column that dominates."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from tabwright.analysis.diagnosis import Diagnosis, Examination
from tabwright.analysis.headline_score import Scored, score_strictly, strict_folds
from tabwright.analysis.summary import OtherScore
from tabwright.automl.budget import Clock
from tabwright.automl.selection import Chosen, Screened
from tabwright.core.findings import Finding
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import estimates
from tabwright.evaluation.cross_validation import held_out_outcomes
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import METRICS, Metric, mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.stricter_splits import Trial, try_stricter_splits
from tabwright.options import TrainOptions
from tabwright.prediction.intervals import PredictionIntervals

_FITS_TO_DIAGNOSE = 7
_GAIN_TO_SPARE = 0.12
"""The share of the best gain over the baseline that a candidate may lack, and still stand for the run."""


@dataclass
class Diagnostics:
    options: TrainOptions
    trials: list[Trial]
    findings: list[Finding] = field(default_factory=list)
    scores: list[OtherScore] = field(default_factory=list)
    bands: PredictionIntervals | None = None
    """From the rows of a stricter split, if that gave the headline."""
    diagnosis: Diagnosis | None = None

    @classmethod
    def before_choosing(cls, screened: Screened, training: Dataset, options: TrainOptions) -> "Diagnostics":
        """Try stricter splits with a quick model, unless the user has said how rows are to be held out."""
        if training.times is not None or training.grouped or options.independent or options.test is not None:
            return cls(options, [])
        probe, threads = screened.designer.probe(), options.thread_count
        return cls(options, try_stricter_splits(screened.data, training, probe, options.seed, threads))

    @cached_property
    def _strictest(self) -> Trial | None:
        """The split that is clearly worse than shuffling, and by most."""
        worse = (trial for trial in self.trials if not trial.recurs and trial.worsening > 1)
        return max(worse, key=lambda trial: trial.worsening, default=None)

    def fits_needed(self, data: Dataset) -> int:
        """How often `headline` will fit the best member."""
        trial = self._strictest
        return len(strict_folds(trial.structure.imposed_on(data, data), self.options.seed)) if trial else 0

    def headline(self, shuffled: Scored, chosen: Chosen, clock: Clock) -> Scored:
        """The score under the strictest split, if that is worse."""
        scored, metric = shuffled, metric_named(None, shuffled.data.classes)
        if trial := self._strictest:
            # If the time runs out, the quick model's score stands in: the shuffled one is known to flatter.
            strict = score_strictly(chosen, shuffled.data, trial.structure, self.options, clock) or Scored(
                trial.data,
                trial.folds,
                replace(trial.strict, decision=chosen.held_out.decision),
                f"a split by {trial.structure.by}, with a quick model",
            )
            if metric(strict.outcomes) > metric(shuffled.outcomes):
                self._on_headline(trial, shuffled, strict)
                scored, self.bands = (
                    strict,
                    chosen.bands
                    and PredictionIntervals.of(strict.outcomes.truth, strict.outcomes.predicted[:, 0]),
                )
        for other in self.trials:
            if other is not trial or scored is shuffled:
                self._on_trial(other)
        return scored

    def _add(self, kind: str, description: str, column: str, outcomes: Outcomes) -> str:
        """Record a score, and give it in words."""
        metrics: list[Metric] = [
            metric_named(None, outcomes.classes),
            METRICS["roc_auc" if outcomes.classes else "r2"],
        ]
        found = estimates(metrics, outcomes)
        self.scores.append(OtherScore(kind, description, column, found))
        return " and ".join(f"{METRICS[name].label} {figure(each.value)}" for name, each in found.items())

    def _on_trial(self, trial: Trial) -> None:
        """A stricter split that did not become the headline."""
        name, by = trial.structure.column.name, trial.structure.by
        how = f"by time ({name!r})" if by == "time" else f"by group ({name!r})"
        shuffled = self._add(
            "shuffled",
            f"A quick model on shuffled rows, to compare with the split {how}",
            name,
            trial.shuffled,
        )
        strict = self._add(f"by_{by}", f"A quick model, split {how}", name, trial.strict)
        if by == "group" and trial.structure.column.kind == "number" and trial.worsening == 1:
            return  # It is most likely a measurement, and no entity at all.
        if trial.recurs:
            verdict = f"Each {name!r} is seen throughout the period, so the headline is for known ones"
        else:
            verdict = "That is worse" if trial.worsening > 1 else "That is not clearly worse"
        message = (
            f"Also scored {how}: on {'the latest quarter of the' if by == 'time' else 'the'} training rows, "
            f"a quick model has {strict}, against {shuffled} for the same rows under a shuffled split. "
            f"{verdict}. {_remedy(trial)}"
        )
        self.findings.append(
            Finding(f"{by}_split", message, (name,), trial.worsening > 1 and not trial.recurs)
        )

    def _on_headline(self, trial: Trial, shuffled: Scored, strict: Scored) -> None:
        name, by = trial.structure.column.name, trial.structure.by
        flattering = self._add("shuffled", f"On {shuffled.method}", name, shuffled.outcomes)
        honest = self._add(f"by_{by}", f"On {strict.method}", name, strict.outcomes)
        cause = (
            "Later rows are harder than shuffled ones"
            if by == "time"
            else f"Rows with the same {name!r} are alike"
        )
        message = (
            f"{cause}, so the headline score is by {by}: {honest} on {strict.method}, against {flattering} "
            f"on shuffled rows. {_remedy(trial)} If new rows will be mixed in just as these are, pass "
            "--independent."
        )
        self.findings.append(Finding(f"{by}_split", message, (name,), serious=True))

    def diagnose(self, chosen: Chosen, clock: Clock) -> None:
        """Examine the best candidate that there is time for."""
        able = [entry for entry in chosen.ranked if entry.candidate.learner.name != "baseline"]
        if not able or clock.stop.is_set():
            return
        # Few held-out rows make noisy curves, and are cheap, so small tables use every fold.
        data, threads = chosen.screened.data, self.options.thread_count
        folds = len(chosen.benches) if len(data) < 1000 else 2
        losses = {entry: mean_loss(chosen.held_out.with_predictions(entry.predicted)) for entry in able}
        best, floor = (
            min(losses.values()),
            mean_loss(held_out_outcomes(data, [b.fold for b in chosen.benches])),
        )
        sound = [entry for entry in able if losses[entry] <= best + _GAIN_TO_SPARE * abs(floor - best)]
        allowance = clock.left * min(threads, folds) / folds / _FITS_TO_DIAGNOSE
        affordable = (entry for entry in able if entry.seconds_per_fit <= allowance)
        entry = next(
            (each for each in affordable if each in sound), min(sound, key=lambda e: e.seconds_per_fit)
        )
        exam = Examination(entry.candidate, chosen.benches[:folds], entry.fits[:folds], clock, threads)
        importance = exam.importance()
        for each in importance[:2] if len(importance) > 1 else ():
            if without := exam.without_if_dominant(each):
                self._on_dominant(each.column, exam.outcomes(exam.fits), without)
        self.diagnosis = exam.diagnose(importance)

    def _on_dominant(self, name: str, with_it: Outcomes, without: Outcomes) -> None:
        present = self._add("with_column", f"Cross-validated with {name!r}", name, with_it)
        absent = self._add("without_column", f"Cross-validated without {name!r}", name, without)
        message = (
            f"Much of the score rests on {name!r}: cross-validation gives {present} with it, and {absent} "
            f"without. Is it known at prediction time? If not, train again with --drop {name!r}."
        )
        self.findings.append(Finding("dominant_column", message, (name,), serious=True))


def _remedy(trial: Trial) -> str:
    name = trial.structure.column.name
    if trial.structure.by == "time":
        return f"To choose the model for the future, pass --time {name!r}."
    return f"To choose the model for new ones, pass --group {name!r}."
