"""Finding the column names among titles, group labels and units."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

from tabwright.io.cells import name_key
from tabwright.io.layout.grid import (
    Body,
    CellGrid,
    Row,
    ends_in_page_number,
    is_rule,
    is_value,
    is_word,
    texts,
)
from tabwright.io.layout.subheaders import (
    MOST_LABEL_ROWS,
    NO_OPTION,
    comes_again,
    is_known,
    is_plainly_labels,
    is_units,
    is_unlike_records,
)
from tabwright.io.table_format import TableFormat

MOST_TITLE_ROWS = 200
_FACT = re.compile(
    r"(?i)(export|generat|creat|print|updat|prepar|download)ed\b|(report|source|author|title)\b"
)


@dataclass(frozen=True)
class Header:
    names: Row | None
    """None where the table has no header."""
    rows: tuple[int, ...]
    """The rows from which the names were taken."""
    data_start: int

    @property
    def top(self) -> int:
        return self.rows[0] if self.rows else self.data_start


def find_header(grid: CellGrid, body: Body) -> Header:
    height = grid.cells.height
    top = next((i for i in range(min(height, MOST_TITLE_ROWS)) if _starts_table(grid, i, body)), 0)
    first = grid.row(top)
    above = grid.row(top - 1) if top and not grid.follows_gap(top) and not is_rule(grid.row(top - 1)) else ()
    if height > 1 and _is_data(first, body):
        is_partial = len(texts(above)) > 1 and not any(map(is_value, above))
        if is_partial and not _counts_under(above, first, body):
            return Header(above, (top - 1,), top)  # A header that names only a few columns.
        if not (_counts_off(first, body) or (top and len(body.used) == 1)):
            return Header(None, (), top)
    header = Header(first, (top,), top + 1)
    if above and _needs_groups(first, body) and _labels_groups(above):
        header = Header(_joined(above, first), (top - 1, top), top + 1)
    while header.data_start < min(height, top + 1 + MOST_LABEL_ROWS):
        if not (longer := _with_next_row(grid, header, body)):
            break
        header = longer
    return header


def header_like(grid: CellGrid, body: Body, expected: TableFormat) -> Header:
    """A few new rows show too little to judge a header by, but the trained names are known."""
    known, height = name_counter(expected), grid.cells.height
    best = max(range(min(height, MOST_TITLE_ROWS)), key=lambda index: known(grid.row(index)))
    header = Header(grid.row(best), (best,), best + 1)
    if known(header.names) < len(expected.columns):
        header = max([header, *_joined_headers(grid)], key=lambda each: known(each.names))
    found = find_header(grid, body)
    if known(header.names) < max(known(found.names), 1):
        return Header(None, (), 0) if expected.headerless and not known(found.names) else found
    layout, start = expected.layout, header.data_start
    while start < min(height, header.data_start + MOST_LABEL_ROWS):
        row, is_last = grid.row(start), start == height - 1
        is_guessed = not layout.is_settled and start == header.data_start and is_units(row, body)
        if not is_known(row, layout.labels) and (
            is_last or not (is_guessed or is_plainly_labels(grid, start, body))
        ):
            break
        start += 1
    return replace(header, data_start=start)


def name_counter(expected: TableFormat) -> Callable[[Row | None], int]:
    """A function that counts the trained names in a row."""
    keys = {name_key(name) for name in expected.names}
    return lambda row: len(keys.intersection(name_key(cell) for cell in row or () if cell))


def _joined_headers(grid: CellGrid) -> Iterator[Header]:
    """Each way to join two or three rows near the top."""
    rows = [grid.row(index) for index in range(min(grid.cells.height, 30, 3 + 20_000 // grid.cells.width))]
    for size in (2, 3):
        for end in range(size, len(rows) + 1):
            yield Header(reduce(_joined, rows[end - size : end]), tuple(range(end - size, end)), end)


def _with_next_row(grid: CellGrid, header: Header, body: Body) -> Header | None:
    """The header with the row below it, unless that row is a record."""
    index, names = header.data_start, header.names
    assert names is not None
    row, is_last = grid.row(index), index == grid.cells.height - 1
    skipped = replace(header, data_start=index + 1)
    joined = Header(_joined(names, row), (*header.rows, index), index + 1)
    if is_last:
        return None
    if is_rule(row):
        return skipped
    # Under columns of two levels, pandas gives the index's name a row of its own.
    has_index = not names[0] and all(each[0] for each in body.rows)
    if len(header.rows) > 1 and has_index and texts(row) == [row[0]]:
        return joined
    is_labels = is_plainly_labels(grid, index, body) or is_units(row, body)
    is_names = is_unlike_records(grid, index, names, body) or (
        _is_more_names(row, names, body) and not comes_again(grid, index, body.valued[:5])
    )
    if not is_labels and not is_names:
        return None
    adds_names = any(row[i] and not names[i] for i in range(body.used[0] + 1, len(row)))
    if not adds_names and (not _needs_groups(names, body) or (is_labels and not _repeats_groups(names))):
        return skipped
    is_whole = not _needs_groups(row, body) and all(row[i] for i, name in enumerate(names) if name)
    is_whole &= not any(map(NO_OPTION.fullmatch, texts(row)))
    return joined if not is_whole or len(header.rows) > 1 else Header(row, (index,), index + 1)


def _starts_table(grid: CellGrid, index: int, body: Body) -> bool:
    """Whether a row is as wide as the table, and is no comment or `Key: value` line."""
    row = grid.row(index)
    cells = texts(row)
    if is_rule(row) and len(cells[0]) > 2:
        return False
    below = (grid.row(i) for i in range(index + 1, min(index + 3, grid.cells.height)))
    following = next((each for each in below if not is_rule(each)), None)
    if len(body.used) <= 1:
        is_title = following and body.valued and body.is_heading(following) and body.is_heading(row)
        return not (is_title or cells[0].startswith("# "))
    if len(cells) == 1:
        # A data frame's index has no name, so the header of one column beside it has a single cell.
        return (
            len(body.used) == 2
            and row[body.used[1]] is not None
            and not (following and body.is_heading(following))
        )
    if len(cells) * 2 <= min(len(body.used), body.usual_filled + 1):
        return False
    if following is None:
        return True
    more_names = not is_units(following, body) and (
        body.is_heading(following) if body.valued else len(texts(following)) > len(cells)
    )
    is_comment = cells[0].startswith(("#", "//")) and cells[0] != "#"
    if is_comment and (more_names or (following[0] or "").startswith("#")):
        return False
    if ends_in_page_number(row) and (more_names or grid.follows_gap(index + 1)):
        return False
    if len(cells) == 2 and (cells[0].endswith(":") and not cells[1].endswith(":")):
        return False
    # Above the real header, a pair is a fact about the table: "Exported, 2024-01-31".
    later = (grid.row(i) for i in range(index + 1, min(index + 8, grid.cells.height - 1)))
    is_pair = len(cells) == 2 and row[0] is not None and row[1] is not None
    is_even = grid.widths is None or grid.widths[index] == grid.widths[index + 1]
    # In a table of only text, any record would pass for the real header.
    is_narrow = len(body.used) > 2 and bool(body.valued or not is_even or _is_unlike_labels(following, body))
    if is_pair and (is_narrow or is_value(cells[1]) or _FACT.match(cells[0]) or grid.follows_gap(index + 1)):
        wide = (each for each in later if len(texts(each)) >= len(body.used) and each != row)
        return not any(_is_all_names(each, body) and not is_rule(each) for each in wide)
    # A logger describes itself in a line that has a width of its own.
    is_own = len(cells) != len(texts(following)) and bool(body.valued) and not _needs_groups(following, body)
    return bool(is_even) or not (more_names and (is_own or grid.follows_gap(index + 1)))


def _is_all_names(row: Row, body: Body) -> bool:
    if not body.valued:
        return len(body.used) > 2
    return body.values_and_words(row)[1] == len(body.valued) and not is_units(row, body)


def _is_data(row: Row, body: Body) -> bool:
    """Whether the first row is a record, as opposed to names, some of which may be years or dates."""
    values, words = body.values_and_words(row)
    if words or not values or any(is_value(row[i]) and _holds_only_words(body, i) for i in body.used):
        return False
    written = [cell for i in body.valued if (cell := row[i]) is not None]
    below = [cell for each in body.rows for i in body.valued if row[i] and (cell := each[i]) is not None]

    def share(pattern: str, cells: list[str]) -> float:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) / max(len(cells), 1)

    for label in (r"(19|20)\d\d(\.0)?", r"\d+[-/]\d.*", r".*[A-DF-Za-df-z%+].*"):
        if share(label, written) == 1 and share(label, below) < 0.5:
            return False
    # A data frame's index has no name.
    return not (row[0] is None and 0 in body.used and all(each[0] for each in body.rows))


def _counts_off(row: Row, body: Body) -> bool:
    """Whether a row's values are a series, as those of the records are not."""
    rows = [each for each in body.rows if _is_series([each[i] or "" for i in body.valued])]
    return _is_series([cell for i in body.valued if (cell := row[i])]) and len(rows) * 2 < len(body.rows)


