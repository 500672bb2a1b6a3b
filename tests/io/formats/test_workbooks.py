"""One sheet, saved in each format, gives one table."""

import io
import struct
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
import xlwt
from odf import number, opendocument, style, table

from tabwright import TabwrightError
from tabwright.io.formats.workbooks import sheets
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table

PER_CENT, PADDED, HOURS, CLOCK, ORNAMENT = "0.0%", "00000", "[h]:mm:ss", "hh:mm:ss", '0"%"'


def cells_of(rows):
    """A cell is a value, or a value and its number format."""
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            if cell is not None:
                yield r, c, *(cell if isinstance(cell, tuple) else (cell, "General"))


def xlsx(file, rows, merge, from_1904):
    book = openpyxl.Workbook()
    book.epoch = datetime(1904, 1, 1) if from_1904 else book.epoch
    for r, c, value, format in cells_of(rows):
        book.active.cell(r + 1, c + 1, value).number_format = format
    if merge:
        book.active.merge_cells(f"A{merge[0] + 1}:A{merge[1] + 1}")
    book.save(file)


def xls(file, rows, merge, from_1904):
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    sheet = book.add_sheet("data")
    for r, c, value, format in cells_of(rows):
        sheet.write(r, c, value, xlwt.easyxf(num_format_str=format))
    if merge:
        sheet.merge(*merge, 0, 0)
    book.save(file)


def xlsb(file, rows, merge, from_1904):
    def record(kind, body=b""):
        return (
            (bytes([kind & 0x7F | 0x80, kind >> 7]) if kind > 127 else bytes([kind]))
            + bytes([len(body)])
            + body
        )

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    formats = ["General", PER_CENT, PADDED, HOURS, CLOCK, ORNAMENT]
    count = struct.pack("<I", len(formats))
    styles = record(615, count)
    styles += b"".join(
        record(44, struct.pack("<H", 164 + n) + string(code)) for n, code in enumerate(formats)
    )
    styles += record(616) + record(617, count)
    styles += b"".join(record(47, struct.pack("<HH12x", 0, 164 + n)) for n in range(len(formats))) + record(
        618
    )
    sheet = record(129) + record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)) + record(145)
    for r, c, value, format in cells_of(rows):
        sheet += record(0, struct.pack("<I13x", r))
        place = struct.pack("<II", c, formats.index(format))
        sheet += (
            record(6, place + string(value))
            if isinstance(value, str)
            else record(5, place + struct.pack("<d", value))
        )
    sheet += record(146)
    if merge:
        sheet += (
            record(177, struct.pack("<I", 1)) + record(176, struct.pack("<4I", *merge, 0, 0)) + record(178)
        )
    book = record(153, struct.pack("<II", from_1904, 0) + string(""))
    book += (
        record(156, struct.pack("<II", 0, 1) + string("rId1") + string("data")) + record(144) + record(132)
    )
    links = '<Relationships><Relationship Id="{}" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("_rels/.rels", links.format("rId1", kinds + "officeDocument", "xl/workbook.bin"))
        archive.writestr(
            "xl/_rels/workbook.bin.rels", links.format("rId1", kinds + "worksheet", "worksheets/sheet1.bin")
        )
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/styles.bin", styles)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(130))


def ods(file, rows, merge, from_1904):
    book = opendocument.OpenDocumentSpreadsheet()
    hours, padded = number.TimeStyle(name="N1", truncateonoverflow="false"), number.NumberStyle(name="N2")
    padded.addElement(number.Number(minintegerdigits=5, decimalplaces=0))
    names = {HOURS: "N1", PADDED: "N2"}
    for each in (
        hours,
        padded,
        *(style.Style(name=f"c{n}", family="table-cell", datastylename=n) for n in names.values()),
    ):
        book.styles.addElement(each)
    if from_1904:
        book.spreadsheet.addElement(settings := table.CalculationSettings())
        settings.addElement(table.NullDate(datevalue="1904-01-01"))
    book.spreadsheet.addElement(sheet := table.Table(name="R&D"))
    cells = {(r, c): (value, format) for r, c, value, format in cells_of(rows)}
    for r, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for c in range(len(row)):
            value, format = cells.get((r, c), (None, None))
            own = {"stylename": f"c{names[format]}"} if format in names else {}
            if merge and (r, c) == (merge[0], 0):
                own["numberrowsspanned"] = merge[1] - merge[0] + 1
            if isinstance(value, str):
                own |= {"valuetype": "string", "stringvalue": value}
            elif format in (HOURS, CLOCK):
                own |= {
                    "valuetype": "time",
                    "timevalue": "PT{:02}H{:02}M00S".format(*divmod(round(value * 1440), 60)),
                }
            elif value is not None:
                own |= {"valuetype": "percentage" if format == PER_CENT else "float", "value": value}
            line.addElement(table.TableCell(**own) if own else table.CoveredTableCell())
    book.save(file)


