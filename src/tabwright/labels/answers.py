"""Workers' answers as numbers: who said what about which item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from tabwright.core.stats import Floats

Codes = NDArray[np.intp]
UNKNOWN = -1


@dataclass(frozen=True)
class Answers:
    """At most one answer for each item and worker."""

    item: Codes
    worker: Codes
    label: Codes
    gold: Codes
    """Each item's known label, or `UNKNOWN`."""
    workers: int
    classes: int

    @property
    def items(self) -> int:
        return len(self.gold)

    def take(self, kept: NDArray[Any]) -> Self:
        return replace(self, item=self.item[kept], worker=self.worker[kept], label=self.label[kept])

    @cached_property
    def votes(self) -> Floats:
        """Items by labels."""
        return crosstab(self.item, self.label, (self.items, self.classes))

    @cached_property
    def per_item(self) -> Codes:
        return np.bincount(self.item, minlength=self.items)

    @cached_property
    def label_counts(self) -> Floats:
        """Workers by labels."""
        return crosstab(self.worker, self.label, (self.workers, self.classes))

    @cached_property
    def replies(self) -> tuple[Codes, Codes]:
        """The workers and labels of the pairs that occur. With many labels, most pairs do not."""
        worker, label = np.nonzero(self.label_counts)
        return worker, label

    @cached_property
    def incidence(self) -> csr_array:
        """Items by replies. Each half of an EM round is one product with this."""
        place = np.cumsum(self.label_counts > 0) - 1
        cells = (self.item, place[self.worker * self.classes + self.label])
        ones = coo_array((np.ones(len(self.item)), cells), shape=(self.items, len(self.replies[0])))
        ones.has_canonical_format = True  # No cell repeats, so the conversion need not sort.
        return ones.tocsr()

    def honeypot_scores(self) -> tuple[Floats, Floats]:
        """How many honeypots each worker answered, and how many rightly."""
        truth = self.gold[self.item]
        return self.by_worker(truth != UNKNOWN), self.by_worker(truth == self.label)

    def by_worker(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.worker, values, self.workers).astype(float)


def crosstab(rows: Codes, columns: Codes, shape: tuple[int, int], weights: Floats | None = None) -> Floats:
    return np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape).astype(float)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
