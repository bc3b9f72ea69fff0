"""What every encoder is: embeddings, then a stack of transformer layers, each of which can remember its own output.

B segments, W padded or T packed positions, M memory slots, width H, h heads of d. `bert.py` and `ernie_doc.py` add
their embeddings and their attention scores.
"""

from typing import NamedTuple

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.nn.cpu import fusable, fused, on_cpu
from ernie.models.nn.layers import ACTIVATIONS, Dropout, Embedding, LayerNorm, Linear, RMSNorm, Seed
from ernie.models.nn.packing import Packed, pack_padded
from tokenization.errors import InputError


class Memory(list[Tensor]):
    """For each layer [B, M, H]."""

    positions_read: Tensor | None = None  # [B]; None: enough to fill every slot

    def select(self, rows: Tensor | None) -> "Memory | None":
        """The memory of these rows alone, for the documents that go on. New documents have no rows, and get none."""
        if rows is None:
            return None
        rows = paddle.to_tensor(rows)
        chosen = Memory(paddle.gather(layer, rows) for layer in self)
        chosen.positions_read = None if self.positions_read is None else paddle.gather(self.positions_read, rows)
        return chosen


class EncoderOutput(NamedTuple):
    last_hidden_state: Tensor  # [B, W, H]; what stands on padding means nothing
    memory: Memory | None  # to pass with the next segments; None if `memory_len` is 0


class StepCache(NamedTuple):
    """What depends on the weights alone, and so is computed once for all the batches of a step."""

    words: Tensor  # [ids in the step, H]; a gradient for the whole vocabulary per batch would dwarf the rest
    layers: list[tuple[Tensor, ...]]  # for each layer, whatever its `attend` takes


class Attending(NamedTuple):
    """What a layer's `attend` is given beside the queries, keys and values."""

    packed: Packed
    cached: tuple[Tensor, ...]
    dropout: Dropout
    layer: int  # from 0


def norm(config: EncoderConfig, width: int = 0) -> nn.Layer:
    width, epsilon = width or config.hidden_size, config.layer_norm_eps
    return RMSNorm(width, epsilon) if config.rms_norm else LayerNorm(width, epsilon, config.norm_bias)


