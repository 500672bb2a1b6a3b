"""Small files that are split together give what reading each alone gives."""

import random
import shutil

import pytest

from tabwright.io.formats import detect, small_files
from tabwright.io.read.table import read_table

HEADER = "shop,day,units,price"
ODDITIES = {
    "title": lambda lines: ["Sales report", "", *lines],
    "units": lambda lines: [lines[0], ",,count,EUR", *lines[1:]],
    "rule": lambda lines: [*lines[:3], "---,---,---,---", *lines[3:]],
    "total": lambda lines: [*lines, "Total,,999,1000.5"],
    "bare sum": lambda lines: [lines[0], "a,2024-01-02,1234,1.5", "b,2024-01-03,4321,2.25", ",,5555,3.75"],
    "average": lambda lines: [lines[0], "a,2024-01-02,2,1.5", "b,2024-01-03,4,2.5", "Average,,3,2.0"],
    "subtotal": lambda lines: [*lines[:3], "Subtotal,,12,30.5", *lines[3:]],
    "note": lambda lines: [*lines, "Source: the tills,,,"],
    "comment": lambda lines: [*lines[:2], "# checked", *lines[2:]],
    "blank rows": lambda lines: [*lines[:2], "", " , , , ", *lines[2:]],
    "header again": lambda lines: [*lines[:3], HEADER.upper(), *lines[3:]],
    "ragged": lambda lines: [*lines[:2], lines[2] + ",7", *lines[3:]],
    "stray quotes": lambda lines: [*lines, '5" x,2024-01-02,3,"4.5'],
    "two lines": lambda lines: [
        lines[0],
        '"North\nside",2024-01-02,3,4.5',
        *lines[1:],
        "x,2024-01-02,?!,1.5",
    ],
    "guarded": lambda lines: [*lines, "'=A1,2024-01-02,3,4.5"],
    "accents": lambda lines: [*lines, "Zoë,2024-01-02,3,4.5"],
    "byte order mark": lambda lines: ["\ufeff" + lines[0], *lines[1:]],
    "other order": lambda lines: [",".join(line.split(",")[::-1]) for line in lines],
    "no rows": lambda lines: lines[:1],
}


def records(seed):
    draw = random.Random(seed).randint
    rows = (f"s{draw(1, 5)},2024-01-{draw(10, 28)},{draw(1, 60)},{draw(100, 999) / 100}" for _ in range(6))
    return [HEADER, *rows]


@pytest.mark.parametrize(("ending", "zipped"), [("\n", False), ("\r\n", True)])
def test_odd_files_among_plain_ones(tmp_path, monkeypatch, ending, zipped):
    (source := tmp_path / "days").mkdir()
    for number in range(60):
        lines = records(number)
        if number % 3 == 1 and number // 3 < len(ODDITIES):
            lines = list(ODDITIES.values())[number // 3](lines)
        (source / f"{number:02}.csv").write_bytes((ending.join(lines) + ending * (number % 2)).encode())
    source = shutil.make_archive(source, "zip", source) if zipped else source
    alone, find_table = [], detect.find_table
    monkeypatch.setattr(detect, "find_table", lambda *given: alone.append(1) or find_table(*given))

    together = read_table(source)
    assert len(alone) < 30
    monkeypatch.setattr(small_files, "_FEWEST_FILES", 1000)
    apart = read_table(source)
    assert together.frame.equals(apart.frame)
    assert together.notes.equals(apart.notes)
    assert (together.findings, together.format) == (apart.findings, apart.format)
