"""What was found among the related tables, as a small tree; and the questions that are left."""

from collections.abc import Iterator, Mapping

from tabwright.core.errors import UsageError, counted, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.preparation.related.links import Key, Links
from tabwright.preparation.related.paths import Path
from tabwright.preparation.related.table_steps import TablePlan
from tabwright.preparation.related.tables import MAIN
from tabwright.preparation.related.times import time_option
from tabwright.preparation.related.windows import Reach

_Branch = tuple[str, list["_Branch"]]


def diagram(plan: TablePlan, made: Mapping[Path, int]) -> Finding:
    """`made` counts the features of each path."""
    main = plan.tables[MAIN]
    clock = main.schema.with_role("time")

    def branch(path: Path) -> _Branch:
        if path.bridge:
            theirs, ours = (key.columns for key in path.bridge)
        else:
            ours, theirs = path.ours, path.key.columns
        parts = [_linked(path.table, "one" if path.is_lookup else "many", ours, theirs)]
        times, events = plan.times[path.table], None if path.is_lookup else plan.events[path.table]
        if times.recorded:
            parts.append(f"dated by {times.recorded}")
        elif clock and events:
            parts.append(f"dated by {events.time}" if events.time else "undated")
        parts += [f"known later: {', '.join(times.later)}"] if times.later else []
        parts += [f"left out: {', '.join(times.unusable)}"] if times.unusable else []
        narrower = [each for each in made if each.narrows == path and made[each]]
        parts += [f"also by the same {', '.join(each.ours[-1] for each in narrower)}"] if narrower else []
        below = [branch(each) for each in made if each.after == path]
        for own, key in events.looked_up if events else ():
            below.append((_linked(key.table, "one", own.columns, key.columns), []))
        return "; ".join([*parts, counted(sum(made[each] for each in (path, *narrower)), "feature")]), below

    tree = [branch(path) for path in plan.paths if not path.after and not path.narrows]
    title = f"{main.name}, at {clock.name}" if clock else main.name
    return Finding("related", "\n".join(["The related tables:", f"  {title}", *_drawn(tree, "  ")]))


def _linked(table: str, how_many: str, ours: tuple[str, ...], theirs: tuple[str, ...]) -> str:
    left, right = ", ".join(ours), ", ".join(theirs)
    return f"{table}: {how_many} for each {left}" + ("" if left == right else f" = {right}")


def _drawn(branches: list[_Branch], margin: str) -> Iterator[str]:
    for position, (text, below) in enumerate(branches, start=1):
        is_last = position == len(branches)
        yield f"{margin}{'└─' if is_last else '├─'} {text}"
        yield from _drawn(below, margin + ("   " if is_last else "│  "))


def about_unused(links: Links, used: list[str]) -> Iterator[Finding]:
    """Asks about each table that may have a link. Raises if no table has one."""
    reached = {MAIN, *used}
    unused, asked = (
        [n for n, t in links.tables.items() if n not in reached and not t.is_the_rows],
        dict[str, tuple[Key, Key]](),
    )
    for pair in sorted(links.doubtful, key=lambda pair: MAIN not in (pair[0].table, pair[1].table)):
        if len(outside := {key.table for key in pair} - reached) == 1:
            asked.setdefault(outside.pop(), pair)
    questions = [
        f"Does {links.written(a)!r} hold the same key as {links.written(b)!r}? Names and values do not "
        f"settle it, so the table {name!r} was left out. If it does, pass {links.option(a, b)}."
        for name, (a, b) in asked.items()
    ]
    remedy = "Name a link with --link TABLE.COL=TABLE.COL (link= in Python)."
    if not used:
        lack = f"No link was found from {links.tables[MAIN].name!r} to {quoted(unused)}."
        raise UsageError(f"{lack} {' '.join(questions[:3]) or remedy}")
    yield from (Finding("unsure_link", question, serious=True, options=("link",)) for question in questions)
    if rest := [name for name in unused if name not in asked]:
        is_serious = any(links.tables[name].source.is_named for name in rest)
        message = f"Left out {quoted(rest)}: no link leads there from the rows in two hops. {remedy}"
        yield Finding("unlinked_table", message, serious=is_serious, options=("link",))


def about_times(plan: TablePlan, reaches: Mapping[Path, Reach]) -> Iterator[Finding]:
    main = plan.tables[MAIN]
    children = [path for path in plan.paths if not path.is_lookup]
    if not plan.links.is_timed:
        dated = [name for name in plan.tables_for(plan.paths) if plan.times[name].time]
        message = (
            "The rows have no time, so all the records of the related tables count. If a row's target lay "
            "ahead of it, name the column that says when with --time, or the score will be too good."
        )
        if dated or children:
            yield Finding("all_records", message, serious=bool(dated), options=("time",))
        return
    # The children of a row itself, such as an order's lines, came with it.
    undated = [
        p for p in children if not plan.events[p.table].time and (p.after or not main.is_unique(*p.ours))
    ]
    for name in dict.fromkeys(path.table for path in undated):
        message = (
            f"The table {name!r} has no time, so every row sees all its records, and only the leak audit "
            f"guards against later ones. If a column says when each is from, pass {time_option(name, 'COL')}."
        )
        yield Finding("undated_table", message, serious=True, options=("related_time",))
    for name in dict.fromkeys(path.table for path in plan.paths):
        recorded, table = plan.times[name].recorded, plan.tables[name]
        if recorded and not table.read.large and (lost := table.values(recorded).null_count()):
            fact = f"{recorded!r} of the table {name!r} is missing in ", Tally(lost, "record")
            yield Finding.of("undated_records", *fact, ", which no row sees. Fill it in to use those.")
    seen = {path.table for path, reach in reaches.items() if reach.seen}
    for name in sorted({path.table for path, reach in reaches.items() if reach.linked >= 0.5} - seen):
        if recorded := plan.times[name].recorded:
            message = (
                f"No record of {name!r} is from before its row, going by {recorded!r}. If that is not when "
                f"they were made, name another column, or pass {time_option(name, 'none')}."
            )
            yield Finding("nothing_earlier", message, serious=True, options=("related_time",))