class TransformerLayer(nn.Layer):
    def __init__(self, config: EncoderConfig, index: int) -> None:
        super().__init__()
        width, inner, std = config.hidden_size, config.intermediate_size, config.initializer_range
        self.config, self.heads = config, config.num_attention_heads
        all_heads = self.heads * config.head_size
        self.query, self.key, self.value = (Linear(width, all_heads, config.attention_bias, std) for _ in range(3))
        self.output = Linear(all_heads, width, config.attention_bias, std)
        self.attention_norm = norm(config) if config.has_attention_norm(index) else nn.Identity()
        self.up = Linear(width, inner, config.mlp_bias, std)
        self.gate = Linear(width, inner, config.mlp_bias, std) if config.gated else None
        self.down = Linear(inner, width, config.mlp_bias, std)
        self.output_norm = norm(config)

    def forward(self, hidden: Tensor, memory: Tensor | None, at: Attending) -> Tensor:  # [T, H] -> [T, H]
        config, packed, rate = self.config, at.packed, self.config.hidden_dropout_prob
        memory = None if memory is None else memory.reshape([-1, config.hidden_size])
        if config.pre_norm:
            normed, memory = self.attention_norm(hidden), None if memory is None else self.attention_norm(memory)
            x = hidden + at.dropout(self.attention(normed, normed, memory, at), rate)
            return x + at.dropout(self.feed_forward(self.output_norm(x)), rate)

        # The last layer computes only the rows that the head or the next memory reads.
        trimmed = packed.kept_index is not None and at.layer == config.num_hidden_layers - 1
        x = paddle.gather(hidden, packed.kept_index) if trimmed else hidden
        x = self.attention_norm(x + at.dropout(self.attention(x, hidden, memory, at, trimmed), rate))
        x = self.output_norm(x + at.dropout(self.feed_forward(x), rate))
        return paddle.scatter(paddle.zeros(hidden.shape, x.dtype), packed.kept_index, x) if trimmed else x

    def attention(
        self, x: Tensor, hidden: Tensor, memory: Tensor | None, at: Attending, trimmed: bool = False
    ) -> Tensor:
        """The rows `x` attend to the memory and to all of `hidden`."""
        widths = [block.kept if trimmed else block.width for block in at.packed.blocks]
        if fusable(x) and (terms := self.kernel_terms(at)) is not None and fused().can_attend(at.packed):
            return self.output(self._attend_fused(x, hidden, memory, widths, terms, at))
        query = self.query(x)  # its type tells whether the precision is mixed
        if memory is None and (attended := self.attend_at_once(query, hidden, trimmed, at)) is not None:
            return self.output(attended)
        keys = self.in_blocks(self.key, hidden, memory, at.packed)
        values = self.in_blocks(self.value, hidden, memory, at.packed)
        return self.output(at.packed.join(self.attend(query, widths, keys, values, at)))

    def feed_forward(self, x: Tensor) -> Tensor:
        activation = ACTIVATIONS[self.config.hidden_act]
        return self.down(activation(self.up(x)) if self.gate is None else activation(self.gate(x)) * self.up(x))

    def attend(
        self,
        query: Tensor,  # [rows * widths, summed over the blocks, H]
        widths: list[int],
        keys: list[Tensor],  # for each block [rows, h, M + width, d], as are the values
        values: list[Tensor],
        at: Attending,
    ) -> list[Tensor]:  # for each block [rows, h, widths, d]
        raise NotImplementedError

    def attend_at_once(self, query: Tensor, hidden: Tensor, trimmed: bool, at: Attending) -> Tensor | None:
        """What `attend` gives for all the blocks, joined, from a GPU's fused kernel. None if that cannot do it."""
        return None

    def kernel_terms(self, at: Attending) -> dict[str, Tensor] | None:
        """What the CPU's kernel needs beside queries, keys and values to do as `attend` does. None if it cannot."""
        return None

    def _attend_fused(
        self,
        x: Tensor,
        hidden: Tensor,
        memory: Tensor | None,
        widths: list[int],
        terms: dict[str, Tensor],
        at: Attending,
    ) -> Tensor:
        given = {"query": self.query(x), "key": self.key(hidden), "value": self.value(hidden), **terms}
        if (earlier := self.project_memory(self.key, memory, at.packed)) is not None:
            given |= {"memory_key": earlier, "memory_value": self.project_memory(self.value, memory, at.packed)}
        rate = at.dropout.rate(self.config.attention_probs_dropout_prob)
        return fused().attend(given, at.packed, widths, self.heads, at.dropout.draw, rate)

    def in_blocks(self, project: Linear, hidden: Tensor, memory: Tensor | None, packed: Packed) -> list[Tensor]:
        """Project memory and segment, and give each block its [rows, h, M + width, d]."""
        own = packed.split(project(hidden), self.heads, [block.width for block in packed.blocks])
        earlier = self.project_memory(project, memory, packed)
        if earlier is None:
            return own
        slots = packed.split(earlier, self.heads, [self.config.memory_len] * len(packed.blocks))
        return [paddle.concat(both, axis=2) for both in zip(slots, own)]

    def project_memory(self, project: Linear, memory: Tensor | None, packed: Packed) -> Tensor | None:
        return None if memory is None else project(memory)

    def weigh(self, scores: Tensor, values: Tensor, dropout: Dropout) -> Tensor:
        return dropout(functional.softmax(scores), self.config.attention_probs_dropout_prob) @ values


