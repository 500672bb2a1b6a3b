import csv
import io

import pytest

from tabwright.core.errors import TabwrightError

HEADER = "name,city,age,height\n"
ROWS = [
    ("Zoë", "Leeds", 31, 1.62),
    ("Bob", "York", 45, 1.8),
    ("Café René", "Leeds", 28, 1.75),
    ("Dee", "York", 52, 1.58),
    ("Eve", "Hull", 39, 1.7),
    ("Fay", "Hull", 61, 1.66),
]
LINES = [",".join(map(str, row)) + "\n" for row in ROWS]
BODY = "".join(LINES)
CLEAN = HEADER + BODY

DIALECTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "single quotes": "".join(",".join(map(repr, row)) + "\n" for row in [HEADER.strip().split(","), *ROWS]),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows only": HEADER + BODY.replace("\n", ",\n"),
    "blank rows": "\n"
    + HEADER
    + "\n"
    + "".join(LINES[:3])
    + "   \n,,,\n , , , \n"
    + "".join(LINES[3:])
    + "\n\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)}" for line in CLEAN.splitlines(True)),
}
SURROUNDINGS = {
    "title": "Staff list\n" + CLEAN,
    "padded title": "Staff list,,,\n,,,\n" + CLEAN,
    "title with commas": "Staff in Leeds, York, Hull\n\n" + CLEAN,
    "metadata": "Exported,2024-01-31\nBy:,Ann\nRows,6\n" + CLEAN,
    "comments": "# made by a program, version 2, today\n# do not edit\n" + CLEAN,
    "units": HEADER + ",,years,m\n" + BODY,
    "units in brackets": HEADER + "(text),(text),(years),(m)\n" + BODY,
    "units in words": HEADER + ",,whole years,\n" + BODY,
    "dashes for units": HEADER + ",,-,-\n" + BODY,
    "group labels": "Who,,Body,\n" + CLEAN,
    "repeated group labels": "Who,Who,Body,Body\n" + CLEAN,
    "total": CLEAN + "Total,,256,10.11\n",
    "total with two labels": CLEAN + "Total,All cities,256,10.11\n",
    "unlabelled total": CLEAN + ",,256,10.11\n",
    "total and mean": CLEAN + "\nTOTAL:,,256,\nAverage,,42.7,1.685\n",
    "subtotal": HEADER + "".join(LINES[:3]) + "Subtotal,,104,5.17\n" + "".join(LINES[3:]),
    "footnotes": CLEAN + "Source: the payroll, 2024\n* provisional\n",
    "row count": CLEAN + "(6 rows)\n",
    "repeated header": HEADER + "".join(LINES[:3]) + HEADER + "".join(LINES[3:]),
    "small table below": CLEAN + "\nCities\ncity,founded,people,area\nLeeds,1207,5,1.5\nYork,71,2,2.5\n",
    "narrow table below": CLEAN + "\ncode,meaning\nA,active\nB,left\n",
    "small table above": "city,founded\nLeeds,1207\nYork,71\n\n" + CLEAN,
    "small table beside": "".join(
        f"{line},,{side}\n"
        for line, side in zip(CLEAN.splitlines(), ["code,n", "A,1", "B,2", *[","] * 4], strict=True)
    ),
}


@pytest.mark.parametrize("form", DIALECTS)
def test_dialects_give_the_clean_table(read, form):
    reading = read(DIALECTS[form])
    assert (reading.frame.columns, reading.frame.rows()) == (HEADER.strip().split(","), ROWS)
    assert not reading.bad_rows.any()


@pytest.mark.parametrize("form", SURROUNDINGS)
def test_what_surrounds_the_table_is_skipped_and_named(read, form):
    reading = read(SURROUNDINGS[form])
    assert (reading.frame.columns, reading.frame.rows()) == (HEADER.strip().split(","), ROWS)
    assert any(finding.kind == "skipped_rows" and "line" in finding.message for finding in reading.findings)


@pytest.mark.parametrize(
    "last",
    ["Total,York,40,1.7", "Max,York,43,1.69", "Gus,,,", "Gus,Hull,unknown,n/a", ",,33,1.6", "\nGus,Hull,,"],
)
def test_a_last_record_is_not_taken_for_a_footer(read, last):
    assert read(CLEAN + last + "\n").frame.height == len(ROWS) + 1


