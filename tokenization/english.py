"""Deriving ERNIE-Doc's English vocabulary, which is RoBERTa's with each piece named by its GPT-2 id."""

import hashlib
import json
from pathlib import Path

from tokenization.errors import InputError
from tokenization.files import StrPath, write_atomically
from tokenization.vocabulary import format_merges, read_merges, read_vocabulary

_RENAMED = {
    "<s>": "[CLS]",
    "<pad>": "[PAD]",
    "</s>": "[SEP]",
    "<unk>": "[UNK]",
    "madeupword0000": "[p]",
    "madeupword0001": "[q]",
    "madeupword0002": "[/q]",
    "<mask>": "[MASK]",
}
_PUBLISHED_SHA256 = {
    "encoder.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    "vocab.bpe": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
    "vocab.txt": "63b7e28c9cd3a0d9d13fd03f00899058b25a47af9d1e379162b1a2608c1236f7",
}


def write_english_vocabulary(
    folder: StrPath, roberta_vocab_json: Path, gpt2_vocab_json: Path, merges_txt: Path
) -> None:
    """Write encoder.json, vocab.bpe and, last, vocab.txt, each identical to the published file.

    The sources are vocab.json of FacebookAI/roberta-base and of openai-community/gpt2, and either's merges.
    """
    roberta, gpt2 = read_vocabulary(roberta_vocab_json), read_vocabulary(gpt2_vocab_json)
    names = {piece: str(index) for piece, index in gpt2.items()} | _RENAMED
    encoder = json.dumps(dict(sorted(gpt2.items(), key=lambda item: item[1])))
    vocab = "".join(f"{names.get(piece, piece)}\n" for piece in sorted(roberta, key=roberta.__getitem__))
    files = [
        ("encoder.json", encoder.encode(), gpt2_vocab_json, "openai-community/gpt2"),
        ("vocab.bpe", format_merges(read_merges(Path(merges_txt))), merges_txt, "openai-community/gpt2"),
        ("vocab.txt", vocab.encode(), roberta_vocab_json, "FacebookAI/roberta-base"),
    ]
    for name, content, source, model in files:
        if hashlib.sha256(content).hexdigest() != _PUBLISHED_SHA256[name]:
            raise InputError(f"{source}: does not give ERNIE-Doc's {name}. Download it again from {model}.")
    for name, content, _, _ in files:
        write_atomically(Path(folder) / name, content)
