"""Free text as the weights of its terms."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.expr import col
from tabwright.core.operations import Block
from tabwright.core.options import Count
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, namer, safe_name
from tabwright.core.stats import Floats, Learning
from tabwright.core.step import BlockStep, Rows
from tabwright.steps.matrices import signed

MOST_TEXTS = 50_000
MOST_CELLS = 500_000_000
TEXTS_AT_ONCE = 20_000
_Length = Annotated[int, Field(ge=1, le=8)]


class Vocabulary(Record, eq=False):
    terms: tuple[str, ...]
    idf: Floats
    loadings: NDArray[np.float32] | None = None
    """A row for each term and a column for each component."""

    @cached_property
    def positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    @cached_property
    def projection(self) -> Floats | None:
        return None if self.loadings is None else np.ascontiguousarray(self.loadings, dtype=np.float64)

    @property
    def suffixes(self) -> Sequence[str]:
        return self.terms if self.loadings is None else [f"svd{i + 1}" for i in range(self.loadings.shape[1])]


class TfIdf(BlockStep[dict[str, Vocabulary]]):
    """Replace text by TF-IDF weights: high for the terms that it uses often and other texts seldom.

    Case is ignored, and each text's weights have unit length. Unseen terms count for nothing, and a missing
    text has all zeros. The terms are learned from at most 50,000 rows.

    >>> demo(TfIdf(["note"]), note=["Call me", "call now", None])
    {'note_call': [0.5797, 0.5797, 0.0], 'note_me': [0.8148, 0.0, 0.0], 'note_now': [0.0, 0.8148, 0.0]}
    """

    unit: Literal["words", "characters"] = "words"
    """Words of two or more letters, or runs of characters within words, which cope with typos and codes."""
    ngrams: tuple[_Length, _Length] | None = None
    """The fewest and the most units in a term. By default one word, or two to four characters."""
    punctuation: bool = False
    """Count single letters and punctuation marks as words too."""
    max_terms: Count | None = None
    """Keep the terms found in the most texts. By default 300, or 20,000 with `components`."""
    min_count: Count = 1
    """The fewest texts in which a term must be found."""
    sublinear: bool = False
    """Count a term used n times in a text as 1 + log(n)."""
    components: Count | None = None
    """Reduce the terms to at most this many columns, `<name>_svd1` and so on, by a truncated SVD."""

    accepts = ("text", "category")

    def validate(self) -> None:
        if self.ngrams and self.ngrams[0] > self.ngrams[1]:
            raise UsageError("ngrams is the fewest and then the most units in a term.")

    def suits(self, column: Column) -> bool:
        return column.kind == "text"

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, Vocabulary]]:
        samples = yield [stats.sample([col(column)], MOST_TEXTS) for column in columns]
        learned = {}
        for column, sample in zip(columns, samples, strict=True):
            learned[column.name] = self._learn(sample.to_series().drop_nulls(), context.seed)
            if not learned[column.name].terms:
                context.note(
                    "no_terms", f"{column.name!r} has no terms, so it gives no columns.", column.name
                )
        return learned

    def _learn(self, texts: pl.Series, seed: int) -> Vocabulary:
        vocabulary, weights = self.vocabulary_of(texts)
        if not self.components or not vocabulary.terms:
            return vocabulary
        return replace(vocabulary, loadings=_loadings(weights, self.components, seed))

    def weights_of(self, texts: pl.Series, vocabulary: Vocabulary) -> Any:
        """A sparse matrix of texts by terms."""
        return self._weights(self._counts(texts, vocabulary.positions), vocabulary.idf)

    def product_of_one(self, text: str | None, vocabulary: Vocabulary, matrix: Floats | None) -> Floats:
        """`weights_of` for one text, times a matrix, if any, that has a row for each term."""
        terms = [term for token in self._tokens_of_one(text or "") for term in self._terms_in(token)]
        known = [position for position in map(vocabulary.positions.get, terms) if position is not None]
        counts = np.array(sorted(Counter(known).items()), np.intp).reshape(-1, 2)
        found = counts[:, 0]
        weights = self._scaled(counts[:, 1], vocabulary.idf[found], np.zeros(len(found), np.intp))
        if matrix is None:
            return np.bincount(found, weights, len(vocabulary.terms)).astype(np.float64)
        # In the order of a sparse product, for the same bits.
        return (weights[:, None] * matrix[found]).cumsum(axis=0)[-1:].sum(axis=0)

    def vocabulary_of(self, texts: pl.Series) -> tuple[Vocabulary, Any]:
        """The terms of these texts, and their weights."""
        positions: dict[str, int] = {}
        counts = self._counts(texts, positions, grow=True)
        found_in = np.bincount(counts.indices, minlength=len(positions))
        terms = pl.DataFrame({"term": pl.Series(list(positions), dtype=pl.String), "texts": found_in})
        kept = (
            terms.with_row_index()
            .filter(pl.col("texts") >= self.min_count)
            .sort("texts", "term", descending=[True, False])
            .head(self.max_terms or (20_000 if self.components else 300))
            .sort("term")
        )
        idf = np.log((1 + len(texts)) / (1 + kept["texts"].to_numpy())) + 1
        return Vocabulary(tuple(kept["term"]), idf), self._weights(counts[:, kept["index"].to_numpy()], idf)

    def _counts(self, texts: pl.Series, positions: dict[str, int], grow: bool = False) -> Any:
        """A sparse matrix of texts by terms. Each distinct word is cut into terms only once."""
        from scipy.sparse import csr_array

        found = self._tokens(texts)
        tokens = found["token"].unique(maintain_order=True)
        which = found["token"].cast(pl.Enum(tokens)).to_physical().to_numpy()
        uses = csr_array((np.ones(len(which)), (found["row"].to_numpy(), which)), (len(texts), len(tokens)))
        indices: list[int] = []
        ends = [0]
        for token in tokens.to_list():
            terms = self._terms_in(token)
            if grow:
                indices += [positions.setdefault(term, len(positions)) for term in terms]
            else:
                indices += [positions[term] for term in terms if term in positions]
            ends.append(len(indices))
        parts = (np.ones(len(indices)), np.array(indices, dtype=np.int64), ends)
        return uses @ csr_array(parts, (len(tokens), len(positions)))

    def _tokens(self, texts: pl.Series) -> pl.DataFrame:
        """Each row's words, or runs of words."""
        words = (
            pl.DataFrame({"token": self._words(texts)}).with_row_index("row").explode("token").drop_nulls()
        )
        if self.unit == "characters" or self.ngrams is None:
            return words
        row, token = pl.col("row"), pl.col("token")
        return pl.concat(
            words.with_columns(pl.concat_str([token.shift(-i) for i in range(size)], separator=" ")).filter(
                row == row.shift(1 - size)
            )
            for size in range(self.ngrams[0], self.ngrams[1] + 1)
        )

    def _tokens_of_one(self, text: str) -> list[str]:
        # Beyond ASCII, Python and Polars differ on what a letter is.
        words = (
            re.findall(self._pattern, text.lower(), re.ASCII)
            if text.isascii()
            else self._words(pl.Series([text])).to_list()[0]
        )
        low, high = (self.unit == "words" and self.ngrams) or (1, 1)
        return [" ".join(words[i : i + n]) for n in range(low, high + 1) for i in range(len(words) - n + 1)]

    def _words(self, texts: pl.Series) -> pl.Series:
        return safe_name(texts).str.to_lowercase().str.extract_all(self._pattern)

    @property
    def _pattern(self) -> str:
        return r"\S+" if self.unit == "characters" else r"\w+|[^\w\s]" if self.punctuation else r"\w\w+"

    def _terms_in(self, token: str) -> list[str]:
        if self.unit == "words":
            return [token]
        word, (low, high) = f" {token} ", self.ngrams or (2, 4)
        runs = [word[i : i + size] for size in range(low, high + 1) for i in range(len(word) - size + 1)]
        return runs or [word]

    def _weights(self, counts: Any, idf: Floats) -> Any:
        counts.sort_indices()  # Sums then run in one order, whatever else is in the batch.
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        counts.data = self._scaled(counts.data, idf[counts.indices], rows)
        return counts

    def _scaled(self, counts: NDArray[Any], idf: Floats, rows: NDArray[np.intp]) -> Floats:
        """The weight of each term that was found, so that each row's weights have unit length."""
        values = (1 + np.log(counts) if self.sublinear else counts) * idf
        return values / np.sqrt(np.bincount(rows, values * values))[rows]

    def plan(self, columns: Sequence[Column], state: dict[str, Vocabulary], schema: Schema) -> Block:
        fresh = namer(schema.names)
        outputs = [
            Column(fresh(f"{column.name}_{suffix}"), "number", sources=(column.name,))
            for column in columns
            for suffix in state[column.name].suffixes
        ]
        drop = [column.name for column in columns if column.role == "feature"]
        names = [column.name for column in columns]
        return Block(names, outputs, drop, partial(self._encode, state), partial(self._encode_one, state))

    def _encode_one(self, state: dict[str, Vocabulary], name: str, text: str | None) -> list[float]:
        return self.product_of_one(text, state[name], state[name].projection).tolist()

    def _encode(self, state: dict[str, Vocabulary], frame: pl.DataFrame) -> pl.DataFrame:
        made: list[Floats] = []
        for texts in frame.iter_columns():
            vocabulary = state[texts.name]
            width, projection = len(vocabulary.suffixes), vocabulary.projection
            if len(texts) * width > MOST_CELLS:
                raise TabwrightError(
                    f"{width:,} columns from {texts.name!r} for {len(texts):,} rows would be over "
                    f"{MOST_CELLS:,} cells. Lower max_terms, or set fewer components."
                )
            result = np.empty((width, len(texts)))
            for start in range(0, len(texts) if width else 0, TEXTS_AT_ONCE):
                rows = slice(start, start + TEXTS_AT_ONCE)
                weights = self.weights_of(texts[rows], vocabulary)
                result[:, rows] = (weights.toarray() if projection is None else weights @ projection).T
            made += list(result)
        return pl.DataFrame({str(position): values for position, values in enumerate(made)})

    def describe(self, columns: Sequence[Column], state: dict[str, Vocabulary]) -> Rows:
        rows: Rows = []
        for name, known in state.items():
            if known.loadings is None:
                rows += [
                    {"column": name, "term": t, "idf": w}
                    for t, w in zip(known.terms, known.idf.tolist(), strict=True)
                ]
                continue
            for suffix, loadings in zip(known.suffixes, known.loadings.T, strict=True):
                strongest = [known.terms[i] for i in np.argsort(-np.abs(loadings), kind="stable")[:8]]
                rows.append({"column": name, "component": suffix, "strongest terms": strongest})
        return rows


def _loadings(weights: Any, components: int, seed: int) -> NDArray[np.float32]:
    from sklearn.utils.extmath import randomized_svd

    wanted = min(components, *weights.shape)
    _, sizes, directions = randomized_svd(weights.astype(np.float32), wanted, n_iter=3, random_state=seed)
    return np.ascontiguousarray(signed(directions[sizes > 1e-4 * sizes[0]].T))
