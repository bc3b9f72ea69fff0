"""A message's text, whatever its file format: its subject, its body and its readable attachments."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from reader.documents.charsets import decoded
from reader.documents.embedded import embedded_text, has_parser, is_small_picture, suffix_in, warn_unread
from reader.documents.html import decoded_html, title_and_body
from reader.documents.options import DocumentOptions
from reader.documents.pages import recognized_pages, with_recognized_pages
from reader.tables import table
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 200_000_000
MAX_ATTACHMENTS = 1_000
MAX_ATTACHMENT_DEPTH = 10

_SUFFIXES = {
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.ms-outlook": ".msg",
    "message/rfc822": ".eml",
    "multipart/signed": ".eml",  # how Outlook keeps a signed message's content
    "text/html": ".html",
    "text/plain": ".txt",
    "image/png": ".png",
    "image/jpeg": ".jpg",
    "image/tiff": ".tiff",
}
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".csv", ".tsv", ".log")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"application/((x-)?pkcs7-mime|pgp-encrypted|x-microsoft-rpmsg-message)")
_WORD = re.compile(r"[^\W\u2e80-\uffff]+|\w")  # each Chinese character counts as a word


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    # The file's bytes, or a function from a place and options to the text of a forwarded message.
    # None if the message only links to the file.
    content: bytes | Callable[[str, DocumentOptions], str] | None
    inline: bool = False
    charset: str | None = None


def message_text(
    subject: str, body: str, attachments: Iterable[Attachment], where: str, options: DocumentOptions
) -> str:
    """Blank lines part the subject, the body and each attachment."""
    texts = [" ".join(subject.split()), body.replace("\r\n", "\n").strip()]
    size, recognized = len(body), 0
    for number, attachment in enumerate(attachments, 1):
        if number > MAX_ATTACHMENTS:
            raise too_many_attachments(where)
        if _ENCRYPTED.fullmatch(attachment.media_type) and not texts[1]:
            raise InputError(
                f"{where}: the message is encrypted, or sealed in its signature. Open it in a mail program and save "
                "it as text or PDF."
            )
        place = f"{where}, attachment {attachment.name[:100] or number!r}"
        try:
            text = _attachment_text(attachment, place, options)
        except InputError as error:
            warn_unread(place, error)
        else:
            texts.append(text.replace("\r\n", "\n").strip())
            size += len(texts[-1])
            recognized += recognized_pages(text)
        if size > table.MAX_DOCUMENT_CHARACTERS:
            raise table.too_long(where)
    if not any(texts):
        raise InputError(f"{where}: the message has no subject, no text and no readable attachment. Remove it.")
    return with_recognized_pages("\n\n".join(filter(None, texts)), recognized)


def too_many_attachments(where: str) -> InputError:
    return InputError(
        f"{where}: the message has more than the limit of {MAX_ATTACHMENTS:,} attachments. Save them as files."
    )


def html_body(markup: str, where: str, plain: str = "") -> str:
    """The text of a body in HTML. `plain` is the alternative that the message offers."""
    try:
        return fuller(plain, title_and_body(markup, where)[1])
    except InputError as error:
        if isinstance(error, table.MissingExtra) or not plain.strip():
            raise
        logger.warning("%s The message's plain text is read instead.", error)
        return plain


def fuller(plain: str, rich: str) -> str:
    """The plain body, unless it is a stub such as "View this in a browser", which lacks most of the other's words."""
    words = set(_WORD.findall(rich.lower()))
    is_stub = len(words.intersection(_WORD.findall(plain.lower()))) < len(words) / 2
    is_markup = re.match(r"\s*<(!doctype|html)", plain, re.I)
    return rich if is_stub or is_markup else plain


def _attachment_text(attachment: Attachment, where: str, options: DocumentOptions) -> str:
    content = attachment.content
    if _SIGNATURE.fullmatch(attachment.media_type):
        return ""
    if content is None:
        raise InputError(f"{where}: it is a link or an embedded object. If it matters, save it as a file of its own.")
    if options.depth >= MAX_ATTACHMENT_DEPTH:
        raise InputError(
            f"{where}: it lies within more than the limit of {MAX_ATTACHMENT_DEPTH} messages. Save it as a file."
        )
    if callable(content):
        return content(where, replace(options, depth=options.depth + 1))
    if attachment.inline and is_small_picture(content):
        return ""
    suffix = _suffix(attachment, content)
    if suffix == ".txt" and attachment.charset:
        content, options = decoded(content, attachment.charset, where).encode(), replace(options, encoding="utf-8")
    elif suffix in (".html", ".htm") and attachment.charset:
        # The byte-order mark outranks the charset that the page declares.
        content = decoded_html(content, attachment.charset, where, options).encode("utf-8-sig")
    return embedded_text(content, suffix, where, options)


def _suffix(attachment: Attachment, content: bytes) -> str:
    """Programs give many files the wrong media type, so a known suffix in the name counts for more."""
    suffix = suffix_in(attachment.name)
    if content.startswith(b"%PDF-"):
        return ".pdf"
    if suffix in _TEXT_SUFFIXES:
        return ".txt"
    return suffix if has_parser(suffix) else _SUFFIXES.get(attachment.media_type, "")
