"""Every option of the commands and of their Python functions, defined once.

A field gives the keyword, its docstring the help, and its `Flag` the command-line form. The options for
reading a table are in `io/options.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Annotated, Any, Literal

from annotated_types import Interval

from tabwright.core.errors import OptionError, UsageError
from tabwright.core.options import Count, Names, Options, Positive, Share, TaskChoice
from tabwright.core.signatures import Flag
from tabwright.core.threads import cores
from tabwright.io.options import ReadOptions

EngineName = Literal["local", "streaming", "spark"]
PeriodName = Literal["hour", "day", "week", "month", "quarter", "year"]
ENGINE = ("engine", "master")
ROLES = ("target", "time", "group", "weight")
MOST_CLUSTERS = 50


def _named_tables(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise UsageError(f"--with takes NAME=FILE, such as customers=new.csv, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs)


def _times_of_tables(pairs: list[str]) -> dict[str, str | None]:
    for pair in pairs:
        if "=" not in pair:
            raise UsageError(f"--related-time takes TABLE=COL, such as orders=placed, not {pair!r}.")
    return {table: None if name == "none" else name for table, name in (p.split("=", 1) for p in pairs)}


def _costs(text: str) -> tuple[float, float]:
    try:
        false_positive, false_negative = map(float, text.split(":"))
    except ValueError:
        raise UsageError(f"--cost takes two numbers, such as 1:5, not {text!r}.") from None
    return false_positive, false_negative


_Column = Annotated[str | None, Flag("COL", "Columns")]
_Columns = Annotated[Names, Flag("COL", "Columns", list[str])]
_Task = Annotated[TaskChoice | None, Flag("classification|regression")]
_Tables = Annotated[Mapping[str, Any] | None, Flag("NAME=FILE", None, list[str], "--with", _named_tables)]
_Related = Annotated[Any, Flag("SOURCE...", "Related tables", list[str])]
_Engine = Annotated[EngineName | None, Flag("NAME", "Engine")]
_Master = Annotated[str | None, Flag("URL", "Engine")]


@dataclass(frozen=True, kw_only=True)
class TableOptions(ReadOptions):
    engine: _Engine = None
    """`local`, `streaming` or `spark`. By default, the table is read into memory."""
    master: _Master = None
    """The URL of Spark's master."""


@dataclass(frozen=True, kw_only=True)
class ProfileOptions(TableOptions):
    target: Annotated[str | None, Flag("COL")] = field(default=None, kw_only=False)
    """The column that a model would predict. Its values are never changed on a guess."""
    task: _Task = None
    """By default, found from the target's values."""


@dataclass(frozen=True, kw_only=True)
class NewRowOptions(ReadOptions):
    keep: Annotated[Sequence[str], Flag("COL", kind=list[str])] = ()
    """Columns to put beside the result, such as a key."""
    tables: _Tables = None
    """A file, or in Python a frame, for one of the recipe's other tables."""
    related: _Related = None
    """Where the related tables are now. By default, the files that training read."""
    without_history: Annotated[bool, Flag()] = False
    """Accept rows that lack the earlier rows that a lag reads."""
    engine: _Engine = None
    """`local`, `streaming` or `spark`. By default, only a large file streams."""
    master: _Master = None
    """The URL of Spark's master."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "keep", (self.keep,) if isinstance(self.keep, str) else tuple(self.keep))


@dataclass(frozen=True, kw_only=True)
class PredictOptions(NewRowOptions):
    reasons: Annotated[int, Flag("N", kind=int)] = 0
    """For each row, the columns that moved its prediction most, with their effects and the row's values."""
    top: Annotated[int | None, Flag("N", kind=int)] = None
    """Only this many rows: those with the highest probability of the positive class, or predicted number."""
    value: Annotated[str | None, Flag("COL")] = None
    """With `top`, rank by the probability or prediction times this column, such as a yearly bill."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, given, least in (("reasons", self.reasons, 0), ("top", self.top, 1)):
            is_count = isinstance(given, Integral) and not isinstance(given, bool) and given >= least
            if not is_count and (name, given) != ("top", None):
                raise OptionError(name, f"{given!r} is wrong: it should be a whole number from {least} up.")
        if self.value is not None and self.top is None:
            raise UsageError("--value says how --top ranks the rows. Add --top N, or use --keep.")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(NewRowOptions):
    metric: Annotated[Any, Flag("NAME")] = None
    """The one that the verdict goes by. By default, the first run's."""


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(NewRowOptions):
    time: Annotated[str | None, Flag("COL")] = None
    """The date by which to follow the score. By default, the model's time column or the table's only date."""


