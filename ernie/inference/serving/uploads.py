"""A multipart body -> the texts of its files. A client's name for a file is only its id and its kind."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, cast

from fastapi import HTTPException

from ernie.inference.serving.batching import ClientLeft
from ernie.inference.serving.options import ServerOptions
from ernie.inference.serving.protocol import INPUTS, Question, validated
from ernie.options.base import BOOLEANS
from reader.documents.options import DocumentOptions
from reader.documents.pool import Source, read_files
from reader.documents.sources import document_suffixes, sources_in, suffix_listing
from reader.tables.source import suffix_of
from reader.tables.table import MissingExtra, Problem, excerpt

FILES = "files"
FORM_SCHEMA = {
    "type": "object",
    "required": [FILES],
    "properties": {
        FILES: {"type": "array", "items": {"type": "string", "format": "binary"}},
        **{name: own for name, own in Question.model_json_schema()["properties"].items() if name not in INPUTS},
    },
}
_REMEDY = f"Send multipart/form-data with each file under the name `{FILES}`, as `curl -F {FILES}=@a.pdf` does."


class Upload(NamedTuple):
    name: str
    content: bytes


def read_uploads(
    body: bytes, content_type: str, limits: ServerOptions, options: DocumentOptions, left: threading.Event
) -> tuple[Question, list[str]]:
    """The question that the files' texts ask, and their ids. Once `left` is set, no further file is read."""
    uploads, settings = _form_in(body, content_type, limits.max_texts)
    remedy = "Write true or false for `explain`, and a number for `top_k`."
    question = validated(Question, settings | {"texts": []}, remedy)
    ids: list[str] = []
    # Files unpack, so their texts get the limit that a body of texts has.
    characters, most = 0, max(limits.max_body_bytes, ServerOptions.max_body_bytes)
    with (
        tempfile.TemporaryDirectory(prefix="ernie-upload-", ignore_cleanup_errors=True) as folder,
        closing(read_files(_sources(uploads, Path(folder), options), options, "An upload")) as texts,
    ):
        try:
            for name, text in texts:
                if left.is_set():
                    raise ClientLeft
                if isinstance(text, Problem):
                    raise HTTPException(422, f"{name}: {_without(folder, f'{text.cause}. {text.remedy}.')}")
                if (characters := characters + len(text)) > most:
                    raise HTTPException(413, f"{name}: the files hold more than {most:,} characters. Send fewer.")
                if len(ids) == limits.max_texts:
                    raise _too_many(limits.max_texts)
                ids.append(name)
                question.texts.append(text)
        except MissingExtra as error:
            raise HTTPException(501, f"The server lacks a reader. {_without(folder, str(error))}") from None
    return question, ids


def _sources(uploads: list[Upload], folder: Path, options: DocumentOptions) -> Iterator[tuple[str, Source]]:
    for number, (name, content) in enumerate(uploads, 1):
        path = folder / f"file-{number}{_suffix(name)}"
        path.write_bytes(content)
        yield from ((name + part, source) for part, source in sources_in(path, options))


def _suffix(name: str) -> str:
    """One of ours, so that no character of a client's reaches the disk."""
    if (suffix := suffix_of(Path(name.replace("\\", "/")))) not in document_suffixes():
        raise HTTPException(415, f"{name}: this kind of file is not read. Send one of these: {suffix_listing()}.")
    return suffix


def _without(folder: str, message: str) -> str:
    return re.sub(rf"{re.escape(folder)}[/\\]?", "", message)


def _too_many(most: int) -> HTTPException:
    return HTTPException(413, f"There are more than {most:,} documents. Send fewer, or raise --max_texts.")


def _form_in(body: bytes, content_type: str, max_files: int) -> tuple[list[Upload], dict[str, Any]]:
    """The files, and the values of the other parts."""
    try:
        from python_multipart.multipart import Field, File, FormParser, parse_options_header
    except ImportError:  # the other routes work without it
        raise HTTPException(501, "The server needs python-multipart. Run `pip install python-multipart`.") from None
    uploads: list[Upload] = []
    settings: dict[str, Any] = {}
    ended = threading.Event()

    def on_file(file: File) -> None:
        if _decoded(file.field_name) != FILES:
            raise HTTPException(422, f"A file came under the name {excerpt(_decoded(file.field_name))}. {_REMEDY}")
        if len(uploads) == max_files:
            raise _too_many(max_files)
        name = _decoded(file.file_name) or f"{FILES}[{len(uploads)}]"
        uploads.append(Upload(name, cast(BytesIO, file.file_object).getvalue()))

    def on_field(field: Field) -> None:
        name, value = _decoded(field.field_name), _decoded(field.value)
        if name not in ("explain", "top_k"):
            raise HTTPException(422, f"The part {excerpt(name)} is neither a file, `explain` nor `top_k`. {_REMEDY}")
        is_number = name == "top_k" and re.fullmatch("[0-9]{1,9}", value)
        settings[name] = int(value) if is_number else BOOLEANS.get(value.lower(), value)

    kind, parameters = parse_options_header(content_type)
    if kind.lower() != b"multipart/form-data":
        raise HTTPException(415, f"The body is not a multipart form. {_REMEDY}")
    in_memory = {"MAX_MEMORY_FILE_SIZE": len(body)}
    try:
        parser = FormParser(
            "multipart/form-data", on_field, on_file, ended.set, parameters.get(b"boundary"), config=in_memory
        )
        parser.write(body)
        parser.finalize()
    except ValueError as error:
        raise HTTPException(400, f"The form is damaged ({error}). {_REMEDY}") from None
    if not ended.is_set():
        raise HTTPException(400, f"The form is cut short. {_REMEDY}")
    if not uploads:
        raise HTTPException(422, f"The form has no file. {_REMEDY}")
    return uploads, settings


def _decoded(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")
