"""What `--use` and `--sensitive` found, in the terminal."""

from tabwright.analysis.ai_act import DISCLAIMER
from tabwright.analysis.summary import Summary
from tabwright.cli.terminal import show, show_table
from tabwright.core.formatting import figure, percent
from tabwright.evaluation.confidence_intervals import Estimate


def show_responsible_use(summary: Summary) -> None:
    write = percent if summary.classes else figure

    def cell(rate: Estimate | None) -> str:
        return f"{write(rate.value)} ({write(rate.low)} to {write(rate.high)})" if rate else ""

    for each in summary.fairness:
        measures = each.measures[:2]
        show()
        show(f"By {each.column!r}, with 95% intervals", "bold")
        rows = [
            (g.group, f"{g.rows:,}", *(cell(g.rates.get(name)) for name in measures)) for g in each.groups
        ]
        show_table(("", "rows", *measures), rows)
        if each.proxies:
            show(f"Proxies: {', '.join(f'{p.second!r} {p.strength:.2f}' for p in each.proxies)}")
    if use := summary.use:
        show()
        show(f"Likely tier of {use.purpose} under the EU AI Act: {use.tier}", "bold")
        show(f"{use.provision}. {use.covers}")
        show(f"Duties: {', '.join(duty.provision for duty in use.duties)}. The report has the evidence.")
        show(use.timing)
        show(f"{use.law} {DISCLAIMER}", "dim")
