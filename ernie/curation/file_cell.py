"""Names a document's file in an output, so that the output can be read as a sheet of files."""

import os
from pathlib import Path
from typing import Any


def file_cell(file: str | None, output: str) -> dict[str, Any]:
    """The path is relative to the output's folder. There is no cell for a document that is no file."""
    if file is None:
        return {}
    path = Path(file).parent.resolve() / Path(file).name
    try:
        name = Path(os.path.relpath(path, Path(output).parent.resolve())).as_posix()
    except ValueError:  # it is on another drive
        name = str(path)
    return {"file": f"./{name}" if name.startswith(("=", "+", "-", "@")) else name}  # or it would pass for a formula
