"""What a family of encoders states about itself. The defaults are BERT's, so a variant says only how it differs."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from ernie.models.config import EncoderConfig, Shape
from ernie.weights.json_files import Json
from ernie.weights.names import NameTable
from ernie.weights.tensor_files import Tensors
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.models.nn.encoder import Encoder


class Family:
    name: ClassVar[str]  # stored as `architecture`
    title: ClassVar[str]
    model_types: ClassVar[tuple[str, ...]]  # in other libraries' configurations
    spellings: ClassVar[dict[str, str]] = {}  # a key of those configurations -> our field
    assumed: ClassVar[Json] = {}  # our fields' values where those configurations are silent
    fixed: ClassVar[Json] = {}  # their options that change the computation, with the only value that is implemented

    # Segment layout
    has_cls: ClassVar[bool] = True
    cls_last: ClassVar[bool] = False  # when one prediction stands for a whole segment
    no_memory: ClassVar[str] = ""  # why it cannot carry memory between segments
    masks_unread_memory: ClassVar[bool] = True  # otherwise a document starts with a memory of zeros

    # The largest output of a linear layer that published weights were seen to give, if it is near float16's 65,504
    largest_product: ClassVar[float] = 0.0

    # Defaults
    pooling: ClassVar[str] = "mean"  # a new head learns faster from it than from a pooler that was not pretrained
    keeps_release_defaults: ClassVar[bool] = False  # those of the ERNIE-Doc release, in place of the measured ones

    # Configuration

    def settings(self, raw: Json, common: Json) -> Json:
        """The fields of EncoderConfig that are particular to the family, from another library's configuration.

        `common` has the sizes, dropouts and activation, already checked.
        """
        return {}

    def with_memory(self, config: EncoderConfig, memory_len: int, pretrained: bool) -> EncoderConfig:
        if memory_len and self.no_memory:
            raise InputError(
                f"--memory_len {memory_len}: {self.title} carries no memory, because {self.no_memory}. "
                "Leave the flag out; whole documents are read anyway, segment by segment."
            )
        return replace(config, memory_len=memory_len)

    def with_sharing(self, config: EncoderConfig, shared: bool) -> EncoderConfig:
        """For --rel_pos_params_sharing, on random weights."""
        return config

    def as_fine_tuned(self, config: EncoderConfig, max_seq_len: int) -> tuple[EncoderConfig, int | None]:
        """The configuration and the stride under which another program fine-tuned it."""
        return config, None

    # Tensors

    def shapes(self, config: EncoderConfig) -> dict[str, Shape]:
        """Every pretrained tensor of the encoder, by its stored name without `encoder.`. Matrices are [in, out]."""
        width, words = config.hidden_size, config.word_size
        heads = config.num_attention_heads * config.head_size
        shapes: dict[str, Shape] = {}

        def linear(name: str, inputs: int, outputs: int, bias: bool) -> None:
            shapes.update({f"{name}.weight": (inputs, outputs)} | ({f"{name}.bias": (outputs,)} if bias else {}))

        def norm(name: str, size: int = width) -> None:
            shapes.update({f"{name}.{part}": (size,) for part in ("weight", "bias")[: 1 + config.norm_bias]})

        for name, rows, size in (
            ("words", config.vocab_size, words),
            ("positions", config.max_position_embeddings * config.absolute_positions, words),
            ("token_types", config.type_vocab_size, words),
            ("tasks", config.task_type_vocab_size, words),
            ("relative_bias", config.relative_buckets, config.num_attention_heads),
        ):
            if rows:
                shapes[f"{name}.weight"] = (rows, size)
        if config.embedding_norm:
            norm("embedding_norm", words)
        if config.embedding_size:
            linear("projection", words, width, True)
        for index in set(config.layer_order):
            layer = f"layers.{index}"
            for name in ("query", "key", "value"):
                linear(f"{layer}.{name}", width, heads, config.attention_bias)
            linear(f"{layer}.output", heads, width, config.attention_bias)
            for name in ("expand", "gate")[: 1 + config.gated]:
                linear(f"{layer}.{name}", width, config.intermediate_size, config.mlp_bias)
            linear(f"{layer}.contract", config.intermediate_size, width, config.mlp_bias)
            if config.has_attention_norm(index):
                norm(f"{layer}.attention_norm")
            norm(f"{layer}.output_norm")
        if config.pre_norm:
            norm("final_norm")
        return shapes

    def names(self, layout: str, raw: Json) -> NameTable | None:
        """How a foreign layout names its tensors. None if the family is not published in that layout."""
        return None

    def convert(self, tensors: Tensors, layout: str, raw: Json) -> None:
        """Change renamed tensors that the layout stores in another form."""

    def fit(self, config: EncoderConfig, tensors: Tensors) -> EncoderConfig:
        """Add what only the tensors tell."""
        return config

    def matches(self, config: EncoderConfig, tensors: Tensors) -> bool:
        """Whether weights that have no configuration may take this published one."""
        found = {name: tensor.shape for name, tensor in tensors.items() if name.startswith("encoder.")}
        return found == {f"encoder.{name}": shape for name, shape in self.shapes(config).items()}

    # Text

    splits_symbols: ClassVar[bool] = False  # its weights from PaddleNLP go with that library's way of splitting words

    def published_vocabulary(self, config: EncoderConfig, pretrained: bool) -> Path | None:
        """For weights that come without one."""
        return None

    def ignores_cjk_spaces(self, vocab: dict[str, int]) -> bool:
        return False

    # The Paddle half

    def build(self, config: EncoderConfig) -> Encoder:
        from ernie.models.nn.bert import BertEncoder

        return BertEncoder(config)
