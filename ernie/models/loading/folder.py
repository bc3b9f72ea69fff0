"""Our own model folder: config.json, model.safetensors and the tokenizer's files."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import encoder_shapes
from ernie.models.loading.checks import check_shapes
from ernie.models.loading.configuration import FORMAT_VERSION, parse_config
from ernie.models.loading.records import Tensors, Weights
from ernie.models.loading.vocabularies import LEAST_SHARE_OF_ROWS
from ernie.models.lora import merge_adapters
from ernie.weights.json_files import CONFIG_FILE, Json, read_json
from ernie.weights.tensor_files import read_tensors, write_tensors
from reader.storage import sha256
from tokenization import CharTokenizer, FullTokenizer, Tokenizer, load_tokenizer
from tokenization.base import SETTINGS_FILE
from tokenization.errors import InputError

log = logging.getLogger(__name__)

TENSOR_FILE = "model.safetensors"
_OWN_KEYS = ("format_version", "encoder", "checksums")


def write_description(folder: Path, config: EncoderConfig, tokenizer: Tokenizer, settings: Json) -> None:
    """Write everything but the tensors. Those must be there already to get a checksum."""
    if taken := settings.keys() & _OWN_KEYS:
        raise ValueError(f"settings may not be named {sorted(taken)}")
    tokenizer.save(folder := Path(folder))
    files = [folder / name for name in (TENSOR_FILE, *tokenizer.file_names) if (folder / name).is_file()]
    write_config(folder, {"encoder": asdict(config), **settings, "checksums": {one.name: sha256(one) for one in files}})


def write_config(folder: Path, description: Json) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **description}, indent=2, ensure_ascii=False)
    (folder / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")


def check_files(folder: Path, checksums: object, but: str | None = None) -> None:
    if not isinstance(checksums, dict):
        raise InputError(f"{folder / CONFIG_FILE} is damaged (its checksums). Copy the model folder again.")
    for name, checksum in checksums.items():
        if name != but and (not (folder / name).is_file() or sha256(folder / name) != checksum):
            raise InputError(
                f"{folder / name} is missing or damaged. Copy the model folder again; if you changed the file on "
                f"purpose, remove its checksum from {CONFIG_FILE}."
            )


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
    checksums = description.get("checksums", {})
    check_files(path.parent, checksums, but=TENSOR_FILE)
    if not (path.parent / SETTINGS_FILE).is_file() or (tokenizer := load_tokenizer(path.parent)) is None:
        raise InputError(
            f"{path.parent / SETTINGS_FILE}: the tokenizer's files are missing. Copy the whole model folder."
        )
    listed = isinstance(tokenizer, FullTokenizer | CharTokenizer) and description["format_version"] == 1
    if listed and not (path.parent / tokenizer.VOCAB_FILE).read_bytes().endswith(b"\n"):
        raise _cut_short(path.parent, tokenizer)
    return config, tokenizer, {key: value for key, value in description.items() if key not in _OWN_KEYS}


def save_model_folder(
    folder: Path, config: EncoderConfig, tokenizer: Tokenizer, tensors: Tensors, settings: Json
) -> None:
    """Write a model into an existing folder."""
    write_tensors(Path(folder) / TENSOR_FILE, tensors)
    write_description(folder, config, tokenizer, settings)


def read_model_folder(folder: Path) -> Weights:
    config, tokenizer, settings = read_description(folder)
    if "export" in settings:
        raise InputError(f"{folder}: this is an export, which only predicts. Give the model that it was made from.")
    tensors = merge_adapters(read_tensors(folder / TENSOR_FILE))
    check_shapes(tensors, encoder_shapes(config), folder / TENSOR_FILE, foreign_names={})
    description = read_json(folder / CONFIG_FILE)
    if checksum := description.get("checksums", {}).get(TENSOR_FILE):
        check_files(folder, {TENSOR_FILE: checksum})
    elif description["format_version"] == 1:
        _check_unsummed(folder, config, tokenizer, tensors)
    return Weights(config, tokenizer, tensors, layout="ours", settings=settings)


def _check_unsummed(folder: Path, config: EncoderConfig, tokenizer: Tokenizer, tensors: Tensors) -> None:
    """What can be told of format 1, which has no checksums. Pruning zeroes parts of matrices, but no norm's weights."""
    path, doubtful = folder / TENSOR_FILE, []
    for name, tensor in tensors.items():
        zeros = 1 - np.count_nonzero(tensor) / max(tensor.size, 1)
        if (name.endswith("norm.weight") and zeros > 0.2) or not np.isfinite(tensor).all():
            raise InputError(f"{path} is damaged ({name} is zeroed or not finite). Copy it again.")
        if tensor.ndim == 2 and name.startswith("encoder.") and zeros > 0.2:
            doubtful.append(name)
    if doubtful:
        log.warning("%s: much of %s is zero. Unless the model was pruned, copy it again.", path, doubtful[0])
    words = tensors["encoder.words.weight"]
    spare = words[tokenizer.vocab_size :]  # a small vocabulary leaves rows as they were drawn; a cut one, learnt rows
    if len(spare) > (1 - LEAST_SHARE_OF_ROWS) * len(words) and spare.std(0).mean() > 1.5 * config.initializer_range:
        raise _cut_short(folder, tokenizer)


def _cut_short(folder: Path, tokenizer: Tokenizer) -> InputError:
    return InputError(f"{folder / tokenizer.VOCAB_FILE} is cut short. Copy the model folder again.")
