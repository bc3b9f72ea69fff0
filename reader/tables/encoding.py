"""Settles a text file's encoding before its first row is read, whatever the locale."""

import codecs
import io
import logging
import re
from functools import partial
from heapq import nlargest
from pathlib import Path
from typing import NamedTuple

import chardet

from reader.tables.source import CHUNK_SIZE, open_bytes
from reader.tables.table import excerpt
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "ascii"]
_GUESSED = ["gb18030", "windows-1252"]
_ASKED_FOR = ["big5", "cp932", "cp949", "windows-1251"]  # candidates, so that they do not pass for the two above
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ASCII = bytes(range(128))
_IN_CONTEXT = re.compile(rb"[\0-\x7f]{0,30}[\x80-\xff]+[\0-\x7f]{0,30}")
_ENOUGH = 20  # bytes beyond ASCII


class Encoding(NamedTuple):
    name: str
    # Set when the encoding is a guess: a warning that lets the user check it.
    doubt: str | None = None
    replaced: str | None = None  # a warning that counts what does not decode


def settle_encoding(path: Path, requested: str | None, errors: str = "strict") -> Encoding:
    """A byte-order mark outranks the requested encoding. The whole file must decode, unless `errors` is "replace"."""
    sample = _sample(path)
    if requested and not sample.startswith(_MARKS):
        return _decodable(path, Encoding(check_encoding_name(requested)), errors)
    candidates = [*_UNICODE, *_GUESSED, *_ASKED_FOR]
    found = chardet.detect(sample, max_bytes=3 * CHUNK_SIZE, include_encodings=candidates)["encoding"]
    name = (found or "utf-8").lower()
    if (head := sample[:4096].decode(name, "ignore")).count("\0") > len(head) / 10:
        raise InputError(f"{path}: this is not a text file. Save it as CSV in UTF-8, or give --encoding.")
    if name in _ASKED_FOR:
        raise InputError(
            f"{path}, line {_damage(path, 'utf-8')[0]}: the text is not UTF-8, and its encoding is in doubt. "
            f"Name it with --encoding (perhaps {name}), or save the file as UTF-8."
        )
    if name not in _GUESSED:
        return _decodable(path, Encoding(name), errors)
    start = max(0, len(sample) - len(sample.lstrip(_ASCII)) - 15)
    shown = excerpt(sample[start : start + 200].decode(name, "ignore"))
    doubt = f"{path} is not UTF-8 and is read as {name}: {shown}. If that looks wrong, give --encoding."
    return _decodable(path, Encoding(name, doubt), errors)


def announced_encoding(path: Path, requested: str | None, errors: str = "strict") -> str:
    """The settled encoding's name, after its warnings."""
    name, *warnings = settle_encoding(path, requested, errors)
    for warning in filter(None, warnings):
        logger.warning("%s", warning)
    return name


def check_encoding_name(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name}: no such encoding. Usual ones are utf-8, utf-16, gb18030 and windows-1252."
        ) from None
    return name


def replacements_note(where: str, count: int) -> str:
    return f"{where}: {count:,} character(s) that do not decode are replaced by U+FFFD. The first is on this line."


def _sample(path: Path) -> bytes:
    """What lies beyond ASCII, which may come after gigabytes of English, in the lines that have most of it.

    One bad byte makes the detector rule the true encoding out, so it is shown no more than it needs.
    """
    with open_bytes(path) as file:
        chunks = iter(partial(file.read, CHUNK_SIZE), b"")
        chunk = next((chunk for chunk in chunks if not chunk.isascii() or 0 in chunk), b"") + next(chunks, b"")
    if chunk.startswith(_MARKS) or 0 in chunk:  # UTF-16 cannot be split into lines yet
        return chunk
    sample = b""
    for line in nlargest(_ENOUGH, chunk.splitlines(keepends=True), key=_beyond_ascii):
        if _beyond_ascii(sample) < _ENOUGH:
            sample += b"".join(_IN_CONTEXT.findall(line))
    return sample


def _beyond_ascii(data: bytes) -> int:
    return len(data.translate(None, _ASCII))


def _decodable(path: Path, encoding: Encoding, errors: str) -> Encoding:
    line, count = _damage(path, encoding.name)
    if count and errors != "replace":
        raise InputError(
            f"{path}, line {line}: this is not valid {encoding.name.removesuffix('-sig')}. The file is damaged there "
            "or has another encoding: correct the line, name the encoding with --encoding, or pass "
            "--encoding_errors replace to read on."
        )
    return encoding._replace(replaced=replacements_note(f"{path}, line {line}", count) if count else None)


def _damage(path: Path, name: str) -> tuple[int, int]:
    """The first line that does not decode, and how many characters of the file do not."""
    replacing, ignoring = (codecs.getincrementaldecoder(name)(errors) for errors in ("replace", "ignore"))
    line, count = 1, 0
    with open_bytes(path) as file:
        while True:
            chunk = file.read(CHUNK_SIZE)
            try:
                text = replacing.decode(chunk, final=not chunk)
            except UnicodeError as error:  # such as "utf-16" without its mark
                raise InputError(f"{path}: this is not valid {name} ({error}). Correct --encoding.") from None
            lost = len(text) - len(ignoring.decode(chunk, final=not chunk))
            if not count:
                line += text.count("\n", 0, text.index("\ufffd") if lost else None)
            count += lost
            if not chunk:
                return line, count
