"""Random tables, written in random dialects by the standard library, read back as they were."""

import csv
import io
import random
from datetime import date, datetime, timedelta

import polars as pl
import pytest

from tabwright.io.formats import delimited
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table

WORDS = [
    "oak",
    "elm, old",
    'the "big" ash',
    "fir;pine",
    "yew|box",
    "two\nlines",
    "né à Évry",
    '3" nail',
    "it's",
]
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]


def random_column(dice, height, marks):
    """True values, and how they are written."""
    kind = dice.choice(["whole", "money", "float", "date", "moment", "word", "code", "flag"])
    if kind == "whole":
        values = [dice.randint(-(10**7), 10**7) for _ in range(height)]
        cells = [dice.choice(["{}", "{:,}"]).format(value).translate(marks) for value in values]
    elif kind == "money":
        values = [dice.randint(-(10**7), 10**7) / 100 for _ in range(height)]
        form, minus = dice.choice(["${}", "{} €", "{}%", "{} kg"]), dice.choice(["-{}", "({})", "{}-"])
        sizes = [form.format(f"{abs(value):,.2f}".translate(marks)) for value in values]
        cells = [minus.format(size) if value < 0 else size for size, value in zip(sizes, values, strict=True)]
    elif kind == "float":
        values = [dice.gauss(0, 1) * 10 ** dice.randint(-8, 8) for _ in range(height)]
        cells = [repr(value).translate(marks) for value in values]
    elif kind in ("date", "moment"):
        days = [date(2021, 3, 25)] + [
            date(1990, 1, 1) + timedelta(dice.randrange(15_000)) for _ in range(height - 1)
        ]
        values, form = days, dice.choice(DATE_FORMS)
        if kind == "moment":
            values = [
                datetime(*day.timetuple()[:3]) + timedelta(seconds=dice.randrange(86_400)) for day in days
            ]
            form += dice.choice([" %H:%M:%S", " %I:%M:%S %p"])
        cells = [value.strftime(form) for value in values]
    elif kind == "flag":
        values, words = (
            [dice.random() < 0.5 for _ in range(height)],
            dice.choice([("no", "yes"), ("FALSE", "TRUE")]),
        )
        cells = [words[value] for value in values]
    else:
        codes = ["00417"] + [f"{dice.randrange(20_000):05}" for _ in range(height - 1)]
        values = cells = codes if kind == "code" else dice.choices(WORDS, k=height)
    gaps, word = (
        [row > 0 and dice.random() < 0.1 for row in range(height)],
        dice.choice(["", "NULL", "N/A", "?"]),
    )
    return (
        [None if gap else value for gap, value in zip(gaps, values, strict=True)],
        [word if gap else cell for gap, cell in zip(gaps, cells, strict=True)],
    )


def random_file(seed):
    dice = random.Random(seed)
    height, width = dice.randint(6, 40), dice.randint(2, 6)
    marks = str.maketrans(",.", dice.choice([",.", ".,", " ,"]))
    labels = [f"item {row}x" for row in range(height)]
    values, cells = zip(
        (labels, labels), *(random_column(dice, height, marks) for _ in range(width)), strict=True
    )
    names = [f"field {letter}" for letter in "abcdefg"[: width + 1]]
    rows = [names, *zip(*cells, strict=True)]
    if dice.random() < 0.3:
        rows.insert(dice.randrange(len(rows)), dice.choice([[], [""] * len(names)]))
    above = dice.choice([[], [], [["Yearly report"], []], [["Made by:", "Ann"], ["Pages", "3"]]])
    below = dice.choice([[], [], [[], ["Source: our own records"]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=dice.choice(",;\t|"),
        quoting=dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=dice.choice(["\n", "\r\n"]),
    ).writerows(above + rows + below)
    content = text.getvalue().encode(dice.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return content, names, list(zip(*values, strict=True))


@pytest.mark.parametrize("seed", [*range(30), 176])
def test_random_tables_read_back(saved, seed):
    content, names, rows = random_file(seed)
    reading = read_table(path := saved(content))
    assert (reading.frame.columns, reading.frame.rows()) == (names, rows)
    assert reading.notes.count() == 0
    assert read_like(path, reading.format, needed=names).frame.rows() == rows


@pytest.mark.parametrize("seed", range(60))
def test_the_quick_splitter_agrees_with_the_careful_one(monkeypatch, seed):
    dice = random.Random(seed)
    cells = ["a", "", "1", '"x,y"', '"p\nq"', '""', '"a""b"'] * 25 + [
        '3"',
        ' "z"',
        '"a "b" c"',
        "r\rs",
        "u,v",
    ]
    ending = dice.choice(["\n", "\r\n", "\r"])
    rows = [",".join(dice.choices(cells, k=dice.choice([3] * 30 + [0, 2, 4]))) for _ in range(80)]
    data = ("a,b,c" + ending + ending.join(rows)).encode()
    careful = delimited.split("t", data, ",")
    monkeypatch.setattr(delimited, "HEAD_BYTES", 1)
    monkeypatch.setattr(delimited, "IRREGULAR_BYTES", 1)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    quick = delimited.split("t", data, ",")
    assert quick.cells.equals(careful.cells.select(pl.col(quick.cells.columns)))
    assert (quick.positions.tolist(), quick.widths.tolist()) == (
        careful.positions.tolist(),
        careful.widths.tolist(),
    )
