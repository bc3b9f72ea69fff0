"""Dense layers, layer norm and dropout: Paddle's own on a GPU, with faster equivalents on a CPU.

Paddle's CPU kernels sum a broadcast gradient one element at a time, which makes a bias cost as much as its
matrix product. The backward passes here do those sums as matrix products.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.autograd import PyLayer
from paddle.nn import functional

Seed = tuple[int, ...] | None  # None switches dropout off


def parameter(layer: nn.Layer, *shape: int, value: float = 0.0) -> Tensor:
    """A constant parameter. Real values come from stored weights or from a seeded NumPy generator."""
    return layer.create_parameter(list(shape), default_initializer=nn.initializer.Constant(value))


def on_cpu(x: Tensor) -> bool:
    """False on a GPU, and while a graph is traced for export."""
    return paddle.in_dynamic_mode() and x.place.is_cpu_place()


class Table(nn.Layer):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.weight = parameter(self, rows, width)

    def forward(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self.weight)


class Dense(nn.Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = parameter(self, inputs, outputs)
        self.bias = parameter(self, outputs)

    def forward(self, x: Tensor) -> Tensor:  # [T, inputs] -> [T, outputs]
        if on_cpu(x):
            return _Dense.apply(x, self.weight, self.bias)
        return add_bias(x @ self.weight, self.bias)  # `linear` would promote half precision to the bias's float32


class LayerNorm(nn.Layer):
    def __init__(self, width: int, epsilon: float) -> None:
        super().__init__()
        self.weight = parameter(self, width, value=1.0)
        self.bias = parameter(self, width)
        self.epsilon = epsilon

    def forward(self, x: Tensor) -> Tensor:  # [T, H]
        if on_cpu(x):
            return _LayerNorm.apply(x, self.weight, self.bias, self.epsilon)
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


def add_bias(x: Tensor, bias: Tensor) -> Tensor:  # [T, H] + [H]
    return _AddBias.apply(x, bias) if on_cpu(x) else x + bias.astype(x.dtype)


def gelu(x: Tensor) -> Tensor:
    return _Gelu.apply(x) if on_cpu(x) else functional.gelu(x)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "gelu_tanh": partial(functional.gelu, approximate=True),
    "relu": functional.relu,
}


class Dropout:
    """The dropout of one layer on one batch. On a CPU the seed decides the masks, so recompute repeats them."""

    def __init__(self, seed: Seed, *place: int) -> None:
        self._bits = None if seed is None else np.random.SFC64([*seed, *place])

    def rate(self, probability: float) -> float:
        return 0.0 if self._bits is None else probability

    def __call__(self, x: Tensor, probability: float) -> Tensor:
        if self._bits is None or not probability:
            return x
        if not on_cpu(x):
            return functional.dropout(x, probability)
        size = math.prod(x.shape)
        draws = self._bits.random_raw(size // 4 + 1).view(np.uint16)[:size].reshape(x.shape)
        scale = np.multiply(draws >= round(probability * 65536), 1 / (1 - probability), dtype=np.float32)
        return x * paddle.to_tensor(scale)


def _sum_rows(x: Tensor) -> Tensor:  # [T, H] -> [H]
    return paddle.matmul(paddle.ones([1, x.shape[0]], x.dtype), x).reshape([-1])


class _Dense(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.constant_input = x.stop_gradient
        return paddle.matmul(x, weight).add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensor()
        x_grad = None if ctx.constant_input else paddle.matmul(grad, weight, transpose_y=True)
        return x_grad, paddle.matmul(x, grad, transpose_x=True), _sum_rows(grad)


class _AddBias(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor) -> Tensor:
        return x + bias

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, _sum_rows(grad)


class _Gelu(PyLayer):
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


class _LayerNorm(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.epsilon = epsilon
        return functional.layer_norm(x, weight.shape, weight, bias, epsilon)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensor()
        width = x.shape[1]
        mean = paddle.full([width, 1], 1 / width, x.dtype)  # as a matrix product: [T, H] -> [T, 1]
        weighted_mean = weight.reshape([width, 1]) / width
        centred = x - x @ mean
        inverse_std = paddle.rsqrt((centred * centred) @ mean + ctx.epsilon)
        normal = centred.multiply_(inverse_std)
        product = grad * normal
        x_grad = (grad * weight).subtract_(grad @ weighted_mean)
        x_grad.subtract_(normal.multiply_(product @ weighted_mean)).multiply_(inverse_std)
        return x_grad, _sum_rows(product), _sum_rows(grad)
