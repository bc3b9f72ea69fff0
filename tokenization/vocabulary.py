"""Vocabularies (token -> id) and BPE merges: their files, their kinds and their special tokens."""

from collections.abc import Mapping
from pathlib import Path

from tokenization.errors import InputError
from tokenization.files import StrPath, read_json_object, read_lines

VocabularySource = StrPath | Mapping[str, int]

SPECIAL_TOKEN_NAMES = {
    "pad": ("[PAD]", "<pad>"),
    "cls": ("[CLS]", "<s>"),
    "sep": ("[SEP]", "</s>"),
    "mask": ("[MASK]", "<mask>"),
    "unk": ("[UNK]", "<unk>"),
}
ERNIE_SPECIAL_TOKENS = tuple(names[0] for names in SPECIAL_TOKEN_NAMES.values())


def describe_source(source: VocabularySource) -> str:
    return "The given vocabulary" if isinstance(source, Mapping) else str(source)


def read_vocabulary(source: VocabularySource) -> dict[str, int]:
    """From a mapping, a JSON object, or lines of `token` or `token<TAB>id`. A repeated token's last wins."""
    if isinstance(source, Mapping):
        vocab = dict(source)
    elif Path(source).suffix == ".model":
        raise InputError(f"{source}: this is a SentencePiece model. Use --tokenizer SentencepieceTokenizer.")
    elif Path(source).suffix == ".json":
        vocab = read_json_object(Path(source))
    else:
        vocab = _parse_lines(Path(source))
    if not vocab or not all(type(index) is int and 0 <= index < 2**31 for index in vocab.values()):
        raise InputError(
            f"{describe_source(source)}: not a vocabulary, which gives each token an id from 0 up. "
            "Give the model's vocab.txt."
        )
    return vocab


def _parse_lines(path: Path) -> dict[str, int]:
    vocab = {}
    for row, line in enumerate(read_lines(path)):
        token, tab, index = line.partition("\t")
        if tab and not index.strip().isdecimal():
            raise InputError(
                f"{path}, line {row + 1}: {index[:40]!r} is not a token id. "
                "A vocabulary has one token a line, or token<TAB>id."
            )
        vocab[token] = int(index) if tab else row
    return vocab


def format_vocabulary(vocab: Mapping[str, int]) -> bytes:
    rows = sorted((index, token) for token, index in vocab.items())
    return "".join(f"{token}\t{index}\n" for index, token in rows).encode()


def read_merges(path: Path) -> list[tuple[str, str]]:
    merges = []
    for row, line in enumerate(read_lines(path)):
        if row == 0 and line.startswith("#version"):
            continue
        pair = line.split(" ")
        if len(pair) != 2:
            raise InputError(
                f"{path}, line {row + 1}: a merge is two pieces with one space between them. "
                "Copy or download the file again."
            )
        merges.append((pair[0], pair[1]))
    return merges


def format_merges(merges: list[tuple[str, str]]) -> bytes:
    return ("#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in merges)).encode()


def infer_tokenizer_name(vocab: Mapping[str, int]) -> str:
    """The class that a vocabulary was made for, judged by how its tokens are spelt."""
    tokens = [token for token in vocab if not (len(token) > 2 and token[0] + token[-1] in ("[]", "<>"))]
    if all(len(token) <= 1 for token in tokens):
        return "CharTokenizer"
    if any(token.startswith("##") and token[2:].isalnum() for token in tokens):
        return "FullTokenizer"
    if sum(token.isdecimal() for token in tokens) > 0.9 * len(tokens):
        return "BPETokenizer"
    if sum(token.startswith("▁") for token in tokens) > 0.05 * len(tokens):
        return "SentencepieceTokenizer"
    return "FullTokenizer"


def require_fit(name: str, vocab: Mapping[str, int], source: VocabularySource) -> None:
    """Refuse a pairing that would quietly turn most of any text into unknown tokens."""
    inferred = infer_tokenizer_name(vocab)
    if name != inferred and {name, inferred} != {"FullTokenizer", "CharTokenizer"}:
        raise misfit_error(name, inferred, source)


def misfit_error(name: str, fitting_name: str, source: VocabularySource) -> InputError:
    return InputError(
        f"{describe_source(source)}: this vocabulary is for {fitting_name}, not {name}. "
        f"Use --tokenizer {fitting_name}, or leave --tokenizer out."
    )


def find_special_ids(vocab: Mapping[str, int], place: str, declared: Mapping[str, str]) -> dict[str, int]:
    """Role ("cls", ...) -> id, by the declared name or else the usual ones. "mask" may be absent."""
    ids = {}
    for role, usual_names in SPECIAL_TOKEN_NAMES.items():
        names = (declared[role],) if role in declared else usual_names
        present = [name for name in names if name in vocab]
        if present:
            ids[role] = vocab[present[0]]
        elif role == "cls" and "</s>" in vocab:  # T5, whose segments have none
            ids[role] = vocab["</s>"]
        elif role != "mask":
            raise InputError(
                f"{place}: there is no {' or '.join(names)} token. "
                "Give the vocabulary of an ERNIE, BERT or RoBERTa model, or add that token."
            )
    return ids


def by_frequency(counts: Mapping[str, int]) -> list[str]:
    """Most frequent first; ties in alphabetical order, so that the result is reproducible."""
    return sorted(counts, key=lambda token: (-counts[token], token))
