"""Each segment's feature -> a score for every label."""

from collections.abc import Callable

import paddle
from paddle import Tensor
from paddle.nn import functional

from ernie.config import EncoderConfig
from ernie.encoders.ops import Dense
from ernie.encoders.packing import Packed
from ernie.tasks.head import Head


class ClassifierHead(Head):
    def __init__(self, config: EncoderConfig, labels: int, pooling: str) -> None:
        super().__init__()
        self.cls_only = pooling == "pooler"
        if self.cls_only:
            self.pooler = Dense(config.hidden_size, config.hidden_size)
        self.classifier = Dense(config.hidden_size, labels)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
        if self.cls_only:
            feature = paddle.tanh(self.pooler(paddle.gather(hidden, packed.cls_index)))
        else:
            feature = packed.mean_weights @ hidden
        return {"logits": self.classifier(dropout(feature)).astype("float32")}  # [B, labels]

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        return functional.cross_entropy(outputs["logits"], targets["labels"], reduction="none").reshape([-1])
