"""What is wrong with the data: every case is counted, and the first few are named."""

from dataclasses import dataclass, field
from typing import Any

MAX_PLACES = 10

KINDS = {  # what it is, and what to do
    "bad_row": ("Rows that cannot be used", "Correct them, or train with --skip_bad_rows true."),
    "bad_label": ("Labels that are not numbers", "Correct them, or name another --label_column."),
    "empty_text": ("Empty texts", "Fill them in, or train with --skip_bad_rows true."),
    "conflicting_labels": ("Copies of a text with another label", "Decide which label is right."),
    "overlap": ("Texts that are in an earlier file too", "They flatter scores. Keep each in one file."),
    "duplicate": ("Repeated texts", "Each copy counts again. Remove those that are not meant."),
    "cut_by_excel": (
        "Texts of exactly 32,767 characters",
        "That is all an Excel cell holds, so they were probably cut. Export them again without Excel.",
    ),
    "unknown_label": ("Labels that the first file lacks", "Correct them, or add such rows to the first file."),
    "label_spelling": (
        "Labels that differ only by case, width or a full stop",
        "They count as different classes. Spell them alike.",
    ),
    "unusable_field": ("Columns that cannot be learnt", "Training refuses them."),
    "value_of_other_type": (
        "Values that are not of their field's type",
        "Correct them, or they are read as plain text.",
    ),
    "value_not_found": (
        "Values that were not found in their document",
        "They cannot be learnt from. Check them, and their documents; --json true lists them all.",
    ),
    "vocabulary": ("The model's vocabulary does not suit the text", "Choose a --model for its language."),
    "one_label": ("Only one label", "A classifier needs at least two."),
    "mixed_pairs": ("Pairs in one file and single texts in another", "A model takes one kind. Check the columns."),
}


@dataclass
class Problems:
    _found: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, kind: str, line: int | None, detail: str = "", place: str | None = None) -> None:
        """`place` names what has no line, such as a file in a folder."""
        entry = self._found.setdefault(kind, {"count": 0, "first": []})
        entry["count"] += 1
        if len(entry["first"]) < MAX_PLACES:
            entry["first"].append({"line": line, "detail": detail} | ({"place": place} if place else {}))

    def by_kind(self) -> dict[str, dict[str, Any]]:
        return {kind: self._found[kind] for kind in KINDS if kind in self._found}
