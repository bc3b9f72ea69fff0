"""An encoder with a task's head."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import paddle
from paddle import Tensor, nn

from ernie.kernels.onednn import has_int8
from ernie.models.families import family_of
from ernie.models.lora import is_adapter
from ernie.models.nn.cpu import fused, is_wide, on_cpu
from ernie.models.nn.encoder import Memory, StepCache
from ernie.models.nn.layers import Dropout, Linear, Seed, load_tensors, stored_parameters, uninitialized
from ernie.models.nn.packing import Packed, pack
from reader.batches import SegmentBatch
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.spec import ModelSpec

GPU_PADDING = 0.1  # the share of a block that may be padding; on a CPU none is
HEAD_DROPOUT = 0.1


class Model(nn.Layer):
    """Its weights come from `load`, and the rest from `initialize`, whose draws are the same on every device."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        with uninitialized():
            self.encoder = family_of(spec.config).build(spec.config)
            self.head = spec.task.build_head(spec.config)
        self.encoder.cls_last = spec.reading.cls_last
        self.head.tie(self.encoder.words.weight)
        self.head_dropout = HEAD_DROPOUT
        self.on_cpu = on_cpu(self.encoder.words.weight)
        self.workers: int | None = None  # the threads that share a step's segments, if not by the cores
        self.max_padding = 0.0 if self.on_cpu else GPU_PADDING

    def pack(self, batch: SegmentBatch, vocabulary: np.ndarray | None = None) -> Packed:
        """A batch on the device. With `vocabulary`, for a cache that holds only those ids."""
        cls_last, memory_len = self.spec.reading.cls_last, self.spec.config.memory_len
        return pack(batch, cls_last, memory_len, self.max_padding, self.head.cls_only, vocabulary)

    def forward(
        self, packed: Packed, memory: list[Tensor] | None, cache: StepCache, seed: Seed = None
    ) -> tuple[dict[str, Tensor], Memory | None]:
        """The head's outputs for each segment, and the memory for the next batch: None where the documents end."""
        hidden, next_memory = self.encode(packed, memory, cache, seed)
        dropout = partial(Dropout(seed, self.spec.config.num_hidden_layers + 1), probability=self.head_dropout)
        return self.head(hidden, packed, dropout), next_memory

    def encode(
        self, packed: Packed, memory: list[Tensor] | None, cache: StepCache, seed: Seed = None
    ) -> tuple[Tensor, Memory | None]:
        """As `forward`, but the hidden states [T, H] that the head would be given."""
        if memory is not None and packed.memory_rows is not None:
            memory = [paddle.gather(layer, packed.memory_rows) for layer in memory]
        return self.encoder.encode(packed, memory, cache, seed)

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value.numpy() for name, value in stored_parameters(self).items()}

    def load(self, tensors: dict[str, np.ndarray], source: object) -> list[str]:
        """Take the tensors that have a place here, and return the parameters that got none."""
        missing, parameters = load_tensors(self, tensors, source), stored_parameters(self)
        for name in filter(is_adapter, missing):  # these weights have it merged
            parameters[name].set_value(np.zeros(parameters[name].shape, np.float32))
        return missing

    def load_trained(self, tensors: dict[str, np.ndarray], source: object) -> None:
        """As `load`, but a head that is not whole is an error: it would answer at random."""
        missing = [name for name in self.load(tensors, source) if name.startswith("head.")]
        if missing:
            raise InputError(f"{source}: the weights lack {', '.join(missing)}. Restore them, or train again.")

    def initialize(self, names: list[str], seed: int) -> None:
        """Draw these matrices from a normal cut at two deviations. Vectors and each `lora_b` keep their constants."""
        generator = np.random.default_rng(seed)
        for name, value in stored_parameters(self).items():
            if name in names and value.ndim > 1 and not name.endswith(".lora_b"):
                draws = generator.standard_normal(value.shape, np.float32)
                while (outside := np.abs(draws) > 2).any():
                    draws[outside] = generator.standard_normal(outside.sum(), np.float32)
                std = value.shape[0] ** -0.5 if is_adapter(name) else self.spec.config.initializer_range
                value.set_value(draws * np.float32(std))

    def warm_up(self) -> None:
        """Before training is timed."""
        if is_wide(self.encoder.words.weight):
            fused().warm_up()

    def round_products(self, bfloat16: bool) -> None:
        """Mixed precision on a CPU: the factors of the encoder's linear layers are rounded to bfloat16."""
        for layer in self.encoder.layers.sublayers():
            if isinstance(layer, Linear):
                layer.bfloat16 = bfloat16

    def quantize(self, layers: int) -> None:
        """On a CPU, so many of the lowest layers multiply in int8, and the others do not. The former cannot learn."""
        for index, layer in enumerate(self.encoder.layers):
            for linear in layer.sublayers():
                if isinstance(linear, Linear):
                    linear.quantize(index < layers)

    @property
    def can_quantize(self) -> bool:
        return is_wide(self.encoder.words.weight) and has_int8()

    def replica(self) -> Model:
        """A model on the same weights, with gradients of its own, for another thread."""
        replica = Model(self.spec)
        replica.head_dropout, replica.encoder.recompute = self.head_dropout, self.encoder.recompute
        for ours, theirs in zip(self.sublayers(), replica.sublayers(), strict=True):
            if isinstance(ours, Linear):
                theirs.int8 = ours.int8
                if ours.rank:
                    theirs.add_adapter(ours.rank)
        for ours, theirs in zip(self.parameters(), replica.parameters(), strict=True):
            ours._share_buffer_to(theirs)
            theirs.stop_gradient = ours.stop_gradient
        return replica
