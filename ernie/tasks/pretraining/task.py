"""Adapts an encoder to plain text: it restores masked tokens, and tells in which order a document's chunks were put.

To predict, it fills in each [MASK] of a text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Context, Document, Example, Output, Prediction, Result, Task
from ernie.tasks.files import plain_documents
from ernie.tasks.tokens import collect, spread
from ernie.tasks.whole_text import check_pairing, new_pooling
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from tokenization import Tokenizer
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

MASKED_SHARE = 0.15
MOST_CHUNKS = 4
ORDERS = [order for count in range(1, MOST_CHUNKS + 1) for order in permutations(range(count))]  # 33
_BLANK = re.compile(r"\[MASK\]|<mask>")


class Puzzle(NamedTuple):
    asked: np.ndarray  # [tokens], the true id where one is asked for, else -1
    order: int  # into ORDERS
    tokenizer: Tokenizer


@dataclass(frozen=True)
class Pretraining(Task):
    name = "pretraining"
    main_metric = "loss"
    score_name = "masked-token accuracy"
    flags = ("weight_sharing",)
    head_input_names = ("asked",)
    fine_tuned = False

    tied: bool  # the word table doubles as the decoder
    pooling: str | None  # of the reordering head; None for other programs' weights, which are only asked for words

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> Pretraining | None:
        has_head = "head.masked_lm.bias" in weights.tensors
        return cls("head.masked_lm.decoder" not in weights.tensors, None) if has_head else None

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Pretraining, bool]:
        tied = trained.tied if isinstance(trained, cls) else True
        if options.weight_sharing is not None:
            tied = options.weight_sharing
        return cls(tied, new_pooling(config)), isinstance(trained, cls)

    def checked_against(self, options: TrainOptions) -> Pretraining:
        if options.weight_sharing not in (None, self.tied):
            raise InputError("--weight_sharing disagrees with how the model was trained. Leave the flag out.")
        return self

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.pretraining.head import PretrainingHead

        return PretrainingHead(config, self.tied, self.pooling or "mean", len(ORDERS) if self.pooling else 0)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        label = None if labelled is False else True  # a text is its own label
        return (example._replace(label=label) for example in plain_documents(path, options, limit))

    def check(self, example: Example) -> None:
        check_pairing(example, pairs=False)

    def inputs(self, document: Document, context: Context) -> list[Document]:
        tokenizer = context.segmenter.tokenizer
        if tokenizer.mask_id is None:
            raise InputError("--task pretraining needs a vocabulary with [MASK] or <mask>. Add it, or use another.")
        if document.example.label is None:
            tokens, asked, order = *_blanks(document.example.text, tokenizer, tokenizer.mask_id), 0
        else:
            generator = np.random.default_rng(context.seed)
            tokens = document.tokens[0][: context.segmenter.tokens_read(len(document.tokens[0]))]
            tokens, order = _shuffled(tokens, generator) if self.pooling else (tokens, 0)
            tokens, asked = _masked(tokens, tokenizer.mask_id, generator)
        return [document._replace(tokens=(tokens, tokens[:0]), target=Puzzle(asked, order, tokenizer))]

    def head_inputs(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"asked": spread([one.target.asked for one in inputs], batch)}

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        """Only a document's last segment has seen every chunk, so it alone carries the whole reordering loss."""
        own = [inputs[index] for index in batch.documents]
        is_last = [
            segment.window.stop == len(one.tokens[0]) and not segment.continues
            for segment, one in zip(batch.segments, own, strict=True)
        ]
        return {
            "word_weights": (1 / np.maximum((batch.extra["asked"] >= 0).sum(1), 1)).astype(np.float32),
            "orders": np.array([one.target.order for one in own], np.int64),
            "order_weights": np.divide(
                is_last, batch.weights, out=np.zeros_like(batch.weights), where=batch.weights > 0
            ),
        }

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        asked, order, tokenizer = inputs[0].target
        (own, was_read), (top, _), (ids, _) = (
            collect(scored, name, len(asked)) for name in ("asked_log_chance", "top_log_chances", "top_ids")
        )
        places = np.flatnonzero((asked >= 0) & was_read)
        if document.example.label is None:
            return {
                "masks": [
                    {
                        "start": blank.start(),
                        "end": blank.end(),
                        "tokens": tokenizer.spell(ids[n].tolist()),
                        "probabilities": np.exp(top[n]).tolist(),
                    }
                    for blank, n in zip(_BLANK.finditer(document.example.text), places, strict=False)
                ]
            }
        answer: Prediction = {
            "masked": len(places),
            "restored": int(np.sum(ids[places, 0] == asked[places])),
            "summed_loss": float(-own[places].sum()),
        }
        if self.pooling:
            answer |= {
                "order": list(ORDERS[order]),
                "found_order": list(ORDERS[scored[-1].outputs["order_logits"].argmax()]),
            }
        return answer

    def locate(self, document: Document, scored: Output) -> Prediction:
        """The whole text, as shuffled tokens have no range."""
        return {"start": 0, "end": len(document.example.text)}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        masked = max(sum(answer["masked"] for answer in answers), 1)
        scores = {
            "loss": sum(answer["summed_loss"] for answer in answers) / masked,
            "masked_accuracy": sum(answer["restored"] for answer in answers) / masked,
        }
        if self.pooling:
            scores["reordering_accuracy"] = float(
                np.mean([answer["order"] == answer["found_order"] for answer in answers])
            )
        return scores

    def judge(self, example: Example, answer: Prediction) -> Result:
        score = answer["restored"] / max(answer["masked"], 1)
        return Result(f"{answer['masked']} masked tokens", f"{answer['restored']} restored", score, 1 - score)


def _shuffled(tokens: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, int]:
    count = int(generator.integers(1, max(1, min(MOST_CHUNKS, len(tokens))) + 1))
    chunks = np.split(tokens, np.sort(generator.permutation(max(len(tokens) - 1, 0))[: count - 1]) + 1)
    order = tuple(generator.permutation(count).tolist())
    return np.concatenate([chunks[index] for index in order]), ORDERS.index(order)


def _masked(tokens: np.ndarray, mask_id: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of the chosen tokens, eight in ten become [MASK], one another token of the document, and one stays."""
    chosen = generator.permutation(len(tokens))[: max(1, round(MASKED_SHARE * len(tokens)))]
    asked, hidden, fate = np.full(len(tokens), -1), tokens.copy(), generator.random(len(chosen))
    asked[chosen] = tokens[chosen]
    others = generator.permutation(tokens)[: len(chosen)]
    hidden[chosen] = np.select([fate < 0.8, fate < 0.9], [np.full_like(others, mask_id), others], tokens[chosen])
    return hidden, asked


def _blanks(text: str, tokenizer: Tokenizer, mask_id: int) -> tuple[np.ndarray, np.ndarray]:
    """A blank takes in the space before it, as a word's token does in a byte-level vocabulary."""
    pieces = tokenizer.encode_batch([piece.rstrip(" ") for piece in _BLANK.split(text)])
    tokens = np.concatenate([np.append(piece.ids, mask_id) for piece in pieces])[:-1].astype(np.int32)
    return tokens, np.where(tokens == mask_id, tokens, -1)
