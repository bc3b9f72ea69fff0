"""A task's Paddle half: hidden states -> outputs -> loss."""

from collections.abc import Callable

from paddle import Tensor, nn

from ernie.encoders.packing import Packed


class Head(nn.Layer):
    cls_only = False  # it reads nothing but [CLS], so the last layer can skip the other positions

    def forward(self, hidden: Tensor, packed: Packed, dropout: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
        """[T, H] -> named outputs, each with one row per segment."""
        raise NotImplementedError

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        """[B], each segment's loss. The loop weighs them so that every document counts equally."""
        raise NotImplementedError
