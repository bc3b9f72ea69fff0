"""Choosing and opening a tokenizer: from a vocabulary, our own folder or a foreign one."""

import inspect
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

TOKENIZER_NAMES = ("BPETokenizer", "FullTokenizer", "SentencepieceTokenizer", "CharTokenizer")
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


def load_tokenizer(folder: StrPath) -> Tokenizer | None:
    """The tokenizer of a model folder (ours, Hugging Face's, PaddleNLP's), or None if it has none."""
    folder = Path(folder)
    if (folder / SETTINGS_FILE).is_file():
        return _open_saved(folder)
    if (folder / "tokenizer.json").is_file():
        return _open_tokenizer_json(folder / "tokenizer.json")
    config = _read_foreign_config(folder)
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        return HuggingFaceTokenizer.from_merges(
            folder / "vocab.json", folder / "merges.txt", bool(config.get("add_prefix_space"))
        )
    if (folder / "vocab.txt").is_file():
        return _open_vocab_txt(folder / "vocab.txt", config)
    models = sorted(path.name for path in folder.glob("*.model"))
    if len(models) > 1:
        raise InputError(f"{folder}: holds {' and '.join(models)}. Keep only the model's own tokenizer there.")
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


def _read_foreign_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        if (folder / name).is_file():
            config |= read_json_object(folder / name)
    return config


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
