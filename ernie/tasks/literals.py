"""Lists and objects that were written into one cell of a table."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

# A quoted text, and the gap if another follows with no comma. NumPy writes arrays so, and Python would join the two.
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")


def literal_in(cell: str) -> list[Any] | dict[str, Any] | None:
    """As JSON, Python or NumPy writes it. None if the cell holds neither a list nor an object."""
    cell = cell.strip()
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of stray backslashes
        value = ast.literal_eval(_QUOTED.sub(lambda found: found[1] + ("," if found[2] else ""), cell))
        return value if isinstance(value, list | dict) and value != [...] else None
    return None
