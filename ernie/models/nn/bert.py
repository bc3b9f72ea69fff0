"""BERT's encoder, and through the options of EncoderConfig, those of its variants.

It can have memory between segments. A document's first segment has none, so a short document gets exactly the
pretrained model's output. Later ones see the memory as extra keys and values, with a learned bias on their scores.
"""

from functools import partial

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.models.config import EncoderConfig
from ernie.models.nn import flash, local_attention, positions
from ernie.models.nn.cpu import on_cpu
from ernie.models.nn.encoder import Attending, Encoder, TransformerLayer, norm
from ernie.models.nn.layers import Embedding, Linear, Seed, parameter
from ernie.models.nn.packing import Block, Packed

MEMORY_BIAS = -2.0  # pretraining never saw a memory, so attention starts out leaning away from it


class BertEncoder(Encoder):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        width, std = config.word_size, config.initializer_range

        def embedding(rows: int, width: int = width) -> Embedding | None:
            return Embedding(rows, width, std) if rows else None

        self.positions = embedding(config.max_position_embeddings * config.absolute_positions)
        self.token_types = embedding(config.type_vocab_size)
        self.tasks = embedding(config.task_type_vocab_size)
        self.relative_bias = embedding(config.relative_buckets, config.num_attention_heads)
        self.embedding_norm = norm(config, width) if config.embedding_norm else nn.Identity()
        self.projection = Linear(width, config.hidden_size, std=std) if config.embedding_size else nn.Identity()
        self.layers = nn.LayerList([BertLayer(config, index) for index in range(max(config.layer_order) + 1)])
        self.final_norm = norm(config) if config.pre_norm else nn.Identity()

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        config, total = self.config, words
        if self.positions is not None:
            total = total + self.positions(packed.positions)
        if self.token_types is not None:
            types = packed.type_ids if config.type_vocab_size > 1 else paddle.zeros_like(packed.type_ids)
            total = total + self.token_types(types)
        if self.tasks is not None:
            total = total + self.tasks(paddle.full_like(packed.type_ids, config.task_id))
        return self.projection(self.embedding_norm(total))

    def finish(self, hidden: Tensor) -> Tensor:
        return self.final_norm(hidden)

    def layer_cache(self, seed: Seed) -> list[tuple[Tensor, ...]]:
        return [() if self.relative_bias is None else (self.relative_bias.weight,)] * self.config.num_hidden_layers


class BertLayer(TransformerLayer):
    def __init__(self, config: EncoderConfig, index: int) -> None:
        super().__init__(config, index)
        if config.memory_len:
            self.memory_bias = parameter(self, config.num_attention_heads, value=MEMORY_BIAS)

    def attend(
        self, query: Tensor, widths: list[int], keys: list[Tensor], values: list[Tensor], at: Attending
    ) -> list[Tensor]:
        queries = at.packed.split(query, self.heads, widths)
        return [
            self._attend_block(q, k, v, block, at) for block, q, k, v in zip(at.packed.blocks, queries, keys, values)
        ]

    def attend_at_once(self, query: Tensor, hidden: Tensor, trimmed: bool, at: Attending) -> Tensor | None:
        config, packed = self.config, at.packed
        if config.relative_buckets or not config.scale_scores or packed.remembers:
            return None
        if not flash.takes(query, config.head_size):
            return None
        if self._is_local(at) and max(block.width for block in packed.blocks) > config.local_window + 1:
            return None
        q, k, v = (x.reshape([-1, self.heads, config.head_size]) for x in (query, self.key(hidden), self.value(hidden)))
        if config.rope_theta:
            places = packed.end_to_end.columns.astype("float32").reshape([-1, 1, 1])
            q, k = positions.rotate_at(q, k, places, self._rope_theta(at))
        return flash.attend(q, k, v, packed, trimmed, at.dropout.rate(config.attention_probs_dropout_prob)).flatten(1)

    def kernel_terms(self, at: Attending) -> dict[str, Tensor] | None:
        config = self.config
        biased = config.rope_theta or config.relative_buckets or config.global_every > 1 or at.packed.remembers
        return {} if config.scale_scores and not biased else None

    def _is_local(self, at: Attending) -> bool:
        return at.layer % self.config.global_every > 0

    def _rope_theta(self, at: Attending) -> float:
        return self.config.local_rope_theta if self._is_local(at) else self.config.rope_theta

    def _attend_block(self, q: Tensor, k: Tensor, v: Tensor, block: Block, at: Attending) -> Tensor:
        config, is_local = self.config, self._is_local(at)
        if config.rope_theta:
            q, k = positions.rotate(q, k, block.width, self._rope_theta(at))
        q = q * config.head_size**-0.5 if config.scale_scores else q
        if is_local and local_attention.pays(block.width, config.local_window):
            weigh = partial(self.weigh, dropout=at.dropout)
            return local_attention.attend(q, k, v, block.padding, config.local_window, weigh)

        key_bias = self._key_bias(block, at.packed.remembers)  # [rows, h or 1, 1, keys]
        pair_bias = positions.window_bias(block.width, config.local_window) if is_local else None  # [h or 1, W, W]
        if config.relative_buckets:
            pair_bias = positions.relative_bias(at.cached[0], block.width, config.relative_max_distance)
        if key_bias is None:
            scores = paddle.matmul(q, k, transpose_y=True)
        elif on_cpu(q):  # broadcasting is slow there, so the bias rides in the product as one more feature
            column = key_bias.transpose([0, 1, 3, 2]).expand([*k.shape[:3], 1])
            q = paddle.concat([q, paddle.ones([*q.shape[:3], 1])], axis=3)
            scores = paddle.matmul(q, paddle.concat([k, column], axis=3), transpose_y=True)
        else:
            scores = paddle.matmul(q, k, transpose_y=True) + key_bias.astype(q.dtype)
        if pair_bias is not None:
            scores = scores + pair_bias.unsqueeze(0).astype(scores.dtype)
        return self.weigh(scores, v, at.dropout)

    def _key_bias(self, block: Block, remembers: bool) -> Tensor | None:
        padding = None if block.padding is None else block.padding.unsqueeze([1, 2])
        if not remembers:
            return padding
        unfilled = paddle.zeros([block.rows, self.config.memory_len]) if block.unfilled is None else block.unfilled
        own = paddle.zeros([block.rows, self.heads, 1, block.width])
        earlier = unfilled.unsqueeze([1, 2]) + self.memory_bias.reshape([1, self.heads, 1, 1])
        return paddle.concat([earlier, own if padding is None else own + padding], axis=3)


# Released for one block [rows, h, width, d] without padding. The layers give `flash.attend` a whole batch instead.


def can_fuse(q: Tensor, bias: Tensor | None) -> bool:
    return bias is None and flash.takes(q, q.shape[3])


def fused_attention(q: Tensor, k: Tensor, v: Tensor, dropout_rate: float) -> Tensor:
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))  # the kernel wants [rows, width, h, d]
    return functional.scaled_dot_product_attention(q, k, v, dropout_p=dropout_rate).transpose([0, 2, 1, 3])
