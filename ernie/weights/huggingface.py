"""Hugging Face's layout for BERT, RoBERTa and ERNIE: safetensors or PyTorch files, whole or in shards."""

from pathlib import Path

from ernie.weights.configuration import Json, read_json, unused_position_rows
from ernie.weights.names import NameTable, Renaming, modules, rename, task_head
from ernie.weights.records import Tensors
from ernie.weights.tensor_files import read_tensors
from ernie.weights.torch_files import read_torch_file
from tokenization.errors import InputError

INDEX_ENDING = ".index.json"

_MODEL = r"(?:bert\.|roberta\.|ernie\.)?"
_EMBEDDINGS = rf"{_MODEL}embeddings\."
_LAYER = rf"{_MODEL}encoder\.layer\.(\d+)\."
_MASKED_LM = r"(?:cls\.predictions|lm_head)\."
_MODULES = {
    rf"{_EMBEDDINGS}LayerNorm": "encoder.embedding_norm",
    rf"{_LAYER}attention\.self\.(query|key|value)": r"encoder.layers.\1.\2",
    rf"{_LAYER}attention\.output\.dense": r"encoder.layers.\1.output",
    rf"{_LAYER}attention\.output\.LayerNorm": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}intermediate\.dense": r"encoder.layers.\1.expand",
    rf"{_LAYER}output\.dense": r"encoder.layers.\1.contract",
    rf"{_LAYER}output\.LayerNorm": r"encoder.layers.\1.output_norm",
    r"classifier\.dense": "head.pooler",  # RoBERTa's classifier pools for itself, so this comes first
    rf"{_MODEL}pooler\.dense": "head.pooler",
    r"classifier\.out_proj": "head.classifier",
    "qa_outputs": "head.span",
    rf"{_MASKED_LM}(?:transform\.)?dense": "head.masked_lm.transform",
    rf"{_MASKED_LM}(?:transform\.LayerNorm|layer_norm)": "head.masked_lm.norm",
}
_TABLES = {
    rf"{_EMBEDDINGS}word_embeddings\.weight": "encoder.words.weight",
    rf"{_EMBEDDINGS}position_embeddings\.weight": "encoder.positions.weight",
    rf"{_EMBEDDINGS}token_type_embeddings\.weight": "encoder.token_types.weight",
    rf"{_EMBEDDINGS}task_type_embeddings\.weight": "encoder.tasks.weight",
}
_DECODER = {
    rf"{_MASKED_LM}decoder\.weight": "head.masked_lm.decoder",
    rf"{_MASKED_LM}decoder\.bias": "head.masked_lm.bias",  # the one that is applied, where both are stored
    rf"{_MASKED_LM}bias": "head.masked_lm.bias",
}


def name_table(raw_config: Json) -> NameTable:
    all_modules = _MODULES | {"classifier": task_head(raw_config)}
    return NameTable(
        renamed=_TABLES | _DECODER | modules(all_modules, r"\.(?:weight|gamma)", r"\.(?:bias|beta)"),
        set_aside={
            rf"{_EMBEDDINGS}(position_ids|token_type_ids)": "buffer",
            r"cls\.seq_relationship\..*": "next-sentence head",
        },
        encoder_like=r"(\w+\.)?(embeddings|encoder|transformer)\..*",
    )


def read(path: Path, raw_config: Json) -> tuple[Tensors, Renaming]:
    stored: Tensors = {}
    for file in shards(path) if path.name.endswith(INDEX_ENDING) else [path]:
        if not file.is_file():
            raise InputError(f"{file}: no such file, but {path.name} lists it. Copy every shard.")
        stored |= read_tensors(file) if file.suffix == ".safetensors" else read_torch_file(file)
    if "encoder.words.weight" in stored:
        raise InputError(f"{path}: is only a part of a saved model. Copy and give its whole folder.")
    renaming = rename(stored, name_table(raw_config), path)
    # PyTorch stores a dense layer as [out, in]; transposing a vector changes nothing.
    tensors = {
        ours: stored[name] if ours in _TABLES.values() else stored[name].T
        for ours, name in renaming.foreign_names.items()
    }
    if (positions := tensors.get("encoder.positions.weight")) is not None and positions.ndim == 2:
        tensors["encoder.positions.weight"] = positions[unused_position_rows(raw_config) :]
    return tensors, renaming


def shards(index: Path) -> list[Path]:
    files = read_json(index).get("weight_map")
    if not isinstance(files, dict) or any(Path(str(name)).name != name for name in files.values()):
        raise InputError(f'{index}: "weight_map" must name files in the same folder. Copy it again.')
    return [index.with_name(name) for name in sorted(set(files.values()))]
