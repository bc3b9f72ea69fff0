"""ERNIE-Doc (Ding et al., ACL 2021): relative attention over a segment and a memory that starts as zeros.

    score(i, j) = (q_i + content).k_j + (q_i + position).r_(j - i) + (q_i + task).t_j

The original pads every segment to L positions. We compute only the real ones, but a last [CLS] still stands at
position L - 1, so that every distance is the original's.
"""

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.config import EncoderConfig
from ernie.encoders.base import Encoder, Layer, Memory, Tables
from ernie.encoders.ops import Dense, Dropout, LayerNorm, Seed, Table, add_bias, parameter
from ernie.encoders.packing import Packed

EMBEDDING_EPSILON = 1e-5  # the original's three embedding norms ignore the configured epsilon


class Biases(nn.Layer):
    """What is added to the query for each of the three terms."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.content, self.position, self.task = (parameter(self, width) for _ in range(3))


class ErnieDocLayer(Layer):
    def __init__(self, config: EncoderConfig, depth: int) -> None:
        super().__init__(config, depth)
        width = config.hidden_size
        self.position, self.task = Dense(width, width), Dense(width, width)
        if not config.rel_pos_params_sharing:
            self.biases = Biases(width)

    def project_memory(self, project: Dense, memory: Tensor | None, packed: Packed) -> Tensor | None:
        if memory is None and self.config.memory_len:  # zeros project to the bias
            slots = sum(block.rows for block in packed.blocks) * self.config.memory_len
            return paddle.ones([slots, 1]) @ project.bias.unsqueeze(0)
        return super().project_memory(project, memory, packed)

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
        config = self.config
        distances, content_bias, position_bias, *task_tables = tables

        def queries(bias: Tensor) -> list[Tensor]:
            return packed.split(add_bias(query, bias) * config.head_size**-0.5, config.num_attention_heads, widths)

        scores = [
            paddle.matmul(q, k, transpose_y=True) + self._position_scores(p, distances, block.width, packed.cls_last)
            for block, q, p, k in zip(packed.blocks, queries(content_bias), queries(position_bias), keys)
        ]
        if task_tables:
            tasks, task_bias = task_tables
            slots = packed.cls_index.shape[0] * config.memory_len
            rows = functional.embedding(packed.task_ids, tasks)
            terms = zip(
                scores,
                queries(task_bias),
                self.in_blocks(self.task, rows[slots:], rows[:slots], packed),
            )
            scores = [score + paddle.matmul(q, t, transpose_y=True) for score, q, t in terms]

        attended = []
        for block, score, value in zip(packed.blocks, scores, values):
            if block.padding is not None:  # the memory is never masked, not even its first zeros
                bias = paddle.concat([paddle.zeros([block.rows, config.memory_len]), block.padding], axis=1)
                score = score + bias.unsqueeze([1, 2]).astype(score.dtype)
            attended.append(self.weigh(score, value, dropout))
        return attended

    def _position_scores(self, q: Tensor, distances: Tensor, width: int, cls_last: bool) -> Tensor:
        """[rows, h, Q, M + width] for the last Q queries. `distances` is [h, 2L + M, d], earliest key first."""
        slots = self.config.memory_len
        zero = self.config.padded_length + slots - 1  # the row for a key at the query's own position
        if not cls_last:
            return _consecutive_scores(q, distances, zero, slots + width)

        # From [CLS], the first memory slot is as far back as the table goes.
        keys = slots + width - 1
        from_cls = paddle.concat([distances[:, :keys], distances[:, zero : zero + 1]], axis=1)
        cls_row = _products(q[:, :, -1:], from_cls)
        if paddle.in_dynamic_mode() and q.shape[2] == 1:
            return cls_row
        text = q[:, :, :-1]
        positions = paddle.arange(width - q.shape[2], width - 1, dtype="int64")  # of the text's queries
        to_cls = paddle.index_select(distances, zero + self.config.padded_length - 1 - positions, axis=1)
        cls_column = (text * to_cls.unsqueeze(0).astype(q.dtype)) @ paddle.ones([self.config.head_size, 1], q.dtype)
        text_rows = paddle.concat([_consecutive_scores(text, distances, zero, keys), cls_column], axis=3)
        return paddle.concat([text_rows, cls_row], axis=2)


def _products(q: Tensor, rows: Tensor) -> Tensor:
    """[rows, h, Q, d] with [h, n, d] -> [rows, h, Q, n]."""
    return paddle.matmul(q, rows.unsqueeze(0), transpose_y=True)


def _consecutive_scores(q: Tensor, distances: Tensor, zero: int, keys: int) -> Tensor:
    """[rows, h, Q, keys] where the Q queries are the last Q of consecutive keys."""
    count = q.shape[2]
    span = keys + count  # distances -(keys - 1) to Q - 1, and one more that the shift below needs
    flat = _products(q, distances[:, zero - keys + 1 : zero + count + 1]).flatten(2)
    # Query i wants columns Q - 1 - i onwards. Rows of one element fewer start each one column earlier.
    shifted = flat[:, :, count - 1 : count - 1 + count * (span - 1)]
    return shifted.reshape([q.shape[0], q.shape[1], count, span - 1])[:, :, :, :keys]


class ErnieDoc(Encoder):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.positions = Table(config.position_rows, width)
        self.tasks = Table(config.task_type_vocab_size, width)
        self.embedding_norm, self.position_norm, self.task_norm = (
            LayerNorm(width, EMBEDDING_EPSILON) for _ in range(3)
        )
        if config.rel_pos_params_sharing:
            self.biases = Biases(width)
        self.layers = nn.LayerList([ErnieDocLayer(config, n + 1) for n in range(config.num_hidden_layers)])

    def forward(
        self, packed: Packed, memory: Memory | None, tables: Tables, seed: Seed = None
    ) -> tuple[Tensor, Memory | None]:
        if packed.task_ids is not None:
            tasks = self.task_norm(self.tasks.weight)
            layers = zip(tables.layers, self._biases())
            tables = Tables(tables.words, [(*own, tasks, biases.task) for own, biases in layers])
        return super().forward(packed, memory, tables, seed)

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        return self.embedding_norm(words)

    def layer_tables(self, seed: Seed) -> list[tuple[Tensor, ...]]:
        config = self.config
        length, heads = config.padded_length, config.num_attention_heads
        # Rows L and up are for earlier keys, nearest first; rows 0 to L - 1 for the query itself and later
        # ones. The one row after those is only ever shifted out of sight.
        order = np.concatenate([np.arange(2 * length + config.memory_len - 2, length - 1, -1), np.arange(length + 1)])
        rows = self.position_norm(self.positions(paddle.to_tensor(order)))
        rows = Dropout(seed)(rows, config.hidden_dropout_prob)
        return [
            (
                layer.position(rows).reshape([len(order), heads, -1]).transpose([1, 0, 2]),
                biases.content,
                biases.position,
            )
            for layer, biases in zip(self.layers, self._biases())
        ]

    def idle_parameters(self) -> list[Tensor]:
        """The task term: with one task id throughout, it is the same for every key and cancels."""
        parts: list[nn.Layer] = [self.tasks, self.task_norm, *(layer.task for layer in self.layers)]
        return [value for part in parts for value in part.parameters()] + [own.task for own in self._biases()]

    def _biases(self) -> list[Biases]:
        return [self.biases if self.config.rel_pos_params_sharing else layer.biases for layer in self.layers]