class ServeOptions(Options):
    host: Annotated[str, Flag("ADDRESS")] = "127.0.0.1"
    """Where to listen. Any address but loopback needs a token, in the variable TABWRIGHT_TOKEN."""
    port: Annotated[int, Interval(ge=0, le=65535), Flag("N", kind=int)] = 8000
    """The port to listen on, or 0 for any free one."""
    workers: Annotated[Count, Flag("N", kind=int)] = 1
    """The processes that answer requests. Each holds a copy of the model."""
    max_rows: Annotated[Count, Flag("N", kind=int)] = 1000
    """The most records in a request."""
    max_megabytes: Annotated[Positive, Flag("MB", kind=float)] = 5.0
    """The largest request."""
    tables: _Tables = None
    """A file for one of the recipe's other tables."""
    related: _Related = None
    """Where the related tables are now. By default, the files that training read."""
    without_history: Annotated[bool, Flag()] = False
    """Accept records that lack the earlier rows that a lag reads."""

    is_named = False


class Roles(Options):
    """What the table's columns are for."""

    target: Annotated[str | None, Flag("COL")] = field(default=None, kw_only=False)
    """The column to predict."""
    task: _Task = None
    """By default, found from the target's values."""
    time: _Column = None
    """A date or a number. Models learn from earlier rows, and are scored on later ones."""
    group: _Column = None
    """Models are scored on groups of this column that training has not seen."""
    weight: _Column = None
    """How much each row counts."""
    seed: Annotated[int, Interval(ge=0, lt=2**31 - 10_000), Flag("N", kind=int)] = 0
    """Sets every random choice."""

    is_named = False

    def __post_init__(self) -> None:
        if not isinstance(self.target, str | None) and hasattr(self.target, "__len__"):
            raise UsageError(
                "The target is a column's name. Put its values in the table, and name that column."
            )
        super().__post_init__()

    def by_column(self, identifiers: Iterable[str] = ()) -> dict[str, Any]:
        roles: dict[str, Any] = {}
        for role in ROLES:
            if (name := getattr(self, role)) in roles:
                raise UsageError(f"{name!r} cannot be both the {roles[name]} and the {role} column.")
            if name is not None:
                roles[name] = role
        return roles | {name: "identifier" for name in identifiers if name not in roles}


class RecipeOptions(Roles):
    identifiers: Names = ()
    """Columns that pass through, and that no selector matches."""


class DataOptions(Roles):
    """How a table becomes a dataset."""

    independent: Annotated[bool, Flag(panel="Scoring")] = False
    """New rows are drawn just as these were, so do not score by time or by group."""
    drop: _Columns = ()
    """Columns to leave out."""
    keep: _Columns = ()
    """Columns to use even if they look like identifiers or leaks."""
    recipe: Annotated[Any, Flag("FILE")] = None
    """A recipe file, or in Python a Recipe, in place of the automatic plan."""
    plan: Annotated[bool, Flag()] = False
    """Run the whole automatic plan too, after the recipe's own steps."""
    tables: _Tables = None
    """A file, or in Python a frame, for one of the recipe file's other tables."""
    related: _Related = None
    """Tables to make features from: files, a folder, a workbook or a database URL. Python also takes a
    dict of frames."""
    link: Annotated[Names, Flag("TABLE.COL=TABLE.COL", "Related tables", list[str])] = ()
    """Two columns that hold the same key. With `!=`, two that do not."""
    related_time: Annotated[
        Mapping[str, str | None] | None,
        Flag("TABLE=COL", "Related tables", list[str], parse=_times_of_tables),
    ] = None
    """The column that says when a related table's records were made, or `none`."""
    read: Annotated[Mapping[str, Any], Flag(kind=ReadOptions)] = field(default_factory=dict)
    """Options for reading the table, as for `tw.read`."""
    engine: _Engine = None
    """`local`, `streaming` or `spark`. By default, only a large file streams."""
    master: _Master = None
    """The URL of Spark's master."""

    def validate(self) -> None:
        if self.independent and (self.time or self.group):
            raise UsageError("--independent says that time and groups do not matter. Leave it or them out.")
        for name in set(self.drop) & {*self.keep, self.target, self.time, self.group, self.weight}:
            raise UsageError(f"{name!r} is named by --drop and by another option. Leave one of them out.")
        if (self.link or self.related_time) and self.related is None:
            raise UsageError("--link and --related-time are about related tables. Name those with --related.")
        if self.tables and self.recipe is None:
            raise UsageError(
                "--with gives a file for one of a recipe's tables. Name the recipe with --recipe."
            )


