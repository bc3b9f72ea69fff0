"""A text and the pages that it stands on."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate


class PagedText(str):
    """A text that knows its pages. Slices and other texts made from it are plain ones."""

    _starts: list[int]

    @classmethod
    def of_pages(cls, pages: Sequence[str]) -> "PagedText":
        text = cls("\n".join(pages))
        text._starts = list(accumulate((len(page) + 1 for page in pages[:-1]), initial=0))
        return text

    def page_of(self, offset: int) -> int:
        """The page, from 1, of the character at that offset."""
        return bisect_right(self._starts, offset)
