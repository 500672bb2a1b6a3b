"""Which rows score the model: shuffled ones, later ones or those of unseen entities."""

from dataclasses import dataclass, field, replace

from tabwright.automl.screening import CandidateBuilder, screen
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.splits import Fold
from tabwright.evaluation.stricter_splits import SplitTrial, imposed, try_stricter_splits
from tabwright.options import TrainOptions
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.holdout import found_test_set


@dataclass(frozen=True)
class ScoringPlan:
    data: Dataset
    """All the labelled rows, with the times or groups that the score goes by."""
    test: Fold | None
    """None for nested cross-validation."""
    screened: CandidateBuilder
    """Of the training rows."""
    trials: list[SplitTrial] = field(default_factory=list)


def plan_scoring(
    data: Dataset, test: Fold | None, assembled: Assembled, options: TrainOptions
) -> ScoringPlan:
    """Keep the split that is given, unless a quick model shows that it would overstate the score."""

    def screened(rows: Dataset, fold: Fold | None) -> CandidateBuilder:
        training = rows if fold is None else rows.take(fold.training)
        return screen(training, assembled, options.seed, is_timed=True)

    first = screened(data, test)
    if options.split is not None:
        return ScoringPlan(data, test, first)
    # A column of rare levels still says which rows belong together, and a constant year is part of a date.
    gone = [each for each in first.left_out if each.kind == "leak"]
    whole = (data if test is None else data.take(test.training)).without(assembled.named_in(gone))
    trials = try_stricter_splits(first.data, whole, lambda rows: replace(first, data=rows).probe(), options)
    if not trials or not (trials[-1].matters and trials[-1].is_binding):
        return ScoringPlan(data, test, first, trials)
    strict = imposed(trials[-1].structure, data, data)
    test = found_test_set(strict, options.seed)
    return ScoringPlan(strict, test, screened(strict, test), trials)
