"""The cluster job: prepare a table as `prepare` does, and look for groups in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tabwright.api.run import Clusters
from tabwright.automl.portfolio import DENSE
from tabwright.automl.screening import screen
from tabwright.clustering.choice import find_clusters
from tabwright.clustering.model import ClusterModel
from tabwright.clustering.partition import Members
from tabwright.clustering.summary import CHOSEN, ClusterSummary, ClusterTrial, picture, portraits
from tabwright.core.errors import TabwrightError, counted
from tabwright.core.findings import Finding, warn_of
from tabwright.core.schema import unused_name
from tabwright.core.signatures import taking
from tabwright.core.stats import Floats
from tabwright.io.files.inputs import remembers_inputs
from tabwright.models import Baseline
from tabwright.options import NOT_FOR_CLUSTERS, ClusterOptions
from tabwright.prediction.ensemble import matrix_of
from tabwright.preparation.privacy import Disclosure
from tabwright.preparation.problem import LEAST_ROWS, Problem, read_problem
from tabwright.preparation.whole_recipe import model_fields, whole_recipe
from tabwright.profiling.table import CELLS_IN_PASSING, profile_of

_FAINT = 0.25


@remembers_inputs
@taking(ClusterOptions, without=NOT_FOR_CLUSTERS)
def cluster(table: Any, options: ClusterOptions) -> Clusters:
    """Find the groups in a table that has no labels, or say that there are none."""
    problem = read_problem(table, options)
    assembled, least = problem.assembled, max(LEAST_ROWS, 3 * (options.clusters or 0))
    if len(problem.data) < least:
        raise TabwrightError(
            f"{assembled.reading.name} has {counted(len(problem.data), 'row')}, and at least {least} are "
            "needed to find the clusters. Add rows."
        )
    builder = screen(replace(problem.data, shareable=True), assembled, options.seed)
    data, candidate = builder.data, builder.candidate("", DENSE, Baseline())
    preparation = data.fitting(options.seed).through(candidate.steps).fitted()
    x = matrix_of(preparation.apply(data.frame, {})[0], preparation.outputs)
    means = np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1)
    x = np.where(np.isnan(x), means, x)
    limits = _limits(x)
    x = x.clip(*limits)
    if not np.ptp(x, axis=0).any():
        raise TabwrightError(
            f"The rows of {assembled.reading.name} are all alike once prepared. Add columns."
        )

    sources = [", ".join(column.sources) for column in preparation.outputs.features]
    dates = [column.name for column in data.schema if column.kind in ("date", "time")]
    with threadpool_limits(1):  # The samples are small, and the result must not depend on the cores.
        partition, trials = find_clusters(x, sources, dates, options.clusters, options.seed)
    if options.clusters and partition.count < options.clusters:
        raise TabwrightError(
            f"{assembled.reading.name} has too few different rows for {options.clusters} clusters. "
            f"Ask for {partition.count} or fewer."
        )
    members, distances = partition.assign(x)
    used = preparation.outputs.sources_of(column.name for column in preparation.outputs.features)
    inputs = tuple(name for name in data.schema.names if name in used)
    left_out = builder.left_out
    recipe, fitted = whole_recipe(assembled, left_out, candidate, preparation)
    chosen = next((trial for trial in trials if trial.verdict == CHOSEN), None)
    shown = trials[0] if options.clusters else chosen
    columns = partition.columns
    disclosure = Disclosure(assembled, inputs, [preparation], hides_rare=True)
    about_rows = [finding for finding in problem.findings if finding.kind != "copies"]
    summary = ClusterSummary(
        source=assembled.reading.name,
        structure=chosen is not None,
        method=shown.method if shown else None,
        silhouette=shown.silhouette if shown else None,
        stability=shown.stability if shown else None,
        clusters=portraits(data.frame, [data.schema[name] for name in inputs], members),
        trials=tuple(trials),
        rows=problem.rows,
        features=tuple(assembled.file_columns(inputs)),
        excluded={name: finding.message for finding in left_out for name in finding.columns},
        findings=tuple(
            disclosure.findings([*left_out, *about_rows, *preparation.findings, *_about_structure(shown)])
        ),
        picture=picture(x[:, columns], [sources[column] for column in columns], members),
    )
    described = data.schema.without(set(data.schema.names) - set(inputs))
    profile = profile_of(data.frame, described, summary.source, has_classes=False, cells=CELLS_IN_PASSING)
    model = ClusterModel(
        **model_fields(assembled, inputs, fitted, profile),
        preparation=preparation,
        means=means,
        limits=limits,
        partition=partition,
        reach=np.array([1.5 * np.quantile(distances[members == n], 0.99) + 1e-6 for n in np.unique(members)]),
    )
    warn_of(summary.findings)
    model, summary = disclosure.applied_to((model, summary), profile.public)
    return Clusters(model, summary, recipe.to_toml(), _assignments(problem, members))


def _limits(x: Floats) -> Floats:
    """Beyond all but a few rows by half their range. An indicator that is rarely set keeps its range."""
    low, high = np.quantile(x, [0.005, 0.995], axis=0, method="nearest")
    margin = np.maximum((high - low) / 2, 1.0)
    return np.array([low - margin, high + margin])


def _assignments(problem: Problem, members: Members) -> pl.DataFrame:
    frame = problem.data.frame
    names = [name for name in problem.assembled.row_keys if name in frame]
    keys = {unused_name(name, ["row", "cluster"]): frame.get_column(name) for name in names}
    return pl.DataFrame({"row": problem.row_numbers, **keys, "cluster": members + 1})


def _about_structure(shown: ClusterTrial | None) -> Sequence[Finding]:
    """`shown` is the trial that was chosen or asked for."""
    if shown and shown.verdict == CHOSEN:
        message = (
            "The clusters are stable but loose: many rows are nearly as close to another as to their own."
        )
        return [Finding("loose_clusters", message)] if shown.silhouette < _FAINT else []
    if shown:
        message = (
            f"These {shown.clusters} clusters were asked for, and are slices rather than real groups: "
            f"{shown.verdict}."
        )
    else:
        message = (
            "Found no real structure: no way of dividing the rows is stable, clearer than chance and thinner "
            "between the clusters. All rows are in one cluster. To slice them anyway, pass --clusters N."
        )
    return [Finding("no_structure", message, serious=True, options=("clusters",))]
