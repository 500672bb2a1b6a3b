import numpy as np
import polars as pl
import pytest

from tabwright.engines.local.codes import encode, of_small_integers


def column(rows, levels, late_levels=0):
    random = np.random.default_rng(rows + levels)
    names = [None, "", "é", "z\0", "z", *(f"a label longer than a view, {i}" for i in range(levels))]
    late = [f"late {i}" for i in range(late_levels)]
    return pl.concat(
        [pl.Series(names).gather(random.integers(len(names), size=rows)), pl.Series(late, dtype=str)]
    )


@pytest.mark.parametrize(
    "values",
    [
        column(500, 5),
        column(500, 5).drop_nulls(),
        column(5000, 5),
        column(5000, 5).cast(pl.Categorical(pl.Categories("few"))).tail(3),
        column(260_000, 5),
        column(260_000, 5, late_levels=300),  # Too many for the bytes that the early rows needed.
        column(260_000, 20_000),  # Enough for hashes to share a slot.
        column(260_000, 200_000),
        pl.Series([None] * 260_000 + ["a"]),
        pl.Series([3.5, None, -1.0] * 1000),
        pl.Series([True, None, False] * 1000),
    ],
    ids=lambda values: f"{len(values)} rows of {values.n_unique()} {values.dtype}",
)
def test_codes_give_back_the_column_from_ascending_levels(values):
    codes, cells = encode(values), values.to_list()
    assert codes.levels == [*sorted(set(cells) - {None}), None]
    assert codes.at(codes.positions) == cells


def test_small_integers_are_coded_as_their_floats_are():
    for cells in ([7, 0, 255, 7], range(256)):
        quick, usual = of_small_integers(pl.Series(cells)), encode(pl.Series(cells, dtype=pl.Float64))
        assert (quick.levels, quick.positions.tolist()) == (usual.levels, usual.positions.tolist())
    assert not any(of_small_integers(pl.Series(cells)) for cells in ([1, 256], [-1, 1], [1, None], [0.5]))
