"""The report and the profile, each as one self-contained page."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.formatting import figure, percent
from tabwright.profiling.columns import ColumnProfile
from tabwright.profiling.table import Profile
from tabwright.report.data_charts import all_data_charts, data_charts, distribution
from tabwright.report.drawing import COLOURS, Bar, Chart, bars
from tabwright.report.templating import part, templates

if TYPE_CHECKING:
    from tabwright.analysis.step_accounts import Change
    from tabwright.analysis.summary import Summary

_MOST_CARDS = 24


def render_profile(profile: Profile) -> str:
    return templates().get_template("profile.html").render(_about_data(profile, ()), excluded={})


def render(run: "Summary", examples: Sequence[Any] = ()) -> str:
    # Imported here, since a profile needs none of the modelling code.
    from tabwright.analysis.ai_act import DISCLAIMER
    from tabwright.evaluation.metrics import metric_named
    from tabwright.report.model_charts import chosen_point, model_charts

    assert run.profile
    ranked = [each.column for each in run.diagnosis.importance] if run.diagnosis else []
    context = _about_data(run.profile, ranked)
    context["charts"] |= model_charts(run)
    points = [list(vars(point).values()) for point in run.curves.operating_points]
    about_model = {
        "run": run,
        "examples": examples,
        "excluded": run.excluded,
        "metric": lambda name: metric_named(name, len(run.classes)),
        "rivals": _rivals(run),
        "steps_by_rows": _steps_by_rows(run),
        "beside_baseline": partial(_beside_baseline, run),
        "before_and_after": _before_and_after,
        "disclaimer": DISCLAIMER,
        "slider": points and {"points": points, "chosen": chosen_point(run), "costs": run.costs or (1, 1)},
    }
    return templates().get_template("report.html").render(context | about_model)


def charts_of(run: "Summary") -> dict[str, Chart]:
    from tabwright.report.model_charts import model_charts

    assert run.profile
    changes = {
        f"step {number}:{when}": chart
        for number, step in enumerate(run.preparation, start=1)
        if step.change
        for when, chart in _before_and_after(step.change).items()
    }
    return model_charts(run) | all_data_charts(run.profile) | changes


def framed(page: str) -> str:
    """A page for a notebook, in a frame that keeps their styles and scripts apart."""
    return str(part("frame", page.replace("<head>", '<head><base href="about:srcdoc">', 1)))


def _about_data(profile: Profile, ranked: Sequence[str]) -> dict[str, Any]:
    """A wide table gets cards for the columns that matter most. All are in the table below them."""
    by_interest = [profile.target, *ranked, *(each.second for each in profile.with_target), *profile.by_name]
    carded = set(list(dict.fromkeys(name for name in by_interest if name in profile.by_name))[:_MOST_CARDS])
    return {
        "profile": profile,
        "charts": data_charts(profile),
        "cards": [(column, distribution(column)) for column in profile.columns if column.name in carded],
        "named_from": LEAST_ROWS,
    }


def _before_and_after(change: "Change") -> dict[str, Chart]:
    def chart(when: str, column: ColumnProfile, colour: str) -> Chart:
        note = (
            f"{percent(column.missing / (column.missing + column.filled))} missing" if column.missing else ""
        )
        return Chart(f"{when}: {column.name}", distribution(column, colour=colour), note)

    indicators = [
        Bar("…" + name.removeprefix(change.before.name), share, percent(share))
        for name, share in change.flags
    ]
    after = (
        chart("After", change.after, COLOURS[0])
        if change.after
        else Chart("After: rows in each indicator column", bars(indicators, 1))
    )
    both = {"before": chart("Before", change.before, COLOURS[5]), "after": after}
    return {when: each for when, each in both.items() if each.body}


def _rivals(run: "Summary") -> dict[str, dict[str, float]]:
    """The scores of the baseline, and of any better simple rule."""
    from tabwright.analysis.summary import rounded_score

    return {
        rival: {name: rounded_score(name, score.value) for name, score in scores.items()}
        for rival, scores in run.rivals.items()
    }


def _steps_by_rows(run: "Summary") -> list[tuple[str, int, int]]:
    """Each number of rows, with the steps that end with it and the change that led to it."""
    lines: list[tuple[str, int, int]] = []
    for rows, counts in groupby(run.provenance.row_counts if run.provenance else (), lambda each: each.rows):
        first, *rest = (each.after for each in counts)
        lines.append((first, rows, rows - lines[-1][1] if lines else 0))
        lines += [(", ".join(rest), rows, 0)] if rest else []
    return lines


def _beside_baseline(run: "Summary", metric: str) -> Markup:
    score = run.test[metric]
    rows = [Bar("model", score.value, figure(score.value), (score.low, score.high))]
    rows += [
        Bar(name, s[metric], figure(s[metric]), muted=True) for name, s in _rivals(run).items() if metric in s
    ]
    return bars(rows, 1 if metric in ("accuracy", "roc_auc", "r2") else None)
