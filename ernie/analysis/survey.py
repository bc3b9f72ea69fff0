"""One pass over one file. Texts are kept only in the baseline's sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ernie.analysis.lengths import count_tokens, describe_lengths
from ernie.analysis.options import CheckOptions
from ernie.analysis.problems import Problems
from ernie.analysis.sample import Sample
from ernie.tasks import Example
from ernie.training.datasets import text_hash
from reader.corpus import chunks
from reader.labels import spelling
from reader.records import read_records
from reader.tables import Problem, place
from reader.tables.table import excerpt, row_unit
from tokenization import Tokenizer

EXCEL_CELL = 32_767  # UTF-16 units
CHUNK_CHARACTERS = 1 << 20


class Survey:
    def __init__(
        self, path: str, options: CheckOptions, tokenizer: Tokenizer | None, earlier: Sequence["Survey"]
    ) -> None:
        self.path, self.pairs, self.bad_rows = path, False, 0
        self.lengths: list[int] = []
        self.labels: Counter[str] = Counter()
        self.problems = Problems()
        self.sample = Sample(options.baseline_tokens, seed=len(earlier))
        self._tokenizer, self._earlier = tokenizer, earlier
        self._first_copies: dict[bytes, tuple[int, str | None]] = {}  # a text's hash -> its line and label
        self._spellings: dict[str, str] = {}
        for chunk in chunks(self._read(options), CHUNK_CHARACTERS, None):
            for example, tokens in zip(chunk, count_tokens(chunk, tokenizer), strict=True):
                self.lengths.append(tokens)
                if example.label is not None:
                    self.sample.offer(example, tokens)
        if not earlier and len(self.labels) == 1:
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
            "labels": dict(self.labels.most_common()),
            "tokens": describe_lengths(self.lengths, self.pairs, self._tokenizer) if self.lengths else None,
            "problems": self.problems.by_kind(),
        }

    def _read(self, options: CheckOptions) -> Iterator[Example]:
        labelled = True if options.label_column and not self._earlier else None  # so a misspelt flag is refused
        for record in read_records(self.path, options.read_options, labelled=labelled, on_bad_row=self._note_bad_row):
            example = Example(record.id, record.text, record.text_b, record.label, "")
            self.pairs = record.text_b is not None
            if _fills_excel_cell(record.text) or _fills_excel_cell(record.text_b or ""):
                self.problems.add("cut_by_excel", record.line)
            self._note_copies(example, record.line)
            if record.label is not None:
                self._note_label(record.label, record.line)
            yield example

    def _note_bad_row(self, line: int, problem: Problem) -> None:
        self.bad_rows += 1
        empty = problem.cause.startswith("the text ") and problem.cause.endswith(" is empty")
        self.problems.add("empty_text" if empty else "bad_row", line, problem.cause)

    def _note_copies(self, example: Example, line: int) -> None:
        key, conflict = text_hash(example), ""
        overlapped = next((survey for survey in self._earlier if key in survey._first_copies), None)
        for kind, survey in (("overlap", overlapped), ("duplicate", self)):
            if survey and key in survey._first_copies:
                first_line, label = survey._first_copies[key]
                where = f"{row_unit(self.path)} {first_line}" if survey is self else place(survey.path, first_line)
                self.problems.add(kind, line, f"same as {where}")
                if label is not None and example.label not in (None, label):
                    conflict = f"{excerpt(example.label)} here, {excerpt(label)} at {where}"
        if conflict:
            self.problems.add("conflicting_labels", line, conflict)
        self._first_copies.setdefault(key, (line, example.label))

    def _note_label(self, label: str, line: int) -> None:
        if label not in self.labels and (usual := self._spellings.setdefault(spelling(label), label)) != label:
            self.problems.add("label_spelling", line, f"{excerpt(label)} and {excerpt(usual)}")
        self.labels[label] += 1
        if self._earlier and self._earlier[0].has_classes and label not in self._earlier[0].labels:
            self.problems.add("unknown_label", line, excerpt(label))


def _fills_excel_cell(text: str) -> bool:
    if not EXCEL_CELL // 2 < len(text) <= EXCEL_CELL:
        return False
    return EXCEL_CELL in (len(text), len(text.encode("utf-16-le")) // 2)
