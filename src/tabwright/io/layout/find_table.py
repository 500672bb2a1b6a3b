"""Finding the table in a grid, and saying what was left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.findings import Finding, Tally, quotes
from tabwright.core.schema import unused_name
from tabwright.io import errors
from tabwright.io.cells import Cells, distinct_names, name_key, wrong_width
from tabwright.io.layout.blocks import other_tables, skipped, without_blank_rows, without_side_tables
from tabwright.io.layout.footer import footer_start, interruptions, is_total, lacks_label, sum_evidence
from tabwright.io.layout.grid import Body, CellGrid, Row, is_rule, is_word, texts, usual_width
from tabwright.io.layout.header import Header, find_header, header_like
from tabwright.io.layout.pages import Titles, find_pages
from tabwright.io.layout.sections import closing_totals, find_sections, with_titles_filled
from tabwright.io.layout.subheaders import checksums
from tabwright.io.table_format import Layout, TableFormat
from tabwright.io.values.identifiers import is_named_like_key

SECTION = "section"


@dataclass
class _Rows:
    """The rows that may still be records, and what has been said of the others."""

    grid: CellGrid
    filled: np.ndarray
    findings: list[Finding] = field(default_factory=list)

    def drop(self, rows: np.ndarray) -> None:
        if len(rows):
            kept = np.ones(len(self.filled), dtype=bool)
            kept[rows] = False
            is_top = rows[-1] == len(rows) - 1
            self.grid = self.grid.take(slice(len(rows), None) if is_top else kept)
            self.filled = self.filled[kept]

    def note(self, rows: np.ndarray, what: str) -> None:
        if len(rows):
            self.findings.append(skipped(self.grid, rows, what))

    def skip(self, rows: np.ndarray, what: str) -> None:
        self.note(rows, what)
        self.drop(rows)


def find_table(grid: CellGrid, header_row: int | None = None, expected: TableFormat | None = None) -> Cells:
    """`expected` is the training table, whose names and layout settle those of a new file."""
    rows = _largest_table(grid, whole=header_row is not None)
    grid, known = rows.grid, expected.layout if expected else Layout()
    body = Body.of(grid)
    if header_row is not None:
        header = _given_header(grid, header_row)
    else:
        header = header_like(grid, body, expected) if expected else find_header(grid, body)
        header = _with_first_title(header, rows, body)
    names = header.names
    width = None if grid.widths is None or not header.rows else int(grid.widths[header.rows[-1]])
    written = {name_key(name) for name in texts(names or ())}
    awaited = [name for name in known.sections if name_key(name) not in written]

    pages = find_pages(grid, header, body, rows.filled, known.title_line if awaited else 0)
    titles = [pages.titles] if pages.titles else []
    around = np.setdiff1d(np.arange(header.data_start), header.rows)
    rows.note(around, "of titles, labels or units around the header")
    rows.note(pages.rows, "of repeated headers, titles or rules")
    rows.drop(np.concatenate([np.arange(header.data_start), pages.rows]))
    own_columns, has_total = 0, False
    if len(rows.filled):
        body = Body.of(rows.grid, has_header=False)
        has_total = _skip_footer(rows, body, known)
        if header_row is None:
            own_columns = _take_sections(rows, body, titles, len(awaited) > bool(known.title_line))
        if pages.titles:
            rows.skip(closing_totals(rows.grid, body, pages.titles), "of subtotals")
        rows.skip(interruptions(rows.grid, body, rows.filled), "of subtotals or comments")

    names, made = _with_section_names(names, rows.grid, own_columns)
    cells = _named_cells(rows.grid, names, width)
    needed = [name for name in awaited if expected and name in expected.names]
    cells = _with_sections(cells, made, [each.at(rows.grid.positions) for each in titles], needed)
    if names is None and header_row is None and not (expected and expected.headerless):
        message = (
            f"{grid.name} seems to have no header, so its columns are named column_1, column_2 and so on. "
            "If it has one, pass --header-row (header_row= in Python)."
        )
        rows.findings.append(Finding("no_header", message, serious=True, options=("header_row",)))
    below = (grid.row(index) for index in range(header.top + 1, header.data_start))
    labels = {checksum for row in below if not is_rule(row) for checksum in checksums(row)}
    layout = replace(
        cells.layout, labels=tuple(sorted(labels)), title_line=pages.title_line, has_total=has_total
    )
    return replace(cells, findings=(*rows.findings, *cells.findings), layout=layout)


def _largest_table(grid: CellGrid, whole: bool) -> _Rows:
    grid, filled, after_gap = without_blank_rows(grid)
    if not len(filled):
        raise errors.empty(grid.name)
    rows = _Rows(grid, filled)
    if not whole:
        rows.skip(other_tables(grid, filled, after_gap), "outside the largest table")
        grid, beside = without_side_tables(rows.grid)
        if beside:
            rows = _Rows(*without_blank_rows(grid)[:2], rows.findings + beside)
    return rows


def _with_first_title(header: Header, rows: _Rows, body: Body) -> Header:
    """Where there is no header, the line above the records may be the first of several titles."""
    if header.names is not None or not header.data_start:
        return header
    rest = slice(header.data_start - 1, None)
    sections = find_sections(rows.grid.take(rest), body, rows.filled[rest])
    is_title = sections and sections.is_certain and len(sections.rows) > 1
    return replace(header, data_start=rest.start) if is_title else header


def _skip_footer(rows: _Rows, body: Body, known: Layout) -> bool:
    """Returns whether the table ends in a total, or may do."""
    grid, height = rows.grid, len(rows.filled)
    end = footer_start(grid, body, known)
    rows.skip(np.arange(end, height), "of totals or notes below the table")
    if end < height and is_total(grid, end, body, known):
        return True
    is_doubtful = end > 2 and lacks_label(grid.row(end - 1), body) and sum_evidence(rows.grid, body) > 0
    if is_doubtful and not known.is_settled:
        message = (
            f" of {grid.name}, which has no label and is the sum of the rows above. If it is a total, "
            "delete it or write 'Total' in its first cell."
        )
        rows.findings.append(Finding.of("possible_total", "Kept ", grid.span(end - 1, end - 1), message))
    return is_doubtful


def _take_sections(rows: _Rows, body: Body, titles: list[Titles], expected: bool) -> int:
    """Move titles among the records into `titles`, or down their own columns, whose number is returned."""
    grid = rows.grid
    sections = find_sections(grid, body, rows.filled, expected)
    if sections is None:
        first = grid.row(0)
        is_alone = len(rows.filled) > 1 and len(texts(first)) == 1 < len(body.used)
        if is_alone and body.used[0] in body.valued and is_word(first[body.used[0]]):
            rows.skip(np.array([0]), "of titles, labels or units around the header")
        return 0
    if not sections.is_certain:
        parts = (
            *("Kept ", Tally(len(sections.rows), "row"), f" of {grid.name} that have only a first cell, "),
            *("such as ", *quotes(filter(None, sections.titles.texts), most=3)),
            ". If they are titles of sections, put a blank line above each, and they become a column.",
        )
        rows.findings.append(Finding.of("possible_sections", *parts))
        return 0
    rows.note(sections.totals, "of subtotals")
    if sections.own_columns:
        rows.grid = with_titles_filled(grid, sections)
    else:
        titles.append(sections.titles)
    rows.drop(np.union1d(sections.rows, sections.totals))
    return sections.own_columns


def _with_section_names(names: Row | None, grid: CellGrid, own_columns: int) -> tuple[Row | None, list[str]]:
    """Name the columns that only titles fill."""
    places = [i for i in range(own_columns) if grid.cells.to_series(i).count()]
    if names is None:
        return None, [f"column_{i + 1}" for i in places]
    named = list(names)
    for i in places:
        named[i] = " ".join((named[i] or unused_name(SECTION, set(texts(tuple(named))))).split())
    return tuple(named), [named[i] or "" for i in places]


def _with_sections(cells: Cells, made: list[str], titles: list[pl.Series], needed: list[str]) -> Cells:
    """Add a column for each level of titles, and an empty one for each that only the training table had."""
    frame, findings = cells.frame, []
    for column in titles:
        taken = {*frame.columns, *map(str.lower, frame.columns)}
        made = [*made, unused_name(SECTION, taken)]
        frame = frame.hstack([column.alias(made[-1])])
    if made:
        message = f"Made {quoted(made)} from the titles of the sections in {cells.name}."
        findings.append(Finding("sections", message, tuple(made)))
    if absent := [name for name in needed if name not in frame.columns]:
        frame = frame.hstack([pl.Series(name, dtype=pl.String).clear(frame.height) for name in absent])
        message = (
            f"{cells.name} has no section title, so {quoted(absent)} is missing. Add the title where the "
            "other files have it, or as a column."
        )
        findings.append(Finding("no_section", message, tuple(absent), serious=True))
    return replace(cells, frame=frame, layout=Layout(sections=tuple(made))).noting(*findings)


def _given_header(grid: CellGrid, header_row: int) -> Header:
    if header_row == 0:
        return Header(None, (), 0)
    index = int(np.searchsorted(grid.positions, header_row))
    if index == len(grid.positions) or grid.positions[index] != header_row:
        raise TabwrightError(
            f"{grid.name} has nothing at {grid.noun} {header_row}. Check --header-row (header_row= in "
            "Python)."
        )
    return Header(grid.row(index), (index,), index + 1)


def _named_cells(grid: CellGrid, header: Row | None, header_width: int | None) -> Cells:
    """Give the columns their names, and find the rows that do not line up with them."""
    written: list[str | None] = list(header or [None] * grid.cells.width)
    columns = grid.cells.get_columns()
    findings, bad_rows = [], {}
    if grid.widths is not None and len(grid.widths):
        widths = grid.widths
        usual = usual_width(widths)
        width = header_width or usual
        if (
            usual > width
            and columns[usual - 1].count()
            and widths[0] > width
            and (widths > width).mean() > 0.9
        ):
            # R and pandas leave the name of a leading column of row labels out of the header.
            labels = columns[0]
            if (
                usual == width + 1
                and labels.n_unique() == len(labels)
                and _are_row_labels(labels, written[0] or "")
            ):
                written = [None, *written[:-1]]
            message = (
                f"The header of {grid.name} has {width} fields, and its rows have {usual}. Check the names."
            )
            findings.append(Finding("short_header", message, serious=True))
            width = usual
        named = max((i + 1 for i, name in enumerate(written) if name), default=width)
        spilt = replace(grid, cells=grid.cells[:, width:]).filled() > 0 if len(columns) > width else False
        # Some programs leave out the empty cells at the end of each row. Then being short means nothing.
        trims = (widths < min(named, width)).mean() >= 0.5 or _ends_are_trimmed(
            widths, columns, min(named, width)
        )
        short = (widths < named) & (not trims)
        # A separator too many pushes an empty last cell over the edge, where it leaves no other trace.
        long = (widths > max(width, usual)) & _has_blanks(columns[width - 1], widths == width)
        for row in np.flatnonzero(spilt | short | long).tolist():
            text = (grid.separator or ",").join(cell or "" for cell in grid.row(row)[: widths[row]])
            bad_rows[row] = wrong_width(int(widths[row]), width, text)
        columns, written = columns[:width], written[:width]
    kept = [i for i, column in enumerate(columns) if written[i] or _holds_text(column)]
    if len(kept) < len(columns) and grid.widths is not None and header is not None:
        message = f"Skipped {counted(len(columns) - len(kept), 'empty column')} with no name in {grid.name}."
        findings.append(Finding("skipped_columns", message, count=len(columns) - len(kept)))
    if header is None and grid.widths is not None:
        kept = list(range(max(kept, default=0) + 1))  # Without names, a column is known by its place.
    names, renamed = distinct_names(written[i] for i in kept)
    unnamed = tuple(name for name, i in zip(names, kept, strict=True) if not written[i])
    if unnamed and header is not None:
        message = f"Named {counted(len(unnamed), 'column')} of {grid.name} that had none: {quoted(unnamed)}."
        findings.append(Finding("unnamed_columns", message, unnamed, count=len(unnamed)))
    return Cells(
        grid.name,
        pl.DataFrame({name: columns[i] for name, i in zip(names, kept, strict=True)}),
        positions=pl.Series(grid.positions),
        position_noun=grid.noun,
        bad_rows=bad_rows,
        findings=(*findings, *renamed),
        separator=grid.separator,
        headerless=header is None,
        stored_numbers=grid.stored_numbers,
    )


def _holds_text(column: pl.Series) -> bool:
    return bool(column.count()) and bool((column.str.strip_chars() != "").any())


def _has_blanks(column: pl.Series, among: np.ndarray) -> bool:
    return column.has_nulls() and column.filter(pl.Series(among)).has_nulls()


def _ends_are_trimmed(widths: np.ndarray, columns: Sequence[pl.Series], width: int) -> bool:
    """Whether short rows are common, and no full row ends in an empty cell."""
    short = int((widths < width).sum())
    return short >= max(3, 0.1 * len(widths)) and not _has_blanks(columns[width - 1], widths >= width)


def _are_row_labels(first: pl.Series, name: str) -> bool:
    """Whether the first column is text or a count, under a name that suits neither."""
    whole = first.cast(pl.Int64, strict=False)
    counts = not whole.has_nulls() and whole.is_sorted()
    is_text = not first.cast(pl.Float64, strict=False).count()
    return (counts or is_text) and not is_named_like_key(name) and "name" not in name.lower()
