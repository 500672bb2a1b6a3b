"""A model's other tables, kept between requests for as long as their files stay as they are."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

from tabwright.io.urls import is_url
from tabwright.options import NewRowOptions
from tabwright.prediction.model import Model
from tabwright.recipe.large_tables import OpenTables
from tabwright.recipe.table_reading import expanded, places_of


class KeptTables:
    def __init__(self, model: Model, options: NewRowOptions) -> None:
        self._recipe, self._options = model.assembly.for_outputs(model.inputs), options
        given = (options.related or (), *(options.tables or {}).values())
        self._places = [place for source in given if source for place in places_of(source)]
        self._has_database = any(map(is_url, self._places))
        self._places += [place for origin in self._recipe.origins.values() for place in origin.places]
        self._lock = Lock()
        self._kept: tuple[object, OpenTables] | None = None

    def current(self) -> OpenTables:
        """A database does not say when it has changed, so it is read each time."""
        with self._lock:
            state = sorted(self._file_states())
            if self._has_database or self._kept is None or self._kept[0] != state:
                self._kept = None  # So that the old tables and the new are not held at once.
                tables = OpenTables(self._recipe.open_tables(self._options.tables, self._options)[0])
                tables.hashes = {}
                self._kept = state, tables
            return self._kept[1]

    def _file_states(self) -> Iterator[tuple[str, int, int, int]]:
        for path in map(Path, expanded([place for place in self._places if not is_url(place)])):
            # SQLite keeps its latest changes in a second file.
            for file in path.rglob("*") if path.is_dir() else (path, f"{path}-wal"):
                with suppress(OSError):
                    found = os.stat(file)
                    yield str(file), found.st_ino, found.st_size, found.st_ctime_ns + found.st_mtime_ns
