"""Turns the JSON configuration of any layout into a checked EncoderConfig."""

import json
import math
from dataclasses import fields
from pathlib import Path

from ernie.models.config import ACTIVATIONS, EncoderConfig
from ernie.models.families import BY_MODEL_TYPE, FAMILIES, MODEL_TYPES, model_type_of
from ernie.weights.json_files import NAMED_CONFIGS, Json, named_config, read_json
from tokenization.errors import InputError, suggest

FORMAT_VERSION = 3
CONFIG_FILES = ("config.json", "model_config.json", "ernie_config.json")

_SIZES = ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "max_position_embeddings")
_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob")
_OTHER_SPELLINGS = {
    "epsilon": "layer_norm_eps",
    "attention_dropout_prob": "attention_probs_dropout_prob",
}
_ACTIVATION_SPELLINGS = {
    "gelu_python": "gelu",
    "swish": "silu",
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_accurate", "gelu_pytorch_tanh"), "gelu_tanh"),
}
# Options of other libraries that change the computation, and the only value that the encoders implement.
_FIXED_OPTIONS = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "normalize_before": False,
    "pool_act": "tanh",
}


def read_config(path_or_name: str | Path) -> EncoderConfig:
    """The configuration in a JSON file of any layout, or one of NAMED_CONFIGS."""
    path = find_config(path_or_name)
    return parse_config(read_json(path), path)


def find_config(path_or_name: str | Path) -> Path:
    path = Path(path_or_name).expanduser()
    if path.is_file():
        return path
    if found := config_in(path):
        return found
    if path.as_posix() in NAMED_CONFIGS:
        return named_config(path.as_posix())
    raise InputError(
        f"--ernie_config_path {path_or_name}: no such file. Give a JSON configuration or one of "
        f"{', '.join(NAMED_CONFIGS)}.{suggest(str(path_or_name), NAMED_CONFIGS)}"
    )


def config_in(folder: Path) -> Path | None:
    return next((folder / name for name in CONFIG_FILES if (folder / name).is_file()), None)


def parse_config(raw: Json, path: Path) -> EncoderConfig:
    values = _stored_values(raw, path) if "format_version" in raw else _foreign_values(raw, path)
    _check_values(values, path)
    return EncoderConfig(**values)


def flatten(raw: Json) -> Json:
    """Older PaddleNLP stores a class name and its constructor's arguments, with the encoder's nested."""
    nested = next((item for item in raw.get("init_args") or () if isinstance(item, dict)), {})
    flat = {**nested, **raw}
    if isinstance(name := raw.get("init_class"), str):
        family = name.split("For")[0].removesuffix("Model")
        flat.setdefault("model_type", "ernie_doc" if family == "ErnieDoc" else family.lower())
        flat.setdefault("architectures", [name])
    return flat


def _stored_values(raw: Json, path: Path) -> Json:
    version, values = raw["format_version"], raw.get("encoder")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version {version} comes from a newer ernie-finetune; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade ernie-finetune."
        )
    if not isinstance(version, int) or not isinstance(values, dict):
        raise InputError(f'{path}: needs a whole "format_version" and an "encoder" object. Copy it again.')
    known = [field.name for field in fields(EncoderConfig)]
    for key in values:
        if key not in known:
            raise InputError(f"{path}: unknown encoder setting {key!r}. Remove it.{suggest(key, known)}")
    _require(values, ("architecture", "intermediate_size", *_SIZES), path)
    return values


def _foreign_values(raw: Json, path: Path) -> Json:
    raw = {key: value for key, value in flatten(raw).items() if value is not None}
    model_type = raw["model_type"] = model_type_of(raw)
    if model_type not in MODEL_TYPES:
        raise InputError(
            f"{path}: model type {model_type!r} is not supported. Choose a model of one of these types: "
            f"{', '.join(MODEL_TYPES)}."
        )
    family = BY_MODEL_TYPE[model_type]
    raw.update({ours: raw[theirs] for theirs, ours in (_OTHER_SPELLINGS | family.spellings).items() if theirs in raw})
    raw = family.assumed | raw
    for key, supported in (_FIXED_OPTIONS | family.fixed).items():
        if raw.get(key, supported) != supported:
            raise InputError(f"{path}: {key} {raw[key]!r} is not supported. Choose a model that has {supported!r}.")
    _require(raw, _SIZES, path)

    copied = (*_SIZES, *_DROPOUTS, "intermediate_size", "layer_norm_eps", "initializer_range", "memory_len")
    values = {key: raw[key] for key in copied if key in raw}
    _check_numbers(values, path)  # before any arithmetic on them
    activation = str(raw.get("hidden_act", "gelu"))
    values["hidden_act"] = _ACTIVATION_SPELLINGS.get(activation, activation)
    values.setdefault("intermediate_size", 4 * values["hidden_size"])
    try:
        return values | family.settings(raw, values) | {"architecture": family.name}
    except KeyError as error:
        raise InputError(f"{path}: the configuration lacks {error.args[0]}. Add what is missing.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a configuration of {family.title} that is supported ({error}).") from None


def _require(values: Json, keys: tuple[str, ...], path: Path) -> None:
    if missing := [key for key in keys if key not in values]:
        raise InputError(f"{path}: the configuration lacks {', '.join(missing)}. Add what is missing.")


def _check_numbers(values: Json, path: Path) -> None:
    for field in fields(EncoderConfig):
        key, value = field.name, values.get(field.name)
        if key not in values:
            continue
        is_number = type(value) in (int, float) and math.isfinite(values[key])
        if field.type is int:
            least = 1 if key in (*_SIZES, "intermediate_size", "global_every") else 0
            valid, expected = type(value) is int and value >= least, f"a whole number of at least {least}"
        elif key in _DROPOUTS:
            valid, expected = is_number and 0 <= values[key] < 1, "at least 0 and below 1"
        elif field.type is float:
            valid, expected = is_number and (values[key] > 0 or values[key] == field.default), "a number above 0"
        elif field.type is bool:
            valid, expected = type(value) is bool, "true or false"
        else:
            continue
        if not valid:
            raise InputError(f"{path}: {key} is {json.dumps(value)}. It must be {expected}.")


def _check_values(values: Json, path: Path) -> None:
    _check_numbers(values, path)
    for key, choices in (("architecture", tuple(FAMILIES)), ("hidden_act", ACTIVATIONS)):
        if values.get(key, choices[0]) not in choices:
            raise InputError(f"{path}: {key} {values[key]!r} is not supported. Use {', '.join(choices)}.")
    width, heads = values["hidden_size"], values["num_attention_heads"]
    if width % heads and not values.get("attention_head_size"):
        raise InputError(
            f"{path}: hidden_size {width} cannot be split among {heads} heads. "
            "Make it a multiple of num_attention_heads."
        )
    if values.get("memory_len") and (reason := FAMILIES[values["architecture"]].no_memory):
        raise InputError(f"{path}: this model can have no memory_len, because {reason}. Remove it.")
    tasks = values.get("task_type_vocab_size", 0)
    if (tasks or values.get("position_rows")) and values.get("task_id", 0) >= tasks:
        raise InputError(f"{path}: task_type_vocab_size {tasks} has no row for the task id. Raise it.")
