"""Tokenizes a long text in pieces, as the libraries take well over 100 bytes for each character of one call.

No character is a safe place to cut for every tokenizer. So pieces overlap, and are joined where both give the
same tokens.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenization.errors import InputError

PIECE = 1 << 17  # characters
MARGIN = 1 << 10  # the context on each side of a cut
LONGEST_PIECE = 1 << 23
_SHIFTS = 128  # in a run such as "aaaa", tokens depend on where a piece starts, so several starts are tried

Tokens = tuple[NDArray[np.int32], Any]  # ids [n] and offsets [n, 2]


def encode_in_pieces(encode: Callable[[str], Tokens], text: str, offsets: bool) -> Tokens:
    """What `encode` gives for the whole text."""

    def window(start: int, stop: int) -> Tokens:
        ids, ranges = encode(text[start:stop])
        return ids, ranges + np.int32(start)

    all_ids, starts, ends = bytearray(), bytearray(), bytearray()
    done = -1
    for (ids, ranges), cut in _pieces(window, len(text)):
        # A token that lies across a cut takes its start from one piece and its end from a later one.
        begun, ended = ((done < ranges) & (ranges <= cut)).T
        all_ids += ids[begun].tobytes()
        if offsets:
            starts += ranges[begun, 0].tobytes()
            ends += ranges[ended, 1].tobytes()
        done = cut
    columns = [np.frombuffer(column, np.int32) for column in (starts, ends)]
    return np.frombuffer(all_ids, np.int32), np.stack(columns, axis=1) if offsets else None


def slices(text: str) -> Iterator[str]:
    """For work that needs no context, such as counting characters."""
    return (text[start : start + PIECE] for start in range(0, len(text), PIECE))


def _pieces(window: Callable[[int, int], Tokens], length: int) -> Iterator[tuple[Tokens, int]]:
    """Each piece's tokens, and the position up to which they hold."""
    start, stop = 0, PIECE
    piece = window(start, stop)
    while stop < length:
        cut = stop - MARGIN
        expected = _around(piece, cut)
        shifted = range(cut - MARGIN, cut - MARGIN - _SHIFTS, -1) if expected else ()
        restart = next((first for first in shifted if _around(window(first, stop), cut) == expected), None)
        if restart is not None and _around(following := window(restart, stop + PIECE), cut) == expected:
            yield piece, cut
            piece, start, stop = following, restart, stop + PIECE
        elif stop - start < LONGEST_PIECE:
            stop += stop - start
            piece = window(start, stop)
        else:
            raise InputError(
                f"A document has over {LONGEST_PIECE:,} characters in a row without words, from about character "
                f"{start:,} on, which is the limit. Remove them."
            )
    yield piece, length


def _around(tokens: Tokens, cut: int) -> list[list[int]]:
    """The id, start and end of each token near a cut."""
    (ids, ranges), low, high = tokens, cut - MARGIN // 2, cut + MARGIN // 2
    near = (ranges[:, 1] > low) & (ranges[:, 0] < high)
    return np.column_stack([ids[near], ranges[near].clip(low, high)]).tolist()
