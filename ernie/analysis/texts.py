"""`ernie text`: each document's text, exactly as a model is given it."""

from typing import Any

from ernie.analysis.options import TextOptions
from ernie.inference.writers import check_output, write_answers
from reader import PagedText, Record, read_records


def write_texts(path: str, options: TextOptions) -> None:
    check_output(options.output, path)
    records = read_records(path, options.read_options, labelled=False, limit=options.max_eval_examples)
    write_answers(map(_row, records), options.output, as_row=_table_row)


def _row(record: Record) -> dict[str, Any]:
    row: dict[str, Any] = {"id": record.id, "text": record.text}
    if record.text_b is not None:
        row["text_b"] = record.text_b
    if isinstance(record.text, PagedText):
        row |= {"pages": record.text.pages, "ocr_pages": record.text.ocr_pages}
    return row


def _table_row(row: dict[str, Any]) -> dict[str, Any]:
    """Every row of a table has the same columns, whether or not its file has pages."""
    return row | {name: row.get(name) for name in ("pages", "ocr_pages")}
