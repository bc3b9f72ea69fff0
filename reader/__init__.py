"""Files -> documents -> segments -> NumPy batches. Needs no Paddle."""

import tokenization  # noqa: F401 (first, so that its aliases see every module load)

# isort: split
from reader.classify import ClassifyBatch, ClassifyReader
from reader.records import ReadOptions, Record, read_records
from reader.tables.pdf import PagedText

__all__ = ["ClassifyBatch", "ClassifyReader", "PagedText", "ReadOptions", "Record", "read_records"]
