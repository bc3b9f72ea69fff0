"""The text of Internet mail: one message in an .eml file, or many in an .mbox file."""

import codecs
import logging
import re
from collections.abc import Iterator
from email import errors, message_from_bytes
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from functools import partial
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any, BinaryIO, cast

from reader.documents.charsets import decoded, valid_unicode
from reader.documents.html import decoded_html
from reader.documents.message import (
    MAX_ATTACHMENTS,
    MAX_MESSAGE_BYTES,
    Attachment,
    fuller,
    html_body,
    message_text,
    too_many_attachments,
)
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.tables.source import CHUNK_SIZE, open_bytes, read_at_most, too_large
from reader.tables.table import MissingExtra
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

MAX_MIME_DEPTH = 50
MAX_MIME_PARTS = 10_000
MAX_HEADER_CHARACTERS = 10_000  # of one header; the library's time grows with the square of its length

_USUAL_HEADERS = ("from", "to", "subject", "date", "received", "message-id", "content-type")
_ENCODED_WORD = r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*")
_ENCODED_MESSAGE = "application/x-encoded-message"
_FORWARDED = ("message/rfc822", "message/global")
_HEADER_LINE = re.compile(rb"[!-9;-~]+:(?!//)")
_DATED_FROM_LINE = re.compile(rb"From \S+ +\w{3} \w{3} +\d+ \d+:\d\d")
_QUOTED_FROM = re.compile(rb">+From ")


def read_eml(path: Path, options: DocumentOptions = DEFAULTS) -> str:
    return _text(_parsed(read_at_most(path, MAX_MESSAGE_BYTES), str(path)), str(path), options)


def mbox_messages(path: Path, options: DocumentOptions = DEFAULTS) -> Iterator[str | InputError]:
    """Each message's text in order, or an error that starts with `PATH#NUMBER`. One message is in memory at a time.

    A file that is no mailbox, and a missing library, are raised.
    """
    with open_bytes(path) as file:
        for number, data in enumerate(_split(file, path), 1):
            where = f"{path}#{number}"
            try:
                if len(data) > MAX_MESSAGE_BYTES:
                    raise too_large(where, MAX_MESSAGE_BYTES)
                yield _text(_parsed(bytes(data), where), where, options)
            except MissingExtra:
                raise
            except InputError as error:
                yield error


def _split(file: BinaryIO, path: Path) -> Iterator[bytearray]:
    """`mailbox` reads no gzip, has no bound on a message, and cuts one at any sentence that starts with "From"."""
    message: bytearray | None = None
    at_start = True
    for line, following in pairwise(chain(iter(partial(file.readline, CHUNK_SIZE), b""), [b""])):
        if message is None:
            line = line.removeprefix(codecs.BOM_UTF8)
        if at_start and line.startswith(b"From ") and (_HEADER_LINE.match(following) or _DATED_FROM_LINE.match(line)):
            if message is not None:
                yield message
            message = bytearray()
        elif message is None:
            if line.strip():
                raise InputError(
                    f'{path}: not a mailbox, which starts with "From ". If it is one message, name it .eml.'
                )
        elif len(message) <= MAX_MESSAGE_BYTES:
            message += line[1:] if at_start and _QUOTED_FROM.match(line) else line
        at_start = line.endswith(b"\n")
    if message is None:
        raise InputError(f"{path}: the mailbox is empty. Remove it.")
    yield message


