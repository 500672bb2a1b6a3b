"""Paths and codes whose start says which group they belong to."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from tabwright.core.expr import Expr
from tabwright.core.options import Count
from tabwright.core.schema import Column
from tabwright.core.step import ColumnStep
from tabwright.steps.helpers.cell_step import CellStep

_Counts = Annotated[tuple[Count, ...], Field(min_length=1)]
_CUT = "\u2026"
"""Ends a prefix, so that it is never taken for a whole value."""


class Prefixes(ColumnStep[None]):
    """Add the first characters of a code as categories, such as the district of a postcode.

    A rare or unseen code then shares what is known of its group. The column itself stays.

    >>> demo(Prefixes(lengths=[1, 3]), diagnosis=["E11.9", "I10"])
    {'diagnosis': ['E11.9', 'I10'], 'diagnosis_first1': ['E…', 'I…'], 'diagnosis_first3': ['E11…', 'I10…']}
    """

    lengths: _Counts = (2,)
    """The characters in each prefix."""

    accepts = ("category", "text")
    keeps_source = True
    learns = False

    def apply(self, x: Expr, state: None) -> dict[str, Expr]:
        return {f"first{length}": x.left(length).concat(_CUT) for length in self.lengths}

    def declare(self, column: Column, state: None) -> Mapping[str, Any]:
        return {"declared": True}


class SplitPath(CellStep[None]):
    """Add the first parts of a path as categories, such as the department of `Home/Kitchen/Knives`.

    With a space for the separator, it gives the first words of a label, such as a make and a model. Case is
    ignored. The column itself stays.

    >>> made = demo(SplitPath(), aisle=["Home/Kitchen/Knives", "Toys"])
    >>> made["aisle_level1"], made["aisle_level2"]
    (['home…', 'toys…'], ['home/kitchen…', 'toys…'])
    """

    separator: Annotated[str, Field(min_length=1)] = "/"
    """What stands between the parts."""
    depths: _Counts = (1, 2)
    """The parts in each prefix."""

    makes = "category"
    learns = False

    def learn(self, cells: Mapping[str, int]) -> None:
        return None

    def declare(self, suffix: str) -> Mapping[str, Any]:
        return {"declared": True}

    def suffixes(self, state: None) -> list[str]:
        return [f"level{depth}" for depth in self.depths]

    def read(self, cell: str, state: None) -> list[str]:
        parts = [part for each in cell.casefold().split(self.separator) if (part := each.strip())]
        return [self.separator.join(parts[:depth]) + _CUT for depth in self.depths]
