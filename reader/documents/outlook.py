"""The text of an Outlook .msg file, which is a compound file with a stream for each property of the message."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from reader.documents.charsets import decoded, valid_unicode
from reader.documents.html import decoded_html
from reader.documents.message import MAX_MESSAGE_BYTES, Attachment, html_body, message_text
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.tables.source import read_at_most, too_large
from reader.tables.table import missing_extra
from tokenization.errors import InputError

MAX_RTF_BYTES = 10_000_000  # compressed

# The properties' ids and types, from Microsoft's [MS-OXPROPS] and [MS-OXMSG].
_SUBJECT, _BODY, _RTF, _HTML = 0x0037, 0x1000, 0x1009, 0x1013
_DATA, _METHOD, _MEDIA_TYPE, _CONTENT_ID = 0x3701, 0x3705, 0x370E, 0x3712
_NAMES = (0x3707, 0x3704, 0x3001)  # long, short, and as displayed
_MESSAGE_CODE_PAGE, _INTERNET_CODE_PAGE = 0x3FFD, 0x3FDE
_INTEGER, _OBJECT, _BYTE_STRING, _UNICODE, _BINARY = 0x0003, 0x000D, 0x001E, 0x001F, 0x0102
_FORWARDED_METHOD = 5
# How many bytes come before the table of fixed-size properties.
_TOP_HEADER, _FORWARDED_HEADER, _ATTACHMENT_HEADER = 32, 24, 8
_TABLE = "__properties_version1.0"
_CHARSETS = {
    20127: "us-ascii", 20866: "koi8-r", 20936: "gb2312", 21866: "koi8-u", 51932: "euc-jp", 51949: "euc-kr",
    54936: "gb18030", 65001: "utf-8", **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
    **{28590 + number: f"iso-8859-{number}" for number in range(1, 16)},
}  # fmt: skip


def read_msg(path: Path, options: DocumentOptions = DEFAULTS) -> str:
    try:
        import olefile
    except ImportError:
        raise missing_extra(path, "olefile", "documents") from None
    data = read_at_most(path, MAX_MESSAGE_BYTES)
    with _damage_named(str(path)):
        file = olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_INCORRECT)
    return _text(file, file.root, [], str(path), options)


@contextmanager
def _damage_named(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # compressed_rtf raises Exception itself, and olefile whatever damage leads to
        raise InputError(
            f"{where}: not an Outlook message, or a damaged one ({error}). Save it again, as .msg or .eml."
        ) from None


class _Properties:
    """Those of a message or an attachment: one folder of the compound file."""

    def __init__(self, file: Any, entry: Any, path: list[str], header: int, where: str) -> None:
        self.file, self.path, self.where = file, path, where
        self.entries = {child.name.lower(): child for child in entry.kids}
        if (table := self._stream(_TABLE)) is None:
            raise ValueError("it has no properties")
        rows = struct.iter_unpack("<HH4xI4x", table[header : len(table) - (len(table) - header) % 16])
        self.integers = {key: value for kind, key, value in rows if kind == _INTEGER}

    def _stream(self, name: str) -> bytes | None:
        return self.file.openstream([*self.path, name]).read() if name in self.entries else None

    def binary(self, key: int, kind: int = _BINARY) -> bytes | None:
        return self._stream(_entry_name(key, kind))

    def text(self, key: int, charset: str | None) -> str:
        if wide := self.binary(key, _UNICODE):
            return decoded(wide, "utf-16-le", self.where).rstrip("\0")
        return decoded((self.binary(key, _BYTE_STRING) or b"").rstrip(b"\0"), charset, self.where)

    def charset(self, key: int) -> str | None:
        page = self.integers.get(key)
        return _CHARSETS.get(page, f"cp{page}") if page else None


def _entry_name(key: int, kind: int) -> str:
    return f"__substg1.0_{key:04x}{kind:04x}"


def _text(file: Any, entry: Any, path: list[str], where: str, options: DocumentOptions) -> str:
    with _damage_named(where):
        message = _Properties(file, entry, path, _FORWARDED_HEADER if path else _TOP_HEADER, where)
        charset = message.charset(_MESSAGE_CODE_PAGE) or message.charset(_INTERNET_CODE_PAGE) or options.encoding
        subject, body = message.text(_SUBJECT, charset), message.text(_BODY, charset)
        if html := message.binary(_HTML):
            markup = decoded_html(html.rstrip(b"\0"), message.charset(_INTERNET_CODE_PAGE), where, options)
        else:
            markup = message.text(_HTML, charset)
        body = html_body(markup, where, body) if markup else body
        if not body.strip() and (rtf := message.binary(_RTF)):
            body = _rtf_text(rtf, where)
    return message_text(subject, body, _attachments(message, charset), where, options)


def _attachments(message: _Properties, charset: str | None) -> Iterator[Attachment]:
    for folder, entry in sorted(message.entries.items()):
        if not folder.startswith("__attach_version1.0_#"):
            continue
        with _damage_named(message.where):
            own = _Properties(message.file, entry, [*message.path, folder], _ATTACHMENT_HEADER, message.where)
            name = next(filter(None, (own.text(key, charset) for key in _NAMES)), "")
            content: Any = own.binary(_DATA)
            inner = own.entries.get(_entry_name(_DATA, _OBJECT))
            if inner and own.integers.get(_METHOD) == _FORWARDED_METHOD:
                content = partial(_text, own.file, inner, [*own.path, inner.name])
            media_type, inline = own.text(_MEDIA_TYPE, charset).lower(), bool(own.text(_CONTENT_ID, charset))
        yield Attachment(name, media_type, content, inline)


def _rtf_text(compressed: bytes, where: str) -> str:
    try:
        from compressed_rtf import decompress
        from striprtf.striprtf import rtf_to_text
    except ImportError:
        raise missing_extra(Path(where), "compressed-rtf striprtf", "documents") from None
    if len(compressed) > MAX_RTF_BYTES:
        raise too_large(f"{where}, the body in RTF", MAX_RTF_BYTES)
    rtf = decompress(compressed).rstrip(b"\0")
    # striprtf decodes only escaped bytes. The space keeps it from adding each link's address to the text.
    rtf = re.sub(rb"[\x80-\xff]", lambda byte: b"\\'%02x" % byte[0][0], rtf).replace(b"\\fldinst{", b"\\fldinst {")
    return valid_unicode(rtf_to_text(rtf.decode("ascii"), errors="replace"))
