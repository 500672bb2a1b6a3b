"""The streaming engine against the local one, with parts of a few rows."""

import gc
import tempfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabwright as tw
from tabwright import Recipe, TabwrightError, steps
from tabwright.cli import main
from tabwright.engines.partitioned import source as parted_source
from tabwright.engines.partitioned import statistics as part_stats
from tabwright.engines.partitioned import streaming
from tabwright.engines.partitioned.streaming import Streaming
from tabwright.io.options import ReadOptions
from tabwright.io.read import partitions as pieces
from tabwright.io.read.load import load
from tabwright.testing import all_steps, assert_same
from tests import parted_cases
from tests.parted_cases import in_parts, sales, whole
from tests.trials import trials_of


@pytest.fixture
def small_parts(monkeypatch):
    """Any file of over a few hundred rows counts as large."""
    monkeypatch.setattr(parted_source, "Streaming", lambda: Streaming(partition_cells=2000))
    monkeypatch.setattr(parted_source, "STREAMED_ABOVE_CELLS", 2000)


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    return ended.value.code


@pytest.mark.parametrize(("most_cells", "room"), [(20, 0), (100_000, 0), (100_000, 30_000), (20, 10**9)])
def test_statistics_are_exact(monkeypatch, most_cells, room):
    monkeypatch.setattr(part_stats, "_MOST_CELLS", most_cells)
    parted_cases.check_statistics(Streaming(whole_column_bytes=room), 1501)


@pytest.mark.parametrize("step", all_steps(), ids=lambda step: step.__name__)
@pytest.mark.parametrize(
    "which", [slice(1), pytest.param(slice(1, None), marks=pytest.mark.slow)], ids=["first", "rest"]
)
def test_a_step_learns_and_applies_as_in_memory(step, which):
    for example, rows in trials_of(step)[which]:
        parted_cases.check_new_rows(Streaming(), example, rows)
        parted_cases.check_fitting(Streaming(whole_column_bytes=10**9 * (which.stop == 1)), example)


@pytest.mark.parametrize("roles", [{}, {"time": "day"}, {"group": "items"}, {"time": "^amount$"}])
@pytest.mark.parametrize("rows", [503, 31_000])
@pytest.mark.parametrize("engine", [Streaming(), Streaming(whole_column_bytes=0)])
def test_cross_fitting_uses_the_same_folds(roles, rows, engine):
    frame, recipe = sales(rows), Recipe([steps.TargetEncode(["shop"])])
    found = whole(recipe.fit_transform(in_parts(engine, frame), "y", **roles)[1])["shop"]
    assert found.to_numpy() == pytest.approx(recipe.fit_transform(frame, "y", **roles)[1]["shop"].to_numpy())


def test_parts_of_unlike_types_become_one_table():
    frames = [pl.DataFrame({"x": [1], "id": [7]}), pl.DataFrame({"id": ["A7"], "x": [1.5]})]
    parts = Streaming().gather([lambda each=each: (each, ()) for each in frames])
    assert parts.to_frame().collect().rows() == [(1.0, "7"), (1.5, "A7")]


def test_labels_come_back_as_text_once_they_are_too_many_to_code(monkeypatch):
    monkeypatch.setattr(streaming, "_MOST_LEVELS", 3)
    cells = [["a", None], [], ["b", "c"], ["d", "e"], ["a"]]
    frames = [pl.DataFrame({"many": own, "few": ["z"] * len(own)}, schema=["many", "few"]) for own in cells]
    frames = [frame.cast(pl.String) for frame in frames]
    parts = Streaming().gather([lambda each=each: (each, ()) for each in frames])
    assert_frame_equal(parts.to_frame().collect(), pl.concat(frames))


@pytest.mark.parametrize("header", [True, False])
def test_pieces_of_a_text_file_hold_its_cells(tmp_path, header):
    notes = ["plain", '"two\nlines, and ""quotes"""', '5" nail', "", "Total", "é"]
    lines = [f"{i},{notes[i % 6]},{i * 0.5}" + (",extra" if i == 700 else "") for i in range(1, 1500)]
    (path := tmp_path / "rows.csv").write_text(
        "id,note,x\n" * header + "\n".join(lines) + "\nSource: a survey\n"
    )
    expected, cut = load(path, ReadOptions()), pieces.cut(path, ReadOptions(), None, 100, 0)
    found = [read() for read in cut.readers]
    assert len(found) > 20
    assert pl.concat(each.frame for each in found).equals(expected.frame)
    assert pl.concat(each.positions for each in found).to_list() == expected.positions.to_list()
    assert [note for each in found for note in each.bad_rows.values()] == list(expected.bad_rows.values())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streaming")
    rows = sales(600).with_columns(order_id=pl.int_range(600))
    tw.train(rows, "y", model="linear", candidates=1, independent=True).save(folder / "run")
    return folder / "run"


