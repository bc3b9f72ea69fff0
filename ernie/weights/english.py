"""ERNIE-Doc's English vocabulary, derived from RoBERTa's and GPT-2's files on the hub."""

import tempfile
from pathlib import Path

from ernie.weights.configuration import named_config
from ernie.weights.hub import fetch_file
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
    folder = named_config("base/en").parent
    if not _has_vocabulary(folder):
        folder = cache_root() / "vocabularies" / "en"
        derive_english_vocabulary(folder)
    return folder / "vocab.txt"


def _has_vocabulary(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)
