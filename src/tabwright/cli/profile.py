"""`tabwright profile`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tabwright.cli.arguments import AsJson, Data, Overwrite, option
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import say, show, show_json, show_table
from tabwright.core.errors import UsageError, counted
from tabwright.core.formatting import percent
from tabwright.options import ProfileOptions

if TYPE_CHECKING:
    from tabwright.profiling.columns import ColumnProfile
    from tabwright.profiling.table import Profile

_MOST_COLUMNS = 100
_BLOCKS = " ▁▂▃▄▅▆▇█"


@with_flags(ProfileOptions)
def profile(
    data: Data,
    options: ProfileOptions,
    out: Annotated[Path | None, option("--out", "FILE.html", "Also write a page, or a .json file.")] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Describe a table, and name the step that would deal with each finding."""
    from tabwright.api import profile as api
    from tabwright.io.files.atomic import check_free

    if out:
        if out.suffix.lower() not in (".html", ".htm", ".json"):
            raise UsageError(f"--out takes a .html or a .json file, not {str(out)!r}.")
        check_free(out, overwrite)
    found = api.profile(data, **vars(options))
    if out:
        found.save(out, overwrite=overwrite)
    if as_json:
        show_json(found)
    else:
        _show(found)
    if out:
        say(f"Wrote {out}.")


def _show(found: "Profile") -> None:
    show(f"{found.source}: {counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}", "bold")
    if found.described_rows < found.rows:
        show(f"Distributions are from a random {counted(found.described_rows, 'row')}.")
    rows = [
        (
            column.name,
            column.kind if column.role == "feature" else column.role,
            percent(column.missing / found.rows) if column.missing else "",
            f"{column.distinct:,}",
            _values(column),
        )
        for column in found.columns[:_MOST_COLUMNS]
    ]
    show_table(("column", "type", "missing", "distinct", "values"), rows)
    if len(found.columns) > _MOST_COLUMNS:
        show(f"And {len(found.columns) - _MOST_COLUMNS:,} more, which --out and --json give.")
    show()
    if links := [f"{each.second} {each.value:.2f}" for each in found.with_target[:5]]:
        show(f"Association with {found.target}: {', '.join(links)}")
    if links := [f"{each.first} and {each.second} {each.value:.2f}" for each in found.associations[:3]]:
        show(f"Associated columns: {', '.join(links)}")
    if (geometry := found.geometry) and geometry.contrast is not None:
        show(
            f"90% of the numbers' variance takes {geometry.components_for_90} of {geometry.columns} "
            f"components. Distance contrast: {geometry.contrast:.2f}"
        )
    show()
    show(counted(len(found.findings), "finding"), "bold")
    for finding in found.findings:
        show(f"- {finding.unmasked or finding.message}", "yellow" if finding.serious else "")
        show(f"  Step: {finding.step}", "dim")


def _values(column: "ColumnProfile") -> str:
    if column.withheld or not (numbers := column.numbers):
        return ", ".join(f"{level[:24]} {percent(rows / column.filled)}" for level, rows in column.levels[:2])
    span = f"{column.written(numbers.low)} to {column.written(numbers.high)}"
    counts = numbers.histogram.counts
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        return span
    counts = tuple(sum(counts[i : i + 2]) for i in range(0, len(counts), 2)) if len(counts) > 12 else counts
    return f"{''.join(_BLOCKS[-(-8 * count // max(counts))] for count in counts)} {span}"
