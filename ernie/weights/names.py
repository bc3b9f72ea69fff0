"""Applies a layout's name table, so that every foreign tensor is either renamed or set aside."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ernie.weights.json_files import Json
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

UNKNOWN = "unknown"
TIED_COPY = "tied copy"


@dataclass(frozen=True)
class NameTable:
    """Regular expressions for whole foreign names. The first that matches wins."""

    renamed: Mapping[str, str]  # pattern -> our name, which may use the pattern's groups
    set_aside: Mapping[str, str]  # pattern -> reason
    encoder_like: str  # a name that matches only this belongs to an encoder that we do not implement

    def count(self, names: Iterable[str]) -> int:
        """How many of these it renames."""
        return sum(any(re.fullmatch(pattern, name) for pattern in self.renamed) for name in names)


@dataclass(frozen=True)
class Renaming:
    foreign_names: dict[str, str]  # our name -> the file's name
    set_aside: dict[str, str]  # the file's name -> reason


def modules(table: Mapping[str, str], weight: str = r"\.weight", bias: str = r"\.bias") -> dict[str, str]:
    """Expand a table of modules into one of their weights and biases."""
    return {
        pattern + ending: f"{ours}.{part}"
        for pattern, ours in table.items()
        for part, ending in (("weight", weight), ("bias", bias))
    }


def task_head(raw_config: Json) -> str:
    """Libraries give every task's output layer the same name; only the model's class tells them apart."""
    classes = str(raw_config.get("architectures"))
    if "TokenClassification" in classes:
        return "head.tagger"
    return "head.span" if "QuestionAnswering" in classes else "head.classifier"


def rename(names: Iterable[str], table: NameTable, place: Path) -> Renaming:
    foreign_names: dict[str, str] = {}
    set_aside: dict[str, str] = {}
    remaining = dict.fromkeys(names)
    for pattern, reason in table.set_aside.items():
        for name in [name for name in remaining if re.fullmatch(pattern, name)]:
            set_aside[name] = reason
            del remaining[name]
    for pattern, template in table.renamed.items():
        for match in [match for name in remaining if (match := re.fullmatch(pattern, name))]:
            ours = match.expand(template)
            if foreign_names.setdefault(ours, match.string) != match.string:
                set_aside[match.string] = f"replaced by {foreign_names[ours]}"
            del remaining[match.string]

    if unsupported := [name for name in remaining if re.fullmatch(table.encoder_like, name)]:
        raise InputError(
            f"{place}: the encoder has tensors that its kind does not have: {listing(unsupported)}. "
            "Use the configuration that belongs to these weights, or choose another model."
        )
    if remaining:
        logger.warning("%s: not using these unknown tensors: %s", place, listing(remaining))
    return Renaming(foreign_names, set_aside | dict.fromkeys(remaining, UNKNOWN))


def listing(names: Iterable[str], shown: int = 3) -> str:
    ordered = sorted(names)
    rest = f" and {len(ordered) - shown} more" if len(ordered) > shown else ""
    return ", ".join(ordered[:shown]) + rest
