"""Heads that give each segment one row of scores."""

import paddle
from paddle import Tensor
from paddle.nn import functional

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import ACTIVATIONS, Linear, parameter
from ernie.models.nn.packing import Packed
from ernie.tasks.head import Drop, Head, Tensors


class PoolingHead(Head):
    def __init__(self, config: EncoderConfig, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        if pooling == "pooler":
            self.pooler = Linear(config.hidden_size, config.hidden_size)
            self.activation = ACTIVATIONS[config.pooler_act]

    def feature(self, hidden: Tensor, packed: Packed) -> Tensor:  # [T, H] -> [B, H]
        if self.pooling == "pooler":
            return self.activation(self.pooler(paddle.gather(hidden, packed.cls_index)))
        return packed.mean_weights @ hidden


class ClassifierHead(PoolingHead):
    """One label out of several."""

    def __init__(
        self, config: EncoderConfig, outputs: int, pooling: str, bias: float = 0.0, outputs_vectors: bool = False
    ) -> None:
        super().__init__(config, pooling)
        self.outputs_vectors = outputs_vectors
        self.cls_only = pooling == "pooler"
        self.classifier = Linear(config.hidden_size, outputs)
        self.classifier.bias = parameter(self.classifier, outputs, value=bias)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        vectors = self.feature(hidden, packed)  # [B, H]
        outputs = {"logits": self.classifier(dropout(vectors)).astype("float32")}  # [B, outputs]
        if self.outputs_vectors:
            outputs["vectors"] = vectors.astype("float32")
        return outputs

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        return label_loss(_logits(outputs, targets), targets["labels"])


class YesNoHead(ClassifierHead):
    """Each output is a question of its own."""

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        logits = _logits(outputs, targets)
        return functional.binary_cross_entropy_with_logits(logits, targets["yes"], reduction="none").mean(1)


class RegressionHead(ClassifierHead):
    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        return (outputs["logits"][:, 0] - targets["values"]).square()


def _logits(outputs: Tensors, targets: Tensors) -> Tensor:
    """[B, outputs]: each segment's own, or its document's where `others` has the log-sum-exp of the other segments."""
    if "others" not in targets:
        return outputs["logits"]
    return paddle.logsumexp(paddle.stack([outputs["logits"], targets["others"]]), axis=0)


def label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """[..., n] and [...] -> [...]"""
    return functional.cross_entropy(logits, labels, reduction="none").reshape(labels.shape)
