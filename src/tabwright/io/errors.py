"""The errors that all formats share: files that are empty, damaged, or larger than any real table."""

import os
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError

# Past these limits, a file is far more likely damaged or hostile than real.
MOST_COLUMNS = 100_000
LONGEST_CELL = 10_000_000
DEEPEST_NESTING = 32
MOST_EMPTY_CELLS = 50_000_000
"""Of those that a file implies without spelling them out, as a sheet does with one value in a far corner."""

UNPACKED_VARIABLE = "TABWRIGHT_MAX_UNPACKED_MB"
MOST_UNPACKED_MB = 4_000
ALWAYS_UNPACKED_MB = 256
HIGHEST_PACKING_RATIO = 200


class EmptyTableError(TabwrightError):
    """A source has no rows."""


def most_unpacked_bytes(packed: int) -> int:
    """Real tables shrink some 3 to 30 times, and files built to exhaust memory a thousand times or more."""
    if given := os.environ.get(UNPACKED_VARIABLE):
        if not given.isdecimal():
            raise UsageError(f"{UNPACKED_VARIABLE} must be a whole number of megabytes, not {given!r}.")
        return int(given) * 10**6
    return min(max(ALWAYS_UNPACKED_MB * 10**6, packed * HIGHEST_PACKING_RATIO), MOST_UNPACKED_MB * 10**6)


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > (most := most_unpacked_bytes(packed)):
        raise TabwrightError(
            f"{name} unpacks to more than {most // 10**6:,} MB, the limit for a file of its size. "
            f"If you trust it, set {UNPACKED_VARIABLE} to a higher number."
        )


def check_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise TabwrightError(
            f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Check that each record is on a row of its own, or keep fewer columns."
        )


def check_empty_cells(name: str, count: int) -> None:
    if count > MOST_EMPTY_CELLS:
        raise TabwrightError(
            f"{name} spans more than {MOST_EMPTY_CELLS:,} empty cells, which is the limit. "
            "Remove the stray values that lie far outside the table."
        )


def cell_too_long(name: str, place: str) -> TabwrightError:
    return TabwrightError(
        f"{name}, {place}: a cell is longer than {LONGEST_CELL:,} characters, which is the limit. "
        "Shorten it, or look there for a quote that is never closed."
    )


def nested_too_deeply(name: str) -> TabwrightError:
    return TabwrightError(
        f"{name} is nested more than {DEEPEST_NESTING} levels deep, which is the limit. Flatten its records."
    )


def damaged(name: str, cause: object) -> TabwrightError:
    reason = str(cause).partition("\n")[0]
    return TabwrightError(f"{name} is damaged or cut short ({reason}). Save or copy it again.")


def empty(name: str) -> TabwrightError:
    return EmptyTableError(f"{name} is empty. Check that it was saved in full.")


def check_in_reach(name: str, file: Path) -> None:
    if not file.is_file():
        raise TabwrightError(f"{name} is gone, or an executor cannot reach it. Put it in a shared folder.")
