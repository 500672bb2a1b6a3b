"""Many small files as one table, and totals that have no label."""

import shutil

import pytest

from tabwright.core.errors import TabwrightError
from tabwright.io.read.table import read_table

HEADER = "name,n,city,note\n"
USUAL = HEADER + "Al,4,York,a\nBo,9,Hull,b\nCy,6,Bath,c\n"


@pytest.fixture
def folder(saved):
    def folder(*files):
        for index, text in enumerate(files):
            path = saved(text, f"parts/{index:03}.csv")
        return path.parent

    return folder


@pytest.mark.parametrize(
    "odd",
    [
        HEADER + "Al,1,York,a\nBo,2,Hull,b\n,3,,\n",
        HEADER + "Al,12.25,York,a\nBo,30.5,Hull,b\n,42.75,,\n",
        HEADER + "Al,1,York,a\nBo,2,Hull,b\nTotal,90,Bath,c\n",
        HEADER + "Al,1,York,a\nBo,3,Hull,b\nMax,2,,\n",
        HEADER + ",absent,,\nBo,3,Hull,b\nCy,2,York,c\n",
    ],
)
def test_chance_in_a_few_files_loses_no_row(folder, odd):
    parts = folder(*[USUAL, USUAL, odd] * 4)
    assert read_table(parts).frame.height == 36
    assert read_table(shutil.make_archive(parts, "zip", parts)).frame.height == 36


def test_totals_that_every_file_has_are_skipped_with_one_note(folder):
    reading = read_table(folder(*[f"{HEADER}Al,{n},York,a\nBo,2,Hull,b\n,{n + 2},,\n" for n in range(1, 8)]))
    assert reading.frame.height == 14
    (note,) = (finding.message for finding in reading.findings if finding.kind == "skipped_rows")
    assert "6 other files" in note


def test_a_labelled_total_in_one_file_is_skipped(folder):
    assert read_table(folder(USUAL, USUAL, USUAL + "Total,19,,\n")).frame.height == 9


def test_the_header_is_settled_by_most_files(folder):
    files = ["2023,2024\n5,6\n7,9\n"] * 3 + ["2023,2024\n2010,1999\n2001,2050\n"]
    assert read_table(folder(*files)).frame.shape == (8, 2)


def test_so_is_having_none(folder):
    assert read_table(folder(*["5,3,9\n7,9,2\n"] * 3, "1,2,3\n7,9,2\n")).frame.shape == (8, 3)


def test_a_header_in_one_file_is_never_made_a_record(folder):
    with pytest.raises(TabwrightError, match="not alike"):
        read_table(folder("a,b,c\n7,9,2\n", *["5,3,9\n7,9,2\n"] * 3))


def test_a_file_of_one_section_beside_a_file_of_two(folder):
    frame = read_table(folder(f"East\n{USUAL}", f"North\n{USUAL}\nSouth\n{USUAL}")).frame
    assert frame["section"].to_list() == ["East"] * 3 + ["North"] * 3 + ["South"] * 3


@pytest.mark.parametrize(
    ("numbers", "is_total"),
    [
        ([1, 2, 3], False),
        ([100, 200, 300], False),
        ([1, 2, 3, 6], False),
        ([10, 20, 30, 40, 100], True),
        ([12.25, 30.5, 42.75], True),
    ],
)
def test_a_sum_with_no_label_must_be_unlikely_by_chance(read, numbers, is_total):
    rows = [f"p{index},{number},York,a\n" for index, number in enumerate(numbers[:-1])]
    reading = read(f"{HEADER}{''.join(rows)},{numbers[-1]},,\n")
    assert reading.frame["n"].to_list() == (numbers[:-1] if is_total else numbers)
    assert any(finding.kind == "possible_total" for finding in reading.findings) != is_total


def test_the_encoding_is_settled_by_most_files(folder):
    french = (HEADER + "Hélène,4,Besançon,déjà vu\nRené,9,Orléans,très tôt\n").encode("cp1252")
    reading = read_table(folder(french, french, (USUAL + "Di,1,York,£5\n").encode("cp1252")))
    assert reading.frame["note"][-1] == "£5"


def test_a_file_whose_encoding_is_overruled_is_warned_of(folder):
    texts = {"cp1252": "Hélène,4,Besançon,déjà vu\n", "cp1251": "Анна,4,Москва,новый заказ\n"}
    files = [(HEADER + texts[name]).encode(name) for name in ("cp1252", "cp1252", "cp1251")]
    (warning,) = (finding.message for finding in read_table(folder(*files)).findings if finding.serious)
    assert "002.csv" in warning and "cp1251" in warning
