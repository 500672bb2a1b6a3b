"""What supervised models and clusterings share: predicting for a table, showing themselves, and saving."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabwright.api.folder import MODEL_FILE, run_folder
from tabwright.core.errors import TabwrightError, counted, suggestion
from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.formatting import as_json
from tabwright.core.schema import namer, series
from tabwright.engines.partitioned.partitions import Partitions
from tabwright.io.frames import like_input
from tabwright.io.new_rows.record import as_row
from tabwright.io.options import ReadOptions
from tabwright.io.read.api import read_options
from tabwright.io.saved import archive
from tabwright.io.values.missing import without
from tabwright.io.write.table import write_table
from tabwright.prediction.drift import DriftWatch
from tabwright.prediction.reader import Intake
from tabwright.recipe.history import REMEDY
from tabwright.recipe.new_rows import NewRows


class SavedModel:
    intake: Intake
    inputs: tuple[str, ...]
    identifiers: tuple[str, ...]
    recipe_text: str
    summary: Any

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        """Its own columns for prepared rows, ending in `notes`."""
        raise NotImplementedError

    def drift_watch(self) -> DriftWatch:
        raise NotImplementedError

    def report(self) -> str:
        """The text of `report.html`."""
        raise NotImplementedError

    def row_lists(self) -> Mapping[str, pl.DataFrame | None]:
        """Tables about the training rows, by file name. The model file does not keep them."""
        raise NotImplementedError

    @fork_safe
    def predict(
        self,
        table: Any,
        /,
        *,
        keep: str | Sequence[str] = (),
        tables: Mapping[str, Any] | None = None,
        without_history: bool = False,
        **read: Any,
    ) -> Any:
        """A row of predictions for each row, in the kind of table that was given (Polars for a path).

        One record, as a dict, gives a dict, and a list of them a list. `keep` names columns to put beside
        the predictions. `tables` replaces any of the recipe's other tables. `without_history` predicts even
        for rows that lack the earlier rows that a step reads. The other options are those of `tw.read`.
        """
        is_record = isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values())
        if isinstance(table, list | tuple) and not table:
            return []
        is_path = isinstance(table, str | PathLike)
        predictions, findings = self.predict_source(
            as_row(table) if is_record else table,
            read_options(read),
            tables,
            keep=[keep] if isinstance(keep, str) else keep,
            without_history=without_history,
            typed_keys=is_path,  # As `tw.read` gives them, which is what they will be joined to.
        )
        warn_of(findings)
        if isinstance(predictions, Partitions):
            return predictions.to_frame()
        return predictions.row(0, named=True) if is_record else like_input(predictions, table)

    def predict_source(
        self,
        source: Any,
        options: ReadOptions,
        tables: Mapping[str, Any] | None,
        *,
        keep: Sequence[str],
        without_history: bool,
        typed_keys: bool = False,
        numbered: bool = False,
    ) -> tuple[pl.DataFrame | Partitions, list[Finding]]:
        """The predictions on the engine that holds `source`, and all that was noticed."""
        incoming = self.intake.read(
            source,
            self.inputs,
            options,
            tables,
            keys=() if typed_keys else self.identifiers,
            keep=keep,
            history="noted" if without_history else "required",
        )

        def predicted(rows: NewRows) -> pl.DataFrame:
            made = self.predictions(rows)
            if not without_history and (refused := self._refused(rows)).any():
                made = made.with_columns(without(v, refused) for v in made.drop("notes"))
            beside = self._beside(rows, keep)
            fresh = namer(made.columns)
            columns = [*(values.alias(fresh(name)) for name, values in beside.items()), *made]
            if numbered:
                columns.append(pl.int_range(1, made.height + 1, eager=True).alias(fresh("row")) + rows.start)
            return pl.DataFrame(columns)

        findings = [*incoming.findings, *self.drift_watch().see(incoming.sample()).findings()]
        if not without_history and incoming.history.columns and (refused := incoming.count(self._refused)):
            message = (
                f"There is no prediction for {counted(refused, 'row')} whose earlier rows are absent; the "
                f"notes say which are needed. {REMEDY}"
            )
            findings.append(Finding("no_history", message, serious=True))
        return incoming.each(predicted), findings

    def _refused(self, rows: NewRows) -> pl.Series:
        """Rows that lack their history. One whose target is known was given as history, and asks nothing."""
        target = self.intake.assembly.outputs.with_role("target")
        if target is None or target.name not in rows.frame:
            return rows.lacks_history
        return rows.lacks_history & series(rows.frame, target.name).is_null()

    def _beside(self, rows: NewRows, keep: Sequence[str]) -> dict[str, pl.Series]:
        made = {name: series(rows.frame, name) for name in self.identifiers if name in rows.frame}
        if not self.intake.assembly.keeps_rows:
            for name in keep:
                if name not in rows.frame:
                    raise TabwrightError(
                        f"The recipe merges or reshapes rows, and its result has no column {name!r} to keep. "
                        + suggestion(name, rows.frame.columns)
                    )
                made[name] = series(rows.frame, name)
        return made | dict(rows.kept)

    def _repr_html_(self) -> str:
        from tabwright.report.page import framed

        return framed(self.report())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, or only the model if the path ends in `.tabwright`."""
        if Path(path).suffix == ".tabwright":
            archive.save(self, path, overwrite=overwrite)
            return
        with run_folder(path, self.recipe_text, overwrite, self) as folder:
            archive.save(self, folder / MODEL_FILE)
            for name, rows in self.row_lists().items():
                if rows is not None:
                    for finding in write_table(rows, folder / name):
                        warnings.warn(finding.message, stacklevel=2)  # No command prints these itself.
            (folder / "summary.json").write_text(as_json(self.summary), encoding="utf-8")
            (folder / "report.html").write_text(self.report(), encoding="utf-8")
