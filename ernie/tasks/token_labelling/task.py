"""Entities as character spans. Every token is trained on a tag, and a word takes the tag of its first token."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.numerics import softmax
from ernie.tasks.token_labelling.reading import read_spans
from ernie.tasks.token_labelling.tags import Span, bio_tags, entities_in, entity_scores
from ernie.tasks.tokens import collect, tag_targets, text_columns, tokens_within, words_of
from ernie.tasks.whole_text import check_pairing
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head


@dataclass(frozen=True)
class TokenLabelling(Task):
    name = "token_labelling"
    main_metric = "f1"
    score_name = "F1 per document"
    needs_offsets = per_token = True

    tags: list[str]

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> TokenLabelling | None:
        bias = weights.tensors.get("head.tagger.bias")
        return None if bias is None else cls(weights.labels or [str(index) for index in range(len(bias))])

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[TokenLabelling, bool]:
        tags = bio_tags({span[2] for example in examples for span in example.label})
        if len(tags) == 1:
            raise InputError(f"{options.train_set}: no document has an entity. Check the tags or spans.")
        fits = type(trained) is cls and set(tags) <= set(trained.tags)
        return (trained, True) if fits and isinstance(trained, cls) else (cls(tags), False)

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.token_heads import TaggerHead

        return TaggerHead(config, len(self.tags))

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        return read_spans(path, options, labelled, limit)

    def check(self, example: Example) -> None:
        """An entity of a kind that training never saw is no error. It counts as missed."""
        check_pairing(example, pairs=False)

    def target(self, document: Document) -> Any:
        return token_tags(document, document.example.label, self.tags)

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return tag_targets([one.target for one in inputs], batch)

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        return {"entities": find_entities(document, scored, self.tags)}

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        """How likely the segment's likeliest token is to be in an entity."""
        chances = softmax(scored.outputs["tag_logits"][text_columns(scored.segment)[1]])
        return {"score": float((chances @ (np.array(self.tags) != "O")).max(initial=0))}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        return entity_scores([example.label for example in examples], [as_spans(one["entities"]) for one in answers])

    def judge(self, example: Example, answer: Prediction) -> Result:
        found = as_spans(answer["entities"])
        score = 1.0 if found == example.label else entity_scores([example.label], [found])["f1"]
        wrong = [
            one["probability"] for one, span in zip(answer["entities"], found, strict=True) if span not in example.label
        ]
        return Result(
            in_words(example.label, example.text), in_words(found, example.text), score, max(wrong, default=0.5)
        )


def token_tags(document: Document, spans: Sequence[Span], tags: list[str]) -> np.ndarray:
    """[tokens]: B on an entity's first token and I on its others."""
    assert document.offsets is not None
    values = np.full(len(document.tokens[0]), tags.index("O"))
    for start, end, label in spans:
        if tokens := tokens_within(document.offsets[0], start, end):
            values[tokens.start : tokens.stop] = tags.index(f"I-{label}")
            values[tokens.start] = tags.index(f"B-{label}")
    return values


def find_entities(document: Document, scored: Sequence[Output], tags: list[str]) -> list[Prediction]:
    assert document.offsets is not None
    text, offsets = document.example.text, document.offsets[0]
    logits, was_read = collect(scored, "tag_logits", len(offsets))
    chances = softmax(logits)
    words = document.example.extra or words_of(text, offsets)
    word_tags, sureness, before = [], [], None
    for start, end in words:
        token = next(iter(tokens_within(offsets, start, end)), None)
        known = token is not None and was_read[token]
        tag = tags[int(chances[token].argmax())] if known else "O"
        word_tags.append(f"I{tag[1:]}" if token == before and tag.startswith("B-") else tag)  # one token, two words
        sureness.append(chances[token].max() if known else 1.0)
        before = token
    return [
        {
            "start": (start := words[first][0]),
            "end": (end := words[stop - 1][1]),
            "label": label,
            "text": text[start:end],
            "probability": float(np.mean(sureness[first:stop])),
        }
        for first, stop, label in entities_in(word_tags)
    ]


def as_spans(entities: Sequence[Prediction]) -> list[Span]:
    return [[entity["start"], entity["end"], entity["label"]] for entity in entities]


def in_words(spans: Sequence[Span], text: str) -> str:
    return (
        ", ".join(f"{text[start:end]} ({label})" for start, end, label in spans[:30]) + ", ..." * (len(spans) > 30)
        or "none"
    )
