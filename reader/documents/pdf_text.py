"""The text layer of one page of a PDF."""

import ctypes
import re
from collections.abc import Sequence
from itertools import pairwise

import pypdfium2 as pdfium
from pypdfium2 import raw

from reader.documents.page_layout import (
    MIN_COLUMN_LINES,
    Line,
    Word,
    has_gutter,
    in_columns,
    is_gutter,
    split_at_returns,
    with_values,
)
from reader.documents.pdf_forms import Rectangle

SAMPLED_CHARACTERS = 32
MIN_COLUMN_CHARACTERS = 10

# PDFium writes U+FFFE for a hyphen at the end of a line, and leaves the line break out.
_LINE = re.compile("[^\r\n\ufffe]+\ufffe?")
_WORD = re.compile(r"\S+")
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f]")
# Control codes and private ones. One alone, or a row of the same, is a bullet or a rule from a font of symbols.
_MEANINGLESS = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]{2,}")
_RARE_SIGNS = re.compile(r"""[!"#&'*+;<>?@\\^]""")
_PLAIN_WORD = re.compile(r"\W*([A-Z]?[a-z]*[aeiouy][a-z]*|[AEIOU][a-z]*|[A-Z]*[AEIOU][A-Z]*|\d[\d.,]*)\W*")


class TextLayer:
    def __init__(self, page: pdfium.PdfPage, textpage: pdfium.PdfTextPage) -> None:
        self._textpage = textpage.raw
        self._visible: Rectangle = page.get_bbox()
        self._box = raw.FS_RECTF()
        count = textpage.count_chars()
        # Offsets into this text are PDFium's numbers of the characters.
        self.characters: str = textpage.get_text_range(0, count) if count > 0 else ""
        if len(self.characters) != count:
            codes = (raw.FPDFText_GetUnicode(self._textpage, index) for index in range(count))
            self.characters = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
            self.characters = re.sub(r"(?<=[^\W\d])\x02", "\ufffe", self.characters)
        self._turns = self._quarter_turns() if count > 0 else page.get_rotation() // 90

    def text(self, values: Sequence[tuple[str, Rectangle]] = ()) -> str:
        """In reading order, with a form's values. Words are located only on the few pages that need it."""
        spans = [found.span() for found in _LINE.finditer(self.characters) if not found[0].isspace()]
        text = self.characters.replace("\r\n", "\n")
        cropped = self._is_cropped()
        if values or cropped or self._may_have_columns(spans):
            lines = [line for span in spans for line in split_at_returns(self._words(*span))]
            shown = [kept for line in lines if (kept := list(filter(self._is_visible, line)))] if cropped else lines
            ordered = with_values(in_columns(shown), [self._upright(value, *box) for value, box in values])
            if ordered != lines:
                text = "\n".join(" ".join(word.text for word in line) for line in ordered)
        text = re.sub("\ufffe\n?", "-\n", text).replace("\r", "\n")
        return _CONTROLS.sub("", text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def unreadable_share(self) -> float:
        """The share of the characters whose fonts do not say which letters they draw."""
        text = self.characters
        size = len("".join(text.split()))
        if not size:
            return 0.0
        # A font that numbers its letters in the order of their first use is read as punctuation.
        signs = _RARE_SIGNS.findall(text)
        if len(signs) > size / 4 and len(set(signs)) > 5 and size > 30:
            return 1.0
        meaningless = sum(len(run) for run in _MEANINGLESS.findall(text) if len(set(run)) > 1 or run[0] in "\0\ufffd")
        sample = range(0, len(text), max(1, len(text) // SAMPLED_CHARACTERS))
        if any(map(self._is_unmapped, sample)):
            # PDFium gives the font's own codes for these. In old TeX files they are the right letters.
            words = [found[0] for found in _WORD.finditer(text) if self._is_unmapped(found.start())]
            unmapped = sum(len(word) for word in words if len(word) > 1)
            if sum(len(word) for word in words if _PLAIN_WORD.fullmatch(word)) < 0.6 * unmapped:
                meaningless = max(meaningless, unmapped)
        return meaningless / size

    def _is_unmapped(self, index: int) -> bool:
        return bool(raw.FPDFText_HasUnicodeMapError(self._textpage, index) == 1)

    def _may_have_columns(self, spans: list[tuple[int, int]]) -> bool:
        """Looks at every third line, which no columns can avoid, for a wide gap or a neighbour to its side."""
        pairs = list(pairwise([*spans, *spans[-1:]]))
        longest = sorted(pairs, key=lambda pair: pair[0][0] - pair[0][1])[:1]  # it may be several, run together
        for (start, end), (next_start, next_end) in longest + pairs[::MIN_COLUMN_LINES]:
            if end - start < MIN_COLUMN_CHARACTERS:
                continue
            if has_gutter(self._words(start, end, MIN_COLUMN_CHARACTERS)):
                return True
            line, following = self._located(start, end), self._located(next_start, next_end)
            if is_gutter(line, following) or is_gutter(following, line):
                return True
        return False

    def _is_cropped(self) -> bool:
        """Whether there is text outside the page, as when a spread was cut in two."""
        left, top, right, bottom = (ctypes.c_double() for _ in range(4))
        page_left, page_bottom, page_right, page_top = self._visible
        for index in range(raw.FPDFText_CountRects(self._textpage, 0, -1)):
            raw.FPDFText_GetRect(self._textpage, index, left, top, right, bottom)
            if left.value < page_left or right.value > page_right or bottom.value < page_bottom or top.value > page_top:
                return True
        return False

    def _is_visible(self, word: Word) -> bool:
        page = self._upright("", *self._visible)
        return (
            word.right >= page.left and word.left <= page.right and word.bottom >= page.top and word.top <= page.bottom
        )

    def _words(self, start: int, end: int, margin: int = 0) -> Line:
        """Those of a line, but for the ones that lie within `margin` characters of its ends."""
        spans = (found.span() for found in _WORD.finditer(self.characters, start, end))
        return [self._located(first, last) for first, last in spans if last >= start + margin and first <= end - margin]

    def _located(self, start: int, end: int) -> Word:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._textpage, start, box)
        left, bottom, right, top = box.left, box.bottom, box.right, box.top
        raw.FPDFText_GetLooseCharBox(self._textpage, end - 1, box)
        text = self.characters[start:end]
        return self._upright(
            text, min(left, box.left), min(bottom, box.bottom), max(right, box.right), max(top, box.top)
        )

    def _upright(self, text: str, left: float, bottom: float, right: float, top: float) -> Word:
        left, top, right, bottom = min(left, right), -max(top, bottom), max(left, right), -min(top, bottom)
        for _ in range(self._turns):
            left, top, right, bottom = -bottom, left, -top, right
        return Word(text, left, top, right, bottom)

    def _quarter_turns(self) -> int:
        """How often the page must be turned clockwise for most of its text to be upright."""
        matrix, turns = raw.FS_MATRIX(), []
        for part in range(1, 10, 2):
            raw.FPDFText_GetMatrix(self._textpage, len(self.characters) * part // 10, matrix)
            along = [matrix.a, matrix.b, -matrix.a, -matrix.b]
            turns.append(along.index(max(along)))
        return max(turns, key=turns.count)
