"""Scores and runs, as a person reads them in a terminal."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from tabwright.analysis.new_rows_score import Evaluation
from tabwright.analysis.summary import Summary, rounded_score
from tabwright.cli.responsible import show_responsible_use
from tabwright.cli.terminal import say, show, show_findings, show_table
from tabwright.core.errors import counted
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Estimate
from tabwright.evaluation.metrics import metric_named

_FOR_CLASSES, _FOR_NUMBERS = ("log_loss", "roc_auc", "accuracy"), ("rmse", "mae", "r2")
_MOST_FINDINGS, _MOST_LINES = 5, 8


def _show_scores(
    summary: Summary,
    test: Mapping[str, Estimate],
    rivals: Mapping[str, Mapping[str, Estimate]],
    coverage: float | None,
) -> None:
    has_own_threshold = summary.threshold not in (None, 0.5)
    usual = (
        _FOR_CLASSES + ("precision", "recall", "f1") * has_own_threshold if summary.classes else _FOR_NUMBERS
    )
    rows = []
    for name in dict.fromkeys([summary.metric, *usual, *{"cost"} & test.keys()]):
        label = metric_named(name, len(summary.classes)).label
        if name not in test:
            rows.append([label, "", "cannot be estimated"])
            continue
        theirs = (
            figure(rounded_score(name, each[name].value)) if name in each else "" for each in rivals.values()
        )
        rows.append(
            [
                label,
                figure(test[name].value),
                f"{figure(test[name].low)} to {figure(test[name].high)}",
                *theirs,
            ]
        )
    show_table(("", "model", "95% interval", *rivals), rows)
    if summary.positive is not None:
        show(
            f"The positive class is {summary.positive!r}, with a decision threshold of {summary.threshold:g}."
        )
    if coverage is not None:
        level = f"{100 * summary.interval_level:g}%"
        show(f"The {level} prediction intervals covered {coverage:.0%} of these rows.")


def show_evaluation(summary: Summary, result: Evaluation) -> None:
    show(f"The model of {summary.target!r} on {counted(result.rows, 'new row')}", "bold")
    _show_scores(summary, result.test, {"baseline": result.baseline}, result.interval_coverage)
    show(result.verdict, "bold")


def show_run(summary: Summary, folder: Path, *, has_related: bool = False) -> None:
    leaks = {name for finding in summary.findings for name in finding.columns if finding.kind == "leak"}
    findings = [each for each in summary.findings if each.serious or each.changed or each in summary.notes]
    findings.sort(key=lambda each: each.kind != "related")  # Other findings speak of what this one shows.
    show_findings(findings[:_MOST_FINDINGS])
    if rest := len(findings[_MOST_FINDINGS:]):
        say(f"The report has {counted(rest, 'more finding')}.")
    show()
    show(
        f"A {summary.task} model of {summary.target!r}, from {counted(summary.rows['used'], 'row')} and "
        f"{counted(len(summary.features), 'column')}",
        "bold",
    )
    show(f"Scored on {summary.scored_on}.")
    show()
    _show_scores(summary, summary.test, summary.rivals, summary.interval_coverage)
    show(summary.verdict, "bold")
    for each in summary.comparisons[1:] if summary.is_refit else ():
        show(f"It {each.in_words}: a gain in {summary.metric} of {each.gain}.", "bold")
    show()
    _show_leaderboard(summary)
    if summary.excluded:
        show()
        show("Left out", "bold")
        leaks_first = sorted(summary.excluded, key=lambda name: name not in leaks)
        reasons = list(dict.fromkeys(summary.excluded[name] for name in leaks_first))
        for reason in reasons[:_MOST_LINES]:
            show(f"  {reason}")
        if len(reasons) > _MOST_LINES:
            show(f"  And {len(reasons) - _MOST_LINES} more, listed in the report.")
    show_responsible_use(summary)
    show()
    show(f"Report: {folder / 'report.html'}")
    rows = "NEW_ROWS.csv" + " --related TABLES" * has_related
    show(f"Next:   tabwright predict {shlex.quote(str(folder))} {rows} --out predictions.csv", "bold")


def _show_leaderboard(summary: Summary) -> None:
    named = {summary.simplest: "simplest that is nearly as good", summary.best_single: "best single model"}
    rivals = () if summary.is_refit else summary.comparisons[1:]
    named |= {each.other.removeprefix("the runner-up, "): "runner-up" for each in rivals}
    shown = [s for s in summary.leaderboard if s.weight or s.name in named]
    rows = []
    for each in shown:
        score = "" if each.score is None else figure(each.score)
        rows.append((each.name, score, f"{each.seconds:.1f}", f"{each.weight:.0%}", named.get(each.name, "")))
    tried = [each for each in summary.leaderboard if each.name != "baseline"]
    finished = sum(each.score is not None for each in tried)
    made = "An ensemble, chosen" if summary.model == "blend" else "Chosen"
    rest = f", of which {finished} ran on every fold" if finished < len(tried) else ""
    searched = f"{made} in {summary.seconds:.0f} s from {counted(len(tried), 'candidate')}{rest}"
    show(f"Refitted in {summary.seconds:.0f} s, with no search" if summary.is_refit else searched, "bold")
    show_table(("", f"CV {summary.metric}", "seconds", "weight", ""), rows)
    for rival in rivals:
        show(f"On the folds, the model {rival.in_words}.")
