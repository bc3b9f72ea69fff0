"""A document's parties, dates, amounts and other fields, learnt from a sheet of their values without offsets."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Task
from ernie.tasks.calibration import NEVER, Acceptance, acceptance_of, cut_for, independent_worth
from ernie.tasks.fields.answers import (
    MIN_LISTED,
    Entry,
    ScoredValues,
    entries_of,
    given_and_other,
    listed,
    log_odds,
    sheet_row,
)
from ernie.tasks.fields.proposals import ROLES, Located, propose, span_scores
from ernie.tasks.fields.reading import read_fields
from ernie.tasks.fields.schema import survey_fields, usable_fields
from ernie.tasks.fields.scoring import ScoredFields
from ernie.tasks.fields.tagging import marks_of, role_targets, word_logits
from ernie.tasks.fields.text import FieldText
from ernie.tasks.logistic import fit_near, logit
from ernie.tasks.numerics import sigmoid
from ernie.tasks.tokens import text_columns
from ernie.tasks.whole_text import check_pairing
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from reader.tables.table import listing

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)

THRESHOLD = 0.35  # the least probability of a given value; the threshold that is best for F1 is half of that F1


@dataclass(frozen=True)
class Fields(ScoredFields):
    name = "fields"
    needs_offsets = per_token = has_sparse_labels = True
    flags = ("field_types", "target_precision")
    tuned_fields = ("calibration", "empty_calibration", "acceptance")

    # Each is a slope for the log odds, and then a bias for each field: of a value, and of there being none.
    calibration: list[float] | None = None
    empty_calibration: list[float] | None = None
    acceptance: Acceptance | None = None  # its thresholds are those of each field's values, and then of its blanks

    @classmethod
    def posed_by(cls, examples: Sequence[Example], options: TrainOptions) -> Fields:
        surveys = survey_fields(examples, options.field_types, options.date_order, options.label_separator)
        return cls(list(map(asdict, usable_fields(surveys, options.field_types, options.skip_bad_rows))))

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Fields, bool]:
        task = cls.posed_by(examples, options)
        return task, isinstance(trained, cls) and trained._outputs == task._outputs

    @property
    def _outputs(self) -> list[tuple[str, list[str]]]:
        return [(field.name, field.choices) for field in self.schema]

    def shown_settings(self) -> dict[str, Any]:
        return self.settings() | {"fields": [f"{field.name} ({field.type})" for field in self.schema]}

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.fields.head import FieldsHead

        return FieldsHead(config, len(self.schema) * len(ROLES), sum(len(field.choices) for field in self.schema))

    # Input

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        return read_fields(path, options, labelled, limit)

    def check(self, example: Example) -> None:
        check_pairing(example, pairs=False)
        if example.label is not None:
            self.cells(example)

    # Training

    def target(self, document: Document) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An excerpt has its marks in `extra`, and no label."""
        example = document.example
        choices = [(number, key) for number, field in enumerate(self.schema) for key in field.choices]
        if (marks := example.extra) is None:
            text = FieldText(example.text)
            marks = marks_of(Located.of(self.schema, self.cells(example), text), text)
        true = self.true_values(example) if example.label else [[] for _ in self.schema]
        chosen = [any(value.key == key for value in true[number]) for number, key in choices]
        assert document.offsets is not None
        return *role_targets(document.offsets[0], marks, len(self.schema)), np.array(chosen, np.float32)

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        roles, weights = np.zeros((2, *batch.mask.shape, len(self.schema) * len(ROLES)), np.float32)
        for row, segment in enumerate(batch.segments):
            tokens, columns = text_columns(segment)
            roles[row, columns], weights[row, columns] = (own[tokens] for own in inputs[segment.document].target[:2])
        choices = np.array([inputs[segment.document].target[2] for segment in batch.segments])
        return {"roles": roles, "role_weights": weights} | ({"choices": choices} if choices.size else {})

    # Answers

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        text = FieldText(document.example.text)
        logits = word_logits(document, scored, text.starts, text.ends)
        choices = iter(np.mean([one.outputs.get("choice_logits", ()) for one in scored], 0))
        proposals, scores = [], []
        for number, field in enumerate(self.schema):
            proposals += (own := propose(number, field, text, logits[:, number]))
            if field.type == "choice":
                scores += [next(choices) for _ in own]
            elif own:
                scores += span_scores(logits[:, number], *np.array([one.span for one in own]).T).tolist()
        values = ScoredValues.of(proposals, np.array(scores), pooled=False)
        odds = log_odds(values.scores, values.rivals(self.schema))
        return self.answer(
            text, values, sigmoid(self._scaled(self.calibration, [one.field for one in values.proposals], odds))
        )

    def answer(self, text: FieldText, values: ScoredValues, chances: np.ndarray) -> Prediction:
        return self._answer_of(entries_of(self.schema, text, values, chances))

    def restated(self, answer: Prediction) -> Prediction:
        """An earlier answer, under this task's thresholds."""
        return answer | self._answer_of({field.name: listed(answer, field.name) for field in self.schema})

    def _answer_of(self, entries: dict[str, list[Entry]]) -> Prediction:
        answer: Prediction = {"fields": {}, "empty": {}, "alternatives": {}}
        thresholds = np.reshape(self.acceptance["thresholds"], (2, -1)).tolist() if self.acceptance else None
        for number, field in enumerate(self.schema):
            given, others = given_and_other(field, entries[field.name], THRESHOLD)
            answer["fields"][field.name] = judged = given
            if not given:
                chance = sigmoid(self._scaled(self.empty_calibration, [number], _odds_of_none(others)))[0]
                judged = [answer["empty"].setdefault(field.name, {"probability": float(chance)})]
            if thresholds:
                for entry in judged:
                    entry["accepted"] = entry["probability"] >= thresholds[not given][number]
            answer["alternatives"] |= {field.name: others} if others else {}
        return answer

    @staticmethod
    def _scaled(calibration: list[float] | None, numbers: Sequence[int], odds: np.ndarray) -> np.ndarray:
        return odds if calibration is None else calibration[0] * odds + np.array(calibration[1:])[list(numbers)]

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        """How likely the segment's likeliest token is to be part of a value."""
        return {"score": float(sigmoid(scored.outputs["role_logits"][text_columns(scored.segment)[1]]).max(initial=0))}

    def table_row(self, answer: Prediction) -> Prediction:
        return sheet_row(answer)

    # Decisions

    @property
    def untuned(self) -> Fields:
        return replace(self, calibration=None, empty_calibration=None, acceptance=None)

    def calibrated(self, examples: Sequence[Example], answers: list[Prediction]) -> tuple[Fields, list[Prediction]]:
        """This uncalibrated task with the scale that suits held-out answers, and those answers under it."""
        rows = [
            (number, logit(entry["probability"]), field.key_of(entry["value"]) in keys)
            for example, answer in zip(examples, answers, strict=True)
            for number, (field, keys) in enumerate(zip(self.schema, self.true_keys(example), strict=True))
            for entry in listed(answer, field.name)
        ]
        task = replace(self, calibration=self._fitted(rows))

        def rescaled(number: int, entry: Entry) -> Entry:
            odds = self._scaled(task.calibration, [number], logit(np.array([entry["probability"]])))
            return entry | {"probability": float(sigmoid(odds)[0])}

        entries = (
            {
                field.name: [rescaled(number, one) for one in listed(answer, field.name)]
                for number, field in enumerate(self.schema)
            }
            for answer in answers
        )
        return task, [answer | task._answer_of(own) for answer, own in zip(answers, entries, strict=True)]

    def tuned(self, examples: Sequence[Example], answers: list[Prediction]) -> tuple[Fields, list[Prediction]]:
        """Calibrates the probability that a blank is right. A value that was never proposed makes one wrong too."""
        rows = [
            (number, _odds_of_none(listed(answer, field.name))[0], not keys)
            for example, answer in zip(examples, answers, strict=True)
            for number, (field, keys) in enumerate(zip(self.schema, self.true_keys(example), strict=True))
            if field.name in answer["empty"]
        ]
        task = replace(self, empty_calibration=self._fitted(rows, slope=0.5))
        return task, list(map(task.restated, answers))

    def _fitted(self, rows: Sequence[tuple[int, Any, bool]], slope: float = 1.0) -> list[float]:
        """From each answer's field, its log odds and whether it is right."""
        numbers, odds, right = np.reshape(rows, (-1, 3)).T
        features = np.column_stack([odds, np.ones(len(odds)), np.eye(len(self.schema))[numbers.astype(int)]])
        weights = fit_near(features, right, np.append(slope, np.zeros(1 + len(self.schema))), 1.0)
        return [max(float(weights[0]), 0.05), *(weights[1] + weights[2:]).tolist()]

    def accepting(
        self,
        precision: float,
        examples: Sequence[Example],
        answers: Sequence[Prediction],
        groups: np.ndarray | None = None,
        as_served: Sequence[Prediction] | None = None,
    ) -> Fields:
        """This task marking as `accepted` the values and the blanks that were right that often, field by field."""
        groups = np.arange(len(examples)) if groups is None else groups
        outcomes: list[list[tuple[float, bool, int]]] = [[] for _ in 2 * self.schema]
        for example, answer, group in zip(examples, answers, map(int, groups), strict=True):
            for number, entry, right in self.outcomes(example, answer):
                outcomes[number + len(self.schema) * ("value" not in entry)].append(
                    (entry["probability"], right, group)
                )
        cuts = [
            cut_for(precision, chances, right, independent_worth(right, own) if len(own) else None)
            for chances, right, own in (np.reshape(one, (-1, 3)).T for one in outcomes)
        ]
        found = acceptance_of(
            precision, cuts[: len(self.schema)], sum(map(len, outcomes[: len(self.schema)])), len(answers)
        )
        return replace(self, acceptance=found | {"thresholds": [cut.threshold for cut in cuts]})

    def announce_acceptance(self) -> None:
        if not (own := self.acceptance):
            return
        never = [
            field.name for field, threshold in zip(self.schema, own["thresholds"], strict=False) if threshold == NEVER
        ]
        log.log(
            logging.INFO if own["coverage"] else logging.WARNING,
            "--target_precision %g: expect %.0f%% of the values to be accepted, by %s held-out documents.%s",
            own["precision"], 100 * own["coverage"], f"{own['documents']:,}",
            f" Too few right answers support it for {listing(never)}, which are never accepted." if never else "",
        )  # fmt: skip


def _odds_of_none(entries: Sequence[Entry]) -> np.ndarray:
    return -logit(np.array([MIN_LISTED / 2 + min(sum(one["probability"] for one in entries), 0.9)]))
