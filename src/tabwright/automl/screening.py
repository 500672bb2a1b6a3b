"""Screening the columns of the training rows, and building candidates on those that are left."""

from dataclasses import dataclass
from functools import cached_property

from tabwright import steps
from tabwright.automl import portfolio
from tabwright.automl.cell_leaks import leaks_in_cells
from tabwright.core import selectors
from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.leaks import find_leaks
from tabwright.models import Boosting, Learner
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.planner import Choice, Planner, PreprocessingOptions
from tabwright.preparation.unusable import many_levelled, only_rare, unusable
from tabwright.recipe.order import check_order

_VERY_WIDE, _NARROWED = 1500, 1000


@dataclass(frozen=True)
class CandidateBuilder:
    """Gives a learner its recipe: the user's steps and the planned ones."""

    data: Dataset
    left_out: list[Finding]
    """Why each column that `data` lacks was left out."""
    assembled: Assembled
    seed: int
    is_timed: bool = False
    """Whether its candidates must keep to a budget."""

    @cached_property
    def own(self) -> list[Choice]:
        """The steps that come before the planned ones: the user's, or else a cut of a very wide table."""
        assembled = self.assembled
        numbers = sum(column.kind == "number" for column in self.data.schema.features)
        if self.is_timed and numbers > _VERY_WIDE and assembled.automatic and not assembled.steps_to_do:
            exempt = [
                n for n in (*assembled.kept, *dict(self.data.target.directions)) if n in self.data.schema
            ]
            among = selectors.measured() - exempt if exempt else selectors.measured()
            reason = f"There is no time for {numbers:,} numeric columns. The choice is made inside each fold."
            return [Choice(steps.SelectByScore(among, method="f_test", k=_NARROWED), reason)]
        reasons = assembled.recipe.reasons[assembled.steps_done :] if assembled.recipe else ()
        return [Choice(*pair) for pair in zip(assembled.steps_to_do, reasons, strict=True)]

    @property
    def _plan_at(self) -> int:
        """Where the planned steps go among the user's: encodings have to come before rebalancing."""
        return next((i for i, choice in enumerate(self.own) if choice.step.rebalances), len(self.own))

    @cached_property
    def planner(self) -> Planner:
        done = self.data.fitting(self.seed).through([choice.step for choice in self.own[: self._plan_at]])
        # The final fit sees more rows, and so perhaps more levels.
        all_rows, finishing = self.assembled.fitting, not self.assembled.automatic
        high_cardinality = (
            {*many_levelled(all_rows.table.frame, all_rows.schema)} if self.data.shareable else None
        )
        return Planner(
            done.table.frame,
            done.schema,
            finishing=finishing,
            high_cardinality=high_cardinality,
            after_steps=bool(self.own),
            constrained=dict(self.data.target.directions),
            by_time=self.data.times is not None,
        )

    def candidate(self, name: str, preprocessing: PreprocessingOptions, learner: Learner) -> Candidate:
        preprocessing = preprocessing if self.assembled.automatic else portfolio.DENSE
        planned = self.planner.plan(preprocessing, self.data.classes)
        choices = [*self.own[: self._plan_at], *planned, *self.own[self._plan_at :]]
        check_order([choice.step for choice in choices])
        return Candidate(name, [c.step for c in choices], learner, [c.reason for c in choices], preprocessing)

    def probe(self) -> Candidate:
        """A quick model that can memorise, for testing whether a split lets it."""
        rounds = 80 if self.data.classes <= 4 else 20
        learner = Boosting(rounds=rounds, learning_rate=0.1, leaves=20, min_leaf=5, l2=3.0)
        return self.candidate("probe", portfolio.TREES, portfolio.constrained(learner, self.data))


def screen(
    training: Dataset, assembled: Assembled, seed: int, *, may_be_empty: bool = False, is_timed: bool = False
) -> CandidateBuilder:
    """Leave out the columns that are useless, or that give the target away."""
    # A user's recipe may have its own use for an empty or a constant column.
    is_planned = assembled.automatic and not assembled.steps_to_do
    left_out = unusable(training.frame, training.schema) if is_planned else []
    if training.shareable and not assembled.steps_to_do:
        left_out += only_rare(training.frame, training.schema.without(assembled.kept))
    audited = training.without(assembled.named_in(left_out))
    left_out += find_leaks(audited, assembled.kept, assembled.from_earlier_events)
    if assembled.automatic:
        unread = [*assembled.named_in(left_out), *assembled.from_earlier_events]
        left_out += leaks_in_cells(training.without(unread), assembled.kept)
    data = training.without(assembled.named_in(left_out))
    if (entity := data.entity) and entity in data.schema and len(data.schema.features) > 1:
        data = data.without([entity])  # It says nothing of an unseen one.
    left_out = [*assembled.left_out, *left_out]
    if not (data.schema.features or data.schema.with_role("time") or assembled.recipe or may_be_empty):
        reasons = " ".join(finding.message for finding in left_out[:6])
        raise TabwrightError(
            f"{assembled.reading.name} has no column left to learn from. {reasons} "
            "Add columns, or put one back with --keep."
        )
    return CandidateBuilder(data, left_out, assembled, seed, is_timed)
