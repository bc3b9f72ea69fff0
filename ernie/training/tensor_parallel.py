"""--tensor_parallel_size: each rank keeps some of every layer's heads and feed-forward width (Shoeybi et al., 2019).

The first products of attention and of the feed-forward are split by columns and the last by rows, so each of the two
needs one sum over the ranks on the way forward and one on the way back. Embeddings, norms and the head stay whole.
"""

import re
from typing import Any

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.autograd import PyLayer

from ernie.models.config import EncoderConfig
from ernie.models.nn.layers import Linear, add_bias, parameter, stored_parameters
from ernie.models.nn.model import Model
from ernie.options import TrainOptions
from ernie.training.world import World
from tokenization.errors import InputError

BY_COLUMNS, BY_ROWS = ("query", "key", "value", "position", "task", "up", "gate"), ("output", "down")
_COLUMNS = r"layers\.\d+\.(query|key|value|position|task|expand|gate)"  # under their stored names
_AXES = {
    1: re.compile(rf"encoder\.({_COLUMNS}|relative_bias)\.weight"),
    0: re.compile(
        rf"encoder\.({_COLUMNS}\.bias|layers\.\d+\.((output|contract)\.weight|memory_bias)|.*biases\.[a-z]+)"
    ),
}


def split_axis(name: str) -> int | None:
    """Of a parameter, by its stored name. None if every rank holds it whole."""
    return next((axis for axis, pattern in _AXES.items() if pattern.fullmatch(name)), None)


def own_part(name: str, whole: np.ndarray, ranks: World) -> np.ndarray:
    axis = split_axis(name)
    return whole if axis is None else np.ascontiguousarray(np.split(whole, ranks.size, axis)[ranks.rank])


def joined(name: str, part: np.ndarray, ranks: World) -> np.ndarray:
    """Every rank must call it."""
    axis = split_axis(name)
    return part if axis is None or ranks.size == 1 else ranks.concatenate(part, axis)


def shared_out(name: str, whole: np.ndarray | None, shape: list[int], world: World) -> np.ndarray:
    """This rank's part, of that `shape`, of an array that only rank 0 has. Every rank must call it."""
    sizes = [size * (world.tensor.size if axis == split_axis(name) else 1) for axis, size in enumerate(shape)]
    return own_part(name, world.broadcast_array(np.zeros(sizes, np.float32) if whole is None else whole), world.tensor)


def check_split(config: EncoderConfig, options: TrainOptions, half: str | None) -> None:
    size = options.tensor_parallel_size
    flag, heads, width = f"--tensor_parallel_size {size}", config.num_attention_heads, config.intermediate_size
    if heads % size or width % size:
        sizes = ", ".join(str(one) for one in range(1, heads + 1) if heads % one == width % one == 0)
        raise InputError(
            f"{flag}: it must divide the {heads} heads and the feed-forward width of {width}. Use {sizes}."
        )
    if size > 1 and (options.sharding or options.lora_rank):
        raise InputError(f"{flag} does not combine with --sharding or --lora_rank. Leave one out.")
    if size > 1 and half == "float16":
        raise InputError(f"{flag}: in float16 one rank could skip a step alone. Use --amp_dtype bfloat16.")


def _summed(x: Tensor, ranks: World) -> Tensor:
    total = x.astype("float32").clone()
    ranks.sum_in_place(total)
    return total.astype(x.dtype)


class _SumForward(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ranks: World) -> Tensor:
        return _summed(x, ranks)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


class _SumBackward(PyLayer):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ranks: World) -> Tensor:
        ctx.ranks = ranks
        return x.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _summed(grad, ctx.ranks)


class _Entry:
    """Goes before the products that are split by columns. Those that read one tensor share one exchange."""

    def __init__(self, ranks: World) -> None:
        self._ranks = ranks
        self._recent: list[tuple[Tensor, Tensor]] = []

    def __call__(self, _: nn.Layer, inputs: tuple[Tensor]) -> Tensor:
        [x] = inputs
        if x.stop_gradient or not paddle.is_grad_enabled():
            return x
        if not any(x is given for given, _ in self._recent):
            self._recent = [*self._recent[-1:], (x, _SumBackward.apply(x, self._ranks))]  # a segment and its memory
        return next(passed for given, passed in self._recent if x is given)


class _RowLinear(Linear):
    ranks: World

    def forward(self, x: Tensor) -> Tensor:
        total = _SumForward.apply(self.affine(x, None), self.ranks)
        return total if self.bias is None else add_bias(total, self.bias)


def split_model(model: Model, ranks: World) -> None:
    """Of a whole model, the same on every rank, keep this rank's part."""
    owners = {
        id(value): (layer, name)
        for layer in model.sublayers()
        for name, value in layer.named_parameters(include_sublayers=False)
    }
    for stored, value in stored_parameters(model).items():
        if split_axis(stored) is not None:
            (layer, name), array = owners[id(value)], own_part(stored, value.numpy(), ranks)
            part = parameter(layer, *array.shape)
            part.set_value(array)
            part.stop_gradient = value.stop_gradient
            setattr(layer, name, part)
    entry = _Entry(ranks)
    for layer in model.encoder.layers:
        layer.heads //= ranks.size
        for linear in filter(None, (getattr(layer, name, None) for name in BY_COLUMNS)):
            linear.register_forward_pre_hook(entry)
        for linear in (getattr(layer, name) for name in BY_ROWS):
            linear.__class__, linear.ranks = _RowLinear, ranks
    model.workers = 1  # every rank must reach the exchanges in the same order
