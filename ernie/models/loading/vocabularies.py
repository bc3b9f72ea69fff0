"""Chooses the tokenizer for some weights, and checks that it fits them."""

import logging
from collections.abc import Iterable
from pathlib import Path

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading.records import Overrides
from tokenization import Tokenizer, create_tokenizer, load_tokenizer
from tokenization.base import SETTINGS_FILE
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

# Published tables have up to 1.5% spare rows; BERT's cased and uncased vocabularies differ by 5%.
LEAST_SHARE_OF_ROWS = 0.96
CASED_SHARE = 0.05  # a vocabulary with more capitalised words is meant to see them
_SETTINGS_FILES = (SETTINGS_FILE, "tokenizer.json", "tokenizer_config.json")


def given_tokenizer(vocab_path: str | Path, overrides: Overrides, config: EncoderConfig) -> Tokenizer:
    """A vocabulary, read as the flags say."""
    tokenizer = create_tokenizer(
        overrides.tokenizer, vocab_path, overrides.do_lower_case is not False, bool(overrides.is_zh)
    )
    if overrides.is_zh is None and family_of(config).ignores_cjk_spaces(tokenizer.vocab):
        tokenizer.is_zh = True
    return tokenizer


def tokenizer_in(folders: Iterable[Path], overrides: Overrides, config: EncoderConfig) -> Tokenizer | None:
    """The tokenizer of the first folder that has one. Flags fill in what its files leave open."""
    for folder in folders:
        has_settings = any((folder / name).is_file() for name in _SETTINGS_FILES)
        if (folder / "vocab.txt").is_file() and not has_settings:
            return given_tokenizer(folder / "vocab.txt", overrides, config)
        if tokenizer := load_tokenizer(folder, overrides.do_lower_case):
            if not (folder / SETTINGS_FILE).is_file():  # other libraries do not record this option
                tokenizer.is_zh = bool(overrides.is_zh)
            check_flags_agree(tokenizer, folder, overrides)
            return tokenizer
    return None


def check_flags_agree(own: Tokenizer, place: Path, overrides: Overrides) -> None:
    kind = getattr(own, "closest_name", type(own).__name__)
    if overrides.tokenizer and overrides.tokenizer != kind:
        raise InputError(
            f"--tokenizer {overrides.tokenizer}: {place} brings its own tokenizer, a {kind}. Leave the flag out."
        )
    if overrides.do_lower_case not in (None, _ignores_case(own, "The Word")) and kind != "BPETokenizer":
        logger.warning("--do_lower_case has no effect: %s brings its own tokenizer settings", place)
    if overrides.is_zh not in (None, own.is_zh):
        logger.warning("--is_zh has no effect: %s brings its own tokenizer settings", place)


def warn_of_lost_capitals(tokenizer: Tokenizer, place: object) -> None:
    capitalised = [token for token in tokenizer.vocab if token.isascii() and token.isalpha() and token.istitle()]
    is_cased = len(capitalised) > CASED_SHARE * tokenizer.vocab_size
    if is_cased and _ignores_case(tokenizer, " ".join(capitalised[:20])):
        logger.warning("%s: the vocabulary is cased, but texts are lower-cased. Try --do_lower_case false.", place)


def _ignores_case(tokenizer: Tokenizer, text: str) -> bool:
    return tokenizer.tokenize(text) == tokenizer.tokenize(text.lower())


def check_same_vocabulary(own: Tokenizer, place: object, overrides: Overrides) -> None:
    if overrides.vocab_path and create_tokenizer(None, overrides.vocab_path).vocab != own.vocab:
        raise InputError(
            f"--vocab_path {overrides.vocab_path}: differs from the vocabulary that {place} brings, "
            "so its ids would mean other words. Leave the flag out."
        )


def check_size(tokenizer: Tokenizer, config: EncoderConfig, place: object, pretrained: bool) -> None:
    tokens, rows = tokenizer.vocab_size, config.vocab_size
    if pretrained and not LEAST_SHARE_OF_ROWS * rows <= tokens <= rows:
        raise InputError(
            f"{place}: the vocabulary has {tokens:,} tokens but the weights have {rows:,} word rows, "
            "so it belongs to another model. Use the vocabulary that these weights were trained with."
        )
    if tokens > rows:
        raise InputError(
            f"{place}: the vocabulary has {tokens:,} tokens but the configuration has room for {rows:,}. "
            "Raise vocab_size in the configuration, or use a smaller vocabulary."
        )
