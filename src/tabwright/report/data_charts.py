"""The charts of a table's profile."""

import math

from markupsafe import Markup

from tabwright.core.errors import counted
from tabwright.core.formatting import percent
from tabwright.profiling.columns import ColumnProfile
from tabwright.profiling.geometry import Geometry
from tabwright.profiling.relations import Association, MissingPattern
from tabwright.profiling.table import Profile
from tabwright.report.drawing import COLOURS, Bar, Chart, Plot, bars

_MOST_BARS = 10
_MEASURES = (
    "Rank correlation between numbers, otherwise Cramér's V. 0 is no association, and ±1 a perfect one."
)


def distribution(column: ColumnProfile, most_levels: int = 5, colour: str = COLOURS[0]) -> Markup:
    """Empty if there is nothing that may be shown."""
    if column.numbers:
        write = column.written if column.kind in ("date", "time") else None
        edges, ticks = column.numbers.histogram.edges, None
        if len(edges) <= 7 and edges[1] - edges[0] == 1 and edges[0] % 1 == 0.5:
            ticks = [edge + 0.5 for edge in edges[:-1]]
        plot = Plot(None, None, write_x=write).histogram(column.numbers.histogram, colour)
        return plot.drawn(f"The distribution of {column.name}", ticks)
    shown = column.shown_levels[: most_levels + (column.distinct == most_levels + 1)]
    rows = [Bar(level, count, percent(count / column.filled)) for level, count in shown]
    if rows and (rest := column.filled - sum(count for _, count in shown)):
        label = counted(column.distinct - len(shown), "other")
        rows.append(Bar(label, rest, percent(rest / column.filled), muted=True))
    return bars(rows, column.filled) if rows else Markup()


def data_charts(profile: Profile) -> dict[str, Chart]:
    # The strongest of many pairs is this many standard errors from 0 by chance alone.
    charts, chance = {}, 2 * math.log(len(profile.columns)) ** 0.5
    if profile.target:
        target = profile.by_name[profile.target]
        if target.levels:
            charts["target"] = Chart(f"Class balance of {target.name}", distribution(target, _MOST_BARS))
        elif target.numbers:
            plot = Plot("value", "rows").histogram(target.numbers.histogram).drawn(target.name)
            charts["target"] = Chart(f"Distribution of {target.name}", plot)
    if rows := [_association_bar(each.second, each) for each in profile.with_target[:_MOST_BARS]]:
        charts["with_target"] = Chart(f"Association with {profile.target}", bars(rows, 1), _MEASURES)
    if rows := [
        _association_bar(f"{a.first} and {a.second}", a)
        for a in profile.associations[:_MOST_BARS]
        if a.strength >= max(0.05, chance / a.rows**0.5)
    ]:
        charts["associations"] = Chart("Associations between columns", bars(rows, 1), _MEASURES)
    if incomplete := sorted(
        (column for column in profile.columns if column.missing), key=lambda c: -c.missing
    ):
        rows = [Bar(c.name, c.missing / profile.rows, percent(c.missing / profile.rows)) for c in incomplete]
        note = f"{counted(len(incomplete), 'column has', 'columns have')} missing values."
        charts["missing"] = Chart("Missing values", bars(rows[:_MOST_BARS], 1), note)
    if len(incomplete) > 1:
        rows = [_pattern_bar(pattern, profile.described_rows) for pattern in profile.gap_patterns]
        note = "The commonest sets of columns that a row lacks, by share of rows."
        charts["gap_patterns"] = Chart("Patterns of missing values", bars(rows, profile.described_rows), note)
    if profile.geometry:
        charts |= _geometry_charts(profile.geometry)
    return charts


def all_data_charts(profile: Profile) -> dict[str, Chart]:
    own = {
        f"column:{c.name}": Chart(c.name, body)
        for c in profile.columns
        if (body := distribution(c, _MOST_BARS))
    }
    return data_charts(profile) | own


def _association_bar(label: str, association: Association) -> Bar:
    return Bar(label, association.strength, f"{association.value:.2f}".replace("-", "−"))


def _pattern_bar(pattern: MissingPattern, rows: int) -> Bar:
    names = pattern.columns
    label = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    return Bar(label or "nothing missing", pattern.rows, percent(pattern.rows / rows), muted=not names)


def _geometry_charts(geometry: Geometry) -> dict[str, Chart]:
    shares, most = geometry.variance_shares, max(patch.rows for patch in geometry.patches)
    plot = Plot(f"first component ({percent(shares[0])})", f"second ({percent(shares[1])})")
    for group, name in enumerate(geometry.groups):
        points = [(p.x, p.y, 2 + 5 * (p.rows / most) ** 0.5) for p in geometry.patches if p.group == group]
        plot.dots(points, COLOURS[group % len(COLOURS)] + "99", name if len(geometry.groups) > 1 else "")
    note = (
        f"{counted(geometry.columns, 'numeric column')}, flattened so that like rows lie close. A larger "
        f"dot is more rows. The x axis is mostly {geometry.leading[0][0]!r}, and the y axis "
        f"{geometry.leading[1][0]!r}."
    )
    spread = (
        f"Columns that move together can be summed up in fewer: {geometry.components_for_90:,} components "
        f"keep 90% of the variation in these {geometry.columns:,}."
    )
    if geometry.contrast is not None and geometry.contrast < 0:
        spread += " Every row is about as far from all others, so methods that go by distance will struggle."
    rows = [Bar(f"component {number}", share, percent(share)) for number, share in enumerate(shares[:8], 1)]
    return {
        "pca": Chart("The rows in two dimensions (PCA)", plot.drawn("Principal components"), note),
        "variance": Chart("How much the columns overlap", bars(rows, 1), spread),
    }