def _counts_under(upper: Row, row: Row, body: Body) -> bool:
    """Whether a series numbers the columns of a group. Under `x,y,z,` it is just a record."""
    spans = len(texts(upper)) * 2 < len(body.used) or not row[0] or row[0] == upper[0]
    return spans and _counts_off(row, body)


def _holds_only_words(body: Body, column: int) -> bool:
    return column not in body.valued and not any(is_value(row[column]) for row in body.rows)


def _is_series(cells: list[str]) -> bool:
    """Whether numbers count off columns: 0, 1, 2, or a long run of wavelengths."""
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return False
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    if len(numbers) >= 8:
        return min(steps) > 0 or max(steps) < 0
    return steps == {1} and cells[0] in ("0", "1") and (len(numbers) > 2 or cells[0] == "0")


def _is_more_names(row: Row, names: Row, body: Body) -> bool:
    if not body.valued:
        return _repeats_groups(names) and not _needs_groups(row, body) and _is_unlike_labels(row, body)
    values, words = body.values_and_words(row)
    if _needs_groups(names, body) and values and not words:
        # Years under group labels, as in "Sales: 2023, 2024".
        is_names = not _is_data(row, body) or _counts_under(names, row, body)
        return is_names and any(names[i] is None for i in body.valued[1:])
    if values or not words:
        return False
    if any(row[i] == each[i] for each in body.rows if each != row for i in body.used if row[i]):
        return False
    said = {row[i] for i in body.valued if is_word(row[i])}
    named = [i for i in body.valued if row[i] or names[i]]
    return words == len(named) and (len(said) > 1 or _needs_groups(names, body))


