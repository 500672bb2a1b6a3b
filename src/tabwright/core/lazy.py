"""A lazy Polars frame over frames that are made one at a time."""

from collections.abc import Callable, Iterator

import polars as pl
from polars.io.plugins import register_io_source

from tabwright.core.frames import only


def as_lazy(frames: Callable[[], Iterator[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    def source(
        names: list[str] | None, condition: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames():
            if most is not None:
                if most <= 0:
                    return
                frame, most = frame.head(most), most - frame.height
            frame = frame if condition is None else frame.filter(condition)
            yield frame if names is None else only(frame, names)

    return register_io_source(source, schema=schema)