def write(frame, path):
    if path.suffix:
        return (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)
    for (paid,), rows in frame.partition_by("paid", as_dict=True, include_key=False).items():
        (path / f"paid={paid}").mkdir(parents=True)
        rows.write_parquet(path / f"paid={paid}" / "part.parquet")
    return None


@pytest.mark.parametrize("job", ["predict", "apply"])
@pytest.mark.parametrize(
    ("name", "out"), [("new.parquet", "parquet"), ("new.csv", "csv.gz"), ("new", "jsonl")]
)
def test_new_rows_give_the_same_file_and_notes(small_parts, run, tmp_path, capsys, job, name, out):
    odd = pl.int_range(1500) % 100 == 3
    rows = sales(1500, 1).with_columns(
        Shop=pl.when(odd).then(pl.lit("z")).otherwise("Shop"),
        items=pl.when(odd).then(pl.lit("many")).otherwise(pl.col("items").cast(pl.String)),
        order_id=pl.int_range(1500),
    )
    write(rows, tmp_path / name)
    assert command(job, run, tmp_path / name, "--out", tmp_path / f"a.{out}", "--engine", "local") == 0
    in_memory = capsys.readouterr().err
    assert command(job, run, tmp_path / name, "--out", tmp_path / f"b.{out}") == 0
    streamed = capsys.readouterr().err
    assert_same(tw.read(tmp_path / f"b.{out}"), tw.read(tmp_path / f"a.{out}"), job, 1e-9)
    for phrase in ("did not have in 15 rows", "has 15 cells that cannot be read"):
        assert streamed.count(phrase) == in_memory.count(phrase) == 1


@pytest.mark.parametrize(("last", "copies"), [("7", 0), ("7.5", 1), ("7,5", 2)])
def test_rows_are_applied_in_one_pass_unless_a_late_one_is_unlike_the_first(
    small_parts, tmp_path, monkeypatch, last, copies
):
    rows = pl.DataFrame({"count": pl.int_range(3000, eager=True) % 50, "y": [0.5, 1.5, 4.0] * 1000})
    tw.prepare(rows, "y", recipe=Recipe([])).save(saved := tmp_path / "run")
    text = rows.with_columns(pl.Series("count", [*map(str, rows["count"][:-1]), last]))
    text.write_parquet(new := tmp_path / "new.parquet")
    gathered, gather = [], Streaming.gather
    monkeypatch.setattr(Streaming, "gather", lambda *given: gathered.append(1) or gather(*given))
    assert command("apply", saved, new, "--out", tmp_path / "out.parquet") == 0
    assert min(len(gathered), 2) == copies
    expected = [*rows["count"][:-1], float(last.replace(",", "."))]
    assert pl.read_parquet(tmp_path / "out.parquet")["count"].to_list() == expected


@pytest.mark.parametrize("rows", [0, 900])
def test_a_recipe_that_was_fitted_on_a_frame_streams_too(small_parts, run, tmp_path, rows):
    fitted, new = parted_cases.standard_recipe().fit(sales(500), "y"), sales(900, 1).head(rows).drop("y")
    fitted.save(tmp_path / "recipe.tabwright")
    new.write_parquet(tmp_path / "new.parquet")
    for job, saved in (("apply", tmp_path / "recipe.tabwright"), ("predict", run)):
        out = tmp_path / f"{job}.parquet"
        assert command(job, saved, tmp_path / "new.parquet", "--out", out, "--engine", "streaming") == 0
        assert pl.read_parquet(out).height == rows
    if rows:
        expected = fitted.transform(tw.read(new))
        assert_same(pl.read_parquet(tmp_path / "apply.parquet"), expected, "apply")


def test_an_aggregate_before_the_split_sees_whole_groups(large, tmp_path):
    rows = pl.read_parquet(large).select("items", customer=pl.int_range(3000) * 7 % 300)
    rows.with_columns(y=pl.col("customer") * 0.37 % 5).write_parquet(large)
    options = {"recipe": Recipe([steps.Aggregate(["items"], by="customer"), steps.Scale()]), "test_share": 0}
    streamed, local = tw.prepare(large, "y", **options), tw.prepare(large, "y", engine="local", **options)
    assert_same(*map(parted_cases.in_any_order, (whole(streamed.train), local.train)), "train", 1e-9)


