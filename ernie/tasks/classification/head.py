"""A classifier that also learns how much each segment's scores should count."""

from collections.abc import Sequence

import paddle
from paddle import Tensor
from paddle.nn import functional

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import parameter
from ernie.models.nn.packing import Packed
from ernie.tasks.classification.combining import PLACES, places
from ernie.tasks.head import Drop, Tensors
from ernie.tasks.segment_heads import ClassifierHead, label_loss
from reader.batches import Segment


class AttentionHead(ClassifierHead):
    document_outputs = ("attention",)

    def __init__(self, config: EncoderConfig, outputs: int, pooling: str) -> None:
        super().__init__(config, outputs, pooling)
        self.attention_weight = parameter(self, config.hidden_size, PLACES)
        self.attention_bias = parameter(self, PLACES - 1)  # the softmax would cancel one on the score that all get

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        feature = self.feature(hidden, packed)
        # Detached, so that waiting for the whole document holds none of the encoder's activations.
        attention = (feature.detach() @ self.attention_weight).astype("float32")
        return {
            "logits": self.classifier(dropout(feature)).astype("float32"),  # [B, outputs]
            "attention": attention + paddle.concat([paddle.zeros([1]), self.attention_bias]),  # [B, PLACES]
        }

    def document_loss(self, outputs: Tensors, targets: Tensors, segments: Sequence[Segment]) -> Tensor:
        shares = functional.softmax((outputs["attention"] * paddle.to_tensor(places(segments))).sum(1))  # [S]
        return label_loss(shares.unsqueeze(0) @ outputs["logits"], targets["labels"][:1]).sum()
