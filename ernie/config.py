"""An encoder's shape, and the tensors that follow from it. Needs no Paddle."""

from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]


@dataclass(frozen=True)
class EncoderConfig:
    architecture: Literal["ernie_doc", "ernie"]  # "ernie" is ERNIE 1/2/3, BERT and RoBERTa
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int  # the longest segment; RoBERTa's two unused rows are not counted
    hidden_act: str = "gelu"  # one of ACTIVATIONS
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    initializer_range: float = 0.02
    memory_len: int = 0
    task_type_vocab_size: int = 0  # 0: no task embedding

    # ERNIE-Doc only
    rel_pos_params_sharing: bool = False
    padded_length: int = 0  # the segment length L that the weights were trained with
    position_rows: int = 0  # 2 * max_position_embeddings + the memory length that the table was made for

    # ERNIE 1/2/3 only
    type_vocab_size: int = 2
    task_id: int = 0

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


ACTIVATIONS = ("gelu", "gelu_tanh", "relu")


def encoder_shapes(config: EncoderConfig) -> dict[str, Shape]:
    """Every pretrained tensor of an encoder, under our names. Dense weights are [in, out]."""
    width, inner = config.hidden_size, config.intermediate_size
    shapes: dict[str, Shape] = {"words.weight": (config.vocab_size, width)}

    def dense(name: str, inputs: int = width, outputs: int = width) -> None:
        shapes.update({f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)})

    def vectors(owner: str, *names: str) -> None:
        shapes.update({f"{owner}.{name}": (width,) for name in names})

    relative = config.architecture == "ernie_doc"
    vectors("embedding_norm", "weight", "bias")
    shapes["positions.weight"] = (config.position_rows if relative else config.max_position_embeddings, width)
    if config.task_type_vocab_size:
        shapes["tasks.weight"] = (config.task_type_vocab_size, width)
    if relative:
        vectors("position_norm", "weight", "bias")
        vectors("task_norm", "weight", "bias")
        if config.rel_pos_params_sharing:
            vectors("biases", "content", "position", "task")
    else:
        shapes["token_types.weight"] = (config.type_vocab_size, width)

    for index in range(config.num_hidden_layers):
        layer = f"layers.{index}"
        for name in ("query", "key", "value", "output", *(("position", "task") if relative else ())):
            dense(f"{layer}.{name}")
        if relative and not config.rel_pos_params_sharing:
            vectors(f"{layer}.biases", "content", "position", "task")
        dense(f"{layer}.expand", outputs=inner)
        dense(f"{layer}.contract", inputs=inner)
        vectors(f"{layer}.attention_norm", "weight", "bias")
        vectors(f"{layer}.output_norm", "weight", "bias")
    return {f"encoder.{name}": shape for name, shape in shapes.items()}
