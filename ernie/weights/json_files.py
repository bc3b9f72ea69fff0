"""JSON configurations: reading one, and finding those that come with the package."""

import json
from pathlib import Path
from typing import Any

from ernie.weights.published import PUBLISHED
from tokenization.errors import InputError

Json = dict[str, Any]

CONFIG_FILE = "config.json"
RELEASED_CONFIGS = tuple(model.config for model in PUBLISHED.values())
NAMED_CONFIGS = ("tiny", *RELEASED_CONFIGS)


def named_config(name: str) -> Path:
    package = Path(__file__).resolve().parents[1]
    installed = package / "configs" / name / "ernie_config.json"
    return installed if installed.is_file() else package.parent / "configs" / name / "ernie_config.json"


def read_json(path: Path, kind: type = dict) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Correct it or copy it again."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not a text file. Give a JSON configuration.") from error
    if not isinstance(content, kind):
        raise InputError(
            f"{path}: expected a JSON {'object' if kind is dict else 'list'}. Give the model's configuration."
        )
    return content


def is_ours(folder: Path) -> bool:
    return (folder / CONFIG_FILE).is_file() and "format_version" in read_json(folder / CONFIG_FILE)
