"""How files are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reader.documents.options import DocumentOptions
from reader.tables import Problem
from reader.tables.columns import Columns, column_key

SPAN_OFFSETS = ("characters", "utf16", "bytes", "inclusive")


@dataclass(frozen=True)
class ReadOptions:
    """What is left as None is worked out from the file. The names are those of the flags."""

    text_column: str | None = None
    text_b_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    # The columns, separator and OCR language that a model was trained with. See `check_named_columns`.
    preferred: Mapping[str, str] = field(default_factory=dict)
    header: bool = True
    label_separator: str | None = None
    encoding_errors: str = "strict"
    span_offsets: str | None = None
    on_bad_row: Callable[[str, Problem], None] | None = None  # takes its place and problem, and reading goes on
    other_columns: Sequence[str] = ()  # those that other flags name, and that are therefore no fields
    file_column: str | None = None
    file_root: str | None = None
    ocr: str | bool = "auto"
    ocr_language: str | None = None
    feature_columns: str | None = None
    # For some of those, what raises BadCell for a cell that a model cannot read.
    cell_checks: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    only_labelled_rows: bool = field(default=False, kw_only=True)  # a row whose label is blank is passed over

    def columns(self, present: Sequence[str] | None = None) -> dict[str, str]:
        """The names that were asked for, by role. Preferred ones count if they are `present`, or that is unknown."""
        keys = None if present is None else set(map(column_key, present))
        preferred = {flag: name for flag, name in self.preferred.items() if keys is None or column_key(name) in keys}
        return {
            role: name
            for role in Columns._fields
            if (name := getattr(self, f"{role}_column") or preferred.get(f"{role}_column"))
        }

    @property
    def features(self) -> list[str]:
        """The names of the further columns. Unlike a model's other columns, these have no stand-ins."""
        names = (self.feature_columns or self.preferred.get("feature_columns") or "").split(",")
        return list({column_key(name): name.strip() for name in names if name.strip()}.values())

    @property
    def documents(self) -> DocumentOptions:
        language = self.ocr_language or self.preferred.get("ocr_language")
        return DocumentOptions(self.encoding, self.encoding_errors, ocr=str(self.ocr).lower(), ocr_language=language)

    @property
    def separator(self) -> str | None:
        return self.label_separator or self.preferred.get("label_separator")
