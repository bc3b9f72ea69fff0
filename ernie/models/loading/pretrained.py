"""From a source to a configuration, a tokenizer and checked tensors."""

import re
from pathlib import Path

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading import fitting, vocabularies
from ernie.models.loading.checks import check_foreign
from ernie.models.loading.configuration import config_in, find_config, flatten, parse_config, read_config
from ernie.models.loading.folder import read_description, read_model_folder
from ernie.models.loading.layouts import layout_of, read_foreign
from ernie.models.loading.records import Overrides, Weights
from ernie.weights.archives import is_archive
from ernie.weights.discovery import find_weights
from ernie.weights.json_files import Json, is_ours, read_json
from ernie.weights.names import TIED_COPY, Renaming
from ernie.weights.sources import PUBLISHED_ON_HUB, local_path, locate
from ernie.weights.tensor_files import Tensors
from tokenization import FullTokenizer, Tokenizer
from tokenization.errors import InputError

NO_OVERRIDES = Overrides()


def locate_model(source: str | Path) -> Path:
    """The weights file or folder, fetched if need be. A family that does not load is refused before that."""
    return find_weights(locate(source, parse_config), source)


def load_weights(source: str | Path, overrides: Overrides = NO_OVERRIDES) -> Weights:
    """Load a published name, hub id, address, archive, folder or file, in any layout."""
    root = locate(source, parse_config)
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


def load_tokenizer_of(source: str | Path, overrides: Overrides = NO_OVERRIDES) -> Tokenizer:
    """Of a model folder or an export without reading its tensors, or of any other weights."""
    path = locate_model(source)
    tokenizer = read_description(path)[1] if is_ours(path) else load_weights(source, overrides).tokenizer
    if tokenizer is None:
        raise InputError(f"{source}: the weights bring no vocabulary. Give theirs with --vocab_path.")
    return tokenizer


def random_weights(overrides: Overrides) -> Weights:
    """A configuration and, if one can be found, a tokenizer, with no tensors."""
    if not overrides.ernie_config_path:
        raise InputError("No model was chosen. Give --model, or --ernie_config_path for random weights.")
    path = find_config(overrides.ernie_config_path)
    config = read_config(path)
    if overrides.rel_pos_params_sharing is not None:
        config = family_of(config).with_sharing(config, overrides.rel_pos_params_sharing)
    fitting.check_sharing(config, path, overrides)
    tokenizer = _supplied_tokenizer([path.parent], overrides, config, pretrained=False)
    if tokenizer:
        vocabularies.check_size(tokenizer, config, overrides.vocab_path or path.parent, pretrained=False)
    return Weights(config, tokenizer, tensors={})


def _load_foreign(source: str | Path, path: Path, own_folders: list[Path], overrides: Overrides) -> Weights:
    nearby = _folder_around_archive(source)

    own_config = next(filter(None, map(config_in, own_folders)), None)
    if own_config:
        fitting.check_given_config(read_config(own_config), source, overrides)
    given_config = find_config(overrides.ernie_config_path) if overrides.ernie_config_path else None
    config_path = own_config or given_config or next((folder / "ernie_config.json" for folder in nearby), None)
    raw_config = flatten(read_json(config_path)) if config_path else {}

    tensors, renaming = read_foreign(path, raw_config, read_config(config_path) if config_path else None)
    config_path = config_path or fitting.released_config(tensors, source, path.name)
    config = read_config(config_path)
    config = family_of(config).fit(config, tensors)
    fitting.check_sharing(config, source, overrides)
    _set_aside_unused(tensors, renaming, config)
    check_foreign(tensors, config, path, renaming.foreign_names)
    for name, tensor in tensors.items():  # one at a time, so that the model is never held twice
        tensors[name] = np.require(tensor, np.float32, ("C", "W"))

    beside = path.with_name(f"{path.stem}_vocab.txt") if path.is_file() else None  # as ERNIE 3.0 is published
    if beside and beside.is_file():
        tokenizer: Tokenizer | None = vocabularies.given_tokenizer(beside, overrides, config)
    else:
        tokenizer = vocabularies.tokenizer_in(own_folders, overrides, config)
    if tokenizer:
        vocabularies.check_same_vocabulary(tokenizer, source, overrides)
    else:
        tokenizer = _supplied_tokenizer([*nearby, config_path.parent], overrides, config, pretrained=True)
    # A published name reads text in one way, whether Baidu's files or their copy on the hub could be fetched.
    from_paddlenlp = layout_of(path) == "paddlenlp" or (source in PUBLISHED_ON_HUB and not local_path(source))
    if from_paddlenlp and family_of(config).splits_symbols and isinstance(tokenizer, FullTokenizer):
        tokenizer = tokenizer.splitting_symbols(True)
    if tokenizer:
        vocabularies.check_size(tokenizer, config, overrides.vocab_path or source, pretrained=True)
        vocabularies.warn_of_lost_capitals(tokenizer, overrides.vocab_path or source)
    labels = _labels(raw_config, tensors, config_path)
    return Weights(config, tokenizer, tensors, labels, layout_of(path), set_aside=renaming.set_aside)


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


def _supplied_tokenizer(
    folders: list[Path], overrides: Overrides, config: EncoderConfig, pretrained: bool
) -> Tokenizer | None:
    if overrides.vocab_path:
        return vocabularies.given_tokenizer(overrides.vocab_path, overrides, config)
    if tokenizer := vocabularies.tokenizer_in(folders, overrides, config):
        return tokenizer
    published = family_of(config).published_vocabulary(config, pretrained)
    return vocabularies.given_tokenizer(published, overrides, config) if published else None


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
