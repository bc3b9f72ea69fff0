"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reader.tables.source import CHUNK_SIZE, open_bytes
from reader.tables.table import Row, Table, missing_extra
from tokenization.errors import InputError

_ROWS_PER_BATCH = 256


@contextmanager
def open_parquet(path: Path) -> Iterator[Table]:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise missing_extra(path, "pyarrow") from None
    with open_bytes(path) as file:
        with _damage_reported(path):
            parquet = ParquetFile(file, buffer_size=CHUNK_SIZE, pre_buffer=False)
            columns = parquet.schema_arrow.names
        yield Table(columns, _rows(path, parquet))


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: the Parquet file is damaged ({error}). Copy or write it again.") from None


def _rows(path: Path, parquet: Any) -> Iterator[Row]:
    number = 0
    with _damage_reported(path):
        for batch in parquet.iter_batches(_ROWS_PER_BATCH, use_threads=False):
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                number += 1
                if any(cell is not None for cell in cells):
                    yield number, list(cells)
