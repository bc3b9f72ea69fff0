"""Flags -> options -> a call."""

from ernie.cli.commands import main

__all__ = ["main"]
