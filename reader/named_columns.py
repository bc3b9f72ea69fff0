"""Checks a table for the columns that a flag names, or that a model was trained on."""

import logging
from collections.abc import Sequence

from reader.options import ReadOptions
from reader.tables.columns import column_key, is_usual
from reader.tables.table import listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

# Keys of the columns that can only mean one thing. "0" is the first column of a file without a header.
_PLAIN_TEXT = ("text", "texta", "textb", "文本", "0")
_PLAIN_LABEL = ("label", "labels", "标签")


def check_named_columns(where: str, columns: Sequence[str], options: ReadOptions, labelled: bool | None) -> None:
    """Refuses a table that has only some of the columns that are read together, as in `title,body`.

    Where a model's column is missing altogether, one with a usual name stands in. That brings a warning, unless the
    table leaves no doubt about it.
    """
    keys = list(map(column_key, columns))
    for role, name in options.columns().items():
        if role == "id" or (role == "label" and labelled is False) or column_key(name) in keys:
            continue
        flag, from_model = f"--{role}_column", not getattr(options, f"{role}_column")
        parts = [part.strip() for part in name.split(",")]
        missing = [part for part in parts if column_key(part) not in keys]
        wanted = f"the model was trained with {flag} {name!r}" if from_model else f"{flag} is {name!r}"
        if not missing:  # they could not be combined, so one is ambiguous
            repeated = [part for part in parts if keys.count(column_key(part)) > 1]
            raise InputError(f"{where}: {wanted}, but several columns are named {listing(repeated)}. Keep one.")
        cause = f"{wanted}, but the columns {listing(columns)} do not include {listing(missing)}"
        if len(missing) < len(parts):
            raise InputError(f"{where}: {cause}. Add what is missing, or choose other columns with {flag}.")
        if from_model and _stand_in_is_in_doubt(role, len(parts), columns):
            logger.warning("%s: %s. Looking for one with a usual name instead; %s chooses one.", where, cause, flag)


def _stand_in_is_in_doubt(role: str, trained_columns: int, columns: Sequence[str]) -> bool:
    if role == "label":
        labels = [name for name in columns if is_usual("label", name)]
        return bool(labels) and not any(column_key(name) in _PLAIN_LABEL for name in labels)
    texts = [name for name in columns if not (is_usual("id", name) or is_usual("label", name))]
    return trained_columns > 1 or any(column_key(name) not in _PLAIN_TEXT for name in texts)
