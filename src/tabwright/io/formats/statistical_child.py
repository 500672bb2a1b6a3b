"""Runs pyreadstat in a process of its own, since a damaged file can crash it. Imports nothing of ours.

The arguments of `read` arrive on standard input, and its result or its error leaves on standard output.
"""

import io
import pickle
import sys
from typing import Any


def read(
    data: bytes, reader: str, encoding: str | None, catalog: str | None, most_cells: int
) -> tuple[Any, ...]:
    """The cells by column, what the file says about them, and each column's value labels."""
    import pyreadstat

    read_file = getattr(pyreadstat, reader)
    how: dict[str, Any] = {"output_format": "dict", "encoding": encoding}
    about = read_file(io.BytesIO(data), metadataonly=True, **how)[1]
    if (about.number_rows or 0) * about.number_columns > most_cells:
        return {}, about, {}
    # The library's own dates miss many formats, and its times start again after 24 hours.
    codes = {} if reader == "read_xport" else {"user_missing": True}
    cells, about = read_file(io.BytesIO(data), disable_datetime_conversion=True, **codes, **how)
    if catalog is None:
        return cells, about, about.variable_value_labels
    sets = pyreadstat.read_sas7bcat(catalog, **how)[1].value_labels
    return cells, about, {column: sets[own] for column, own in about.variable_to_label.items() if own in sets}


if __name__ == "__main__":
    result: tuple[Any, ...] | str
    try:
        result = read(*pickle.load(sys.stdin.buffer))
    except Exception as error:
        result = str(error) or type(error).__name__
    pickle.dump(result, sys.stdout.buffer)
