"""Activations, norms, dropout and AdamW. Matrices are [T, H] and contiguous; results go into the last arguments."""

from typing import Any

import numpy as np

from ernie.kernels.primitives import F, exp, inlined, kernel

Array = np.ndarray


@inlined
def _normal(x: Any) -> Any:
    """The distribution function (Abramowitz and Stegun, 26.2.17) and the density."""
    density, t = F(0.39894228) * exp(F(-0.5) * x * x), F(1) / (F(1) + F(0.2316419) * abs(x))
    inner = F(1.781477937) + t * (F(-1.821255978) + t * F(1.330274429))
    tail = density * t * (F(0.319381530) + t * (F(-0.356563782) + t * inner))
    return (F(1) - tail if x > 0 else tail), density


@kernel
def gelu(x: Array, out: Array) -> None:  # flat
    for at in range(len(x)):
        out[at] = x[at] * _normal(x[at])[0]


@kernel
def gelu_backward(x: Array, grad: Array, out: Array) -> None:  # flat
    for at in range(len(x)):
        share, density = _normal(x[at])
        out[at] = grad[at] * (share + x[at] * density)


@inlined
def _moments(row: Any, epsilon: Any) -> Any:
    """The mean, and the inverse of the deviation."""
    total = squares = F(0)
    for at in range(len(row)):
        total += row[at]
    mean = total / F(len(row))
    for at in range(len(row)):
        squares += (row[at] - mean) * (row[at] - mean)
    return mean, F(1) / np.sqrt(squares / F(len(row)) + F(epsilon))


@kernel
def normalize(x: Array, weight: Array, bias: Array, epsilon: float, out: Array) -> None:
    for index in range(len(x)):
        row, result = x[index], out[index]
        mean, inverse = _moments(row, epsilon)
        for at in range(len(row)):
            result[at] = (row[at] - mean) * inverse * weight[at] + bias[at]


@kernel
def normalize_backward(
    x: Array, weight: Array, epsilon: float, grad: Array, x_grad: Array, weight_grad: Array, bias_grad: Array
) -> None:
    weight_grad[:] = bias_grad[:] = 0
    for index in range(len(x)):
        row, given, result = x[index], grad[index], x_grad[index]
        mean, inverse = _moments(row, epsilon)
        plain = along = F(0)
        for at in range(len(row)):
            normal = (row[at] - mean) * inverse
            plain += given[at] * weight[at]
            along += given[at] * weight[at] * normal
            weight_grad[at] += given[at] * normal
            bias_grad[at] += given[at]
        plain, along = plain / F(len(row)), along / F(len(row))
        for at in range(len(row)):
            result[at] = inverse * (given[at] * weight[at] - plain - (row[at] - mean) * inverse * along)


@kernel
def fill_rows(row: Array, out: Array) -> None:
    for index in range(len(out)):
        result = out[index]
        for at in range(len(row)):
            result[at] = row[at]


@kernel
def sum_rows(x: Array, out: Array) -> None:
    out[:] = 0
    for index in range(len(x)):
        row = x[index]
        for at in range(len(row)):
            out[at] += row[at]


@kernel
def to_bfloat16(bits: Array, out: Array) -> None:  # flat uint32 -> uint16, to the nearest
    for at in range(len(bits)):
        out[at] = np.uint32(bits[at] + np.uint32(0x7FFF) + ((bits[at] >> np.uint32(16)) & np.uint32(1))) >> np.uint32(
            16
        )


@kernel
def drop(x: Array, draws: Array, least: int, scale: float, out: Array) -> None:  # flat
    for at in range(len(x)):
        out[at] = x[at] * (F(scale) if draws[at] >= np.uint16(least) else F(0))


@kernel
def adamw(
    grad: Array, clip: float, shrink: float, step: float, epsilon: float, value: Array, first: Array, second: Array
) -> None:  # flat
    for at in range(len(grad)):
        own = grad[at] * F(clip)
        mean, square = F(0.9) * first[at] + F(0.1) * own, F(0.999) * second[at] + F(0.001) * own * own
        first[at] = F(0) if abs(mean) < F(1e-30) else mean  # a rare word's would decay into slow denormal numbers
        second[at] = F(0) if square < F(1e-36) else square
        value[at] = value[at] * F(shrink) - F(step) * mean / (np.sqrt(square) + F(epsilon))
