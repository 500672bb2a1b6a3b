"""One function for each promise. Each takes an example, and raises `BrokenContract`."""

import io
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.frames import only
from tabwright.core.operations import Across
from tabwright.core.schema import kind_of
from tabwright.core.step import SupervisedBlockStep, SupervisedColumnStep
from tabwright.io.saved.archive import load
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe
from tabwright.testing.comparing import assert_same, require, under
from tabwright.testing.examples import Example
from tabwright.testing.roughening import changed, oddly_named, roughened

_ROWS_TRIED_ALONE = 3
_ROW_NUMBER = "row number"


def input_is_unchanged(example: Example) -> None:
    """Fitting and transforming leave the caller's tables as they were."""
    copy = replace(
        example,
        rows=_copied(example.rows),
        tables={name: _copied(table) for name, table in example.tables.items()},
    )
    before = [_copied(table) for table in (copy.rows, *copy.tables.values())]
    copy.transform(copy.rows)
    for found, expected in zip((copy.rows, *copy.tables.values()), before, strict=True):
        assert_same(found, expected, "the input was changed")


def learns_from_training_rows_only(example: Example) -> None:
    """Neither new rows nor another fit changes what was learned, and the same rows teach the same."""
    expected = example.transform(example.rows)
    other = replace(example, rows=roughened(example)["unseen values"])
    with suppress(TabwrightError):
        example.transform(other.rows)
    assert_same(example.transform(example.rows), expected, "new rows changed what it had learned")
    if other.outcome:
        assert_same(example.transform(example.rows), expected, "another fit changed what it had learned")
        if not any(step.learns for step in example.recipe.steps):
            found = other.transform(example.rows)
            shared = [name for name in expected.columns if name in found]
            assert_same(only(found, shared), only(expected, shared), "it learns, but `learns` is false")
    again, prepared = example.fit()
    assert_same(again.apply(example.rows)[0], expected, "a second fit on the same rows differs")
    assert_same(prepared, example.prepared, "a second fit prepares the training rows differently")


def target_stays_out_of_features(example: Example) -> None:
    """No row's features depend on its own target: as a new row, or as a cross-fitted training row."""
    if example.target not in example.rows.columns or not example.fitted.keeps_rows:
        return
    y, features = example.rows.get_column(example.target), [c.name for c in example.fitted.outputs.features]
    expected = only(example.transform(example.rows), features)
    for row in {0, len(y) - 1}:
        for value in y.filter(y != y[row]).head(1):
            other = replace(example, rows=example.rows.with_columns(y.clone().scatter(row, value)))
            found = only(example.transform(other.rows), features)
            assert_same(found[row], expected[row], "a new row's features depend on its own target")
            is_comparable = (
                isinstance(example.step, SupervisedColumnStep | SupervisedBlockStep) and other.outcome
            )
            if is_comparable and other.prepared.columns == example.prepared.columns:
                found, trained = only(other.prepared, features), only(example.prepared, features)
                assert_same(found[row], trained[row], "a training row's features depend on its target", 1e-9)


def saving_changes_nothing(example: Example) -> None:
    """A saved and loaded recipe gives the same result, and the recipe file gives the same step."""
    with tempfile.TemporaryDirectory() as folder:
        example.fitted.save(saved := Path(folder, "step.tabwright"))
        (file := Path(folder, "recipe.toml")).write_text(example.recipe.to_toml(), encoding="utf-8")
        loaded, written = load(saved), Recipe.read(file).steps[-1]
    for rows in new_rows_of(example).values():
        assert_same(loaded.apply(rows)[0], example.transform(rows), "it differs once saved and loaded")
    require(written == example.step, f"the recipe file gives back {written!r}")


def a_row_alone_equals_the_batch(example: Example) -> None:
    """So does a record. A step that reads other rows says which, and what history it needs."""
    across = [op for _, op in example.fitted.plan() if isinstance(op, Across)]
    if not all(op.keeps_rows and op.together is not None and not op.together for op in across):
        return _declarations_hold(example, across)
    for kind, rows in new_rows_of(example).items():
        batch = example.transform(rows)
        require(batch.height == rows.height, f"{rows.height} new rows became {batch.height}")
        for row in range(min(rows.height, _ROWS_TRIED_ALONE)):
            assert_same(example.transform(rows[row]), batch[row], f"with {kind}, a row alone differs")
            record = example.fitted.transform_record(rows.row(row, named=True))
            expected = batch.row(row, named=True) if batch.width else {}
            require(record == expected, f"with {kind}, a record gives {record}, and the batch {expected}")
    return None