@pytest.mark.parametrize("first", ["Al,Hull,,", "Al,Hull,NA,NA", "Al,Hull,absent,absent", "Al,,,"])
def test_a_first_record_is_not_taken_for_units(read, first):
    assert read(HEADER + first + "\n" + BODY).frame["name"][0] == "Al"


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("a,a_duplicated_0,a,a", ["a", "a_duplicated_0", "a_2", "a_3"]),
        ("a,a_2,a,", ["a", "a_2", "a_3", "column_4"]),
        (",city, my  age ,^h$", ["column_1", "city", "my age", "^h$"]),
        ("name,*,2023,2024", ["name", "*", "2023", "2024"]),
        ("0,1,2,3", ["0", "1", "2", "3"]),
        ("name,city,Now,\n,,age,height", ["name", "city", "Now age", "Now height"]),
        (",,Start,End\nname,city,value,value", ["name", "city", "Start value", "End value"]),
    ],
)
def test_names(read, header, names):
    frame = read(header + "\n" + BODY).frame
    assert (frame.columns, frame.rows()) == (names, ROWS)


def test_a_file_with_no_header_loses_no_row(read):
    reading = read(BODY)
    assert reading.frame.rows() == ROWS and reading.frame.columns[0] == "column_1"
    assert "--header-row" in reading.findings[0].message
    assert read(BODY, header_row=1).frame.columns == ["Zoë", "Leeds", "31", "1.62"]
    assert read("a,b\nc,d\n", header_row=0).frame.rows() == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("price\n1,5\n2,25\n3\n", [(1.5,), (2.25,), (3,)]),
        ("text\nhello, world\nbye\nfoo, bar\n", [("hello, world",), ("bye",), ("foo, bar",)]),
        ("Exported,today\nx,y\n1,2\n3,4\n5,6\n", [(1, 2), (3, 4), (5, 6)]),
        ("5m,10m\n1,2\n3,4\n", [(1, 2), (3, 4)]),
        ('zip,n\n="00501",1\n', [("00501", 1)]),
        ("A,A,B\nname,city,team\n" + "Al,York,b\n" * 9, [("Al", "York", "b")] * 9),
        ("full name\nAnn Lee\nBo Wu\n", [("Ann Lee",), ("Bo Wu",)]),
        ("x  y   z\n1  2.5 3\n 4  5  6\n", [(1, 2.5, 3), (4, 5, 6)]),
        ("a,tags\n1,x|y|z\n2,x|y|z\n", [(1, "x|y|z"), (2, "x|y|z")]),
        ("a;b, in kg\nx;1,5\ny;2,5\n", [("x", 1.5), ("y", 2.5)]),
        (
            'item,n\n3" pipe,1\ntap,2\n4" pipe,3\nbend,4\n',
            [('3" pipe', 1), ("tap", 2), ('4" pipe', 3), ("bend", 4)],
        ),
        ('t,n\n"say "hi" now",1\n"a \\"b\\", c",2\n', [('say "hi" now', 1), ('a "b", c', 2)]),
        ('t,n\n"open,1\nb,2\n"c",3\n', [('"open', 1), ("b", 2), ("c", 3)]),
        ('t,n\n"two\n\nlines",1\n"a ""b""",2\n', [("two\n\nlines", 1), ('a "b"', 2)]),
        ('"x","y"\n"1",5.5,"a"\n"2",6.5,"b"\n', [(1, 5.5, "a"), (2, 6.5, "b")]),
        ("a,b,c\n1,x,p\n2,y\n3,z\n4,w\n", [(1, "x", "p"), (2, "y", None), (3, "z", None), (4, "w", None)]),
    ],
)
def test_splitting(read, text, rows):
    reading = read(text)
    assert reading.frame.rows() == rows and not reading.bad_rows.any()


