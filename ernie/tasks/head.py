"""A task's Paddle half: hidden states -> outputs -> loss."""

from collections.abc import Callable, Sequence

from paddle import Tensor, nn

from ernie.models.nn.packing import Packed
from reader.batches import Segment

Tensors = dict[str, Tensor]
Drop = Callable[[Tensor], Tensor]


class Head(nn.Layer):
    cls_only = False  # it reads nothing but [CLS], so the last layer can skip the other positions
    document_outputs: tuple[str, ...] = ()  # those that `document_loss` trains; they must not lead back to the encoder

    def tie(self, words: Tensor) -> None:
        """Offers the encoder's word table [V, H] to a head that predicts words."""

    def forward(self, hidden: Tensor, packed: Packed, dropout: Drop) -> Tensors:
        """[T, H] -> named outputs, each with one row per segment."""
        raise NotImplementedError

    def loss(self, outputs: Tensors, targets: Tensors) -> Tensor:
        """[B], each segment's loss. The loop weighs them so that every document counts equally."""
        raise NotImplementedError

    def document_loss(self, outputs: Tensors, targets: Tensors, segments: Sequence[Segment]) -> Tensor:
        """A further loss on the S segments of one document. It runs once the step's segments have all been read.

        Rows of several batches are joined for it, so no output's or target's shape may depend on a batch's width.
        """
        raise NotImplementedError
