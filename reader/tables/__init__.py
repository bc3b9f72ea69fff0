"""The one table reader: files as people save them, as column names and a stream of rows."""

from reader.tables.formats import open_table
from reader.tables.table import Problem, Table, place

__all__ = ["Problem", "Table", "open_table", "place"]
