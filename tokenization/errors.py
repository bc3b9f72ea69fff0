"""The one exception for a user's mistake. It lives in the lowest package so that all three can raise it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy; commands print it and exit with 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice closest to a misspelt word, or nothing."""
    closest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {closest[0]!r}?" if closest else ""
