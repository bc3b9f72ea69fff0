"""The command line of an Options class, and --config files."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ernie.options import Options, value_type
from tokenization.errors import InputError, suggest


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def sections(options: type[Options]) -> Iterator[tuple[str, list[Field[Any]]]]:
    """The flags under the titles of the classes that declare them. A subclass may declare one anew."""
    owners = {name: part for part in reversed(options.__mro__) for name in vars(part).get("__annotations__", ())}
    for part in reversed(options.__mro__):
        if own := [option for option in fields(options) if owners[option.name] is part]:
            yield str(part.__doc__), own


def describe(option: Field[Any]) -> str:
    default = str(option.default).lower() if isinstance(option.default, bool) else option.default
    return option.metadata["help"] + ("" if default is None else f" Default: {default}.")


def placeholder(option: Field[Any]) -> str:
    kinds = {bool: "true|false", int: "N", float: "X", str: "TEXT"}
    return "|".join(option.metadata.get("choices", ())) or kinds[value_type(option)]


def parse_flags(
    command: str, summary: str, options: type[Options], arguments: Sequence[str], files: str | None = None
) -> dict[str, Any]:
    """The flags as given, those of the command line over those of --config, and those over --default.

    `files` is the help of a command that takes file names. They are returned under "files".
    """
    usage = f"%(prog)s {'FILE... ' if files else ''}[--FLAG VALUE]..."
    parser = Parser(f"ernie {command}", usage=usage, description=summary, allow_abbrev=False)
    if files:
        parser.add_argument("files", metavar="FILE", nargs="*", help=files)
    parser.add_argument("--config", metavar="FILE", help="JSON or YAML that holds any flags; the command line wins.")
    parser.add_argument("--default", metavar="FLAG=VALUE", action="append", help="For recipes: both of those win.")
    for title, members in sections(options):
        group = parser.add_argument_group(title)
        for option in members:
            group.add_argument(
                f"--{option.name}", metavar=placeholder(option), help=describe(option).replace("%", "%%")
            )
    namespace, unknown = (parser.parse_known_intermixed_args if files else parser.parse_known_args)(arguments)
    if unknown:
        name = unknown[0].partition("=")[0]
        hint = suggest(name, (f"--{option.name}" for option in fields(options))) or f" See `{parser.prog} --help`."
        raise InputError(f"{name}: no such flag.{hint}")
    given = {name: value for name, value in vars(namespace).items() if value}
    defaults = {name: value for name, _, value in (pair.partition("=") for pair in given.pop("default", []))}
    given = (_read_config(Path(given.pop("config")), options) if "config" in given else {}) | given
    if "overlap" in given:  # the other way to place segments
        defaults.pop("doc_stride", None)
    return defaults | given


def _read_config(path: Path, options: type[Options]) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        # Every YAML value stays a string, as on the command line: `no` and `007` mean what they say.
        content = (
            json.loads(text)
            if text.lstrip().startswith("{") and path.suffix == ".json"
            else yaml.load(text, yaml.BaseLoader)
        )
    except OSError as error:
        raise InputError(f"--config {path}: {error.strerror}. Check the path.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"--config {path}: not valid JSON or YAML ({' '.join(str(error).split())}). Correct it."
        ) from None
    if not isinstance(content, dict) or any(isinstance(value, dict | list) for value in content.values()):
        raise InputError(f'--config {path}: it must map flags to single values, such as {{"epoch": 3}}.')
    flags = {name.removeprefix("--"): value for name, value in content.items() if value not in ("null", "~")}
    try:
        options.parse(flags)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return flags
