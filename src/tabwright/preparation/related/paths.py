"""The ways from the rows to each related table, and the joins that prepare a table of events."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tabwright.core.findings import Finding, Tally
from tabwright.core.schema import Column
from tabwright.core.step import Step
from tabwright.preparation.related import names
from tabwright.preparation.related.links import Key, Links
from tabwright.preparation.related.tables import MAIN
from tabwright.preparation.related.times import Times
from tabwright.steps import Derive, Join

_MOST_LOOKED_UP, _MOST_NARROWED = 12, 3


@dataclass(frozen=True)
class Path:
    """A key of the rows, and a table whose records it picks out."""

    ours: tuple[str, ...]
    """The rows' columns, which an earlier lookup may have brought."""
    key: Key
    is_lookup: bool
    after: "Path | None" = None
    """The lookup that brought the rows their key, or the child to whose records these belong."""
    bridge: tuple[Key, Key] | None = None
    """For a child's child: its own key, and the child's that it refers to."""
    prefix: str = ""
    narrows: bool = False
    """Whether it takes those of a child's records that agree with the row in a second column too."""

    @property
    def table(self) -> str:
        return self.key.table


def find_paths(links: Links, times: Mapping[str, Times]) -> list[Path]:
    """Lookups and children of the rows; then those of the lookups, and the children's own children."""
    main_keys = links.keys_of(MAIN)
    direct = {key for own in main_keys for key in links.same_as(own)}
    is_timed = links.tables[MAIN].schema.with_role("time") is not None

    def is_lookup(key: Key) -> bool:
        table = links.tables[key.table]
        is_dated = is_timed and times[key.table].time
        return table.is_unique(*key.columns) if is_dated else table.is_nearly_unique(*key.columns)

    def from_key(own: Key, ours: tuple[str, ...], after: Path | None) -> Iterator[Path]:
        for key in links.same_as(own):
            if key.table != MAIN and key != own:
                yield Path(ours, key, is_lookup(key), after)

    first = _named([path for own in main_keys for path in from_key(own, own.columns, None)], [], links)
    second: list[Path] = []
    for path in first:
        same = links.same_as(path.key)
        for own in links.keys_of(path.table):
            if own == path.key:
                continue
            if path.is_lookup and (own not in direct or own in same):
                ours = tuple(brought_name(path, column, times, is_timed) for column in own.columns)
                found = from_key(own, ours, path)
                # Other rows of a table that the rows look up say little, unless they are a history.
                second += [
                    each
                    for each in found
                    if each.is_lookup
                    or (times[each.table].time and own not in same)
                    or (each.table != path.table and own not in same)
                ]
            elif (
                not path.is_lookup
                and own not in direct
                and links.tables[path.table].is_nearly_unique(*own.columns)
            ):
                for key in links.same_as(own):
                    is_direct = any(each.table == key.table for each in same)
                    if key.table != MAIN and not is_direct and (not is_lookup(key) or times[key.table].time):
                        theirs = Key(key.table, tuple(f"{path.table}_{c}" for c in path.key.columns))
                        second.append(Path(path.ours, theirs, False, path, (key, own)))
    return [*first, *_named(second, first, links), *_narrowed(first, links, times)]


def _narrowed(paths: list[Path], links: Links, times: Mapping[str, Times]) -> Iterator[Path]:
    """A customer's purchases of this very product say more than all their purchases, or all its sales."""
    main, children = links.tables[MAIN], [path for path in paths if not path.is_lookup]
    labels = [column.name for column in main.schema.features if column.kind == "category"]
    for table in dict.fromkeys(path.table for path in children):
        own = [path for path in children if path.table == table]
        path, schema = max(own, key=lambda each: main.distinct(*each.ours)), links.tables[table].schema
        pairs = {
            each.ours: each.key.columns for each in own if each.ours != path.ours and each.key != path.key
        }
        shared = (
            n
            for n in labels
            if n in schema and schema[n].kind == "category" and n not in times[table].withheld
        )
        pairs |= {(name,): (name,) for name in shared if name not in (*path.ours, *path.key.columns)}
        for ours, theirs in list(pairs.items())[:_MOST_NARROWED]:
            key, prefix = Key(table, (*path.key.columns, *theirs)), f"{path.prefix}_same_{'_'.join(ours)}"
            yield Path((*path.ours, *ours), key, False, prefix=prefix, narrows=True)


def brought_name(path: Path, column: str, times: Mapping[str, Times], is_timed: bool) -> str:
    """What a lookup's column is called among the rows."""
    return f"{path.prefix}_{column}" + ("_last" if is_timed and times[path.table].time else "")


def _named(paths: list[Path], earlier: list[Path], links: Links) -> list[Path]:
    """A table that is reached in several ways is named for the key, but for the way that tells rows apart."""
    main = links.tables[MAIN]
    sizes = {path: 0 if path.after else main.distinct(*path.ours) for path in (*earlier, *paths)}
    taken, named = {path.prefix for path in earlier}, []
    for path in paths:
        ours, theirs = "_".join(path.ours), "_".join((path.bridge[0] if path.bridge else path.key).columns)
        choices = [f"{path.table}_by_{ours}", f"{path.table}_{theirs}_by_{ours}"]
        if all(
            3 * size < sizes[path]
            for each, size in sizes.items()
            if each.table == path.table and each != path
        ):
            choices.insert(0, path.table)
        prefix = next((each for each in choices if each not in taken), f"{choices[-1]}_{len(taken)}")
        taken.add(prefix)
        named.append(replace(path, prefix=prefix))
    return named


