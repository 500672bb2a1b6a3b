"""`tabwright explain`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabwright.cli.arguments import AsJson, Saved, option
from tabwright.cli.terminal import show, show_json, show_table
from tabwright.core.errors import counted, quoted

if TYPE_CHECKING:
    from tabwright.analysis.lineage import Trace
    from tabwright.analysis.summary import Summary
    from tabwright.recipe.fitted import FittedRecipe

_MOST_ROWS = 12


def explain(
    saved: Saved,
    column: Annotated[
        str | None,
        typer.Argument(
            metavar="[COLUMN]", help="A source column to follow forward, or a feature to trace back."
        ),
    ] = None,
    everything: Annotated[bool, option("--all", None, "Show all that each step learned.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show where a feature came from, and what each step learned."""
    from tabwright.analysis.lineage import traces
    from tabwright.api.load import load
    from tabwright.api.run import Run, SavedRun

    loaded, most = load(saved), None if everything else _MOST_ROWS
    recipe = loaded.recipe if isinstance(loaded, SavedRun) else loaded
    summary = loaded.summary if isinstance(loaded, Run) else None
    found = None if column is None else traces(recipe, column)
    if as_json:
        show_json(found or _whole(recipe, summary))
        return
    for trace in found or ():
        _show_trace(trace, summary, most)
    if not found:
        _show_recipe(recipe, summary, most)
    if summary and summary.model == "blend":
        show(
            f"This is the recipe of {summary.lead}, the ensemble's best member. The others have their own.",
            "dim",
        )


def _whole(recipe: "FittedRecipe", summary: "Summary | None") -> dict[str, Any]:
    steps = [
        {"step": stage.step.title, "columns": stage.columns, "learned": stage.learned().to_dicts()}
        for stage in recipe.stages
    ]
    return {"provenance": summary and summary.provenance, "steps": steps, "lineage": recipe.lineage()}


def _show_recipe(recipe: "FittedRecipe", summary: "Summary | None", most: int | None) -> None:
    if summary and (made := summary.provenance):
        show(f"A model of {summary.target!r}, from {summary.source}", "bold")
        show(f"SHA-256 of the {made.fingerprint_of}: {made.fingerprint}")
        show(f"Started {made.started}, with seed {made.seed}")
        show(f"Options: {'; '.join(f'{name}={value}' for name, value in made.options.items())}")
        show(f"Versions: {', '.join(map(' '.join, made.versions.items()))}")
        show()
        show_table(("after", "rows"), [(count.after, f"{count.rows:,}") for count in made.row_counts])
        show()
    for number, stage in enumerate(recipe.stages, start=1):
        _show_step(
            number, f"{stage.step.title} {quoted(stage.columns)}", stage.learned().to_dicts(), summary, most
        )
    features = [column.name for column in recipe.outputs.features]
    show(f"It makes {counted(len(features), 'feature')}: {quoted(features, most or len(features))}.")


def _show_trace(trace: "Trace", summary: "Summary | None", most: int | None) -> None:
    ends = quoted(trace.ends, most or len(trace.ends))
    if trace.direction == "back":
        show(f"{trace.column!r} comes from {ends or 'no column'}", "bold")
    elif trace.ends:
        show(f"{trace.column!r} becomes {counted(len(trace.ends), 'feature')}: {ends}", "bold")
    else:
        is_target = summary and trace.column == summary.target
        show(f"{trace.column!r} {'is the target' if is_target else 'becomes no feature'}", "bold")
    if summary and trace.column in summary.excluded:
        show(summary.excluded[trace.column])
    show()
    for hop in trace.hops:
        made = "" if hop.makes == hop.reads else f" -> {quoted(hop.makes) or 'dropped'}"
        action = quoted(hop.reads) + made
        _show_step(hop.number, f"{hop.step}: {action}", hop.learned, summary, most)


def _show_step(
    number: int, heading: str, learned: Sequence[dict[str, Any]], summary: "Summary | None", most: int | None
) -> None:
    show(f"{number}. {heading}", "bold")
    if summary and summary.preparation and (reason := summary.preparation[number - 1].reason):
        show(reason)
    if learned:
        show_table(list(learned[0]), [list(row.values()) for row in learned[:most]])
    if most and len(learned) > most:
        show(f"And {len(learned) - most:,} more, which --all shows.", "dim")
    show()