class PrepareOptions(DataOptions):
    test_share: Annotated[float, Interval(ge=0, lt=1), Flag("SHARE", kind=float)] = 0.2
    """The share of the rows in the test set, or 0 for none."""


class ClusterOptions(DataOptions):
    clusters: Annotated[int | None, Interval(ge=2, le=MOST_CLUSTERS), Flag("N", kind=int)] = None
    """Make this many with k-means, whether or not they are real groups. By default, the rows decide."""


NOT_FOR_CLUSTERS = (*ROLES, "task", "independent", *ENGINE)


class ModelOptions(DataOptions):
    """Which learners to fit, and how their predictions are scored."""

    target: Annotated[str, Flag("COL")] = field(kw_only=False)
    model: Annotated[Any, Flag("NAME", "Search", list[str])] = None
    """The learners to use: linear, lasso, discriminant, naive_bayes, knn, tree, random_forest, extra_trees,
    adaboost, boosting, svm, kernel, network or baseline. Python also takes learners and
    scikit-learn estimators."""
    metric: Annotated[Any, Flag("NAME", "Scoring")] = None
    """log_loss (the default), brier, roc_auc, pr_auc, accuracy, balanced_accuracy, precision, recall, f1, mcc
    or cost; for a numeric target, rmse (the default), mse, mae, r2, poisson, tweedie, rmsle, mape or
    quantile:0.9. The search and the baselines optimise it."""
    increasing: _Columns = ()
    """Columns with which the prediction may only rise, all else being equal."""
    decreasing: _Columns = ()
    """Columns with which the prediction may only fall."""
    positive: Annotated[str | float | bool | None, Flag("CLASS", "Scoring")] = None
    """With two classes, the positive one."""
    cost: Annotated[tuple[Positive, Positive] | None, Flag("FP:FN", "Scoring", parse=_costs)] = None
    """The costs of a false positive and of a false negative."""
    threshold: Annotated[Share | None, Flag("P", "Scoring", float)] = None
    """The probability from which the positive class is predicted."""
    threads: Annotated[Count | None, Flag("N", "Search", int)] = None
    """The threads to use. By default, one for each core."""

    @property
    def thread_count(self) -> int:
        return self.threads or cores()


class TrainOptions(ModelOptions):
    horizon: Annotated[Count | None, Flag("N", "Forecasts", int)] = None
    """Forecast this many periods ahead of each series. It needs `time`."""
    series: Annotated[Names, Flag("COL", "Forecasts", list[str])] = ()
    """The columns that tell one series from another. By default, they are found."""
    known: Annotated[Names, Flag("COL", "Forecasts", list[str])] = ()
    """Columns that will be known ahead, such as a planned price. Others are used only through their past."""
    holidays: Annotated[str | None, Flag("COUNTRY", "Forecasts")] = None
    """Use the public holidays of a country, such as `US`, or of a part of one, such as `DE-BY`."""
    every: Annotated[PeriodName | None, Flag("PERIOD", "Forecasts")] = None
    """Combine the rows of each hour, day, week, month, quarter or year. By default, a row is a period."""
    combine: Annotated[Literal["sum", "mean"] | None, Flag("sum|mean", "Forecasts")] = None
    """How the target's values in one period are combined. With `every`, the default is their sum."""
    absent: Annotated[Literal["zero", "missing"] | None, Flag("zero|missing", "Forecasts")] = None
    """What a period with no row means. By default, the table decides."""
    budget: Annotated[Positive, Flag("SECONDS", kind=float)] = 60.0
    """Seconds for the whole job."""
    candidates: Annotated[Count | None, Flag("N", "Search", int)] = None
    """Try this many candidates, however long they take, so that the run can be repeated exactly."""
    member: Annotated[str | None, Flag("NAME", "Search")] = None
    """Use this candidate, or `best` or `simplest`, in place of the ensemble."""
    test: Annotated[Any, Flag("FILE", "Scoring")] = None
    """Labelled rows to use as the test set, in place of rows held out from the table."""
    split: Any = None
    """A scikit-learn splitter or one of `tw.splits`, for the folds of the search and for the score."""
    level: Annotated[float, Interval(gt=0, lt=1), Flag("SHARE", "Scoring", float)] = 0.9
    """The share of new rows that the prediction intervals should cover."""
    keep_rows: Annotated[bool, Flag(panel="Responsible use")] = False
    """Let the model hold training rows and rare levels, which can make it a little more accurate."""
    use: Annotated[str | None, Flag("PURPOSE", "Responsible use")] = None
    """What the model is for, such as `hiring`. The report then gives the likely EU AI Act tier."""
    sensitive: Annotated[Names, Flag("COL", "Responsible use", list[str])] = ()
    """Columns between whose groups the errors are compared."""
    progress: Callable[[str, float], None] | None = None
    """Is called with the current activity and the share of the work that is done."""

    def validate(self) -> None:
        super().validate()
        for name in ("series", "known", "holidays", "every", "combine", "absent"):
            if getattr(self, name) and not self.horizon:
                raise UsageError(f"--{name} is for forecasts. Say how many periods ahead with --horizon.")


