"""The ways in which sentence-transformers pools hidden states."""

import paddle
from paddle import Tensor

from ernie.models.nn.packing import Packed
from ernie.tasks.head import Drop, Head, Tensors


class PoolingsHead(Head):
    def __init__(self, modes: tuple[str, ...]) -> None:
        super().__init__()
        self.modes = modes

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        states, real = packed.unpack(hidden), packed.extra["pooled"].astype("float32")  # [B, W, H], [B, W]
        numbered = real * paddle.arange(1, real.shape[1] + 1).astype("float32")

        def weighted(weights: Tensor, total: Tensor) -> Tensor:
            return ((weights / total).unsqueeze(1) @ states).squeeze(1)

        count = real.sum(1, keepdim=True)
        poolings = {
            "cls": lambda: paddle.gather(hidden, packed.cls_index),
            "max": lambda: (states - 1e9 * (1 - real).unsqueeze(2)).max(1),
            "mean": lambda: weighted(real, count),
            "mean_sqrt_len_tokens": lambda: weighted(real, count.sqrt()),
            "weightedmean": lambda: weighted(numbered, numbered.sum(1, keepdim=True)),
            "lasttoken": lambda: weighted((numbered == numbered.max(1, keepdim=True)).astype("float32"), 1.0),
        }
        return {mode: poolings[mode]() for mode in self.modes}  # [B, H] each
