"""From a source to a configuration, a tokenizer and checked tensors."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ernie.config import EncoderConfig
from ernie.weights import fitting, huggingface, original, paddlenlp, vocabularies
from ernie.weights.archives import is_archive
from ernie.weights.checks import check_foreign
from ernie.weights.configuration import Json, config_in, find_config, flatten, read_config, read_json
from ernie.weights.discovery import find_weights
from ernie.weights.english import chinese_vocabulary, english_vocabulary
from ernie.weights.folder import is_ours, read_model_folder
from ernie.weights.names import TIED_COPY, Renaming
from ernie.weights.records import Layout, Overrides, Tensors, Weights
from ernie.weights.sources import local_path, locate
from tokenization import Tokenizer
from tokenization.errors import InputError

NO_OVERRIDES = Overrides()
_READERS = {"original": original.read, "paddlenlp": paddlenlp.read, "huggingface": huggingface.read}


def load_weights(source: str | Path, overrides: Overrides = NO_OVERRIDES) -> Weights:
    """Load a published name, hub id, address, archive, folder or file, in any layout."""
    root = locate(source)
    path = find_weights(root, source)
    if not (path.is_dir() and is_ours(path)):
        return _load_foreign(source, path, _own_folders(path, root), overrides)
    weights = read_model_folder(path)
    assert weights.tokenizer is not None
    fitting.check_given_config(weights.config, source, overrides)
    fitting.check_sharing(weights.config, source, overrides)
    vocabularies.check_flags_agree(weights.tokenizer, path, overrides)
    vocabularies.check_same_vocabulary(weights.tokenizer, source, overrides)
    vocabularies.check_size(weights.tokenizer, weights.config, source, pretrained=False)
    return weights


def random_weights(overrides: Overrides) -> Weights:
    """A configuration and, if one can be found, a tokenizer, with no tensors."""
    if not overrides.ernie_config_path:
        raise InputError("No model was chosen. Give --model, or --ernie_config_path for random weights.")
    path = find_config(overrides.ernie_config_path)
    config = read_config(path)
    if config.architecture == "ernie_doc" and overrides.rel_pos_params_sharing is not None:
        config = replace(config, rel_pos_params_sharing=overrides.rel_pos_params_sharing)
    fitting.check_sharing(config, path, overrides)
    tokenizer = _supplied_tokenizer([path.parent], overrides, config)
    if tokenizer:
        vocabularies.check_size(tokenizer, config, overrides.vocab_path or path.parent, pretrained=False)
    return Weights(config, tokenizer, tensors={})


def _load_foreign(source: str | Path, path: Path, own_folders: list[Path], overrides: Overrides) -> Weights:
    layout: Layout = "paddlenlp" if path.suffix == ".pdparams" else "huggingface"
    if path.is_dir():
        layout = "original"
    nearby = _folder_around_archive(source)

    own_config = next(filter(None, map(config_in, own_folders)), None)
    if own_config:
        fitting.check_given_config(read_config(own_config), source, overrides)
    given_config = find_config(overrides.ernie_config_path) if overrides.ernie_config_path else None
    config_path = own_config or given_config or next((folder / "ernie_config.json" for folder in nearby), None)
    raw_config = flatten(read_json(config_path)) if config_path else {}

    tensors, renaming = _READERS[layout](path, raw_config)
    config_path = config_path or fitting.released_config(tensors, source, path.name)
    config = fitting.fit_to_tensors(read_config(config_path), tensors, source)
    fitting.check_sharing(config, source, overrides)
    _set_aside_unused(tensors, renaming, config)
    check_foreign(tensors, config, path, renaming.foreign_names)
    for name, tensor in tensors.items():  # one at a time, so that the model is never held twice
        tensors[name] = np.require(tensor, np.float32, ("C", "W"))
    if layout == "paddlenlp" and config.architecture == "ernie":
        paddlenlp.zero_padding_row(tensors, raw_config)

    beside = path.with_name(f"{path.stem}_vocab.txt") if path.is_file() else None  # as ERNIE 3.0 is published
    if beside and beside.is_file():
        tokenizer: Tokenizer | None = vocabularies.given_tokenizer(beside, overrides, config)
    else:
        tokenizer = vocabularies.tokenizer_in(own_folders, overrides, config)
    if tokenizer:
        vocabularies.check_same_vocabulary(tokenizer, source, overrides)
    else:
        tokenizer = _supplied_tokenizer([*nearby, config_path.parent], overrides, config)
    if not tokenizer and config.architecture == "ernie_doc" and config.vocab_size == read_config("base/zh").vocab_size:
        tokenizer = vocabularies.given_tokenizer(chinese_vocabulary(), overrides, config)
    if tokenizer:
        vocabularies.check_size(tokenizer, config, overrides.vocab_path or source, pretrained=True)
        vocabularies.warn_of_lost_capitals(tokenizer, overrides.vocab_path or source)
    labels = _labels(raw_config, tensors, config_path)
    return Weights(config, tokenizer, tensors, labels, layout, set_aside=renaming.set_aside)


def _own_folders(path: Path, root: Path) -> list[Path]:
    """Where the weights' own configuration and vocabulary may be, nearest first."""
    folder = path if path.is_dir() else path.parent
    folders = [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]
    # The original keeps both beside its params/ folder.
    if path.is_dir() and (folder.resolve().parent / "ernie_config.json").is_file():
        folders.append(folder.resolve().parent)
    return folders


def _folder_around_archive(source: str | Path) -> list[Path]:
    """Files beside an archive may belong to another model, so they come after the flags."""
    path = local_path(source)
    return [path.parent] if path and is_archive(path) and (path.parent / "ernie_config.json").is_file() else []


def _supplied_tokenizer(folders: list[Path], overrides: Overrides, config: EncoderConfig) -> Tokenizer | None:
    if overrides.vocab_path:
        return vocabularies.given_tokenizer(overrides.vocab_path, overrides, config)
    if tokenizer := vocabularies.tokenizer_in(folders, overrides, config):
        return tokenizer
    if config.architecture == "ernie_doc" and config.vocab_size == read_config("base/en").vocab_size:
        return vocabularies.given_tokenizer(english_vocabulary(), overrides, config)
    return None


def _set_aside_unused(tensors: Tensors, renaming: Renaming, config: EncoderConfig) -> None:
    reasons = {}
    decoder, words = tensors.get("head.masked_lm.decoder"), tensors.get("encoder.words.weight")
    if decoder is not None and words is not None and np.array_equal(decoder.T, words):
        reasons["head.masked_lm.decoder"] = TIED_COPY
    if "encoder.tasks.weight" in tensors and not config.task_type_vocab_size:
        reasons["encoder.tasks.weight"] = "use_task_id is off"
    for name, reason in reasons.items():
        del tensors[name]
        renaming.set_aside[renaming.foreign_names[name]] = reason


def _labels(raw_config: Json, tensors: Tensors, place: Path) -> list[str] | None:
    bias = tensors.get("head.classifier.bias", tensors.get("head.tagger.bias"))
    names = raw_config.get("id2label")
    if bias is None or not isinstance(names, dict):
        return None
    if all(re.fullmatch(r"LABEL_\d+", str(name)) for name in names.values()):
        return None
    ids = [str(index) for index in range(len(bias))]
    if names.keys() != set(ids):
        raise InputError(
            f"{place}: id2label has {len(names)} entries, but the head needs one for each id from 0 to "
            f"{len(bias) - 1}. Correct id2label or remove it."
        )
    return [str(names[index]) for index in ids]