class Encoder(nn.Layer):
    layers: nn.LayerList
    cls_last = False  # padded rows are `tokens [SEP] [PAD]... [CLS]`

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.recompute = False  # keep no layer's activations; the backward pass runs it again
        self.words = Embedding(config.vocab_size, config.word_size, config.initializer_range)

    def forward(
        self,
        input_ids: Tensor,  # [B, W], as are the next two; NumPy arrays will do
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        memory: list[Tensor] | None = None,
    ) -> EncoderOutput:
        ids = _as_int64(input_ids)
        if ids.ndim != 2 or ids.shape[1] > self.max_length:
            raise InputError(
                f"input_ids has shape {ids.shape}, but the encoder takes [batch, at most {self.max_length}]. "
                "Read a longer document in segments, as ClassifyReader gives them."
            )
        mask = paddle.ones_like(ids) if attention_mask is None else _as_int64(attention_mask)
        types = paddle.zeros_like(ids) if token_type_ids is None else _as_int64(token_type_ids)
        read = getattr(memory, "positions_read", None)
        packed = pack_padded(ids, mask, types, self.cls_last, self.config.memory_len, memory is not None, read)
        seed = (int(paddle.randint(2**31 - 1).item()),) if self.training else None
        hidden, memory_after = self.encode(packed, memory, self.step_cache(seed=seed), seed)
        if memory_after is not None and (memory is None or read is not None):
            memory_after.positions_read = mask.sum(1) if read is None else read + mask.sum(1)
        return EncoderOutput(hidden.reshape([*ids.shape, -1]), memory_after)

    def encode(
        self, packed: Packed, memory: list[Tensor] | None, cache: StepCache, seed: Seed = None
    ) -> tuple[Tensor, Memory | None]:
        """Hidden states [T, H] and the next memory. `memory` is None at the start of the documents."""
        hidden = self.embed(functional.embedding(packed.token_ids, cache.words), packed)
        hidden = Dropout(seed, 0)(hidden, self.config.hidden_dropout_prob)
        next_memory = []
        for index, weights in enumerate(self.config.layer_order):
            old = None if memory is None else memory[index]
            hidden = self._run_layer(self.layers[weights], hidden, old, packed, cache.layers[index], seed, index)
            if packed.next_memory is not None:
                next_memory.append(self._remember(old, hidden, packed.next_memory))
        return self.finish(hidden), Memory(next_memory) if next_memory else None

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        raise NotImplementedError

    def finish(self, hidden: Tensor) -> Tensor:
        return hidden

    @property
    def max_length(self) -> int:
        return self.config.max_segment_length

    @property
    def has_cls(self) -> bool:
        return family_of(self.config).has_cls

    def step_cache(self, vocabulary: Tensor | None = None, seed: Seed = None) -> StepCache:
        """With `vocabulary`, the word embeddings are only those of these ids."""
        words = self.words.weight if vocabulary is None else self.words(vocabulary)
        return StepCache(words, self.layer_cache(seed))

    def layer_cache(self, seed: Seed) -> list[tuple[Tensor, ...]]:
        raise NotImplementedError

    def _run_layer(
        self,
        layer: nn.Layer,
        hidden: Tensor,
        memory: Tensor | None,
        packed: Packed,
        cached: tuple[Tensor, ...],
        seed: Seed,
        index: int,
    ) -> Tensor:
        def run(x: Tensor, *cached: Tensor) -> Tensor:
            return layer(x, memory, Attending(packed, cached, Dropout(seed, index + 1), index))

        if not self.recompute or hidden.stop_gradient:  # reentrant recompute would lose the layer's gradients
            return run(hidden, *cached)
        from paddle.distributed.fleet.utils import recompute

        return recompute(run, hidden, *cached, preserve_rng_state=not on_cpu(hidden))

    def _remember(self, old: Tensor | None, hidden: Tensor, index: Tensor) -> Tensor:
        width = self.config.hidden_size
        old = paddle.zeros([index.shape[0], width], hidden.dtype) if old is None else old
        rows = paddle.concat([old.reshape([-1, width]), hidden.detach()])
        return paddle.gather(rows, index).reshape([-1, self.config.memory_len, width])


def _as_int64(values: Tensor) -> Tensor:
    return (values if paddle.is_tensor(values) else paddle.to_tensor(values)).astype("int64")
