"""One token per character."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import tokenizers

from tokenization.backend import encode_with
from tokenization.base import Encoding, Tokenizer
from tokenization.errors import InputError
from tokenization.pieces import slices
from tokenization.text import replace_surrogates
from tokenization.vocabulary import (
    ERNIE_SPECIAL_TOKENS,
    VocabularySource,
    by_frequency,
    describe_source,
    format_vocabulary,
    read_vocabulary,
    require_fit,
)


class CharTokenizer(Tokenizer):
    """Every character but whitespace is a token: its own if the vocabulary has it, else the unknown one."""

    def __init__(self, vocab_file: VocabularySource, do_lower_case: bool = True, *, is_zh: bool = False) -> None:
        vocab = read_vocabulary(vocab_file)
        require_fit("CharTokenizer", vocab, vocab_file)
        super().__init__(vocab, describe_source(vocab_file), is_zh)
        self.do_lower_case = do_lower_case
        # BPE without merges leaves every character on its own.
        model = tokenizers.models.BPE(vocab, [], unk_token=self.inv_vocab[self.unk_id])
        self._backend = tokenizers.Tokenizer(model)
        self._backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
        if do_lower_case:
            self._backend.normalizer = tokenizers.normalizers.Lowercase()

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], vocab_size: int | None = None, do_lower_case: bool = True
    ) -> "CharTokenizer":
        """A vocabulary of the texts' characters; the most frequent ones if `vocab_size` is too small."""
        if vocab_size is not None and vocab_size <= len(ERNIE_SPECIAL_TOKENS):
            raise InputError(f"vocab_size is {vocab_size}, which the special tokens alone fill. Leave it out.")
        lowercase = tokenizers.normalizers.Lowercase()  # The encoder's, which differs from `str.lower`.
        counts: Counter[str] = Counter()
        for text in (replace_surrogates(piece) for whole in texts for piece in slices(whole)):
            counts.update("".join((lowercase.normalize_str(text) if do_lower_case else text).split()))
        tokens = [*ERNIE_SPECIAL_TOKENS, *by_frequency(counts)][:vocab_size]
        return cls({token: index for index, token in enumerate(tokens)}, do_lower_case)

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        return encode_with(self._backend, texts, offsets)

    def _options(self) -> dict[str, Any]:
        return {"do_lower_case": self.do_lower_case}

    def _files(self) -> dict[str, bytes]:
        return {self.VOCAB_FILE: format_vocabulary(self.vocab)}
