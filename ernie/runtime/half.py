"""Whether --use_amp has an effect on this device."""

import logging

from ernie.kernels import onednn
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def half_type(use_amp: bool, amp_dtype: str, device: str) -> str | None:
    """The type that matrix products will use, or None for float32."""
    import paddle

    if not use_amp:
        return None
    if device == "gpu":
        if amp_dtype == "bfloat16" and not paddle.amp.is_bfloat16_supported():
            raise InputError("--amp_dtype bfloat16: this GPU does not support it. Use float16.")
        return amp_dtype
    if not onednn.has_bfloat16():
        log.warning("--use_amp has no effect on this CPU, which lacks bfloat16: it computes in float32.")
    elif amp_dtype != "bfloat16":
        log.warning("--use_amp has no effect on a CPU with float16. This one has --amp_dtype bfloat16.")
    return amp_dtype if amp_dtype == "bfloat16" and onednn.has_bfloat16() else None
