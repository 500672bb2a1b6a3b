"""What a run was made from, so that it can be checked and repeated."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import polars as pl

from tabwright.core.options import Options
from tabwright.core.result import Result
from tabwright.core.schema import kind_of
from tabwright.io.options import ReadOptions
from tabwright.io.urls import is_url, public_name
from tabwright.options import TrainOptions

_LIBRARIES = ("tabwright", "polars", "numpy", "scipy", "scikit-learn", "lightgbm")
_LARGEST_HASHED = 2**30
"""Bytes. A larger file would take seconds, so the rows that were kept of it stand for it."""


class RowCount(Result):
    after: str
    rows: int


class Provenance(Result):
    fingerprint: str
    """SHA-256, in hexadecimal."""
    fingerprint_of: str
    """`file` for its bytes, as `sha256sum` gives it, or else `table`, for the names and values kept."""
    started: str
    versions: dict[str, str]
    seed: int
    options: dict[str, str]
    """Those that were given."""
    row_counts: tuple[RowCount, ...] = ()


def provenance_of(source: Any, frame: pl.DataFrame, options: TrainOptions) -> Provenance:
    is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
    is_file = is_file and os.path.getsize(source) <= _LARGEST_HASHED
    given = {name: value for name, value in options.given().items() if name != "progress"}
    reading, defaults = ReadOptions(**given.pop("read", {})), ReadOptions()
    given |= {
        option.name: value
        for option in fields(reading)
        if (value := getattr(reading, option.name)) != getattr(defaults, option.name)
    }
    return Provenance(
        _file_digest(source) if is_file else table_digest(frame),
        "file" if is_file else "table",
        datetime.now(UTC).isoformat(timespec="seconds"),
        {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        options.seed,
        {name: _written(value) for name, value in given.items()},
    )


def _file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def table_digest(frame: pl.DataFrame) -> str:
    """Polars' own hashes change between its versions. Nested columns count by missing values alone."""
    digest = hashlib.sha256()
    for column in frame.iter_columns():
        values = column.alias("")
        digest.update(repr((column.name, len(values))).encode())
        digest.update(values.is_null().to_numpy().tobytes())
        if values.dtype.is_float():
            digest.update(values.drop_nulls().to_numpy().astype("<f8").tobytes())
        elif kind_of(values) != "other":
            for start in range(0, len(values), 500_000):
                part = values.slice(start, 500_000).cast(pl.String).fill_null("")
                digest.update((part + "\x1f").str.join("").item().encode())
    return digest.hexdigest()


def _written(value: Any) -> str:
    """An option's value, without a password or a table's rows."""
    if isinstance(value, str | os.PathLike):
        return public_name(str(value)) if is_url(value) else str(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_written(item)}" for key, item in value.items())
    if isinstance(value, tuple | list):
        return ", ".join(map(_written, value))
    return repr(value) if isinstance(value, int | float | Options) else f"a {type(value).__name__}"
