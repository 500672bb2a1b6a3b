"""Which columns hold the same key: from `--link`, from declared foreign keys, and from names and values."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import rel_entr

from tabwright.core.errors import UsageError, suggestion
from tabwright.io.cells import name_key
from tabwright.io.values.identifiers import is_named_like_code, is_named_like_key
from tabwright.preparation.related import names
from tabwright.preparation.related.tables import MAIN, Table
from tabwright.steps.helpers.keys import key_hashes

_DECISIVE_ODDS = 20.0
"""The logarithm of the odds against chance, from which values alone show a link."""
_LEAST_SHARED_KEYS = 10
_MOST_COMPARED = 20_000
_BY_NAME, _BY_BOTH, _BY_VALUES, _DOUBTFUL = range(4)


class Key(NamedTuple):
    table: str
    columns: tuple[str, ...]


class Links:
    """Sets of keys that name the same things. A cycle is no more than a table in several sets."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self.is_timed = tables[MAIN].schema.with_role("time") is not None
        self._sets: dict[Key, tuple[Key, ...]] = {}
        self.doubtful: list[tuple[Key, Key]] = []
        """Pairs that may be links, but were not taken as such."""

    def same_as(self, key: Key) -> tuple[Key, ...]:
        return self._sets.get(key, (key,))

    def keys_of(self, table: str) -> list[Key]:
        order = self.tables[table].schema.names
        return sorted((k for k in self._sets if k.table == table), key=lambda k: order.index(k.columns[0]))

    def join(self, first: Key, second: Key) -> None:
        both = tuple(sorted({*self.same_as(first), *self.same_as(second)}))
        self._sets |= dict.fromkeys(both, both)

    def written(self, key: Key) -> str:
        return f"{self.tables[key.table].name}.{','.join(key.columns)}"

    def option(self, first: Key, second: Key) -> str:
        return f"--link {shlex.quote(f'{self.written(first)}={self.written(second)}')}"


def find_links(every: Mapping[str, Table], given: Sequence[str]) -> Links:
    links, apart, tables = (
        Links(every),
        [],
        {name: each for name, each in every.items() if not each.is_the_rows},
    )
    for text in given:
        first, second, is_link = _parsed(text, tables)
        links.join(first, second) if is_link else apart.append((first, second))
    told = {key for table in tables for key in links.keys_of(table)}

    def is_allowed(first: Key, second: Key) -> bool:
        both = {*links.same_as(first), *links.same_as(second)}
        return not any(a in both and b in both for a, b in apart)

    for first, second in _declared(tables):
        if is_allowed(first, second):
            links.join(first, second)
    columns = [each for name, table in tables.items() for each in _possible_keys(name, table)]
    scored = (_judged(a, b) for a, b in combinations(columns, 2) if a.key.table != b.key.table)
    for strength, _, child, parent in sorted(filter(None, scored), key=lambda each: each[:2]):
        if parent in links.same_as(child) or not is_allowed(child, parent) or {child, parent} <= told:
            continue
        if strength == _DOUBTFUL:
            links.doubtful.append((child, parent))
        elif _fits(links, child, parent, strength):
            links.join(child, parent)
    for name, own in product(every.keys() - tables.keys(), links.keys_of(MAIN)):
        if not tables[MAIN].is_unique(*own.columns) and all(
            each in every[name].schema for each in own.columns
        ):
            links.join(own, Key(name, own.columns))
    return links


def _fits(links: Links, child: Key, parent: Key, strength: int) -> bool:
    """A weaker sign gives way to the links that are already known."""
    ours, theirs = links.same_as(child), links.same_as(parent)

    def naming(keys: Sequence[Key]) -> set[str]:
        return {key.table for key in keys if links.tables[key.table].is_nearly_unique(*key.columns)}

    if naming(ours) & naming(theirs):  # Two keys of one table, such as its own and a legacy one.
        return False
    table = links.tables[parent.table]
    is_its_own = table.schema.names[0] == parent.columns[0] or names.names_its_table(
        parent.columns[0], table.name
    )
    is_shared = strength == _BY_BOTH and MAIN in (child.table, parent.table) and not naming([parent])
    is_a_second_key = is_shared and is_named_like_key(child.columns[0])
    if (strength == _BY_NAME and is_its_own) or is_a_second_key:
        return True
    others = (key for key in links.keys_of(parent.table) if key != parent)
    is_linked = any(each.table == child.table for key in others for each in links.same_as(key))
    has_a_parent = naming([key for key in ours if key != child and key.table != MAIN])
    return not is_linked and (strength == _BY_NAME or not has_a_parent)


