"""Section titles, and what printed lists repeat on each page."""

import io

import pytest
import xlsxwriter

import tabwright as tw
from tabwright.io.new_rows.table import read_like

HEADER = "item,qty,price\n"
NORTH, SOUTH = "Bolt,3,1.5\nNut,7,2.25\n", "Tap,4,9.5\nPipe,12,3.75\nBend,5,0.5\n"
RECORDS = [("Bolt", 3, 1.5), ("Nut", 7, 2.25), ("Tap", 4, 9.5), ("Pipe", 12, 3.75), ("Bend", 5, 0.5)]


def titled(first, second):
    return [(*row, first if index < 2 else second) for index, row in enumerate(RECORDS)]


SECTIONS = {
    "above each header": f"North,,\n{HEADER}{NORTH},,\nSouth,,\n{HEADER}{SOUTH}",
    "retyped": f"North\n{HEADER}{NORTH}\nSouth\n{HEADER.upper()}{SOUTH}",
    "with no gaps": f"North\n{HEADER}{NORTH}South\n{HEADER}{SOUTH}",
    "with gaps everywhere": f"North\n\n{HEADER}{NORTH}\n\nSouth\n\n{HEADER}{SOUTH}",
    "under the report's title": f"Stock report\n\nNorth\n{HEADER}{NORTH}\nSouth\n{HEADER}{SOUTH}",
    "above a fixed line": f"North\nPrices in euros\n{HEADER}{NORTH}\nSouth\nPrices in euros\n{HEADER}{SOUTH}",
    "with units": f"North\n{HEADER},(n),(EUR)\n{NORTH}South\n{HEADER},(n),(EUR)\n{SOUTH}",
    "with totals": f"North\n{HEADER}{NORTH}Total,10,3.75\n\nSouth\n{HEADER}{SOUTH}Total,21,13.75\n",
    "over pages": f"North  Page 1\n{HEADER}{NORTH}\fSouth  Page 2\n{HEADER}Tap,4,9.5\n"
    f"\fSouth (continued)  Page 3\n{HEADER}Pipe,12,3.75\nBend,5,0.5\n",
    "under one header": f"North,,\n{HEADER}{NORTH},,\nSouth,,\n{SOUTH}",
    "after blank rows": f"{HEADER}North,,\n{NORTH},,\nSouth,,\n{SOUTH}",
    "as short lines": f"{HEADER}North\n{NORTH}South\n{SOUTH}",
    "closed by totals": f"{HEADER}North,,\n{NORTH}North total,10,3.75\nSouth,,\n{SOUTH}South total,21,13.75\n"
    "Grand total,31,17.5\n",
    "closed by bare totals": f"{HEADER}North,,\n{NORTH},10,3.75\nSouth,,\n{SOUTH},21,13.75\n",
}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", SECTIONS)
def test_titles_become_a_column(read, form, separator):
    reading = read(SECTIONS[form].replace(",", separator))
    assert reading.frame.columns == ["item", "qty", "price", "section"]
    assert reading.frame.rows() == titled("North", "South") and not reading.bad_rows.any()
    assert any(each.kind == "sections" and each.columns == ("section",) for each in reading.findings)


@pytest.mark.parametrize(
    ("first", "second"),
    [("NORTH", "SOUTH"), ("Depot Leeds", "Depot York"), ("2023", "2024"), ("Depot:,Leeds", "Depot:,York")],
)
def test_titles_that_are_written_unlike_the_records(read, first, second):
    lines = [title + "," * (2 - title.count(",")) for title in (first, second)]
    frame = read(f"{HEADER}{lines[0]}\n{NORTH}{lines[1]}\n{SOUTH}", types={"section": "category"}).frame
    assert frame.rows() == titled(first.replace(",", " "), second.replace(",", " "))


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_label_and_its_value_above_each_header(read, gap):
    frame = read(f"Depot,Leeds\n{gap}{HEADER}{NORTH}\nDepot,York\n{gap}{HEADER}{SOUTH}").frame
    assert frame.rows() == titled("Depot Leeds", "Depot York")


