"""Running the `tokenizers` library, with results as arrays."""

import os
from collections.abc import Mapping
from functools import cache
from itertools import chain

import numpy as np
import tokenizers

from tokenization.base import Encoding
from tokenization.errors import InputError


def encode_with(backend: tokenizers.Tokenizer, texts: list[str], offsets: bool) -> list[Encoding]:
    _keep_forks_off_the_thread_pool()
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


@cache
def _keep_forks_off_the_thread_pool() -> None:
    """Once the library's pool has started, a forked child would wait forever for its threads.

    The library sees to this itself, but not where the user has set TOKENIZERS_PARALLELISM=true.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: os.environ.update(TOKENIZERS_PARALLELISM="false"))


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
