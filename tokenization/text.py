"""Edits made to a text before it is tokenized, and the way back to positions in the original."""

import re

import numpy as np
from numpy.typing import NDArray

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # letters whose words have no spaces
# Ideographs, kana and their punctuation. Hangul and full-width letters are left out: their spaces part words.
_CJK = (
    "[\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
    "\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff9f]"
)
# Starting with the space, not with the look-behind, lets the regex engine skip ahead.
_SPACES_INSIDE_CJK = re.compile(f" (?<={_CJK} ) *(?={_CJK})")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Indexed by code point. U+3000 is the last whitespace, so the final entry stands for all that follow.
_IS_WHITESPACE = np.array([chr(code).isspace() for code in range(0x3002)])


def replace_surrogates(text: str) -> str:
    """Lone surrogates have no UTF-8 form. Each becomes U+FFFD, so positions stay."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def remove_cjk_spaces(text: str) -> str:
    return text if text.isascii() else _SPACES_INSIDE_CJK.sub("", text)


def kept_by_remove_cjk_spaces(text: str) -> NDArray[np.intp]:
    """For each character of `remove_cjk_spaces(text)`, its position in `text`."""
    kept = np.ones(len(text), dtype=bool)
    for spaces in _SPACES_INSIDE_CJK.finditer(text):
        kept[spaces.start() : spaces.end()] = False
    return np.flatnonzero(kept)


def collapse_whitespace(text: str) -> str:
    """Runs of whitespace become one space, and the ends are trimmed."""
    if text.isprintable() and "  " not in text:  # The usual case, which needs no list of words.
        return text.strip()
    return " ".join(text.split())


def kept_by_collapse_whitespace(text: str) -> NDArray[np.intp]:
    """For each character of `collapse_whitespace(text)`, its position in `text`. A run keeps its last."""
    visible = ~_whitespace_mask(text)
    kept = visible.copy()
    kept[:-1] |= visible[1:] & np.logical_or.accumulate(visible)[:-1]
    return np.flatnonzero(kept)


def restore_offsets(offsets: NDArray[np.int32], kept: NDArray[np.intp]) -> NDArray[np.int32]:
    """Move ranges [n, 2] from a shortened text to the original, given where each character came from."""
    if len(kept) == 0:
        return offsets
    starts = np.append(kept, kept[-1] + 1)[offsets[:, 0]]
    ends = np.append(0, kept + 1)[offsets[:, 1]]
    return np.stack([starts, np.maximum(starts, ends)], axis=1).astype(np.int32)


def trim_offsets(offsets: NDArray[np.int32], text: str) -> NDArray[np.int32]:
    """Drop leading whitespace from ranges [n, 2]. A token of whitespace alone gets an empty range."""
    visible = np.append(np.flatnonzero(~_whitespace_mask(text)), len(text))
    starts = visible[np.searchsorted(visible, offsets[:, 0])]
    return np.stack([np.minimum(starts, offsets[:, 1]), offsets[:, 1]], axis=1).astype(np.int32)


def _whitespace_mask(text: str) -> NDArray[np.bool_]:
    return _IS_WHITESPACE.take(np.frombuffer(text.encode("utf-32-le"), dtype="<u4"), mode="clip")
