"""How a flag is declared and checked."""

import math
import re
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar, get_args

from tokenization.errors import InputError, suggest

Chosen = TypeVar("Chosen", bound="Options")

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
BY_MODEL = "The default depends on the model; see docs/training.md."


def flag(default: Any, help: str, **rules: Any) -> Any:
    """Rules: `least`, `above`, `most`, `below`, `choices`, and `pattern` with its description."""
    return field(default=default, metadata={"help": help, **rules})


def setting(default: Any, help: str, **rules: Any) -> Any:
    """A flag that a resumed run must keep."""
    return flag(default, help, setting=True, **rules)


@dataclass(frozen=True)
class Options:
    @classmethod
    def parse(cls: type[Chosen], given: dict[str, Any]) -> Chosen:
        """From strings or Python values. None and the empty string mean "not given"."""
        known = {option.name: option for option in fields(cls)}
        for name in given.keys() - known.keys():
            raise InputError(f"--{name}: no such flag.{suggest(f'--{name}', (f'--{key}' for key in known))}")
        return cls(**{name: _checked(known[name], value) for name, value in given.items() if value not in (None, "")})


def value_type(option: Field[Any]) -> Any:
    return (get_args(option.type) or (option.type,))[0]


def _checked(option: Field[Any], given: object) -> Any:
    kind, rules, text = value_type(option), option.metadata, str(given)
    if "pattern" in rules and not re.fullmatch(rules["pattern"][0], text):
        raise InputError(f"--{option.name} {text}: use {rules['pattern'][1]}.")
    if "true" in rules.get("choices", ()) and text.lower() in BOOLEANS:  # a boolean with a further choice
        return str(BOOLEANS[text.lower()]).lower()
    if kind is bool:
        if text.lower() not in BOOLEANS:
            raise InputError(f"--{option.name} {text}: use true or false.{suggest(text.lower(), BOOLEANS)}")
        return BOOLEANS[text.lower()]
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"--{option.name} {text}: use a {'whole ' if kind is int else ''}number.")
    if value not in (choices := rules.get("choices", (value,))):
        raise InputError(f"--{option.name} {text}: use one of {', '.join(choices)}.{suggest(text, choices)}")
    for rule, words, holds in (
        ("least", "at least", lambda limit: value >= limit),
        ("above", "above", lambda limit: value > limit),
        ("most", "at most", lambda limit: value <= limit),
        ("below", "below", lambda limit: value < limit),
    ):
        if rule in rules and not holds(rules[rule]):
            raise InputError(f"--{option.name} {text}: it must be {words} {rules[rule]}.")
    return value