LEDGER = (
    "Acme,,\n,2024-03-13,10\nTotal for Acme,,10\n"
    "Birch,,\n,2024-03-14,20\n,2024-03-15,5\nTotal for Birch,,25\nTOTAL,,35\n"
)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Vendor,Date,Amount\n" + LEDGER, "Vendor"),
        ("Purchases by vendor,,\nMarch 2024,,\n,,\n,Date,Amount\n" + LEDGER, "section"),
        ("Vendor,Date,Amount\n" + LEDGER.replace("Total for", "Razem"), "Vendor"),
        (
            "Vendor,Date,Amount\n" + LEDGER.replace("Total for Acme", "").replace("Total for Birch", ""),
            "Vendor",
        ),
        ("Vendor,Date,Amount\nAcme,,\n,2024-03-13,10\nBirch,,\n,2024-03-14,20\n,2024-03-15,5\n", "Vendor"),
        (LEDGER, "column_1"),
    ],
)
def test_a_ledger(read, text, name):
    frame = read(text).frame
    assert (frame.columns[0], frame.width) == (name, 3)
    assert [(row[0], row[1].day, row[2]) for row in frame.rows()] == [
        ("Acme", 13, 10),
        ("Birch", 14, 20),
        ("Birch", 15, 5),
    ]


def test_a_ledger_whose_first_entry_has_no_amount(read):
    frame = read("Vendor,Date,Amount\n" + LEDGER.replace("13,10", "13,")).frame
    assert frame.drop("Date").rows() == [("Acme", None), ("Birch", 20), ("Birch", 5)]


def test_titles_of_two_levels(read):
    text = (
        "kind,account,memo,amount\nIncome,,,\n,Sales,,\n,,May,10\n,,June,12\n,Total Sales,,22\n"
        "Total Income,,,22\nCosts,,,\n,Rent,,\n,,May,4\n,Fuel,,\n,,June,3\n"
    )
    assert read(text).frame.rows() == [
        ("Income", "Sales", "May", 10),
        ("Income", "Sales", "June", 12),
        ("Costs", "Rent", "May", 4),
        ("Costs", "Fuel", "June", 3),
    ]


def test_titles_in_a_column_of_dates(read):
    frame = read("day,n,x\nAcme,,\n2024-03-13,1,5\nBirch,,\n2024-03-14,2,7\n2024-03-15,2,8\n").frame
    assert frame.select("n", "section").rows() == [(1, "Acme"), (2, "Birch"), (2, "Birch")]


@pytest.mark.parametrize("form", ["above each header", "with gaps everywhere", "closed by totals"])
def test_sections_on_a_sheet(read, form):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for index, line in enumerate(SECTIONS[form].splitlines()):
            sheet.write_row(index + 1, 1, line.split(","))
    assert read(data.getvalue(), "book.xlsx").frame.rows() == titled("North", "South")


def test_a_column_that_is_already_called_section(read):
    frame = read(SECTIONS["with no gaps"].replace("item", "Section")).frame
    assert frame.columns == ["Section", "qty", "price", "section_2"]


def test_records_with_only_a_name_are_kept_and_pointed_out(read):
    reading = read(f"{HEADER}Clip,,\n{NORTH}Hook,,\n{SOUTH}")
    assert reading.frame.shape == (7, 3)
    assert "possible_sections" in [finding.kind for finding in reading.findings]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (f"{HEADER}{NORTH}Hook,,\n{HEADER}{SOUTH}", (6, 3)),
        (f"Stock\n{HEADER}{NORTH}Hook,,\nStock\n{HEADER}{SOUTH}", (6, 3)),
        (f"Stock\n{HEADER}{NORTH}{HEADER}{SOUTH}", (5, 3)),
        ("t,lat,lon\n20,,\n,1.5,2.5\n21,,\n,1.6,2.4\n", (4, 3)),
        ("id,a,b\n1,,\n2,5,6\n3,,\n4,7,9\n", (4, 3)),
        ("name,a,b\nAl,,\n,5,6\nBo,1,2\n,7,9\nCy,3,3\n", (5, 3)),
    ],
)
def test_sparse_records_are_no_titles(read, text, shape):
    assert read(text).frame.shape == shape


