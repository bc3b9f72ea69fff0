"""A run's events and results as one self-contained HTML page. Needs no Paddle, and names no task."""

from ernie.report.history import History, read_history
from ernie.report.page import Report, write_report
from ernie.report.split import Split

__all__ = ["History", "Report", "Split", "read_history", "write_report"]
