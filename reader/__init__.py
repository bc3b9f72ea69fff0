"""Files -> documents -> segments -> NumPy batches. Needs no Paddle."""

import tokenization  # noqa: F401 (first, so that its aliases see every module load)

# isort: split
from reader.classify import ClassifyBatch, ClassifyReader
from reader.documents.pages import PagedText
from reader.records import ReadOptions, Record, read_records

__all__ = ["ClassifyBatch", "ClassifyReader", "PagedText", "ReadOptions", "Record", "read_records"]