class RefitOptions(Options):
    tables: _Tables = None
    """A file, or in Python a frame, for one of the recipe's other tables."""
    related: _Related = None
    """Where the related tables are now. By default, the files that training read."""
    test: Annotated[Any, Flag("FILE")] = None
    """Labelled rows to use as the test set, in place of rows held out from the table."""
    threads: Annotated[Count | None, Flag("N", kind=int)] = None
    """The threads to use. By default, one for each core."""
    read: Annotated[Mapping[str, Any], Flag(kind=ReadOptions)] = field(default_factory=dict)
    """Options for reading the table, as for `tw.read`. By default, those of the first run."""
    progress: Callable[[str, float], None] | None = None
    """Is called with the current activity and the share of the work that is done."""

    is_named = False


class OutcomeOptions(Options):
    entity: Annotated[str, Flag("COL")]
    """Whose events they are, such as the customer."""
    time: Annotated[str, Flag("COL")]
    """When each event happened."""
    ahead: Annotated[Any, Flag("SPAN")]
    """The length of the period that an outcome covers, such as `90d`, or a number on a numeric clock."""
    outcome: Annotated[str, Flag("none|any|count|sum:COL")]
    """Whether the period had no event, whether it had any, how many it had, or their total of a column."""
    every: Annotated[Any, Flag("SPAN")] = None
    """The time between dates. By default the length of a period, so that periods do not overlap."""
    until: Annotated[Any, Flag("DATE")] = None
    """The latest date: the log is complete before it. By default, the end of the log's last whole day."""
    read: Annotated[Mapping[str, Any], Flag(kind=ReadOptions)] = field(default_factory=dict)
    """Options for reading the events, as for `tw.read`."""

    is_named = False


class CrowdOptions(Options):
    item: Annotated[str, Flag("COL")] = field(kw_only=False)
    """The column that names the item."""
    worker: Annotated[str | None, Flag("COL")] = field(default=None, kw_only=False)
    """Who answered. Leave it and the label out if each worker has a column."""
    label: Annotated[str | None, Flag("COL")] = field(default=None, kw_only=False)
    """What the worker answered."""
    drop: Annotated[Names, Flag("COL", kind=list[str])] = ()
    """Columns of a wide table that are not workers."""
    method: Annotated[Literal["dawid-skene", "majority"], Flag("NAME")] = "dawid-skene"
    """`dawid-skene` or `majority`."""
    gold: Annotated[Any, Flag("FILE")] = None
    """A table of items whose label is known: the honeypots."""
    pass_mark: Annotated[Share | None, Flag("SHARE", kind=float)] = None
    """The share of honeypots that a worker must get right."""
    features: Annotated[Any, Flag("FILE")] = None
    """A table with a row for each item, whose columns are added to the labels, ready for `train`."""
    read: Annotated[Mapping[str, Any], Flag(kind=ReadOptions)] = field(default_factory=dict)
    """Options for reading the answers, as for `tw.read`."""

    is_named = False

    def validate(self) -> None:
        if (self.worker is None) != (self.label is None):
            raise UsageError("Give both --worker and --label, or neither if each worker has a column.")
        if self.worker is not None and len({self.item, self.worker, self.label}) < 3:
            raise UsageError("--item, --worker and --label must name three different columns.")
        if self.pass_mark is not None and self.gold is None:
            raise UsageError("--pass-mark is for honeypots. Give them with --gold.")
