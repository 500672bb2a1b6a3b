"""The joins that prepare a table of events: they bring it a key, a time and the facts of its lookups."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Tally
from tabwright.core.schema import Column
from tabwright.core.step import Step
from tabwright.preparation.related import names
from tabwright.preparation.related.links import Key, Links
from tabwright.preparation.related.paths import Path, prefix_within
from tabwright.preparation.related.tables import MAIN
from tabwright.preparation.related.times import Times
from tabwright.steps import Derive, Join

_MOST_LOOKED_UP = 12


@dataclass
class Events:
    """A child table, with its own steps."""

    name: str
    time: str | None
    steps: list[tuple[Step[Any], str]] = field(default_factory=list)
    also_after: list[str] = field(default_factory=list)
    """The times of the records that its own belong to, where it has a time of its own as well."""
    looked_up: list[tuple[Key, Key]] = field(default_factory=list)
    """Its own key and the other table's, for each lookup that brings facts."""
    facts: list[str] = field(default_factory=list)
    """The new columns that are worth a summary."""


class TablePlan:
    """The steps of each table, in an order in which a table names only those before it."""

    def __init__(self, links: Links, times: Mapping[str, Times], paths: list[Path]) -> None:
        self.links, self.tables, self.times, self.findings = links, links.tables, times, list[Finding]()
        self.events: dict[str, Events] = {}
        self._needs: dict[str, set[str]] = {}
        self._bridges: dict[str, dict[tuple[Key, Key], list[str]]] = {}
        self.paths = [path for path in paths if self._can_take(path)]
        for name in dict.fromkeys(path.table for path in self.paths if not path.is_lookup):
            self._prepare(name)

    def steps_of(self, name: str) -> list[tuple[Step[Any], str]]:
        steps = self.events[name].steps if name in self.events else []
        if formulas := self.times[name].formulas:
            return [(Derive(formulas), "Its time of record, on the same clock as the rows."), *steps]
        return steps

    def tables_for(self, paths: Iterable[Path]) -> list[str]:
        ordered: dict[str, None] = {}

        def add(name: str) -> None:
            for other in sorted(self._needs.get(name, ())):
                add(other)
            ordered[name] = None

        for path in paths:
            add(path.table)
        return list(ordered)

    def lookup_options(self, asking: int, key: Key) -> dict[str, Any]:
        """For a join by `asking` different keys. A repeated key whose rows differ gets a warning."""
        table = self.tables[key.table]
        options: dict[str, Any] = {"optional": True} if table.height < 0.9 * asking else {}
        if table.is_unique(*key.columns):
            return options
        extra = (
            table.different_rows - table.distinct(*key.columns) - table.values(key.columns[0]).null_count()
        )
        if extra > 0:
            message = (
                f"The table {key.table!r} repeats its key {quoted(key.columns)} with other values in ",
                Tally(extra, "row"),
                ". The last row of each key was used. Remove the wrong ones, or add the date of each.",
            )
            found = Finding.of("repeated_key", *message, serious=True)
            self.findings += [found] if found not in self.findings else []
        return options | {"repeats": "last"}

    def attributes(self, name: str) -> list[Column]:
        """A table's plain facts: no key, time, free text or label that names a single record."""
        table, left_out = self.tables[name], self.times[name].withheld
        left_out |= {column for key in self.links.keys_of(name) for column in key.columns}
        target = self.tables[MAIN].schema.with_role("target")
        if target and not (self.links.is_timed and self.times[name].time):
            left_out.add(target.name)
        identifiers = (
            {c.name for c in table.read.format.columns if c.identifier} if table.read.format else set()
        )

        def is_a_fact(column: Column) -> bool:
            values, distinct = table.values(column.name), table.distinct(column.name)
            is_label = column.kind == "category" or column.name in identifiers or names.is_code(column.name)
            return distinct + values.has_nulls() > 1 and not (
                is_label and distinct > max(values.count() / 2, 8)
            )

        kinds = ("number", "boolean", "category")
        return [c for c in table.schema if c.name not in left_out and c.kind in kinds and is_a_fact(c)]

    def _depend(self, name: str, other: str) -> bool:
        """False if the other table already needs this one: a cycle is followed only once round."""

        def reaches(start: str) -> bool:
            return start == name or any(map(reaches, self._needs.get(start, ())))

        if reaches(other):
            return False
        self._needs.setdefault(name, set()).add(other)
        return True

    def _can_take(self, path: Path) -> bool:
        if path.bridge is None or path.after is None:
            return True
        if not self._depend(path.table, path.after.table):
            return False
        self._bridges.setdefault(path.table, {}).setdefault(path.bridge, []).extend(path.after.key.columns)
        return True

    def _prepare(self, name: str) -> None:
        events = self.events[name] = Events(name, self.times[name].time)
        bridges, links = self._bridges.get(name, {}), self.links
        # What the rows look up themselves is the same for all of a row's records.
        asked_by = {key for path in self.paths if path.table == name for key in links.same_as(path.key)}
        lookups = [
            (own, key)
            for own in links.keys_of(name)
            for key in links.same_as(own)
            if own not in asked_by and self._is_parent(own, key)
        ]
        lookups.sort(key=lambda pair: -self.tables[pair[1].table].height)
        for own, key in dict.fromkeys([*bridges, *lookups]):
            if self._depend(name, key.table):
                self._look_up(events, own, key, bridges.get((own, key), []))

    def _is_parent(self, own: Key, key: Key) -> bool:
        if key.table in (MAIN, own.table) or key.table not in self.times:
            return False
        # A dated record under the table's own key comes after it, as a return does after an order.
        follows = self.times[key.table].time and self.tables[own.table].is_nearly_unique(*own.columns)
        return not follows and self.tables[key.table].is_nearly_unique(*key.columns)

    def _look_up(self, events: Events, own: Key, key: Key, carried: list[str]) -> None:
        table, other, their_time = self.tables[own.table], key.table, self.times[key.table].time
        prefix, reason = prefix_within(own, key, self.links), f"Each record's row of {other!r}."
        facts = [] if carried else [column.name for column in self.attributes(other)][:_MOST_LOOKED_UP]
        take, ours, theirs = [*dict.fromkeys(carried), *facts], own.columns, key.columns
        options = self.lookup_options(table.distinct(*ours), key)
        options |= {"optional": True} if table.values(ours[0]).has_nulls() else {}
        if their_time and events.time is None:
            take.append(their_time)
            events.time, reason = f"{prefix}_{their_time}", f"These records take their time from {other!r}."
        elif their_time and events.time and self.links.is_timed:
            if carried:
                take.append(their_time)
                events.also_after.append(f"{prefix}_{their_time}")
            elif self._has_zone(other) == self._has_zone(own.table):
                ours, theirs = (*ours, events.time), (*theirs, their_time)
                options |= {"method": "asof", "optional": True}
            else:
                return
        if take:
            options |= {} if ours == theirs else {"other_on": theirs}
            events.steps.append((Join(ours, table=other, take=take, prefix=prefix, **options), reason))
            events.looked_up += [] if carried else [(own, key)]
            events.facts += [f"{prefix}_{fact}" for fact in facts]

    def _has_zone(self, name: str) -> bool:
        """Of its time of record, or else of the one that it takes from a parent."""
        if recorded := self.times[name].recorded:
            return bool(self.tables[name].schema[recorded].time_zone)
        return any(self._has_zone(other) for other in self._needs.get(name, ()) if self.times[other].recorded)
