"""What supervised models and clusterings share: predicting for a table, showing themselves, and saving."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.findings import warn_of
from tabwright.core.schema import series, unused_name
from tabwright.engines.choosing import is_spark_frame
from tabwright.framing.intake import Intake, NewRows
from tabwright.framing.parted_rows import predict_on_spark
from tabwright.jobs.folder import MODEL_FILE, run_folder
from tabwright.profiling.drift import DriftWatch
from tabwright.report.plain import as_json
from tabwright.store import archive
from tabwright.tables import like_input, write_table
from tabwright.tables.api import read_options
from tabwright.tables.new_record import as_row


class SavedModel:
    intake: Intake
    inputs: tuple[str, ...]
    identifiers: tuple[str, ...]
    recipe_text: str
    summary: Any

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        raise NotImplementedError

    def drift_watch(self) -> DriftWatch:
        raise NotImplementedError

    def report(self) -> str:
        """The text of `report.html`."""
        raise NotImplementedError

    def row_lists(self) -> Mapping[str, pl.DataFrame | None]:
        """Tables about the training rows, by file name. The model file does not keep them."""
        raise NotImplementedError

    def predict(self, table: Any, /, *, tables: Mapping[str, Any] | None = None, **read: Any) -> Any:
        """A row of predictions for each row, in the kind of table that was given (Polars for a path).

        One record, as a dict, gives a dict. `tables` replaces any of the recipe's other tables, and the
        other options are those of `tw.read`.
        """
        if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
            return self.predict(as_row(table), tables=tables, **read).row(0, named=True)
        if is_spark_frame(table):
            return predict_on_spark(self, table, read_options(read), tables)
        rows = self.intake.read(table, self.inputs, read_options(read), tables)
        warn_of([*rows.findings, *self.drift_watch().see(rows.frame).findings()])
        predictions = self.predictions(rows)
        return predictions if isinstance(table, str | PathLike) else like_input(predictions, table)

    def with_identifiers(self, rows: NewRows, made: list[pl.Series]) -> pl.DataFrame:
        taken = {values.name for values in made}
        present = [name for name in self.identifiers if name in rows.frame]
        return pl.DataFrame([*(series(rows.frame, n).alias(unused_name(n, taken)) for n in present), *made])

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
                    warn_of(write_table(rows, folder / name))
            (folder / "summary.json").write_text(as_json(self.summary), encoding="utf-8")
            (folder / "report.html").write_text(self.report(), encoding="utf-8")
