"""Adding newer rows to the history that a model keeps."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.forecasting.layout import MOST_CELLS, SeriesLayout
from tabwright.forecasting.panel import Panel


def with_newer(
    layout: SeriesLayout, keys: pl.DataFrame, kept: Panel, newer_keys: pl.DataFrame, newer: Panel
) -> tuple[pl.DataFrame, Panel]:
    """The keys and the panel of both, up to the end of `newer`, whose values count where both have one."""
    rows = layout.numbered(newer_keys, keys)
    is_new = rows < 0
    rows = np.where(is_new, len(kept.y) + is_new.cumsum() - 1, rows)
    keys = pl.concat([keys, newer_keys.filter(is_new)], how="vertical_relaxed")
    start, end = min(kept.start, newer.start), newer.start + newer.length
    reach = max(each.start + each.known.shape[2] for each in (kept, newer))
    if keys.height * (reach - start) > MOST_CELLS:
        raise TabwrightError(
            f"The history runs from {layout.date(start)} to {layout.date(reach - 1)}, which is over the "
            f"limit of {MOST_CELLS:,} values. Check its dates."
        )

    def merged(name: str, until: int) -> Any:
        old, new = getattr(kept, name), getattr(newer, name)
        both = np.full((*old.shape[:-2], keys.height, reach - start), np.nan, old.dtype)
        both[..., : old.shape[-2], kept.start - start :][..., : old.shape[-1]] = old
        place = np.s_[..., rows, newer.start - start : newer.start - start + new.shape[-1]]
        both[place] = np.where(np.isnan(new), both[place], new)
        return both[..., : until - start]

    y = merged("y", end)
    if layout.absent_is_zero:  # A series with no row in the newer periods had nothing to report.
        ahead = y[:, max(kept.start + kept.length, newer.start) - start :]
        is_old = np.arange(keys.height)[:, None] < len(kept.y)
        ahead[np.isnan(ahead) & is_old] = 0
    static = np.concatenate([kept.static, newer.static[is_new]])
    return keys, replace(
        kept, start=start, y=y, known=merged("known", reach), past=merged("past", end), static=static
    )
