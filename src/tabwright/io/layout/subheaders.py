"""The rows between the column names and the records: units, codes, questions and answer options."""

import re
import zlib

from tabwright.io.layout.grid import Body, CellGrid, Row, is_rule, is_value, is_word, texts
from tabwright.io.values.numbers import ATTACHED_UNITS

MOST_LABEL_ROWS = 6
NO_OPTION = re.compile(r"(?:Open-Ended )?Response")
"""What SurveyMonkey writes under a question that has a single column."""
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[$€£#-]|[A-Z]{3}|\S{1,6}/\S{1,8}|#[a-z_]+(?: ?\+\w+)*"
    r"|(?i:units?|counts?|number|numeric|text|date(?:time)?|str(?:ing)?|(?:int|float)\d*|integer|double|percent"
    r"|bool(?:ean)?|(?:var)?char(?:\(\d+\))?|continuous|discrete"
    r"|y{2,4}\Wm+\Wd+|deg\w*|dollars|euros|metres|meters|seconds|minutes|hours)"
)
_CODE = re.compile(r"[A-Za-z]{1,4}_?\d{1,4}(?:[._]?\w{1,4})?")
_FIELD_FORMAT = re.compile(r"\d+[sdn]")


def checksums(row: Row) -> list[int]:
    return [zlib.crc32(cell.encode()) for cell in texts(row)]


def is_known(row: Row, labels: tuple[int, ...]) -> bool:
    """Whether a row has the labels of an earlier file. A ticked option repeats its label, beside a key."""
    known = set(labels)
    others = [
        cell for cell, checksum in zip(texts(row), checksums(row), strict=True) if checksum not in known
    ]
    if not others:
        return True
    return len(others) * 4 < len(texts(row)) and row[0] not in others and not any(map(is_value, others))


def is_plainly_labels(grid: CellGrid, index: int, body: Body) -> bool:
    """Whether a row is written as no record is, so that it can be told in a table of any size."""
    row = grid.row(index)
    return (
        is_rule(row)
        or _is_from_survey(grid, index)
        or _is_codes(row, body)
        or (_has_new_words(row, body) and _names_units(row, body))
    )


def is_units(row: Row, body: Body) -> bool:
    """Units that are known as such, or any words that stand only above values."""
    if not _has_new_words(row, body):
        return False
    always = (i for i in body.used if all(each[i] for each in body.rows if each != row))
    is_unlabelled = any(row[i] is None for i in always if i not in body.valued) and not _beside(row, body)
    # Alone at the left, a word is more likely the title of a section.
    is_alone = len(texts(row)) == 1 and row[body.used[0]] is not None
    return _names_units(row, body) or (is_unlabelled and not is_alone and not body.values_and_words(row)[0])


def is_unlike_records(grid: CellGrid, index: int, names: Row, body: Body) -> bool:
    """Whether a row of words differs in several ways from what its columns hold further down."""
    row = grid.row(index)
    others = [each for each in body.rows if each != row]
    if body.values_and_words(row)[0] or len(texts(row)) < 2 or not others:
        return False
    foreign, options = set[int | str | None](), 0
    for i in (i for i in body.used if is_word(row[i])):
        cells = [each[i] for each in others]
        levels = set(cells) - {None}
        if levels == {row[i]} and None in cells:
            options += 1  # The column of a tick box holds its label or nothing.
        elif row[i] in levels:
            return False
        elif i in body.valued:
            foreign.add(row[i])  # "absent" in several columns is one sign.
        elif len(levels) * 4 <= len(cells):
            foreign.add(i)
    lacks_key = any(names[i] and not row[i] and all(each[i] for each in others) for i in body.used[:2])
    unnamed = [i for i in range(body.used[0] + 1, len(row)) if not names[i] and (row[i] or i in body.used)]
    names_the_rest = bool(unnamed) and all(row[i] for i in unnamed) and bool(foreign or options)
    if len(foreign) + lacks_key < 3 and not (lacks_key and names_the_rest):
        return False
    telling = [i for i in body.used if i in foreign or (i in body.valued and row[i] in foreign)]
    return not comes_again(grid, index, telling[:12])


def comes_again(grid: CellGrid, index: int, columns: list[int]) -> bool:
    """Whether a row's words are among the cells below, other than in a repeat of the row."""
    row = grid.row(index)
    return any(
        grid.row(index + 1 + later) != row
        for i in columns
        if is_word(row[i])
        for later in (grid.cells.to_series(i)[index + 1 :] == row[i]).arg_true().head(20)
    )


def _is_from_survey(grid: CellGrid, index: int) -> bool:
    """Qualtrics ends its header with a row of import IDs. SurveyMonkey leaves the first cell empty."""
    near = (grid.row(i) for i in range(index, min(index + 2, grid.cells.height)))
    if any(_IMPORT_ID.match(texts(row)[0]) for row in near):
        return True
    row = grid.row(index)
    fillers = [i for i, cell in enumerate(row) if cell and NO_OPTION.fullmatch(cell)]
    upper = grid.row(index - 1)
    has_options = any(cell and not name for cell, name in zip(row, upper, strict=True))
    is_placed = row[0] in (None, upper[0]) or has_options or len(fillers) > 1
    return bool(fillers) and is_placed and not comes_again(grid, index, fillers[:5])


def _is_codes(row: Row, body: Body) -> bool:
    """Such as `(1), (2), (3)`, `Q1, Q2, Q3` or the field formats `5s, 20d, 14n`, above other things."""
    cells = texts(row)
    if len(cells) < max(3, len(body.used) - 1):
        return False
    others = [each for each in body.rows if each != row]
    numbers = [str(number) for number in range(1, len(cells) + 1)]
    if [cell.strip("()[]") for cell in cells] == numbers:
        worded = (i for i in body.used if row[i] and any(is_word(each[i]) for each in others))
        return cells != numbers or any(not any(is_value(each[i]) for each in others) for i in worded)
    return any(body.values_and_words(row)) and any(
        all(map(form.fullmatch, cells))
        and not any(form.fullmatch(each[i] or "") for each in others for i in body.valued)
        for form in (_CODE, _FIELD_FORMAT)
    )


def _has_new_words(row: Row, body: Body) -> bool:
    """Whether a row has words where the records have values. A unit such as `1/s` may pass for a value."""
    values, words = body.values_and_words(row)
    return words > 2 * values and not any(
        each[i] == row[i] for each in body.rows for i in body.valued if is_word(row[i]) and each != row
    )


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell) or ATTACHED_UNITS.fullmatch(cell))


def _beside(row: Row, body: Body) -> bool:
    """Whether a row has text in the columns of text, as the record "Bob, TBA" does."""
    return any(not _is_unit(cell) for i in body.used if i not in body.valued and (cell := row[i]))


def _names_units(row: Row, body: Body) -> bool:
    cells = texts(row)
    return sum(map(_is_unit, cells)) * 2 >= len(cells) and (
        not _beside(row, body) or body.values_and_words(row)[1] > 1
    )
