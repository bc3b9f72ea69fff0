"""The masked-LM head, which scores only the positions that are asked about, and the reordering head."""

import paddle
from paddle import Tensor, nn

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import ACTIVATIONS, LayerNorm, Linear, add_bias, parameter
from ernie.models.nn.packing import Packed
from ernie.tasks.head import Drop, Tensors
from ernie.tasks.segment_heads import PoolingHead, label_loss

CANDIDATES = 5


class MaskedLM(nn.Layer):
    def __init__(self, config: EncoderConfig, tied: bool) -> None:
        super().__init__()
        self.activation = config.hidden_act
        self.transform = Linear(config.hidden_size, config.word_size)
        self.norm = LayerNorm(config.word_size, config.layer_norm_eps)
        self.bias = parameter(self, config.vocab_size)
        self.decoder = None if tied else parameter(self, config.word_size, config.vocab_size)
        self.words: list[Tensor] = []  # in a list, or Paddle would store the encoder's table a second time

    def forward(self, x: Tensor) -> Tensor:  # [K, H] -> [K, V]
        x = self.norm(ACTIVATIONS[self.activation](self.transform(x)))
        scores = paddle.matmul(x, self.words[0], transpose_y=True) if self.decoder is None else x @ self.decoder
        return add_bias(scores, self.bias).astype("float32")


class PretrainingHead(PoolingHead):
    def __init__(self, config: EncoderConfig, tied: bool, pooling: str, orders: int) -> None:
        super().__init__(config, pooling)
        self.masked_lm = MaskedLM(config, tied)
        self.reorder = Linear(config.hidden_size, orders) if orders else None

    def tie(self, words: Tensor) -> None:
        self.masked_lm.words.append(words)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        asked = packed.extra["asked"]  # [B, W], the id to score, or -1
        is_asked = (asked >= 0).astype("int64").flatten()
        # Row 0 is a spare, which every other position points at. With it, K is never 0.
        places = paddle.concat([paddle.zeros([1], "int64"), paddle.nonzero(is_asked).flatten()])  # [K]
        rows = paddle.cumsum(is_asked) * is_asked  # [B * W], into K
        log_chances = _log_softmax(
            self.masked_lm(paddle.gather(hidden, paddle.gather(packed.grid_index.flatten(), places)))
        )
        wanted = paddle.gather(asked.flatten() * is_asked, places).unsqueeze(1)
        found = {"asked_log_chance": paddle.take_along_axis(log_chances, wanted, 1, broadcast=False)}
        if not paddle.in_dynamic_mode() or log_chances.stop_gradient:  # training has no use for these
            found["top_log_chances"], found["top_ids"] = paddle.topk(log_chances, CANDIDATES)
        outputs = {  # each [B, W, n], and 0 where nothing was asked
            name: (paddle.gather(values, rows) * is_asked.unsqueeze(1).astype(values.dtype)).reshape(
                [asked.shape[0], -1, values.shape[1]]
            )
            for name, values in found.items()
        }
        if self.reorder is not None:
            outputs["order_logits"] = self.reorder(dropout(self.feature(hidden, packed))).astype("float32")
        return outputs

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        words = -outputs["asked_log_chance"].sum([1, 2]) * targets["word_weights"]
        return words + label_loss(outputs["order_logits"], targets["orders"]) * targets["order_weights"]


def _log_softmax(scores: Tensor) -> Tensor:  # [K, V]
    """Paddle's own takes time quadratic in V on a CPU: minutes a step, for a real vocabulary."""
    shifted = scores - scores.detach().max(1, keepdim=True)
    return shifted - shifted.exp().sum(1, keepdim=True).log()
