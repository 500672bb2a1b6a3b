"""When a table's unlabelled rows are worth trying, and what came of it."""

from collections.abc import Sequence

from tabwright.core.findings import Finding, Tally
from tabwright.evaluation.cross_validation import Status, Trial
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import mean_loss
from tabwright.models import Discriminant, Learner
from tabwright.models.self_training import SelfTraining

_CLEARLY_BETTER = 0.98


def self_training_pair(data: Dataset, named: Sequence[Learner], fixed: Sequence[Learner]) -> list[Learner]:
    """A learner, and the same with self-training. Those that the user has `fixed` are left as they are.

    The default models each class's shape, which is what unlabelled rows can show.
    """
    choices = [learner for learner in named if learner not in fixed] if named else [Discriminant()]
    choices = [learner for learner in choices if learner.can_be_monotone or not data.target.directions]
    return [choices[0], SelfTraining.of(choices[0])] if data.unlabelled and choices else []


def reject_unhelpful_self_training(trials: Sequence[Trial]) -> None:
    """It has to beat the same learner on real labels. Otherwise it could join the ensemble by chance."""
    losses = {t: mean_loss(t.outcomes) for t in trials if t.status is Status.SCORED}
    for trial, loss in losses.items():
        if isinstance(learner := trial.candidate.learner, SelfTraining):
            plain = [theirs for other, theirs in losses.items() if other.candidate.learner == learner.student]
            if plain and loss > _CLEARLY_BETTER * min(plain):
                trial.status = Status.NO_GAIN_FROM_UNLABELLED


def about_self_training(data: Dataset, trials: Sequence[Trial], weights: dict[Trial, float]) -> list[Finding]:
    """`weights` are those of the ensemble's members."""
    tried = [trial for trial in trials if isinstance(trial.candidate.learner, SelfTraining)]
    if data.unlabelled is None or not tried:
        return []
    if weight := sum(weights.get(trial, 0.0) for trial in tried):
        outcome = f"It helped on the real labels, and has {weight:.0%} of the model's weight"
    elif any(not trial.error and trial.status is not Status.OUT_OF_TIME for trial in tried):
        outcome = "Other candidates did better on the real labels, so it was passed over"
    else:
        outcome = "It did not finish, and is not used"
    rows = Tally(data.unlabelled.frame.height, "unlabelled row")
    parts = "Tried self-training with ", rows, f". {outcome}."
    return [Finding.of("self_training", *parts, columns=(data.target.name,))]