RULE = "-" * 30 + "\n"
PAGES = {
    "rules in each cell": "Stock list\n{header}----,---,-----\n{rows}",
    "long rules": "Stock list, by item    Page {page} of 2\n" + RULE + "{header}" + RULE + "{rows}" + RULE,
    "a title in cells": "Stock list,31/01/2024,Page {page}\n{header}====,===,=====\n{rows}\n",
    "a page's foot": "\fStock list\nPrinted 10:31:0{page}\n\n{header}{rows}\nConfidential\n- {page} -\n",
    "padded": "Stock list,,\nSeite {page},,\n{header}-----,,\n{rows},,\n",
    "more rules than records": "ACME\nStock (1/2) 10:3{page}\n"
    + RULE * 2
    + "{header}"
    + RULE
    + "{rows}"
    + RULE * 3,
    "no title": "{header}" + RULE + "{rows}Page {page}\n",
}


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("form", PAGES)
def test_a_printed_list_gives_only_its_records(read, form, copies):
    pages = enumerate((NORTH * copies, SOUTH * copies), start=1)
    reading = read("".join(PAGES[form].format(header=HEADER, rows=rows, page=page) for page, rows in pages))
    assert reading.frame.columns == ["item", "qty", "price"]
    assert reading.frame.rows() == RECORDS[:2] * copies + RECORDS[2:] * copies and not reading.bad_rows.any()


def test_a_list_in_a_frame_of_bars(read):
    def page(number, rows):
        lines = [
            f"|{'|'.join(f'{cell:8}' for cell in line.split(','))}|\n" for line in (HEADER + rows).split()
        ]
        top = f"31.01.2024     Stock list        {number}\n"
        return f"{top}{RULE}{lines[0]}|{'-' * 26}|\n{''.join(lines[1:])}{RULE}"

    frame = read(page(1, NORTH) + page(2, SOUTH), "list.txt").frame
    assert (frame.columns, frame.rows()) == (["item", "qty", "price"], RECORDS)


def test_a_printed_list_of_only_text(read):
    page = "Staff    Page {}\n" + RULE + "name,city,team\n" + RULE
    frame = read(page.format(1) + "Al,York,a\nBo,Hull,b\n" + page.format(2) + "Cy,Bath,a\n").frame
    assert frame.rows() == [("Al", "York", "a"), ("Bo", "Hull", "b"), ("Cy", "Bath", "a")]


@pytest.mark.parametrize("rule", ["------------ ----- --------\n", RULE, RULE.replace("-", "=")])
def test_columns_aligned_under_a_rule(read, rule):
    def page(number, rows):
        lines = [
            f"{item:<12} {qty:>5} {price:>8}\n" for item, qty, price in [("item name", "qty", "price"), *rows]
        ]
        return f"Stock list, by item    Page {number}\n\n{lines[0]}{rule}{''.join(lines[1:])}\n"

    rows = [("Bolt, long", 3, 1.5), ("Wing nut", "", 2.25), ("Tap", 4, 9.5)]
    frame = read(page(1, rows[:2]) + page(2, rows[2:]) + "(3 rows affected)\n", "list.txt").frame
    assert frame.columns == ["item name", "qty", "price"]
    assert frame.rows() == [("Bolt, long", 3, 1.5), ("Wing nut", None, 2.25), ("Tap", 4, 9.5)]


