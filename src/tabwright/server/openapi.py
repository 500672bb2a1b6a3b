"""The OpenAPI schema, from the model's columns."""

from importlib.metadata import version
from typing import Any

import polars as pl

from tabwright.api.run import Run
from tabwright.core.disclosure import FEW_LEVELS
from tabwright.io.table_format import ColumnFormat
from tabwright.server.service import MOST_REASONS, Service

_REFUSALS = {
    "400": "The body is not JSON, or the request is for another host.",
    "401": "The token is absent or wrong.",
    "408": "The body came too slowly.",
    "413": "The request is too large, or has too many records.",
    "422": "A field is absent, or cannot be read.",
}
_ERROR = {
    "error": {"type": "string"},
    "fields": {"type": "array", "items": {"type": "string"}},
    "record": {"type": ["integer", "null"], "description": "The position of the record at fault, from 0."},
}


def schema_of(service: Service, has_token: bool) -> dict[str, Any]:
    limits, model = service.limits, service.run.model
    record = {column.name: _field(column) for column in (*service.optional, *service.required)}
    made = {name: _output(dtype) for name, dtype in service.example.schema.items() if name not in model.keys}
    answer = {name: {"description": "As it was given."} for name in model.keys} | made
    reasons = {"^(reason|why)_[0-9]+$": _output(pl.String()), "^effect_[0-9]+$": _output(pl.Float64())}
    count = {"type": "integer", "minimum": 0, "maximum": MOST_REASONS, "default": 0}
    refusals = {status: _body(why, _named("Error")) for status, why in _REFUSALS.items()}
    predict = {
        "operationId": "predict",
        "summary": "Predict for one record or a list, and give the same back.",
        "description": f"At most {limits.max_rows:,} records and {limits.max_megabytes:g} MB. "
        "A value may also be text, written as in the training file. Other fields are ignored.",
        "parameters": [{"name": "reasons", "in": "query", "schema": count}] * isinstance(service.run, Run),
        "requestBody": _body("Rows.", _one_or_list("Record", maxItems=limits.max_rows)) | {"required": True},
        "responses": {"200": _body("Predictions.", _one_or_list("Prediction")), **refusals},
        "security": [{"token": []}] * has_token,
    }
    ready = _body("The model is loaded.", _object({"status": {"const": "ok"}}, ["status"]))
    title = f"Predicting {service.run.model.target.name}" if isinstance(service.run, Run) else "Clusters"
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("tabwright")},
        "paths": {
            "/predict": {"post": predict},
            "/health": {"get": {"operationId": "health", "responses": {"200": ready}}},
        },
        "components": {
            "schemas": {
                "Record": _object(record, [column.name for column in service.required]),
                "Prediction": _object(answer, list(made)) | {"patternProperties": reasons},
                "Error": _object(_ERROR, list(_ERROR)),
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}} if has_token else {},
        },
    }


def _field(column: ColumnFormat) -> dict[str, Any]:
    if column.identifier:
        return {"type": ["string", "integer", "null"], "description": "It comes back beside the prediction."}
    if column.kind in ("number", "boolean"):
        unit = "seconds" if column.duration else column.unit
        return {"type": [column.kind, "null"]} | ({"description": f"In {unit}."} if unit else {})
    field: dict[str, Any] = {"type": ["string", "null"]}
    if column.kind == "date":
        field["format"] = "date-time" if column.time_unit else "date"
    if 0 < len(column.categories) <= FEW_LEVELS:  # No enum: an unseen level gets a prediction, with a note.
        field["examples"] = list(column.categories)
    return field


def _output(dtype: pl.DataType) -> dict[str, Any]:
    return {
        "type": ["number" if dtype.is_numeric() else "boolean" if dtype == pl.Boolean else "string", "null"]
    }


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def _named(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_list(name: str, **limits: int) -> dict[str, Any]:
    return {"oneOf": [_named(name), {"type": "array", "items": _named(name), **limits}]}


def _body(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
