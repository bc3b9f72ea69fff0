"""ERNIE 1.0, 2.0 and 3.0, whose shape BERT and RoBERTa share, with optional memory between segments.

A document's first segment has no memory, so a short document gets exactly the pretrained model's output.
Later ones see the memory as extra keys and values, with a learned bias on their scores.
"""

import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.config import EncoderConfig
from ernie.encoders.base import Encoder, Layer
from ernie.encoders.ops import Dropout, LayerNorm, Table, on_cpu, parameter
from ernie.encoders.packing import Block, Packed

MEMORY_BIAS = -2.0  # pretraining never saw a memory, so attention starts out leaning away from it


class ErnieLayer(Layer):
    def __init__(self, config: EncoderConfig, depth: int) -> None:
        super().__init__(config, depth)
        if config.memory_len:
            self.memory_bias = parameter(self, config.num_attention_heads, value=MEMORY_BIAS)

    def attend(
        self,
        query: Tensor,
        widths: list[int],
        keys: list[Tensor],
        values: list[Tensor],
        packed: Packed,
        tables: tuple[Tensor, ...],
        dropout: Dropout,
    ) -> list[Tensor]:
        queries = packed.split(query, self.config.num_attention_heads, widths)
        return [
            self._attend_block(q, k, v, self._key_bias(block, packed.remembers), dropout)
            for block, q, k, v in zip(packed.blocks, queries, keys, values)
        ]

    def _key_bias(self, block: Block, remembers: bool) -> Tensor | None:
        """[rows, h or 1, 1, keys], to add to the scores."""
        padding = None if block.padding is None else block.padding.unsqueeze([1, 2])
        if not remembers:
            return padding
        heads, slots = self.config.num_attention_heads, self.config.memory_len
        unfilled = paddle.zeros([block.rows, slots]) if block.unfilled is None else block.unfilled
        own = paddle.zeros([block.rows, heads, 1, block.width])
        earlier = unfilled.unsqueeze([1, 2]) + self.memory_bias.reshape([1, heads, 1, 1])
        return paddle.concat([earlier, own if padding is None else own + padding], axis=3)

    def _attend_block(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, dropout: Dropout) -> Tensor:
        if can_fuse(q, bias):
            return fused_attention(q, k, v, dropout.rate(self.config.attention_probs_dropout_prob))
        q = q * self.config.head_size**-0.5
        if bias is None:
            scores = paddle.matmul(q, k, transpose_y=True)
        elif on_cpu(q):  # broadcasting is slow there, so the bias rides in the product as one more feature
            column = bias.transpose([0, 1, 3, 2]).expand([*k.shape[:3], 1])
            q = paddle.concat([q, paddle.ones([*q.shape[:3], 1])], axis=3)
            scores = paddle.matmul(q, paddle.concat([k, column], axis=3), transpose_y=True)
        else:
            scores = paddle.matmul(q, k, transpose_y=True) + bias.astype(q.dtype)
        return self.weigh(scores, v, dropout)


def can_fuse(q: Tensor, bias: Tensor | None) -> bool:
    """Flash attention needs half precision on Ampere or later, and gives no gradient to a bias."""
    if bias is not None or not paddle.in_dynamic_mode() or q.dtype not in (paddle.float16, paddle.bfloat16):
        return False
    return q.shape[3] % 8 == 0 and q.shape[3] <= 128 and paddle.device.cuda.get_device_capability()[0] >= 8


def fused_attention(q: Tensor, k: Tensor, v: Tensor, dropout_rate: float) -> Tensor:
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))  # the kernel wants [rows, width, h, d]
    return functional.scaled_dot_product_attention(q, k, v, dropout_p=dropout_rate).transpose([0, 2, 1, 3])


class Ernie(Encoder):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.positions = Table(config.max_position_embeddings, width)
        self.token_types = Table(config.type_vocab_size, width)
        if config.task_type_vocab_size:
            self.tasks = Table(config.task_type_vocab_size, width)
        self.embedding_norm = LayerNorm(width, config.layer_norm_eps)
        self.layers = nn.LayerList([ErnieLayer(config, n + 1) for n in range(config.num_hidden_layers)])

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        config = self.config
        types = packed.type_ids if config.type_vocab_size > 1 else paddle.zeros_like(packed.type_ids)
        total = words + self.positions(packed.positions) + self.token_types(types)
        if config.task_type_vocab_size:
            total = total + self.tasks(paddle.full_like(types, config.task_id))
        return self.embedding_norm(total)
