"""ERNIE-Doc's vocabularies, which its archives lack. The English one can be derived from RoBERTa's and GPT-2's."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ernie.weights.downloads import DownloadError, cached_path, download
from ernie.weights.hub import fetch_file
from ernie.weights.json_files import named_config
from ernie.weights.published import CHINESE_VOCABULARY, ENGLISH_VOCABULARY, mirrored
from reader.storage import cache_root
from tokenization.english import write_english_vocabulary

FILES = ("encoder.json", "vocab.bpe", "vocab.txt")


def derive_english_vocabulary(folder: str | Path) -> None:
    """Write vocab.txt, encoder.json and vocab.bpe into `folder`, unless they are there."""
    folder = Path(folder)
    if _has_vocabulary(folder):
        return
    roberta_vocabulary = fetch_file("FacebookAI/roberta-base", "vocab.json")
    gpt2_vocabulary = fetch_file("openai-community/gpt2", "vocab.json")
    merges = fetch_file("openai-community/gpt2", "merges.txt")
    folder.mkdir(parents=True, exist_ok=True)
    # Written aside and renamed, because other ranks may be reading or deriving the same files.
    with tempfile.TemporaryDirectory(prefix=".deriving-", dir=folder) as draft:
        write_english_vocabulary(Path(draft), roberta_vocabulary, gpt2_vocabulary, merges)
        for name in FILES:
            (Path(draft) / name).replace(folder / name)


def english_vocabulary() -> Path:
    """A vocab.txt with its two companions: the one that set-up derived, else one in the cache."""
    derived = cache_root() / "vocabularies" / "en"
    for folder in (named_config("base/en").parent, derived, cached_path(mirrored(ENGLISH_VOCABULARY[0])).parent):
        if _has_vocabulary(folder):
            return folder / "vocab.txt"
    if os.environ.get("ERNIE_MIRROR"):
        with suppress(DownloadError):
            return _download(ENGLISH_VOCABULARY)
    with suppress(DownloadError):
        derive_english_vocabulary(derived)
        return derived / "vocab.txt"
    return _download(ENGLISH_VOCABULARY)


def chinese_vocabulary() -> Path:
    return _download(CHINESE_VOCABULARY)


def _download(urls: list[str]) -> Path:
    try:
        return [download(mirrored(url)) for url in urls][-1]
    except DownloadError as error:
        raise DownloadError(f"ERNIE-Doc's vocabulary is needed. {error} The flag for it is --vocab_path.") from None


def _has_vocabulary(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)
