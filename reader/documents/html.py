"""The text that a browser shows of an HTML page. Nothing is fetched, and no script is run."""

import re
from pathlib import Path
from typing import Any

from reader.documents.charsets import decoded
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.tables.source import read_at_most
from reader.tables.table import missing_extra
from tokenization.errors import InputError

MAX_HTML_BYTES = 100_000_000
MAX_HTML_TAGS = 1_000_000
MAX_HTML_DEPTH = 500

_DECLARED = re.compile(rb"""<(?:meta\b[^<>]{0,200}charset|\?xml\b[^<>]{0,50}encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.I)
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.I)  # a browser shows what follows these, and libxml2 may not
_CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PADDING = re.compile("[\u00ad\u034f\u200b\ufeff]|(?<!\\S)\u200c")  # invisible; mailings fill their previews with it
_NOT_TEXT = ("script", "style", "title", "template", "noscript", "iframe", "datalist", "rt", "rp", "desc", "xml")
_BLOCKS = {
    *("table", "tr", "caption", "section", "center", "form", "fieldset", "legend", "details", "summary"),
    *("dl", "dt", "dd", "hr", "body"),
}
_TYPED = ("text", "email", "number", "date", "time", "tel", "url", "search")


def read_html(path: Path, options: DocumentOptions = DEFAULTS) -> str:
    """The page's title, and then its body."""
    markup = decoded_html(read_at_most(path, MAX_HTML_BYTES), None, str(path), options)
    title, body = title_and_body(markup, str(path))
    if not body:
        raise InputError(
            f"{path}: the page has no text. If scripts, frames or pictures show it, print the page to PDF."
        )
    return body if not title or body.partition("\n")[0] == title else f"{title}\n{body}"


def decoded_html(data: bytes, charset: str | None, where: str, options: DocumentOptions) -> str:
    """`charset` is that of the message around the page. As in a browser, it outranks the page's own."""
    found = _DECLARED.search(data, 0, 100_000)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    own = found[1].decode() if found and not found[1].lower().startswith((b"utf-16", b"unicode")) else None
    return decoded(data, (charset if charset != "us-ascii" else None) or own or options.encoding, where)


def title_and_body(markup: str, where: str) -> tuple[str, str]:
    """The body has a line for each block or table row."""
    try:
        from inscriptis.css_profiles import CSS_PROFILES
        from inscriptis.html_engine import Inscriptis
        from inscriptis.model.config import ParserConfig

        from reader.documents.html_styles import is_hidden, styled_elements
    except ImportError:
        raise missing_extra(Path(where), "inscriptis cssselect2", "documents") from None
    if (root := _parsed(markup, where)) is None:
        return "", ""
    title = " ".join(root.findtext("head/title", "").split())
    try:
        for element, style in list(styled_elements(root, where)):
            if element.tag in _NOT_TEXT or is_hidden(element, style):
                element.clear(keep_tail=True)
                element.tag = "span"
            else:
                _simplify(element, style)
        # The other profile puts spaces around each span, and so inside words.
        text = Inscriptis(root, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    except RecursionError:
        raise _too_deep(where) from None
    lines = (" ".join(line.split()) for line in _PADDING.sub("", _CONTROLS.sub(" ", text)).split("\n"))
    return title, "\n".join(filter(None, lines))


def _parsed(markup: str, where: str) -> Any:
    from lxml import etree

    if markup.count("<") > MAX_HTML_TAGS:
        raise InputError(f"{where}: the HTML has more than the limit of {MAX_HTML_TAGS:,} tags. Save it as text.")
    if markup.count("\0") > 10 or markup.startswith("PK\x03\x04"):
        raise InputError(f"{where}: this is not HTML. Correct the file's name, or save it as UTF-8.")
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(_CONTROLS.sub(" ", _EARLY_END.sub("", markup)).encode() or b" ", parser)
    depth = 0
    for event, _ in () if root is None else etree.iterwalk(root, events=("start", "end")):
        if (depth := depth + (1 if event == "start" else -1)) > MAX_HTML_DEPTH:
            raise _too_deep(where)
    return root


def _too_deep(where: str) -> InputError:
    return InputError(f"{where}: the HTML is nested deeper than the limit of {MAX_HTML_DEPTH} levels. Save it as text.")


def _simplify(element: Any, style: dict[str, str]) -> None:
    """Leaves only what inscriptis reads well. It would set a table's cells side by side, and so mix their lines."""
    tag, number = element.tag, element.get("value", "")
    if tag in ("input", "select"):
        value = _CONTROLS.sub(" ", _form_value(element))
        element.clear(keep_tail=True)
        element.tag, element.text = "span", f" {value} "
    elif tag in ("td", "th", "button", "textarea"):
        element.tag = "span"
        element.append(_space(element))
    elif tag in _BLOCKS:
        element.tag = "div"
    elif tag == "head":  # libxml2 leaves unknown elements, and the text in them, in the head
        element.tag = "span"
    elif tag == "ol" and (first := element.find("li")) is not None and element.get("start", "").isdecimal():
        first.set("value", element.get("start"))
    for name in {"style", "value", "align", "valign"}.intersection(element.attrib):
        del element.attrib[name]
    if tag == "li" and re.fullmatch("[0-9]{1,9}", number):
        element.set("value", number)
    kept = ["display:block"] * (style.get("display") == "block")
    kept += ["white-space:pre"] * style.get("white-space", "").startswith("pre")
    if kept:
        element.set("style", ";".join(kept))


def _space(parent: Any) -> Any:
    space = parent.makeelement("span")
    space.text = " "
    return space


def _form_value(element: Any) -> str:
    if element.tag == "select":
        choices = element.findall(".//option")
        chosen = [one for one in choices if "selected" in one.attrib] or choices[:1]
        return ", ".join("".join(one.itertext()).strip() for one in chosen)
    kind = element.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return "☒" if "checked" in element.attrib else "☐"
    return element.get("value", "") if kind in _TYPED else ""
