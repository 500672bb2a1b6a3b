"""Every finding of reading is provoked with marked cells, and no saved file may hold a mark."""

import json
import zipfile

import pytest

import tabwright as tw
from tabwright.core.disclosure import masked
from tabwright.core.findings import Finding, Quote
from tabwright.engines.partitioned.findings import merged_findings
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import ReadOptions
from tabwright.io.read.partitions import cut

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
ROWS = 120
PLAIN = [f"{i % 13}.5,{i * 7 % 10}.25\n" for i in range(ROWS)]

# For each kind of finding: the usual cells of a column, its marked first cell, and the mark.
CELLS = {
    "unreadable": ("{}.5", "ask Zqara", "zq"),
    "spelling": ("{}", "", "zq  ab"),
    "limit": ("{}.5", "<7.7713", "<7.7713"),
    "credit_debit": ("{}.50", "7.7713 CR", "7.7713 cr"),
    "flagged": ("{}.5", "7.7713 p", "7.7713 p"),
    "stray_unit": ("{}.5", "7.5 zqs", "zq"),
    "mixed_units": ("{} kg", "5 zq", "zq"),
    "codes": ("{0},{1}", "1,17,23", "1,17,23"),
    "thousands_mark": ("1,{:03}", "1,713", "1,713"),
    "durations": ("3{}:10", "37:13", "37:13"),
    "suspect_zeros": ("{}", "", "77.13"),
}


def with_columns(columns):
    lines = [",".join(f'"{cell}"' for cell in row) + "," for row in zip(*columns.values(), strict=True)]
    return ",".join([*columns, "x,y\n"]) + "".join(map(str.__add__, lines, PLAIN))


def odd_cells():
    columns = {
        kind: [first, *(usual.format(i % 20 + 1, i % 20 + 2) for i in range(1, ROWS))]
        for kind, (usual, first, _) in CELLS.items()
    }
    columns["spelling"] = ["Zq  ab", "Zq ab", "Zq ab", *(f"town {chr(97 + i % 20)}" for i in range(3, ROWS))]
    columns["suspect_zeros"] = [0, 0, 0, 77.13, *(78 + i % 30 for i in range(4, ROWS))]
    return with_columns(columns)


def sections():
    rows = [f"{chr(97 + i % 26)}{chr(97 + i // 26)},{line}" for i, line in enumerate(PLAIN)]
    return "name,x,y\nzq,,\n" + "".join(rows[:60]) + "zqb,,\n" + "".join(rows[60:])


def by_customer():
    records = [dict(zip("xy", map(float, line.split(",")), strict=True)) for line in PLAIN]
    return json.dumps({"Zqara": records, "Zqelda": records[:2]})


def surrounded():
    rows = [*PLAIN[:50], "Zq,3,Zqara\n", "x,y\n", *PLAIN[50:]]
    return "Prepared for Zqelda Müller in Zqöln\n\nx,y\n" + "".join(rows) + "\nSource: Zqara's own notes\n"


FILES = {
    "cells.csv": (odd_cells(), {kind: mark for kind, (*_, mark) in CELLS.items()}),
    "surrounded.csv": (
        surrounded().encode("cp1252"),
        {"skipped_rows": "zq", "encoding": "zq", "bad_rows": ""},
    ),
    "sections.csv": (sections(), {"possible_sections": "zq"}),
    "customers.json": (by_customer(), {"json_records": "zq"}),
}


def said(findings, kind):
    return " ".join(each.unmasked or each.message for each in findings if each.kind == kind).lower()


def saved_text(folder):
    texts = [
        file.read_text(encoding="utf-8")
        for file in folder.iterdir()
        if file.suffix in (".html", ".json", ".toml")
    ]
    with zipfile.ZipFile(folder / "model.tabwright") as model:
        texts += [model.read(name).decode() for name in model.namelist() if name.endswith(".json")]
    return "\n".join(texts).lower().replace("&lt;", "<")


@pytest.mark.parametrize("name", FILES)
def test_the_user_sees_the_cells_and_saved_files_do_not(saved, tmp_path, name):
    content, marks = FILES[name]
    file, folder = saved(content, name), tmp_path / "run"
    others = [column for column in tw.read(file).columns if column not in ("x", "y")]
    run, profile = (
        tw.train(file, "y", task="regression", drop=others, model="linear", candidates=1),
        tw.profile(file),
    )
    run.save(folder)
    # A profile shows the range and the common levels of each column, so only its findings are searched.
    shared = saved_text(folder) + " ".join(finding.message for finding in profile.findings).lower()
    for kind, mark in marks.items():
        for findings in (run.summary.findings, profile.findings):
            assert said(findings, kind) and mark in said(findings, kind), kind
        assert not mark or mark not in shared, kind
    profile.save(tmp_path / "profile.json")
    assert "zqara" not in (tmp_path / "profile.json").read_text(encoding="utf-8").lower()


def test_findings_on_new_rows_and_on_a_text_target_are_masked(read, saved):
    format = read("kind,day,size\n" + "a,25/01/2024,77.13\nb,26/01/2024,78.5\n" * 9).format
    new = saved("kind,day,size\nzq,07/13/2024,99\na,01/02/2024,78\n", "new.csv")
    findings = [*read_like(new, format, needed=format.names).findings]
    findings += read("x,y\n" + "".join(f"1,{i}\n1,zq{i}\n" for i in range(40)), target="y").findings
    marks = {"unseen_category": "zq", "date_order": "07/13", "out_of_range": "77.13", "mixed_values": "zq"}
    shared = " ".join(masked(finding, ()).message for finding in findings)
    for kind, mark in marks.items():
        assert mark in said(findings, kind) and mark not in shared, kind


def test_only_quotes_are_masked():
    finding = Finding.of("odd", "Pass --type 'a=text': ", Quote.of('O\'Neil "Jr"'), " or ", Quote.of("--"))
    assert masked(finding, ()).message == "Pass --type 'a=text': '…' or '--'"
    assert masked(masked(finding, ()), ()).unmasked == finding.message


def test_partitions_add_up_counts_and_places_and_not_the_cells_that_look_like_them(read, saved):
    format = read("9 rows,y\n" + "".join(PLAIN)).format
    lines = ["see 3 cells,1\n" if i % 10 == 0 else line for i, line in enumerate(PLAIN)]
    file = saved("9 rows,y\n" + "".join(lines) + "Source: our own notes\n", "large.csv")
    partitions = [read_cells() for read_cells in cut(file, ReadOptions(), format, 50, 0).readers]
    merged = merged_findings(
        [(p.frame.height, read_like(p, format, needed=format.names).findings) for p in partitions]
    )
    whole = read_like(file, format, needed=format.names).findings
    assert len(partitions) > 2 and {each.kind for each in whole} == {"unreadable", "skipped_rows"}
    assert {(each.message, each.count) for each in merged} == {(each.message, each.count) for each in whole}
