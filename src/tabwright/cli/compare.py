"""`tabwright compare`."""

from tabwright.cli.arguments import AsJson, Data, Saved
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import show, show_findings, show_json, show_table
from tabwright.core.errors import counted
from tabwright.core.formatting import figure
from tabwright.options import ENGINE, CompareOptions


@with_flags(CompareOptions, without=("keep", *ENGINE))
def compare(
    first: Saved, second: Saved, data: Data, options: CompareOptions, as_json: AsJson = False
) -> None:
    """Score two runs on the same labelled rows, and say whether one is better."""
    from tabwright.analysis.two_models import compare_models
    from tabwright.api.load import load
    from tabwright.api.run import Run
    from tabwright.evaluation.metrics import METRICS

    names = [str(first), str(second)]
    found = compare_models([load(name, Run).model for name in names], names, data, options)
    show_findings(found.findings)
    if as_json:
        show_json(found)
        return
    show(f"{second} against {first}, on {counted(found.rows, 'row')}", "bold")
    labels = {name: metric.label for name, metric in METRICS.items()}
    rows = [
        (
            labels.get(name, name),
            figure(found.first[name].value),
            figure(found.second[name].value),
            difference,
        )
        for name, difference in found.difference.items()
    ]
    show_table(("", *names, "difference (95% interval)"), rows)
    show(found.verdict, "bold")
