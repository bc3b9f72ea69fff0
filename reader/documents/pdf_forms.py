"""What was typed, chosen or ticked on a PDF's pages. It is kept apart from their text."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

TICKED, UNTICKED = "☒", "☐"
_HIDDEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD = 1 << 13  # among a text field's flags

Rectangle = tuple[float, float, float, float]  # left, bottom, right and top, in the page's own coordinates


class Form:
    """PDFium's view of a document's fields, which is made when a page first has one."""

    def __init__(self, document: pdfium.PdfDocument) -> None:
        self._document = document
        self._settings = raw.FPDF_FORMFILLINFO(version=2)  # without callbacks, so no script or link is followed
        self._handle: Any = None

    def close(self) -> None:
        if self._handle:
            raw.FPDFDOC_ExitFormFillEnvironment(self._handle)

    def values(self, page: pdfium.PdfPage) -> list[tuple[str, Rectangle]]:
        """Those of the page's fields, and the text boxes that were added to it."""
        found, loaded = [], False
        with ExitStack() as stack:
            for annotation in _visible_annotations(page):
                kind, text = raw.FPDFAnnot_GetSubtype(annotation), ""
                if kind == raw.FPDF_ANNOT_FREETEXT:
                    text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
                elif kind == raw.FPDF_ANNOT_WIDGET:
                    if not loaded:  # this also finds the fields that merging files left out of the form's list
                        self._handle = self._handle or raw.FPDFDOC_InitFormFillEnvironment(
                            self._document, self._settings
                        )
                        raw.FORM_OnAfterLoadPage(page, self._handle)
                        stack.callback(raw.FORM_OnBeforeClosePage, page, self._handle)
                        loaded = True
                    text = self._value(annotation)
                box = raw.FS_RECTF()
                if text.strip() and raw.FPDFAnnot_GetRect(annotation, box):
                    found.append(("\n".join(text.strip().splitlines()), (box.left, box.bottom, box.right, box.top)))
        return found

    def _value(self, widget: Any) -> str:
        field = self._handle, widget
        kind = raw.FPDFAnnot_GetFormFieldType(*field)
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            return TICKED if raw.FPDFAnnot_IsChecked(*field) else UNTICKED
        if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
            options = range(raw.FPDFAnnot_GetOptionCount(*field))
            if chosen := [option for option in options if raw.FPDFAnnot_IsOptionSelected(*field, option)]:
                return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, *field, option) for option in chosen)
        elif (
            kind in (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE)
            or raw.FPDFAnnot_GetFormFieldFlags(*field) & _PASSWORD
        ):
            return ""
        return _string(raw.FPDFAnnot_GetFormFieldValue, *field) or _string(raw.FPDFAnnot_GetStringValue, widget, b"V")


def _visible_annotations(page: pdfium.PdfPage) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            try:
                if not raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN:
                    yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """PDFium is asked once for the size of a string, and again for the string."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
