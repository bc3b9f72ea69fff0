"""Ways to tell attention where a key stands, within one segment of W positions."""

from functools import cache

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn import functional

from ernie.models.nn.packing import MASKED


def rotate(q: Tensor, k: Tensor, width: int, theta: float) -> tuple[Tensor, Tensor]:  # [rows, h, W, d] each
    """Rotary positions (Su et al., 2021): feature i is paired with i + d / 2."""
    return rotate_at(q, k, paddle.arange(width).astype("float32").unsqueeze(1), theta)


def rotate_at(q: Tensor, k: Tensor, places: Tensor, theta: float) -> tuple[Tensor, Tensor]:
    """As `rotate`, for q and k of [..., d]. `places` is [..., 1] in float32, and broadcasts against them."""
    half = q.shape[-1] // 2
    frequencies = 1 / (theta ** (np.arange(half) / half)).astype(np.float32)
    signed = paddle.to_tensor(np.concatenate([-frequencies, frequencies])[None])
    angles = places * signed  # [..., d]
    cos, sin = angles.cos().astype(q.dtype), angles.sin().astype(q.dtype)

    def turned(x: Tensor) -> Tensor:
        first, second = paddle.split(x, 2, axis=x.ndim - 1)
        return x * cos + paddle.concat([second, first], axis=x.ndim - 1) * sin

    return turned(q), turned(k)


def window_bias(width: int, reach: int) -> Tensor | None:  # [1, W, W]
    if paddle.in_dynamic_mode() and width <= reach + 1:
        return None
    return MASKED * (_distances(width).astype("float32").abs() > reach).astype("float32").unsqueeze(0)


def relative_bias(scores: Tensor, width: int, max_distance: int) -> Tensor:  # [buckets, h] -> [h, W, W]
    by_distance = paddle.gather(scores, paddle.to_tensor(_buckets(scores.shape[0], max_distance)))
    rows = _distances(width).astype("float32").clip(-max_distance, max_distance).astype("int64") + max_distance
    return functional.embedding(rows, by_distance).transpose([2, 0, 1])


def _distances(width: int) -> Tensor:  # [queries, keys]: the key's position less the query's
    steps = paddle.arange(width).astype("int64")
    return steps.unsqueeze(0) - steps.unsqueeze(1)


@cache
def _buckets(count: int, max_distance: int) -> np.ndarray:
    """For each distance from -max_distance up. Each side has exact buckets nearby, then logarithmic ones."""
    distances, side, exact = np.arange(-max_distance, max_distance + 1), count // 2, count // 4
    sizes = np.abs(distances)
    growth = np.log(np.maximum(sizes, exact) / exact) / np.log(max_distance / exact)
    far = np.minimum(exact + (growth * (side - exact) + 1e-9).astype(np.int64), side - 1)
    return np.where(sizes < exact, sizes, far) + side * (distances > 0)
