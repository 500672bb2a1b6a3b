"""Fuzz the parsers of values, layouts and JSON. Needs `pip install atheris`.

    python benchmarks/fuzz_reading.py PARSER -max_total_time=60 -timeout=10

PARSER is numbers, marks, durations, dates, words, layout or json; or a folder of files to damage.

Any error but a `TabwrightError` is a fault, as is a hang, a lost row or a plain number that changes.
"""

import io
import math
import re
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import polars as pl

with atheris.instrument_imports(include=["tabwright"]):
    from tabwright.core.errors import TabwrightError
    from tabwright.io.new_rows.table import read_like
    from tabwright.io.options import ReadOptions
    from tabwright.io.read.table import read_table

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
    "words": [*"aAbBmMWß İ-_.01", "mW", "basic", "BASIC", "yes", "No", "NA", "ab-12", "9" * 19, *"\n" * 8],
    "layout": [
        *DIGITS,
        *',,,,,,;;\t|"" #\r\0',
        *["a", "b", "name", "Total", "kg", "Note:", "1.5", "-", "NA", "1/2/2024", "sep=", "'=", "^a$", "*"],
        *["Response", "Total for a", "Page 1", "-----", "   ", "\f", "é", "a,,\n", "---+---\n"],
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
    "words": ["category", "boolean"],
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


def damaged(content: bytes, edits: bytes) -> bytes:
    """With a few bytes changed: in a zip, those of a member, or only the checksum would be tested."""
    if edits and content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
            for place, name in enumerate(names := old.namelist()):
                new.writestr(name, damaged(old.read(name), edits[1:] * (place == edits[0] % len(names))))
        return out.getvalue()
    changed = bytearray(content)
    for start in range(0, min(len(edits) - 2, 12) if content else 0, 3):
        changed[int.from_bytes(edits[start : start + 2]) % len(changed)] = edits[start + 2]
    return bytes(changed)


def main() -> None:
    parser = sys.argv.pop(1)
    folder, samples = (
        tempfile.TemporaryDirectory(),
        [] if parser in TOKENS else sorted(Path(parser).iterdir()),
    )

    def one_input(data: bytes) -> None:
        if samples:
            sample = samples[sum(data[:1]) % len(samples)]
            (file := Path(folder.name, sample.name)).write_bytes(damaged(sample.read_bytes(), data[1:]))
            with suppress(TabwrightError):
                read_table(file)
            return
        tokens = TOKENS[parser]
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
