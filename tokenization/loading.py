"""Choosing and opening a tokenizer: from a vocabulary, our own folder or a foreign one."""

import inspect
import logging
from pathlib import Path
from typing import Any

from tokenization.base import FORMAT_VERSION, SETTINGS_FILE, Tokenizer
from tokenization.bpe import BPETokenizer
from tokenization.characters import CharTokenizer
from tokenization.errors import InputError, suggest
from tokenization.files import StrPath, read_json_object
from tokenization.huggingface import HuggingFaceTokenizer
from tokenization.sentence_piece import SentencepieceTokenizer
from tokenization.vocabulary import SPECIAL_TOKEN_NAMES, infer_tokenizer_name, misfit_error, read_vocabulary
from tokenization.wordpiece import FullTokenizer

logger = logging.getLogger(__name__)

TOKENIZER_NAMES = ("BPETokenizer", "FullTokenizer", "SentencepieceTokenizer", "CharTokenizer")
_NEEDS_JSON = "Add the model's tokenizer.json, which transformers' `save_pretrained` writes."
_CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (BPETokenizer, FullTokenizer, SentencepieceTokenizer, CharTokenizer, HuggingFaceTokenizer)
}


def create_tokenizer(
    name: str | None, vocab_path: StrPath, do_lower_case: bool = True, is_zh: bool = False
) -> Tokenizer:
    """The class `name`, or without a name the one that fits the vocabulary.

    `vocab_path` may also be a model folder, a tokenizer.json or a vocab.json; these bring their own casing.
    """
    if name and name not in TOKENIZER_NAMES:
        choices = ", ".join(TOKENIZER_NAMES)
        raise InputError(f"--tokenizer: {name!r} is not one of {choices}.{suggest(name, TOKENIZER_NAMES)}")
    path = Path(vocab_path)
    if not path.exists():
        raise InputError(f"{path}: there is no such vocabulary. Give the model's vocab.txt as --vocab_path.")
    tokenizer = _open_self_describing(path)
    if tokenizer is None:
        return _CLASSES[name or _infer_name(path)](path, do_lower_case, is_zh=is_zh)
    actual = tokenizer.closest_name if isinstance(tokenizer, HuggingFaceTokenizer) else type(tokenizer).__name__
    if name and name != actual:
        raise misfit_error(name, actual, path)
    tokenizer.is_zh |= is_zh
    return tokenizer


def load_tokenizer(folder: StrPath, do_lower_case: bool | None = None) -> Tokenizer | None:
    """The tokenizer of a model folder (ours, Hugging Face's, PaddleNLP's), or None if it has none.

    `do_lower_case` counts only where the files do not say.
    """
    folder = Path(folder)
    if (folder / SETTINGS_FILE).is_file():
        return _open_saved(folder)
    if (folder / "tokenizer.json").is_file():
        return _open_tokenizer_json(folder / "tokenizer.json")
    config = ({} if do_lower_case is None else {"do_lower_case": do_lower_case}) | _read_foreign_config(folder)
    _warn_of_unread_settings(folder, config)
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        return HuggingFaceTokenizer.from_merges(
            folder / "vocab.json", folder / "merges.txt", bool(config.get("add_prefix_space"))
        )
    if (folder / "vocab.txt").is_file():
        return _open_vocab_txt(folder / "vocab.txt", config)
    models = sorted(path.name for path in folder.glob("*.model"))
    if len(models) > 1:
        raise InputError(f"{folder}: holds {' and '.join(models)}. Keep only the model's own tokenizer there.")
    if models and _read_if_there(folder / "config.json").get("model_type") == "camembert":
        raise InputError(f"{folder}: CamemBERT numbers its pieces in a way of its own. {_NEEDS_JSON}")
    return SentencepieceTokenizer(folder / models[0], bool(config.get("do_lower_case"))) if models else None


def _infer_name(path: Path) -> str:
    if path.suffix == ".model" or path.with_name(f"{path.name}.model").is_file():
        return "SentencepieceTokenizer"
    return infer_tokenizer_name(read_vocabulary(path))


def _open_self_describing(path: Path) -> Tokenizer | None:
    if path.is_dir():
        tokenizer = load_tokenizer(path)
        if tokenizer is None:
            raise InputError(f"{path}: has no tokenizer files. Give the model's vocab.txt as --vocab_path.")
        return tokenizer
    if path.suffix != ".json":
        return None
    content = read_json_object(path)
    if isinstance(content.get("model"), dict):
        return _open_tokenizer_json(path)
    if "Ġ" in content:  # The space of byte-level BPE
        return HuggingFaceTokenizer.from_merges(path, path.with_name("merges.txt"))
    return None


def _open_saved(folder: Path) -> Tokenizer:
    path = folder / SETTINGS_FILE
    settings = read_json_object(path)
    version = settings.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade ernie-finetune."
        )
    try:
        cls = _CLASSES[settings["tokenizer"]]
        inspect.signature(cls).bind(cls.VOCAB_FILE, **settings["options"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged settings ({error}). Copy the model folder again.") from None
    return cls(folder / cls.VOCAB_FILE, **settings["options"])


def _read_if_there(path: Path) -> dict[str, Any]:
    return read_json_object(path) if path.is_file() else {}


def _read_foreign_config(folder: Path) -> dict[str, Any]:
    config = _read_if_there(folder / "special_tokens_map.json") | _read_if_there(folder / "tokenizer_config.json")
    return {name: value for name, value in config.items() if value is not None}


def _warn_of_unread_settings(folder: Path, config: dict[str, Any]) -> None:
    special = {name for names in SPECIAL_TOKEN_NAMES.values() for name in names}
    if added := [token for token in _read_if_there(folder / "added_tokens.json") if token not in special]:
        logger.warning("%s: added tokens such as %r are read as ordinary text. %s", folder, added[0], _NEEDS_JSON)
    if (splitter := config.get("word_tokenizer_type", "basic")) != "basic":
        logger.warning("%s: its words are split by %s, which is not supported, so ids will differ.", folder, splitter)


def _open_tokenizer_json(path: Path) -> Tokenizer:
    description, config = read_json_object(path), _read_foreign_config(path.parent)
    normalizer = description.get("normalizer")
    if isinstance(normalizer, dict) and normalizer.get("type") == "BertNormalizer":
        # As in transformers, the configuration wins where the two files disagree.
        normalizer["lowercase"] = config.get("do_lower_case", normalizer.get("lowercase"))
    special_tokens = {
        role: token["content"] if isinstance(token, dict) else token
        for role in SPECIAL_TOKEN_NAMES
        if (token := config.get(f"{role}_token"))
    }
    return HuggingFaceTokenizer(description, special_tokens=special_tokens, place=str(path))


def _open_vocab_txt(path: Path, config: dict[str, Any]) -> Tokenizer:
    name = _infer_name(path)
    if name == "BPETokenizer":
        return BPETokenizer(path)
    if name == "SentencepieceTokenizer":
        return SentencepieceTokenizer(path, config.get("do_lower_case", True))
    return FullTokenizer(
        path,
        config.get("do_lower_case", True),
        strip_accents=config.get("strip_accents"),
        tokenize_chinese_chars=config.get("tokenize_chinese_chars", True),
    )
