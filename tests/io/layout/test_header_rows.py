"""Headers that run to several rows, and first records that only look like part of one."""

import pytest

from tabwright.io.new_rows.table import read_like


def cycled(lines, count):
    return "".join(f"{118001 + i},{lines[i % len(lines)]}\n" for i in range(count))


IMPORT_IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("id", "QID1", "QID2", "QID3")) + "\n"
ANSWERS, MEASURES = ["Car,,Yes", ",Bike,No", "Car,Bike,Yes"], ["York,1.5,20", "Hull,2.5,35"]
PLAIN = ["id", "site", "flow", "heat"]
HEADERS = {
    "options": ("ID,Own?,,Renew?\n,Car,Bike,Response\n", ANSWERS, ["ID", "Own? Car", "Own? Bike", "Renew?"]),
    "other": (
        "ID,Pet?,,Why?\n,Response,Other (please specify),Open-Ended Response\n",
        ["Cat,,It purrs", "Dog,,", ",Newt,Quiet"],
        ["ID", "Pet?", "Pet? Other (please specify)", "Why?"],
    ),
    "one column each": (
        "ID,A?,B?,C?\n,Response,Response,Response\n",
        ["x,y,z", "y,,x"],
        ["ID", "A?", "B?", "C?"],
    ),
    "a question on two lines": (
        'ID,"Do you\nown?",,Renew?\n,Car,Bike,Response\n',
        ANSWERS,
        ["ID", "Do you own? Car", "Do you own? Bike", "Renew?"],
    ),
    "Qualtrics": (
        "ResponseId,Q1,Q2,Q3\nResponse ID,Where?,How much?,How hot?\n" + IMPORT_IDS,
        MEASURES,
        ["ResponseId", "Q1", "Q2", "Q3"],
    ),
    "units and codes": ("id,site,flow,heat\n,,m3/s,°C\nV1,V2,V3,V4\n", MEASURES, PLAIN),
    "a logger's": ("id,site,flow,heat\nRN,,m/s,Deg C\n,,Avg,Smp\n", MEASURES, PLAIN),
    "numbered": ("id,site,flow,heat\n(1),(2),(3),(4)\n", MEASURES, PLAIN),
    "counted": ("id,site,flow,heat\n1,2,3,4\n", MEASURES, PLAIN),
    "field formats": ("id,site,flow,heat\n8n,15s,14n,14n\n", MEASURES, PLAIN),
    "types": ("id,site,flow,heat\nint64,str,double,integer\n", MEASURES, PLAIN),
    "tags": ("id,site,flow,heat\n#meta+id,#loc,#value+flow,#value+heat\n", MEASURES, PLAIN),
    "groups, names and units": (
        "id,site,Mean,\n,,flow,heat\n,,m3/s,°C\n",
        MEASURES,
        ["id", "site", "Mean flow", "Mean heat"],
    ),
    "pandas": (",a,b,b\n,x,x,y\nid,,,\n", MEASURES, ["id", "a x", "b x", "b y"]),
}


@pytest.mark.parametrize("count", [2, 3, 40])
@pytest.mark.parametrize("form", HEADERS)
def test_no_row_of_a_header_is_a_record(read, form, count):
    header, lines, names = HEADERS[form]
    frame = read(header + cycled(lines, count)).frame
    assert frame.columns == names
    assert frame.to_series().to_list() == list(range(118001, 118001 + count))


@pytest.mark.parametrize("form", HEADERS)
def test_one_new_row_under_the_same_header_or_under_plain_names(read, saved, form):
    header, lines, names = HEADERS[form]
    trained = read(header + cycled(lines, 40))
    for top in (header, ",".join(names) + "\n"):
        new = read_like(saved(top + cycled(lines, 1), "new.csv"), trained.format, needed=names)
        assert new.frame.rows() == trained.frame.head(1).rows()


def test_new_answers_that_lack_a_question(read, saved):
    header, lines, names = HEADERS["options"]
    format = read(header + cycled(lines, 40)).format
    new = read_like(saved("ID,Own?,\n,Car,Bike\n7,Car,Bike\n", "new.csv"), format, needed=names[:3])
    assert new.frame.rows() == [(7, "Car", "Bike")]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "ID,Besitz?,,Erneuern?\n,Car,Bike,Antwort\n",
            ["ID", "Besitz? Car", "Besitz? Bike", "Erneuern? Antwort"],
        ),
        ("ID,Own?,,Renew?\n,Car,Bike,\n", ["ID", "Own? Car", "Own? Bike", "Renew?"]),
        ("ID,Q1,Q2,Q3\nWho,Has a car?,Has a bike?,Renews?\n", ["ID", "Q1", "Q2", "Q3"]),
    ],
)
def test_labels_are_told_by_being_unlike_the_answers(read, header, names):
    frame = read(header + cycled(ANSWERS, 30)).frame
    assert (frame.columns, frame.height) == (names, 30)


@pytest.mark.parametrize(
    "first", [",Car,Bike,Yes", ",Van,,Yes", "7,Van,Trike,Maybe", ",,,Maybe", "x,Car,,No"]
)
def test_an_odd_first_record_is_kept(read, first):
    assert read(f"ID,car,bike,renew\n{first}\n" + cycled(ANSWERS, 30)).frame.height == 31


def test_a_survey_whose_keys_were_removed(read):
    frame = read("Own?,,Renew?\nCar,Bike,Response\n" + "\n".join(ANSWERS)).frame
    assert (frame.columns, frame.height) == (["Own? Car", "Own? Bike", "Renew?"], 3)


def test_response_can_be_an_answer(read):
    assert read("from,kind,n\n,Response,\nAl,Request,2\nBo,Response,3\n").frame.height == 3


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("x,y,z,", ["x", "y", "z", "column_4"]),
        ("x,y,,", ["x", "y", "column_3", "column_4"]),
        ("x,,z,w", ["x", "column_2", "z", "w"]),
        (",y,z,", ["column_1", "y", "z", "column_4"]),
    ],
)
@pytest.mark.parametrize("first", [(1, 2, 3, 4), (0, 1, 2, 3), (9, 2, 7, 4)])
def test_a_header_with_gaps_above_numbers(read, header, names, first):
    frame = read(f"{header}\n{','.join(map(str, first))}\n5,6,7,8\n").frame
    assert (frame.columns, frame.rows()) == (names, [first, (5, 6, 7, 8)])


def test_a_header_with_a_gap_above_text(read):
    assert read("name,city,\nAl,York,x\nBo,Hull,y\n").frame.columns == ["name", "city", "column_3"]


def test_a_logger_that_describes_itself_above_the_names(read):
    frame = read(
        "TOA5,Roof,CR1000,1234,Std.22,Hourly\n" + HEADERS["a logger's"][0] + cycled(MEASURES, 4)
    ).frame
    assert (frame.columns, frame.height) == (PLAIN, 4)


def test_numbers_can_name_the_columns_of_a_group(read):
    frame = read("name,Week,,\n,1,2,3\nAl,5,9,7\nBo,4,4,8\n").frame
    assert frame.columns == ["name", "Week 1", "Week 2", "Week 3"]
