"""ERNIE-Doc's English tokenizer."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import AddedToken

from tokenization.backend import byte_level_bpe, encode_with
from tokenization.base import Encoding, Tokenizer
from tokenization.errors import InputError
from tokenization.files import StrPath
from tokenization.sentences import mark_sentences
from tokenization.text import collapse_whitespace, kept_by_collapse_whitespace, restore_offsets
from tokenization.vocabulary import (
    format_merges,
    format_vocabulary,
    read_merges,
    read_vocabulary,
    require_fit,
)

_DEFAULT_FOLDER = Path("configs/base/en")
# The library gets each text as one string, with marks in place of single characters so that offsets hold:
# a line feed for a space that is dropped, and a tab for the "[" of a marker. Collapsed text has neither.
_MARKERS = {marker: "\t" + marker[1:] for marker in ("[SEP]", "[p]", "[q]", "[/q]")}
_MARKER_WORD = re.compile(rf"(^|\s)({'|'.join(map(re.escape, _MARKERS))})(?!\S)")
_LINE_FEED_PIECE = "Ċ"
_GROUP_SIZE = 256  # Words per string: few strings, but enough for every core.
_KNOWN_LIMIT = 2_000_000  # Characters of remembered words: some 200,000 English ones, in 30 MB.


class BPETokenizer(Tokenizer):
    """GPT-2's byte-level BPE, whose ids, written as strings, are the tokens of `vocab_file`.

    Whitespace is collapsed. With `split_sentences`, a sentence's first word has no leading space.
    The words [SEP], [p], [q] and [/q] are special. Case is always kept: `do_lower_case` is accepted
    because the original's callers pass it to every tokenizer.
    """

    def __init__(
        self,
        vocab_file: StrPath,
        do_lower_case: bool = False,
        *,
        split_sentences: bool = True,
        encoder_json_path: StrPath | None = None,
        vocab_bpe_path: StrPath | None = None,
        is_zh: bool = False,
    ) -> None:
        vocab = read_vocabulary(vocab_file)
        require_fit("BPETokenizer", vocab, vocab_file)
        super().__init__(vocab, str(vocab_file), is_zh)
        self.split_sentences = split_sentences
        merges_file = Path(vocab_bpe_path or _find_companion(Path(vocab_file), "vocab.bpe"))
        self._pieces = read_vocabulary(encoder_json_path or _find_companion(Path(vocab_file), "encoder.json"))
        self._merges = read_merges(merges_file)

        tokens = [str(index) for index in range(max(self._pieces.values()) + 1)]
        marks = {mark: len(tokens) + index for index, mark in enumerate(_MARKERS.values())}
        self._line_feed = self._pieces.get(_LINE_FEED_PIECE, len(tokens) + len(marks))
        self._model_ids = np.array(self.convert_tokens_to_ids([*tokens, *_MARKERS, ""]), dtype=np.int32)
        pieces = self._pieces | marks | {_LINE_FEED_PIECE: self._line_feed}
        self._backend = byte_level_bpe(pieces, self._merges, str(merges_file))
        self._backend.add_tokens([AddedToken(mark, normalized=False) for mark in marks])
        self._known: dict[str, bytes] = {}
        self._known_size = 0

    def spell(self, ids: Iterable[int]) -> list[str]:
        pieces = {str(index): piece for piece, index in self._pieces.items()}
        return [pieces.get(token, token) for token in self.convert_ids_to_tokens(ids)]

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        marked = [self._mark(text) for text in texts]
        if not offsets:
            return self._encode_word_by_word(marked)
        encodings = []
        for (ids, ranges), text in zip(encode_with(self._backend, marked, True), texts, strict=True):
            assert ranges is not None
            real = ids != self._line_feed  # A line feed is always a token of its own.
            ranges = restore_offsets(ranges[real], kept_by_collapse_whitespace(text))
            encodings.append(Encoding(self._model_ids[ids[real]], ranges))
        return encodings

    def _encode_word_by_word(self, marked: list[str]) -> list[Encoding]:
        """No piece spans two words, so each distinct word is encoded once, which pays for marking."""
        documents = [text.replace(" ", "\n ").split("\n") if text else [] for text in marked]
        if self._known_size > _KNOWN_LIMIT:
            self._known, self._known_size = {}, 0
        known = self._known  # Stays whole even if another thread starts afresh.
        if new_words := list(set().union(*documents).difference(known)):
            known.update(zip(new_words, self._encode_words(new_words), strict=True))
            self._known_size += sum(map(len, new_words))
        joined = (bytearray().join(map(known.__getitem__, document)) for document in documents)
        return [Encoding(np.frombuffer(content, dtype=np.int32), None) for content in joined]

    def _encode_words(self, words: list[str]) -> list[bytes]:
        """Each word's int32 ids as bytes, which join with no Python step per word."""
        groups = ["\n".join(words[i : i + _GROUP_SIZE]) + "\n" for i in range(0, len(words), _GROUP_SIZE)]
        ids = np.concatenate([encoding.ids for encoding in encode_with(self._backend, groups, False)])
        packed = self._model_ids[ids].tobytes()
        ends = np.flatnonzero(ids == self._line_feed) * ids.itemsize
        starts = np.append(0, ends[:-1] + ids.itemsize)
        return list(map(packed.__getitem__, map(slice, starts.tolist(), ends.tolist())))

    def _mark(self, text: str) -> str:
        text = collapse_whitespace(text)
        if self.split_sentences:
            text = mark_sentences(text)
        if "[" in text:
            text = _MARKER_WORD.sub(lambda word: "\n" * len(word[1]) + _MARKERS[word[2]], text)
        return text

    def _options(self) -> dict[str, Any]:
        return {"split_sentences": self.split_sentences}

    def _files(self) -> dict[str, bytes]:
        return {
            self.VOCAB_FILE: format_vocabulary(self.vocab),
            "encoder.json": json.dumps(self._pieces).encode(),
            "vocab.bpe": format_merges(self._merges),
        }


def _find_companion(vocab_file: Path, name: str) -> Path:
    for folder in (vocab_file.parent, _DEFAULT_FOLDER):
        if (folder / name).is_file():
            return folder / name
    raise InputError(
        f"{vocab_file}: BPETokenizer also needs {name}, which is neither beside this file nor in "
        f"{_DEFAULT_FOLDER}. Copy encoder.json and vocab.bpe there from the model."
    )
