"""The steps of a forecast's training, from its options to its model and summary."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.automl.budget import Clock
from tabwright.core.disclosure import masked
from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Finding
from tabwright.core.result import rewritten
from tabwright.forecasting.backtest import Plan, search
from tabwright.forecasting.calendar import public_holidays
from tabwright.forecasting.candidates import BASELINE, CANDIDATES, WITH_PAST
from tabwright.forecasting.dataset import SeriesData, read_series
from tabwright.forecasting.model import ForecastModel
from tabwright.forecasting.scores import METRICS
from tabwright.forecasting.summary import ForecastSummary
from tabwright.forecasting.summary_builder import summary_of
from tabwright.forecasting.windows import context_of
from tabwright.options import NewRowOptions, TrainOptions

_TAKEN = {"target", "time", "horizon", "series", "known", "holidays", "every", "combine", "absent", "level"}
_TAKEN |= {"drop", "keep", "recipe", "tables", "read", "model", "metric", "member", "candidates", "budget"}
_TAKEN |= {"threads", "seed", "progress", "keep_rows"}
_INSTEAD = {
    "group": "Name the columns of a series with --series.",
    "test": "Its last periods are the test. To score later rows, use `tabwright evaluate`.",
}
_FULL_SECONDS = 20.0
"""The time left from which the largest samples are used."""
_SECONDS_PER_VALUE = 2.5e-7
"""For the forecast at the end, on one core. Each step ahead costs as much as 100 values of history."""


def check_options(options: TrainOptions) -> None:
    if options.time is None:
        raise UsageError("--horizon needs the column of dates. Name it with --time.")
    for name, value in options.given().items():
        if (
            name not in _TAKEN
            and value
            and (name, value) not in (("task", "regression"), ("engine", "local"))
        ):
            raise UsageError(
                f"--{name.replace('_', '-')} does not go with --horizon. "
                f"{_INSTEAD.get(name, 'Leave it out.')}"
            )
    named = [options.target, options.time, *options.series, *options.known, *options.drop]
    for name in {name for name in named if named.count(name) > 1}:
        raise UsageError(
            f"{name!r} is named twice among --target, --time, --series, --known and --drop. Name it once."
        )
    choices: dict[str, tuple[list[Any], Collection[str]]] = {
        "metric": ([options.metric], METRICS),
        "model": (_learners(options), {each.learner: 0 for each in CANDIDATES}),
        "member": ([options.member], ["best", *(each.name for each in CANDIDATES)]),
    }
    for option, (given, known) in choices.items():
        for name in given:
            if name is not None and (not isinstance(name, str) or name not in known):
                raise UsageError(f"A forecast has no {option} {name!r}. {suggestion(str(name), known)}")
    if options.holidays:
        try:
            public_holidays(options.holidays, range(2020, 2021))
        except NotImplementedError:
            raise UsageError(
                f"There are no holidays for {options.holidays!r}. Give a country's two-letter code, such as "
                "US or DE, or with a part of it, such as DE-BY."
            ) from None


def _learners(options: TrainOptions) -> list[Any]:
    return (
        list(options.model)
        if isinstance(options.model, list | tuple)
        else [options.model] * bool(options.model)
    )


def train_forecast(
    table: Any, options: TrainOptions, clock: Clock
) -> tuple[ForecastModel, ForecastSummary, str, pl.DataFrame]:
    """The model, its summary, the recipe's text and the forecast from the end of the table."""
    check_options(options)
    clock.announce("Reading the table")
    data = read_series(table, options)
    layout, panel, context = data.layout, data.panel, context_of(data.layout.calendar)
    values = len(panel.y) * (min(context, panel.length) + 100 * (options.horizon or 0))
    closing = 1.0 + _SECONDS_PER_VALUE * values * (0.2 + 1 / options.thread_count)
    search_clock = replace(clock, seconds=clock.seconds * 0.95 - closing)
    plan = _plan(data, options, search_clock)
    searched = search(panel, plan, search_clock)
    if not len(searched.test.truth):
        raise TabwrightError(
            f"No series of {data.source} has values both before and in its last "
            f"{layout.calendar.counted(plan.horizon)}, so a forecast cannot be tested. Add history, or "
            "choose a longer period with --every."
        )

    clock.announce("Forecasting")
    if layout.past and not any(getattr(each, "uses_past", False) for each in searched.blend.members):
        names = tuple(each.name for each in layout.past)
        was_tried = WITH_PAST in [each.name for each in plan.candidates[: len(searched.scores)]]
        message = (
            f"The past of {quoted(names)} {'did not help' if was_tried else 'was not tried'}. Name a column "
            "with --known if its values are known ahead."
        )
        layout, panel = replace(layout, past=()), replace(panel, past=panel.past[:0])
        data = replace(
            data,
            layout=layout,
            left_out=[*data.left_out, Finding("unused", message, names, options=("known",))],
        )
    inputs = tuple(dict.fromkeys(each.name for each in (*layout.known, *layout.past, *layout.static)))
    model = ForecastModel(
        assembly=data.assembly,
        inputs=inputs,
        keys=(*layout.series, *layout.time.names),
        numbered=False,
        recipe=data.assembly,
        reference=(),
        layout=layout,
        series=data.keys,
        history=panel.recent(context),
        blend=searched.blend,
        metric=plan.metric,
        level=plan.level,
        correlation=searched.test.correlation,
        is_wide=data.is_wide,
    )
    forecast = model.predict(None, NewRowOptions(), threads=plan.threads)[0]
    summary = summary_of(data, model, plan, searched, forecast, clock)
    model, summary = rewritten(
        (model, summary),
        lambda each: masked(each, data.assembly.inputs.names) if isinstance(each, Finding) else each,
    )
    return model, summary, data.recipe_text, forecast


def _plan(data: SeriesData, options: TrainOptions, clock: Clock) -> Plan:
    assert options.horizon
    learners, static = _learners(options), data.layout.static
    offered = [each for each in CANDIDATES if each.name != WITH_PAST or data.layout.past]
    if options.member not in (None, "best"):
        others = [each for each in offered[1:] if each.name == options.member]
        if not others and options.member != BASELINE:
            raise UsageError(f"{data.source} has no columns for {options.member!r}. Choose another --member.")
    else:
        others = [each for each in offered[1:] if not learners or each.learner in learners][
            : options.candidates
        ]
    priors = np.array(
        [0.0 if not learners or "baseline" in learners else -1.0, *(each.prior for each in others)]
    )
    return Plan(
        options.horizon,
        options.metric or "mase",
        options.level,
        [offered[0], *others],
        priors,
        options.member,
        tuple(place - len(static) for place, each in enumerate(static) if each.levels),
        # In steps, so that a little more or less time for reading seldom changes the result.
        2.0 ** np.clip(np.floor(np.log2(max(clock.left, 0.01) / _FULL_SECONDS)), -5, 0),
        options.seed,
        options.thread_count,
    )
