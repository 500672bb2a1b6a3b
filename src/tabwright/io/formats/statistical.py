"""SPSS, Stata and SAS files, with their value labels and declared missing codes."""

import os
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.io import errors
from tabwright.io.cells import NOMINAL, Cells, Declared, name_key
from tabwright.io.formats import statistical_child
from tabwright.io.formats.statistical_dates import dated
from tabwright.io.formats.typed_columns import from_columns
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat
from tabwright.io.values.missing import as_text, without
from tabwright.io.values.numbers import are_whole

_READERS = {b"$": ("SPSS", "read_sav"), b"\0": ("SAS", "read_sas7bdat"), b"H": ("SAS", "read_xport")}
"""By a file's first byte. Stata's files start in several ways."""
_BYTES_PER_CELL = 8


def read(
    name: str, data: bytes, options: ReadOptions, expected: TableFormat | None, packed_size: int
) -> Cells:
    program, reader = _READERS.get(data[:1], ("Stata", "read_dta"))
    cells, about, labels = _read_in_child(name, data, program, reader, options.encoding, packed_size)
    trained = {name_key(column.name): column.kind for column in expected.columns} if expected else {}
    columns, declared, blanked, unnamed = [], {}, Counter[str](), []
    for column in about.column_names:
        is_text = about.readstat_variable_types[column] == "string"
        values, blanked[column] = _values(cells.pop(column), is_text, about.missing_ranges.get(column, ()))
        # New rows may hold only some of the codes, so training says whether the labels are the values.
        kind = options.types.get(column) or trained.get(name_key(column))
        names = _names(labels.get(column, {}), is_text)
        codes = as_text(values) if names else values.clear()
        if names and (kind in ("category", "text", "boolean") if kind else _are_categories(codes, names)):
            values = codes.replace(names)
            declared[column] = NOMINAL
            if about.variable_measure.get(column) == "ordinal" and not is_text:
                order = sorted(codes.drop_nulls().unique(), key=float)
                declared[column] = Declared(tuple(names.get(code, code) for code in order), is_ordinal=True)
        elif not is_text:
            unnamed += [column] if names and not kind and codes.is_in(list(names)).any() else []
            values = dated(values, program, about.original_variable_types.get(column) or "")
        columns.append(values)
    table = from_columns(name, about.column_names, columns, declared=declared)
    return table.noting(*_findings(name, +blanked, unnamed))


def _read_in_child(
    name: str, data: bytes, program: str, reader: str, encoding: str | None, packed_size: int
) -> tuple[dict[str, Any], Any, Mapping[str, Mapping[Any, str]]]:
    try:
        import_module("pyreadstat")
    except ImportError:
        raise TabwrightError(
            f"{name} is a file of {program}, which takes an extra. Install it with: "
            "pip install 'tabwright[stats]'"
        ) from None
    catalog = _catalog_beside(Path(name)) if reader == "read_sas7bdat" else None
    most_cells = errors.most_unpacked_bytes(packed_size) // _BYTES_PER_CELL
    child = subprocess.run(
        [sys.executable, "-P", statistical_child.__file__],
        input=pickle.dumps((data, reader, encoding, catalog, most_cells)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    result = "it crashed the reader" if child.returncode else pickle.loads(child.stdout)
    if isinstance(result, str):
        if re.search("encoding|character set|codec", result):
            raise TabwrightError(
                f"The text of {name} is not in {encoding or 'the encoding that it declares'}. "
                "Name its encoding with --encoding (encoding= in Python), such as cp1252."
            )
        raise errors.damaged(f"{name} or {catalog}" if catalog else name, result)
    cells, about, labels = result
    errors.check_columns(name, about.number_columns)
    errors.check_unpacked(
        name, (about.number_rows or 0) * about.number_columns * _BYTES_PER_CELL, packed_size
    )
    return cells, about, labels


def _catalog_beside(file: Path) -> str | None:
    """SAS keeps value labels in a file of their own."""
    catalogs = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
    return next((str(each) for each in catalogs if file.is_file() and each.is_file()), None)


def _values(cells: Any, is_text: bool, missing: Any) -> tuple[pl.Series, int]:
    """A column without its declared missing codes, and how many of them there were."""
    lettered = 0
    if is_text:
        values = pl.Series(list(cells), dtype=pl.String)
    else:
        # Stata's and SAS's codes, such as .a, arrive as letters.
        numbers = [None if isinstance(cell, str) else cell for cell in cells]
        values = pl.Series(numbers, dtype=pl.Float64).fill_nan(None)
        lettered = sum(isinstance(cell, str) for cell in cells)
    present = values.count()
    for ends in missing:
        values = without(values, (values >= ends["lo"]) & (values <= ends["hi"]))
    if not is_text and are_whole(values):
        values = values.cast(pl.Int64)
    return values, lettered + present - values.count()


def _names(labels: Mapping[Any, str], is_text: bool) -> dict[str, str]:
    """The label of each code, as text. Codes that share a label stay apart."""
    own = {
        code: label.strip()
        for code, label in labels.items()
        if isinstance(code, str) == is_text and label.strip()
    }
    codes = as_text(pl.Series(list(own), dtype=pl.String if is_text else pl.Float64))
    uses = Counter(own.values())
    return {
        code: label if uses[label] == 1 else f"{label} ({code})"
        for code, label in zip(codes, own.values(), strict=True)
        if code is not None
    }


def _are_categories(codes: pl.Series, names: Mapping[str, str]) -> bool:
    """Not so an age where only 89 has a label, "89 or older", or a scale with labels only at its ends."""
    codes = codes.drop_nulls()
    labelled = codes.filter(codes.is_in(list(names)))
    return len(labelled) >= 0.9 * len(codes) and labelled.n_unique() * 3 >= codes.n_unique() * 2


def _findings(name: str, blanked: Counter[str], unnamed: list[str]) -> list[Finding]:
    findings = []
    if blanked:
        rest = f" of {quoted(blanked, most=4)} to be missing values, so they are read as missing."
        parts = f"{name} declares the codes in ", Tally(blanked.total(), "cell"), rest
        findings.append(Finding.of("declared_missing", *parts, columns=tuple(blanked), changed=True))
    if unnamed:
        message = (
            f"Only some values of {quoted(unnamed, most=4)} have labels, so the numbers are kept. For the "
            f"labels, pass --type {unnamed[0] + '=category'!r}; if a code means no answer, pass --missing."
        )
        findings.append(Finding("value_labels", message, tuple(unnamed), options=("types", "missing")))
    return findings
