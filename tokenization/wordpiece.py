"""The WordPiece tokenizer of BERT, ERNIE 1/2/3 and Chinese ERNIE-Doc."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import tokenizers
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer, Sequence, Split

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

_LONGEST_WORD = 100  # Characters; a longer word is unknown.
_SYMBOL = r"[\p{S}²º〇µØŋƱ]"  # Unicode's symbols, and the letters and numerals that PaddleNLP counts among them


class FullTokenizer(Tokenizer):
    """Splits at whitespace, punctuation and CJK ideographs, then takes the longest pieces that match.

    Accents are stripped along with the case unless `strip_accents` says otherwise. With `split_symbols`, a symbol
    such as ℃ or ★ is a word of its own, as it is in PaddleNLP.
    """

    def __init__(
        self,
        vocab_file: VocabularySource,
        do_lower_case: bool = True,
        *,
        strip_accents: bool | None = None,
        tokenize_chinese_chars: bool = True,
        is_zh: bool = False,
        split_symbols: bool = False,
    ) -> None:
        vocab = read_vocabulary(vocab_file)
        require_fit("FullTokenizer", vocab, vocab_file)
        super().__init__(vocab, describe_source(vocab_file), is_zh)
        self.do_lower_case = do_lower_case
        self.strip_accents = do_lower_case if strip_accents is None else strip_accents
        self.tokenize_chinese_chars = tokenize_chinese_chars
        self.split_symbols = split_symbols
        self._backend = tokenizers.Tokenizer(
            tokenizers.models.WordPiece(
                vocab, unk_token=self.inv_vocab[self.unk_id], max_input_chars_per_word=_LONGEST_WORD
            )
        )
        self._backend.normalizer = BertNormalizer(
            handle_chinese_chars=tokenize_chinese_chars,
            strip_accents=self.strip_accents,
            lowercase=do_lower_case,
        )
        words = BertPreTokenizer()
        self._backend.pre_tokenizer = (
            Sequence([Split(tokenizers.Regex(_SYMBOL), "isolated"), words]) if split_symbols else words
        )

    def splitting_symbols(self, split: bool) -> "FullTokenizer":
        """The same tokenizer, but for `split_symbols`."""
        return FullTokenizer(self.vocab, is_zh=self.is_zh, **self._options() | {"split_symbols": split})

    @classmethod
    def from_texts(cls, texts: Iterable[str], vocab_size: int = 8000, do_lower_case: bool = True) -> "FullTokenizer":
        """A vocabulary of at most `vocab_size` tokens that does not depend on the order of the texts.

        Characters come first, alone and with ## if seen inside a longer word, then whole words; both by
        frequency. The library's own trainer breaks ties differently from run to run.
        """
        if vocab_size <= len(ERNIE_SPECIAL_TOKENS):
            raise InputError(f"vocab_size is {vocab_size}, which the special tokens alone fill. Use a few thousand.")
        words = _count_words(texts, do_lower_case)
        characters: Counter[str] = Counter()
        for word, count in words.items():
            for character in word:
                characters[character] += count
                if len(word) > 1:
                    characters["##" + character] += count
        tokens = dict.fromkeys([*ERNIE_SPECIAL_TOKENS, *by_frequency(characters), *by_frequency(words)])
        return cls({token: index for index, token in enumerate(list(tokens)[:vocab_size])}, do_lower_case)

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        return encode_with(self._backend, texts, offsets)

    def _options(self) -> dict[str, Any]:
        return {
            "do_lower_case": self.do_lower_case,
            "strip_accents": self.strip_accents,
            "tokenize_chinese_chars": self.tokenize_chinese_chars,
            **({"split_symbols": True} if self.split_symbols else {}),  # stored fingerprints have no such key
        }

    def _files(self) -> dict[str, bytes]:
        return {self.VOCAB_FILE: format_vocabulary(self.vocab)}


def _count_words(texts: Iterable[str], do_lower_case: bool) -> Counter[str]:
    # Counting runs between spaces first means that each distinct one is normalized only once.
    runs: Counter[str] = Counter()
    for text in texts:
        runs.update(replace_surrogates(text).split(" "))
    normalizer, splitter = BertNormalizer(lowercase=do_lower_case), BertPreTokenizer()
    words: Counter[str] = Counter()
    for run, count in runs.items():
        for piece in slices(run):  # Chinese has no spaces, so a run may be a whole document.
            for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(piece)):
                if len(word) <= _LONGEST_WORD:
                    words[word] += count
    return words
