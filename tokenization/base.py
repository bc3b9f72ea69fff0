"""What every tokenizer offers, and its stored form."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenization import pieces
from tokenization.errors import InputError
from tokenization.files import StrPath, write_atomically
from tokenization.text import (
    kept_by_remove_cjk_spaces,
    remove_cjk_spaces,
    replace_surrogates,
    restore_offsets,
    trim_offsets,
)
from tokenization.vocabulary import find_special_ids

SETTINGS_FILE = "ernie_tokenizer.json"
FORMAT_VERSION = 1
# The libraries' results take some 100 bytes a token, against our 4, so only so many exist at a time.
_TEXTS_PER_CALL = 1024


class Encoding(NamedTuple):
    ids: NDArray[np.int32]  # [n]
    offsets: NDArray[np.int32] | None  # [n, 2]: start and end in the original text, in characters


class Tokenizer(ABC):
    """Text -> ids. Nothing is added, truncated or padded.

    `is_zh` removes spaces between CJK characters first, as left by word segmenters.
    """

    VOCAB_FILE = "vocab.txt"  # The stored file that the constructor takes.

    def __init__(
        self, vocab: dict[str, int], place: str, is_zh: bool, special_tokens: Mapping[str, str] | None = None
    ) -> None:
        self.vocab = vocab
        self.inv_vocab = {index: token for token, index in vocab.items()}
        self.vocab_size = max(self.inv_vocab) + 1
        self.is_zh = is_zh
        special_ids = find_special_ids(vocab, place, special_tokens or {})
        self.cls_id = special_ids["cls"]
        self.sep_id = special_ids["sep"]
        self.pad_id = special_ids["pad"]
        self.unk_id = special_ids["unk"]
        self.mask_id = special_ids.get("mask")
        self.pair_separators = 2 if self.inv_vocab[self.sep_id] == "</s>" else 1

    def encode(self, text: str, offsets: bool = True) -> Encoding:
        return self.encode_batch([text], offsets)[0]

    def encode_batch(self, texts: Iterable[str], offsets: bool = False) -> list[Encoding]:
        if isinstance(texts, str):
            raise TypeError("encode_batch takes a list of texts; use encode for one text.")
        encodings: list[Encoding] = []
        remaining = iter(texts)
        while batch := list(islice(remaining, _TEXTS_PER_CALL)):
            short = iter(self._encode_whole([text for text in batch if len(text) <= pieces.PIECE], offsets))
            encodings += (
                next(short) if len(text) <= pieces.PIECE else self._encode_long(text, offsets) for text in batch
            )
        return encodings

    def _encode_whole(self, texts: list[str], offsets: bool) -> list[Encoding]:
        if not texts:  # SentencePiece 0.2.2 refuses an empty batch.
            return []
        texts = [replace_surrogates(text) for text in texts]
        encoded = self._encode([remove_cjk_spaces(text) for text in texts] if self.is_zh else texts, offsets)
        return list(map(self._locate_in_original, encoded, texts))

    def _encode_long(self, text: str, offsets: bool) -> Encoding:
        return Encoding(*pieces.encode_in_pieces(lambda piece: self._encode_whole([piece], True)[0], text, offsets))

    def _locate_in_original(self, encoding: Encoding, text: str) -> Encoding:
        ids, offsets = encoding
        if offsets is None:
            return encoding
        if self.is_zh:
            offsets = restore_offsets(offsets, kept_by_remove_cjk_spaces(text))
        return Encoding(ids, trim_offsets(offsets, text))

    def tokenize(self, text: str) -> list[str]:
        return self.convert_ids_to_tokens(self.encode(text, offsets=False).ids.tolist())

    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return [self.vocab.get(token, self.unk_id) for token in tokens]

    def convert_ids_to_tokens(self, ids: Iterable[int]) -> list[str]:
        """An id without a token (models often have spare rows) gives the unknown token."""
        unknown = self.inv_vocab[self.unk_id]
        return [self.inv_vocab.get(int(index), unknown) for index in ids]

    def spell(self, ids: Iterable[int]) -> list[str]:
        """Tokens for people to read."""
        return self.convert_ids_to_tokens(ids)

    @property
    def fingerprint(self) -> str:
        """Hex digest of everything that decides the ids."""
        return hashlib.sha256(json.dumps([self._settings(), self._digests], sort_keys=True).encode()).hexdigest()

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self._files().items()}

    def save(self, folder: StrPath) -> None:
        """Write what `load_tokenizer` needs. The settings come last, as they mark a complete tokenizer."""
        settings = json.dumps(self._settings(), indent=2) + "\n"
        try:
            for name, content in {**self._files(), SETTINGS_FILE: settings.encode()}.items():
                write_atomically(Path(folder) / name, content)
        except OSError as error:
            raise InputError(
                f"{folder}: cannot save the tokenizer ({error.strerror}). Choose a writable folder with room."
            ) from None

    @property
    def file_names(self) -> list[str]:
        """What `save` writes."""
        return [*self._files(), SETTINGS_FILE]

    def _settings(self) -> dict[str, Any]:
        options = {"is_zh": self.is_zh, **self._options()}
        return {"format_version": FORMAT_VERSION, "tokenizer": type(self).__name__, "options": options}

    @abstractmethod
    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        """Encode texts that are free of surrogates. Offsets refer to these texts."""

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """The constructor's keyword arguments. Their names are part of the stored format."""

    @abstractmethod
    def _files(self) -> dict[str, bytes]:
        """File name -> content, with `VOCAB_FILE` among them."""
