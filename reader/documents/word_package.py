"""The parts of a docx file and the links between them.

Names are matched without their namespaces, which differ between Word's usual and its strict format.
"""

import logging
import posixpath
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from reader.tables.table import missing_extra

logger = logging.getLogger(__name__)


class Link(NamedTuple):
    kind: str  # such as "header" or "image"
    target: str  # a part's name


class Package:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        try:
            from lxml import etree
        except ImportError:
            raise missing_extra(path, "lxml", "documents") from None
        self.path = path
        self._archive = zipfile.ZipFile(file)
        self._members = {_part_name("", member.filename): member for member in self._archive.infolist()}
        self._parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        self._parse = etree.fromstring

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def read(self, name: str) -> bytes:
        return self._archive.read(self._members[name])

    def xml(self, name: str) -> Any:
        """The root of a part that holds text or bears on it. None, after a warning, if the file lacks the part."""
        if name not in self:
            logger.warning("%s: its part %s is missing, so some text may be too. Save it again.", self.path, name)
            return None
        root = self._parse(self.read(name), self._parser)
        if root.getroottree().docinfo.doctype:
            raise ValueError(f"{name} declares a DTD")
        return root

    def links(self, source: str) -> dict[str, Link]:
        """A part's links by their ids, or with "" those of the file itself. Links that leave the file are left out."""
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.get("Id"): Link(link.get("Type", "").rpartition("/")[2], _part_name(folder, link.get("Target", "")))
            for link in (self.xml(listing) if listing in self else ())
            if link.get("TargetMode") != "External"
        }


def _part_name(folder: str, target: str) -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(target).replace("\\", "/"))).lstrip("/").lower()


def name_of(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def child(element: Any, *names: str) -> Any:
    """The first element down that path of names, or None."""
    for name in names:
        element = None if element is None else next(element.iterchildren("{*}" + name), None)
    return element


def children(element: Any, name: str) -> list[Any]:
    return [] if element is None else list(element.iterchildren("{*}" + name))


def attribute(element: Any, name: str = "val") -> str | None:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), None)


def integer(element: Any, name: str = "val") -> int | None:
    try:
        return int(attribute(element, name) or "")
    except ValueError:
        return None


def is_on(element: Any) -> bool:
    """Of a switch, which is on if it is there without a value."""
    return element is not None and attribute(element) not in ("0", "false", "off")
