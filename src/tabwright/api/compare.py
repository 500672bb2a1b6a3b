"""Comparing two runs."""

from os import PathLike
from typing import Any

from tabwright.analysis.two_models import Difference, compare_models
from tabwright.api.load import load, of_kind
from tabwright.api.run import Run
from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking_after
from tabwright.options import ENGINE, CompareOptions


@taking_after(CompareOptions, without=("keep", *ENGINE))
def compare(first: Any, second: Any, rows: Any, options: CompareOptions) -> Difference:
    """The paired difference of two runs' scores on the same labelled rows. A run may be given by its path."""
    runs, names = [], []
    for given, name in ((first, "the first run"), (second, "the second run")):
        is_path = isinstance(given, str | PathLike)
        runs.append(load(given, Run) if is_path else of_kind(given, Run, name))
        names.append(str(given) if is_path else name)
    found = compare_models([run.model for run in runs], names, rows, options)
    warn_of(found.findings)
    return found
