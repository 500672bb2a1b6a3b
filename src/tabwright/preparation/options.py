"""What the user can say about a job. The command line's options have the same names."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any

from pydantic import Field

from tabwright.core.errors import UsageError
from tabwright.core.options import Count, Positive, Share
from tabwright.core.step import Names
from tabwright.core.threads import cores
from tabwright.engines.choose import EngineName
from tabwright.recipe.roles import Roles


class DataOptions(Roles):
    """What the table's columns are for."""

    independent: bool = False
    """New rows are drawn just as these were, so no stricter score by time or by group is wanted."""
    drop: Names = ()
    keep: Names = ()
    """Columns to use even if they look like identifiers or leaks."""
    recipe: Any = None
    """A `Recipe` or the path of a recipe file, in place of the automatic plan."""
    read: Mapping[str, Any] = field(default_factory=dict)
    """Options for reading the table, as for `tw.read`."""

    def validate(self) -> None:
        if self.independent and (self.time or self.group):
            raise UsageError("--independent says that time and groups do not matter. Leave it or them out.")
        for name in set(self.drop) & {*self.keep, self.target, self.time, self.group, self.weight}:
            raise UsageError(f"{name!r} is named by --drop and by another option. Leave one of them out.")


class OnEngine(DataOptions):
    engine: EngineName | None = None
    """By default, a large file streams, a Spark frame stays on Spark, and anything else is read whole."""
    master: str | None = None
    """The URL of Spark's master."""


class PrepareOptions(OnEngine):
    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share of the rows that is held out."""


class MetricOptions(DataOptions):
    """How predictions are judged."""

    metric: str | None = None
    positive: str | float | bool | None = None
    """With two classes, the one that is sought."""
    cost: tuple[Positive, Positive] | None = None
    """The costs of a false positive and of a false negative."""
    threshold: Share | None = None
    """The probability from which the positive class is predicted."""
    threads: Count | None = None

    @property
    def thread_count(self) -> int:
        return self.threads or cores()


class TrainOptions(MetricOptions, OnEngine):
    """Everything that `train` takes."""

    budget: Positive = 60.0
    """Seconds for the whole job."""
    candidates: Count | None = None
    """Try this many candidates, however long they take, so that the run can be repeated exactly."""
    model: Any = None
    """One or several learners to choose among: names, learners or scikit-learn estimators."""
    member: str | None = None
    """Ship this candidate, or `best` or `simplest`, in place of the blend."""
    test: Any = None
    """Labelled rows to score on, in place of rows sealed from the table."""
    keep_rows: bool = False
    """Let the model hold training rows and rare levels, which can make it a little more accurate."""
    use: str | None = None
    """What the model is for, such as `credit-scoring`."""
    sensitive: Names = ()
    """Columns by whose groups errors are compared."""
