"""Settles a text file's encoding before its first row is read, whatever the locale."""

import codecs
import io
import re
from pathlib import Path
from typing import NamedTuple

from reader.tables.source import CHUNK_SIZE, open_bytes
from reader.tables.table import excerpt
from tokenization.errors import InputError

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE_SIZE = 1 << 16
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# What other single-byte encodings look like in Windows-1252: words of accented letters (Cyrillic, Greek),
# or capitals and signs inside a word (Mac Roman, DOS, Central European).
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[a-z][À-ÖØ-ÞŠŽŒŸƒˆ‡¡¿]|[a-z][‚„†‰£¤¥¢§¨©ª¬¯±³µ¶¸¹¼½¾][a-z]")


class Encoding(NamedTuple):
    name: str
    # Set when the encoding is a guess: a warning that lets the user check it.
    doubt: str | None = None


def settle_encoding(path: Path, requested: str | None) -> Encoding:
    """An encoding in which the whole file decodes. A byte-order mark outranks the requested one."""
    with open_bytes(path) as file:
        head = file.read(4096)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
    known = marked or (check_encoding_name(requested) if requested else _unmarked_utf16(head))
    if known:
        _require_decodable(path, known)
        return Encoding(known)
    if head.count(0) > len(head) / 10:
        raise InputError(f"{path}: this is not a text file. Save it as CSV in UTF-8, or give --encoding.")
    if _decodes(path, "utf-8"):
        return Encoding("utf-8")
    sample = _lines_beyond_ascii(path)
    name = _guess(sample)
    if name is None:
        raise InputError(
            f"{path}, line {_first_bad_line(path, 'utf-8')}: the text is not UTF-8, and its encoding is in "
            f"doubt. Name it with --encoding{_proposal(sample)}, or save the file as UTF-8."
        )
    _require_decodable(path, name)
    text = sample.decode(name, "ignore")
    start = max(0, next((found.start() for found in _NOT_ASCII.finditer(text)), 0) - 15)
    return Encoding(
        name,
        f"{path} is not UTF-8 and is read as {name}: {excerpt(text[start:])}. If that looks wrong, give --encoding.",
    )


def check_encoding_name(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name}: no such encoding. Usual ones are utf-8, utf-16, gb18030 and windows-1252."
        ) from None
    return name


def _unmarked_utf16(head: bytes) -> str | None:
    """Tabs, commas and line ends put zero bytes on one side of each pair."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) < 4 or min(even, odd) > max(even, odd) / 2:
        return None
    name = "utf-16-le" if odd > even else "utf-16-be"
    return name if {"\n", "\r", "\t", ",", " "} & set(head.decode(name, "ignore")) else None


def _decodes(path: Path, name: str) -> bool:
    decoder = codecs.getincrementaldecoder(name)()
    with open_bytes(path) as file:
        try:
            while chunk := file.read(CHUNK_SIZE):
                decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeError:
            return False
    return True


def _require_decodable(path: Path, name: str) -> None:
    if not _decodes(path, name):
        name_shown = name.removesuffix("-sig")
        raise InputError(
            f"{path}, line {_first_bad_line(path, name)}: this is not valid {name_shown}. The file is "
            "damaged there or has another encoding: correct the line, or name the encoding with --encoding."
        )


def _first_bad_line(path: Path, name: str) -> int:
    decoder = codecs.getincrementaldecoder(name)()
    line = 1
    with open_bytes(path) as file:
        try:
            while piece := file.readline(CHUNK_SIZE):
                line += decoder.decode(piece).count("\n")
        except UnicodeError:
            pass
    return line


def _lines_beyond_ascii(path: Path) -> bytes:
    """Only these tell encodings apart, and the first may come after gigabytes of plain English."""
    sample = bytearray()
    with open_bytes(path) as file:
        while len(sample) < _SAMPLE_SIZE and (line := file.readline(_SAMPLE_SIZE)):
            if not line.isascii():
                sample += line
    return bytes(sample)


def _guess(sample: bytes) -> str | None:
    """Statistical detectors are unreliable on a few short rows, so the usual encodings are tested here."""
    as_utf8 = _NOT_ASCII.findall(sample.decode("utf-8", "replace"))
    if as_utf8.count("\ufffd") <= len(as_utf8) / 3:
        return "utf-8"  # damaged, and reported as such
    if _is_everyday_chinese(sample):
        return "gb18030"
    western = sample.decode("windows-1252", "replace")
    beyond_ascii = len(_NOT_ASCII.findall(western))
    in_runs = sum(map(len, re.findall(r"[^\x00-\x7f]{4,}", western)))
    if in_runs <= beyond_ascii / 4 and len(_NOT_WESTERN.findall(western)) <= beyond_ascii / 10:
        return "windows-1252"
    return "gb18030" if _detected(sample) in ("gb18030", "gbk", "gb2312") else None


def _is_everyday_chinese(sample: bytes) -> bool:
    """Mostly GB2312's punctuation and its 3,755 frequent characters, which other encodings rarely hit."""
    codes = [char.encode("gb18030") for char in _NOT_ASCII.findall(sample.decode("gb18030", "replace"))]
    rows = [code[0] for code in codes if len(code) == 2 and code[1] >= 0xA1]
    frequent = [row for row in rows if 0xB0 <= row <= 0xD7]
    # Korean in EUC-KR takes the same rows, but only up to 0xC8.
    if len(frequent) >= 20 and max(frequent) <= 0xC8:
        return False
    return len(frequent) + sum(0xA1 <= row <= 0xA3 for row in rows) >= max(2, 0.7 * len(codes))


def _detected(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes  # slow to import and seldom needed

    best = from_bytes(sample[: sample.rfind(b"\n") + 1] or sample).best()
    return best.encoding if best else None


def _proposal(sample: bytes) -> str:
    name = _detected(sample)
    return f" (perhaps {name})" if name else ""
