"""The ways from the rows to each related table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tabwright.preparation.related.links import Key, Links
from tabwright.preparation.related.tables import MAIN
from tabwright.preparation.related.times import Times

_MOST_NARROWED = 3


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
    narrows: "Path | None" = None
    """The path of whose records it takes those that agree with the row in a second column too."""

    @property
    def table(self) -> str:
        return self.key.table


def find_paths(links: Links, times: Mapping[str, Times]) -> list[Path]:
    """Lookups and children of the rows; then those of the lookups, and the children's own children."""
    first = [path for own in links.keys_of(MAIN) for path in _from_key(own, own.columns, links, times)]
    # Other customers of the row's region are no history, unless their table is dated.
    looked_up = {path.table for path in first if path.is_lookup}
    first = [p for p in first if p.is_lookup or p.table not in looked_up or times[p.table].time]
    first = _named(first, [], links)
    onward = (_after_lookup if path.is_lookup else _after_child for path in first)
    second = [each for path, follow in zip(first, onward, strict=True) for each in follow(path, links, times)]
    return [*first, *_named(second, first, links), *_narrowed(first, links, times)]


def _is_lookup(key: Key, links: Links, times: Mapping[str, Times]) -> bool:
    """Where a dated table repeats a key, its records are a history, and no mistake."""
    table, is_dated = links.tables[key.table], links.is_timed and times[key.table].time
    return table.is_unique(*key.columns) if is_dated else table.is_nearly_unique(*key.columns)


def _from_key(own: Key, ours: tuple[str, ...], links: Links, times: Mapping[str, Times]) -> Iterator[Path]:
    same = [key for key in links.same_as(own) if key.table != MAIN and key != own]
    for key in same:
        # An origin goes with origins, where the other table has destinations too.
        is_crossed = Key(key.table, own.columns) in same and Key(own.table, key.columns) in links.same_as(own)
        if key.columns == own.columns or not is_crossed:
            yield Path(ours, key, _is_lookup(key, links, times))


def _is_the_rows(key: Key, links: Links) -> bool:
    return any(each.table == MAIN for each in links.same_as(key))


def _after_lookup(path: Path, links: Links, times: Mapping[str, Times]) -> Iterator[Path]:
    for own in links.keys_of(path.table):
        is_self_link = own in links.same_as(path.key)
        if own == path.key or (_is_the_rows(own, links) and not is_self_link):
            continue
        ours = tuple(brought_name(path, column, times, links.is_timed) for column in own.columns)
        for each in _from_key(own, ours, links, times):
            is_safe = each.is_lookup or times[each.table].time or not links.is_timed
            if each.key == path.key if is_self_link else is_safe:
                yield replace(each, after=path)


def _after_child(path: Path, links: Links, times: Mapping[str, Times]) -> Iterator[Path]:
    direct = {key.table for key in links.same_as(path.key)}
    for own in links.keys_of(path.table):
        if _is_the_rows(own, links) or not links.tables[path.table].is_nearly_unique(*own.columns):
            continue
        for key in links.same_as(own):
            if key.table not in direct and (times[key.table].time or not _is_lookup(key, links, times)):
                prefix = prefix_within(key, own, links)
                theirs = Key(key.table, tuple(f"{prefix}_{column}" for column in path.key.columns))
                yield Path(path.ours, theirs, False, path, (key, own))


def prefix_within(own: Key, other: Key, links: Links) -> str:
    """What starts the names of the columns that a table of events looks up by its key `own`."""
    ways = [
        key for key in links.keys_of(own.table) if any(k.table == other.table for k in links.same_as(key))
    ]
    return other.table if len(ways) == 1 else f"{other.table}_by_{'_'.join(own.columns)}"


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
            yield Path((*path.ours, *ours), key, False, prefix=prefix, narrows=path)


def brought_name(path: Path, column: str, times: Mapping[str, Times], is_timed: bool) -> str:
    """What a lookup's column is called among the rows."""
    return f"{path.prefix}_{column}" + ("_last" if is_timed and times[path.table].time else "")


def _named(paths: list[Path], earlier: list[Path], links: Links) -> list[Path]:
    """A table that is reached in several ways is named for the key of each, but for the main one."""

    def weight(path: Path) -> int:
        return 0 if path.after else links.tables[MAIN].distinct(*path.ours) * (4 if path.is_lookup else 1)

    taken, named = {path.prefix for path in earlier}, []
    for path in paths:
        rivals = [each for each in (*earlier, *paths) if each.table == path.table and each != path]
        ours, theirs = "_".join(path.ours), "_".join((path.bridge[0] if path.bridge else path.key).columns)
        keys = [theirs] if any(each.ours == path.ours for each in rivals) else [ours]
        choices = [f"{path.table}_by_{key}" for key in (*keys, f"{theirs}_of_{ours}")]
        choices[:0] = [path.table] if all(3 * weight(each) < weight(path) for each in rivals) else []
        prefix = next((each for each in choices if each not in taken), f"{choices[-1]}_{len(taken)}")
        taken.add(prefix)
        named.append(replace(path, prefix=prefix))
    return named
