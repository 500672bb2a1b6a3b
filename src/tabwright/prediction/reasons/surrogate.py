"""A stand-in for the model whose Shapley values are known exactly.

Each source column gets a few curves: the model's own response to it, with the other columns held at some
made-up rows. The stand-in is a sum of products of those curves. Every curve has a mean of zero over the
background, in which columns are independent, so a product's Shapley values are equal shares of it. Of a
model with no interactions, such as a linear one, it is an exact copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

Singles = NDArray[np.float32]
_MOST_CURVES, _MOST_CURVES_EACH = 200, 10
_GROWTH = (150, 150, 200, 200)
"""The products that each round may add."""
_MOST_PARENTS = 150
_SIGNIFICANT = 3.5**2


@dataclass(frozen=True)
class Curves:
    """Turns one source's responses, as (values, anchors, outputs), into its main effect and its curves."""

    mean: Floats
    axes: Floats
    """To curves that are orthonormal over the background."""

    def __call__(self, responses: Floats) -> tuple[Floats, Singles]:
        centred = responses - self.mean
        return centred.mean(axis=1), (centred.reshape(len(centred), -1) @ self.axes).T.astype(np.float32)


def curves_of(responses: Sequence[Floats], shares: Sequence[Floats], spread: float) -> list[Curves]:
    """The principal components of each source's responses at its background values."""
    found = []
    for response, share in zip(responses, shares, strict=True):
        mean = np.tensordot(share, response, 1)
        weighted = (response - mean).reshape(len(share), -1) * np.sqrt(share)[:, None]
        _, sizes, axes = np.linalg.svd(weighted, full_matrices=False)
        found.append((mean, sizes[:_MOST_CURVES_EACH], axes[:_MOST_CURVES_EACH]))
    ranked = np.sort(np.concatenate([sizes for _, sizes, _ in found]))[::-1]
    least = max(spread * 2e-3, ranked[_MOST_CURVES:].max(initial=0))
    return [
        Curves(mean, axes[: (sizes > least).sum()].T / sizes[sizes > least]) for mean, sizes, axes in found
    ]


@dataclass(frozen=True)
class Products:
    """A weighted sum of products of curves, no two of them from one source."""

    terms: tuple[tuple[int, ...], ...]
    """The curves in each product. Without its last, a term is an earlier one. The first has none."""
    coefficients: Floats
    owners: NDArray[np.intp]
    """The source of each curve."""

    @classmethod
    def fitted(cls, curves: Singles, owners: NDArray[np.intp], y: Floats, enough: float) -> Self:
        """Grown by matching pursuit on background rows, until the error is small `enough`."""
        terms = [(), *((curve,) for curve in range(len(curves)))]
        x, gram = np.vstack([np.ones(len(y), np.float32), curves]), np.empty((0, 0))
        for room in (*_GROWTH, 0):
            fresh = x[len(gram) :] @ x.T
            gram = np.block([[gram, fresh[:, : len(gram)].T], [fresh]])
            # A little ridge, since rare levels leave some products with next to no rows.
            coefficients = np.linalg.solve(gram + np.eye(len(gram)), x @ y.astype(np.float32))
            errors = y - (coefficients.T.astype(np.float32) @ x).T
            if not room or np.sqrt((errors**2).mean()) <= enough:
                break
            largest = np.argsort(-np.abs(coefficients[len(curves) + 1 :]).sum(axis=1))[:_MOST_PARENTS]
            parents = np.append(np.arange(len(curves)) + 1, largest + len(curves) + 1)
            gains = _gains(x[parents], curves, errors)
            known, added = set(map(frozenset, terms)), []
            for place in np.argsort(-gains, axis=None)[: np.count_nonzero(gains)]:
                parent, curve = parents[place // len(curves)], int(place % len(curves))
                term = (*terms[parent], curve)
                if frozenset(term) not in known and owners[curve] not in owners[list(terms[parent])]:
                    known.add(frozenset(term))
                    terms.append(term)
                    added.append(x[parent] * curves[curve])
                    if len(added) == room:
                        break
            if not added:
                break
            x = np.vstack([x, *added])
        return cls(tuple(terms), coefficients, owners)

    def values(self, curves: Singles) -> Singles:
        """Each term, as (terms, rows)."""
        x = np.ones((len(self.terms), curves.shape[1]), np.float32)
        for place, parent, curve in self._steps:
            np.multiply(x[parent], curves[curve], out=x[place])
        return x

    def predict(self, curves: Singles) -> Floats:
        return (self.coefficients.T.astype(np.float32) @ self.values(curves)).T.astype(np.float64)

    def shapley(self, curves: Singles, outputs: NDArray[np.intp], sources: int) -> Floats:
        """For one output of each row, as (rows, sources)."""
        shares = np.zeros((len(self.terms), sources))
        for place, term in enumerate(self.terms[1:], 1):
            shares[place, self.owners[list(term)]] = 1 / len(term)
        return (self.values(curves) * self.coefficients[:, outputs]).T @ shares

    @cached_property
    def _steps(self) -> list[tuple[int, int, int]]:
        places = {term: place for place, term in enumerate(self.terms)}
        return [(places[term], places[term[:-1]], term[-1]) for term in self.terms[1:]]


def _gains(parents: Singles, curves: Singles, errors: Floats) -> Floats:
    """How much of the error each parent times each curve would explain, or 0 where that may be chance."""
    directions = np.linalg.eigh(errors.T @ errors)[1][:, -3:]
    gains, squares = np.zeros((len(parents), len(curves))), curves**2
    for error in (errors @ directions).T.astype(np.float32):
        weighted = parents * error
        gain = (weighted @ curves.T).astype(np.float64) ** 2
        gains += gain * (gain > _SIGNIFICANT * (weighted**2 @ squares.T))
    return gains