@pytest.fixture(params=[xlsx, xls, xlsb, ods], ids=lambda write: write.__name__)
def sheet(request, saved):
    def sheet(*rows, merge=None, from_1904=False, name="t"):
        request.param(file := io.BytesIO(), rows, merge, from_1904)
        return saved(file.getvalue(), f"{name}.{request.param.__name__}")

    return sheet


def column(sheet, *cells):
    return read_table(sheet(["k", "x"], *(["a", cell] for cell in cells))).frame["x"].to_list()


def test_per_cents_are_read_as_shown(sheet):
    assert column(sheet, (0.07, PER_CENT), (-0.125, PER_CENT), (1.5, PER_CENT)) == [7, -12.5, 150]
    assert column(sheet, (7, ORNAMENT), (12, ORNAMENT)) == [7, 12]


def test_new_rows_have_the_scale_of_training(sheet, read):
    new = sheet(["k", "x"], ["a", (0.5, PER_CENT)])
    for trained, expected in (("7%", 50), ("0.07", 0.5)):
        assert read_like(new, read(f"k,x\na,{trained}\n").format, needed=["x"]).frame["x"][0] == expected


def test_a_column_that_is_only_partly_shown_as_per_cents_has_one_scale(sheet):
    assert column(sheet, (0.07, PER_CENT), 0.5, (0.25, PER_CENT)) == [7, 50, 25]
    assert column(sheet, 0.07, (0.5, PER_CENT), 0.25) == [0.07, 0.5, 0.25]
    assert column(sheet, (0.07, PER_CENT), 50, (0.25, PER_CENT)) == [7, 50, 25]


def test_padded_codes(sheet):
    assert column(sheet, (501, PADDED), (10001, PADDED)) == ["00501", "10001"]


def test_durations_are_seconds_and_clock_times_are_not(sheet):
    assert column(sheet, (0.125, HOURS), (1.75, HOURS)) == [10_800, 151_200]
    assert column(sheet, (0.125, HOURS), (0.5, HOURS)) == [10_800, 43_200]
    assert column(sheet, (0.125, CLOCK), (0.5, CLOCK)) == [time(3), time(12)]


def test_a_cell_merged_downwards_fills_its_rows(sheet):
    file = sheet(["team", "n"], ["a", 1], ["b", 2], [None, 7], [None, 4], [None, 5], merge=(2, 4))
    assert read_table(file).frame["team"].to_list() == ["a", "b", "b", "b", None]


def test_counts_of_days_follow_each_workbooks_calendar(sheet):
    late = sheet(["k", "order_date"], ["a", 43_860], from_1904=True, name="both/late")
    sheet(["k", "order_date"], ["b", 45_322], name="both/usual")
    reading = read_table(late.parent)
    assert reading.frame["order_date"].to_list() == [date(2024, 1, 31)] * 2
    assert read_table(late).frame["order_date"][0] == date(2024, 1, 31)
    assert read_like(late, reading.format, needed=[]).frame["order_date"][0] == date(2024, 1, 31)


@pytest.mark.parametrize("write", [xlsx, xlsb])
def test_a_sheet_that_spans_too_many_empty_cells_is_refused(tmp_path, write):
    file = tmp_path / f"corner.{write.__name__}"
    write(file, [["name", "size"], ["Al", 1], *[[]] * 4000, [*[None] * 16_000, "stray"]], None, False)
    with pytest.raises(TabwrightError, match="empty cells"):
        read_table(file)


def test_a_far_stray_cell_does_not_widen_the_grid(tmp_path, monkeypatch):
    rows = [["name", "size"], ["Al", 1], ["Bo", 2], ["Cy", 3, *[None] * 16_000, "stray"]]
    xlsx(tmp_path / "wide.xlsx", rows, None, False)
    grids, find_table = [], sheets.find_table
    monkeypatch.setattr(sheets, "find_table", lambda grid, *how: find_table(grids.append(grid) or grid, *how))
    frame = read_table(tmp_path / "wide.xlsx").frame
    assert frame.rows() == [("Al", 1, None), ("Bo", 2, None), ("Cy", 3, "stray")]
    assert grids[0].cells.width < 50


def test_a_duration_past_any_calendar_is_a_clear_error(tmp_path):
    xlsb(tmp_path / "long.xlsb", [["name", "took"], ["Al", (1e300, HOURS)]], None, False)
    with pytest.raises(TabwrightError, match="damaged"):
        read_table(tmp_path / "long.xlsb")
