"""Heads that score every position."""

from paddle import Tensor

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import Linear
from ernie.models.nn.packing import Packed
from ernie.tasks.head import Drop, Head, Tensors
from ernie.tasks.segment_heads import label_loss


class TaggerHead(Head):
    def __init__(self, config: EncoderConfig, tags: int) -> None:
        super().__init__()
        self.tagger = Linear(config.hidden_size, tags)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        return {"tag_logits": self.tag_logits(hidden, packed, dropout)}

    def tag_logits(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensor:
        return packed.unpack(self.tagger(dropout(hidden)).astype("float32"))  # [B, W, tags]

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        return (label_loss(outputs["tag_logits"], targets["tags"]) * targets["tag_weights"]).sum(1)


class IntentSlotHead(TaggerHead):
    def __init__(self, config: EncoderConfig, tags: int, intents: int) -> None:
        super().__init__(config, tags)
        self.intent = Linear(config.hidden_size, intents)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        intents = self.intent(dropout(packed.mean_weights @ hidden)).astype("float32")  # [B, intents]
        return {"intent_logits": intents, "tag_logits": self.tag_logits(hidden, packed, dropout)}

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        return super().loss(outputs, targets) + label_loss(outputs["intent_logits"], targets["intents"])


class SpanHead(Head):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.span = Linear(config.hidden_size, 2)

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        return {"span_logits": packed.unpack(self.span(dropout(hidden)).astype("float32"))}  # [B, W, start and end]

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        """`barred` [B, 1, W] is very low wherever an answer cannot lie: on the question, and on padding."""
        return label_loss(outputs["span_logits"].transpose([0, 2, 1]) + targets["barred"], targets["span"]).mean(1)
