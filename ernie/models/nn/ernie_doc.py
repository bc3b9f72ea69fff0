"""ERNIE-Doc (Ding et al., ACL 2021): relative attention over a segment and a memory that starts as zeros.

    score(i, j) = (q_i + content).k_j + (q_i + position).r_(j - i) + (q_i + task).t_j

With one task id throughout, the last term is the same for every key and cancels: its weights are kept, but frozen.

The release pads every segment to L positions. We compute only the real ones, but a last [CLS] still stands at
position L - 1, so that every distance is the release's.
"""

import numpy as np
import paddle
from paddle import Tensor, nn

from ernie.models.config import EncoderConfig
from ernie.models.nn.encoder import Attending, Encoder, TransformerLayer
from ernie.models.nn.layers import Dropout, Embedding, LayerNorm, Linear, Seed, add_bias, parameter
from ernie.models.nn.packing import Packed

EMBEDDING_EPSILON = 1e-5  # the release's three embedding norms ignore the configured epsilon


class ErnieDocEncoder(Encoder):
    cls_last = True

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        width, std = config.hidden_size, config.initializer_range
        self.positions = Embedding(config.position_rows, width, std)
        self.tasks = Embedding(config.task_type_vocab_size, width, std)
        self.embedding_norm, self.position_norm, self.task_norm = (
            LayerNorm(width, EMBEDDING_EPSILON) for _ in range(3)
        )
        if config.rel_pos_params_sharing:
            self.biases = Biases(width)
        self.layers = nn.LayerList([ErnieDocLayer(config, index) for index in range(config.num_hidden_layers)])
        for name, value in self.named_parameters():
            value.stop_gradient = "task" in name

    def embed(self, words: Tensor, packed: Packed) -> Tensor:
        return self.embedding_norm(words)

    def layer_cache(self, seed: Seed) -> list[tuple[Tensor, ...]]:
        """For each layer, the projected distances [h, 2L + M, d] and the two biases of the query."""
        config, length = self.config, self.config.padded_length
        # Rows L and up are for earlier keys, nearest first; rows 0 to L - 1 for the query itself and later
        # ones. The one row after those is only ever shifted out of sight.
        order = np.concatenate([np.arange(2 * length + config.memory_len - 2, length - 1, -1), np.arange(length + 1)])
        rows = self.position_norm(self.positions(paddle.to_tensor(order)))
        rows = Dropout(seed)(rows, config.hidden_dropout_prob)
        cached: list[tuple[Tensor, ...]] = []
        for layer in self.layers:
            biases = self.biases if config.rel_pos_params_sharing else layer.biases
            distances = layer.position(rows).reshape([len(order), layer.heads, -1]).transpose([1, 0, 2])
            cached.append((distances, biases.content, biases.position))
        return cached


class Biases(nn.Layer):
    """What is added to the query for each of the three terms."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.content, self.position, self.task = (parameter(self, width) for _ in range(3))


class ErnieDocLayer(TransformerLayer):
    def __init__(self, config: EncoderConfig, index: int) -> None:
        super().__init__(config, index)
        width = config.hidden_size
        self.position, self.task = (Linear(width, width, std=config.initializer_range) for _ in range(2))
        if not config.rel_pos_params_sharing:
            self.biases = Biases(width)

    def project_memory(self, project: Linear, memory: Tensor | None, packed: Packed) -> Tensor | None:
        if memory is None and self.config.memory_len:  # zeros project to the bias
            slots = sum(block.rows for block in packed.blocks) * self.config.memory_len
            return paddle.ones([slots, 1]) @ paddle.unsqueeze(project.bias, 0)
        return super().project_memory(project, memory, packed)

    def attend(
        self, query: Tensor, widths: list[int], keys: list[Tensor], values: list[Tensor], at: Attending
    ) -> list[Tensor]:
        attended = []
        for block, score, value in zip(at.packed.blocks, self.scores(query, widths, keys, at), values):
            if block.padding is not None:  # the memory is never masked, not even its first zeros
                bias = paddle.concat([paddle.zeros([block.rows, self.config.memory_len]), block.padding], axis=1)
                score = score + bias.unsqueeze([1, 2]).astype(score.dtype)
            attended.append(self.weigh(score, value, at.dropout))
        return attended

    def kernel_terms(self, at: Attending) -> dict[str, Tensor]:
        return dict(zip(("distances", "content_bias", "position_bias"), at.cached))

    def scores(self, query: Tensor, widths: list[int], keys: list[Tensor], at: Attending) -> list[Tensor]:
        """For each block [rows, h, widths, M + width]."""
        packed, (distances, content_bias, position_bias) = at.packed, at.cached

        def queries(bias: Tensor) -> list[Tensor]:
            return packed.split(add_bias(query, bias) * self.config.head_size**-0.5, self.heads, widths)

        return [
            paddle.matmul(q, k, transpose_y=True) + self._position_scores(p, distances, block.width, packed.cls_last)
            for block, q, p, k in zip(packed.blocks, queries(content_bias), queries(position_bias), keys)
        ]

    def _position_scores(self, q: Tensor, distances: Tensor, width: int, cls_last: bool) -> Tensor:
        """[rows, h, Q, M + width] for the last Q queries. `distances` is [h, 2L + M, d], earliest key first."""
        slots = self.config.memory_len
        zero = self.config.padded_length + slots - 1  # the row for a key at the query's own position
        if not cls_last:
            return _consecutive_scores(q, distances, zero, slots + width)

        # From [CLS], the first memory slot is as far back as the embedding goes.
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
