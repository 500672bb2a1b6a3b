from datetime import UTC, date, datetime

import polars as pl
import pytest

from tabwright.core.errors import TabwrightError
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table

HEADER = "id,plan,monthly fee,joined,zip,active,age\n"
TRAINING = HEADER + "".join(
    f"K{row}x,{('basic', 'plus')[row % 2]},{1000 + row * 10.5},{row % 28 + 1:02}/04/2024,"
    f"{('00501', '10001')[row % 2]},{('yes', 'no')[row % 2]},{(999, '', 20 + row, 30 + row)[row % 4]}\n"
    for row in range(40)
)
ROW = {"id": "N1", "plan": "basic", "monthly fee": "1150.0", "joined": "03/04/2024"}
ROW |= {"zip": "00501", "active": "yes", "age": "33"}
EXPECTED = ("N1", "basic", 1150.0, date(2024, 4, 3), "00501", True, 33)


@pytest.fixture
def trained(read):
    return read(TRAINING, "training.csv")


@pytest.fixture
def new(trained, saved):
    """Read one new row for each set of changes to `ROW`."""

    def new(*changes, separator=",", needed=tuple(ROW)):
        text = pl.DataFrame([ROW | change for change in changes]).write_csv(separator=separator)
        return read_like(saved(text, "new.csv"), trained.format, needed=needed)

    return new


def test_training_rows_read_as_they_did(trained, saved):
    again = read_like(saved(TRAINING), trained.format, needed=trained.format.names)
    assert again.frame.equals(trained.frame) and again.frame.schema == trained.frame.schema
    assert again.markers.equals(trained.markers) and again.markers.columns == ["age_was_999"]
    assert again.notes.equals(trained.notes) and [f.kind for f in again.findings] == ["sentinel"]


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    "change",
    [
        {"monthly fee": "1,150.00"},
        {"monthly fee": "1150,00"},
        {"monthly fee": "1,150"},
        {"monthly fee": "$1150"},
        {"joined": "2024-04-03"},
        {"joined": "April 3, 2024"},
        {"joined": "3.4.2024 00:00"},
        {"joined": "45385"},
        {"plan": "basic "},
        {"plan": "BASIC"},
        {"zip": "501"},
        {"active": "TRUE"},
        {"active": "1"},
        {"age": "33.0"},
    ],
    ids=str,
)
def test_other_spellings_read_the_same_alone_and_in_a_batch(trained, new, change, separator):
    for reading in (new(change, separator=separator), new(change, {}, separator=separator)):
        assert reading.frame.row(0) == EXPECTED and reading.frame.schema == trained.frame.schema
        assert reading.notes.count() == 0


def test_columns_are_matched_despite_order_case_and_spaces(trained, saved):
    path = saved("extra, PLAN ,Monthly_Fee\n007,plus,1200\n")
    reading = read_like(path, trained.format, needed=["plan", "monthly fee"])
    assert reading.frame.to_dicts() == [{"extra": "007", "plan": "plus", "monthly fee": 1200.0}]
    assert reading.markers.columns == ["age_was_999"]


def test_an_absent_column_is_named(trained, saved):
    with pytest.raises(TabwrightError, match=r"table.csv lacks the column 'plan'.*'plna'"):
        read_like(saved("plna,age\nplus,3\n"), trained.format, needed=["plan", "age"])


def test_frames_read_like_files(trained):
    row = {"id": "N1", "plan": "Basic", "monthly fee": 1150, "joined": datetime(2024, 4, 3), "zip": 501}
    reading = read_like(pl.DataFrame([row | {"active": True, "age": 33.0}]), trained.format, needed=list(ROW))
    assert reading.frame.row(0) == EXPECTED and reading.frame.schema == trained.frame.schema


