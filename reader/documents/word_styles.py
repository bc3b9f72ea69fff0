"""What a Word document's styles say of its text: whether it is hidden, and which list it belongs to."""

from typing import Any

from reader.documents.word_package import attribute, child, children, is_on

_LONGEST_CHAIN = 50  # of styles based on one another; a damaged file may have a circle


class Styles:
    def __init__(self, root: Any) -> None:
        self._styles = {attribute(style, "styleId") or "": style for style in children(root, "style")}
        defaults = (
            name
            for name, style in self._styles.items()
            if attribute(style, "type") == "paragraph" and attribute(style, "default") in ("1", "true", "on")
        )
        self._default = next(defaults, None)
        self._settings: dict[tuple[str | None, ...], Any] = {}

    def of_paragraph(self, properties: Any) -> str | None:
        return attribute(child(properties, "pStyle")) or self._default

    def lineage(self, name: str | None) -> list[str]:
        """A style, and those that it is based on."""
        names: list[str] = []
        while name is not None and name in self._styles and len(names) < _LONGEST_CHAIN:
            names.append(name)
            name = attribute(child(self._styles[name], "basedOn"))
        return names

    def setting(self, name: str | None, *path: str) -> Any:
        """The element at that path in the style, or in the nearest style that it is based on."""
        if (key := (name, *path)) not in self._settings:
            found = (child(self._styles[one], *path) for one in self.lineage(name))
            self._settings[key] = next((element for element in found if element is not None), None)
        return self._settings[key]

    def hides(self, run_properties: Any, paragraph_style: str | None) -> bool:
        """The run's own setting decides. Without one, a paragraph's and a run's style that both hide cancel out."""
        if (own := child(run_properties, "vanish")) is not None:
            return is_on(own)
        run_style = attribute(child(run_properties, "rStyle"))
        return is_on(self.setting(paragraph_style, "rPr", "vanish")) != is_on(self.setting(run_style, "rPr", "vanish"))
