"""What each column is, what it is for, and where it came from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property
from typing import Literal

import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.record import Record

Kind = Literal["number", "boolean", "category", "text", "date", "time", "other"]
"""`category` and `text` both hold strings, `date` may include a time, and `time` is a time of day."""

Role = Literal["feature", "target", "time", "group", "weight", "identifier"]
Measure = Literal["nominal", "ordinal", "interval", "ratio"]

UTC_OFFSET_SUFFIX = "_utc_offset"
"""Times written with offsets are held as UTC instants, beside a column of the offsets in hours."""


def as_spelt(label: str, words: tuple[str, ...]) -> str:
    """A level's label, with a boolean's in the words of its file."""
    return dict(zip(("false", "true"), words, strict=False)).get(label, label)


class Column(Record):
    name: str
    kind: Kind
    role: Role = "feature"
    measure: Measure | None = None
    """The scale of measurement, where it was declared."""
    order: tuple[str | float, ...] = ()
    """The levels of an ordinal column, lowest first."""
    sources: tuple[str, ...] = ()
    """The input columns that it was made from."""
    one_hot_of: str | None = None
    """For an indicator column: the column of which it stands for one level."""
    foreseen: bool = False
    """Whether it was made from later rows, so that not even an earlier row's value may be a feature."""
    declared: bool = False
    """Whether its type or an option made it a category, so that no order or spelling is to be guessed."""
    time_zone: str | None = None
    """The zone of a frame's times, to which those of new rows are converted."""
    words: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """For booleans that were read from text: how it spelt false and true, such as No and Yes."""


class Schema(Record):
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Schema":
        return cls(
            tuple(
                Column(s.name, kind_of(s), sources=(s.name,), time_zone=getattr(s.dtype, "time_zone", None))
                for s in frame.iter_columns()
            )
        )

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Column:
        if name not in self._by_name:
            raise TabwrightError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        return self._by_name[name]

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.role == "feature"]

    def with_role(self, role: Role) -> Column | None:
        return next((column for column in self.columns if column.role == role), None)

    def updated(self, changed: Iterable[Column]) -> "Schema":
        """Replace columns of the same name in place, and add the others at the end."""
        return Schema(tuple((self._by_name | {column.name: column for column in changed}).values()))

    def assign(self, role: Role, *names: str | None) -> "Schema":
        return self.updated(replace(self[name], role=role) for name in names if name is not None)

    def without(self, names: Iterable[str]) -> "Schema":
        gone = set(names)
        return Schema(tuple(column for column in self.columns if column.name not in gone))

    def sources_of(self, names: Iterable[str]) -> tuple[str, ...]:
        each = [self[name].sources for name in names]
        return each[0] if len(each) == 1 else tuple({source: None for own in each for source in own})


def kind_of(values: pl.Series) -> Kind:
    dtype = values.dtype
    if isinstance(dtype, pl.String):
        return "text" if is_free_text(values) else "category"
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype == pl.Time:
        return "time"
    if dtype.base_type() in (pl.Categorical, pl.Enum):
        return "category"
    return "other"


def is_free_text(values: pl.Series) -> bool:
    """Whether strings are sentences, rather than labels: several words each, and seldom repeated."""
    starts = (0, len(values) // 2, -15)
    probes = [text for start in starts for text in values.slice(start, 15).to_list() if text]
    if len(probes) > 30 and " " not in "".join(probes):
        return False
    spread = values if len(values) <= 1000 else safe_name(values).gather_every(len(values) // 1000 + 1)
    sample = list(filter(None, spread.to_list()))
    return "".join(sample).count(" ") >= 2 * len(sample) and len(set(sample)) >= max(20, len(sample) // 3)


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, with a number added if it is taken.

    >>> unused_name("a_b", {"a_b", "a_b_2"})
    'a_b_3'
    """
    taken = taken if isinstance(taken, set | dict) else set(taken)
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def namer(taken: Iterable[str]) -> Callable[[str], str]:
    """A function that gives each wanted name, with a number added if it is taken or was given before.

    >>> fresh = namer(["a"])
    >>> fresh("a"), fresh("b"), fresh("b")
    ('a_2', 'b', 'b_2')
    """
    used = set(taken)

    def fresh(wanted: str) -> str:
        used.add(name := unused_name(wanted, used))
        return name

    return fresh


def named(name: str) -> pl.Expr:
    """A Polars column by its exact name: `pl.col` reads `*` and `^...$` as patterns."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def safe_name(values: pl.Series) -> pl.Series:
    """A series whose own methods work: they too read `^...$` as a pattern, so such a name gains a space."""
    name = values.name
    return values.alias(name + " ") if name[:1] == "^" and name[-1] == "$" else values


def series(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column to compute with. Name the result before putting it in a frame."""
    return safe_name(frame.get_column(name))
