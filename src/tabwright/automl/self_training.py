"""When a table's unlabelled rows are worth trying, and what came of it."""

from collections.abc import Sequence

from tabwright.automl.racing import SCORED, Entry
from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models import Discriminant, Learner
from tabwright.models.self_training import SelfTraining

_CLEARLY_BETTER = 0.98
_NO_HELP = "no better than without the unlabelled rows"


def self_training_trial(data: Dataset, named: Sequence[Learner], fixed: Sequence[Learner]) -> list[Learner]:
    """A learner, and the same with self-training. Those that the user has `fixed` are left as they are.

    The default models each class's shape, which is what unlabelled rows can show.
    """
    choices = [learner for learner in named if learner not in fixed] if named else [Discriminant()]
    return [choices[0], SelfTraining.of(choices[0])] if data.unlabelled and choices else []


def pass_over_idle_self_training(entries: Sequence[Entry], rows: Outcomes) -> None:
    """It has to beat the same learner on real labels. Otherwise luck could win it a place in the blend."""
    losses = {e: mean_loss(rows.with_predictions(e.predicted)) for e in entries if e.status == SCORED}
    for entry, loss in losses.items():
        if isinstance(learner := entry.candidate.learner, SelfTraining):
            plain = [theirs for other, theirs in losses.items() if other.candidate.learner == learner.student]
            if plain and loss > _CLEARLY_BETTER * min(plain):
                entry.status = _NO_HELP


def about_self_training(
    data: Dataset, entries: Sequence[Entry], weights: dict[Entry, float]
) -> list[Finding]:
    """`weights` are those of the blend's members."""
    tried = [entry for entry in entries if isinstance(entry.candidate.learner, SelfTraining)]
    if data.unlabelled is None or not tried:
        return []
    if weight := sum(weights.get(entry, 0.0) for entry in tried):
        outcome = f"It helped on the real labels, and has {weight:.0%} of the model's weight"
    elif any(entry.status in (SCORED, _NO_HELP, "stopped early") for entry in tried):
        outcome = "Other candidates did better on the real labels, so it was passed over"
    else:
        outcome = "It did not finish, and is not used"
    message = (
        f"Tried self-training with {counted(data.unlabelled.frame.height, 'unlabelled row')}. {outcome}."
    )
    return [Finding("self_training", message, (data.target.name,))]