def test_a_failure_leaves_no_output_and_no_scratch(small_parts, run, tmp_path, monkeypatch, capsys):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    sales(1500).write_parquet(path := tmp_path / "new.parquet", row_group_size=250)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + bytes(3000) + data[len(data) // 2 + 3000 :])
    assert command("predict", run, path, "--out", tmp_path / "out.parquet") == 1
    assert "damaged" in capsys.readouterr().err
    gc.collect()
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["new.parquet", "scratch"]


def test_a_table_that_the_sample_covers_is_prepared_as_in_memory(small_parts, tmp_path):
    pl.concat([sales(900), sales(900).head(200)]).write_csv(path := tmp_path / "rows.csv")
    streamed, local = tw.prepare(path, "y"), tw.prepare(path, "y", engine="local")
    streamed.save(tmp_path / "run")
    assert len(streamed.train.labels) > 3
    assert_same(pl.read_parquet(tmp_path / "run" / "train.parquet"), local.train, "train", 1e-6)
    assert_same(pl.read_parquet(tmp_path / "run" / "test.parquet"), local.test, "test", 1e-6)


@pytest.fixture
def large(small_parts, monkeypatch, tmp_path):
    monkeypatch.setattr(parted_source.PartitionedSource, "typing_rows", 1000)
    rows = sales(3000).with_columns(
        rare=pl.when(pl.int_range(3000) == 2222).then(pl.lit("r")).otherwise("Shop")
    )
    rows.write_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


def test_steps_learn_from_all_the_training_rows(large):
    options = {"recipe": parted_cases.standard_recipe(), "test_share": 0}
    streamed, local = tw.prepare(large, "y", **options), tw.prepare(large, "y", engine="local", **options)
    assert_same(whole(streamed.train), local.train, "train", 1e-9)
    assert [f.kind for f in streamed.findings].count("sampled") == 1
    described = [
        [(c.categories, c.low, c.high, c.had_gaps) for c in each.fitted.format.columns]
        for each in (streamed, local)
    ]
    assert described[0] == described[1]


@pytest.mark.slow
@pytest.mark.parametrize("roles", [{}, {"group": "shop"}, {"time": "day"}])
def test_the_split_keeps_copies_groups_and_time_apart(large, roles):
    pl.concat([pl.read_parquet(large)] * 2).write_parquet(large)
    prepared = tw.prepare(large, "y", recipe=Recipe([steps.Scale(["items"])]), **roles)
    train, test = whole(prepared.train), whole(prepared.test)
    assert train.height + test.height == 6000
    assert 300 < test.height < 2400
    if "time" in roles:
        assert train["day"].max() < test["day"].min()
    else:
        assert not (set(train[roles.get("group", "*")]) & set(test[roles.get("group", "*")])) - {None}


@pytest.mark.parametrize(
    "options", [{}, {"time": "day"}, {"recipe": Recipe([steps.Lag(["items"], by="shop", order_by="day")])}]
)
def test_train_reads_only_a_sample_of_a_large_file(tmp_path, monkeypatch, options):
    from tabwright.options import TrainOptions
    from tabwright.preparation.sampling import affordable_problem

    monkeypatch.setattr(parted_source, "Streaming", lambda: Streaming(partition_cells=20_000))
    rows = sales(9000).with_columns(y=pl.when(pl.int_range(9000) == 5).then(pl.lit("rare")).otherwise("y"))
    rows.write_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setattr("tabwright.preparation.sampling._most_rows", lambda *_: 1500)
    problem = affordable_problem(path, TrainOptions(target="y", **options))
    taken = problem.assembled.reading.frame
    assert problem.rows["read"] == 9000
    assert f"{taken.height:,} of the 9,000 rows" in problem.findings[0].message
    assert 300 < taken.height < 3000
    assert rows[problem.row_numbers - 1]["*"].equals(problem.data.frame["*"])
    if "recipe" in options:
        assert rows.filter(pl.col("shop").is_in(taken["shop"].implode())).height == taken["shop"].count()
    elif "time" in options:
        assert rows.filter(pl.col("day") >= taken["day"].min()).height == taken.height
    else:
        assert "rare" in problem.labels


def test_a_wrong_engine_is_a_wrong_call(run, tmp_path, capsys, monkeypatch):
    arguments = ("predict", run, "rows.csv", "--out", tmp_path / "out.csv")
    assert command(*arguments, "--engine", "sparc") == 2
    assert command(*arguments, "--master", "local") == 2
    monkeypatch.setattr("tabwright.engines.choose.find_spec", lambda _: None)
    with pytest.raises(TabwrightError, match=r"tabwright\[spark\]"):
        tw.prepare("rows.csv", engine="spark")
