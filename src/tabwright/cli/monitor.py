"""`tabwright monitor`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tabwright.cli.arguments import AsJson, Data, Overwrite, Saved, option
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import say, show, show_findings, show_json, show_table
from tabwright.core.errors import counted
from tabwright.core.formatting import percent
from tabwright.options import ENGINE, MonitorOptions

if TYPE_CHECKING:
    from tabwright.analysis.summary import Summary
    from tabwright.api.monitor import Monitoring

_NO_LONGER_HOLDS = 3
_MOST_STEADY = 20


@with_flags(MonitorOptions, without=("keep", *ENGINE))
def monitor(
    saved: Saved,
    data: Data,
    options: MonitorOptions,
    out: Annotated[Path | None, option("--out", "FILE.html", "Also write a page, or a .json file.")] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Check a model against new rows. The exit code is 3 if it no longer holds."""
    from tabwright.api.load import load
    from tabwright.api.monitor import SUFFIXES, monitor
    from tabwright.api.run import Run
    from tabwright.io.files.atomic import check_free, check_suffix

    if out:
        check_suffix(out, *SUFFIXES)
        check_free(out, overwrite)
    found = monitor(run := load(saved, Run), data, options)
    show_findings(found.findings)
    if out:
        found.save(out, overwrite=overwrite)
        say(f"Wrote {out}.")
    if as_json:
        show_json(found)
    else:
        _show(run.summary, found)
    if not found.holds:
        raise typer.Exit(_NO_LONGER_HOLDS)


def _show(summary: "Summary", found: "Monitoring") -> None:
    from tabwright.cli.results import show_evaluation

    show(f"The drift of {counted(found.rows, 'new row')}", "bold")
    columns = [
        pair for n, pair in enumerate(found.named_columns) if n < _MOST_STEADY or pair[1].status != "steady"
    ]
    rows = [
        (
            name,
            "" if each.reliance is None else percent(each.reliance),
            percent(each.drift),
            each.status,
            each.evidence * (each.status != "steady"),
        )
        for name, each in (*columns, *found.named_outcomes)
    ]
    show_table(("", "reliance", "drift", "status", ""), rows)
    if rest := len(found.columns) - len(columns):
        show(f"And {counted(rest, 'more steady column')}.")
    if found.periods:
        show()
        periods = [(each.name, f"{each.rows:,}", each.score or "too few rows") for each in found.periods]
        show_table((found.time or "", "rows", found.metric), periods)
    show()
    if found.evaluation:
        show_evaluation(summary, replace(found.evaluation, verdict=found.verdict))
    else:
        show(found.verdict, "bold")
