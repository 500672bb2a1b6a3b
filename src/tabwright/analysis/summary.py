"""The facts of a run. The terminal, `summary.json` and the report only render these."""

from tabwright.analysis.ai_act import IntendedUse
from tabwright.analysis.diagnosis import Diagnosis
from tabwright.analysis.error_analysis import Residuals, Segment
from tabwright.analysis.fairness import Fairness
from tabwright.analysis.partial_dependence import Effect
from tabwright.analysis.provenance import Provenance
from tabwright.analysis.step_accounts import StepAccount
from tabwright.automl.design import Design
from tabwright.core.findings import Finding
from tabwright.core.result import Result
from tabwright.core.target import Task
from tabwright.evaluation.confidence_intervals import Comparison, Estimate
from tabwright.evaluation.curves import Curves
from tabwright.evaluation.metrics import metric_named
from tabwright.profiling.table import Profile


class LeaderboardRow(Result):
    name: str
    learner: str
    steps: tuple[str, ...]
    status: str
    score: float | None
    """Cross-validated on the training rows. These scores chose the model, so they are optimistic."""
    seconds: float
    weight: float


class OtherScore(Result):
    """A score beside the headline: under another split, or without a column."""

    kind: str
    description: str
    column: str
    scores: dict[str, Estimate]


def rounded_score(metric: str, value: float) -> float:
    """A constant prediction has an R² of about 0, whose last digits are only noise."""
    return round(value, 3) + 0.0 if metric == "r2" else value


class SimpleRule(Result):
    """The best rule that needs no model: a constant, each group's own mean, or a last or seasonal value."""

    name: str
    scores: dict[str, Estimate]
    comparison: Comparison
    is_baseline: bool
    """Whether no rule is better than the constant of `baseline`."""


class StepReason(Result):
    step: str
    columns: tuple[str, ...]
    reason: str


class Summary(Result):
    source: str
    task: Task
    target: str
    classes: tuple[str, ...]
    positive: str | None
    threshold: float | None
    costs: tuple[float, float] | None
    metric: str
    rows: dict[str, int]
    features: tuple[str, ...]
    excluded: dict[str, str]
    scored_on: str
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    comparisons: tuple[Comparison, ...]
    other_scores: tuple[OtherScore, ...]
    interval_coverage: float | None
    """The share of test rows inside their prediction interval."""
    findings: tuple[Finding, ...]
    model: str
    best_single: str
    simplest: str
    leaderboard: tuple[LeaderboardRow, ...]
    folds: int
    recipe: tuple[StepReason, ...]
    curves: Curves
    diagnosis: Diagnosis | None
    seconds: float
    profile: Profile | None = None
    """Of the labelled rows. New rows are compared with it."""
    provenance: Provenance | None = None
    preparation: tuple[StepAccount, ...] = ()
    """One for each stage of the run's fitted recipe."""
    lead: str = ""
    """The member of the model whose recipe and effects are shown."""
    effects: tuple[Effect, ...] = ()
    segments: tuple[Segment, ...] = ()
    residuals: Residuals | None = None
    fairness: tuple[Fairness, ...] = ()
    use: IntendedUse | None = None
    design: Design | None = None
    """What `refit` trains again."""
    is_refit: bool = False
    is_nested: bool = False
    """Whether the scores are from nested cross-validation, in place of a test set."""
    interval_level: float = 0.9
    """The share of new rows that the prediction intervals are meant to cover."""
    simple_rule: SimpleRule | None = None

    @property
    def rivals(self) -> dict[str, dict[str, Estimate]]:
        """The scores that stand beside the model's."""
        rule = self.simple_rule
        return {"baseline": self.baseline} | (
            {"simple rule": rule.scores} if rule and not rule.is_baseline else {}
        )

    @property
    def verdict(self) -> str:
        """The model against the best simple rule, in one sentence."""
        rule, label = self.simple_rule, metric_named(self.metric, len(self.classes)).label
        if self.metric not in self.test:
            return f"The {label} cannot be estimated on these rows."
        comparison = rule.comparison if rule else self.comparisons[0]
        return f"By {label}, the model {comparison.in_words}."

    @property
    def public(self) -> set[str]:
        """The levels and groups that it lists, which its findings may therefore quote."""
        groups = {group.group for each in self.fairness for group in each.groups}
        return {*self.classes, *groups, *(self.profile.public if self.profile else ())}

    @property
    def notes(self) -> list[Finding]:
        """The findings that are neither serious nor the reason why a column is excluded."""
        reasons = set(self.excluded.values())
        return [each for each in self.findings if not each.serious and each.message not in reasons]