def _parsed(text: str, tables: Mapping[str, Table]) -> tuple[Key, Key, bool]:
    left, sign, right = text.partition("!=" if "!=" in text else "=")
    if not sign:
        raise UsageError(
            f"--link takes TABLE.COL=TABLE.COL, such as orders.buyer=customers.id, not {text!r}."
        )
    first, second = _key_named(left.strip(), tables), _key_named(right.strip(), tables)
    if len(first.columns) != len(second.columns) or first == second:
        raise UsageError(f"--link {text!r} must name two different keys, with as many columns in each.")
    return first, second, sign == "="


def _key_named(text: str, tables: Mapping[str, Table]) -> Key:
    """`table.a,b` is a key of two columns. The rows' own may go by `rows`, or by no table's name."""
    starts = [(f"{table.name}.", name) for name, table in reversed(list(tables.items()))]
    for start, name in [*starts, ("rows.", MAIN), ("", MAIN)]:
        rest, schema = text[len(start) :], tables[name].schema
        columns = (rest,) if rest in schema else tuple(rest.split(","))
        if text.startswith(start) and all(column in schema for column in columns):
            return Key(name, columns)
    known = [f"{table.name}.{column}" for table in tables.values() for column in table.schema.names]
    raise UsageError(f"--link names {text!r}, which is no table's column. {suggestion(text, known)}")


def _declared(tables: Mapping[str, Table]) -> Iterator[tuple[Key, Key]]:
    by_name = {name_key(table.name): name for name, table in tables.items()}

    def key(table: str, columns: Sequence[str]) -> Key | None:
        spelt = {name_key(name): name for name in tables[table].schema.names}
        found = tuple(spelt[each] for each in map(name_key, columns) if each in spelt)
        return Key(table, found) if found and len(found) == len(columns) else None

    for name, table in tables.items():
        for own, other, theirs in table.source.foreign_keys:
            if name_key(other) in by_name:
                first, second = key(name, own), key(by_name[name_key(other)], theirs)
                if first and second and first != second:
                    yield first, second


@dataclass(frozen=True, eq=False)
class _Column:
    key: Key
    table: Table
    name: str

    @cached_property
    def is_unique(self) -> bool:
        is_filled = self.table.values(self.name).count() >= self.table.frame.height / 2
        return is_filled and self.table.is_nearly_unique(self.name)

    @cached_property
    def levels(self) -> pl.Series:
        return self.table.values(self.name).drop_nulls().unique().sort()

    @cached_property
    def hashes(self) -> Any:
        return np.unique(key_hashes([self.levels], len(self.levels)))

    @cached_property
    def numbers(self) -> Any:
        """Its sorted values, if they are whole numbers."""
        numbers = self.levels.cast(pl.Float64, strict=False)
        return None if numbers.null_count() * 10 > len(numbers) else np.sort(numbers.drop_nulls().to_numpy())

    @cached_property
    def is_first(self) -> bool:
        return self.table.schema.names[0] == self.name

    @cached_property
    def subjects(self) -> list[tuple[str, ...]]:
        """A key that names its table's rows has that table's subject too, unless it says otherwise."""
        own, table = names.subject_of(self.name), names.table_words(self.table.name)
        is_its_key = self.is_unique and not own and is_named_like_key(self.name)
        return [own] if own else [table[-2:], table[-1:]] if is_its_key else []

    def share_in(self, other: "_Column") -> float:
        """Of its values. Where the other is a sample, this is an estimate."""
        some = self.hashes[:_MOST_COMPARED]
        places = np.minimum(np.searchsorted(other.hashes, some), len(other.hashes) - 1)
        thinning = other.table.height / other.table.frame.height if other.is_unique else 1
        return min(float((other.hashes[places] == some).mean()) * thinning, 1.0)


def _possible_keys(name: str, table: Table) -> Iterator[_Column]:
    for column in table.schema:
        values = table.values(column.name)
        if column.role in ("target", "time", "weight") or names.is_measure(column.name) or not values.count():
            continue
        is_whole = column.kind == "number" and (values.dtype.is_integer() or (values == values.floor()).all())
        if is_whole or column.kind in ("category", "text"):
            yield _Column(Key(name, (column.name,)), table, column.name)


