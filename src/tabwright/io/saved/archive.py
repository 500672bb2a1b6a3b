"""The saved file: a zip of versioned JSON, plain arrays and Parquet. Opening one never runs code from it."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.record import RECORD_CLASSES, record_name
from tabwright.io.files.atomic import new_file
from tabwright.io.files.inputs import note_input, one_job
from tabwright.io.saved.migration import from_version_1

FORMAT_VERSION = 2
LARGEST_UNPACKED = 4 * 2**30
_MANIFEST, _CONTENT, _CHECKSUMS = "manifest.json", "content.json", "checksums.json"
_MOMENTS: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}


def save(
    saved: Any, path: str | PathLike[str], *, overwrite: bool = False, beside: Mapping[str, str] | None = None
) -> None:
    """`beside` has text files to keep beside the records, by name."""
    with (
        one_job(saved),
        new_file(Path(path), overwrite) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
    ):
        zipped.writestr(_MANIFEST, json.dumps({"format": "tabwright", "version": FORMAT_VERSION}))
        writer = _Encoder(zipped)
        root = writer.encode(saved)
        zipped.writestr(_CONTENT, json.dumps({"records": writer.records, "root": root}, allow_nan=False))
        for name, text in (beside or {}).items():
            zipped.writestr(name, text)
        zipped.writestr(_CHECKSUMS, json.dumps({each.filename: each.CRC for each in zipped.filelist[1:]}))
        _check_size(path, _unpacked_size(zipped) + writer.cells)  # Or it would be refused on loading.


def read(
    path: str | PathLike[str], define: Callable[[str], None] = lambda name: None
) -> tuple[Any, dict[str, str]]:
    """What was saved, and the text files beside it. `define` is called for a class that is not yet known."""
    note_input(Path(path))
    try:
        with zipfile.ZipFile(path) as zipped:
            _check_size(path, _unpacked_size(zipped))
            version = json.loads(zipped.read(_MANIFEST))["version"]
            if version > FORMAT_VERSION:
                raise TabwrightError(
                    f"{path} was saved by a newer Tabwright (format {version}; this one reads up to "
                    f"{FORMAT_VERSION}). Upgrade Tabwright to open it."
                )
            content, beside = _contents(zipped)
            saved = _Decoder(zipped, path, content["records"], define).decode(content["root"])
            _check_unedited(path, zipped)
            return saved, beside
    except FileNotFoundError:
        raise TabwrightError(f"{path} does not exist. Check the path.") from None
    except PermissionError as error:
        raise TabwrightError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except (Exception, pl.exceptions.PanicException) as error:
        # Damage can surface as any library's error, or as a record that refuses its own fields.
        if isinstance(error, TabwrightError) and not isinstance(error, UsageError):
            raise
        raise TabwrightError(
            f"{path} is damaged, or is not a Tabwright file. Restore it from a copy, or train again."
        ) from error


def load(path: str | PathLike[str]) -> Any:
    return read(path)[0]


def _contents(zipped: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, str]]:
    """In the current format."""
    texts = {name: zipped.read(name).decode() for name in zipped.namelist() if "/" not in name}
    content, version = json.loads(texts.pop(_CONTENT)), json.loads(texts.pop(_MANIFEST))["version"]
    return from_version_1(content) if version == 1 else (content, texts)


def saved_class(path: Path) -> str | None:
    """The name of the class that a file holds, without building it. None if the file does not say."""
    try:
        with zipfile.ZipFile(path) as zipped:
            _check_size(path, _unpacked_size(zipped))
            content = _contents(zipped)[0]
        return str(content["records"][content["root"]["record"]][0])
    except Exception:  # As in `read`, damage can surface as any error.
        return None


def _check_unedited(path: str | PathLike[str], zipped: zipfile.ZipFile) -> None:
    """A zip's own checksums catch damage, but a tool that edits a member renews them."""
    written = json.loads(zipped.read(_CHECKSUMS)) if _CHECKSUMS in zipped.namelist() else {}
    for member, checksum in written.items():
        if checksum != zipped.getinfo(member).CRC:
            raise TabwrightError(
                f"{path} is damaged: its {member} was changed after it was saved. "
                "Restore it from a copy, or train again."
            )


