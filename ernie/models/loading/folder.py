"""Our own model folder: config.json, model.safetensors and the tokenizer's files."""

import json
from dataclasses import asdict
from pathlib import Path

from ernie.models.config import EncoderConfig
from ernie.models.families import encoder_shapes
from ernie.models.loading.checks import check_shapes
from ernie.models.loading.configuration import FORMAT_VERSION, parse_config
from ernie.models.loading.records import Tensors, Weights
from ernie.models.lora import merge_adapters
from ernie.weights.json_files import CONFIG_FILE, Json, read_json
from ernie.weights.tensor_files import read_tensors, write_tensors
from tokenization import Tokenizer, load_tokenizer
from tokenization.errors import InputError

TENSOR_FILE = "model.safetensors"
_OWN_KEYS = ("format_version", "encoder")


def write_description(folder: Path, config: EncoderConfig, tokenizer: Tokenizer, settings: Json) -> None:
    """Write everything but the tensors."""
    if taken := settings.keys() & _OWN_KEYS:
        raise ValueError(f"settings may not be named {sorted(taken)}")
    description = {"format_version": FORMAT_VERSION, "encoder": asdict(config), **settings}
    text = json.dumps(description, indent=2, ensure_ascii=False)
    (Path(folder) / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")
    tokenizer.save(Path(folder))


def read_description(folder: Path) -> tuple[EncoderConfig, Tokenizer, Json]:
    """The configuration, tokenizer and settings that `write_description` stored."""
    path = Path(folder) / CONFIG_FILE
    remedy = "Give a folder that training or export wrote, such as output/imdb/best."
    if not path.is_file():
        raise InputError(f"{path}: no such file. {remedy}")
    description = read_json(path)
    if "format_version" not in description:
        raise InputError(f"{path}: has no format_version, so another program wrote it. {remedy}")
    if "blend" in description:
        encoders = [str(child) for child in sorted(path.parent.iterdir()) if (child / CONFIG_FILE).is_file()]
        remedy = f"give {' or '.join(encoders)}" if encoders else "the blend has none, so name one"
        raise InputError(
            f"{folder}: this is a blend from `ernie auto`, which `eval`, `predict`, `export` and `serve` take. Here "
            f"one encoder is needed: {remedy}."
        )
    config = parse_config(description, path)
    tokenizer = load_tokenizer(path.parent)
    if tokenizer is None:
        raise InputError(f"{folder}: the tokenizer's files are missing. Copy the whole model folder.")
    return config, tokenizer, {key: value for key, value in description.items() if key not in _OWN_KEYS}


def save_model_folder(
    folder: Path, config: EncoderConfig, tokenizer: Tokenizer, tensors: Tensors, settings: Json
) -> None:
    """Write a model into an existing folder."""
    write_description(folder, config, tokenizer, settings)
    write_tensors(Path(folder) / TENSOR_FILE, tensors)


def read_model_folder(folder: Path) -> Weights:
    config, tokenizer, settings = read_description(folder)
    if "export" in settings:
        raise InputError(f"{folder}: this is an export, which only predicts. Give the model that it was made from.")
    tensors = merge_adapters(read_tensors(folder / TENSOR_FILE))
    check_shapes(tensors, encoder_shapes(config), folder / TENSOR_FILE, foreign_names={})
    return Weights(config, tokenizer, tensors, layout="ours", settings=settings)
