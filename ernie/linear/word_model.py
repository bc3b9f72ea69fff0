"""A linear model on one or more views of a text, and the tensors that store it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ernie.linear.smooth_max import smooth_max
from ernie.linear.tfidf import Vocabulary
from ernie.weights.tensor_files import Tensors
from reader.terms import Spans, Words


class Part(NamedTuple):
    vocabulary: Vocabulary
    weights: np.ndarray  # [V, K]


@dataclass(frozen=True)
class WordModel:
    parts: dict[str, Part]  # by view
    bias: np.ndarray  # [K]
    by_passage: bool = False  # a document scores as its strongest passages, and not as a whole

    def scores(self, words: Words) -> np.ndarray:
        """[documents, K]"""
        if self.by_passage:
            return smooth_max(self.span_scores(words, words.passages), words.passages.bounds)[0]
        return self.span_scores(words, words.documents)

    def span_scores(self, words: Words, spans: Spans) -> np.ndarray:
        """[spans, K], each as if it were a document."""
        return self.bias + sum(
            vocabulary.features(words.count(view, spans)) @ weights
            for view, (vocabulary, weights) in self.parts.items()
        )

    @classmethod
    def weighted_sum(cls, models: Sequence[tuple[float, "WordModel"]], bias: np.ndarray) -> "WordModel":
        """Of models of whole documents that learnt from the same ones, and so have the same vocabularies."""
        parts: dict[str, Part] = {}
        for weight, model in models:
            for view, part in model.parts.items():
                parts[view] = part._replace(
                    weights=weight * part.weights + (parts[view].weights if view in parts else 0)
                )
        return cls(parts, bias + sum(weight * model.bias for weight, model in models))

    def tensors(self) -> Tensors:
        tensors = {"passage_bias" if self.by_passage else "bias": self.bias}
        for view, (vocabulary, weights) in self.parts.items():
            tensors |= {f"{view}.terms": vocabulary.terms.view(np.int64), f"{view}.scales": vocabulary.scales}
            tensors[f"{view}.weights"] = weights
        return tensors

    @classmethod
    def of_tensors(cls, tensors: Tensors) -> "WordModel":
        parts = {
            view: Part(
                Vocabulary(tensors[f"{view}.terms"].view(np.uint64), tensors[f"{view}.scales"]),
                tensors[f"{view}.weights"],
            )
            for view in sorted(name.removesuffix(".terms") for name in tensors if name.endswith(".terms"))
        }
        by_passage = "passage_bias" in tensors
        return cls(parts, tensors["passage_bias" if by_passage else "bias"], by_passage)
