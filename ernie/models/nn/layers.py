"""Embeddings, linear layers, norms and dropout: Paddle's own operations on a GPU, and those of `fused.py` on a CPU."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional

from ernie.models import lora
from ernie.models.nn.cpu import fusable, fused, on_cpu, view
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.kernels.int8 import Quantized

Seed = tuple[int, ...] | None  # None switches dropout off

STORED_NAMES = {"up": "expand", "down": "contract"}
_draws_weights = ContextVar("draws_weights", default=True)


@contextmanager
def uninitialized() -> Iterator[None]:
    """Layers built meanwhile get zeros in place of random draws, since their weights are about to be loaded."""
    token = _draws_weights.set(False)
    try:
        yield
    finally:
        _draws_weights.reset(token)


def parameter(layer: nn.Layer, *shape: int, value: float = 0.0, std: float = 0.0) -> Tensor:
    drawn = std and _draws_weights.get()
    initializer = nn.initializer.TruncatedNormal(std=std) if drawn else nn.initializer.Constant(value)
    return layer.create_parameter(list(shape), default_initializer=initializer)


def stored_parameters(layer: nn.Layer) -> dict[str, Tensor]:
    """Under the names that model folders and checkpoints have for them."""
    named = layer.named_parameters()
    return {".".join(STORED_NAMES.get(part, part) for part in name.split(".")): value for name, value in named}


def load_tensors(layer: nn.Layer, tensors: dict[str, np.ndarray], source: object) -> list[str]:
    """Take the tensors that have a place in the layer, and return the parameters that got none."""
    parameters = stored_parameters(layer)
    for name in parameters.keys() & tensors.keys():
        if list(tensors[name].shape) != parameters[name].shape:
            raise InputError(
                f"{source}: {name} has shape {list(tensors[name].shape)} where the configuration needs "
                f"{parameters[name].shape}. Restore the files that were saved together."
            )
        parameters[name].set_value(np.ascontiguousarray(tensors[name], np.float32))
    return [name for name in parameters if name not in tensors]


class Embedding(nn.Layer):
    def __init__(self, rows: int, width: int, std: float = 0.02) -> None:
        super().__init__()
        self.weight = parameter(self, rows, width, std=std)

    def forward(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self.weight)


class Linear(nn.Layer):
    def __init__(self, inputs: int, outputs: int, bias: bool = True, std: float = 0.02) -> None:
        super().__init__()
        self.weight = parameter(self, inputs, outputs, std=std)
        self.bias = parameter(self, outputs) if bias else None
        self.rank = 0
        self.bfloat16 = False  # on a CPU, round the factors of its products
        self.int8: Quantized | None = None  # on a CPU, the weight that is used in its place; nothing then learns

    def add_adapter(self, rank: int) -> None:
        """It changes nothing until `lora_b` has learnt something."""
        inputs, outputs = self.weight.shape
        self.rank = rank
        self.lora_a, self.lora_b = parameter(self, inputs, rank, std=inputs**-0.5), parameter(self, rank, outputs)

    def quantize(self, wanted: bool) -> None:
        if wanted and not self.int8:
            from ernie.kernels.int8 import Quantized  # Numba is slow to import

            self.int8 = Quantized.of(view(self.weight))
        elif not wanted:
            self.int8 = None

    def forward(self, x: Tensor) -> Tensor:  # [..., inputs] -> [..., outputs]
        y = self.affine(x, self.bias)
        return y + (x @ self.lora_a * lora.SCALE) @ self.lora_b if self.rank else y

    def affine(self, x: Tensor, bias: Tensor | None) -> Tensor:
        if fusable(x, self.weight):
            bias = paddle.zeros(self.weight.shape[1:]) if bias is None else bias
            if self.int8:
                self.int8.affine(view(x), view(bias), view(out := paddle.empty([x.shape[0], *bias.shape], "float32")))
                return out
            return fused().Affine.apply(x, self.weight, bias, self.bfloat16)
        # `linear` would promote half precision to the bias's float32
        return x @ self.weight if bias is None else add_bias(x @ self.weight, bias)


class LayerNorm(nn.Layer):
    def __init__(self, width: int, epsilon: float, bias: bool = True) -> None:
        super().__init__()
        self.weight = parameter(self, width, value=1.0)
        self.bias = parameter(self, width) if bias else None
        self.epsilon = epsilon

    def forward(self, x: Tensor) -> Tensor:  # [..., H]
        bias = paddle.zeros(self.weight.shape) if self.bias is None else self.bias
        if fusable(x, self.weight):
            return fused().Normalize.apply(x, self.weight, bias, self.epsilon)
        if on_cpu(x) and not x.stop_gradient:
            # Paddle's CPU kernel leaves the weight out of x's gradient unless the weight's own is asked for too
            return functional.layer_norm(x, self.weight.shape, epsilon=self.epsilon) * self.weight + bias
        return functional.layer_norm(x, self.weight.shape, self.weight, bias, self.epsilon)


class RMSNorm(nn.Layer):
    def __init__(self, width: int, epsilon: float) -> None:
        super().__init__()
        self.weight = parameter(self, width, value=1.0)
        self.epsilon = epsilon

    def forward(self, x: Tensor) -> Tensor:  # [..., H]
        x = x.astype("float32")  # the squares overflow float16
        return x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + self.epsilon) * self.weight


def add_bias(x: Tensor, bias: Tensor) -> Tensor:  # [..., H] + [H]
    return x + bias.astype(x.dtype)


def gelu(x: Tensor) -> Tensor:
    return fused().Gelu.apply(x) if fusable(x) else functional.gelu(x)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "gelu_tanh": partial(functional.gelu, approximate=True),
    "relu": functional.relu,
    "silu": functional.silu,
    "tanh": paddle.tanh,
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
        draws = self.draw(math.prod(x.shape))
        if fusable(x):
            return fused().Drop.apply(x, draws, probability)
        scale = np.multiply(draws >= round(probability * 65536), 1 / (1 - probability), dtype=np.float32)
        return x * paddle.to_tensor(scale.reshape(x.shape))

    def draw(self, size: int) -> np.ndarray:
        """[size] uint16"""
        assert self._bits is not None
        return self._bits.random_raw(size // 4 + 1).view(np.uint16)[:size]
