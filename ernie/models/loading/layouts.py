"""Reads other programs' weights, and gives their tensors our names and our form."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import FAMILIES, family_of
from ernie.models.loading.records import Layout
from ernie.weights.huggingface import read_state_dict
from ernie.weights.json_files import Json
from ernie.weights.names import Renaming, rename
from ernie.weights.original import read_variable, variable_files
from ernie.weights.paddlenlp import read_pdparams
from ernie.weights.tensor_files import Tensors
from tokenization.errors import InputError

_EMBEDDINGS = {f"encoder.{name}.weight" for name in ("words", "positions", "token_types", "tasks", "relative_bias")}


def layout_of(path: Path) -> Layout:
    return "original" if path.is_dir() else "paddlenlp" if path.suffix == ".pdparams" else "huggingface"


def read_foreign(path: Path, raw: Json, config: EncoderConfig | None = None) -> tuple[Tensors, Renaming]:
    """Without a `config`, the family is the one that knows most of the names."""
    layout = layout_of(path)
    stored: Mapping[str, np.ndarray | Path]
    if layout == "original":
        stored = variable_files(path)  # read below, as much of it is optimizer state
    else:
        stored = read_pdparams(path) if layout == "paddlenlp" else read_state_dict(path)
    tables = {family: table for family in FAMILIES.values() if (table := family.names(layout, raw))}
    known = {family: table.count(stored) for family, table in tables.items()}
    likeliest = max(known, key=known.__getitem__)
    family = family_of(config) if config else likeliest
    if known.get(family, -1) < known[likeliest] / 2:
        raise InputError(
            f"{path}: the configuration is {family.title}'s, but the weights are {likeliest.title}'s. "
            "Use the configuration that belongs to these weights."
        )

    renaming = rename(stored, tables[family], path)
    tensors = {}
    for ours, theirs in renaming.foreign_names.items():
        tensor = read_variable(found) if isinstance(found := stored[theirs], Path) else found
        # PyTorch stores a linear layer as [out, in], and PaddleNLP a decoder like the embedding matrix.
        transposed = {"huggingface": ours not in _EMBEDDINGS, "paddlenlp": ours == "head.masked_lm.decoder"}
        tensors[ours] = tensor.T if transposed.get(layout) else tensor
    family.convert(tensors, layout, raw)
    return tensors, renaming
