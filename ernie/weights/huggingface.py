"""Hugging Face's layout: safetensors or PyTorch files, whole or in shards."""

from pathlib import Path

from ernie.weights.json_files import read_json
from ernie.weights.tensor_files import Tensors, read_tensors
from ernie.weights.torch_files import read_torch_file
from tokenization.errors import InputError

INDEX_ENDING = ".index.json"


def read_state_dict(path: Path) -> Tensors:
    stored: Tensors = {}
    for file in shards(path) if path.name.endswith(INDEX_ENDING) else [path]:
        if not file.is_file():
            raise InputError(f"{file}: no such file, but {path.name} lists it. Copy every shard.")
        stored |= read_tensors(file) if file.suffix == ".safetensors" else read_torch_file(file)
    if "encoder.words.weight" in stored:
        raise InputError(f"{path}: is only a part of a saved model. Copy and give its whole folder.")
    return stored


def shards(index: Path) -> list[Path]:
    files = read_json(index).get("weight_map")
    if not isinstance(files, dict) or any(Path(str(name)).name != name for name in files.values()):
        raise InputError(f'{index}: "weight_map" must name files in the same folder. Copy it again.')
    return [index.with_name(name) for name in sorted(set(files.values()))]
