"""What goes into loading weights, and what comes out."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.weights.tensor_files import Tensors
from tokenization import Tokenizer

Layout = Literal["ours", "original", "paddlenlp", "huggingface"]

_LAYOUT_NAMES = {
    "ours": "a saved model folder",
    "original": "the ERNIE-Doc release's layout",
    "paddlenlp": "PaddleNLP's layout",
    "huggingface": "Hugging Face's layout",
}


@dataclass(frozen=True)
class Overrides:
    """Flags that supply a configuration and a tokenizer to weights that have none. None is "not given"."""

    ernie_config_path: str | Path | None = None
    vocab_path: str | Path | None = None
    tokenizer: str | None = None
    do_lower_case: bool | None = None
    is_zh: bool | None = None
    rel_pos_params_sharing: bool | None = None


@dataclass
class Weights:
    config: EncoderConfig
    tokenizer: Tokenizer | None
    tensors: Tensors  # under our names; empty for a start from random weights
    labels: list[str] | None = None  # the names that a foreign head was trained with
    layout: Layout = "original"
    settings: dict[str, Any] = field(default_factory=dict)  # what our own folder stores beside the encoder
    set_aside: dict[str, str] = field(default_factory=dict)  # foreign tensor name -> why it is not used

    def summary(self) -> str:
        """One line for the log."""
        config = self.config
        line = f"{family_of(config).title} with {config.num_hidden_layers} layers of width {config.hidden_size}"
        if not self.tensors:
            return f"{line}, random weights"
        values = sum(tensor.size for tensor in self.tensors.values())
        line += f": {len(self.tensors)} tensors ({values:,} values) from {_LAYOUT_NAMES[self.layout]}"
        if heads := sorted({name.split(".")[1] for name in self.tensors if name.startswith("head.")}):
            line += f"; heads: {', '.join(heads)}"
        if reasons := Counter(self.set_aside.values()):
            line += "; ignored: " + ", ".join(f"{reason} ({count})" for reason, count in reasons.items())
        return line
