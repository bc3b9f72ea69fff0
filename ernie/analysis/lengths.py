"""How long documents are, and how much of them a model that truncates would lose."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie.analysis.options import CheckOptions
from ernie.models.loading import Overrides, load_tokenizer_of
from ernie.tasks import Example
from ernie.training.datasets import UNKNOWN_SHARE
from tokenization import Tokenizer
from tokenization.errors import InputError
from tokenization.pieces import slices
from tokenization.text import UNSPACED

WINDOW = 512
MOST_PIECES = 1.4  # to a word; a vocabulary for the language takes about 1.1
_ROUGH_TOKEN = re.compile(rf"[^\W{UNSPACED}]{{1,8}}|\S")


def chosen_tokenizer(options: CheckOptions) -> Tokenizer | None:
    if not options.model:
        if options.vocab_path:
            raise InputError("--vocab_path is for a --model that has no vocabulary. Give --model too.")
        return None
    return load_tokenizer_of(options.model, Overrides(vocab_path=options.vocab_path))


def count_tokens(examples: Sequence[Example], tokenizer: Tokenizer | None) -> list[int]:
    """Of both texts together. Without a tokenizer, an estimate."""
    texts = [text for example in examples for text in (example.text, example.text_b or "")]
    if tokenizer:
        counts = [len(encoding.ids) for encoding in tokenizer.encode_batch(texts)]
    else:
        counts = [sum(_ROUGH_TOKEN.subn("", piece)[1] for piece in slices(text)) for text in texts]
    return [first + second for first, second in zip(counts[::2], counts[1::2], strict=True)]


def vocabulary_misfit(examples: Sequence[Example], tokenizer: Tokenizer) -> str | None:
    """In words, if much of the text is unknown to the vocabulary, or falls into small pieces."""
    beginnings = [example._replace(text=example.text[:2000], text_b=None) for example in examples[:200]]
    ids = np.concatenate([encoding.ids for encoding in tokenizer.encode_batch([one.text for one in beginnings])])
    if (unknown := np.count_nonzero(ids == tokenizer.unk_id) / max(len(ids), 1)) > UNKNOWN_SHARE:
        return f"{unknown:.0%} of the tokens are unknown"
    pieces = len(ids) / max(sum(count_tokens(beginnings, None)), 1)
    return f"a word or Chinese character takes {pieces:.1f} tokens" if pieces > MOST_PIECES else None


def describe_lengths(counts: Sequence[int], pairs: bool, tokenizer: Tokenizer | None) -> dict[str, Any]:
    lengths = np.array(counts)
    room = WINDOW - 2 - pairs * (tokenizer.pair_separators if tokenizer else 1)
    beyond = np.maximum(lengths - room, 0)
    marks = np.percentile(lengths, [0, 50, 90, 99, 100], method="higher").tolist()
    return {
        "total": int(lengths.sum()),
        **dict(zip(("shortest", "median", "p90", "p99", "longest"), marks, strict=True)),
        "documents_beyond_512": int(np.count_nonzero(beyond)),
        "share_beyond_512": float(beyond.sum() / max(lengths.sum(), 1)),
    }
