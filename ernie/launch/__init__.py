"""Starts one process per device and watches over them. Nothing here imports Paddle."""

from ernie.launch.arguments import SUMMARY
from ernie.launch.job import launch

__all__ = ["SUMMARY", "launch"]