@pytest.mark.parametrize(
    ("change", "kind", "note", "value"),
    [
        ({"plan": "gold"}, "unseen_category", "unseen category 'gold'", "gold"),
        ({"plan": ""}, "new_gaps", "missing", None),
        ({"monthly fee": "lots"}, "unreadable", "unreadable number 'lots'", None),
        ({"joined": "31/02/2024"}, "unreadable", "unreadable date", None),
        ({"monthly fee": "5000"}, "out_of_range", "far outside", 5000),
    ],
)
def test_surprises_are_noted_on_their_row(new, change, kind, note, value):
    (name,) = change
    reading = new({}, change, {})
    assert reading.frame[name][1] == value
    assert reading.notes.is_null().to_list() == [True, False, True] and note in reading.notes[1]
    assert [(finding.kind, finding.columns) for finding in reading.findings] == [(kind, (name,))]
    assert not new({}, change, needed=["age"]).findings


@pytest.mark.parametrize(
    ("fee", "kind"), [("1150000", "scale_jump"), ("1.15", "scale_jump"), ("", "empty_column")]
)
def test_a_changed_column_is_serious_and_noted_on_each_row(new, fee, kind):
    reading = new(*[{"monthly fee": fee}] * 4)
    assert [(finding.kind, finding.serious) for finding in reading.findings] == [(kind, True)]
    assert reading.notes.str.starts_with("monthly fee").to_list() == [True] * 4


def test_sentinels_and_fractions(new):
    reading = new({"age": "999"}, {"age": ""}, {"age": "33.5"})
    assert reading.frame["age"].to_list() == [None, None, 33.5]
    assert reading.markers["age_was_999"].to_list() == [True, False, False]


def test_a_batch_that_proves_another_date_order_is_read_in_it(new):
    reading = new({"joined": "04/03/2024"}, {"joined": "04/25/2024"})
    assert reading.frame["joined"].to_list() == [date(2024, 4, 3), date(2024, 4, 25)]
    assert reading.findings[0].kind == "date_order" and reading.findings[0].serious


def test_no_row_is_dropped(trained, saved):
    rows = ["N2,basic,1100,03/04/2024,00501,yes,33,x", "N3,,,,,,", "N4,plus"]
    text = HEADER + "N1,basic,1150,03/04/2024,00501,yes,33\n" * 5 + "\n".join(rows) + "\n"
    reading = read_like(saved(text), trained.format, needed=list(ROW))
    assert reading.frame["id"][5:].to_list() == ["N2", "N3", "N4"]
    assert reading.bad_rows[5:].to_list() == [True, False, True]


@pytest.mark.parametrize("row", ["N1,basic,lots,soon,x,maybe,old", "N1,,,,,,", "N1,-,-,-,-,-,-"])
def test_an_odd_row_is_no_header_or_footer(trained, saved, row):
    sound = "N0,basic,1150,03/04/2024,00501,yes,33\n" * 4
    for text in (row, row + "\n" + sound, sound + row):
        frame = read_like(saved(HEADER + text), trained.format, needed=list(ROW)).frame
        assert frame.height == len(text.splitlines())


def test_units_are_not_mixed(read, saved):
    format = read("w,share\n12 kg,0.25\n14 kg,0.5\n").format
    reading = read_like(saved("w,share\n13,30%\n30 lb,0.4\n"), format, needed=["w", "share"])
    assert reading.frame.rows() == [(13, 0.3), (None, 0.4)] and "30 lb" in reading.notes[1]


def test_a_row_alone_knows_the_multipliers_of_training(read, saved):
    format = read("k,n\na,19M\nb,2B\n").format
    assert read_like(saved("k,n\na,3B\n"), format, needed=["n"]).frame["n"][0] == 3 * 10**9


def test_offsets_whether_written_or_held_apart(read, saved):
    trained = read("at,n\n2024-01-31T09:00+01:00,1\n2024-01-31T10:00+02:00,2\n")
    needed = ["at", "at_utc_offset"]
    assert read_like(trained.frame, trained.format, needed=needed).frame.equals(trained.frame)
    assert read_table(trained.frame).format.columns[0].offset_column == "at_utc_offset"
    frame = read_like(saved("at\n2024-01-31 09:00-05:00\n"), trained.format, needed=needed).frame
    assert frame.rows() == [(datetime(2024, 1, 31, 14, tzinfo=UTC), -5)]


def test_the_format_holds_no_identifiers(trained):
    assert "K1x" not in repr(trained.format)
    assert trained.format.only(["age_was_999", "plan"]).names == ["plan", "age"]
