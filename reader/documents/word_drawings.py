"""The words of a Word document's SmartArt diagrams and charts, each of which is a part of its own."""

from typing import Any

from reader.documents.word_package import child, children, integer, name_of


def diagram_lines(root: Any) -> list[str]:
    """In the order of the diagram's outline. The part lists its boxes in the order in which they were made."""
    points = {point.get("modelId"): point for point in children(child(root, "ptLst"), "pt")}
    connections = [one for one in children(child(root, "cxnLst"), "cxn") if one.get("type", "parOf") == "parOf"]
    below: dict[str, list[str]] = {}
    for connection in sorted(connections, key=lambda one: integer(one, "srcOrd") or 0):
        below.setdefault(connection.get("srcId"), []).append(connection.get("destId"))
    waiting = sorted(points, key=lambda key: points[key].get("type") != "doc")[::-1]
    lines: list[str] = []
    while waiting:
        if (point := points.pop(key := waiting.pop(), None)) is not None:
            lines += map(_paragraph, point.iter("{*}p"))
            waiting += reversed(below.get(key, []))
    return list(filter(str.strip, lines))


def chart_lines(root: Any) -> list[str]:
    """Its titles, and the names of its series and categories, each once."""
    found = (
        _paragraph(element) if name_of(element) == "p" else element.text or ""
        for element in root.iter("{*}p", "{*}v")
        if name_of(element) == "p" or name_of(element.getparent().getparent()) in ("strCache", "strLit", "lvl")
    )
    return list(dict.fromkeys(filter(str.strip, found)))


def _paragraph(element: Any) -> str:
    return "".join("\n" if name_of(one) == "br" else one.text or "" for one in element.iter("{*}t", "{*}br"))
