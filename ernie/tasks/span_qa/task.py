"""A question about a context, answered with an exact slice of it. A segment without the answer points at [CLS]."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Context, Document, Example, Output, Prediction, Result, Task
from ernie.tasks.numerics import best_cut, sigmoid, softmax
from ernie.tasks.span_qa.reading import question_in, read_questions
from ernie.tasks.span_qa.scoring import best_scores
from ernie.tasks.tokens import is_unspaced, text_columns, tokens_within
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)

BARRED = -1e9


@dataclass(frozen=True)
class SpanQA(Task):
    name = "span_qa"
    main_metric = "f1"
    score_name = "F1"
    flags = ("max_query_length", "max_answer_length", "n_best_size", "for_cn")
    tuned_fields = ("min_margin",)
    needs_offsets = per_token = True

    min_margin: float | None = None  # by which a span must outscore "no answer"; None if there always is one
    max_query_length: int | None = None
    max_answer_length: int = 100
    n_best_size: int = 20
    for_cn: bool | None = None  # None: Chinese scoring for a question with Chinese characters

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> SpanQA | None:
        return cls() if "head.span.bias" in weights.tensors else None

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[SpanQA, bool]:
        answered = [example for example in examples if example.label["answers"]]
        if answered and not any(example.label["span"] for example in answered):
            raise InputError(
                f"{answered[0].place}: {answered[0].label['answers'][0][:60]!r} is not in its context, nor is any "
                "other answer, so there is nothing to learn. Make each answer an exact piece of its context."
            )
        task = trained if isinstance(trained, cls) else cls()
        margin = None if len(answered) == len(examples) else task.min_margin or 0.0
        return replace(task, min_margin=margin).checked_against(options), task is trained

    def checked_against(self, options: TrainOptions) -> SpanQA:
        if options.max_query_length:
            log.warning(
                "Questions are cut at %d tokens. Without --max_query_length they are read whole.",
                options.max_query_length,
            )
        return replace(
            self, **{name: getattr(options, name) for name in self.flags if getattr(options, name) is not None}
        )

    def tuned(self, examples: Sequence[Example], answers: list[Prediction]) -> tuple[Task, list[Prediction]]:
        if self.min_margin is None:
            return self, answers
        spans = [answer["n_best"][0]["answer"] if answer["n_best"] else "" for answer in answers]
        gains = np.array(
            [self._scores(one, span)[1] - self._scores(one, "")[1] for one, span in zip(examples, spans, strict=True)]
        )
        margins = np.array([answer["margin"] for answer in answers])
        task = replace(self, min_margin=best_cut(margins, lambda order: np.cumsum(gains[order]), 0.0))
        return task, [answer | task._choice(answer["n_best"], answer["margin"]) for answer in answers]

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.token_heads import SpanHead

        return SpanHead(config)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        return read_questions(path, options, labelled, limit)

    def example_of(self, item: Any, index: int) -> Example:
        if isinstance(item, Mapping):
            return question_in(item, index, f"texts[{index}]")
        return super().example_of(item, index)

    def check(self, example: Example) -> None:
        if example.text_b is None:
            raise InputError(
                f'{example.place}: give a question and a context, as a pair or as {{"question", "context"}}.'
            )

    def inputs(self, document: Document, context: Context) -> list[Document]:
        tokens, label = (document.tokens[0][: self.max_query_length], document.tokens[1]), document.example.label
        if not (context.training and label["answers"]):
            return [document._replace(tokens=tokens, target=range(0))]
        assert document.offsets is not None
        span = tokens_within(document.offsets[1], *label["span"]) if label["span"] else None
        return [document._replace(tokens=tokens, target=span)] if span else []

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        rows, width = batch.mask.shape
        barred, spans = np.full((rows, 1, width), BARRED, np.float32), np.zeros((rows, 2), np.int64)
        for row, segment in enumerate(batch.segments):
            (tokens, columns), span = text_columns(segment, 1), inputs[segment.document].target
            barred[row, 0, 0] = barred[row, 0, columns] = 0
            if span and tokens.start <= span[0] and span[-1] < tokens.stop:
                spans[row] = np.array([span[0], span[-1]]) - tokens.start + columns.start
        return {"barred": barred, "span": spans}

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        assert document.offsets is not None and document.example.text_b is not None
        found: dict[tuple[int, int], float] = {}
        for one in scored:
            for (first, last), score in self._candidates(one):
                span = int(document.offsets[1][first, 0]), int(document.offsets[1][last, 1])
                if span[0] < span[1]:
                    found[span] = max(score, found.get(span, -math.inf))
        best = sorted(found, key=lambda span: -found[span])[: self.n_best_size]
        if not best:
            return {**self._choice([], 0.0), "n_best": []}
        n_best = [
            {"answer": document.example.text_b[start:end], "start": start, "end": end, "probability": chance}
            for (start, end), chance in zip(
                best, softmax(np.array([found[span] for span in best])).tolist(), strict=True
            )
        ]
        no_answer = min(float(one.outputs["span_logits"][0].sum()) for one in scored)  # every segment must agree
        return {**self._choice(n_best, found[best[0]] - no_answer), "n_best": n_best}

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        """How likely the segment is to hold an answer."""
        best = max((score for _, score in self._candidates(scored)), default=-math.inf)
        return {"score": float(sigmoid(best - scored.outputs["span_logits"][:1].sum(1))[0])}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        scores = [self._scores(example, answer["answer"]) for example, answer in zip(examples, answers, strict=True)]
        return dict(zip(("exact_match", "f1"), np.mean(scores, axis=0).tolist(), strict=True))

    def judge(self, example: Example, answer: Prediction) -> Result:
        expected = " / ".join(dict.fromkeys(example.label["answers"]))
        score = self._scores(example, answer["answer"])[1]
        return Result(expected or "no answer", answer["answer"] or "no answer", score, answer["probability"])

    def _candidates(self, scored: Output) -> list[tuple[tuple[int, int], float]]:
        """A segment's best spans, as first and last token of the context."""
        tokens, columns = text_columns(scored.segment, 1)
        starts, ends = scored.outputs["span_logits"][columns].T
        firsts, lasts = (np.argsort(-logits, kind="stable")[: max(self.n_best_size, 20)] for logits in (starts, ends))
        lengths = lasts[None] - firsts[:, None] + 1
        return [
            ((tokens.start + firsts[i], tokens.start + lasts[j]), float(starts[firsts[i]] + ends[lasts[j]]))
            for i, j in np.argwhere((lengths > 0) & (lengths <= self.max_answer_length)).tolist()
        ]

    def _choice(self, n_best: list[Prediction], margin: float) -> Prediction:
        if n_best and (self.min_margin is None or margin >= self.min_margin):
            return {**n_best[0], "margin": margin}
        doubt = float(sigmoid(np.array((self.min_margin or 0.0) - margin)))
        return {"answer": "", "start": None, "end": None, "probability": doubt, "margin": margin}

    def _scores(self, example: Example, found: str) -> tuple[float, float]:
        chinese = any(map(is_unspaced, example.text)) if self.for_cn is None else self.for_cn
        return best_scores(found, example.label["answers"], chinese)
