"""Files -> documents -> segments -> NumPy batches. Needs no Paddle."""

from reader.classify import ClassifyBatch, ClassifyReader
from reader.records import ReadOptions, Record, read_records

__all__ = ["ClassifyBatch", "ClassifyReader", "ReadOptions", "Record", "read_records"]
