"""A project's labelling config (XML) -> its controls, the options that they offer and the texts that they label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from tokenization.errors import InputError

MAX_DEPTH = 64  # of tags, and of controls that reveal each other
MAX_RATING = 100
TEXT_TAGS = ("text", "hypertext")
_CONTROL_TAGS = ("choices", "taxonomy", "rating", "number", "labels")

Attributes = dict[str, str]  # by name in lower case, since Label Studio's editor ignores the case


class Shown(NamedTuple):
    """What Label Studio calls an object tag: it shows some of a task's data."""

    tag: str
    name: str
    value: str  # such as "$text"
    is_url: bool


@dataclass(eq=False)
class Control:
    tag: str
    name: str
    shown: Shown
    attributes: Attributes
    options: list["Option"] = field(default_factory=list)  # with those of the controls that its choices reveal

    def has(self, switch: str) -> bool:
        return self.attributes.get(switch, "").lower() == "true"

    @property
    def holds_paths(self) -> bool:
        return self.tag == "taxonomy" or self.has("allownested")


@dataclass(eq=False)
class Option:
    """A choice, a node of a taxonomy, a number of stars, or a label for spans."""

    control: Control
    value: str  # as the annotator sees it
    stored: str  # as results hold it: the alias, if there is one
    predicted_values: str = ""  # the model's labels that stand for it, between commas
    parent: "Option | None" = None  # the node above it, or the choice that reveals its control
    can_be_chosen: bool = True  # by itself, without an option below it

    @property
    def path(self) -> list["Option"]:
        return [*(self.parent.path if self.parent else ()), self]


class Config(NamedTuple):
    texts: list[Shown]
    controls: list[Control]  # those that label one of the texts


def read_config(xml: str) -> Config:
    root = _parsed(xml)
    texts = {
        one.attrib["name"]: Shown(one.tag, one.attrib["name"], one.attrib["value"], one.get("valuetype") == "url")
        for one in root.iter()
        if one.tag in TEXT_TAGS and one.get("name") and "$" in one.get("value", "")
    }
    controls: list[Control] = []
    by_name: dict[tuple[str, str], Option] = {}  # by the names of a control and of its option
    for element, condition in _control_tags(root, {}):
        shown = next((texts[name] for name in listed(element.get("toname", "")) if name in texts), None)
        if shown is None:
            continue
        control = Control(element.tag, element.attrib["name"], shown, element.attrib)
        if control.has("perregion"):
            continue
        parent = by_name.get((condition.get("whentagname", ""), condition.get("whenchoicevalue", "")))
        parent = parent if parent and control.tag == "choices" and len(parent.path) < MAX_DEPTH else None
        control.options = list(_stars(control) if control.tag == "rating" else _options(element, control, parent))
        if parent:
            parent.path[0].control.options += control.options
        if control.tag == "choices":
            by_name |= {(control.name, name): one for one in control.options for name in (one.value, one.stored)}
        controls.append(control)
    return Config(list(texts.values()), controls)


def listed(attribute: str) -> list[str]:
    return [name.strip() for name in attribute.split(",") if name.strip()]


def _control_tags(element: Element, condition: Attributes) -> Iterator[tuple[Element, Attributes]]:
    """Each with the attributes of the nearest tag, itself or one around it, that shows only once a choice is made."""
    if element.get("visiblewhen") == "choice-selected":
        condition = element.attrib
    if element.tag in _CONTROL_TAGS and element.get("name"):
        yield element, condition
    else:
        for child in element:
            yield from _control_tags(child, condition)


def _options(element: Element, control: Control, parent: Option | None) -> Iterator[Option]:
    for child in element:
        if child.tag not in ("choice", "label") or not (value := child.get("value")):
            yield from _options(child, control, parent)  # a View may group them
            continue
        option = Option(control, value, child.get("alias") or value, child.get("predicted_values", ""), parent)
        below = list(_options(child, control, option)) if control.holds_paths else []
        option.can_be_chosen = not below or (control.tag == "taxonomy" and not control.has("leafsonly"))
        yield from (option, *below)


def _stars(control: Control) -> Iterator[Option]:
    most = control.attributes.get("maxrating", "5")
    if most not in map(str, range(1, MAX_RATING + 1)):
        raise InputError(f"A <Rating> has a maxRating that is not a whole number from 1 to {MAX_RATING}. Correct it.")
    return (Option(control, str(stars), str(stars)) for stars in range(1, int(most) + 1))


def _parsed(xml: str) -> Element:
    """With names in lower case. Entities can be declared only in a DOCTYPE, so refusing that rules them all out."""
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            raise InputError(f"The labelling config is nested more than {MAX_DEPTH} deep. Simplify it.")
        builder.start(tag.lower(), {name.lower(): value for name, value in attributes.items()})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.lower())

    def refuse_doctype(*_: object) -> NoReturn:
        raise InputError("The labelling config has a DOCTYPE, which is not read. Remove it.")

    parser.StartElementHandler, parser.EndElementHandler, parser.StartDoctypeDeclHandler = start, end, refuse_doctype
    try:
        parser.Parse(xml.strip(), True)
    except expat.ExpatError as error:
        raise InputError(f"The labelling config is not valid XML ({error}). Correct it.") from None
    return builder.close()
