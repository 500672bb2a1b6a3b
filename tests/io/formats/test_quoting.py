"""Valid quoted cells, damaged UTF-8 and web pages: where a guess must give way."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabwright.core.errors import TabwrightError
from tabwright.io.formats.delimited import split


@pytest.mark.parametrize("before", [1, 2000])
@pytest.mark.parametrize(
    "cell",
    [
        "a, b\nc, d, e\nf, g",
        "a,1\n3,York,5\n4,Hull,6\n5,b",
        "a;b;c\n" * 9 + "d;e;f",
        "a|b\n" * 9 + "c|d",
        "a\n\nb",
    ],
)
def test_a_quoted_cell_is_one_cell(read, cell, before):
    reading = read("id,address,amount\n" + "1,Leeds,10\n" * before + f'2,"{cell}",20\n')
    assert reading.frame.height == before + 1 and reading.frame.row(-1) == (2, cell, 20)


def test_the_lines_of_a_cell_are_no_gap_before_a_footnote(read):
    assert read('name,note,n\nAl,a,1\nBo,b,2\nCy,c,4\nDi,"d\ne",3\nGus,,\n').frame["name"][-1] == "Gus"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text('ab1,;|\t"\n', max_size=12), min_size=3, max_size=3), min_size=1, max_size=5)
)
def test_what_a_csv_writer_wrote_is_split_as_written(rows):
    rows = [["id", "x", "y"], *([f"k{cell}" for cell in row] for row in rows)]
    csv.writer(text := io.StringIO()).writerows(rows)
    assert [list(row) for row in split("t", text.getvalue().encode()).cells.rows()] == rows


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\xa0", b"\xff", b"\xc3"])
@pytest.mark.parametrize(
    ("word", "count"), [("Café", 100), ("Zoë", 1), ("東京", 5), ("Москва", 9000), ("£5", 3)]
)
def test_a_stray_byte_in_utf8_names_its_line(read, word, count, stray, ending):
    sound = f"name,n{ending}" + f"{word},1{ending}" * count
    with pytest.raises(TabwrightError, match=rf"line {count + 2}\b.*--encoding"):
        read(sound.encode() + b"x" + stray + f",2{ending}y,3{ending}".encode())


def test_an_older_encoding_that_is_partly_valid_utf8_is_still_read(read):
    text = "姓名,性别,年龄\n" + "张伟,男,30\n王芳,女,25\n李娜,女,41\n刘洋,女,38\n" * 10
    assert read(text.encode("gbk")).frame.row(1) == ("王芳", "女", 25)


@pytest.mark.parametrize(
    "start",
    [
        "<head></head>",
        '\ufeff\r\n<meta charset="utf-8">',
        "<style>td {color: red}</style>",
        "<!-- export -->\n",
        "<div><h1>Sales</h1>",
        "Sales, 2024<br>\n",
        "MIME-Version: 1.0\n\n",
    ],
)
def test_a_web_page_saved_as_a_workbook_is_refused(read, start):
    with pytest.raises(TabwrightError, match="web page"):
        read(start + "<table>\n<tr><td>a,b</td></tr>\n<tr><td>1,2</td></tr></table>", "export.xls")


@pytest.mark.parametrize("header", ["<TICKER>,<DATE>", "<title>,<year>", "<b>name</b>,n", "page,n"])
def test_tags_in_cells_make_no_web_page(read, header):
    cell = "<table><tr><td>1</td></tr></table>" if header == "page,n" else "<p>a</p>"
    assert read(f"{header}\n{cell},1\nb,2\n").frame.rows() == [(cell, 1), ("b", 2)]
