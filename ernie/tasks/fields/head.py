"""Scores every token as a start, an end and an inside of each field's value, and every segment for each choice."""

from paddle import Tensor
from paddle.nn import functional

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import Linear, parameter
from ernie.models.nn.packing import Packed
from ernie.tasks.head import Drop, Head, Tensors

FIRST_BIAS = -5.0  # hardly any token is part of a value


class FieldsHead(Head):
    def __init__(self, config: EncoderConfig, roles: int, choices: int) -> None:
        super().__init__()
        self.roles = Linear(config.hidden_size, roles)
        self.roles.bias = parameter(self.roles, roles, value=FIRST_BIAS)
        self.choices = Linear(config.hidden_size, choices) if choices else None

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        # [B, W, fields * roles], and [B, choices]
        outputs = {"role_logits": packed.unpack(self.roles(dropout(hidden)).astype("float32"))}
        if self.choices is not None:
            outputs["choice_logits"] = self.choices(dropout(packed.mean_weights @ hidden)).astype("float32")
        return outputs

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(outputs["role_logits"], targets["roles"], reduction="none")
        total = (losses * targets["role_weights"]).sum([1, 2])
        if self.choices is None:
            return total
        losses = functional.binary_cross_entropy_with_logits(
            outputs["choice_logits"], targets["choices"], reduction="none"
        )
        return total + losses.sum(1)
