"""PaddleNLP's layout: one pickled dict of arrays, for ERNIE-Doc or for ERNIE 1/2/3."""

from pathlib import Path

import numpy as np

from ernie.weights.configuration import Json
from ernie.weights.names import NameTable, Renaming, modules, rename, task_head
from ernie.weights.pickles import AllowListUnpickler, reporting_damage
from ernie.weights.records import Tensors
from ernie.weights.tensor_files import widen_bfloat16
from tokenization.errors import InputError

_MODEL = r"(?:ernie_doc\.|ernie\.)?"
_EMBEDDINGS = rf"{_MODEL}embeddings\."
_LAYER = rf"{_MODEL}encoder\.layers\.(\d+)\."
_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "r": "position", "t": "task", "out": "output"}
_BIASES = {"w": "content", "r": "position", "t": "task"}
_MODULES = {
    rf"{_EMBEDDINGS}(?:norms\.0|layer_norm)": "encoder.embedding_norm",
    rf"{_EMBEDDINGS}norms\.1": "encoder.position_norm",
    rf"{_EMBEDDINGS}norms\.2": "encoder.task_norm",
    **{rf"{_LAYER}(?:self_)?attn\.{x}_proj": rf"encoder.layers.\1.{ours}" for x, ours in _PROJECTIONS.items()},
    rf"{_LAYER}(?:ffn\.)?linear1": r"encoder.layers.\1.expand",
    rf"{_LAYER}(?:ffn\.)?linear2": r"encoder.layers.\1.contract",
    rf"{_LAYER}norm1": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}norm2": r"encoder.layers.\1.output_norm",
    rf"{_MODEL}pooler\.dense": "head.pooler",
    r"cls\.predictions\.transform": "head.masked_lm.transform",
    r"cls\.predictions\.layer_norm": "head.masked_lm.norm",
}
_TENSORS = {
    rf"{_EMBEDDINGS}word_emb(?:eddings)?\.weight": "encoder.words.weight",
    rf"{_EMBEDDINGS}(?:pos_emb|position_embeddings)\.weight": "encoder.positions.weight",
    # ERNIE-Doc's "token_type_emb" is its task table.
    rf"{_EMBEDDINGS}(?:token_type_emb|task_type_embeddings)\.weight": "encoder.tasks.weight",
    rf"{_EMBEDDINGS}token_type_embeddings\.weight": "encoder.token_types.weight",
    **{rf"{_LAYER}attn\.r_{x}_bias": rf"encoder.layers.\1.biases.{ours}" for x, ours in _BIASES.items()},
    r"cls\.predictions\.decoder_weight": "head.masked_lm.decoder",
    r"cls\.predictions\.decoder_bias": "head.masked_lm.bias",
}


def name_table(raw_config: Json) -> NameTable:
    return NameTable(
        renamed=_TENSORS | modules(_MODULES | {"(?:linear|classifier)": task_head(raw_config)}),
        set_aside={
            rf"{_EMBEDDINGS}position_ids": "buffer",
            r"cls\.seq_relationship\..*": "next-sentence head",
        },
        encoder_like=r"(\w+\.)?(embeddings|encoder)\..*",
    )


def read(path: Path, raw_config: Json) -> tuple[Tensors, Renaming]:
    stored = read_pdparams(path)
    renaming = rename(stored, name_table(raw_config), path)
    tensors = {ours: stored[name] for ours, name in renaming.foreign_names.items()}
    if "head.masked_lm.decoder" in tensors:
        tensors["head.masked_lm.decoder"] = tensors["head.masked_lm.decoder"].T  # stored like the word table
    return tensors, renaming


def zero_padding_row(tensors: Tensors, raw_config: Json) -> None:
    """PaddleNLP's plain ERNIE embeds the padding token as zeros, whatever its table holds."""
    words = tensors["encoder.words.weight"]
    pad_id = raw_config.get("pad_token_id", 0)
    if isinstance(pad_id, int) and 0 <= pad_id < len(words):
        words[pad_id] = 0


def read_pdparams(path: Path) -> Tensors:
    with reporting_damage(path), path.open("rb") as file:
        state = AllowListUnpickler(file, path).load()
    tensors = {}
    for name, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, tuple) and len(value) == 2:  # (Paddle's generated name, values)
            value = value[1]
        if isinstance(value, np.ndarray):
            value = value.view(np.ndarray)
            tensors[str(name)] = widen_bfloat16(value) if value.dtype == np.uint16 else value
    if not tensors:
        raise InputError(f"{path}: holds no named tensors. Give a file with a model's state dict.")
    return tensors