@pytest.mark.parametrize(
    ("form", "new"),
    [
        ("above each header", f"South,,\n{HEADER}Tap,4,9.5\n"),
        ("with gaps everywhere", f"South\n\n{HEADER}Tap,4,9.5\n"),
        ("under the report's title", f"Stock report\n\nSouth\n{HEADER}Tap,4,9.5\n"),
        ("above a fixed line", f"South\nPrices in euros\n{HEADER}Tap,4,9.5\n"),
        ("with units", f"South\n{HEADER},(n),(EUR)\nTap,4,9.5\n"),
        ("after blank rows", f"{HEADER}South,,\nTap,4,9.5\n"),
        ("closed by totals", f"{HEADER}South,,\nTap,4,9.5\nSouth total,4,9.5\nGrand total,4,9.5\n"),
        ("above each header", "item,qty,price,section\nTap,4,9.5,South\n"),
        ("after blank rows", "item,qty,price,section\nTap,4,9.5,South\n"),
    ],
)
def test_new_rows_in_a_single_section(read, saved, form, new):
    format = read(SECTIONS[form]).format
    frame = read_like(saved(new, "new.csv"), format, needed=format.names).frame
    assert frame.rows() == [("Tap", 4, 9.5, "South")]


def test_a_saved_model_knows_the_layout(saved, tmp_path):
    def section(title, level, count):
        return f"{title}\nx,y\nin metres,in grams\n" + "".join(
            f"{i % 7},{level + i % 5}\n" for i in range(count)
        )

    training = saved(section("North", 10, 40) + section("South", 50, 40))
    tw.train(training, target="y", task="regression", model="linear").save(tmp_path / "run")
    predictions = tw.load(tmp_path / "run").predict(saved("South\nx\nin metres\n3\n", "new.csv"))
    assert list(predictions["prediction"]) == [pytest.approx(52, abs=3)]


def test_a_new_ledger_of_one_entry(read, saved):
    format = read(",Date,Amount\n" + LEDGER).format
    new = saved(",Date,Amount\nBirch,,\n,2024-03-20,7\nTotal for Birch,,7\nTOTAL,,7\n", "new.csv")
    frame = read_like(new, format, needed=format.names).frame
    assert frame.select("section", "Amount").rows() == [("Birch", 7)]


@pytest.mark.parametrize("form", ["above each header", "after blank rows"])
def test_new_rows_with_no_title_are_read_with_a_warning(read, saved, form):
    format = read(SECTIONS[form]).format
    reading = read_like(saved(HEADER + NORTH, "new.csv"), format, needed=format.names)
    assert reading.frame["section"].to_list() == [None, None]
    assert any(finding.kind == "no_section" and finding.serious for finding in reading.findings)


@pytest.mark.parametrize("row", ["Al,1.5 2,3,,x", "Al,1.5;2,3,x,", "Al,1,2.5 3,,x"])
def test_a_row_that_lost_a_separator_is_bad(read, row):
    sound = "".join(f"n{i},{i}.5,{i % 7},{i % 5},{'xy'[i % 2]}\n" for i in range(60))
    assert read(f"name,a,b,c,kind\n{sound}{row}\n").bad_rows.arg_true().to_list() == [60]


@pytest.mark.parametrize("total", ["Total for {},,{}\n", ""], ids=["with totals", "without"])
@pytest.mark.parametrize("first", [45364, 2021, 100234])
def test_consecutive_numbers_are_no_subtotals(read, first, total):
    acme = f"Acme,,\n,{first},10.5\n,{first + 1},20.25\n" + total.format("Acme", 30.75)
    birch = f"Birch,,\n,{first + 2},7.5\n,{first + 3},8.5\n" + total.format("Birch", 16)
    assert read("Account,When,Amount\n" + acme + birch).frame["Amount"].to_list() == [10.5, 20.25, 7.5, 8.5]


def test_a_section_with_a_labelled_total_has_no_other(read):
    section = "{0},,\n,7,12.5\n,7,12.5\nTotal for {0},,25\n"
    reading = read("Account,Desk,Amount\n" + "".join(map(section.format, ["Acme", "Birch", "Cole"])))
    assert reading.frame["Amount"].to_list() == [12.5] * 6
