"""Planning indicators of missing values, which tell "does not apply" from "is unknown"."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright import steps
from tabwright.core.formula import quote_name
from tabwright.core.schema import series
from tabwright.preparation.cell_plan import Choice

_ROWS_JUDGED = 5000


def missing_indicators(
    frame: pl.DataFrame, names: Sequence[str], absences: Sequence[tuple[str, Any]]
) -> Iterator[Choice]:
    """`absences` are the columns and values that can mean "has none"."""
    patterns: dict[bytes, str] = {}
    for name in names:
        missing = series(frame, name).is_null().to_numpy()
        if missing.sum() >= 3:  # Columns with the same missing rows share one indicator.
            patterns.setdefault(np.packbits(missing).tobytes(), name)
    if not patterns:
        return
    some, unknown = frame.head(_ROWS_JUDGED), []
    rows = [(series(some, name) == value).fill_null(False).to_numpy() for name, value in absences]
    holds = np.array(rows, dtype=bool).reshape(len(absences), some.height)
    for name in patterns.values():
        if (place := _cause(series(some, name).is_null().to_numpy(), holds)) is None:
            unknown.append(name)
            continue
        other, value = absences[place]
        reason = (
            f"{name!r} is always empty where {other!r} is {value!r}: there it does not apply, which differs "
            "from being unknown."
        )
        yield Choice(steps.FlagMissing([name], applies_if=f"{quote_name(other)} != {value!r}"), reason)
    if unknown:
        yield Choice(steps.FlagMissing(unknown), "That a value is missing may itself say something.")


def _cause(missing: NDArray[np.bool_], holds: NDArray[np.bool_]) -> int | None:
    shared = holds[:, missing].sum(axis=1)
    explains = (shared == holds.sum(axis=1)) & (shared >= max(5, missing.sum() / 2))
    # A level can be the cause by luck if nearly every row is empty.
    if not explains.any() or missing.mean() ** shared[best := int((shared * explains).argmax())] > 1e-6:
        return None
    return best
