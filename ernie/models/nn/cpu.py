"""Faster backward passes for a CPU.

Paddle's CPU kernels sum a broadcast gradient one element at a time, which makes a bias cost as much as its
matrix product. These do such sums as matrix products. All take [T, H], and skip the gradients of frozen inputs.
"""

import math
from typing import Any

import paddle
from paddle import Tensor
from paddle.autograd import PyLayer
from paddle.nn import functional


def on_cpu(x: Tensor) -> bool:
    """False on a GPU, and while a graph is traced for export."""
    return paddle.in_dynamic_mode() and x.place.is_cpu_place()


def _sum_rows(x: Tensor) -> Tensor:  # [T, H] -> [H]
    return paddle.matmul(paddle.ones([1, x.shape[0]], x.dtype), x).reshape([-1])


def _wanted(*inputs: Tensor) -> list[bool]:
    return [not tensor.stop_gradient for tensor in inputs]


class Affine(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.wanted = _wanted(x, weight, bias)
        ctx.save_for_backward(weight, *([x] if ctx.wanted[1] else []))
        return paddle.matmul(x, weight).add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, *x = ctx.saved_tensor()
        return (
            paddle.matmul(grad, weight, transpose_y=True) if ctx.wanted[0] else None,
            paddle.matmul(x[0], grad, transpose_x=True) if ctx.wanted[1] else None,
            _sum_rows(grad) if ctx.wanted[2] else None,
        )


class AddBias(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor) -> Tensor:
        ctx.wanted = _wanted(x, bias)
        return x + bias

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad if ctx.wanted[0] else None, _sum_rows(grad) if ctx.wanted[1] else None


class Gelu(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return functional.gelu(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        """The normal distribution plus x times its density. Paddle's own kernel is not vectorized."""
        [x] = ctx.saved_tensor()
        scaled = x * 0.5**0.5
        density_term = (scaled * scaled).scale_(-1.0).exp_().multiply_(scaled).scale_(math.pi**-0.5)
        return paddle.erf(scaled).scale_(0.5, 0.5).add_(density_term).multiply_(grad)


class Normalize(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.epsilon, ctx.wanted = epsilon, _wanted(x, weight, bias)
        return functional.layer_norm(x, weight.shape, weight, bias, epsilon)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensor()
        width = x.shape[1]
        mean = paddle.full([width, 1], 1 / width, x.dtype)  # as a matrix product: [T, H] -> [T, 1]
        weighted_mean = weight.reshape([width, 1]) / width
        centred = x - x @ mean
        inverse_std = paddle.rsqrt((centred * centred) @ mean + ctx.epsilon)
        normal = centred.multiply_(inverse_std)
        product = grad * normal
        x_grad = None
        if ctx.wanted[0]:
            x_grad = (grad * weight).subtract_(grad @ weighted_mean)
            x_grad.subtract_(normal.multiply_(product @ weighted_mean)).multiply_(inverse_std)
        return x_grad, _sum_rows(product) if ctx.wanted[1] else None, _sum_rows(grad) if ctx.wanted[2] else None
