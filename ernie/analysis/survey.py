"""One pass over one file. Texts are kept only in the baseline's sample, and for fields."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ernie.analysis.lengths import count_tokens, describe_lengths, vocabulary_misfit
from ernie.analysis.options import CheckOptions
from ernie.analysis.problems import Problems
from ernie.analysis.sample import Sample
from ernie.tasks import DEFAULT_TASK, Example, Task, task_named
from ernie.tasks.fields import Fields
from ernie.tasks.fields.schema import survey_fields, why_unusable
from ernie.tasks.regression import Regression
from ernie.tasks.token_labelling import TokenLabelling
from ernie.training.datasets import text_hash
from reader.corpus import chunks
from reader.labels import spelling
from reader.tables import Problem
from reader.tables.table import excerpt, file_name
from tokenization import InputError, Tokenizer

EXCEL_CELL = 32_767  # UTF-16 units
CHUNK_CHARACTERS = 1 << 20


class Survey:
    def __init__(
        self, path: str, options: CheckOptions, tokenizer: Tokenizer | None, earlier: Sequence["Survey"]
    ) -> None:
        self.path, self.pairs, self.bad_rows = path, False, 0
        self.task: type[Task] = task_named(options.task or DEFAULT_TASK)
        self.labelled = False
        self.lengths: list[int] = []
        self.labels: Counter[str] = Counter()
        self.problems = Problems()
        self.sample = Sample(options.baseline_tokens, seed=len(earlier))
        self._tokenizer, self._earlier = tokenizer, earlier
        self._first_copies: dict[bytes, tuple[str, Any]] = {}  # a text's hash -> its place and label
        self._spellings: dict[str, str] = {}
        self._with_fields: list[Example] = []  # a field's type depends on all its cells and their documents
        for chunk in chunks(self._read(options), CHUNK_CHARACTERS, None):
            if tokenizer and not self.lengths and (misfit := vocabulary_misfit(chunk, tokenizer)):
                self.problems.add("vocabulary", None, misfit)
            for example, tokens in zip(chunk, count_tokens(chunk, tokenizer), strict=True):
                self.lengths.append(tokens)
                if example.label is not None and self.task is Fields:
                    self._with_fields.append(example)
                elif example.label is not None:
                    self.sample.offer(example, tokens)
        self.fields = self._survey_fields(options) if self._with_fields else None
        if not earlier and len(self.labels) == 1 and self.task is not TokenLabelling:
            self.problems.add("one_label", None, excerpt(next(iter(self.labels))))
        if earlier and earlier[0].lengths and self.lengths and earlier[0].pairs != self.pairs:
            self.problems.add("mixed_pairs", None, f"unlike {earlier[0].path}")

    @property
    def has_classes(self) -> bool:
        """Unlike a regression's numbers, classes recur."""
        return 0 < len(self.labels) <= max(len(self.lengths) / 2, 20)

    def summary(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "documents": len(self.lengths),
            "bad_rows": self.bad_rows,
            "pairs": self.pairs,
            "labelled": self.labelled,
            "labels": dict(self.labels.most_common()),
            "tokens": describe_lengths(self.lengths, self.pairs, self._tokenizer) if self.lengths else None,
            "problems": self.problems.by_kind(),
        } | ({"fields": self.fields} if self.fields else {})

    def _survey_fields(self, options: CheckOptions) -> dict[str, dict[str, Any]]:
        found = {}
        for survey in survey_fields(
            self._with_fields, options.field_types, options.date_order, options.label_separator
        ):
            field = survey.field
            if refusal := why_unusable(survey):
                self.problems.add("unusable_field", None, refusal)
            for kind, cases in (("value_of_other_type", survey.mistyped), ("value_not_found", survey.missing)):
                for where, value in cases:
                    self._add(kind, where, f"{excerpt(value)} in column {excerpt(field.name)}")
            missing = [{"place": where, "value": value} for where, value in survey.missing]
            counts = {"filled": survey.filled, "values": survey.values, "found": survey.found_share}
            found[field.name] = {"type": field.type, "several": field.several, **counts, "not_found": missing}
        return found

    def _read(self, options: CheckOptions) -> Iterator[Example]:
        # With these flags the first file is meant for training, which needs labels.
        labelled = True if (options.label_column or options.task) and not self._earlier else None
        read_options = replace(options.read_options, on_bad_row=self._note_bad_row)
        for example in self.task.read(self.path, read_options, labelled):
            self.pairs, self.labelled = example.text_b is not None, example.label is not None
            if self.task is Regression and not self._has_number(example):
                continue
            if _fills_excel_cell(example.text) or _fills_excel_cell(example.text_b or ""):
                self._add("cut_by_excel", example.place)
            self._note_copies(example)
            for label in self._labels_in(example):
                self._note_label(label, example.place)
            yield example

    def _labels_in(self, example: Example) -> list[str]:
        if example.label is None:
            return []
        if self.task is TokenLabelling:
            return sorted({label for _, _, label in example.label})
        return list(filter(None, self.task.labels_in(example)))

    def _has_number(self, example: Example) -> bool:
        try:
            Regression("mean").check(example)
        except InputError:
            self.bad_rows += 1
            self._add("bad_label", example.place, excerpt(example.label))
            return False
        return True

    def _add(self, kind: str, where: str, detail: str = "") -> None:
        line = re.fullmatch(r", (?:line|row) (\d+)(.*)", where.removeprefix(file_name(self.path)))
        self.problems.add(kind, int(line[1]) if line else None, detail, None if line and not line[2] else where)

    def _note_bad_row(self, where: str, problem: Problem) -> None:
        self.bad_rows += 1
        empty = problem.cause.startswith("the text ") and problem.cause.endswith(" is empty")
        self._add("empty_text" if empty else "bad_row", where, problem.cause)

    def _note_copies(self, example: Example) -> None:
        key, conflict = text_hash(example), ""
        overlapped = next((survey for survey in self._earlier if key in survey._first_copies), None)
        for kind, survey in (("overlap", overlapped), ("duplicate", self)):
            if survey and key in survey._first_copies:
                where, label = survey._first_copies[key]
                where = where.removeprefix(f"{file_name(self.path)}, ") if survey is self else where
                self._add(kind, example.place, f"same as {where}")
                if label is not None and example.label not in (None, label):
                    conflict = f"{excerpt(str(example.label))} here, {excerpt(str(label))} at {where}"
        if conflict:
            self._add("conflicting_labels", example.place, conflict)
        self._first_copies.setdefault(key, (example.place, example.label))

    def _note_label(self, label: str, where: str) -> None:
        if label not in self.labels and (usual := self._spellings.setdefault(spelling(label), label)) != label:
            self._add("label_spelling", where, f"{excerpt(label)} and {excerpt(usual)}")
        self.labels[label] += 1
        if self._earlier and self._earlier[0].has_classes and label not in self._earlier[0].labels:
            self._add("unknown_label", where, excerpt(label))


def _fills_excel_cell(text: str) -> bool:
    if not EXCEL_CELL // 2 < len(text) <= EXCEL_CELL:
        return False
    return EXCEL_CELL in (len(text), len(text.encode("utf-16-le")) // 2)
