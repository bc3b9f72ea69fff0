"""What a sentence-transformers folder says about turning hidden states into one vector."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ernie.weights import hub
from ernie.weights.huggingface import read_state_dict
from ernie.weights.json_files import Json, read_json
from tokenization.errors import InputError

# The older configuration has a switch for each mode. Several are joined in this order.
MODES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"Identity": np.asarray, "Tanh": np.tanh}


@dataclass(frozen=True)
class Dense:
    weight: np.ndarray  # [in, out]
    bias: np.ndarray | float
    activation: str

    def __call__(self, vector: np.ndarray, /) -> np.ndarray:
        return _ACTIVATIONS[self.activation](vector @ self.weight + self.bias)


def normalize(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


@dataclass(frozen=True)
class Pipeline:
    modes: tuple[str, ...] = ("mean",)
    steps: list[Callable[[np.ndarray], np.ndarray]] = field(default_factory=list)  # after pooling, in order
    max_seq_length: int | None = None
    lower_case: bool = False
    prompt: str | None = None
    pools_prompt: bool = True


def read_pipeline(folder: Path) -> Pipeline | None:
    """None for a folder that sentence-transformers did not write."""

    def read(name: str) -> Json:
        path = hub.file_beside(folder, name)
        return read_json(path) if path else {}

    listed = hub.file_beside(folder, "modules.json")
    if listed is None:
        return None
    pooling: Json = {}
    steps: list[Callable[[np.ndarray], np.ndarray]] = []
    try:
        for module in read_json(listed, list):
            kind, place = module["type"].rpartition(".")[2], module["path"]
            if ".." in Path(place).parts or Path(place).is_absolute():
                raise ValueError(f"{place} is outside the folder")
            if kind == "Pooling" and not (pooling := read(f"{place}/config.json")):
                raise ValueError(f"{place}/config.json is missing")
            if kind == "Dense":
                steps.append(_dense(folder, place, read(f"{place}/config.json")))
            elif kind == "Normalize":
                steps.append(normalize)
            elif kind not in ("Transformer", "Pooling"):
                raise ValueError(f"the module {kind} is not implemented")
        modes = pooling.get("pooling_mode") or [
            mode for mode, key in MODES.items() if pooling.get(f"pooling_mode_{key}")
        ]
        modes = (modes,) if isinstance(modes, str) else tuple(modes or ["mean"])
        if unknown := set(modes) - MODES.keys():
            raise ValueError(f"the pooling {unknown.pop()} is not implemented")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{listed}: cannot be followed ({error}). Copy the model again, or choose another.") from None
    text, prompts = read("sentence_bert_config.json"), read("config_sentence_transformers.json")
    length = text.get("max_seq_length") or read("tokenizer_config.json").get("model_max_length")
    prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"))
    return Pipeline(modes, steps, length, bool(text.get("do_lower_case")), prompt, pooling.get("include_prompt", True))


def _dense(folder: Path, place: str, config: Json) -> Dense:
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise ValueError(f"the activation {activation} is not implemented")
    for name in ("model.safetensors", "pytorch_model.bin"):
        if path := hub.file_beside(folder, f"{place}/{name}"):
            tensors = read_state_dict(path)
            return Dense(tensors["linear.weight"].T.astype(np.float32), tensors.get("linear.bias", 0.0), activation)
    raise ValueError(f"{place} has no weights")
