"""Lists and objects that were written into one cell of a table."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

# A list or an object; else a tuple or set of texts or of tuples, or an array, which prose does not start like.
_START = re.compile(r"""\[|\{|\(['"(]|array\(""")
# A quoted text, or the gap between two values with no comma, which is how NumPy writes arrays.
_QUOTED_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<=[\w.'")\]}])\s+(?=[\w'"(\[{-])""", re.DOTALL)
_WRAPPERS = re.compile(r"array|list|(np|numpy)\.\w+")


def literal_in(cell: str) -> list[Any] | dict[str, Any] | None:
    """As JSON, Python, NumPy or pandas writes it. None if the cell holds neither a list nor an object."""
    cell = cell.strip()
    if not (_START.match(cell) and cell[-1] in "]})"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of stray backslashes
        value = _value(ast.parse(_QUOTED_OR_GAP.sub(lambda found: found[1] or ",", cell), mode="eval").body)
        return value if isinstance(value, list | dict) else None
    return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value, items))
        case ast.Set(items) if all(isinstance(_value(item), str) for item in items):
            return list(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(function, [first]) if _WRAPPERS.fullmatch(ast.unparse(function)):
            return _value(first)
        case ast.Name("nan"):
            return None
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a plain value")  # such as the "..." of an array that was printed in part