def _declarations_hold(example: Example, across: list[Across]) -> None:
    operation = across[-1]
    reads_others = operation.together is None or operation.together
    makes_features = any(column.role == "feature" for column in operation.outputs)
    require(operation.history or not (reads_others and makes_features), "it must state its `history`")
    for rows in new_rows_of(example).values():
        rows = rows.with_columns(pl.Series(_ROW_NUMBER, range(rows.height), dtype=pl.Int64))
        whole = example.transform(rows)
        if example.fitted.keeps_rows:
            assert_same(only(whole, [_ROW_NUMBER]), only(rows, [_ROW_NUMBER]), "`keeps_rows` is untrue")
        if operation.together is not None and rows.height and len(across) == 1:
            keys = only(rows, list(operation.together) or [_ROW_NUMBER]).fill_nan(None).rows()
            parts = [rows.filter(pl.Series([key == each for each in keys])) for key in set(keys)]
            found = pl.concat([example.transform(part) for part in parts], how="vertical_relaxed")
            assert_same(_sorted(found), _sorted(whole), "`together` is untrue")


def rough_rows_have_a_defined_result(example: Example) -> None:
    """Missing values, NaN, infinity, constant and empty columns, unseen values, one row and no rows.

    Training may refuse them with a `TabwrightError`, as may a step that reads other rows. Other steps take
    any new rows. NaN and infinity never come out.
    """
    refusals = [TabwrightError] if any(isinstance(op, Across) for _, op in example.fitted.plan()) else []
    for kind, rows in roughened(example).items():
        with under(f"new rows with {kind}"), suppress(*refusals):
            _is_as_declared(example.fitted, example.transform(rows))
        if kind not in (
            "NaN",
            "infinity",
        ):  # The runner makes these missing before a step can ask about them.
            with under(f"training rows with {kind}"):
                if (trained := replace(example, rows=rows)).outcome:
                    _is_as_declared(trained.fitted, trained.prepared)
                    trained.fitted.learned()
                    with suppress(*refusals):
                        _is_as_declared(trained.fitted, trained.transform(example.rows))


def odd_names_are_ordinary(example: Example) -> None:
    """Columns called `*`, `^gain$` or with quotes give the same values as any others."""
    rough = list(new_rows_of(example).values())
    expected = [example.prepared, *map(example.transform, rough)]
    for odd in oddly_named(example):
        usual_names = dict(zip(odd.rows.columns, example.rows.columns, strict=True))
        with under(f"with the names {odd.rows.columns}"):
            results = [odd.prepared, *(odd.transform(_named(rows, odd.rows.columns)) for rows in rough)]
            for found, usual in zip(results, expected, strict=True):
                require(found.width == usual.width, f"it gives {found.columns} in place of {usual.columns}")
                found = _named(found, usual.columns).with_columns(pl.col(pl.String).replace(usual_names))
                assert_same(found, usual, "the values differ", 1e-9)


def lineage_is_complete(example: Example) -> None:
    """Every output is declared, and lists each input that can change it. What was learned can be shown."""
    fitted, expected = example.fitted, example.transform(example.rows)
    _is_as_declared(fitted, example.prepared)
    fitted.learned()
    theirs = {f"{name}.{column}" for name, table in example.tables.items() for column in table.columns}
    for name, sources in fitted.lineage().items():
        unknown = set(sources) - theirs - set(example.rows.columns)
        require(not unknown, f"{name!r} claims to come from {sorted(unknown)}, which are not inputs")
    for values in example.rows:
        for other in (changed(values), values.clear(len(values))):
            with suppress(TabwrightError):
                found = example.transform(example.rows.with_columns(other))
                apart = [name for name, sources in fitted.lineage().items() if values.name not in sources]
                if fitted.keeps_rows:
                    complaint = f"{values.name!r} changes an output that does not list it as a source"
                    assert_same(only(found, apart), only(expected, apart), complaint)


@lru_cache(maxsize=16)
def new_rows_of(example: Example) -> dict[str, pl.DataFrame]:
    """The training rows, and those rough versions of them that the fitted step takes."""
    rough, taken = roughened(example), {"its own rows": example.rows}
    for kind in ("NaN", "unseen values"):
        with suppress(TabwrightError):
            example.transform(rough[kind])
            taken[kind] = rough[kind]
    return taken


def _is_as_declared(fitted: FittedRecipe, result: pl.DataFrame) -> None:
    declared = fitted.outputs
    require(set(result.columns) == set(declared.names), f"it gives {result.columns}, not {declared.names}")
    for values in result:
        kinds = {kind_of(values), declared[values.name].kind}
        agree = len(kinds) == 1 or kinds == {"category", "text"} or not values.count()
        require(agree, f"{values.name!r} is declared {declared[values.name].kind}, but holds {values.dtype}")
        is_finite = not values.dtype.is_float() or values.is_finite().all()
        require(is_finite, f"{values.name!r} holds NaN or infinity, where it should have a missing value")


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    rows = frame.rows()
    return frame[sorted(range(len(rows)), key=lambda row: repr(rows[row]))]


def _copied(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that shares no memory."""
    frame.write_parquet(buffer := io.BytesIO())
    return pl.read_parquet(buffer.getvalue())


def _named(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    renamed = [values.alias(name) for values, name in zip(frame, names, strict=True)]
    return pl.DataFrame(renamed or None, height=frame.height)