@dataclass
class Events:
    """A child table, with the steps that bring it a time and the columns of its own lookups."""

    name: str
    time: str | None
    steps: list[tuple[Step[Any], str]] = field(default_factory=list)
    also_after: list[str] = field(default_factory=list)
    """The times of the records that its own belong to, where it has a time of its own as well."""
    looked_up: dict[str, tuple[Key, Key]] = field(default_factory=dict)
    """For each prefix of new columns: its own key, and the other table's."""
    brought: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each new column that is worth a summary, with the table and the column that it is from."""


class Preparation:
    """The steps of each table, in an order in which a table names only those before it."""

    def __init__(self, links: Links, times: Mapping[str, Times], paths: list[Path]) -> None:
        self.links, self.times, self.findings = links, times, list[Finding]()
        self.is_timed = links.tables[MAIN].schema.with_role("time") is not None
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

    def in_order(self) -> list[str]:
        ordered: dict[str, None] = {}

        def add(name: str) -> None:
            for other in sorted(self._needs.get(name, ())):
                add(other)
            ordered[name] = None

        for path in self.paths:
            add(path.table)
        return list(ordered)

    def repeats(self, key: Key) -> dict[str, Any]:
        """The option that lets a join take a key that is repeated, with a warning if its rows differ."""
        table = self.links.tables[key.table]
        if table.is_unique(*key.columns):
            return {}
        everything = [column.name for column in table.schema if column.kind != "other"]
        if (extra := table.distinct(*everything) - table.distinct(*key.columns)) > table.values(
            key.columns[0]
        ).has_nulls():
            message = (
                f" of the table {key.table!r} with other values repeats a key in {', '.join(key.columns)!r}. "
                "The last row of each key was used. Remove the wrong ones, or add the date of each."
            )
            found = Finding.of(
                "repeated_key",
                Tally(extra, "row"),
                message if extra == 1 else message.replace("repeats", "repeat"),
                serious=True,
            )
            self.findings += [found] if found not in self.findings else []
        return {"repeats": "last"}

    def attributes(self, name: str) -> list[Column]:
        """A table's plain facts: no key, time, free text or label that names a single record."""
        table, keys = self.links.tables[name], {c for key in self.links.keys_of(name) for c in key.columns}
        target = self.links.tables[MAIN].schema.with_role("target")
        left_out = {*keys, *self.times[name].withheld}
        return [
            column
            for column in table.schema
            if column.name not in left_out
            and column.kind in ("number", "boolean", "category")
            and table.distinct(column.name) + table.values(column.name).has_nulls() > 1
            and not (target and column.name == target.name and not (self.is_timed and self.times[name].time))
            and not (
                self._is_label(name, column)
                and table.distinct(column.name) > max(table.values(column.name).count() / 2, 8)
            )
        ]

    def _is_label(self, table: str, column: Column) -> bool:
        formats = self.links.tables[table].read.format
        is_identifier = any(
            c.identifier and c.name == column.name for c in (formats.columns if formats else ())
        )
        return column.kind == "category" or is_identifier or names.is_code(column.name)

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
        bridges = self._bridges.get(name, {})
        asked_by = {
            key
            for path in self.paths
            if path.table == name
            for key in self.links.same_as(path.after.key if path.bridge and path.after else path.key)
        }
        # What the rows look up themselves is the same for all of a row's records.
        lookups = [
            (own, key)
            for own in self.links.keys_of(name)
            for key in self.links.same_as(own)
            if key.table not in (MAIN, name)
            and own not in asked_by
            and self.links.tables[key.table].is_nearly_unique(*key.columns)
            # A dated record under the table's own key comes after it, as a return does after an order.
            and not (self.times[key.table].time and self.links.tables[name].is_nearly_unique(*own.columns))
        ]
        lookups = list(
            dict.fromkeys(
                [*bridges, *sorted(lookups, key=lambda pair: -self.links.tables[pair[1].table].height)]
            )
        )
        for own, key in lookups:
            if self._depend(name, key.table):
                self._look_up(events, own, key, bridges.get((own, key)))

    def _look_up(self, events: Events, own: Key, key: Key, carried: list[str] | None) -> None:
        other, their_time = key.table, self.times[key.table].time
        prefix = other if other not in events.looked_up else f"{other}_by_{'_'.join(own.columns)}"
        facts = [] if carried else [column.name for column in self.attributes(other)][:_MOST_LOOKED_UP]
        take, ours, theirs = [*dict.fromkeys(carried or ()), *facts], own.columns, key.columns
        options, reason = self.repeats(key), f"Each record's row of {other!r}."
        if their_time and events.time is None:
            take.append(their_time)
            events.time, reason = f"{prefix}_{their_time}", f"These records take their time from {other!r}."
        elif their_time and events.time and self.is_timed and carried:
            take.append(their_time)
            events.also_after.append(f"{prefix}_{their_time}")
        elif their_time and events.time and self.is_timed:
            if self.has_zone(other) != self.has_zone(events.name):
                return
            ours, theirs, options["method"] = (*ours, events.time), (*theirs, their_time), "asof"
        if not take:
            return
        table = self.links.tables[other]
        own_keys = self.links.tables[events.name].distinct(*own.columns)
        options |= (
            {"optional": True}
            if "method" in options
            or table.height < 0.9 * own_keys
            or self.links.tables[events.name].values(own.columns[0]).has_nulls()
            else {}
        )
        step = Join(
            ours, table=other, other_on=() if ours == theirs else theirs, take=take, prefix=prefix, **options
        )
        events.steps.append((step, reason))
        events.looked_up[prefix] = (own, key)
        events.brought |= {f"{prefix}_{fact}": (other, fact) for fact in facts}

    def has_zone(self, name: str) -> bool:
        recorded = self.times[name].recorded
        return bool(recorded and self.links.tables[name].schema[recorded].time_zone)