def _repeats_groups(row: Row) -> bool:
    return any(left is not None and left == right for left, right in pairwise(row))


def _is_unlike_labels(row: Row, body: Body) -> bool:
    """Whether a row has none of the labels that fill the table's columns of few values."""
    columns = {i: [each[i] for each in body.rows if each != row] for i in body.used}
    few = {i: set(cells) for i, cells in columns.items() if len(set(cells)) * 4 <= len(cells)}
    return bool(few) and not any(row[i] in labels for i, labels in few.items())


def _needs_groups(row: Row, body: Body) -> bool:
    """Whether a row fails to give each column a name of its own. An unnamed index is no failure."""
    cells = [row[i] for i in body.used]
    named = [cell for cell in cells if cell is not None]
    return len(set(named)) < len(named) or None in cells[1:] or (cells[:1] == [None] and len(cells) > 2)


def _labels_groups(upper: Row) -> bool:
    """A title is alone at the left; group labels stand above the columns that they group."""
    return any(cell is not None for cell in upper[1:]) and not (upper[0] or "").endswith(":")


def _joined(upper: Row, lower: Row) -> Row:
    """A merged cell has its text at its left end, and covers the names below it up to the next one."""
    names, group = [], None
    for above, below in zip(upper, lower, strict=True):
        group = above or (group if below else None)
        option = None if group and NO_OPTION.fullmatch(below or "") else below
        names.append(" ".join(dict.fromkeys(part for part in (group, option) if part)) or None)
        group = group if below else None
    return tuple(names)
