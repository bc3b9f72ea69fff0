"""Decodes the text of mail and HTML, whose declared charsets are often missing, too narrow or wrong."""

import codecs
import logging
import re
from contextlib import suppress

import chardet

from reader.tables.table import excerpt

logger = logging.getLogger(__name__)

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# Programs name a charset and then write characters of the wider one that extends it.
_WIDER = {
    "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949",
    "iso8859-1": "cp1252", "iso8859-9": "cp1254", "tis-620": "cp874", "iso2022_jp": "iso2022_jp_ext",
}  # fmt: skip
_NO_CHARSETS = ("ascii", "idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap")
_SINGLE_BYTE = ("cp125", "iso8859", "koi8", "mac-")
_SHARE_OF_DAMAGE = 0.1  # of the characters beyond ASCII; with more, the declared charset is taken to be wrong


def decoded(data: bytes, declared: str | None, where: str) -> str:
    """A guess, and any character that is lost, is named in a warning."""
    codec = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _codec(declared)
    # Any bytes pass for a single-byte charset, whereas hardly any pass for UTF-8 by chance.
    candidates = ["utf-8", codec] if not codec or codec.startswith(_SINGLE_BYTE) else [codec, "utf-8"]
    for name in filter(None, candidates):
        with suppress(UnicodeError):
            return valid_unicode(data.decode(name))
    text = data.decode(codec or "utf-8", "replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if (lost := text.count("\ufffd")) <= _SHARE_OF_DAMAGE * beyond_ascii:
        logger.warning("%s: %d character(s) that do not decode are replaced by U+FFFD.", where, lost)
        return valid_unicode(text)
    guess = _codec(chardet.detect(data)["encoding"]) or "cp1252"
    text = valid_unicode(data.decode(guess, "replace"))
    start = max(0, found.start() - 15) if (found := re.search(r"[^\0-\x7f]", text)) else 0
    logger.warning(
        "%s: the charset is missing or wrong, and the text is read as %s: %s. If that looks wrong, save it as UTF-8.",
        where, guess, excerpt(text[start : start + 50]),
    )  # fmt: skip
    return text


def valid_unicode(text: str) -> str:
    """Joins pairs of surrogates, and replaces lone ones."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _codec(label: str | None) -> str | None:
    """Python's name for a charset. None if it is unknown, or is ASCII, which programs declare by default."""
    label = (label or "").strip("\"' ").lower().partition("*")[0]  # a language may follow the star
    try:
        name = codecs.lookup(re.sub(r"^x-|-i$", "", label).replace("windows-874", "cp874")).name
        if name in _NO_CHARSETS:
            return None
        b"text".decode(name, "replace")  # refuses codecs such as base64
    except (LookupError, ValueError):
        return None
    return _WIDER.get(name, name)
