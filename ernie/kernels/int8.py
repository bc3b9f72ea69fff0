"""A linear layer in 8-bit integers. Each row has a scale of its own, so its result depends on no other row."""

from typing import NamedTuple

import numpy as np

from ernie.kernels import onednn
from ernie.kernels.primitives import F, highest, kernel, lowest

Array = np.ndarray

LARGEST_WEIGHT = 63  # seven bits: with eight, the sums of processors without VNNI saturate


class Quantized(NamedTuple):
    """A weight [inputs, outputs], as `values` times `scales`."""

    values: Array  # [outputs, inputs] int8
    scales: Array  # [outputs]
    sums: Array  # [outputs], over the inputs

    @classmethod
    def of(cls, weight: Array) -> "Quantized":
        scales = np.maximum(np.abs(weight).max(0), F(1e-30)) / F(LARGEST_WEIGHT)
        values = np.ascontiguousarray(np.rint(weight / scales).T, np.int8)
        return cls(values, scales, values.sum(1).astype(F) * scales)

    def affine(self, x: Array, bias: Array, out: Array) -> None:
        """out [T, outputs] = x [T, inputs] @ weight + bias"""
        codes, ranges = np.empty(x.shape, np.uint8), np.empty((len(x), 2), F)
        _quantize(x, codes, ranges)
        onednn.integer_product(codes, self.values, out.view(np.int32))
        _dequantize(ranges, self.scales, self.sums, bias, out)


@kernel
def _quantize(x: Array, codes: Array, ranges: Array) -> None:
    """Each row becomes `low + step * codes`, and `ranges` [T, 2] gets those two."""
    for index in range(len(x)):
        row, own = x[index], codes[index]
        low = lowest(row)
        step = (highest(row) - low) / F(255) + F(1e-30)
        ranges[index, 0], ranges[index, 1], inverse = low, step, F(1) / step
        for at in range(len(row)):
            own[at] = np.uint8(np.int32((row[at] - low) * inverse + F(0.5)))


@kernel
def _dequantize(ranges: Array, scales: Array, sums: Array, bias: Array, out: Array) -> None:
    """`out` holds the integer products, which are replaced in place."""
    products = np.empty(out.shape[1], np.int32)
    for index in range(len(out)):
        row, bits, low, step = out[index], out[index].view(np.int32), ranges[index, 0], ranges[index, 1]
        for at in range(len(row)):  # a loop over two views of one array would not vectorize
            products[at] = bits[at]
        for at in range(len(row)):
            row[at] = F(products[at]) * step * scales[at] + low * sums[at] + bias[at]
