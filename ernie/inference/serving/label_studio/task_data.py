"""A task's data -> what the model reads. No message quotes the data, since the messages are logged."""

import re
from collections.abc import Sequence
from typing import Any

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.label_studio.config import Config, Shown
from reader.feature_cells import feature_cell
from reader.tables.cells import BadCell
from reader.tables.columns import column_key, second_of_pair
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError

_VARIABLE = re.compile(r"\$(\w+(?:\.\w+|\[[0-9]+\])*)")  # $text, $mail.body, $pages[0]
_ADDRESS = re.compile(
    r"(?i)(https?|ftp|file)://\S+|((s3|gs|azure-blob)://|/?(data/)?upload/[0-9]+/|/data/local-files/|/storage-data/).+"
)
_IMPORT_TEXTS = "Import the texts themselves; `ernie text` writes those of a folder"


class TaskReader:
    def __init__(self, predictor: BasePredictor, config: Config, shown: Shown) -> None:
        """`shown` is the text that the model's controls label."""
        self._predictor, self._features = predictor, predictor.feature_columns
        self._checks = {column.name: column.value for column in predictor.column_types}
        self._texts = _pair_in(config) if getattr(predictor.task, "pairs", False) else [shown]
        if link := next((one for one in self._texts if one.is_url), None):
            raise InputError(f'{excerpt(link.name)} has valueType="url", and nothing is fetched. {_IMPORT_TEXTS}.')
        named = [predictor.columns.get(f"{role}_column") for role in ("text", "text_b")]
        self._text_columns = [name or role for name, role in zip(named, ("text", "text_b"), strict=True)]
        # A model that joined columns, or paired named ones, reads them again. Spans must be in the text that is shown.
        parts = [part.strip() for name in named if name for part in name.split(",")]
        self._parts = parts if len(parts) > 1 and not predictor.task.per_token else []

    def document(self, data: dict[str, Any]) -> Any:
        """A text, a pair or a row, as `predict` takes them."""
        cells = {column_key(name): cell for name, cell in data.items()}
        if any(column_key(name) in cells for name in self._parts):
            row = _cells(cells, self._parts)
            for cell in row.values():
                _check_not_address(str(cell))
        else:
            texts = [_text_of(one, data) for one in self._texts]
            if not self._features:
                return texts if len(texts) == 2 else texts[0]
            row = dict(zip(self._text_columns, texts, strict=False))
        for name, cell in _cells(cells, self._features).items():
            try:
                self._checks.get(name, str)(feature_cell(cell))
            except BadCell:
                raise InputError(f"its {excerpt(name)} is not of the type that the model learnt. Correct it.") from None
            row[name] = cell
        try:
            self._predictor.example_of(row, 0)
        except InputError:
            raise InputError(f"it has no text in {listing(self._parts or self._text_columns)}. Fill it in.") from None
        return row


def _pair_in(config: Config) -> list[Shown]:
    """In the config's order, unless the keys have usual names, such as premise and hypothesis."""
    if len(config.texts) != 2:
        raise InputError("The model takes pairs of texts. Give the labelling config exactly two <Text> tags of data.")
    is_reversed = second_of_pair([one.value.lstrip("$") for one in config.texts], 1) == 0
    return config.texts[::-1] if is_reversed else config.texts


def _cells(cells: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    if lacking := [name for name in names if column_key(name) not in cells]:
        raise InputError(f"its data lacks {listing(lacking)}, which the model reads. Import that with the texts.")
    return {name: cells[column_key(name)] for name in names}


def _text_of(shown: Shown, data: dict[str, Any]) -> str:
    """As the editor shows it: the tag's value, with each variable filled in."""
    if shown.value[0] == "$" and shown.value[1:] in data:
        text = _value_at(shown.value[1:], data)
    else:
        text = _VARIABLE.sub(lambda found: _value_at(found[1], data), shown.value)
    if not text.strip():
        raise InputError("its text is empty. Fill it in.")
    return text


def _value_at(key: str, data: dict[str, Any]) -> str:
    value: Any = data
    try:
        for step in [key] if key in data else re.findall(r"\w+", key):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        raise InputError(f"its data lacks {excerpt(key)}, which the labelling config shows. Add it.") from None
    if isinstance(value, list | dict):
        raise InputError(f"its {excerpt(key)} is a list or an object. Import it as one text.")
    _check_not_address(text := "" if value is None else str(value))
    return text


def _check_not_address(text: str) -> None:
    if _ADDRESS.fullmatch(text.strip()):
        raise InputError(f"its text is a URL or an uploaded file, and nothing is fetched. {_IMPORT_TEXTS}.")
