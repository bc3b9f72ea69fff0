"""Finds the elements that a page's own style sheets and attributes hide. Linked sheets are never fetched."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import cssselect2
import tinycss2

from tokenization.errors import InputError

Style = dict[str, str]
Declaration = tuple[str, str, bool]  # the property, its value, and whether it is !important

MAX_STYLE_SECONDS = 60

_PROPERTIES = {"display", "visibility", "opacity", "overflow", "height", "max-height", "font-size", "white-space"}
_MAX_STEPS = 3
_MAX_SELECTOR_CHARACTERS = 200
_ZERO = re.compile(r"0*\.?0+[a-z%]*")


def styled_elements(root: Any, where: str) -> Iterator[tuple[Any, Style]]:
    """Each element with its own values of the properties that matter to text."""
    deadline = time.thread_time() + MAX_STYLE_SECONDS
    matcher, any_rule = cssselect2.Matcher(), False
    for sheet in root.iter("style"):
        if _on_a_wide_screen(sheet.get("media", "")):
            for selector, declarations in _rules(tinycss2.parse_stylesheet(sheet.text or "", skip_comments=True)):
                matcher.add_selector(selector, declarations)
                any_rule = True
    for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree():
        if time.thread_time() > deadline:
            raise InputError(
                f"{where}: applying its styles takes more than the limit of {MAX_STYLE_SECONDS} s. Save it as text."
            )
        element = wrapper.etree_element
        matches = matcher.match(wrapper) if any_rule else []
        found = [one for _, _, pseudo, declarations in matches if not pseudo for one in declarations]
        found += _declarations(element.get("style")) if element.get("style") else []
        yield element, {name: value for name, value, _ in sorted(found, key=lambda one: one[2])}


def is_hidden(element: Any, style: Style) -> bool:
    def is_zero(name: str) -> bool:
        return bool(_ZERO.fullmatch(style.get(name, "")))

    if element.tag in ("html", "body"):  # hidden only until a script has run
        return False
    return (
        style.get("display", "none" if "hidden" in element.attrib else "") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or is_zero("opacity")
        or (style.get("overflow") == "hidden" and (is_zero("height") or is_zero("max-height")))
        or (is_zero("font-size") and not len(element))  # a layout sets it to 0 around children that set it again
    )


def _rules(rules: list[Any]) -> Iterator[tuple[Any, list[Declaration]]]:
    for rule in rules:
        if rule.type == "qualified-rule" and (declarations := _declarations(rule.content)):
            yield from ((selector, declarations) for selector in _selectors(rule.prelude))
        elif getattr(rule, "lower_at_keyword", "") == "media" and _on_a_wide_screen(tinycss2.serialize(rule.prelude)):
            yield from _rules(tinycss2.parse_rule_list(rule.content or [], skip_comments=True))


def _selectors(prelude: list[Any]) -> Iterator[Any]:
    """Long ones are ignored, as the time that matching takes grows exponentially with their steps."""
    for is_comma, tokens in groupby(prelude, lambda token: token == ","):
        source = tinycss2.serialize(tokens).strip()
        steps = re.sub(r"\s*>\s*", ">", source).replace("~", " ").replace(":has(", " ").split()
        if not is_comma and len(steps) <= _MAX_STEPS and len(source) <= _MAX_SELECTOR_CHARACTERS:
            with suppress(cssselect2.SelectorError, SyntaxError):  # a browser ignores a malformed one too
                yield from cssselect2.compile_selector_list(source)


def _on_a_wide_screen(media: str) -> bool:
    return any(
        not set(re.findall(r"[a-z][a-z-]+", query)) - {"only", "screen", "all", "and", "min-width", "px", "em", "rem"}
        for query in media.lower().split(",")
    )


def _declarations(source: Any) -> list[Declaration]:
    return [
        (one.lower_name, tinycss2.serialize(one.value).strip().lower(), one.important)
        for one in tinycss2.parse_declaration_list(source, skip_comments=True)
        if one.type == "declaration" and one.lower_name in _PROPERTIES
    ]
