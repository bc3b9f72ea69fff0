"""The text that a reader of the page sees in one part of a Word document, such as its body or a header."""

import re
from dataclasses import dataclass, field
from typing import Any

from reader.documents.word_drawings import chart_lines, diagram_lines
from reader.documents.word_numbering import Numbering
from reader.documents.word_package import Package, attribute, child, children, integer, is_on, name_of
from reader.documents.word_styles import Styles
from reader.documents.word_symbols import in_unicode

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Properties, tracked deletions, and the pronunciation above a character.
_NOT_SHOWN = {"pPr", "rPr", "sdtPr", "tblPr", "trPr", "tcPr", "sectPr", "del", "moveFrom", "rt"}
_UNREAD = {"altChunk": "an embedded document", "OLEObject": "an embedded object", "control": "an ActiveX control"}
_RUBY_FIELD = re.compile(r"\s*EQ\b.*?\\o(?:\\a\w)?\(\\s\\up ?\d+\([^()]*\)[,;]([^()]*)\)", re.I)
_EMU_PER_INCH = 914_400
_PAGE_SIZED = 30 * _EMU_PER_INCH**2  # over half of the area that a page has for text


@dataclass
class _Field:
    """Its instruction comes first, and then, after a separator, the result that Word showed last."""

    start: int  # among the pieces of text
    form: Any
    instruction: list[str] = field(default_factory=list)
    separated: bool = False