def _judged(a: _Column, b: _Column) -> tuple[int, tuple[float, ...], Key, Key] | None:
    """How strong the sign of a link is, an order among equal signs, and the child and the parent."""
    child, parent = sorted(
        (a, b), key=lambda each: (each.is_unique, each.key.table != MAIN, len(each.levels))
    )
    pairs = [(first, second) for first in child.subjects for second in parent.subjects]
    is_same_name = name_key(a.name) == name_key(b.name) and bool(names.subject_of(a.name))
    if not parent.is_unique:  # With no table of the things themselves, only the name can speak for a link.
        is_key = (
            is_named_like_key(a.name)
            or is_named_like_key(b.name)
            or (a.numbers is None and MAIN in (a.key.table, b.key.table))
        )
        is_alike = is_same_name or any(first == second for first, second in pairs)
        if not is_alike or min(len(a.levels), len(b.levels)) < (2 if is_key else _LEAST_SHARED_KEYS):
            return None
        overlap = max(a.share_in(b), b.share_in(a))
        is_many = min(len(a.levels), len(b.levels)) >= _LEAST_SHARED_KEYS
        strength = _DOUBTFUL if not is_key or overlap < 0.5 else _BY_BOTH if is_many else _BY_VALUES
        if strength == _DOUBTFUL and MAIN not in (a.key.table, b.key.table):
            return None
        return strength, (1, -overlap, -len(child.levels)), child.key, parent.key
    contained, covered = child.share_in(parent), parent.share_in(child)
    order = (0, not parent.is_first, not is_named_like_key(parent.name), -contained, -covered)
    sign = _strength(child, parent, pairs, is_same_name, contained, covered)
    return None if sign is None else (sign, order, child.key, parent.key)


def _strength(
    child: _Column, parent: _Column, subjects: list[Any], is_same_name: bool, contained: float, covered: float
) -> int | None:
    table = names.table_words(parent.table.name)
    is_a_key = parent.is_first or is_named_like_code(parent.name)
    is_named_for_table = is_a_key and any(names.name_one_thing(own, table[-1:]) for own in child.subjects)
    is_alike = any(names.name_one_thing(*pair) for pair in subjects)
    if is_alike and (is_named_like_key(parent.name) or is_named_for_table):
        is_met = max(contained, covered) >= (0.05 if is_same_name else 0.5) or bool(parent.table.read.large)
        return _BY_NAME if is_met else _DOUBTFUL if is_named_like_key(child.name) else None
    if max(contained, covered) < 0.8:
        return None
    odds = _odds(child, parent, contained)
    is_counted_off = odds < _DECISIVE_ODDS and child.is_unique  # Any two counters overlap.
    is_near = is_alike or is_named_for_table or any(names.may_name_one_thing(*pair) for pair in subjects)
    is_near |= is_a_key and any(names.may_name_one_thing(own, table) for own in child.subjects)
    if is_near and is_a_key and (not is_counted_off or min(contained, covered) >= 0.8):
        return _BY_BOTH
    if odds >= _DECISIVE_ODDS and (contained >= 0.9 or MAIN in (child.key.table, parent.key.table)):
        return _BY_VALUES
    if child.is_unique and child.key.table != MAIN and names.names_its_table(child.name, child.table.name):
        return None
    least = 0.5 if is_named_like_key(child.name) else 0.8
    return _DOUBTFUL if is_a_key and min(contained, covered) >= least else None


def _odds(child: _Column, parent: _Column, contained: float) -> float:
    """The logarithm of the odds against so many of the child's values being the parent's by chance."""
    matched = contained * len(child.levels)
    if child.numbers is None or parent.numbers is None:
        length = child.levels.cast(pl.String).str.len_chars().to_numpy().mean()
        # A few short codes can be a table's own key by chance, but hardly all of them.
        is_whole = contained == 1 and parent.is_first and length >= 3 and matched >= 2
        return max(matched * min(length, 5) * 1.5, _DECISIVE_ODDS * is_whole)
    low, high = child.numbers[0], child.numbers[-1]
    within = np.searchsorted(parent.numbers, high, "right") - np.searchsorted(parent.numbers, low)
    # Round numbers meet often, so the chance is taken among the multiples of their common step.
    step = max(int(np.gcd.reduce(np.diff(parent.numbers[:1000]).clip(max=2**53).astype(np.int64))), 1)
    density = min(max(within, 1) / ((high - low) / step + 1), 1.0)
    # Counters from 1 lie in one another. Those that start far from 1, and end together, seldom do.
    spans_it = high - low >= 0.9 * np.ptp(parent.numbers) and matched >= 20 and not child.is_unique
    is_far = low > 3000 and spans_it
    if is_far or density >= min(contained, 0.5):
        return _DECISIVE_ODDS * is_far
    return len(child.levels) * float(rel_entr(contained, density) + rel_entr(1 - contained, 1 - density))
