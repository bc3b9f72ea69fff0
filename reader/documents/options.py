"""How a file becomes text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DocumentOptions:
    encoding: str | None = None  # of plain text
    encoding_errors: str = "strict"
    ocr: str = "auto"  # or "true" for every page, or "false" for none
    ocr_language: str | None = None  # Tesseract's names, such as eng+chi_sim
    depth: int = 0  # how many messages the file is attached within


DEFAULTS = DocumentOptions()
