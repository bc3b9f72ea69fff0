"""The CPU kernels as operations of Paddle's autograd. All take [T, H], and skip the gradients of frozen inputs."""

from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.autograd import PyLayer

from ernie.kernels import attention, elementwise, onednn
from ernie.models.nn.cpu import view
from ernie.models.nn.packing import Packed

DRAWS = 65536  # the values of one dropout draw


def _wanted(*inputs: Tensor) -> list[bool]:
    return [not tensor.stop_gradient for tensor in inputs]


def _only(wanted: list[bool], *gradients: Tensor) -> tuple[Tensor | None, ...]:
    return tuple(gradient if needed else None for gradient, needed in zip(gradients, wanted))


def _factor(x: Tensor, bfloat16: bool) -> np.ndarray:
    if not bfloat16:
        return view(x)
    out = np.empty(x.shape, np.uint16)
    elementwise.to_bfloat16(view(x, True).view(np.uint32), out.ravel())
    return out


def _product(a: np.ndarray, turn_a: bool, b: np.ndarray, turn_b: bool, bias: Tensor | None = None) -> Tensor:
    out = paddle.empty([a.shape[turn_a], b.shape[not turn_b]], "float32")
    if bias is not None:
        elementwise.fill_rows(view(bias), view(out))
    if onednn.sgemm_address():
        onednn.product(a, turn_a, b, turn_b, view(out), float(bias is not None))
    else:
        view(out)[:] = (a.T if turn_a else a) @ (b.T if turn_b else b) + (0 if bias is None else view(bias))
    return out


class Affine(PyLayer):
    """With `bfloat16` the factors are rounded. Sums, and all that is not a factor, stay in float32."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, bfloat16: bool) -> Tensor:
        ctx.wanted, ctx.bfloat16 = _wanted(x, weight, bias), bfloat16
        ctx.save_for_backward(weight, *([x] if ctx.wanted[1] else []))
        return _product(_factor(x, bfloat16), False, _factor(weight, bfloat16), False, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (weight, *x), above, bias_grad = ctx.saved_tensor(), _factor(grad, ctx.bfloat16), None
        if ctx.wanted[2]:
            elementwise.sum_rows(view(grad), view(bias_grad := paddle.empty([grad.shape[1]], "float32")))
        return (
            _product(above, False, _factor(weight, ctx.bfloat16), True) if ctx.wanted[0] else None,
            _product(_factor(x[0], ctx.bfloat16), True, above, False) if ctx.wanted[1] else None,
            bias_grad,
        )


class Gelu(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        elementwise.gelu(view(x, True), view(out := paddle.empty_like(x), True))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        [x] = ctx.saved_tensor()
        elementwise.gelu_backward(view(x, True), view(grad, True), view(out := paddle.empty_like(x), True))
        return out


class Normalize(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.epsilon, ctx.wanted = epsilon, _wanted(x, weight, bias)
        elementwise.normalize(view(x), view(weight), view(bias), epsilon, view(out := paddle.empty_like(x)))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensor()
        grads = [paddle.empty_like(one) for one in (x, weight, weight)]
        elementwise.normalize_backward(view(x), view(weight), ctx.epsilon, view(grad), *map(view, grads))
        return _only(ctx.wanted, *grads)


class Drop(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, draws: np.ndarray, probability: float) -> Tensor:
        ctx.mask = draws, round(probability * DRAWS), 1 / (1 - probability)
        return Drop.backward(ctx, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        elementwise.drop(view(grad, True), *ctx.mask, view(out := paddle.empty_like(grad), True))
        return out


class _Attention(PyLayer):
    @staticmethod
    def forward(
        ctx: Any, layout: attention.Layout, draws: np.ndarray, stored: int, names: str, *given: Tensor
    ) -> Tensor:
        ctx.save_for_backward(*given)
        ctx.layout, ctx.names, ctx.wanted, ctx.weights = layout, names, _wanted(*given), np.empty(stored, np.float32)
        attention.forward(layout, _inputs(names, given), draws, ctx.weights, view(out := paddle.empty_like(given[0])))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        given = ctx.saved_tensor()
        grads, weights, ctx.weights = list(map(paddle.zeros_like, given)), ctx.weights, None
        attention.backward(ctx.layout, _inputs(ctx.names, given), weights, view(grad), _inputs(ctx.names, grads))
        return _only(ctx.wanted, *grads)


def _inputs(names: str, tensors: Any) -> attention.Inputs:
    rows, bias = np.zeros((0, 0), np.float32), np.zeros(tensors[0].shape[1], np.float32)
    blank = attention.Inputs(rows, rows, rows, rows, rows, np.zeros((0, 0, 0), np.float32), bias, bias)
    return blank._replace(**dict(zip(names.split(), map(view, tensors))))


def can_attend(packed: Packed) -> bool:
    return bool(onednn.sgemm_address()) and all(block.padding is None for block in packed.blocks)


def attend(
    given: dict[str, Tensor], packed: Packed, widths: list[int], heads: int, draw: Any, probability: float
) -> Tensor:
    """`given` by the names of `attention.Inputs`. `widths` are each block's queries, and `draw` gives so many draws."""
    rows, key_widths = np.array([(block.rows, block.width) for block in packed.blocks]).T
    slots = given["memory_key"].shape[0] // rows.sum() if "memory_key" in given else 0
    sizes = rows * heads * np.array(widths) * (slots + key_widths)
    draws = np.concatenate([draw(size) for size in sizes.tolist()]) if probability else np.zeros(0, np.uint16)
    has_last_cls = packed.cls_last and "distances" in given
    layout = attention.Layout(
        counts=np.repeat(widths, rows),
        widths=np.repeat(key_widths, rows),
        heads=heads,
        slots=int(slots),
        scale=(given["query"].shape[1] / heads) ** -0.5,
        cls_position=int(given["distances"].shape[1] - slots) // 2 - 1 if has_last_cls else -1,
        least_draw=round(probability * DRAWS),
        keep_scale=1 / (1 - probability),
        sgemm=onednn.sgemm_address(),
    )
    learning = paddle.is_grad_enabled() and any(_wanted(*given.values()))
    return _Attention.apply(layout, draws, int(sizes.sum()) * learning, " ".join(given), *given.values())


@cache
def warm_up() -> None:
    """Compile or load the kernels of training now, so that no step and no time limit pays for it."""
    x, vector, draws = paddle.ones([1, 2]), paddle.ones([2]), np.zeros(2, np.uint16)
    x.stop_gradient = vector.stop_gradient = False
    with paddle.set_grad_enabled(True):
        y = Affine.apply(Drop.apply(Gelu.apply(x), draws, 0.5), paddle.ones([2, 2]), vector, False)
        if onednn.sgemm_address():
            one = np.ones(1, np.int64)
            layout = attention.Layout(one, one, 1, 0, 1.0, -1, 0, 1.0, onednn.sgemm_address())
            y = _Attention.apply(layout, draws[:0], 1, "query key value", y, y * 1, y * 1)
        Normalize.apply(y, vector, vector * 1, 1.0).sum().backward()
    elementwise.adamw(view(vector), 1.0, 1.0, 0.0, 1.0, *np.ones((3, 2), np.float32))
