"""From a file, a folder, standard input, a database or a frame to named columns of cells."""

import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.forks import refuse_if_forked
from tabwright.io.cells import Cells, name_key
from tabwright.io.errors import EmptyTableError
from tabwright.io.files.inputs import note_input
from tabwright.io.formats.detect import from_bytes, is_small_text, is_table_file, table_files
from tabwright.io.frames import is_frame
from tabwright.io.options import LAYOUT_OPTIONS, ReadOptions
from tabwright.io.table_format import TableFormat
from tabwright.io.urls import is_url

_SQLITE = b"SQLite format 3\0"


def load(source: Any, options: ReadOptions, expected: TableFormat | None = None) -> Cells:
    """`expected` is the training table, when these are new rows."""
    refuse_if_forked()
    cells = _load(source, options, expected)
    if cells.frame.is_empty() and expected is None:
        raise EmptyTableError(f"{cells.name} has a header but no rows. Check that it was saved in full.")
    return cells


def _load(source: Any, options: ReadOptions, expected: TableFormat | None) -> Cells:
    if isinstance(source, Cells):  # A partition or a sample of a large table.
        return source
    if is_frame(source):
        from tabwright.io.formats.typed_columns import from_frame

        return from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(
            "Expected a path, a database URL, a Polars, pandas or Arrow table, or a list of dicts, not "
            f"{type(source).__name__}."
        )
    if is_url(source):
        from tabwright.io.database.reading import read_database

        return read_database(str(source), options)
    if source == "":  # As a path, it would be the current folder.
        raise UsageError("The path of the table is empty. Name a file, a folder or a database URL.")
    if str(source) == "-":
        note_input(Path("/dev/stdin"))  # It may be a redirected file.
        return from_bytes("standard input", sys.stdin.buffer.read(), options, expected)
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            from tabwright.io.formats.folders import read_together

            files = table_files(path)
            note_input(*files.values())
            small = {
                n: file.read_bytes() for n, file in files.items() if is_small_text(n, file.stat().st_size)
            }
            return read_together(
                str(path), files, lambda name, *how: _from_file(files[name], *how), small, options, expected
            )
        return _from_file(path, options, expected)
    except FileNotFoundError:
        near = [file.name for file in path.parent.glob("*") if is_table_file(Path(file.name))]
        hint = suggestion(path.name, near) if near else "Check the path."
        raise TabwrightError(f"There is no file {path}. {hint}") from None
    except OSError as error:
        raise TabwrightError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from None


def _from_file(path: Path, options: ReadOptions, expected: TableFormat | None) -> Cells:
    note_input(path)
    with path.open("rb", buffering=0) as file:
        if file.seekable():
            if file.read(len(_SQLITE)) == _SQLITE:
                from tabwright.io.database.reading import read_database

                return read_database(path, options)
            file.seek(0)
        return from_bytes(str(path), file.readall(), options, expected)


def is_sqlite_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
    return False


def laid_out_like(
    read: Callable[[ReadOptions], Cells], options: ReadOptions, format: TableFormat, needed: Collection[str]
) -> Cells:
    """With the sheet, separator and header row that training was given, unless more is found without them."""
    trained = {k: v for k, v in format.options.items() if k in LAYOUT_OPTIONS and getattr(options, k) is None}
    wanted = set(map(name_key, needed))

    def found(cells: Cells) -> int:
        return len(wanted.intersection(map(name_key, cells.frame.columns)))

    attempts = []
    if trained:
        with suppress(TabwrightError):
            attempts.append(read(replace(options, **trained)))
    if not attempts:
        return read(options)
    if found(attempts[0]) < len(wanted):
        with suppress(TabwrightError):
            attempts.append(read(options))
    return max(attempts, key=found)
