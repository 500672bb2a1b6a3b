"""Fuzz the parsers of values, layouts and JSON. Needs `pip install atheris`.

    python benchmarks/fuzz_reading.py numbers|marks|durations|dates|layout|json -max_total_time=60 -timeout=10

Any error but a `TabwrightError` is a fault, as is a hang, a lost row or a plain number that changes.
"""

import math
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import polars as pl

with atheris.instrument_imports(include=["tabwright"]):
    from tabwright.core.errors import TabwrightError
    from tabwright.tables import ReadOptions, read_like, read_table

# Each byte picks a token, so that most inputs get past the first check.
DIGITS = ["0", "1", "2", "9", "00", "12", "31", "99", "123", "999", "2024", "9" * 18]
TOKENS = {
    "numbers": [
        *DIGITS * 2,
        *".,.,.,-+()$€% '−eEkMB",
        "kg",
        "USD",
        "Rs.",
        "e308",
        "\xa0",
        "٣",
        "NA",
        *"\n" * 6,
    ],
    "marks": [
        *DIGITS * 2,
        *"..,,<>≤=-$€%:*  ",
        *["CR", " DR", " Cr.", " p", " be", " s", " (e)", "[1]", " lbs", "LOD", "-1", "-8", "98"],
        *"\n" * 10,
    ],
    "durations": [*DIGITS * 2, *"::::..,-+  dhmsPT", "59", "13:45", " days ", " min", "NA", *"\n" * 7],
    "dates": [
        *DIGITS * 2,
        *"--//..::  TZ+,h",
        "Jan",
        "pm",
        "UTC",
        "2024-01-31",
        "03/04/",
        "09:05",
        *["-19", "05JAN", " a. m.", "오후", "Q1", "00.00.", "__/", "+05:30", "-04:00", " Uhr"],
        *"\n" * 5,
    ],
    "layout": [
        *DIGITS,
        *',,,,,,;;\t|"" #\r\0',
        *["a", "b", "name", "Total", "kg", "Note:", "1.5", "-", "NA", "1/2/2024", "sep=", "'=", "^a$", "*"],
        *["a,b,c\n", "x,1,2\n", "y,3,4.5\n", ",,\n", *"\n" * 8],
    ],
    "json": [
        *DIGITS[:4],
        *"{}[],:\n",
        '"a":',
        '"columns":',
        '"data":',
        "null",
        "true",
        "1.5",
        '"x"',
        '{"a":1}',
        "[1]",
    ],
}


TYPES = {
    "numbers": ["number"],
    "marks": ["number"],
    "durations": ["number", "duration", "h:mm"],
    "dates": ["date", "time"],
}


def check_column(text: str, kinds: list[str]) -> None:
    cells = text.split("\n")
    frame = pl.DataFrame({"x": cells})
    with suppress(TabwrightError):
        read_table(frame)
        read_table(frame, target="x")
    for types in ({}, *({"x": kind} for kind in kinds)):
        with suppress(TabwrightError):
            first = read_table(frame, ReadOptions(types=types, keep_sentinels=True))
            again = read_like(frame, first.format, needed=["x"])
            assert first.frame.height == again.frame.height == len(cells)
            if first.schema["x"].kind == "number" and not first.format.columns[0].duration:
                for cell, value in zip(cells, first.frame["x"], strict=True):
                    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,2})?", cell):
                        assert math.isclose(value, float(cell)), (cell, value)


def check_file(text: str, path: Path) -> None:
    path.write_bytes(text.encode())
    options = ReadOptions(encoding="utf-8")
    with suppress(TabwrightError):
        first = read_table(path, options)
        assert first.frame.height == len(first.notes) == len(first.bad_rows)
        read_like(path, first.format, options, needed=first.format.names)


def main() -> None:
    parser = sys.argv.pop(1)
    tokens, folder = TOKENS[parser], tempfile.TemporaryDirectory()

    def one_input(data: bytes) -> None:
        text = "".join(tokens[byte % len(tokens)] for byte in data)
        try:
            if parser in TYPES:
                check_column(text, TYPES[parser])
            else:
                check_file(text, Path(folder.name, "fuzz.json" if parser == "json" else "fuzz.csv"))
        except BaseException:
            print(f"Input: {text!r}", file=sys.stderr)
            raise

    atheris.Setup([*sys.argv, "-max_len=80", "-len_control=0"], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
