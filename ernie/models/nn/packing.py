"""A padded batch, packed so that no work is spent on padding.

Linear layers see all T positions of a batch as one [T, H] matrix. Attention sees it as a few blocks, each a
rectangle of segments of like length. On a CPU a block's segments are exactly as long as each other, so there is
no mask at all; a GPU prefers fewer, larger blocks and takes a little padding for them. Its fused kernel needs no
blocks, and sees the rows end to end.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from reader.batches import SegmentBatch

MASKED = -1e4  # added to the score of a key that must not be seen; finite in float16


@dataclass(frozen=True)
class Block:
    rows: int
    width: int
    kept: int  # the last positions of each row, which are all that a trimmed layer computes
    padding: Tensor | None = None  # [rows, width], MASKED on padding
    unfilled: Tensor | None = None  # [rows, M], MASKED on memory slots that the document has not reached


class Rows(NamedTuple):
    """B rows of any lengths, one after another."""

    bounds: Tensor  # [B + 1] int32: where each starts, and where the last ends
    longest: int

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Rows":
        return cls(paddle.to_tensor(np.append(0, np.cumsum(lengths)).astype(np.int32)), int(lengths.max()))


class EndToEnd(NamedTuple):
    computed: Rows  # all T positions
    kept: Rows  # those that a trimmed layer computes
    real: Rows  # those that are not padding
    real_index: Tensor | None  # of those, into T; None if there is no padding
    columns: Tensor  # [T], each position's place in its block's row


@dataclass(frozen=True)
class Packed:
    blocks: list[Block]
    token_ids: Tensor  # [T], rows of the embedding matrix that the encoder is given
    type_ids: Tensor  # [T]
    positions: Tensor  # [T], from 0 in each segment
    remembers: bool  # the segments continue earlier ones
    cls_last: bool
    cls_index: Tensor  # [B], into T
    grid_index: Tensor  # [B, W], into T; on padding, some other position
    mean_weights: Tensor  # [B, T]; times the hidden states, the mean of each segment's real positions
    next_memory: Tensor | None  # [B * M], into the old memory's B * M rows followed by T; None if unread
    kept_index: Tensor | None = None  # into T: what the last layer must compute, where that is not everything
    memory_rows: Tensor | None = None  # [B], the rows of the old memory that these segments continue
    extra: dict[str, Tensor] = field(default_factory=dict)  # [B, W] each, for the head

    @cached_property
    def end_to_end(self) -> EndToEnd:
        """Worked out once for all the layers."""
        widths, kept = (
            np.repeat(sizes, [block.rows for block in self.blocks])
            for sizes in zip(*((block.width, block.kept) for block in self.blocks))
        )
        masks = [_real_positions(block) for block in self.blocks]
        is_real = np.concatenate([mask.ravel() for mask in masks])
        return EndToEnd(
            computed=Rows.of(widths),
            kept=Rows.of(kept),
            real=Rows.of(np.concatenate([mask.sum(1) for mask in masks])),
            real_index=None if is_real.all() else paddle.to_tensor(np.flatnonzero(is_real)),
            columns=paddle.to_tensor(np.concatenate([np.arange(width) for width in widths])),
        )

    def unpack(self, x: Tensor) -> Tensor:
        """[T, n] -> [B, W, n], laid out as the batch was. What stands on padding means nothing."""
        return paddle.gather(x, self.grid_index.flatten()).reshape([self.grid_index.shape[0], -1, x.shape[1]])

    def split(self, x: Tensor, heads: int, widths: list[int]) -> list[Tensor]:
        """[T, H] -> for each block [rows, heads, width, H / heads]."""
        sizes = [block.rows * width for block, width in zip(self.blocks, widths)]
        parts = paddle.split(x, sizes) if len(sizes) > 1 else [x]
        return [
            part.reshape([block.rows, width, heads, x.shape[-1] // heads]).transpose([0, 2, 1, 3])
            for part, block, width in zip(parts, self.blocks, widths)
        ]

    def join(self, parts: list[Tensor]) -> Tensor:
        """The inverse of `split`."""
        flat = [part.transpose([0, 2, 1, 3]).reshape([-1, part.shape[1] * part.shape[3]]) for part in parts]
        return paddle.concat(flat) if len(flat) > 1 else flat[0]


def block_sizes(lengths: np.ndarray, max_padding: float) -> list[int]:
    """Cut rows, longest first, into runs whose share of padding is at most `max_padding`."""
    sizes: list[int] = []
    width = real = 0
    for length in lengths.tolist():
        if sizes and real + length >= (1 - max_padding) * width * (sizes[-1] + 1):
            sizes[-1] += 1
            real += length
        else:
            sizes.append(1)
            width = real = length
    return sizes


def pack(
    batch: SegmentBatch,
    cls_last: bool,
    memory_len: int,
    max_padding: float = 0.0,
    cls_only: bool = False,
    vocabulary: np.ndarray | None = None,
) -> Packed:
    """`cls_only`: the head reads nothing but [CLS]. `vocabulary`: the sorted ids of a shortened embedding matrix."""
    lengths = batch.mask.sum(1)
    continues = np.array([segment.continues for segment in batch.segments])
    filled = np.array([segment.before for segment in batch.segments])
    computed, kept = np.zeros_like(batch.mask), np.zeros_like(batch.mask)  # [B, W]
    blocks, first = [], 0
    for size in block_sizes(lengths, max_padding):
        rows = slice(first, first + size)
        width = int(lengths[first])
        columns = np.arange(width)
        columns[-1] = -1 if cls_last else width - 1
        tail = width
        if cls_only and cls_last:  # [CLS], and the real positions that the next memory takes
            reach = memory_len + width - int(lengths[rows].min()) if continues[rows].any() else 1
            tail = min(width, reach)
        computed[rows, columns] = kept[rows, columns[-tail:]] = True
        reached = np.arange(memory_len, 0, -1) <= filled[rows, None]
        blocks.append(Block(size, width, tail, _bias(batch.mask[rows, columns]), _bias(reached)))
        first += size

    index = np.cumsum(computed).reshape(computed.shape) - 1  # [B, W] -> T
    row_of, positions = np.nonzero(computed)
    mean_weights = np.zeros((len(lengths), len(row_of)), np.float32)
    mean_weights[row_of, np.arange(len(row_of))] = batch.mask[computed] / lengths[row_of]
    token_ids = batch.token_ids[computed]
    return Packed(
        blocks=blocks,
        token_ids=paddle.to_tensor(token_ids if vocabulary is None else np.searchsorted(vocabulary, token_ids)),
        type_ids=paddle.to_tensor(batch.type_ids[computed]),
        positions=paddle.to_tensor(positions),
        remembers=batch.memory_rows is not None,
        cls_last=cls_last,
        cls_index=paddle.to_tensor(index[:, -1 if cls_last else 0]),
        grid_index=paddle.to_tensor(np.maximum(index, 0)),
        extra={name: paddle.to_tensor(array) for name, array in batch.extra.items()},
        mean_weights=paddle.to_tensor(mean_weights),
        next_memory=_next_memory(index, batch.mask, memory_len) if continues.any() else None,
        memory_rows=None if batch.memory_rows is None else paddle.to_tensor(batch.memory_rows),
        kept_index=paddle.to_tensor(index[kept]) if kept.sum() < len(row_of) else None,
    )


def pack_padded(
    token_ids: Tensor,  # [B, W] int64, as are the next two
    mask: Tensor,
    type_ids: Tensor,
    cls_last: bool,
    slots: int,
    remembers: bool,
    positions_read: Tensor | None,  # [B], where some memory slots may still be empty
) -> Packed:
    """A batch as one block, padding and all. It is made of tensor operations, so that an export can trace it."""
    rows, width = mask.shape if paddle.in_dynamic_mode() else (paddle.shape(mask)[n].astype("int64") for n in (0, 1))
    real = mask.astype("float32")
    row, column = paddle.arange(rows).unsqueeze(1), paddle.arange(width).unsqueeze(0)
    unfilled = next_memory = None
    if slots:
        slot = paddle.arange(slots).unsqueeze(0)
        if positions_read is not None:
            unfilled = MASKED * (slots - slot > positions_read.unsqueeze(1)).astype("float32")
        place = mask.sum(1, keepdim=True) + slot  # [B, M], in the old memory followed by the row's real positions
        real_column = (mask.cumsum(1).unsqueeze(1) <= (place - slots).unsqueeze(2)).astype("int64").sum(2)
        next_memory = paddle.where(place < slots, row * slots + place, rows * slots + row * width + real_column)
    own_row = (row == row.reshape([1, -1])).astype("float32").unsqueeze(2)  # [B, B, 1]
    return Packed(
        blocks=[Block(rows, width, width, MASKED * (1 - real), unfilled)],
        token_ids=token_ids.flatten(),
        type_ids=type_ids.flatten(),
        positions=(0 * row + column).flatten(),
        remembers=remembers and slots > 0,
        cls_last=cls_last,
        cls_index=(row * width + (width - 1 if cls_last else 0)).flatten(),
        grid_index=row * width + column,
        mean_weights=(own_row * (real / real.sum(1, keepdim=True)).unsqueeze(0)).flatten(1),
        next_memory=None if next_memory is None else next_memory.flatten(),
    )


def _real_positions(block: Block) -> np.ndarray:
    """[rows, width]. A row of nothing but padding counts as real, since its queries need some key."""
    real = np.ones((block.rows, block.width), bool) if block.padding is None else block.padding.numpy() == 0
    return real | ~real.any(1, keepdims=True)


def _bias(visible: np.ndarray) -> Tensor | None:
    return None if visible.all() else paddle.to_tensor(np.where(visible, 0, MASKED).astype(np.float32))


def _next_memory(index: np.ndarray, mask: np.ndarray, memory_len: int) -> Tensor:
    """For each row, the last M of its old memory followed by its real positions."""
    old = np.arange(len(mask) * memory_len).reshape(-1, memory_len)
    rows = [np.append(old[row], old.size + index[row, mask[row]])[-memory_len:] for row in range(len(mask))]
    return paddle.to_tensor(np.concatenate(rows))
