"""Attention to the keys within `reach` positions of each query, in time and memory that grow as the width does.

A row is cut into n chunks of `reach` positions. A chunk's queries can see only its own keys and those of its two
neighbours, so each has 3 * reach scores, whatever the width W.
"""

from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor

from ernie.models.nn.packing import MASKED


def pays(width: int, reach: int) -> bool:
    """Up to 8 * reach, W x W scores are as fast. An export is traced for any width, and so cannot tell."""
    return paddle.in_dynamic_mode() and 0 < 8 * reach < width


def attend(
    q: Tensor,  # [rows, h, W, d], as are the next two and the result; already scaled
    k: Tensor,
    v: Tensor,
    padding: Tensor | None,  # [rows, W], MASKED on padding
    reach: int,
    weigh: Callable[[Tensor, Tensor], Tensor],  # scores and values -> their weighted sum
) -> Tensor:
    rows, heads, width, size = q.shape
    chunks = -(-width // reach)
    spare = chunks * reach - width

    def in_chunks(x: Tensor, margin: int) -> Tensor:  # -> [rows * h, n, reach, d], and `margin` more on each side
        before, after = ([rows, heads, count, size] for count in (margin * reach, margin * reach + spare))
        parts = [paddle.zeros(before, x.dtype), x, paddle.zeros(after, x.dtype)]
        whole = paddle.concat([part for part in parts if part.shape[2]], axis=2)
        return whole.reshape([rows * heads, chunks + 2 * margin, reach, size])

    def with_neighbours(x: Tensor) -> Tensor:  # -> [rows * h, n, 3 * reach, d]
        x = in_chunks(x, 1)
        return paddle.concat([x[:, first : first + chunks] for first in range(3)], axis=2)

    scores = paddle.matmul(in_chunks(q, 0), with_neighbours(k), transpose_y=True)
    bias = _bias(padding, width, chunks, reach).astype(scores.dtype)
    scores = (scores.reshape([rows, heads, chunks * reach, 3 * reach]) + bias).reshape(scores.shape)
    return weigh(scores, with_neighbours(v)).reshape([rows, heads, chunks * reach, size])[:, :, :width]


def _bias(padding: Tensor | None, width: int, chunks: int, reach: int) -> Tensor:
    """[rows or 1, 1, n * reach, 3 * reach]: MASKED on keys that are out of reach, outside the row, or padding."""
    offsets = np.arange(-reach, 2 * reach)  # of the keys, from the start of a chunk
    keys = np.arange(chunks)[:, None] * reach + offsets  # [n, 3 * reach]
    too_far = np.abs(offsets - np.arange(reach)[:, None]) > reach  # [reach, 3 * reach]
    hidden = too_far | ((keys < 0) | (keys >= width))[:, None]
    bias = paddle.to_tensor(hidden[None] * np.float32(MASKED))  # [1, n, reach, 3 * reach]
    if padding is not None:
        own = paddle.index_select(padding, paddle.to_tensor(keys.clip(0, width - 1).ravel()), axis=1)
        bias = bias + own.reshape([-1, chunks, 1, 3 * reach])
    return bias.reshape([-1, 1, chunks * reach, 3 * reach])
