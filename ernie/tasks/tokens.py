"""Between one value for each token of a document, and the rows of its segments."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ernie.tasks.base import Output
from reader.batches import Segment, SegmentBatch
from tokenization.text import UNSPACED

_UNSPACED = re.compile(f"[{UNSPACED}]")


def is_unspaced(character: str) -> bool:
    return _UNSPACED.match(character) is not None


def text_columns(segment: Segment, text: int = 0) -> tuple[slice, slice]:
    """Which tokens of the first or second text a segment holds, and where in its row."""
    start, stop = segment.window[2 * text : 2 * text + 2]
    return slice(start, stop), slice(segment.columns[text], segment.columns[text] + stop - start)


def spread(values: Sequence[np.ndarray], batch: SegmentBatch) -> np.ndarray:
    """Each document's [tokens] -> [B, W], with -1 wherever no token of the first text stands."""
    grid = np.full(batch.mask.shape, -1, np.int64)
    for row, segment in enumerate(batch.segments):
        tokens, columns = text_columns(segment)
        grid[row, columns] = values[segment.document][tokens]
    return grid


def tag_targets(values: Sequence[np.ndarray], batch: SegmentBatch) -> dict[str, np.ndarray]:
    """What the tagger's loss takes: the tags, and weights that average over each segment's tagged tokens."""
    tags = spread(values, batch)
    tagged = tags >= 0
    return {
        "tags": np.maximum(tags, 0),
        "tag_weights": (tagged / np.maximum(tagged.sum(1, keepdims=True), 1)).astype(np.float32),
    }


def collect(scored: Sequence[Output], name: str, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Segments' [W, n] -> the document's [tokens, n], and [tokens] whether each was read at all.

    Where segments overlap, a token's row comes from the one in which it is furthest from an edge.
    """
    first = scored[0].outputs[name]
    values, margins = np.zeros((length, *first.shape[1:]), first.dtype), np.zeros(length, np.int64)
    for one in scored:
        tokens, columns = text_columns(one.segment)
        steps = np.arange(1, tokens.stop - tokens.start + 1)
        margin = np.minimum(steps, steps[::-1])
        better = margin >= margins[tokens]
        values[tokens][better], margins[tokens][better] = one.outputs[name][columns][better], margin[better]
    return values, margins > 0


def tokens_within(offsets: np.ndarray, start: int, end: int) -> range:
    """The tokens that overlap a range of characters."""
    return range(int(np.searchsorted(offsets[:, 1], start, side="right")), int(np.searchsorted(offsets[:, 0], end)))


def words_of(text: str, offsets: np.ndarray) -> list[list[int]]:
    """Character ranges: tokens, joined where they are pieces of one word."""
    words: list[list[int]] = []
    for start, end in offsets.tolist():
        if start == end:
            continue
        if words and (start < words[-1][1] or (start == words[-1][1] and inside_word(text, start))):
            words[-1][1] = max(end, words[-1][1])
        else:
            words.append([start, end])
    return words


def inside_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and _joins(text[position - 1]) and _joins(text[position])


def _joins(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not is_unspaced(character)


def join_words(words: Sequence[str], start: int = 0) -> tuple[str, list[list[int]]]:
    """A text with spaces where its script has them, and each word's range, counted from `start`."""
    parts, ranges = [], []
    for index, word in enumerate(words):
        unspaced = index == 0 or _is_wide(words[index - 1][-1]) or _is_wide(word[0])
        parts.append(word if unspaced else f" {word}")
        start += len(parts[-1])
        ranges.append([start - len(word), start])
    return "".join(parts), ranges


def _is_wide(character: str) -> bool:
    return is_unspaced(character) or "\u3001" <= character <= "\u303f" or character in "，？！；：（）"
