"""The facts of a forecast. The terminal, `summary.json` and the report only render these."""

from tabwright.core.findings import Finding
from tabwright.core.result import Result
from tabwright.evaluation.confidence_intervals import Comparison, Estimate
from tabwright.forecasting.scores import Errors


class CandidateRow(Result):
    name: str
    learner: str
    status: str
    score: float | None
    """On the validation origins. These scores chose the weights."""
    seconds: float
    weight: float


class Stretch(Result):
    """Values of consecutive periods. None is a missing value."""

    moments: tuple[int, ...]
    """Seconds from 1970, or plain numbers where the table has no dates."""
    values: tuple[float | None, ...]
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()


class SeriesPicture(Result):
    name: str
    kind: str
    """`total`, `largest` or `worst`."""
    history: Stretch
    backtests: tuple[Stretch, ...]
    forecast: Stretch


class ForecastSummary(Result):
    source: str
    task: str
    target: str
    time: tuple[str, ...]
    series: tuple[str, ...]
    """The columns that tell one series from another."""
    series_count: int
    period: str
    seasons: tuple[float, ...]
    horizon: int
    ahead: str
    """The horizon in words."""
    first: str
    origin: str
    """The last period of the history."""
    found: str
    """All of that, as a sentence."""
    known: tuple[str, ...]
    past: tuple[str, ...]
    static: tuple[str, ...]
    holidays: str | None
    metric: str
    rows: dict[str, int]
    features: tuple[str, ...]
    excluded: dict[str, str]
    scored_on: str
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    comparisons: tuple[Comparison, ...]
    level: float
    interval_coverage: float | None
    """The share of the test's values inside intervals that were calibrated before it."""
    by_step: tuple[Errors, ...]
    by_series: tuple[Errors, ...]
    """The worst MASE first."""
    validation_origins: tuple[str, ...]
    test_origins: tuple[str, ...]
    findings: tuple[Finding, ...]
    model: str
    leaderboard: tuple[CandidateRow, ...]
    holds: str
    """What the saved files hold of the training rows."""
    is_dated: bool
    pictures: tuple[SeriesPicture, ...]
    seconds: float

    @property
    def notes(self) -> list[Finding]:
        """The findings that are neither serious nor the reason why a column is excluded."""
        return [f for f in self.findings if not f.serious and f.message not in self.excluded.values()]
