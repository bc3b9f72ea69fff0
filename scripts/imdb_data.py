"""Finds or makes the IMDB files for run_imdb.sh, and prints their folder. Prints nothing if there are none."""

import os
import random
import re
import sys
import tarfile
from pathlib import Path

from ernie.runtime.logs import show_progress
from ernie.weights import DownloadError, download
from reader.storage import atomic_file
from tokenization import InputError

OFFICIAL = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
REVIEW = re.compile(r"aclImdb/(train|test)/(neg|pos)/(\d+)_(\d+)\.txt")
SPLITS = ("train", "test")


def convert(archive: Path, folder: Path) -> None:
    """The official archive -> the original's TSV files, shuffled so that any first N rows hold both labels."""
    rows: dict[str, list[str]] = {split: [] for split in SPLITS}
    try:
        with tarfile.open(archive, "r|gz") as members:
            for member in members:
                if (match := REVIEW.fullmatch(member.name)) and (file := members.extractfile(member)):
                    split, side, number, stars = match.groups()
                    text = " ".join(file.read().decode().replace("<br />", " ").split())
                    rows[split].append(f"{side}-{number}\t{int(side == 'pos')}\t{stars}\t{text}\n")
    except (tarfile.TarError, EOFError, UnicodeDecodeError) as error:
        raise InputError(f"{archive}: damaged ({error}). Delete it, and run again.") from None
    if not all(rows.values()):
        raise InputError(f"{archive}: holds no reviews under aclImdb/. Delete it, and check the address.")
    for split, lines in rows.items():
        lines.sort()
        random.Random(0).shuffle(lines)
        with atomic_file(folder / f"{split}.txt") as draft:
            draft.write_text("qid\tlabel\tscore\ttext_a\n" + "".join(lines), encoding="utf-8")


def find_data() -> Path | None:
    chosen = os.environ.get("IMDB_DIR")
    folder = Path(chosen or "data/imdb")
    present = [(folder / f"{split}.txt").is_file() for split in SPLITS]
    if all(present):
        return folder
    if chosen or any(present):
        raise InputError(f"{folder}: needs both train.txt and test.txt. Add them, or correct IMDB_DIR.")
    try:
        convert(download(os.environ.get("IMDB_URL") or OFFICIAL), folder)
    except DownloadError as error:
        print(f"warning: the IMDB reviews cannot be reached. {error}", file=sys.stderr)
        return None
    return folder


if __name__ == "__main__":
    show_progress()
    try:
        print(find_data() or "")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
