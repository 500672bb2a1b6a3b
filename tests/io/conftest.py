import csv
import io

import pytest

from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and give the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    def read(content, name="table.csv", target=None, **options):
        return read_table(saved(content, name), ReadOptions(**options), target=target)

    return read


@pytest.fixture
def read_column(read):
    """Read cells as the column `x` of a CSV file."""

    def read_column(cells, separator=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([["label", "x"], *(["row", cell] for cell in cells)])
        return read(text.getvalue(), **{"header_row": 1} | options)

    return read_column
