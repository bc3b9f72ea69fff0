"""Running the `tokenizers` library, with results as arrays."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import tokenizers

from tokenization.base import Encoding
from tokenization.errors import InputError


def encode_with(backend: tokenizers.Tokenizer, texts: list[str], offsets: bool) -> list[Encoding]:
    if not offsets:
        results = backend.encode_batch_fast(texts, add_special_tokens=False)
        return [Encoding(np.fromiter(result.ids, np.int32, len(result)), None) for result in results]
    return [
        Encoding(
            np.fromiter(result.ids, np.int32, len(result)),
            np.fromiter(chain.from_iterable(result.offsets), dtype=np.int32).reshape(-1, 2),
        )
        for result in backend.encode_batch(texts, add_special_tokens=False)
    ]


def byte_level_bpe(
    pieces: Mapping[str, int], merges: list[tuple[str, str]], place: str, add_prefix_space: bool = False
) -> tokenizers.Tokenizer:
    """GPT-2's algorithm."""
    for left, right in merges:
        if left not in pieces or right not in pieces or left + right not in pieces:
            raise InputError(
                f"{place}: the merge of {left!r} and {right!r} is not in the vocabulary. "
                "Take both files from the same model."
            )
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(dict(pieces), merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    return backend
