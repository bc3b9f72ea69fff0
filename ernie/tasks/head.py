"""A task's Paddle half: hidden states -> outputs -> loss."""

from collections.abc import Callable

from paddle import Tensor, nn

from ernie.encoders.packing import Packed

Tensors = dict[str, Tensor]
Drop = Callable[[Tensor], Tensor]


class Head(nn.Layer):
    cls_only = False  # it reads nothing but [CLS], so the last layer can skip the other positions

    def tie(self, words: Tensor) -> None:
        """Offers the encoder's word table [V, H] to a head that predicts words."""

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        """[T, H] -> named outputs, each with one row per segment."""
        raise NotImplementedError

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        """[B], each segment's loss. The loop weighs them so that every document counts equally."""
        raise NotImplementedError
