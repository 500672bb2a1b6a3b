"""From the JSON of a request to that of its answer. Nothing here knows of HTTP but the status codes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, time
from typing import Any

from pydantic_core import from_json

from tabwright.api.run import Clusters, Run
from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.formatting import as_plain
from tabwright.io.frames import as_polars
from tabwright.io.new_rows.table import trained_names
from tabwright.io.table_format import TableFormat
from tabwright.options import PredictOptions, ServeOptions
from tabwright.server.tables import KeptTables

MOST_REASONS = 20
_SHORT_BYTES = 20_000


class Refusal(Exception):
    """A request that is not answered, with the fields at fault and the record's position from 0."""

    def __init__(
        self, status: int, message: str, fields: Sequence[str] = (), record: int | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": message, "fields": list(fields), "record": record}


class Service:
    def __init__(self, run: Run | Clusters, limits: ServeOptions) -> None:
        self.run, self.limits, self.format = run, limits, run.model.assembly.format or TableFormat(())
        self.required = run.needed_columns
        self.optional = [c for c in self.format.only(run.model.keys).columns if c not in self.required]
        self.options = PredictOptions(without_history=limits.without_history)
        given = replace(self.options, tables=limits.tables, related=limits.related)
        self.tables = KeptTables(run.model, given)
        # A first prediction shows the answer's columns, and fails now if another table cannot be read.
        self.example = run.empty_prediction(self._options(0))

    def _options(self, reasons: int) -> PredictOptions:
        return replace(self.options, reasons=reasons, tables=self.tables.current() or None)

    def is_quick(self, body: bytes, reasons: str) -> bool:
        """Whether it asks about one short record, for which the model needs no table."""
        is_short_record = len(body) <= _SHORT_BYTES and body.lstrip().startswith(b"{")
        return is_short_record and reasons == "0" and self.run.model.for_records is not None

    def answer(self, body: bytes, reasons: str) -> bytes:
        if not (
            reasons.isascii() and reasons.isdigit() and len(reasons) < 4 and int(reasons) <= MOST_REASONS
        ):
            raise Refusal(422, f"'reasons' is a whole number from 0 to {MOST_REASONS}.", ["reasons"])
        try:
            given = from_json(body)
        except ValueError as error:
            raise Refusal(400, f"The body is not JSON: {error}.") from None
        records = given if isinstance(given, list) else [given]
        if len(records) > self.limits.max_rows:
            most = counted(self.limits.max_rows, "record")
            raise Refusal(413, f"A request may hold {most}, and this has {len(records):,}. Split it.")
        rows = (
            self._predicted([self._checked(*each) for each in enumerate(records)], int(reasons))
            if records
            else []
        )
        if not (rows or isinstance(given, list)):
            raise Refusal(422, "The recipe makes no row of this record.")
        return as_bytes(rows if isinstance(given, list) else rows[0])

    def _checked(self, position: int, record: Any) -> dict[str, Any]:
        """The fields that the model knows. Each record must have them itself, whatever the others have."""
        if not isinstance(record, dict):
            raise Refusal(422, "A record is a JSON object, with a field for each column.", record=position)
        try:
            trained = trained_names("The record", list(record), self.format)
        except TabwrightError as error:
            raise Refusal(422, str(error), record=position) from None
        record = {trained.get(name, name): value for name, value in record.items()}
        if absent := [column.name for column in self.required if column.name not in record]:
            raise Refusal(
                422, f"The record lacks {quoted(absent)}. Give null for an unknown value.", absent, position
            )
        known = {c.name: record[c.name] for c in (*self.optional, *self.required) if c.name in record}
        if nested := [name for name, value in known.items() if isinstance(value, list | dict)]:
            raise Refusal(
                422, f"Give one value for {quoted(nested)}, not a list or an object.", nested, position
            )
        return known

    def _predicted(self, records: list[dict[str, Any]], reasons: int) -> list[dict[str, Any]]:
        try:
            options = self._options(reasons)
            if (one := self.run.predict_one(records, options)) is not None:
                return [one]
            table, findings, _ = self.run.predict_table(as_polars(records), options)
        except TabwrightError as error:
            raise Refusal(422, str(error)) from None
        # A file goes on past an unreadable cell. A program that sends one has a fault, and should hear of it.
        if fields := [name for each in findings if each.kind == "unreadable" for name in each.columns]:
            kinds = ", ".join(f"{c.name!r} as a {c.kind}" for c in self.format.only(fields).columns)
            noted = table["notes"].str.contains(f"{fields[0]}: unreadable", literal=True).arg_true()
            first = noted[0] if len(noted) and table.height == len(records) else None
            raise Refusal(422, f"Cannot read {kinds}. Write it as in training, or give null.", fields, first)
        return table.to_dicts()


def as_bytes(value: Any) -> bytes:
    def spelt(item: object) -> str:
        return item.isoformat() if isinstance(item, date | time) else str(item)

    return json.dumps(as_plain(value), allow_nan=False, default=spelt).encode()
