"""What the two encoders share: a stack of post-norm layers, each of which remembers its own output.

B segments, T packed positions, M memory slots, width H, h heads of d.
"""

from typing import NamedTuple

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.config import EncoderConfig
from ernie.encoders.ops import ACTIVATIONS, Dense, Dropout, LayerNorm, Seed, Table, on_cpu
from ernie.encoders.packing import Packed

Memory = list[Tensor]  # for each layer [B, M, H]


class Tables(NamedTuple):
    """What depends on the weights alone, and so is computed once for all the batches of a step."""

    words: Tensor  # [ids in the step, H]; a gradient for the whole vocabulary per batch would dwarf the rest
    layers: list[tuple[Tensor, ...]]  # for each layer, whatever its `attend` takes


class Layer(nn.Layer):
    def __init__(self, config: EncoderConfig, depth: int) -> None:
        super().__init__()
        width = config.hidden_size
        self.config, self.depth = config, depth
        self.query, self.key, self.value, self.output = (Dense(width, width) for _ in range(4))
        self.attention_norm = LayerNorm(width, config.layer_norm_eps)
        self.expand = Dense(width, config.intermediate_size)
        self.contract = Dense(config.intermediate_size, width)
        self.output_norm = LayerNorm(width, config.layer_norm_eps)

    def forward(
        self, hidden: Tensor, memory: Tensor | None, packed: Packed, tables: tuple[Tensor, ...], seed: Seed
    ) -> Tensor:  # [T, H] -> [T, H]
        config, dropout = self.config, Dropout(seed, self.depth)
        trimmed = packed.kept_index is not None and self.depth == config.num_hidden_layers
        x = paddle.gather(hidden, packed.kept_index) if trimmed else hidden
        widths = [block.kept if trimmed else block.width for block in packed.blocks]
        keys = self.in_blocks(self.key, hidden, memory, packed)
        values = self.in_blocks(self.value, hidden, memory, packed)
        attended = packed.join(self.attend(self.query(x), widths, keys, values, packed, tables, dropout))
        x = self.attention_norm(x + dropout(self.output(attended), config.hidden_dropout_prob))
        inner = ACTIVATIONS[config.hidden_act](self.expand(x))
        x = self.output_norm(x + dropout(self.contract(inner), config.hidden_dropout_prob))
        return paddle.scatter(paddle.zeros(hidden.shape, x.dtype), packed.kept_index, x) if trimmed else x

    def attend(
        self,
        query: Tensor,  # [rows * widths, summed over the blocks, H]
        widths: list[int],
        keys: list[Tensor],  # for each block [rows, h, M + width, d], as are the values
        values: list[Tensor],
        packed: Packed,
        tables: tuple[Tensor, ...],
        dropout: Dropout,
    ) -> list[Tensor]:  # for each block [rows, h, widths, d]
        raise NotImplementedError

    def in_blocks(self, project: Dense, hidden: Tensor, memory: Tensor | None, packed: Packed) -> list[Tensor]:
        """Project memory and segment, and give each block its [rows, h, M + width, d]."""
        config, heads = self.config, self.config.num_attention_heads
        own = packed.split(project(hidden), heads, [block.width for block in packed.blocks])
        earlier = self.project_memory(project, memory, packed)
        if earlier is None:
            return own
        slots = packed.split(earlier, heads, [config.memory_len] * len(packed.blocks))
        return [paddle.concat(both, axis=2) for both in zip(slots, own)]

    def project_memory(self, project: Dense, memory: Tensor | None, packed: Packed) -> Tensor | None:
        return None if memory is None else project(memory.reshape([-1, self.config.hidden_size]))

    def weigh(self, scores: Tensor, values: Tensor, dropout: Dropout) -> Tensor:
        return dropout(functional.softmax(scores), self.config.attention_probs_dropout_prob) @ values


class Encoder(nn.Layer):
    layers: nn.LayerList

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.recompute = False
        self.words = Table(config.vocab_size, config.hidden_size)

    def forward(
        self, packed: Packed, memory: Memory | None, tables: Tables, seed: Seed = None
    ) -> tuple[Tensor, Memory | None]:
        """Hidden states [T, H] and the next memory. `memory` is None at the start of the documents."""
        hidden = self.embed(functional.embedding(packed.token_ids, tables.words), packed)
        hidden = Dropout(seed, 0)(hidden, self.config.hidden_dropout_prob)
        next_memory = []
        for index, layer in enumerate(self.layers):
            old = None if memory is None else memory[index]
            arguments = (hidden, old, packed, tables.layers[index], seed)
            hidden = _recomputed(layer, *arguments) if self.recompute else layer(*arguments)
            if packed.next_memory is not None:
                next_memory.append(self._remember(old, hidden, packed.next_memory))
        return hidden, next_memory or None

    def tables(self, vocabulary: Tensor | None = None, seed: Seed = None) -> Tables:
        """With `vocabulary`, the word table holds only those ids."""
        words = self.words.weight if vocabulary is None else self.words(vocabulary)
        return Tables(words, self.layer_tables(seed))

    def layer_tables(self, seed: Seed) -> list[tuple[Tensor, ...]]:
        return [() for _ in self.layers]

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        raise NotImplementedError

    def depths(self) -> dict[str, int]:
        """How many levels below the head each trained parameter sits, for layer-wise decay.

        As in the original, the embeddings' norms and the shared biases count as level 0.
        """
        count = len(self.layers)
        depth_of: dict[int, int] = {}
        for index, layer in enumerate(self.layers):
            depth_of.update({id(value): count - index for value in layer.parameters()})
        depth_of.update({id(table.weight): count + 1 for table in self.children() if isinstance(table, Table)})
        idle = {id(value) for value in self.idle_parameters()}
        return {name: depth_of.get(id(value), 0) for name, value in self.named_parameters() if id(value) not in idle}

    def idle_parameters(self) -> list[Tensor]:
        """Those that are kept, but take no part in reading documents."""
        return []

    def _remember(self, old: Tensor | None, hidden: Tensor, index: Tensor) -> Tensor:
        width = self.config.hidden_size
        old = paddle.zeros([index.shape[0], width], hidden.dtype) if old is None else old
        rows = paddle.concat([old.reshape([-1, width]), hidden.detach()])
        return paddle.gather(rows, index).reshape([-1, self.config.memory_len, width])


def _recomputed(layer: Layer, hidden: Tensor, *others: object) -> Tensor:
    """Run a layer without keeping its activations; the backward pass runs it again."""
    from paddle.distributed.fleet.utils import recompute

    if hidden.stop_gradient:  # nothing to save, and reentrant recompute would warn
        return layer(hidden, *others)
    return recompute(lambda x: layer(x, *others), hidden, preserve_rng_state=not on_cpu(hidden))