class _RawHeaders(Compat32):
    """Gives a header unfolded but not decoded. The modern policy knows no wider charsets, and raises on bad headers."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return re.sub(r"[\r\n]", "", value[:MAX_HEADER_CHARACTERS])


class _Part(Message):
    """Stops the parser as soon as a message is past a limit."""

    def __init__(self, where: str, numbers: Iterator[int], policy: Any) -> None:
        super().__init__(policy)
        self.where, self.depth, self.is_related = where, 0, False
        if next(numbers) > MAX_MIME_PARTS:
            raise InputError(f"{where}: the message has more than the limit of {MAX_MIME_PARTS:,} parts. Remove it.")

    def attach(self, payload: Any) -> None:
        payload.depth, payload.is_related = self.depth + 1, self.get_content_type() == "multipart/related"
        if payload.depth > MAX_MIME_DEPTH:
            raise InputError(
                f"{self.where}: the message is nested deeper than the limit of {MAX_MIME_DEPTH} levels. Remove it."
            )
        super().attach(payload)

    def get_content_type(self) -> str:
        """The parser would take the base64 of a forwarded message for the message itself."""
        kind = super().get_content_type()
        is_encoded = self.get("content-transfer-encoding", "").lower() in ("base64", "quoted-printable")
        return _ENCODED_MESSAGE if kind in _FORWARDED and is_encoded else kind


def _parsed(data: bytes, where: str) -> Message:
    factory: Any = partial(_Part, where, count())
    try:
        message = message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), factory, policy=_RawHeaders())
    except (ValueError, TypeError, LookupError) as error:
        raise _damaged(where, str(error)) from None
    if not any(name in message for name in _USUAL_HEADERS):
        raise InputError(f"{where}: not a message, as it is empty or has no headers. Save it again, or remove it.")
    return message


def _damaged(where: str, cause: str) -> InputError:
    return InputError(f"{where}: the message is damaged ({cause}). Save it again from the mail program.")


def _text(message: Message, where: str, options: DocumentOptions) -> str:
    attachments: list[Attachment] = []
    try:
        body = _body(message, attachments, where, options)
        charset = next(filter(None, message.get_charsets()), options.encoding)
        subject = _header(message.get("subject", ""), charset, where)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError) as error:  # the library raises these on malformed parameters
        raise _damaged(where, str(error)) from None
    if len(attachments) > MAX_ATTACHMENTS:
        raise too_many_attachments(where)
    return message_text(subject, body, attachments, where, options)


def _body(part: Message, attachments: list[Attachment], where: str, options: DocumentOptions) -> str:
    """The text that a mail program shows of a part. Whatever else the part holds is added to `attachments`."""
    kind = part.get_content_type()
    if part.get_content_maintype() == "multipart":
        if not part.is_multipart():
            raise _damaged(where, "its parts cannot be told apart")
        if any(isinstance(defect, errors.CloseBoundaryNotFoundDefect) for defect in part.defects):
            logger.warning("%s: the message is cut short, so its end may be missing.", where)
        if kind == "multipart/alternative":
            return _best_alternative(_children(part), attachments, where, options)
        return "\n".join(filter(str.strip, (_body(one, attachments, where, options) for one in _children(part))))
    if kind == "message/delivery-status":  # why a message bounced, written as headers
        fields = (field for block in _children(part) for field in block.items())
        return "\n".join(f"{name}: {_header(value, None, where)}" for name, value in fields)
    if _is_body(part, "text/html"):
        return html_body(_markup(part, where, options), where)
    if _is_body(part, "text/plain"):
        return _plain(part, where, options)
    attachments.append(_attachment(part, where))
    return ""


def _children(part: Message) -> list[Message]:
    return cast(list[Message], part.get_payload())


def _is_body(part: Message, kind: str) -> bool:
    is_file = part.get_content_disposition() == "attachment" or part.get_filename()
    return part.get_content_type() == kind and not is_file


def _best_alternative(parts: list[Message], attachments: list[Attachment], where: str, options: DocumentOptions) -> str:
    plain = "\n".join(_plain(part, where, options) for part in parts if _is_body(part, "text/plain"))
    best = plain
    for part in parts:
        if _is_body(part, "text/html"):
            best = html_body(_markup(part, where, options), where, plain)
        elif part.get_content_maintype() == "multipart":  # HTML with its pictures, or with attachments between pieces
            best = fuller(best, _body(part, attachments, where, options))
        elif not _is_body(part, "text/plain") and not (best.strip() and _repeats_the_body(part)):
            attachments.append(_attachment(part, where))
    return best


def _repeats_the_body(part: Message) -> bool:
    """Of an alternative such as text/calendar or text/x-amp-html."""
    return part.get_content_maintype() == "text" and not part.get_filename()


def _payload(part: Message) -> bytes:
    if encoding := part.get("content-transfer-encoding"):  # older Pythons leave "base64 " undecoded
        part.replace_header("content-transfer-encoding", encoding.partition(";")[0].strip())
    return cast(bytes, part.get_payload(decode=True) or b"")


def _body_bytes(part: Message, where: str) -> bytes:
    data = _payload(part)
    if any(isinstance(defect, errors.InvalidBase64LengthDefect) for defect in part.defects):
        raise _damaged(where, "its base64 is cut short")
    return data


def _markup(part: Message, where: str, options: DocumentOptions) -> str:
    return decoded_html(_body_bytes(part, where), part.get_content_charset(), where, options)


def _plain(part: Message, where: str, options: DocumentOptions) -> str:
    text = decoded(_body_bytes(part, where), part.get_content_charset() or options.encoding, where)
    if str(part.get_param("format")).lower() != "flowed":
        return text
    # In flowed text, a space ends each line that the sender's program wrapped, and may start any line.
    gap = "" if str(part.get_param("delsp")).lower() == "yes" else " "
    return re.sub(r"(?m)(?<!^--) \r?\n(?:>+ ?)?(?=[^\r\n])", gap, re.sub(r"(?m)^ ", "", text))


def _attachment(part: Message, where: str) -> Attachment:
    name, kind = _header(part.get_filename() or "", None, where), part.get_content_type()
    if part.is_multipart():
        return Attachment(name, kind, partial(_text, _children(part)[0]) if kind in _FORWARDED else None)
    # A Content-ID alone does not put a picture in the body, as some programs give one to every attachment.
    inline = part.get_content_disposition() != "attachment" or (cast(_Part, part).is_related and "content-id" in part)
    kind = _FORWARDED[0] if kind == _ENCODED_MESSAGE else kind
    return Attachment(name, kind, _payload(part), inline, part.get_content_charset())


def _header(value: str, charset: str | None, where: str) -> str:
    """`charset` is for bytes that stand in the header as they are, outside encoded words."""

    def words(match: re.Match[str]) -> str:
        try:
            pieces = decode_header(match[0])
        except errors.HeaderParseError:
            logger.warning("%s: a header is damaged, and is read without being decoded.", where)
            return match[0]
        return "".join(decoded(data, name, where) if isinstance(data, bytes) else data for data, name in pieces)

    if re.search("[\udc80-\udcff]", value):
        value = decoded(value.encode("utf-8", "surrogateescape"), charset, where)
    return _ENCODED_WORDS.sub(words, valid_unicode(value))
