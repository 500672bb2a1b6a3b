"""`Model.predict` compiled for one record, which spares it the cost of a frame at every step."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col
from tabwright.core.schema import namer
from tabwright.core.stats import Floats
from tabwright.engines.local.table import on_entry
from tabwright.engines.record import Fields, as_operand
from tabwright.io.frames import library_of, records_of, series_of
from tabwright.io.new_rows.record import RecordReader
from tabwright.io.options import DEFAULTS
from tabwright.recipe.new_rows import RowReader
from tabwright.recipe.one_record import steps_function

if TYPE_CHECKING:
    from tabwright.prediction.model import SupervisedModel


class RecordPredictor:
    def __init__(self, model: "SupervisedModel") -> None:
        self._model, assembly = model, model.assembly.for_outputs(model.inputs)
        format = RowReader(assembly, DEFAULTS).with_format(None).format
        assert format
        self._identifiers = {column.name for column in format.columns if column.identifier}
        self._needed = {column.name for column in format.only(assembly.needed).columns}
        # Nothing can be wrong with text that the model does not use.
        wanted = {*self._needed, *model.keys, *(column.name for column in assembly.read_by_steps)}
        read = (c for c in format.columns if c.name in wanted or c.kind not in ("category", "text"))
        self._reader = RecordReader(replace(format, columns=tuple(read)), assembly.needed)
        self._assemble, self._place = steps_function(assembly, {}), _placing_function(model)
        self._classes = model.classes.to_series().to_list() if model.labels else []

    @classmethod
    def of(cls, model: "SupervisedModel") -> "RecordPredictor | None":
        """None if a row's prediction needs other rows or tables, or its key is made by a step."""
        format, ensembles = model.assembly.format, [model.side(is_new)[0] for is_new in (True, False)]
        is_alone = model.assembly.stands_alone and all(each.takes_records for each in ensembles)
        return cls(model) if format and is_alone and {*model.keys} <= {*format.names} else None

    def predict(self, source: Any) -> Fields | None:
        """For a record, or a table of one row. None if there is anything to warn of or to refuse."""
        try:
            record = self._record_in(source)
            return None if record is None else self._predict(self._reader.renamed(record))
        except TabwrightError:
            return None

    def as_frame(self, predicted: Fields) -> pl.DataFrame:
        """In the types that a table's predictions have."""
        types: dict[str, Any] = {"notes": pl.String}
        if self._classes:
            decided = ("prediction", "low", "high") if self._model.target.ranks else ("prediction",)
            types |= dict.fromkeys(decided, self._model.classes.dtypes[0])
        return pl.DataFrame([pl.Series(name, [v], types.get(name)) for name, v in predicted.items()])

    def _record_in(self, source: Any) -> Mapping[str, Any] | None:
        if isinstance(source, Mapping):
            return source
        if isinstance(source, list | tuple):
            return source[0]
        # A frame's other keys come back in its own types, which a record does not show.
        if not self._identifiers.issuperset(self._model.keys):
            return None
        if isinstance(source, pl.DataFrame):
            return next(iter(records_of(source)), None)
        if library_of(source) == "pandas" and source.columns.is_unique:
            return dict(zip(source.columns.tolist(), source.to_numpy(object)[0], strict=True))
        return None

    def _predict(self, record: Mapping[str, Any]) -> Fields | None:
        if not (self._needed <= record.keys() and (read := self._reader.quietly(record))):
            return None
        model, (fields, note) = self._model, read
        keys = {
            n: fields[n] if n in self._identifiers else _kept(record[n]) for n in model.keys if n in record
        }
        if None in keys.values():  # Its type is that of its column.
            return None
        is_new, ahead = self._place(fields := self._assemble(fields))
        ensemble, intervals = model.side(is_new)
        predicted = model.tidied(ensemble.predict_records([fields]))
        bounds = intervals.around(predicted[:, 0], ahead) if intervals else ()
        values = ((name, each.item()) for name, each in model.columns(predicted, bounds).items())
        made = {name: self._classes[v] if type(v) is int else v for name, v in values}
        if model.period and ahead is not None and model.period.is_far(ahead)[0]:
            note = f"{note}; {model.period.note}" if note else model.period.note
        made["notes"] = note
        fresh = namer([*made])
        return {fresh(name): value for name, value in keys.items()} | made


def _kept(value: Any) -> Any:
    return value if type(value) is str else on_entry(series_of([value]))[0]


def _placing_function(model: "SupervisedModel") -> Callable[[Fields], tuple[bool, Floats | None]]:
    """From assembled fields to whether the row is new to the model, and how far it is from its period."""
    period, names = model.period, model.placing
    if not (period or model.within):
        return lambda _: (True, None)
    if period and len(names) == 1:
        time = as_operand(col(period.timeline.columns[0]).as_number())

        def by_time(fields: Fields) -> tuple[bool, Floats]:
            ahead = period.beyond(np.array([time(fields) if names[0] in fields else None], np.float64))
            return bool(ahead[0] > 0), ahead

        return by_time

    @lru_cache(4096, typed=True)
    def by_frame(*values: Any) -> tuple[bool, Floats | None]:
        frame = pl.DataFrame([pl.Series(name, [v]) for name, v in zip(names, values, strict=True)])
        return bool(model.are_new(frame)[0]), period.distances(frame) if period else None

    return lambda fields: by_frame(*map(fields.get, names))
