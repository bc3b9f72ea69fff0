"""Static word vectors. A document's vector is their TF-IDF sum, so a linear head on it is a word model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ernie.linear.folds import Fit
from ernie.linear.tfidf import MAX_WEIGHTS, Vocabulary
from ernie.linear.word_model import Part, WordModel
from ernie.tasks import Example
from reader.terms import Words
from tokenization.text import UNSPACED

VIEWS = ("words", "bigrams")  # for texts of one word, and of two Chinese characters
MAX_TERMS = 50_000
WHITENING_FLOOR = 0.1  # of the mean variance is added to each direction's, so that noise is not scaled up
MAP_STRENGTH = 0.1  # the same share, as a ridge penalty
_TERM = re.compile(rf"(?!\d)[^\W_{UNSPACED}]{{1,24}}|[{UNSPACED}]{{1,2}}")


@dataclass(frozen=True)
class Lexicon:
    """The terms that get a vector, the commonest in the training documents first."""

    texts: list[str]
    views: np.ndarray  # [terms], into VIEWS
    hashes: np.ndarray  # [terms] uint64
    frequencies: np.ndarray  # [terms], the documents that have each
    documents: int

    @classmethod
    def of(cls, words: Words, pieces: Iterable[str], labels: int) -> "Lexicon":
        """The documents' words, and those `pieces` of an encoder's vocabulary that are written in their characters."""
        characters = set("".join(words.distinct))
        known = (text for piece in pieces if characters.issuperset(text := piece.lstrip("▁Ġ").casefold()))
        texts = [text for text in dict.fromkeys([*words.distinct, *known]) if _TERM.fullmatch(text)]
        if not texts:
            return cls([], np.zeros(0, int), np.zeros(0, np.uint64), np.zeros(0, int), 0)
        own = Words.of([Example(0, text, None, None, "") for text in texts])
        views, hashes, frequencies = own.first_lengths - 1, np.zeros(len(texts), np.uint64), np.zeros(len(texts), int)
        for number, view in enumerate(VIEWS):
            if len(rows := np.flatnonzero(views == number)):
                alone, counts = own.count(view, own.documents).rows(rows), words.count(view, words.documents)
                hashes[rows] = alone.terms[alone.matrix.indices]
                _, here, there = np.intersect1d(hashes[rows], counts.terms, return_indices=True)
                frequencies[rows[here]] = np.bincount(counts.matrix.indices, minlength=len(counts.terms))[there]
        firsts = np.sort(np.unique(hashes, return_index=True)[1])
        order = np.lexsort((-views[firsts], -frequencies[firsts]))  # among unseen ones, Chinese words come first
        kept = firsts[order][: min(MAX_TERMS, MAX_WEIGHTS // labels)]
        return cls([texts[row] for row in kept], views[kept], hashes[kept], frequencies[kept], len(words.first_lengths))


class WordVectors:
    def __init__(self, lexicon: Lexicon, vectors: np.ndarray) -> None:
        """`vectors` [terms, H] are centred and whitened here, since an encoder's crowd into a few directions."""
        vectors = vectors - vectors.mean(0)
        variances, directions = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        vectors = vectors @ (directions / np.sqrt(np.abs(variances) + WHITENING_FLOOR * variances.mean() + 1e-12))
        rarity = np.log((1 + lexicon.documents) / (1 + np.maximum(lexicon.frequencies, 1))) + 1
        parts = {}
        for number in np.unique(lexicon.views):
            rows = np.flatnonzero(lexicon.views == number)
            rows = rows[np.argsort(lexicon.hashes[rows])]
            vocabulary = Vocabulary(lexicon.hashes[rows], np.append(rarity[rows], 0).astype(np.float32))
            # Without this, a document's vector would tell its length more than anything else.
            usual = np.average(vectors[rows], 0, (lexicon.frequencies[rows] + 1e-6) * rarity[rows])
            parts[VIEWS[number]] = Part(vocabulary, (vectors[rows] - usual).astype(np.float32))
        self._model = WordModel(parts, np.zeros(vectors.shape[1], np.float32))

    def of_documents(self, words: Words) -> np.ndarray:
        """[documents, H]"""
        return self._model.scores(words)

    def with_head(self, head: Fit) -> WordModel:
        weights = np.asarray(head.weights, np.float32)
        parts = {view: part._replace(weights=part.weights @ weights) for view, part in self._model.parts.items()}
        return WordModel(parts, np.asarray(head.bias, np.float32))


def extend_by_embeddings(read: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """[terms, H]: `read` for the first terms, and for the others a linear map of their `embeddings` [terms, E]."""
    centred, centre = embeddings - embeddings[: len(read)].mean(0), read.mean(0)
    known = centred[: len(read)]
    gram = known.T @ known
    gram[np.diag_indices_from(gram)] += MAP_STRENGTH * gram.diagonal().mean() + 1e-12
    return np.concatenate([read, centre + centred[len(read) :] @ np.linalg.solve(gram, known.T @ (read - centre))])
