"""Attention for a whole packed batch in one call of a GPU's FlashAttention kernel, which stores no scores.

The kernel takes rows of any lengths end to end, so it needs no mask: padding is left out of the keys and values.
It knows no learned term of the scores, so ERNIE-Doc, T5, MPNet and a memory's bias cannot go through it.
"""

import logging
from functools import cache

import paddle
from paddle import Tensor
from paddle.nn.functional.flash_attention import flash_attn_unpadded

from ernie.models.nn.packing import Packed
from ernie.runtime.gpu_check import flash_attention_fault

log = logging.getLogger(__name__)

LARGEST_HEAD = 128  # beyond it, what the backward kernel takes depends on the card


def takes(x: Tensor, head_size: int) -> bool:
    """Whether the kernel can attend with queries of x's type, on x's device."""
    if not paddle.in_dynamic_mode() or x.dtype not in (paddle.float16, paddle.bfloat16) or not x.place.is_gpu_place():
        return False
    return head_size % 8 == 0 and head_size <= LARGEST_HEAD and runs_on(x.place.gpu_device_id())


@cache
def runs_on(gpu: int) -> bool:
    """It needs Ampere or later, and a build of Paddle that has it for this card."""
    if paddle.device.cuda.get_device_capability(gpu)[0] < 8:
        return False
    if fault := flash_attention_fault(f"gpu:{gpu}"):
        log.warning("Attention is not fused, and so is slower: with Paddle's FlashAttention, %s.", fault)
    return fault is None


def attend(q: Tensor, k: Tensor, v: Tensor, packed: Packed, trimmed: bool, dropout_rate: float) -> Tensor:
    """All are [T, h, d]. If `trimmed`, q and the result have only the positions that each block keeps."""
    rows = packed.end_to_end
    queries = rows.kept if trimmed else rows.computed
    if rows.real_index is not None:
        k, v = paddle.gather(k, rows.real_index), paddle.gather(v, rows.real_index)
    if not all(x.stop_gradient for x in (q, k, v)):  # Paddle 2.6's backward kernel writes all three gradients
        q, k, v = map(_with_gradient, (q, k, v))
    attended, _ = flash_attn_unpadded(
        q, k, v, queries.bounds, rows.real.bounds, queries.longest, rows.real.longest, q.shape[2] ** -0.5, dropout_rate
    )
    return attended


def _with_gradient(x: Tensor) -> Tensor:
    if x.stop_gradient:
        x = x.detach()
        x.stop_gradient = False
    return x
