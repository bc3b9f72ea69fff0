"""Reads many files in order, several at once, and holds only a few texts at a time."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from reader.documents.formats import PARSERS, document_text
from reader.documents.options import DocumentOptions
from reader.documents.pages import recognized_pages
from reader.documents.session import current_session
from reader.machine import available_cores
from reader.progress import progress_bar
from reader.tables.source import suffix_of
from reader.tables.table import MissingExtra, Problem
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

Tag = TypeVar("Tag")
Outcome = str | Problem  # a document's text, or why it has none
Source = Path | Outcome  # a file to read, or what is known already

MAX_THREADS = 8
FILES_PER_THREAD = 2  # that are read ahead


def read_files(
    sources: Iterable[tuple[Tag, Source]], options: DocumentOptions, where: str
) -> Generator[tuple[Tag, Outcome], None, None]:
    """Each tag with its file's text. `where` names the folder or sheet, for the log."""
    reading = _Reading(options)
    started = ((tag, reading.start(source)) for tag, source in reading.timed(iter(sources)))
    try:
        with progress_bar("Read", None, "documents") as advance:
            ahead = deque(islice(started, reading.window))
            while ahead:
                tag, finish = ahead.popleft()
                yield tag, finish()
                advance(1)
                ahead.extend(islice(started, 1))
    finally:
        reading.close(where)


def outcome_of(read: str | InputError, where: str) -> Outcome:
    """`where` is the place that an error's message starts with."""
    if isinstance(read, MissingExtra):
        raise read
    return Problem.of(read, where) if isinstance(read, InputError) else read


class _Reading:
    def __init__(self, options: DocumentOptions) -> None:
        threads = min(available_cores(), MAX_THREADS)
        self.window = FILES_PER_THREAD * threads if threads > 1 else 1
        self._pool = ThreadPoolExecutor(threads, "document") if threads > 1 else None
        self._options, self._session = options, current_session()
        self._guessed_encodings: set[str] = set()
        self._recognized_pages = self._recognized_files = 0

    def timed(self, sources: Iterator[tuple[Tag, Source]]) -> Iterator[tuple[Tag, Source]]:
        """A mailbox's messages are read by whatever yields them."""
        while True:
            began, item = time.monotonic(), next(sources, None)
            self._session.seconds += time.monotonic() - began
            if item is None:
                return
            yield item

    def start(self, source: Source) -> Callable[[], Outcome]:
        """Returns what waits for the outcome. Plain text is read then, since a thread would only slow it."""
        if not isinstance(source, Path):
            return partial(self._counted, source)
        key = self._key(source)
        if kept := self._session.texts.get(key):
            return lambda: kept
        future = self._pool.submit(self._read, source) if self._pool and suffix_of(source) in PARSERS else None
        return partial(self._finish, source, key, future)

    def close(self, where: str) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        if self._recognized_pages:
            pages, files = f"{self._recognized_pages:,}", f"{self._recognized_files:,}"
            logger.info("%s: OCR recognized %s page(s) in %s file(s).", where, pages, files)

    def _key(self, path: Path) -> Hashable:
        try:
            status = path.stat()
        except OSError:  # reading it says why
            return None
        return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._options

    def _read(self, path: Path) -> Outcome:
        try:
            return document_text(path, self._options, self._guessed_encodings)
        except InputError as error:
            return outcome_of(error, str(path))

    def _finish(self, path: Path, key: Hashable, future: "Future[Outcome] | None") -> Outcome:
        began, outcome = time.monotonic(), future.result() if future else self._read(path)
        self._session.seconds += time.monotonic() - began
        if key and isinstance(outcome, str):
            self._session.keep(key, outcome)
        return self._counted(outcome)

    def _counted(self, outcome: Outcome) -> Outcome:
        if pages := recognized_pages(outcome):
            self._recognized_pages += pages
            self._recognized_files += 1
        return outcome
