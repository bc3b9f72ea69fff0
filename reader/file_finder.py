"""Finds the files that a sheet names, as people write their names."""

import os
import unicodedata
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from rapidfuzz import fuzz, process

from reader.documents.sources import document_suffixes
from reader.tables.table import Problem, listing
from reader.tables.walk import walk

MAX_SUGGESTIONS = 200  # each one searches every name, so further missing files get none
MAX_SEARCHED = 200_000  # files under the root among which one is sought
MIN_SIMILARITY = 60  # of 100


class FileFinder:
    """A folder is listed at most once, and only if a name in it is not spelt exactly."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._suggestions = 0

    def matches(self, name: str) -> list[Path]:
        """What has that name, or else all that differ only in separators, letter case or Unicode normalization."""
        for spelling in (name, name.replace("\\", "/")):
            if os.path.exists(path := self.root / spelling):  # noqa: PTH110 (Path.exists can raise)
                return [path]
        parts, found = PurePosixPath(spelling).parts, [self.root]
        for part in parts:
            found = [folder / own for folder in found for own in self._spellings(folder, part)]
        return found

    def find(self, name: str) -> Path | Problem:
        found = self.matches(name)
        files = list(filter(os.path.isfile, found))
        if len(files) == 1:
            return files[0]
        if files:
            names = listing([os.path.relpath(file, self.root) for file in files], most=5)
            return Problem(f"the file {name!r} could be any of {names}", "Write its name exactly")
        if found:
            return Problem(f"{name!r} is a folder or a broken link, not a file", "Name one file")
        nearest = self.nearest(name)
        place = "does not exist" if Path(name).is_absolute() else f"is not in {self.root.absolute()}"
        return Problem(
            f"the file {name!r} {place}" + (f" (the nearest match is {nearest!r})" if nearest else ""),
            "Correct the name, or give its folder with --file_root",
        )

    def nearest(self, name: str) -> str | None:
        """The most similar name of a file in the folder where it should be, or anywhere under the root."""
        self._suggestions += 1
        if self._suggestions > MAX_SUGGESTIONS:
            return None
        path = PurePosixPath(name.replace("\\", "/"))
        wanted, candidates = _folded(path.name), []
        for folder in self.matches(str(path.parent))[:1]:
            names = self._listing(folder)
            if best := _most_similar(wanted, names):
                candidates.append((best[1], str(path.parent / names[best[0]][0])))
        if best := _most_similar(wanted, self._all_files):
            candidates.append((best[1], self._all_files[best[0]]))
        return max(candidates, key=lambda found: found[0])[1] if candidates else None

    def _spellings(self, folder: Path, part: str) -> list[str]:
        return [part] if part in ("/", "..") else self._listing(folder).get(_folded(part), [])

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        """Its entries, by their folded names."""
        if folder not in self._listings:
            names = self._listings[folder] = dict[str, list[str]]()
            for name in sorted(_names_in(folder)):
                names.setdefault(_folded(name), []).append(name)
        return self._listings[folder]

    @cached_property
    def _all_files(self) -> dict[str, str]:
        """For each folded name without its folders, the path of the nearest file that has it."""
        found: dict[str, str] = {}
        for entry in islice(walk(self.root), MAX_SEARCHED if self._listing(self.root) else 0):
            found.setdefault(_folded(entry.name.rpartition("/")[2]), entry.name)
        return found


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (a Path for each of 100,000 names is slow)
    except OSError:
        return []


def _folded(name: str) -> str:
    """In an ASCII locale, a listing gives a name's UTF-8 bytes as surrogates."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace")).casefold()


def _most_similar(wanted: str, names: dict[str, str] | dict[str, list[str]]) -> tuple[str, float] | None:
    if whole := next((wanted + suffix for suffix in document_suffixes() if wanted + suffix in names), None):
        return whole, 100  # at most its ending was left off
    best = process.extractOne(wanted, names.keys(), scorer=fuzz.ratio, score_cutoff=MIN_SIMILARITY)
    return (best[0], best[1]) if best else None