class PartText:
    def __init__(self, package: Package, name: str, root: Any, styles: Styles, numbering: Numbering) -> None:
        self.pictures: dict[str, bool] = {}  # by their parts' names, whether they are as large as a page
        self.unread: set[str] = set()
        self._package, self._links, self._styles, self._numbering = package, package.links(name), styles, numbering
        self._pieces: list[str] = []
        self._fields: list[_Field] = []
        self._drawn: set[str] = set()
        self._style: str | None = None  # of the paragraph
        self._font: str | None = None  # of the run
        self._hidden = False
        self._visit(root)
        self.text = "".join(self._pieces).strip("\n")

    def _visit(self, element: Any) -> None:
        name = name_of(element)
        if name == "fldChar":  # counts in hidden runs too, or a field would stay open
            self._field_mark(element)
        elif self._hidden or name in _NOT_SHOWN:
            return
        elif name in _CHARACTERS:
            self._pieces.append(_CHARACTERS[name])
        elif name in _UNREAD:
            self.unread.add(_UNREAD[name])
        else:
            _VISITORS.get(name, PartText._children)(self, element)

    def _children(self, element: Any) -> None:
        for one in element:
            self._visit(one)

    def _paragraph(self, element: Any) -> None:
        properties, outer = child(element, "pPr"), self._style
        self._style = self._styles.of_paragraph(properties)
        mark = child(properties, "rPr")
        is_gone = self._styles.hides(mark, self._style) or any(children(mark, name) for name in ("del", "moveFrom"))
        start = len(self._pieces)
        self._pieces.append("")  # room for the number, which is counted only if the paragraph is shown
        self._children(element)
        self._style = outer
        is_empty = not any(self._pieces[start:])
        if is_empty and is_gone:
            return
        if not is_empty or child(properties, "sectPr") is None:  # a bare section break has no number
            label = self._numbering.next_label(properties)
            if self._pieces[start : start + 1] == [""]:  # or a field's instruction ran into this paragraph
                self._pieces[start] = label
        self._pieces.append("\n")

    def _run(self, element: Any) -> None:
        properties = child(element, "rPr")
        self._hidden = self._styles.hides(properties, self._style)
        self._font = attribute(child(properties, "rFonts"), "ascii")
        self._children(element)
        self._hidden = False

    def _text(self, element: Any) -> None:
        self._pieces.append(in_unicode(element.text or "", self._font))

    def _symbol(self, element: Any) -> None:
        if re.fullmatch("(?i)(?!d[89a-f]..$)[0-9a-f]{2,5}", code := attribute(element, "char") or ""):
            self._pieces.append(in_unicode(chr(int(code, 16)), attribute(element, "font")))

    def _row(self, element: Any) -> None:
        if child(element, "trPr", "del") is None:
            self._children(element)

    def _content_control(self, element: Any) -> None:
        """An empty one shows a prompt such as "Click or tap here to enter text."."""
        is_prompt = is_on(child(element, "sdtPr", "showingPlcHdr")) and child(element, "sdtPr", "checkbox") is None
        inner = element.find("{*}sdtContent//{*}sdt")  # a group of controls, some of which may be filled
        if not is_prompt or inner is not None or child(element, "sdtContent", "tr") is not None:
            self._children(element)

    def _alternatives(self, element: Any) -> None:
        """Each holds the same, for another version of Word."""
        if len(element):
            self._children(element[0])

    def _text_box(self, element: Any) -> None:
        self._pieces.append("\n")
        self._children(element)

    def _word_art(self, element: Any) -> None:
        if text := attribute(element, "string"):
            self._pieces.append(f"\n{text}\n")

    def _drawing_part(self, element: Any) -> None:
        is_chart = name_of(element) == "chart"
        link = self._links.get(attribute(element, "id" if is_chart else "dm") or "")
        if link is None:
            self.unread.add("a chart" if is_chart else "a diagram")
        elif link.target not in self._drawn:
            self._drawn.add(link.target)
            if (root := self._package.xml(link.target)) is not None:
                self._pieces += (f"\n{line}" for line in (chart_lines if is_chart else diagram_lines)(root))
                self._pieces.append("\n")

    def _picture(self, element: Any) -> None:
        link = self._links.get(attribute(element, "embed") or attribute(element, "id") or "")
        if link and link.target in self._package:
            extent = child(next(element.iterancestors("{*}inline", "{*}anchor"), None), "extent")
            self.pictures[link.target] = (integer(extent, "cx") or 0) * (integer(extent, "cy") or 0) > _PAGE_SIZED

    def _instruction(self, element: Any) -> None:
        if self._fields:
            self._fields[-1].instruction.append(element.text or "")

    def _field_mark(self, element: Any) -> None:
        kind = attribute(element, "fldCharType")
        if kind == "begin":
            self._fields.append(_Field(len(self._pieces), None if self._hidden else child(element, "ffData")))
        elif self._fields:
            current = self._fields[-1]
            if not current.separated:  # fields within an instruction have results that nobody sees
                del self._pieces[current.start :]
            if kind == "separate":
                current.separated = True
            elif (value := _field_value(self._fields.pop())) is not None:
                self._pieces[current.start :] = [value]


def _field_value(ended: _Field) -> str | None:
    """What Word draws for a field that stores no result as text."""
    if (box := child(ended.form, "checkBox")) is not None:
        checked = child(box, "checked")
        return "☒" if is_on(child(box, "default") if checked is None else checked) else "☐"
    if (menu := child(ended.form, "ddList")) is not None:
        chosen = integer(child(menu, "result"))
        index = (integer(child(menu, "default")) or 0) if chosen is None else chosen
        entries = children(menu, "listEntry")
        return attribute(entries[index]) if 0 <= index < len(entries) else None
    if ended.separated:
        return None
    ruby = _RUBY_FIELD.match("".join(ended.instruction)[:1000])
    return ruby[1] if ruby else attribute(child(ended.form, "textInput", "default"))


_VISITORS = {
    "p": PartText._paragraph,
    "r": PartText._run,
    "t": PartText._text,
    "sym": PartText._symbol,
    "symEx": PartText._symbol,
    "tr": PartText._row,
    "sdt": PartText._content_control,
    "AlternateContent": PartText._alternatives,
    "txbxContent": PartText._text_box,
    "textpath": PartText._word_art,
    "relIds": PartText._drawing_part,
    "chart": PartText._drawing_part,
    "blip": PartText._picture,
    "imagedata": PartText._picture,
    "instrText": PartText._instruction,
}
