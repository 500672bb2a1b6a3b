"""Predictions as a list to act on: the top rows first, each with its reasons."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.core.schema import namer, series
from tabwright.io.cells import name_key
from tabwright.io.options import ReadOptions
from tabwright.io.values.missing import without
from tabwright.options import PredictOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.recipe.new_rows import NewRows

if TYPE_CHECKING:
    from tabwright.prediction.reasons.explainer import Explainer

_MERIT, _POSITION, _UNVALUED = "\x1fmerit", "\x1fposition", "\x1funvalued"


@dataclass(frozen=True)
class Shortlist:
    explainer: "Explainer"
    options: PredictOptions

    def predict(self, source: Any, **manner: Any) -> tuple[Any, list[Finding], pl.Series | None]:
        """As `Model.predict`, and with `top`, where each row was in the source."""
        options = self.options
        keep = tuple(dict.fromkeys([*options.keep, *filter(None, [options.value])]))
        model = self.explainer.model
        table, findings = model.predict(source, replace(options, keep=keep), finish=self._finish, **manner)
        if options.top is None:
            return table, findings, None
        table = table if isinstance(table, pl.DataFrame) else table.collect(lambda part, _: part)
        if unvalued := table[_UNVALUED].sum():
            fault = f"{options.value!r} is no number in ", Tally(int(unvalued), "row")
            findings.append(Finding.of("unvalued", *fault, ". Such rows are ranked last.", serious=True))
        table = table[_best(table[_MERIT], options.top)]
        return table.drop(_MERIT, _POSITION, _UNVALUED), findings, table[_POSITION]

    def _finish(self, rows: NewRows, made: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
        """For one partition. `table` has the model's own columns, `made`, among others."""
        options, frame, added, hidden = self.options, rows.frame, [], []
        if options.top:
            merit, unvalued = _merit(self.explainer.model, made), 0
            if options.value:
                amounts = _amounts(rows, options.value)
                merit, unvalued = merit * amounts, amounts.null_count()
                added.append(merit.round_sig_figs(10).alias("expected_value"))
            best = _best(merit, options.top)  # Only these are worth explaining.
            frame, made, table, added = frame[best], made[best], table[best], [each[best] for each in added]
            hidden = [merit[best].alias(_MERIT), pl.Series(_POSITION, best + rows.start)]
            hidden.append(pl.Series(_UNVALUED, (np.arange(len(best)) == 0) * unvalued))
        if options.reasons:
            unpredicted = made["prediction"].is_null()
            added += [without(each, unpredicted) for each in self.explainer.reasons(frame, options.reasons)]
        # As with the model's own columns, it is a kept column of the same name that gains a number.
        fresh, at = namer(each.name for each in added), table.get_column_index("notes")
        others = [each.alias(fresh(each.name)) for each in table]
        return pl.DataFrame([*others[:at], *added, *others[at:], *hidden])


def _best(merit: pl.Series, count: int) -> Any:
    """The positions of the highest, with ties in their order."""
    return np.argsort(-merit.to_numpy(), kind="stable")[:count]


def _merit(model: SupervisedModel, made: pl.DataFrame) -> pl.Series:
    if not model.labels:
        return made["prediction"]
    labels = model.labels if model.decision.positive is None else [model.labels[model.decision.positive]]
    return only(made, [f"probability_{label}" for label in labels]).max_horizontal()


def _amounts(rows: NewRows, name: str) -> pl.Series:
    """As training read the column, or else as `tw.read` would."""
    from tabwright.io.read.table import read_table

    if name not in rows.frame and name not in rows.kept:  # The table spells it in another case.
        name = next(each for each in rows.kept if name_key(each) == name_key(name))
    typed = rows.frame.get_column(name, default=None)
    is_read = typed is not None and (typed.dtype.is_numeric() or name not in rows.kept)
    values = series(rows.frame, name) if is_read else rows.kept[name]
    if values.dtype == pl.String and values.count():
        values = read_table(values.to_frame("value"), ReadOptions(keep_sentinels=True)).frame.to_series()
    if values.count() and not values.dtype.is_numeric():
        raise TabwrightError(f"--value needs amounts, and {name!r} in {rows.name} holds something else.")
    return values.alias("").cast(pl.Float64).fill_nan(None)
