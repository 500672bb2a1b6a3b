import io
import json
import os
import pickle
import sys
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from tabwright import TabwrightError, steps
from tabwright.core.findings import Finding
from tabwright.io.saved import archive


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.tabwright"
    archive.save((Finding("kind", "message"), np.arange(500.0)), path)
    return path


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)


def test_plain_data_comes_back_as_it_was(tmp_path):
    moments = (date(2024, 1, 2), datetime(2024, 1, 2, 3, tzinfo=UTC), time(9), timedelta(hours=1))
    plain = {None: [1, 2.0, float("inf")], (1, "a"): moments, 0.1: Finding("a", "b", ("c",))}
    frame = pl.DataFrame({"*": [1, None]})
    archive.save([plain, frame], tmp_path / "x")
    loaded, loaded_frame = archive.load(tmp_path / "x")
    assert loaded == plain
    assert loaded_frame.equals(frame)


def test_a_newer_format_is_refused(saved):
    rewrite(saved, "manifest.json", lambda _: json.dumps({"version": archive.FORMAT_VERSION + 1}))
    with pytest.raises(TabwrightError, match="newer Tabwright"):
        archive.load(saved)


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole, refused = saved.read_bytes(), 0
    for position in range(0, len(whole), 7):
        for damaged in (
            whole[:position],
            whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :],
        ):
            saved.write_bytes(damaged)
            try:
                finding, numbers = archive.load(saved)
            except TabwrightError:
                refused += 1
            else:
                assert (finding, numbers.tolist()) == (Finding("kind", "message"), list(range(500)))
    assert refused > len(whole) // 7


@pytest.mark.parametrize(
    "root",
    [{"duration": 10**30}, {"record": 5}, {"array": "manifest.json"}, {"frame": "data/1.npy"}, {"eval": "1"}],
    ids=str,
)
def test_content_that_makes_no_sense_is_called_damage(saved, root):
    rewrite(saved, "content.json", lambda _: json.dumps({"records": [], "root": root}))
    with pytest.raises(TabwrightError, match=r"model\.tabwright is damaged"):
        archive.load(saved)


def test_a_step_with_an_impossible_option_is_called_damage(tmp_path):
    archive.save(steps.Impute(["a"], method="median"), path := tmp_path / "model.tabwright")
    rewrite(path, "content.json", lambda text: text.replace(b'"median"', b'"medium"'))
    with pytest.raises(TabwrightError, match=r"model\.tabwright is damaged"):
        archive.load(path)


def test_a_name_in_the_file_is_never_imported(saved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Finding: ...")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(saved, "content.json", lambda text: text.replace(b'"Finding"', b'"planted.Finding"'))
    with pytest.raises(TabwrightError, match="not defined here"):
        archive.load(saved)
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    "write", [np.save, lambda file, value: pickle.dump(value, file)], ids=["npy", "bare"]
)
def test_a_pickle_is_never_run(saved, tmp_path, write):
    trace = tmp_path / "trace"

    class LeavesTrace:
        def __reduce__(self):
            return os.mkdir, (str(trace),)

    write(buffer := io.BytesIO(), np.array([LeavesTrace()]))
    rewrite(saved, "data/1.npy", lambda _: buffer.getvalue())
    with pytest.raises(TabwrightError, match="damaged"):
        archive.load(saved)
    assert not trace.exists()
    np.load(io.BytesIO(buffer.getvalue()), allow_pickle=True)
    assert trace.exists()


def test_a_small_file_with_a_huge_table_is_neither_opened_nor_saved(tmp_path, monkeypatch):
    table = pl.DataFrame({"a": pl.repeat(1, 200_000, eager=True)})
    archive.save(table, tmp_path / "first")
    monkeypatch.setattr(archive, "LARGEST_UNPACKED", 100_000)
    with pytest.raises(TabwrightError, match="first unpacks to over"):
        archive.load(tmp_path / "first")
    with pytest.raises(TabwrightError, match="second unpacks to over"):
        archive.save(table, tmp_path / "second")
    assert os.listdir(tmp_path) == ["first"]


def test_an_oversized_file_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_UNPACKED", 1000)
    with pytest.raises(TabwrightError, match="unpacks to over"):
        archive.load(saved)


def test_a_failed_save_leaves_the_earlier_file_and_no_scraps(saved):
    before = saved.read_bytes()
    with pytest.raises(TabwrightError, match="--overwrite"):
        archive.save(1, saved)
    with pytest.raises(TabwrightError, match="cannot be saved"):
        archive.save(object(), saved, overwrite=True)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
