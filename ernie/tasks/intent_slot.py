"""What an utterance asks for, and the spans that fill in the details: one label and entities, learnt together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.files import Row, as_text, examples_of, field_of, is_table, lines_of, plain_documents, rows_of
from ernie.tasks.numerics import softmax
from ernie.tasks.offsets import OffsetCheck
from ernie.tasks.token_labelling.reading import LABELS, NAMES, aligned, spans_in_row, tagged_words
from ernie.tasks.token_labelling.tags import bio_tags, entity_scores
from ernie.tasks.token_labelling.task import as_spans, find_entities, in_words, token_tags
from ernie.tasks.tokens import tag_targets
from ernie.tasks.whole_text import check_pairing
from reader.batches import SegmentBatch
from reader.label_cells import only_label
from reader.labels import infer_labels
from reader.records import ReadOptions, place
from reader.tables.cells import BadCell, label_text
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

FILES = ("seq.in", "seq.out", "label")  # words, tags and intents, as SNIPS and ATIS are distributed
INTENTS = ("@label", "intent", "label")


@dataclass(frozen=True)
class IntentSlot(Task):
    name = "intent_slot"
    main_metric = "exact_match"
    score_name = "exact match"
    needs_offsets = per_token = True

    intents: list[str]
    tags: list[str]

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[IntentSlot, bool]:
        intents = infer_labels(example.label["intent"] for example in examples)
        tags = bio_tags({span[2] for example in examples for span in example.label["slots"]})
        if len(tags) == 1:
            raise InputError(f"{options.train_set}: no row has `slots`. Add them, or use --task classification.")
        if isinstance(trained, cls) and set(intents) <= set(trained.intents) and set(tags) <= set(trained.tags):
            return trained, True
        return cls(intents, tags), False

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.token_heads import IntentSlotHead

        return IntentSlotHead(config, len(self.tags), len(self.intents))

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        if Path(path).is_dir() and (labelled or (Path(path) / FILES[0]).exists()):
            yield from examples_of(_lines(Path(path), options), _from_lines, path, options, labelled, limit)
        elif labelled is False and not is_table(path, options, NAMES):
            yield from plain_documents(path, options, limit, by_line=True)
        else:
            offsets = OffsetCheck(options.span_offsets)
            convert = partial(_from_row, labelled=labelled is not False, offsets=offsets)
            yield from examples_of(rows_of(path, options, labelled, NAMES), convert, path, options, labelled, limit)
            offsets.finish()

    @classmethod
    def stratum(cls, example: Example) -> str:
        return example.label["intent"]

    def check(self, example: Example) -> None:
        """ATIS scores intents and slots that training never saw, so they are no error. They count as missed."""
        check_pairing(example, pairs=False)

    def target(self, document: Document) -> tuple[int, np.ndarray]:
        label = document.example.label
        return self.intents.index(label["intent"]), token_tags(document, label["slots"], self.tags)

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        intents = np.array([inputs[index].target[0] for index in batch.documents], np.int64)
        return {"intents": intents, **tag_targets([one.target[1] for one in inputs], batch)}

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        chances = softmax(np.array([one.outputs["intent_logits"] for one in scored])).mean(0)
        return {
            "intent": self.intents[int(chances.argmax())],
            "probabilities": dict(zip(self.intents, chances.tolist(), strict=True)),
            "slots": find_entities(document, scored, self.tags),
        }

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        return {"score": float(softmax(scored.outputs["intent_logits"])[self.intents.index(answer["intent"])])}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        pairs = list(zip(examples, answers, strict=True))
        slots = entity_scores([one.label["slots"] for one in examples], [as_spans(one["slots"]) for one in answers])
        return {
            "intent_accuracy": float(
                np.mean([example.label["intent"] == answer["intent"] for example, answer in pairs])
            ),
            "slot_f1": slots["f1"],
            "exact_match": float(np.mean([self.judge(*pair).score for pair in pairs])),
        }

    def judge(self, example: Example, answer: Prediction) -> Result:
        found = {"intent": answer["intent"], "slots": as_spans(answer["slots"])}
        described = (f"{label['intent']}: {in_words(label['slots'], example.text)}" for label in (example.label, found))
        return Result(
            next(described), next(described), float(found == example.label), answer["probabilities"][answer["intent"]]
        )


def _lines(folder: Path, options: ReadOptions) -> Iterator[tuple[tuple[str | None, ...], str]]:
    present = [name for name in FILES if (folder / name).is_file()]
    if present not in (list(FILES), [FILES[0]]):
        raise InputError(
            f"{folder}: needs the files {', '.join(FILES)}, or to predict only {FILES[0]}. Check the path."
        )
    for number, lines in enumerate(zip_longest(*(lines_of(folder / name, options) for name in present)), 1):
        if any(line and line.strip() for line in lines):
            yield lines, place(folder / FILES[0], number)


def _from_lines(lines: tuple[str | None, ...], number: int, where: str) -> Example:
    words, *labels = (as_text(line, name, where) for line, name in zip(lines, FILES, strict=False))
    example = tagged_words([aligned(words.split(), labels[0].split() if labels else None, where)], number, where)
    return example._replace(label={"intent": label_text(labels[1]), "slots": example.label} if labels else None)


def _from_row(row: Row, number: int, where: str, labelled: bool, offsets: OffsetCheck) -> Example:
    example = spans_in_row(row, number, where, labelled, LABELS[1:-1], offsets)  # `label` is the intent here
    if not labelled or (intent := field_of(row, *INTENTS, "cats")) in (None, []):  # `cats` is doccano's
        return example._replace(label=None)
    try:
        return example._replace(label={"intent": only_label(intent), "slots": example.label or []})
    except BadCell as bad:
        raise InputError(f"{where}: the intent {bad.cause}. {bad.remedy}.") from None