def _unpacked_size(zipped: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in zipped.infolist())


def _check_size(path: str | PathLike[str], size: int) -> None:
    if size > LARGEST_UNPACKED:
        raise TabwrightError(
            f"{path} unpacks to over {LARGEST_UNPACKED >> 30} GB, which is the limit for a saved file. "
            "Train again with fewer learners, or with smaller tables to join."
        )


class _Encoder:
    """Records go in one list, children first, so that one which many others share is written once."""

    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self.zipped = zipped
        self.records: list[tuple[str, dict[str, Any]]] = []
        self.cells = 0
        self.written: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, list):
            return {"list": self.encode(tuple(value))}
        if isinstance(value, Mapping):
            return {"dict": [self.encode(tuple(value)), self.encode(tuple(value.values()))]}
        if isinstance(value, timedelta):
            return {"duration": value // timedelta(microseconds=1)}
        for tag, moment in _MOMENTS.items():
            if isinstance(value, moment):
                return {tag: value.isoformat()}
        if id(value) not in self.written:
            # The value is kept, so that its id stays its own.
            self.written[id(value)] = value, self._shared(value)
        return self.written[id(value)][1]

    def _shared(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            return {"array": self._member("npy", lambda file: np.save(file, value, allow_pickle=False))}
        if isinstance(value, pl.DataFrame):
            self.cells += value.height * value.width
            return {"frame": self._member("parquet", value.write_parquet)}
        name = record_name(type(value))
        if not is_dataclass(value) or name not in RECORD_CLASSES:
            raise TabwrightError(
                f"A {type(value).__name__} cannot be saved: Tabwright saves plain data, never pickled code. "
                "Use a built-in learner or step, or keep what yours learns in a Record."
            )
        saved = [f.name for f in fields(value) if f.metadata.get("saved", True)]
        self.records.append((name, {each: self.encode(getattr(value, each)) for each in saved}))
        return {"record": len(self.records) - 1}

    def _member(self, extension: str, write: Callable[[io.BytesIO], Any]) -> str:
        name, buffer = f"data/{len(self.zipped.filelist)}.{extension}", io.BytesIO()
        write(buffer)
        self.zipped.writestr(name, buffer.getvalue())
        return name


class _Decoder:
    def __init__(
        self,
        zipped: zipfile.ZipFile,
        path: str | PathLike[str],
        records: list[Any],
        define: Callable[[str], None],
    ) -> None:
        self.zipped, self.path, self.records, self.define = zipped, path, records, define
        self.built: dict[int, Any] = {}
        self.members: dict[str, Any] = {}
        self.size = _unpacked_size(zipped)

    def _record(self, name: str, values: dict[str, Any]) -> Any:
        if name not in RECORD_CLASSES:
            self.define(name)
        if name not in RECORD_CLASSES:
            raise TabwrightError(
                f"{self.path} uses {name!r}, which is not defined here. If it is your own step, import the "
                "module that defines it before loading (--import MODULE); otherwise upgrade Tabwright."
            )
        return RECORD_CLASSES[name](**{key: self.decode(value) for key, value in values.items()})

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple([self.decode(item) for item in value])
        if not isinstance(value, dict):
            return value
        ((tag, body),) = value.items()
        match tag:
            case "record":
                if body not in self.built:
                    self.built[body] = self._record(*self.records[body])
                return self.built[body]
            case "list":
                return list(self.decode(body))
            case "dict":
                return dict(zip(*self.decode(body), strict=True))
            case "float":
                return float(body)
            case "duration":
                return timedelta(microseconds=body)
            case "array" | "frame":
                if body not in self.members:
                    self.members[body] = self._member(tag, io.BytesIO(self.zipped.read(body)))
                return self.members[body]
        return _MOMENTS[tag].fromisoformat(body)

    def _member(self, tag: str, file: io.BytesIO) -> Any:
        if tag == "array":
            return np.lib.format.read_array(file, allow_pickle=False)
        # Parquet is packed in its turn, so each cell counts as one more byte.
        scan = pl.scan_parquet(file)
        self.size += scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        _check_size(self.path, self.size)
        return scan.collect(engine="in-memory")
