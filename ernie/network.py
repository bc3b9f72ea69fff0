"""An encoder with a task's head: a blueprint, built in Paddle."""

from functools import partial

import numpy as np
import paddle
from paddle import Tensor, nn

from ernie.blueprint import Blueprint
from ernie.encoders import build_encoder
from ernie.encoders.base import Memory, Tables
from ernie.encoders.ops import Dropout, Seed, on_cpu
from ernie.encoders.packing import Packed, pack
from reader.batches import SegmentBatch
from tokenization.errors import InputError

GPU_PADDING = 0.1  # the share of a block that may be padding; on a CPU none is
HEAD_DROPOUT = 0.1


class Network(nn.Layer):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.encoder = build_encoder(blueprint.config)
        self.head = blueprint.task.build_head(blueprint.config)
        self.head.tie(self.encoder.words.weight)
        self.head_dropout = HEAD_DROPOUT
        self.on_cpu = on_cpu(self.encoder.words.weight)
        self.max_padding = 0.0 if self.on_cpu else GPU_PADDING

    def pack(self, batch: SegmentBatch, vocabulary: np.ndarray | None = None) -> Packed:
        """A batch on the device. With `vocabulary`, for tables that hold only those ids."""
        cls_last, memory_len = self.blueprint.reading.cls_last, self.blueprint.config.memory_len
        return pack(batch, cls_last, memory_len, self.max_padding, self.head.cls_only, vocabulary)

    def forward(
        self, packed: Packed, memory: Memory | None, tables: Tables, seed: Seed = None
    ) -> tuple[dict[str, Tensor], Memory | None]:
        """The head's outputs for each segment, and the memory for the next batch: None where a chain ends."""
        config = self.blueprint.config
        if memory is not None and packed.memory_rows is not None:
            memory = [paddle.gather(layer, packed.memory_rows) for layer in memory]
        hidden, memory = self.encoder(packed, memory, tables, seed)
        dropout = partial(Dropout(seed, config.num_hidden_layers + 1), probability=self.head_dropout)
        return self.head(hidden, packed, dropout), memory

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value.numpy() for name, value in self.named_parameters()}

    def load(self, tensors: dict[str, np.ndarray], source: object) -> list[str]:
        """Take the tensors that have a place here, and return the parameters that got none."""
        missing = []
        for name, value in self.named_parameters():
            if name not in tensors:
                missing.append(name)
            elif list(tensors[name].shape) != value.shape:
                raise InputError(
                    f"{source}: {name} has shape {list(tensors[name].shape)} where the configuration needs "
                    f"{value.shape}. Restore the files that were saved together."
                )
            else:
                value.set_value(np.ascontiguousarray(tensors[name], np.float32))
        return missing

    def load_trained(self, tensors: dict[str, np.ndarray], source: object) -> None:
        """As `load`, but a head that is not whole is an error: it would answer at random."""
        missing = [name for name in self.load(tensors, source) if name.startswith("head.")]
        if missing:
            raise InputError(f"{source}: the weights lack {', '.join(missing)}. Restore them, or train again.")

    def initialize(self, names: list[str], seed: int) -> None:
        """Draw these matrices from a normal cut at two deviations. Vectors keep their constants."""
        generator = np.random.default_rng(seed)
        for name, value in self.named_parameters():
            if name in names and value.ndim > 1:
                draws = generator.standard_normal(value.shape, np.float32)
                while (outside := np.abs(draws) > 2).any():
                    draws[outside] = generator.standard_normal(outside.sum(), np.float32)
                value.set_value(draws * np.float32(self.blueprint.config.initializer_range))

    def twin(self) -> "Network":
        """A network on the same weights, with gradients of its own, for another thread."""
        twin = Network(self.blueprint)
        twin.head_dropout, twin.encoder.recompute = self.head_dropout, self.encoder.recompute
        for ours, theirs in zip(self.parameters(), twin.parameters(), strict=True):
            ours._share_buffer_to(theirs)
        return twin
