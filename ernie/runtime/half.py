"""Which half-precision type the flags, the device and the model allow."""

import logging

from ernie.kernels import onednn
from tokenization.errors import InputError

log = logging.getLogger(__name__)

FLOAT16_MAX = 65504
HEADROOM = 2  # what `auto` wants above a model's largest known product, since other texts and training move it


def half_type(use_amp: bool | None, amp_dtype: str, device: str, largest_product: float = 0.0) -> str | None:
    """The type that matrix products will use, or None for float32.

    A `use_amp` of None means only on a GPU. `largest_product` is that of the model's `Family`.
    """
    if not (device == "gpu" if use_amp is None else use_amp):
        return None
    if device == "gpu":
        return _on_gpu(amp_dtype, largest_product)
    if not onednn.has_bfloat16():
        log.warning("--use_amp has no effect on this CPU, which lacks bfloat16: it computes in float32.")
    elif amp_dtype == "float16":
        log.warning("--use_amp has no effect on a CPU with float16. This one has --amp_dtype bfloat16.")
    return "bfloat16" if amp_dtype != "float16" and onednn.has_bfloat16() else None


def _on_gpu(amp_dtype: str, largest_product: float) -> str | None:
    import paddle

    generation = paddle.device.cuda.get_device_capability()[0]  # as Paddle's `auto_cast` decides
    has_float16, bfloat16 = generation >= 7, "bfloat16" if generation >= 8 else None
    if amp_dtype == "auto":
        return bfloat16 or ("float16" if has_float16 and HEADROOM * largest_product <= FLOAT16_MAX else None)
    if amp_dtype == "bfloat16":
        if not bfloat16:
            raise InputError("--amp_dtype bfloat16: this GPU does not support it. Use auto or float16.")
        return bfloat16
    if not has_float16:
        log.warning("--use_amp has no effect on this GPU, whose compute capability is below 7: it computes in float32.")
        return None
    if largest_product > FLOAT16_MAX:
        log.warning("This family of models overflows float16, so it computes in %s.", bfloat16 or "float32")
        return bfloat16
    return "float16"