@pytest.mark.parametrize("copies", [3, 1500], ids=["short file", "long file"])
@pytest.mark.parametrize(
    "row", ["Lee, Al,Hull,30,1.7", "Al,30,1.7", "Al,30,1.7,", "Al,Hull,30,1.7,extra"], ids=str
)
def test_a_bad_row_is_kept_and_named_by_its_line(read, row, copies):
    before = HEADER + '"A\nB",Hull,30,1.7\n' + BODY * copies * 2
    reading = read(before + row + "\n" + BODY)
    position = 12 * copies + 1
    assert reading.frame.height == position + 7
    assert (
        reading.bad_rows.arg_true().to_list()
        == reading.notes.is_not_null().arg_true().to_list()
        == [position]
    )
    assert reading.notes[position].startswith(f"line {position + 3} ")
    assert reading.frame.tail(6).rows() == ROWS


def test_rows_that_gain_a_field_midway(read):
    reading = read(CLEAN + BODY.replace("\n", ",new\n") * 2)
    assert reading.bad_rows.to_list() == [False] * 6 + [True] * 12
    assert "line 8" in reading.findings[0].message and "new" in reading.notes[6]


def test_a_spreadsheet_hides_an_unquoted_comma_in_an_unnamed_column(read):
    reading = read((CLEAN + BODY * 3).replace("\n", ",\n") + "Lee, Al,Hull,30,1.7\n")
    assert reading.bad_rows.arg_true().to_list() == [24]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n , \n", "is empty"),
        (HEADER, "no rows"),
        (bytes(range(256)) * 4, "not text"),
        ("<!DOCTYPE html><html>", "web page"),
    ],
)
def test_what_is_no_table_is_refused(read, content, cause):
    with pytest.raises(TabwrightError, match=f"table.csv.*{cause}"):
        read(content)


def test_encodings(read):
    late = HEADER + LINES[1] * 20_000 + LINES[2]
    assert read(late.encode("cp1252")).frame["name"][-1] == "Café René"
    for word, encoding in [("Crème", "cp1252"), ("Москва", "cp1251"), ("東京都大阪府", "shift_jis")]:
        assert (
            read((HEADER + LINES[1] * 300 + f"{word},York,1,1\n").encode(encoding)).frame["name"][-1] == word
        )
    assert read("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").frame["a"][0] == "Łódź"
    with pytest.raises(TabwrightError, match=r"line 2.*--encoding"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "style", [{}, {"doublequote": False, "escapechar": "\\"}], ids=["doubled", "escaped"]
)
def test_single_quotes(read, separator, style):
    words = ["oak, old", "O'Neil", 'a "big" ash', "fir;pine", "the Smiths'", "elm"]
    rows = [(word, number) for number, word in enumerate(words)]
    csv.writer(
        text := io.StringIO(), delimiter=separator, quotechar="'", quoting=csv.QUOTE_NONNUMERIC, **style
    ).writerows([("name", "n"), *rows])
    frame = read(text.getvalue()).frame
    assert (frame.columns, frame.rows()) == (["name", "n"], rows)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "words", [["'tis", "'twas", "dogs'"], ["'so'", "a", "b"], ["['a', 'b', 'c']"] * 3], ids=str
)
def test_apostrophes_are_not_quotes(read_column, words, separator):
    assert read_column(words, separator).frame["x"].to_list() == words


def test_zero_bytes_that_pad_a_field(read):
    assert read(HEADER + BODY * 20 + "Al\0,Hull,45\0,1.5\n").frame.row(-1) == ("Al", "Hull", 45, 1.5)


def test_a_first_column_named_like_the_mark_of_parquet(read):
    assert read("PAR1,PAR2\n1,2\n").frame.to_dicts() == [{"PAR1": 1, "PAR2": 2}]


@pytest.mark.parametrize("word", ["Hélène", "£5", "naïve", "Müller"])
def test_a_guessed_encoding_is_right_or_warns_with_what_it_read(read, word):
    reading = read((HEADER + LINES[1] * 30 + f"{word},York,1,1\n").encode("cp1252"))
    (finding,) = (finding for finding in reading.findings if finding.kind == "encoding")
    found = reading.frame["name"][-1]
    assert repr(found) in finding.message
    assert found == word or (finding.serious and "cp1252" in finding.message)
