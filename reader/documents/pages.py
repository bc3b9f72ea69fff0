"""A text and the pages that it stands on."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby


class PagedText(str):
    """A text that knows its pages. Slices and other texts made from it are plain ones."""

    _starts: list[int]
    _ocr_pages: tuple[int, ...] = ()

    @classmethod
    def of_pages(cls, pages: Sequence[str], ocr_pages: Iterable[int] = ()) -> "PagedText":
        text = cls("\n".join(pages))
        text._starts = list(accumulate((len(page) + 1 for page in pages[:-1]), initial=0))
        text._ocr_pages = tuple(sorted(ocr_pages))
        return text

    @property
    def pages(self) -> int:
        """How many pages there are, blank ones included."""
        return len(self._starts)

    @property
    def page_starts(self) -> list[int]:
        """The offset of each page's first character."""
        return list(self._starts)

    @property
    def ocr_pages(self) -> list[int]:
        """The pages, from 1, that were read by OCR."""
        return list(self._ocr_pages)

    def page_of(self, offset: int) -> int:
        """The page, from 1, of the character at that offset."""
        return bisect_right(self._starts, offset)


class _TextWithScans(str):
    """The text of a message or a Word file. It has no pages of its own, but holds some that OCR read."""

    recognized: int


def with_recognized_pages(text: str, count: int) -> str:
    if not count:
        return text
    marked = _TextWithScans(text)
    marked.recognized = count
    return marked


def recognized_pages(text: object) -> int:
    """How many pages OCR read for it, in its attachments and pictures too."""
    if isinstance(text, PagedText):
        return len(text.ocr_pages)
    return text.recognized if isinstance(text, _TextWithScans) else 0


def name_pages(numbers: Iterable[int]) -> str:
    """For a message: "page 3", or "pages 1-4, 9"."""
    ordered = sorted(numbers)
    runs = [[number for _, number in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    names = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"page{'s' * (len(ordered) > 1)} {', '.join(names)}"
