"""Tokenizers that a Hugging Face tokenizer.json describes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tokenizers

from tokenization.backend import byte_level_bpe, encode_with
from tokenization.base import Encoding, Tokenizer
from tokenization.errors import InputError
from tokenization.files import StrPath, read_json_object
from tokenization.vocabulary import read_merges, read_vocabulary


class HuggingFaceTokenizer(Tokenizer):
    """Runs a tokenizer.json (a path or its content), without its truncation, padding and templates.

    `special_tokens` maps roles ("cls", "sep", "pad", "unk", "mask") to tokens with unusual names.
    """

    VOCAB_FILE = "tokenizer.json"

    def __init__(
        self,
        source: StrPath | dict[str, Any],
        *,
        special_tokens: Mapping[str, str] | None = None,
        is_zh: bool = False,
        place: str | None = None,
    ) -> None:
        description = source if isinstance(source, dict) else read_json_object(Path(source))
        place = place or (self.VOCAB_FILE if isinstance(source, dict) else str(source))
        self._special_tokens = dict(special_tokens or {})
        description = description | {"truncation": None, "padding": None, "post_processor": None}
        self._json = json.dumps(description, ensure_ascii=False)
        try:
            self._backend = tokenizers.Tokenizer.from_str(self._json)
        except Exception as error:  # The library raises nothing more specific.
            raise InputError(
                f"{place}: not a tokenizer that can be read ({error}). "
                "Download it again, or upgrade the tokenizers package."
            ) from None
        super().__init__(self._backend.get_vocab(), place, is_zh, special_tokens)
        if isinstance(self._backend.model, tokenizers.models.Unigram):
            self._backend = self._without_special_pieces(description)
        elif isinstance(self._backend.model, tokenizers.models.BPE):
            self._backend.model.dropout = None
        self._backend.encode_special_tokens = True  # That is: as ordinary text.

    @classmethod
    def from_merges(cls, vocab_json: Path, merges_txt: Path, add_prefix_space: bool = False) -> "HuggingFaceTokenizer":
        """RoBERTa's byte-level BPE, from its two older files."""
        pieces, merges = read_vocabulary(vocab_json), read_merges(merges_txt)
        backend = byte_level_bpe(pieces, merges, str(merges_txt), add_prefix_space)
        return cls(json.loads(backend.to_str()), place=str(vocab_json))

    @property
    def closest_name(self) -> str:
        """Which of the four named classes has this tokenizer's algorithm."""
        names = {"WordPiece": "FullTokenizer", "BPE": "BPETokenizer", "Unigram": "SentencepieceTokenizer"}
        return names.get(type(self._backend.model).__name__, "FullTokenizer")

    def _without_special_pieces(self, description: dict[str, Any]) -> tokenizers.Tokenizer:
        """A unigram model would match "</s>" like any piece. None can match a name with a space in it."""
        special_ids = {self.cls_id, self.sep_id, self.pad_id, self.unk_id, self.mask_id}
        pieces = [
            [f" {piece} " if index in special_ids else piece, score]
            for index, (piece, score) in enumerate(description["model"]["vocab"])
        ]
        added = [
            token
            for token in description.get("added_tokens", [])
            if token["id"] not in special_ids or token["id"] >= len(pieces)
        ]
        changes = {"model": description["model"] | {"vocab": pieces}, "added_tokens": added}
        return tokenizers.Tokenizer.from_str(json.dumps(description | changes))

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        return encode_with(self._backend, texts, offsets)

    def _options(self) -> dict[str, Any]:
        return {"special_tokens": self._special_tokens}

    def _files(self) -> dict[str, bytes]:
        return {self.VOCAB_FILE: self._json.encode()}
